// Package authtest runs a real OpenID Connect issuer on loopback, for tests and benchmarks.
package authtest

import (
	"maps"
	"net"
	"net/http"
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

// Start runs an issuer until the test ends.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	var err error
	i.mock, err = mockoidc.NewServer(nil)
	i.must(err)
	i.must(i.mock.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if i.Away.Load() {
				panic(http.ErrAbortHandler)
			}
			if r.URL.Path == mockoidc.JWKSEndpoint {
				i.Fetches.Add(1)
			}
			i.mu.Lock()
			defer i.mu.Unlock()
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	i.must(err)
	i.must(i.mock.Start(listener, nil))
	t.Cleanup(func() { i.mock.Server.Close() })
	i.URL = i.mock.Issuer()
	return i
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
