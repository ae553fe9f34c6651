package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const (
	retries      = 2
	largestReply = 16 << 20
)

// Provider is a model behind an OpenAI-compatible endpoint.
type Provider struct {
	Model string
	// BaseURL is OpenAI's own when it is empty. Only then is Key needed.
	BaseURL, Key string
	// Timeout bounds one reply, retries included.
	Timeout time.Duration
}

// Reply asks the endpoint, and tries again after a 429, a server's error or a lost connection.
func (p Provider) Reply(ctx context.Context, prompt Prompt) (Message, error) {
	if p.BaseURL == "" && p.Key == "" {
		return Message{}, problem.Errorf("no model provider is set; set OPENAI_API_KEY, or for a local model OPENAI_BASE_URL, such as http://localhost:11434/v1")
	}
	var last exchange
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithMaxRetries(retries), option.WithMiddleware(last.watch)}
	if p.BaseURL != "" {
		options = append(options, option.WithBaseURL(p.BaseURL))
	}
	if p.Key != "" {
		options = append(options, option.WithAPIKey(p.Key))
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	service := openai.NewChatCompletionService(options...)
	completion, err := service.New(ctx, p.request(prompt))
	if err != nil {
		return Message{}, p.explain(err, last)
	}
	if completion == nil || len(completion.Choices) == 0 {
		return Message{}, problem.Errorf("the provider's reply holds no message; check that OPENAI_BASE_URL is an OpenAI-compatible API")
	}
	said := completion.Choices[0].Message
	message := Message{Role: "assistant", Text: cmp.Or(said.Content, said.Refusal)}
	for _, call := range said.ToolCalls {
		message.Calls = append(message.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
	}
	return message, nil
}

// exchange keeps the latest response, since the SDK loses an error that is not in OpenAI's own shape.
type exchange struct {
	status int
	body   []byte
}

func (e *exchange) watch(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	response, err := next(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	e.status = response.StatusCode
	if e.body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, largestReply)); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(e.body))
	return response, nil
}

func (p Provider) request(prompt Prompt) openai.ChatCompletionNewParams {
	request := openai.ChatCompletionNewParams{Model: p.Model}
	for _, t := range prompt.Tools {
		request.Tools = append(request.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: t.Name, Description: openai.String(t.Description), Parameters: t.Parameters,
		}))
	}
	for _, m := range prompt.Messages {
		request.Messages = append(request.Messages, chatMessage(m))
	}
	return request
}

func chatMessage(m Message) openai.ChatCompletionMessageParamUnion {
	switch m.Role {
	case "system":
		return openai.SystemMessage(m.Text)
	case "user":
		return openai.UserMessage(m.Text)
	case "tool":
		return openai.ToolMessage(m.Text, m.CallID)
	}
	message := openai.AssistantMessage(m.Text)
	for _, call := range m.Calls {
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: call.Arguments},
			},
		})
	}
	return message
}

// explain words a failure for the person. Providers quote keys in their errors, so ours is removed.
func (p Provider) explain(err error, last exchange) error {
	safe := func(text string) string {
		if p.Key != "" {
			text = strings.ReplaceAll(text, p.Key, "(the key)")
		}
		return plaintext.Value(plaintext.Line(text))
	}
	switch unreached, isNetwork := errors.AsType[*url.Error](err); {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, context.DeadlineExceeded):
		return problem.Errorf("the model %s did not reply within %s; raise --timeout, or use a faster model", p.Model, p.Timeout)
	case isNetwork:
		return problem.Errorf("cannot reach the model provider: %s; check OPENAI_BASE_URL, and that the server is running", safe(unreached.Err.Error()))
	case last.status < http.StatusBadRequest:
		return problem.Errorf("cannot read the provider's reply: %s; check that OPENAI_BASE_URL is an OpenAI-compatible API", safe(err.Error()))
	}
	fix := "check the provider's log, and that the model can call tools"
	switch last.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		fix = "set OPENAI_API_KEY to a key that may use this model"
	case http.StatusNotFound:
		fix = "check the model's name, and that OPENAI_BASE_URL ends in the API's path, usually /v1"
	case http.StatusTooManyRequests:
		fix = "its rate limit or quota is used up, so wait and try again"
	}
	return problem.Errorf("the model provider replied %d %s: %s; %s", last.status, http.StatusText(last.status), safe(string(last.body)), fix)
}
