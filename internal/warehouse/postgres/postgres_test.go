package postgres

import (
	"os"
	"path/filepath"
	"testing"

	"cairn/internal/config"
	"cairn/internal/schema"
)

func engineAt(url string) *engine {
	return &engine{config: &config.Config{Warehouse: config.Warehouse{URL: url}, Limits: config.DefaultLimits}}
}

// These tests read settings; they connect to nothing.
func TestAnotherMachineMustProveWhoItIs(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for url, want := range map[string]bool{
		"postgres://cairn@db.example.com/shop":                 true,
		"postgres://cairn@localhost,db.example.com/shop":       true,
		"postgres://cairn@db.example.com/shop?sslmode=disable": false,
		"postgres://cairn@localhost/shop":                      false,
	} {
		settings, err := engineAt(url).settings("lead")
		if err != nil {
			t.Fatal(err)
		}
		if verified := settings.TLSConfig != nil && !settings.TLSConfig.InsecureSkipVerify; verified != want {
			t.Errorf("%s is verified: %v", url, verified)
		}
	}
}

func TestEachLoginHasItsOwnPassword(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pgpass")
	if err := os.WriteFile(file, []byte("*:*:shop:lead:from-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PGPASSFILE", file)
	t.Setenv("PGPASSWORD", "of-the-url")
	e := engineAt("postgres://cairn@localhost/shop")
	for login, want := range map[string]string{"": "of-the-url", "lead": "from-file", "other": ""} {
		if settings, err := e.settings(login); err != nil || settings.Password != want || settings.Database != "shop" {
			t.Errorf("%q: %v, %v", login, settings, err)
		}
	}
	e.secret = "secret"
	if e.password("lead") == e.password("other") {
		t.Error("two logins share a password")
	}
}

func TestNoTwoTablesShareAView(t *testing.T) {
	seen := map[string]bool{}
	for _, table := range []string{"a__b.c", "a.b__c", "a_.b", "a._b", "a.b"} {
		view := view("lead", schema.ParseName(table)).Table
		if seen[view] {
			t.Errorf("%s has the view %s too", table, view)
		}
		seen[view] = true
	}
}
