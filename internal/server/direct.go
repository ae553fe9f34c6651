package server

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// directCall is a tools/call with nothing wrong or unusual about it, which is nearly every message.
// The SDK would scan it and its reply several times over, at more cost than a cached answer has, so
// the transports answer it directly. Every other message is the SDK's.
type directCall struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      struct {
			Revision     string              `json:"io.modelcontextprotocol/protocolVersion"`
			Client       *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo"`
			Capabilities *struct{}           `json:"io.modelcontextprotocol/clientCapabilities"`
			TraceParent  string              `json:"traceparent"`
		} `json:"_meta"`
	} `json:"params"`

	id any // int64 or string, as the SDK has it
}

// readDirect returns nil when the message is for the SDK.
func (s *Server) readDirect(message []byte) *directCall {
	call := new(directCall)
	err := json.Unmarshal(message, call)
	if err != nil || call.JSONRPC != "2.0" || call.Method != "tools/call" || !s.serves(call.Params.Name) {
		return nil
	}
	meta := &call.Params.Meta
	if meta.Revision != "" && (meta.Revision != modernRevision || s.options.OlderProtocol || meta.Capabilities == nil) {
		return nil
	}
	var name string
	if number, err := strconv.ParseInt(string(call.ID), 10, 64); err == nil {
		call.id = number
	} else if bytes.HasPrefix(call.ID, []byte(`"`)) && json.Unmarshal(call.ID, &name) == nil {
		call.id = name
	} else {
		return nil
	}
	return call
}

// answer runs the call, and returns its JSON-RPC response on one line.
func (s *Server) answer(ctx context.Context, from *caller, call *directCall) []byte {
	params := &call.Params
	// The only error is an unknown tool, which readDirect has ruled out.
	result, _ := s.call(ctx, from, from.call(params.Name, params.Arguments, params.Meta.Client, params.Meta.TraceParent))
	reply := make([]byte, 0, len(result.Text)*9/4+256)
	reply = append(append(reply, `{"jsonrpc":"2.0","id":`...), call.ID...)
	// The only error is for invalid UTF-8, which is replaced.
	reply, _ = jsontext.AppendQuote(append(reply, `,"result":{"content":[{"type":"text","text":`...), result.Text)
	if result.IsError {
		reply = append(reply, `}],"isError":true`...)
	} else {
		reply = append(append(reply, `}],"structuredContent":`...), strings.ReplaceAll(result.Text, "\n", "")...)
	}
	if params.Meta.Revision != "" {
		reply = append(reply, s.modernFields...)
	}
	return append(reply, "}}"...)
}
