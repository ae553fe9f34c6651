//go:build clients

package clients

import (
	"strings"
	"testing"

	"cairn/test/harness"
)

// TestLogin goes from the challenge through discovery, registration, login and consent to the caller's own rows.
func TestLogin(t *testing.T) {
	binary := harness.Build(t)
	const rows = `"rows":[["R2",30]]`
	for name, c := range map[string]struct{ settings, email, challenged, want string }{
		"login required":        {"", "ana@example.com", "connecting", rows},
		"beside anonymous":      {"anonymous_role = 'public'", "ana@example.com", "calling", rows},
		"an unverified address": {"", "ana@example.com?", "connecting", "403)"},
	} {
		for _, client := range []string{"sdk", "current"} {
			t.Run(name+"/"+client, func(t *testing.T) {
				t.Parallel()
				p := harness.Sales(t, binary, 10, "")
				p.Write("roles.toml", harness.Roles+"[roles.public]\n[people.'ana@example.com']\nrole = 'lead'\nregion = 'R2'\n")
				call := `{"name":"query_metric","arguments":` + harness.Revenue + `}`
				out := p.Run("node", "login.ts", client, binary, c.settings, c.email, call)
				_, after, challenged := strings.Cut(out, "challenged while "+c.challenged)
				if !challenged || !strings.Contains(after, c.want) {
					t.Error(out)
				}
			})
		}
	}
}
