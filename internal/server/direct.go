package server

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/segmentio/encoding/json"
)

// mostBrackets keeps deep nesting from the parser, which recurses. The SDK refuses it.
const mostBrackets = 1000

// directCall is a tools/call with nothing wrong or unusual about it, which is nearly every message.
// The SDK would scan it and its reply several times over, at more cost than a cached answer has, so
// the transports answer it directly. Every other message is the SDK's.
type directCall struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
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
	if bytes.Count(message, []byte("["))+bytes.Count(message, []byte("{")) > mostBrackets {
		return nil
	}
	call := new(directCall)
	rest, err := json.Parse(message, call, json.DontMatchCaseInsensitiveStructFields|json.DontCopyRawMessage)
	if err != nil || len(rest) > 0 || call.JSONRPC != "2.0" || call.Method != "tools/call" || !s.serves(call.Params.Name) {
		return nil
	}
	if meta := &call.Params.Meta; meta.Revision != "" && (meta.Revision != modernRevision || s.options.OlderProtocol || meta.Capabilities == nil) {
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
	reply = json.AppendEscape(append(reply, `,"result":{"content":[{"type":"text","text":`...), result.Text, 0)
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
