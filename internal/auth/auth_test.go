package auth

import (
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"cairn/internal/access"
	"cairn/internal/auth/authtest"
	"cairn/internal/config"
)

const roles = `
tables = ["main.orders"]
[row_filters.region]
"main.orders" = "region = :region"
[roles.public]
[roles.finance]
[roles.support]
[roles.lead]
row_filter = "region"
[people."ana@example.com"]
role = "lead"
region = "EMEA"
[roles.regional_lead]
row_filter = "region"
[people.kim-7]
role = "support"
`

type object = map[string]any

func open(t testing.TB, settings string) (*Authenticator, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{"cairn.toml": "[catalog]\nproducts = 'p.csv'\n[http]\n" + settings, "p.csv": "", "roles.toml": roles} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	return New(c, sync.OnceValues(func() (*access.Rules, error) { return access.Load(filepath.Join(dir, "roles.toml")) }), slog.New(slog.DiscardHandler))
}

func trusting(t testing.TB, issuer *authtest.Issuer, settings string) *Authenticator {
	a, err := open(t, fmt.Sprintf("url = %q\nissuer = %q\nanonymous_role = 'public'\nattribute_claims = { Region = 'org.region' }\n%s", authtest.Audience, issuer.URL, settings))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// expect words the outcome as a status, or as the person, the role and the regions.
func expect(t *testing.T, a *Authenticator, name, token, want string) {
	t.Helper()
	p, refusal := a.Identify(t.Context(), []string{"Bearer " + token})
	got := strings.Join(append([]string{p.User, p.Role}, p.Attributes["region"]...), " ")
	if refusal != nil {
		got = fmt.Sprint(refusal.Status)
	}
	if got != want {
		t.Errorf("%s: got %s (%v), want %s", name, got, refusal, want)
	}
}

func TestClaims(t *testing.T) {
	t.Parallel()
	issuer := authtest.Start(t)
	const ana = "ana@example.com"
	const declared, entra, client = "emails_verified = true\n", "scopes = ['api://app/read']", "audience = 'c1'"
	const mapped = "role_claim = 'https://example.com/groups'\nrole_map = { g1 = 'finance', g2 = 'support' }\nrole_precedence = ['support', 'finance']"
	for _, c := range []struct {
		name, settings string
		claims         object
		want           string
	}{
		{"a role", "", object{"role": "finance"}, "u1 finance"},
		{"no role is not public", "", nil, "403"},
		{"an unknown role", "", object{"role": "boss"}, "403"},
		{"other values in a list", "", object{"role": []any{"staff", "finance", "finance", 7}}, "u1 finance"},
		{"several roles", "", object{"role": []any{"support", "finance"}}, "403"},
		{"precedence", mapped, object{"https://example.com/groups": []any{"g1", "g2"}}, "u1 support"},
		{"only mapped values count", mapped, object{"https://example.com/groups": []any{"finance"}}, "403"},
		{"a nested attribute", "", object{"role": "lead", "org": object{"region": []any{"APAC", 12}}}, "u1 lead APAC 12"},
		{"a missing attribute", "", object{"role": "lead"}, "403"},
		{"an empty attribute", "", object{"role": "lead", "org": object{"region": ""}}, "403"},
		{"a listed person", "", object{"email": "Ana@example.com", "email_verified": true, "role": []any{"staff"}}, "Ana@example.com lead EMEA"},
		{"the token outranks the list", "", object{"email": ana, "email_verified": "true", "org": object{"region": "APAC"}}, ana + " lead APAC"},
		{"an emptied attribute is not refilled", "", object{"email": ana, "email_verified": "true", "org": object{"region": []any{}}}, "403"},
		{"an unknown role is not replaced", "", object{"email": ana, "email_verified": true, "role": "suspended"}, "403"},
		{"an unverified email", "", object{"email": ana, "email_verified": false}, "403"},
		{"it gets no attribute either", "", object{"email": ana, "email_verified": "false", "role": "lead"}, "403"},
		{"an email with no mark", "", object{"email": ana}, "403"},
		{"nor does it name the caller", "", object{"email": ana, "role": "finance"}, "u1 finance"},
		{"an email marked 0", declared, object{"email": ana, "email_verified": 0}, "403"},
		{"an email marked False", declared, object{"email": ana, "email_verified": "False"}, "403"},
		{"an email marked no", declared, object{"email": ana, "email_verified": "no"}, "403"},
		{"marks that disagree", "", object{"email": ana, "email_verified": true, "xms_edov": false}, "403"},
		{"Entra ID's mark", "", object{"email": ana, "xms_edov": true}, ana + " lead EMEA"},
		{"a provider that verifies all", declared, object{"email": ana}, ana + " lead EMEA"},
		{"email as the user claim", "user_claim = 'email'", object{"email": ana, "email_verified": false}, "403"},
		{"an address in another claim", "user_claim = 'upn'", object{"upn": ana}, "403"},
		{"another address's mark", "user_claim = 'upn'", object{"upn": ana, "email": "bo@example.com", "email_verified": true}, "403"},
		{"the same address's mark", "user_claim = 'upn'", object{"upn": ana, "email": ana, "email_verified": true}, ana + " lead EMEA"},
		{"the claim's own mark", "user_claim = 'x.mail'", object{"x": object{"mail": ana, "mail_verified": true}}, ana + " lead EMEA"},
		{"a mark that denies with no email", declared + "user_claim = 'upn'", object{"upn": ana, "email_verified": false}, "403"},
		{"a subject that is an address", "", object{"sub": ana, "email": ana}, "403"},
		{"the same, when all are verified", declared, object{"sub": ana}, ana + " lead EMEA"},
		{"a listed subject", "", object{"sub": "kim-7", "email": ana}, "kim-7 support"},
		{"an email that spells a subject", "", object{"email": "kim-7"}, "403"},
		{"a letter that only lowers to k", "", object{"sub": "\u212aim-7"}, "403"},
		{"Entra ID's short scope", entra, object{"role": "finance", "scp": "x read"}, "u1 finance"},
		{"another short scope", entra, object{"role": "finance", "scp": "mail.read"}, "403"},
		{"a short scope outside scp", entra, object{"role": "finance", "scope": "read"}, "403"},
		{"Cognito", client, object{"role": "finance", "aud": nil, "client_id": "c1", "token_use": "access"}, "u1 finance"},
		{"Cognito, another client", client, object{"role": "finance", "aud": nil, "client_id": "c2", "token_use": "access"}, "401"},
		{"our client, another server", client, object{"role": "finance", "client_id": "c1", "token_use": "access"}, "401"},
		{"Cognito's ID token", "", object{"role": "finance", "token_use": "id"}, "401"},
		{"Keycloak's ID token", "", object{"role": "finance", "typ": "ID"}, "401"},
		{"an ID token with at_hash", "", object{"role": "finance", "at_hash": "x"}, "401"},
		{"an ID token with a nonce", "", object{"role": "finance", "nonce": "n"}, "401"},
		{"Keycloak's access token with a nonce", "", object{"role": "finance", "nonce": "n", "typ": "Bearer"}, "u1 finance"},
		{"an access token with a nonce and scopes", "", object{"role": "finance", "nonce": "n", "scp": "a"}, "u1 finance"},
		{"a chosen user claim", "user_claim = 'oid'", object{"oid": "o1", "email": ana}, "403"},
		{"nobody", "", object{"sub": nil, "role": "finance"}, "401"},
		{"scopes", "scopes = ['a', 'b']", object{"role": "finance", "scope": "b c a"}, "u1 finance"},
		{"too few scopes", "scopes = ['a', 'b']", object{"role": "finance", "scp": []any{"a"}}, "403"},
		{"scopes are no role", "scopes = ['a']", object{"scope": "a finance"}, "403"},
		{"another audience", "", object{"role": "finance", "aud": "https://other.example.com/mcp"}, "401"},
		{"a chosen audience", "audience = 'api://cairn'", object{"role": "finance", "aud": []any{"x", "api://cairn"}}, "u1 finance"},
		{"another issuer", "", object{"role": "finance", "iss": "https://other.example.com"}, "401"},
		{"expired", "", object{"role": "finance", "exp": time.Now().Unix() - 1}, "401"},
		{"no expiry", "", object{"role": "finance", "exp": nil}, "401"},
		{"not valid yet", "", object{"role": "finance", "nbf": time.Now().Unix() + 120}, "401"},
	} {
		a, token := trusting(t, issuer, c.settings), issuer.Token("u1", c.claims)
		expect(t, a, c.name, token, c.want)
		expect(t, a, c.name+", again", token, c.want)
	}
}

func TestABadTokenIsNeverAnonymous(t *testing.T) {
	t.Parallel()
	issuer := authtest.Start(t)
	a := trusting(t, issuer, "")
	parts := strings.Split(issuer.Token("u1", object{"role": "support"}), ".")
	claims := jwt.MapClaims{"iss": issuer.URL, "aud": authtest.Audience, "sub": "u1", "role": "finance", "exp": time.Now().Unix() + 600}
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
	symmetric, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(make([]byte, 32))
	payload, _ := json.Marshal(claims)
	altered := parts[0] + "." + base64.RawURLEncoding.EncodeToString(payload) + "." + parts[2]
	for name, token := range map[string]string{"empty": "", "noise": "x.y.z", "unsigned": unsigned, "symmetric": symmetric, "key": "cairn_X"} {
		expect(t, a, name, token, "401")
	}
	var senders sync.WaitGroup
	for range 50 {
		senders.Go(func() { expect(t, a, "altered", altered, "401") })
	}
	senders.Wait()
	if issuer.Fetches.Load() > 10 {
		t.Errorf("bad tokens caused %d fetches", issuer.Fetches.Load())
	}
	for _, headers := range [][]string{{""}, {"Basic eDp5"}, {"Bearer a", "Bearer b"}} {
		if _, refusal := a.Identify(t.Context(), headers); refusal == nil || refusal.Status != 401 {
			t.Errorf("%q: %v", headers, refusal)
		}
	}
	if p, refusal := a.Identify(t.Context(), nil); refusal != nil || !p.Anonymous || p.Role != "public" {
		t.Error(p, refusal)
	}
}

func TestTokensAndKeysOverTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, client := authtest.InMemory(t)
		a := trusting(t, issuer, "")
		a.issuer.client = client
		token := func(person string) string { return issuer.Token(person, object{"role": "finance"}) }

		issuer.Away.Store(true)
		first := token("u1")
		expect(t, a, "before any keys", first, "503")
		issuer.Away.Store(false)
		expect(t, a, "once the issuer is back", first, "u1 finance")

		brief := issuer.Token("u1", object{"role": "finance", "exp": time.Now().Add(time.Minute).Unix()})
		expect(t, a, "a brief token", brief, "u1 finance")
		time.Sleep(61 * time.Second)
		expect(t, a, "past its expiry", brief, "401")

		issuer.Rotate()
		second := token("u2")
		expect(t, a, "a new key", second, "u2 finance")
		expect(t, a, "the key that it replaced", first, "401")

		issuer.Rotate()
		time.Sleep(keyRefreshAge + time.Second)
		expect(t, a, "while keys are fetched again", second, "u2 finance")
		synctest.Wait()
		expect(t, a, "a key withdrawn unasked", second, "401")

		issuer.Away.Store(true)
		time.Sleep(23 * time.Hour)
		expect(t, a, "with the keys in hand", token("u3"), "u3 finance")
		if !a.Ready(t.Context()) {
			t.Error("not ready, with keys in hand")
		}
		time.Sleep(2 * time.Hour)
		expect(t, a, "with keys too old", token("u3"), "503")
	})
}

