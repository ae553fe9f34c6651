package tomlfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type settings struct {
	Name   string `toml:"name"`
	Limits struct {
		Rows int `toml:"rows"`
	} `toml:"limits"`
	People []struct {
		Role string `toml:"role"`
	} `toml:"people"`
}

func read(t *testing.T, text string) (settings, error) {
	path := filepath.Join(t.TempDir(), "t.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var s settings
	_, err := Read(path, &s)
	return s, err
}

func TestAFileSavedOnWindows(t *testing.T) {
	s, err := read(t, "\ufeffname = 'shop'\r\n[limits]\r\nrows = 5\r\n")
	if err != nil || s.Name != "shop" || s.Limits.Rows != 5 {
		t.Error(s, err)
	}
}

func TestRefusalsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"name = 'a'\n[limits]\nrow = 1":                                 "t.toml:3: unknown key limits.row; did you mean rows?",
		"\nlimits = { rows = 'ten' }":                                   "t.toml:2: limits.rows is text in quotes; make it a whole number",
		"[[people]]\nrole = 'a'\n[[people]]\nrole = 1":                  "t.toml:4: people.1.role is a whole number",
		"people = [\n{ role = 'a' },\n{ rol = 'b' },\n]":                "t.toml:3: unknown key people.1.rol",
		"\nname =\u00a0'shop'":                                          "t.toml:2: there is a character here that TOML does not take, such as a no-break space",
		"\n\u00a0name = 'shop'":                                         "t.toml:2: there is a character here that TOML does not take, such as a no-break space",
		`name = "C:\data"`:                                              "with Windows paths in single quotes",
		"\nname = " + strings.Repeat("[", 20) + strings.Repeat("]", 20): "t.toml:2: keys and lists nest deeper than the limit",
	} {
		if _, err := read(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
