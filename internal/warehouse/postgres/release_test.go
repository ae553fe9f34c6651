package postgres

import (
	"testing"

	"cairn/internal/access"
	"cairn/internal/warehouse/live"
)

// The names are those that cairn grants of the first release printed for this file.
func TestLoginsKeepTheirNames(t *testing.T) {
	rules, err := access.Load("../../access/testdata/first-release/roles.toml")
	if err != nil {
		t.Fatal(err)
	}
	e := &engine{project: func() string { return live.Digest([]string{"shop", "postgres"}) }}
	for want, caller := range map[string]access.Principal{
		"cairn_analyst_da58834807bd52f8":                {Role: "analyst"},
		"cairn_lead_r_d__east__z_rich_87c1ee6d0aa4a1c7": rules.People["ana"],
		"cairn_outsider_emea_3c17f6300511ef73":          rules.People["bo"],
	} {
		grant, err := rules.Grant(caller)
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Login(grant); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
