package server

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"cairn/internal/auth"
)

// challenge returns the WWW-Authenticate header of RFC 6750, which tells a host where to log in.
func (e *endpoint) challenge(code string) string {
	header := []string{`Bearer realm="cairn"`}
	scopes := strings.Join(e.settings.Scopes, " ")
	for _, part := range [][2]string{{"error", code}, {"scope", scopes}, {"resource_metadata", e.metadataURL}} {
		if part[1] != "" {
			header = append(header, fmt.Sprintf("%s=%q", part[0], part[1]))
		}
	}
	return strings.Join(header, ", ")
}

// refuse turns a request away, with a challenge where another token could help.
func (e *endpoint) refuse(w http.ResponseWriter, refusal *auth.Refusal) {
	if refusal.Status == http.StatusUnauthorized || refusal.Code != "" {
		w.Header().Set("WWW-Authenticate", e.challenge(refusal.Code))
	}
	if refusal.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	code := cmp.Or(refusal.Code, strings.ToLower(strings.ReplaceAll(http.StatusText(refusal.Status), " ", "_")))
	writeJSON(w, refusal.Status, map[string]any{"error": code, "error_description": refusal.Reason})
}

// loginOffer sends an anonymous caller's forbidden call back with status 401, since hosts start a login on nothing
// else. The body is still the decline.
type loginOffer struct {
	http.ResponseWriter
	forbidden *atomic.Bool
	challenge string
	started   bool
}

func (w *loginOffer) WriteHeader(status int) {
	if w.forbidden.Load() {
		w.Header().Set("WWW-Authenticate", w.challenge)
		status = http.StatusUnauthorized
	}
	w.started = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *loginOffer) Write(body []byte) (int, error) {
	if !w.started {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(body)
}

// Unwrap lets an http.ResponseController flush.
func (w *loginOffer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
