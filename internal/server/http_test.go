package server

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/auth"
	"cairn/internal/auth/authtest"
	"cairn/internal/config"
)

type site struct {
	*fixture
	t      *testing.T
	url    string
	issuer *authtest.Issuer
}

func newSite(t *testing.T, o Options, settings string) *site {
	s := &site{fixture: newFixture(t, o), t: t, issuer: authtest.Start(t)}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"cairn.toml": fmt.Sprintf("[catalog]\nproducts = 'p.csv'\n[http]\nurl = %q\nissuer = %q\n%s", authtest.Audience, s.issuer.URL, settings),
		"p.csv":      "", "roles.toml": "[roles.public]\n[roles.finance]\n[roles.support]",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	c, err := config.Load(dir)
	must(t, err)
	authenticator, err := auth.New(c, func() (*access.Rules, error) { return access.Load(filepath.Join(dir, "roles.toml")) }, slog.Default())
	must(t, err)
	server := httptest.NewServer(s.Handler(c.HTTP, authenticator))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send returns the status, headers and body of the response as one text.
func (s *site) send(ctx context.Context, method, path, body string, headers ...string) string {
	request, _ := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	for _, header := range append([]string{"Content-Type: application/json", "Accept: application/json, text/event-stream"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%s %v %s", response.Status, response.Header, text)
}

func (s *site) post(body string, headers ...string) string {
	return s.send(s.t.Context(), http.MethodPost, Path, body, headers...)
}

func (s *site) as(claims map[string]any) string {
	return "Authorization: Bearer " + s.issuer.Token("ana", claims)
}

func modernHeaders(more ...string) []string {
	return append([]string{"Mcp-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call", "Mcp-Name: echo"}, more...)
}

func TestEachRequestHasItsOwnRole(t *testing.T) {
	s := newSite(t, Options{}, "")
	var callers sync.WaitGroup
	for _, role := range []string{"finance", "support"} {
		token := s.as(map[string]any{"role": role})
		want := `"structuredContent":{"role":"` + role + `"`
		callers.Go(func() {
			for range 25 {
				contains(t, s.post(callLine(1, "hi"), token), want)
				contains(t, s.post("["+callLine(1, "hi")+"]", token), want)
				contains(t, s.post(callLine(1, "hi", modernMeta), modernHeaders(token)...), want)
				contains(t, s.post(callLine(1, "hi", modernMeta), modernHeaders(token, "Accept: */*")...), want)
			}
		})
	}
	callers.Wait()
}

func TestChallenges(t *testing.T) {
	s := newSite(t, Options{}, "scopes = ['read']")
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	const pointer = `scope="read", resource_metadata="https://cairn.example.com` + metadata + `"`
	contains(t, s.post(callLine(1, "hi")), "401 ", `Bearer realm="cairn", `+pointer)
	contains(t, s.post(callLine(1, "hi"), s.as(map[string]any{"role": "finance"})), "403 ", `error="insufficient_scope", `+pointer)
	contains(t, s.post(callLine(1, "hi"), s.as(map[string]any{"scope": "read"})), "403 ", "no role")
	expired := s.as(map[string]any{"exp": 1})
	contains(t, s.post(callLine(1, "hi"), expired), "401 ", `error="invalid_token", `+pointer)
	logged, _ := json.Marshal(s.entries)
	if len(s.entries) != 4 || s.last().Outcome != audit.Refused || strings.Contains(string(logged), expired[len(expired)-20:]) {
		t.Errorf("%s", logged)
	}
	contains(t, s.send(t.Context(), "GET", metadata, ""), `"resource":"`+authtest.Audience+`"`, `"authorization_servers":["`+s.issuer.URL+`"]`)
	contains(t, s.send(t.Context(), "GET", "/readyz", "", "Host: balancer.internal"), "200 ")
}

func TestWhatIsTurnedAway(t *testing.T) {
	s := newSite(t, Options{}, "anonymous_role = 'public'\nallowed_origins = ['https://app.example.com']\nallowed_hosts = ['cairn.internal']")
	for header, want := range map[string]string{
		"Origin: https://app.example.com":   "Access-Control-Allow-Origin:[https://app.example.com]",
		"Origin: " + s.url:                  "200 ",
		"Origin: https://other.example.com": "403 ",
		"Origin: http://localhost:1":        "403 ",
		"Origin: null":                      "403 ",
		"Host: cairn.example.com":           "200 ",
		"Host: Cairn.internal:8080":         "200 ",
		"Host: other.example.com":           "403 ",
		"Content-Type: text/plain":          "415 ",
		"Mcp-Protocol-Version: 2020-01-01":  "400 ",
		"Mcp-Protocol-Version: 2026-07-28":  "400 ",
	} {
		contains(t, header+" "+s.post(callLine(1, "hi"), header), want)
	}
	contains(t, s.post(callLine(1, "hi", modernMeta), modernHeaders("Mcp-Name: other")...), "400 ")
	contains(t, s.post(strings.Repeat(" ", maxMessageBytes+1)), "413 ")
	contains(t, s.post("["+strings.Repeat(callLine(1, "hi")+",", maxBatchSize)+"1]"), wrongBatchSize)
	contains(t, s.send(t.Context(), "GET", Path, ""), "405 ")
	contains(t, s.send(t.Context(), "OPTIONS", Path, "", "Origin: https://app.example.com"), "204 ")

	older := newSite(t, Options{OlderProtocol: true}, "anonymous_role = 'public'")
	contains(t, older.post(callLine(1, "hi"), modernHeaders()...), `"said":"hi"`)
}

func TestTheAuditKnowsAddressAndTrace(t *testing.T) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for settings, want := range map[string]string{"": "127.0.0.1", "trusted_proxies = ['127.0.0.0/8']": "192.0.2.2"} {
		s := newSite(t, Options{}, "anonymous_role = 'public'\n"+settings)
		s.post(callLine(1, "hi"), "X-Forwarded-For: 192.0.2.1, 192.0.2.2", "Traceparent: 00-"+trace+"-00f067aa0ba902b7-01")
		if e := s.last(); e.Address != want || e.TraceID != trace {
			t.Errorf("%+v", e)
		}
	}
}

func TestHangingUpCancelsTheCall(t *testing.T) {
	s := newSite(t, Options{}, "anonymous_role = 'public'")
	for _, body := range []string{callLine(1, "wait"), "[" + callLine(1, "wait") + "]"} {
		ctx, hangUp := context.WithCancel(t.Context())
		go s.send(ctx, http.MethodPost, Path, body)
		<-s.waiting
		hangUp()
		select {
		case <-s.cancelled:
		case <-time.After(30 * time.Second):
			t.Fatal("the call went on")
		}
	}
}

func TestTLSRenewalAndShutdown(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer borrowed.Close()
	signer := borrowed.TLS.Certificates[0].PrivateKey
	key, err := x509.MarshalPKCS8PrivateKey(signer)
	must(t, err)
	path := filepath.Join(t.TempDir(), "both.pem")
	install := func(certificate []byte) {
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
		must(t, os.WriteFile(path, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	}
	expired, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, borrowed.Certificate().PublicKey, signer)
	must(t, err)
	install(expired)
	listener, err := Listen("127.0.0.1:0", config.HTTP{TLSCert: path, TLSKey: path})
	must(t, err)
	install(borrowed.Certificate().Raw) // the client accepts only this renewal

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error)
	go func() {
		stopped <- ServeHTTP(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			time.Sleep(50 * time.Millisecond)
			fmt.Fprint(w, r.Context().Err())
		}), func() time.Duration { return time.Minute }, slog.Default())
	}()
	response, err := borrowed.Client().Get("https://" + listener.Addr().String())
	must(t, err)
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); string(text) != "<nil>" {
		t.Errorf("the call under way got %q", text)
	}
	must(t, <-stopped)
}

func TestAnAnonymousCallerIsOfferedALoginForWhatIsForbidden(t *testing.T) {
	s := newSite(t, Options{}, "anonymous_role = 'public'")
	for _, wrap := range []string{"%s", "[%s]"} { // answered directly, and by the SDK
		hello, secret := fmt.Sprintf(wrap, callLine(1, "hi")), fmt.Sprintf(wrap, callLine(1, "secret"))
		contains(t, s.post(hello), "200 ")
		contains(t, s.post(secret), "401 ", `Bearer realm="cairn", resource_metadata="https://`, `"said":"secret"`)
		contains(t, s.post(secret, s.as(map[string]any{"role": "public"})), "200 ")
	}
}