func TestKeysOfTheFirstReleaseStillWork(t *testing.T) {
	path, _ := filepath.Abs("testdata/first-release-keys.toml")
	a, err := open(t, fmt.Sprintf("api_keys = %q", path))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, a, "a stored key", keyPrefix+"HI4543FVURJ6J562UDVVIQFJ2P", "ana@example.com regional_lead EMEA")
}

func TestAPIKeys(t *testing.T) {
	a, err := open(t, "anonymous_role = 'public'")
	if err != nil {
		t.Fatal(err)
	}
	path := a.settings.APIKeys
	rules, _ := a.rules()
	add := func(key Key) string {
		secret, err := AddKey(path, rules, &key)
		if stored, _ := os.ReadFile(path); err != nil || strings.Contains(string(stored), secret) {
			t.Fatal(err, string(stored))
		}
		return secret
	}
	listed := add(Key{Person: "ana@example.com"})
	bound := add(Key{Person: "ci", Role: "lead", Attributes: map[string][]string{"Region": {"APAC"}}})
	expect(t, a, "listed", listed, "ana@example.com lead EMEA")
	expect(t, a, "bound", bound, "ci lead APAC")
	expect(t, a, "expired", add(Key{Person: "old", Role: "finance", Expires: "2020-01-01"}), "401")
	for _, key := range []Key{{Person: "stranger"}, {Person: "x", Role: "lead"}, {Person: "x", Role: "boss"}, {Role: "finance"}, {Person: "x", Role: "finance", Expires: "soon"}} {
		if _, err := AddKey(path, rules, &key); err == nil {
			t.Errorf("%+v was accepted", key)
		}
	}
	if n, err := RevokeKeys(path, "ci"); n != 1 || err != nil {
		t.Error(n, err)
	}
	expect(t, a, "revoked", bound, "401")
	expect(t, a, "another's", listed, "ana@example.com lead EMEA")
	if err := os.WriteFile(path, []byte("[[keys"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, a, "a broken file", listed, "503")
}

func TestSettingsThatCannotWork(t *testing.T) {
	for settings, want := range map[string]string{
		"":                                     "no way to tell who is calling",
		"anonymous_role = 'publik'":            "did you mean public?",
		"anonymous_role = 'lead'":              "needs the attribute region",
		"role_map = { a = 'boss' }":            `no role "boss"`,
		"issuer = 'https://login.example.com'": "set url",
		"issuer = 'http://login.example.com'":  "must be an https address",
		"allowed_origins = ['*']":              "is not an origin",
		"trusted_proxies = ['10.0.0.7']":       "is not a network",
	} {
		if _, err := open(t, settings); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "cairn.toml:") {
			t.Errorf("%s: %v", settings, err)
		}
	}
}

