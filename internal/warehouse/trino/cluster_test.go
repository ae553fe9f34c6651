package trino

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"cairn/internal/config"
)

// These addresses are only read; nothing connects to them.
func TestAddresses(t *testing.T) {
	for _, c := range []struct{ url, password, want string }{
		{"https://cairn@trino.example.com?catalog=lake", "secret", "<nil>"},
		{"http://cairn@localhost:8080/lake", "", "<nil>"},
		{"http://cairn@trino.example.com/lake?tls=off", "", "<nil>"},
		{"http://cairn@trino.example.com/lake", "", "use https"},
		{"http://cairn@localhost:8080/lake", "secret", "never sent over plain http"},
		{"https://trino.example.com?catalog=lake", "", "needs a user"},
		{"https://cairn@trino.example.com?catalogue=lake", "", "did you mean catalog?"},
		{"https://cairn@trino.example.com/lake?ca=missing.pem", "", "holds no certificate"},
	} {
		t.Setenv(passwordVariable, c.password)
		if _, err := newCluster(&config.Config{Warehouse: config.Warehouse{URL: c.url}}, os.Getenv); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: %v", c.url, err)
		}
	}
}

func TestTheSecretGoesOnlyToTheCoordinator(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%q", r.Header.Get("X-Trino-User")+" "+r.Header.Get("Authorization"))
	})
	coordinator, storage := httptest.NewServer(echo), httptest.NewServer(echo)
	defer coordinator.Close()
	defer storage.Close()
	c := &cluster{address: coordinator.URL, user: "cairn", token: "secret", transport: &http.Transport{}}
	for address, want := range map[string]string{coordinator.URL: "lead Bearer secret", storage.URL: "lead "} {
		var got string
		if _, err := c.fetch(t.Context(), "lead", http.MethodGet, address, "", &got); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
