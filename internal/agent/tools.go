package agent

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/tool"
)

const clientName = "cairn ask"

// Tool is a tool as a model is told of it.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  map[string]any `json:"parameters"`
}

// Result is a tool's reply: JSON or, with IsError, what to mend.
type Result struct {
	Text    string
	IsError bool
}

// Tools are one caller's tools, however they are reached.
type Tools interface {
	List(ctx context.Context) ([]Tool, error)
	Call(ctx context.Context, name string, arguments jsontext.Value) (Result, error)
	Close() error
}

type direct struct {
	registry  *tool.Registry
	principal access.Principal
}

// Direct calls a registry's tools with no protocol in between.
func Direct(registry *tool.Registry, p access.Principal) Tools { return direct{registry, p} }

func (d direct) List(context.Context) ([]Tool, error) {
	var tools []Tool
	for _, t := range d.registry.Tools() {
		tools = append(tools, Tool{t.Name, t.Description, t.InputSchema()})
	}
	return tools, nil
}

func (d direct) Call(ctx context.Context, name string, arguments jsontext.Value) (Result, error) {
	result, err := d.registry.Call(ctx, tool.Call{Principal: d.principal, Tool: name, Arguments: arguments, Client: clientName})
	return Result{result.Text, result.IsError}, err
}

func (direct) Close() error { return nil }

type session struct{ *mcp.ClientSession }

// InMemory reaches a server's tools through a real MCP client in this process.
func InMemory(ctx context.Context, server *mcp.Server) (Tools, error) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, serverEnd, nil); err != nil {
		return nil, err
	}
	return connect(ctx, clientEnd)
}

// Remote reaches a Cairn over Streamable HTTP. The token, which may be empty, decides the role.
func Remote(ctx context.Context, endpoint, token string) (Tools, error) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, problem.Errorf("that is not a server's URL; write it as https://HOST/mcp")
	}
	if token != "" && !config.IsProtected(endpoint) {
		return nil, problem.Errorf("the token would cross the network unencrypted; use an https URL")
	}
	client := &http.Client{
		Transport: bearer(token),
		// The token is for this server alone.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	tools, err := connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: client, DisableStandaloneSSE: true})
	if err != nil {
		return nil, problem.Errorf("cannot connect to %s: %v; check the URL, and the token in CAIRN_TOKEN", endpoint, err)
	}
	return tools, nil
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+string(token))
		return http.DefaultTransport.RoundTrip(r)
	}
	// A forbidden call with no token comes back as an offer to log in. We cannot, so the decline in its body stands.
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized && r.Header.Get("Mcp-Method") == "tools/call" {
		response.StatusCode = http.StatusOK
	}
	return response, err
}

func connect(ctx context.Context, transport mcp.Transport) (Tools, error) {
	s, err := mcp.NewClient(&mcp.Implementation{Name: clientName}, nil).Connect(ctx, transport, nil)
	return session{s}, err
}

func (s session) List(ctx context.Context) ([]Tool, error) {
	var tools []Tool
	for t, err := range s.Tools(ctx, nil) {
		if err != nil {
			return nil, fmt.Errorf("listing the tools: %w", err)
		}
		parameters, ok := t.InputSchema.(map[string]any)
		if !ok {
			return nil, errors.New("the server lists a tool with no input schema")
		}
		tools = append(tools, Tool{t.Name, t.Description, parameters})
	}
	return tools, nil
}

func (s session) Call(ctx context.Context, name string, arguments jsontext.Value) (Result, error) {
	result, err := s.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return Result{}, fmt.Errorf("calling %s: %w", name, err)
	}
	// The text block is the reply digit for digit, which the decoded structuredContent is not.
	var text strings.Builder
	for _, content := range result.Content {
		if block, ok := content.(*mcp.TextContent); ok {
			text.WriteString(block.Text)
		}
	}
	return Result{text.String(), result.IsError}, nil
}