func TestAnUnverifiedAddressIsNoAttribute(t *testing.T) {
	settings := &config.HTTP{AttributeClaims: map[string]string{"owner": "email"}}
	for verified, want := range map[bool]int{true: 1, false: 0} {
		who, _ := claims{"sub": "u1", "email": "ana@example.com", "email_verified": verified}.identity(settings)
		if len(who.Attributes["owner"]) != want {
			t.Errorf("verified %v: %v", verified, who.Attributes)
		}
	}
}

func TestDiscovery(t *testing.T) {
	const tenant = "https://login.example.com/tenant"
	for _, c := range []struct {
		issuer, path, describes string
		found                   bool
	}{
		{tenant, "/tenant/.well-known/openid-configuration", tenant, true},
		{tenant, "/.well-known/openid-configuration/tenant", tenant, true},
		{tenant, "/.well-known/oauth-authorization-server/tenant", tenant, true},
		{"https://login.example.com/", "/.well-known/oauth-authorization-server", "https://login.example.com/", true},
		{tenant, "/.well-known/oauth-authorization-server/tenant", "https://login.example.com/other", false},
		{tenant, "/.well-known/oauth-authorization-server", tenant, false},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc(c.path, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": "https://login.example.com/keys"}`, c.describes)
		})
		i := &issuer{url: c.issuer, client: httptest.NewTestServer(t, mux).Client()} // an in-memory network
		if _, err := i.discover(t.Context()); (err == nil) != c.found {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
