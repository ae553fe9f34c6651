package server

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// exchange has the SDK answer one request in a session of its own, as it does on stateless HTTP.
// So no order of requests is wrong: a host may probe with server/discover and then initialize.
// It returns nil when ctx ends first.
func (s *Server) exchange(ctx context.Context, request *jsonrpc.Request, notify func([]byte)) []byte {
	var state mcp.ServerSessionState
	if request.Method != "initialize" {
		state.InitializeParams = &mcp.InitializeParams{}
		state.InitializedParams = &mcp.InitializedParams{}
	}
	conn := &oneRequest{request: request, notify: notify, response: make(chan []byte, 1)}
	conn.open, conn.close = context.WithCancel(ctx)
	defer conn.close()
	if _, err := s.shared().Connect(ctx, conn, &mcp.ServerSessionOptions{State: &state}); err != nil {
		s.options.Log.Error("cannot open a session", "error", err)
		return nil
	}
	select {
	case response := <-conn.response:
		return response
	case <-ctx.Done():
		return nil
	}
}

// oneRequest is a transport, and its connection, that carries one request. Its end ends the session.
type oneRequest struct {
	request  *jsonrpc.Request
	notify   func([]byte)
	response chan []byte
	open     context.Context
	close    context.CancelFunc
}

func (c *oneRequest) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *oneRequest) SessionID() string { return "" }

func (c *oneRequest) Read(context.Context) (jsonrpc.Message, error) {
	if request := c.request; request != nil {
		c.request = nil
		return request, nil
	}
	<-c.open.Done()
	return nil, io.EOF
}

func (c *oneRequest) Write(_ context.Context, message jsonrpc.Message) error {
	encoded, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if _, isResponse := message.(*jsonrpc.Response); isResponse {
		c.response <- encoded
	} else {
		c.notify(encoded)
	}
	return nil
}

func (c *oneRequest) Close() error {
	c.close()
	return nil
}
