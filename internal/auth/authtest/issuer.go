// Package authtest runs a real OpenID Connect issuer on loopback, for tests and benchmarks.
package authtest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// Audience is that of the tokens, and so the url to give the server under test.
const Audience = "https://cairn.example.com/mcp"

// Issuer signs tokens, and publishes its current key.
type Issuer struct {
	URL string
	// Away makes it drop every connection, and Fetches counts the requests for its keys.
	Away    atomic.Bool
	Fetches atomic.Int64

	t    testing.TB
	mu   sync.Mutex
	mock *mockoidc.MockOIDC
}

// Start runs an issuer on loopback until the test ends.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.open(server.Listener.Addr().String())
	return i
}

// InMemory returns an issuer that only the client reaches, for a test under synctest's clock.
func InMemory(t testing.TB) (*Issuer, *http.Client) {
	i := &Issuer{t: t}
	i.open("localhost")
	return i, httptest.NewTestServer(t, i).Client()
}

func (i *Issuer) open(address string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	var err error
	i.mock, err = mockoidc.NewServer(nil)
	i.must(err)
	i.mock.Server = &http.Server{Addr: address} // from which it makes its URLs
	i.URL = i.mock.Issuer()
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case i.Away.Load():
		panic(http.ErrAbortHandler)
	case r.URL.Path == mockoidc.DiscoveryEndpoint:
		i.mock.Discovery(w, r)
	case r.URL.Path == mockoidc.JWKSEndpoint:
		i.Fetches.Add(1)
		i.mock.JWKS(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Token signs an hour's token for a person. claims adds to its own or replaces them; nil removes one.
func (i *Issuer) Token(person string, claims map[string]any) string {
	all := jwt.MapClaims{"iss": i.URL, "aud": Audience, "sub": person, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	i.mu.Lock()
	defer i.mu.Unlock()
	token, err := i.mock.Keypair.SignJWT(all)
	i.must(err)
	return token
}

// Rotate withdraws the key for a new one.
func (i *Issuer) Rotate() {
	pair, err := mockoidc.RandomKeypair(2048)
	i.must(err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.mock.Keypair = pair
}

func (i *Issuer) must(err error) {
	if err != nil {
		i.t.Fatal(err)
	}
}
