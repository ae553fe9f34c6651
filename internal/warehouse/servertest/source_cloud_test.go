package servertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/problem"
)

func TestSourceInACloudOutlastsThrottlingAndNoticesALostPage(t *testing.T) {
	newServer(t, "snowflake", "bigquery")
	s := newSourceTest(t)
	s.load(manyRows)
	reading, tables := s.begin("shop.many")
	faults := []string{"throttled query", "slow query", "throttled page"}
	if engine == "snowflake" {
		faults = append(faults, "expired token")
	}
	for _, fault := range faults {
		s.post("fault " + fault)
	}
	if rows := s.read(reading, tables[0].Name); len(rows) != 30000 {
		t.Errorf("%d rows", len(rows))
	}
	s.post("met")
	s.post("fault broken page")
	to := &recorder{} // the page is fetched again, or else the reading fails
	if err := reading.Read(t.Context(), tables[0].Name, nil, to); !problem.Is(err) && len(to.rows) != 30000 {
		t.Errorf("a broken page gave %d rows and %v", len(to.rows), err)
	}
}

// expectLogins tries sets of variables, with the usual secret unset. Each gives an error with some text, or none.
func (s *sourceTest) expectLogins(logins map[string][]string) {
	for name, variables := range logins {
		s.t.Run(name, func(t *testing.T) {
			t.Setenv(s.secret, "")
			for i := 0; i < len(variables); i += 2 {
				t.Setenv(variables[i], variables[i+1])
			}
			_, want, _ := strings.Cut(name, ": ")
			if _, err := s.tryBegin(t.Context()); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestSourceOnSnowflakeTakesEachLogin(t *testing.T) {
	newServer(t, "snowflake")
	s, key, locked := newSourceTest(t), os.Getenv("CAIRN_TEST_KEY"), filepath.Join(t.TempDir(), "locked.p8")
	must(t, exec.Command("openssl", "pkcs8", "-topk8", "-v2", "des3", "-in", key, "-out", locked, "-passout", "pass:open sesame").Run())
	text, err := os.ReadFile(key)
	must(t, err)
	stranger := filepath.Join(filepath.Dir(key), "server.key")
	s.expectLogins(map[string][]string{
		"key":                                   {"SNOWFLAKE_PRIVATE_KEY_FILE", key},
		"key's text":                            {"SNOWFLAKE_PRIVATE_KEY_RAW", string(text)},
		"encrypted key":                         {"SNOWFLAKE_PRIVATE_KEY_PATH", locked, "PRIVATE_KEY_PASSPHRASE", "open sesame"},
		"password":                              {"SNOWFLAKE_PASSWORD", "SNOWFLAKE-" + os.Getenv("SECRET")},
		"no passphrase: PRIVATE_KEY_PASSPHRASE": {"SNOWFLAKE_PRIVATE_KEY_PATH", locked},
		"another key: Incorrect":                {"SNOWFLAKE_PRIVATE_KEY_FILE", stranger},
		"nothing: SNOWFLAKE_TOKEN":              nil,
	})
	s.url += "&authenticator=oauth"
	s.expectLogins(map[string][]string{"OAuth": {"SNOWFLAKE_TOKEN", "OAUTH-" + os.Getenv("SECRET")}})
}

func TestSourceOnBigQueryTakesEachLogin(t *testing.T) {
	newServer(t, "bigquery")
	s, dir := newSourceTest(t), t.TempDir()
	file := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	account := file("account.json", os.Getenv(s.secret))
	s.expectLogins(map[string][]string{
		"key file":              {"BIGQUERY_KEYFILE", account},
		"default account":       {"GOOGLE_APPLICATION_CREDENTIALS", account},
		"no file: no such file": {"BIGQUERY_KEYFILE", filepath.Join(dir, "gone.json")},
	})
}

func TestSourceOnDatabricksTakesAnOAuthClientAndSendsNoTelemetry(t *testing.T) {
	newServer(t, "databricks")
	s := newSourceTest(t)
	s.expectLogins(map[string][]string{
		"client":                    {"DATABRICKS_CLIENT_ID", "cairn", "DATABRICKS_CLIENT_SECRET", os.Getenv("SECRET")},
		"wrong: invalid_client":     {"DATABRICKS_CLIENT_ID", "cairn", "DATABRICKS_CLIENT_SECRET", "another"},
		"nothing: DATABRICKS_TOKEN": nil,
	})
	s.post("strays")
}
