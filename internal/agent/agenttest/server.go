// Package agenttest stands in for a model's provider: a script behind the real HTTP API.
package agenttest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Request is a chat completion request, as it arrived.
type Request struct {
	Model    string
	Stream   bool
	Tools    jsontext.Value
	Messages []struct {
		Role, Content string
		ToolCallID    string `json:"tool_call_id"`
		ToolCalls     []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	Authorization string `json:"-"`
}

// Script maps a question to the model's turns, of which the last repeats. A turn is a tool's name,
// a space and its arguments; or else words, after "say ".
type Script map[string][]string

// Server is a scripted provider.
type Server struct {
	// URL is the value for OPENAI_BASE_URL.
	URL string

	mu       sync.Mutex
	requests []Request
}

// Serve starts a provider that stops with the test.
func Serve(t testing.TB, script Script) *Server {
	s, mux := &Server{}, http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		request := Request{Authorization: r.Header.Get("Authorization")}
		if err := json.UnmarshalRead(r.Body, &request, json.MatchCaseInsensitiveNames(true)); err != nil || len(request.Messages) < 2 || script[request.Messages[1].Content] == nil {
			http.Error(w, "not in the script", http.StatusBadRequest)
			return
		}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		turns := script[request.Messages[1].Content]
		w.Header().Set("Content-Type", "application/json")
		choice := object{"index": 0, "message": message(turns[min(len(request.Messages)/2, len(turns))-1])}
		_ = json.MarshalWrite(w, object{"object": "chat.completion", "model": request.Model, "choices": []object{choice}})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

// Requests returns what has arrived since it was last called.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

type object = map[string]any

func message(turn string) object {
	name, rest, _ := strings.Cut(turn, " ")
	if name == "say" {
		return object{"role": "assistant", "content": rest}
	}
	call := object{"type": "function", "function": object{"name": name, "arguments": rest}}
	return object{"role": "assistant", "content": nil, "tool_calls": []object{call}}
}
