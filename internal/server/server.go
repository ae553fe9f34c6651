// Package server speaks MCP for a registry of tools, on stdio and on Streamable HTTP.
//
// A host is the program that connects, such as a chat application. A revision is a version of MCP, named by its date.
// A direct call is a plain tools/call, which this package answers itself; the MCP SDK answers every other message.
package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/access"
	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
	"cairn/internal/tool"
)

const (
	// modernRevision is the first whose requests stand alone, with no handshake before them.
	modernRevision = "2026-07-28"
	// maxMessageBytes bounds a line on stdio and a body on HTTP.
	maxMessageBytes = 1 << 20
	tooLargeMessage = "the message is over the limit of 1 MB"
	maxBatchSize    = 50
	wrongBatchSize  = "a batch holds from 1 to 50 messages"
	// listLifetime is how long a host may keep a list. Lists change only with a restart.
	listLifetime = 5 * time.Minute
)

// Options describe a server to its hosts.
type Options struct {
	Name, Version, Instructions string
	// OlderProtocol serves only the revisions before 2026-07-28, for hosts that mix the two.
	OlderProtocol bool
	Log           *slog.Logger
}

// Server serves one registry to any number of callers.
type Server struct {
	options   Options
	registry  *tool.Registry
	revisions []string
	// shared serves the transports of this package, which put the caller in each request's context.
	shared func() *mcp.Server
	// modernFields end the result of a call under the modern revision.
	modernFields string
}

// New returns a server for the registry's tools.
func New(o Options, registry *tool.Registry) *Server {
	o.Log = cmp.Or(o.Log, slog.Default())
	s := &Server{options: o, registry: registry}
	s.revisions = slices.DeleteFunc(mcp.SupportedProtocolVersions(), func(r string) bool { return o.OlderProtocol && r >= modernRevision })
	s.shared = sync.OnceValue(func() *mcp.Server { return s.build(nil) })
	info, _ := json.Marshal(mcp.Meta{mcp.MetaKeyServerInfo: s.identity()}, jsonopt.Stable) // strings always encode
	s.modernFields = `,"resultType":"complete","_meta":` + string(info)
	return s
}

// MCP returns an SDK server that answers every request as the principal, on any transport.
func (s *Server) MCP(p access.Principal) *mcp.Server {
	return s.build(&caller{principal: p})
}

// caller is what a transport knows of whoever sent a request.
type caller struct {
	principal                    access.Principal
	client, address, traceParent string
	// waiting ends when nobody waits for the reply. The SDK's own contexts outlive that.
	waiting context.Context
	// forbidden, if the transport gives it, is set once a call has been declined for its role.
	forbidden *atomic.Bool
}

type callerKey struct{}

func (c caller) in(ctx context.Context) context.Context {
	c.waiting = ctx
	return context.WithValue(ctx, callerKey{}, &c)
}

func (s *Server) identity() *mcp.Implementation {
	return &mcp.Implementation{Name: s.options.Name, Version: s.options.Version}
}

func (s *Server) build(bound *caller) *mcp.Server {
	// No list ever changes, so none declares listChanged. A subscriptions/listen then ends at once, and cannot
	// hold the server open.
	capabilities := &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}
	if s.serves(s.registry.Prefixed(chartTool)) {
		capabilities.Resources = &mcp.ResourceCapabilities{}
	}
	sdk := mcp.NewServer(s.identity(), &mcp.ServerOptions{
		Instructions:              s.registry.Prefixed(s.options.Instructions),
		Capabilities:              capabilities,
		SupportedProtocolVersions: s.revisions,
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) {
			// Every role gets the same lists, but a shared cache would show them to strangers.
			c.TTLMs, c.CacheScope = int(listLifetime.Milliseconds()), "private"
		},
	})
	handle := func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return s.callFromSDK(ctx, bound, request)
	}
	charts := s.offerChart(sdk)
	for _, t := range s.registry.Tools() {
		sdk.AddTool(&mcp.Tool{
			Meta: charts[t.Name],
			Name: t.Name, Title: t.Title, Description: t.Description, InputSchema: t.InputSchema(), OutputSchema: t.OutputSchema(),
			Annotations: &mcp.ToolAnnotations{
				Title: t.Title, ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false),
			},
		}, handle)
	}
	sdk.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if call, ok := request.(*mcp.CallToolRequest); ok && !s.serves(call.Params.Name) {
				return handle(ctx, call) // so that it too reaches the audit log
			}
			if strings.HasPrefix(method, "prompts/") {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server has no prompts"}
			}
			return next(ctx, method, request)
		}
	})
	return sdk
}

func (s *Server) serves(name string) bool {
	return slices.ContainsFunc(s.registry.Tools(), func(t *tool.Tool) bool { return t.Name == name })
}

func (s *Server) callFromSDK(ctx context.Context, from *caller, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if from == nil {
		from, _ = ctx.Value(callerKey{}).(*caller)
		if from == nil {
			return nil, errors.New("the request has no caller")
		}
		ctx = from.waiting
	}
	traceParent, _ := request.Params.Meta["traceparent"].(string)
	result, err := s.call(ctx, from, from.call(request.Params.Name, request.Params.Arguments, request.ClientInfo(), traceParent))
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	reply := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Text}}, IsError: result.IsError}
	if !result.IsError {
		reply.StructuredContent = jsontext.Value(result.Text)
	}
	return reply, nil
}

// call runs a tool, and tells the transport when the caller's role was the obstacle.
func (s *Server) call(ctx context.Context, from *caller, call tool.Call) (tool.Result, error) {
	result, err := s.registry.Call(ctx, call)
	if result.Forbidden && from.forbidden != nil {
		from.forbidden.Store(true)
	}
	return result, err
}

// call prefers what the request says of its client and trace to what the transport knows.
func (c *caller) call(name string, arguments jsontext.Value, client *mcp.Implementation, traceParent string) tool.Call {
	return tool.Call{
		Principal: c.principal, Tool: name, Arguments: arguments, Address: c.address,
		Client: plaintext.Value(cmp.Or(clientName(client), c.client)), TraceParent: cmp.Or(traceParent, c.traceParent),
	}
}

func clientName(client *mcp.Implementation) string {
	if client == nil {
		return ""
	}
	return strings.TrimSuffix(client.Name+"/"+client.Version, "/")
}

// anyJSON accepts all that the SDK does, so that the SDK or the tool can say what is wrong with a message.
var anyJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// splitBatch returns the messages of a batch, which revisions before 2025-06-18 allow, or else nil.
func splitBatch(text []byte) (batch []jsontext.Value) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) || json.Unmarshal(text, &batch, anyJSON) != nil {
		return nil
	}
	return batch
}
