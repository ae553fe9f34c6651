package sqlsource

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
)

// Lookup returns a secret by the name of its environment variable, or "".
type Lookup func(variable string) (string, error)

// Environment looks secrets up in the process's environment.
func Environment(variable string) (string, error) { return os.Getenv(variable), nil }

// Secrets hands secrets to an engine, and remembers them so that no error quotes one.
type Secrets struct {
	lookup Lookup
	known  []string
	// missing says why a secret could not be looked up. It matters only if the login then fails.
	missing error
}

// Get returns the first of the variables that is set, or "".
func (s *Secrets) Get(variables ...string) string {
	value := s.Path(variables...)
	if value != "" {
		s.known = append(s.known, value, url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value)))
	}
	return value
}

// Path is Get for a value that only leads to a secret, and that errors may quote.
func (s *Secrets) Path(variables ...string) string {
	for _, variable := range variables {
		value, err := s.lookup(variable)
		if err != nil {
			s.missing = err
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// redact returns an error's text on one line, without the secrets.
func (s *Secrets) redact(err error) string {
	text := err.Error()
	for _, secret := range s.known {
		text = strings.ReplaceAll(text, secret, "(secret)")
	}
	const maxLength = 600 // some servers send a stack trace
	text = strings.Join(strings.Fields(text), " ")
	text = strings.ToValidUTF8(text[:min(len(text), maxLength)], "")
	if s.missing != nil {
		text += " (" + s.missing.Error() + ")"
	}
	return text
}

// Address is the url of [warehouse].
type Address struct {
	*url.URL
	// Options are the url's query.
	Options url.Values
	dir     string
}

// ParseAddress reads the project's url, which may have only the known options.
func ParseAddress(c *config.Config, known ...string) (*Address, error) {
	parsed, err := url.Parse(c.Warehouse.URL)
	if err != nil || parsed.Hostname() == "" {
		return nil, problem.Errorf("url names no host; see the manual for this engine's form")
	}
	a := &Address{parsed, parsed.Query(), c.Dir}
	for key := range a.Options {
		if !slices.Contains(known, key) {
			return nil, problem.Errorf("url has the unknown option %q; %s", key, problem.Suggest(key, known))
		}
	}
	return a, nil
}

// Database is the url's path, without its slashes.
func (a *Address) Database() string { return strings.Trim(a.Path, "/") }

// ReadFile reads a file that the url or a variable names. A relative path starts in the project's folder.
func (a *Address) ReadFile(path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.dir, path)
	}
	return os.ReadFile(path)
}

// TLS returns how to verify the server, by the options tls and ca. It is nil for a plain connection, which
// is the default only for this machine.
func (a *Address) TLS() (*tls.Config, error) {
	mode, authority := a.Options.Get("tls"), a.Options.Get("ca")
	switch {
	case mode != "" && mode != "on" && mode != "off":
		return nil, problem.Errorf("url has tls=%s; write tls=on or tls=off", mode)
	case mode == "off", mode == "" && authority == "" && warehouse.IsLocal(a.Hostname()):
		return nil, nil
	}
	settings := &tls.Config{ServerName: a.Hostname()}
	if authority != "" {
		settings.RootCAs = x509.NewCertPool()
		if text, err := a.ReadFile(authority); err != nil || !settings.RootCAs.AppendCertsFromPEM(text) {
			return nil, problem.Errorf("%s holds no certificate that can be read; set ca to a PEM file", authority)
		}
	}
	return settings, nil
}

// Transport returns what carries HTTP requests to the server, by the options tls and ca, and the scheme to use.
func (a *Address) Transport() (transport *http.Transport, scheme string, err error) {
	transport = http.DefaultTransport.(*http.Transport).Clone()
	transport.IdleConnTimeout = 10 * time.Second // the next reading has a transport of its own
	if transport.TLSClientConfig, err = a.TLS(); transport.TLSClientConfig == nil {
		return transport, "http", err
	}
	transport.TLSClientConfig.ServerName = "" // results may come from other hosts
	return transport, "https", nil
}

// CancelAtBadCertificate returns a context for Open, which ends when the returned transport meets a certificate
// that cannot be verified. Some drivers would retry that for minutes.
func CancelAtBadCertificate(ctx context.Context, transport http.RoundTripper) (context.Context, http.RoundTripper) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, verifier{transport, cancel}
}

type verifier struct {
	http.RoundTripper
	cancel context.CancelCauseFunc
}

func (v verifier) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := v.RoundTripper.RoundTrip(request)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		v.cancel(err)
	}
	return response, err
}
