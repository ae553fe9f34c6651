package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/respjson"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const (
	retries       = 2
	maxReplyBytes = 16 << 20
)

// Provider is a model behind an OpenAI-compatible endpoint.
type Provider struct {
	Model string
	// BaseURL is OpenAI's own when it is empty. Only then is Key needed.
	BaseURL, Key string
	// Timeout bounds one reply, retries included.
	Timeout time.Duration
	// Warn, if it is set, is told when a prompt may not fit the model's context.
	Warn func(message string)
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
	p.checkContext(prompt, completion)
	if err != nil {
		return Message{}, p.explain(err, last)
	}
	if completion == nil || len(completion.Choices) == 0 {
		return Message{}, problem.Errorf("the provider's reply holds no message; check that OPENAI_BASE_URL is an OpenAI-compatible API")
	}
	said := completion.Choices[0].Message
	message := Message{Role: "assistant", Text: cmp.Or(said.Content, said.Refusal), Extra: extraOf(said.JSON.ExtraFields)}
	for _, call := range said.ToolCalls {
		message.Calls = append(message.Calls, Call{
			ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments,
			Extra:         extraOf(call.AsFunction().JSON.ExtraFields),
			FunctionExtra: extraOf(call.AsFunction().Function.JSON.ExtraFields),
		})
	}
	return message, nil
}

func extraOf(fields map[string]respjson.Field) (extra Extra) {
	for name, field := range fields {
		if value := jsontext.Value(field.Raw()); value.Compact() == nil && value.Kind() != 'n' {
			if extra == nil {
				extra = Extra{}
			}
			extra[name] = value
		}
	}
	return extra
}

// fields returns the extra fields as the SDK takes them.
func (e Extra) fields() map[string]any {
	fields := map[string]any{}
	for name, value := range e {
		fields[name] = value
	}
	return fields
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
	if e.body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes)); err != nil {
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
	message.OfAssistant.SetExtraFields(m.Extra.fields())
	for _, call := range m.Calls {
		sent := &openai.ChatCompletionMessageFunctionToolCallParam{ID: call.ID}
		sent.Function.Name, sent.Function.Arguments = call.Tool, call.Arguments
		sent.SetExtraFields(call.Extra.fields())
		sent.Function.SetExtraFields(call.FunctionExtra.fields())
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls,
			openai.ChatCompletionMessageToolCallUnionParam{OfFunction: sent})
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
