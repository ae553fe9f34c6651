package server

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/auth"
	"cairn/internal/config"
	"cairn/internal/jsonopt"
)

const (
	// Path is where MCP is served.
	Path = "/mcp"
	// HealthPath answers while the process runs.
	HealthPath     = "/healthz"
	metadataPath   = "/.well-known/oauth-protected-resource"
	revisionHeader = "Mcp-Protocol-Version"
)

// endpoint serves stateless Streamable HTTP, to each request as its own caller.
type endpoint struct {
	*Server
	settings      config.HTTP
	authenticator *auth.Authenticator
	gate          *gate
	sdk           http.Handler
	// metadataURL is empty unless tokens come from an issuer.
	metadataURL string
}

// Handler serves MCP at Path, with its OAuth metadata, /healthz and /readyz.
func (s *Server) Handler(settings config.HTTP, authenticator *auth.Authenticator) http.Handler {
	e := &endpoint{Server: s, settings: settings, authenticator: authenticator, gate: newGate(settings)}
	e.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.shared() }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true,
		DisableLocalhostProtection: true, // the gate does this, and also knows a proxy's Host
	})
	mux := http.NewServeMux()
	mux.Handle(Path, e.gate.guard(e.serveMCP))
	mux.HandleFunc("GET "+HealthPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", e.serveReadiness)
	if resource, err := url.Parse(settings.URL); err == nil && settings.Issuer != "" {
		e.metadataURL = resource.Scheme + "://" + resource.Host + metadataPath + strings.TrimSuffix(resource.EscapedPath(), "/")
		mux.Handle(metadataPath, e.gate.guard(e.serveMetadata))
		mux.Handle(metadataPath+"/", e.gate.guard(e.serveMetadata))
	}
	return mux
}

func (e *endpoint) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if !e.authenticator.Ready(r.Context()) {
		http.Error(w, "not ready; the server's log says why", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// serveMetadata tells a host where to get a token, as RFC 9728 has it.
func (e *endpoint) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	metadata := map[string]any{
		"resource": e.settings.URL, "resource_name": e.options.Name,
		"authorization_servers": []string{e.settings.Issuer}, "bearer_methods_supported": []string{"header"},
	}
	if len(e.settings.Scopes) > 0 {
		metadata["scopes_supported"] = e.settings.Scopes
	}
	writeJSON(w, http.StatusOK, metadata)
}

func (e *endpoint) serveMCP(w http.ResponseWriter, r *http.Request) {
	principal, refusal := e.authenticator.Identify(r.Context(), r.Header["Authorization"])
	from := caller{principal: principal, client: r.UserAgent(), address: e.gate.address(r), traceParent: r.Header.Get("Traceparent")}
	if refusal != nil {
		e.registry.Refuse(r.Context(), from.call("", nil, nil, ""), refusal.Reason)
		e.refuse(w, refusal)
		return
	}
	if principal.Anonymous && e.metadataURL != "" {
		from.forbidden = new(atomic.Bool)
		w = &loginOffer{ResponseWriter: w, forbidden: from.forbidden, challenge: e.challenge("")}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, tooLargeMessage, http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the body did not arrive in time", http.StatusRequestTimeout)
		return
	}
	if e.options.OlderProtocol && r.Header.Get(revisionHeader) >= modernRevision && !bytes.Contains(body, []byte(mcp.MetaKeyProtocolVersion)) {
		r.Header.Set(revisionHeader, e.revisions[0]) // the header is of one revision and the body of another
	}
	if call := e.readDirect(body); call != nil && e.headersFit(r, call) {
		reply := e.answer(r.Context(), &from, call)
		header := w.Header()
		header["Content-Type"] = []string{"application/json"}
		header["Cache-Control"] = []string{"no-store"}
		header["Content-Length"] = []string{strconv.Itoa(len(reply))}
		_, _ = w.Write(reply) // a caller who has gone needs no reply
		return
	}
	if len(splitBatch(body)) > maxBatchSize {
		http.Error(w, wrongBatchSize, http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	e.sdk.ServeHTTP(w, r.WithContext(from.in(r.Context())))
}

// headersFit reports whether the headers are plainly right for the call. The SDK judges the rest.
func (e *endpoint) headersFit(r *http.Request, call *directCall) bool {
	is := func(name, value string) bool { return len(r.Header[name]) == 1 && r.Header[name][0] == value }
	accept, revision := r.Header.Get("Accept"), r.Header.Get(revisionHeader)
	switch {
	case r.Method != http.MethodPost || !is("Content-Type", "application/json"):
		return false
	case !strings.Contains(accept, "application/json") || !strings.Contains(accept, "text/event-stream"):
		return false
	case call.Params.Meta.Revision != "":
		return is(revisionHeader, modernRevision) && is("Mcp-Method", call.Method) && is("Mcp-Name", call.Params.Name)
	}
	return r.Header[revisionHeader] == nil || is(revisionHeader, revision) && revision < modernRevision && slices.Contains(e.revisions, revision)
}

func writeJSON(w http.ResponseWriter, status int, value map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, jsonopt.Stable) // a caller who has gone needs no reply
}
