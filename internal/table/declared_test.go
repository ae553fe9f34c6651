package table

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
)

// loadDeclared gives the sorted rows of one of some declared tables, or else the problem with it.
func loadDeclared(t *testing.T, tables map[string]config.Table, name string, bad *BadCells, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		must(0, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	conn := must(database().Conn(t.Context()))
	defer conn.Close()
	defer func() {
		must(conn.ExecContext(t.Context(), "DROP TABLE IF EXISTS "+name))
		for i := range 9 { // the connection goes back to a pool
			must(conn.ExecContext(t.Context(), fmt.Sprint("DROP TABLE IF EXISTS cairn_staged_", i)))
		}
	}()
	l := &Loader{Conn: conn, Warehouse: config.Warehouse{Files: dir, Tables: tables}, Options: Options{TempDir: t.TempDir(), BadCells: bad}}
	if err := l.Load(t.Context(), config.TableName(name)); problem.Is(err) {
		return strings.ReplaceAll(err.Error(), dir+"/", "")
	} else if err != nil {
		t.Fatal(err)
	}
	var rows string
	must(0, conn.QueryRowContext(t.Context(), `SELECT string_agg(line, ' ' ORDER BY line) FROM (SELECT concat_ws('|', *COLUMNS(*)) AS line
		FROM (SELECT coalesce(CAST(COLUMNS(*) AS VARCHAR), 'NULL') FROM `+name+"))").Scan(&rows))
	return rows
}

func TestALaterFile(t *testing.T) {
	const first = "id,day,zip,currency,amount\n1,31/01/2026,501,EUR,1.50\n"
	tables := map[string]config.Table{"s": {Files: []string{"s{period}.csv"}, Key: []string{"id"}, SingleCurrency: []string{"currency"}}}
	for later, want := range map[string]string{
		"id,day,zip,currency,amount\n2,01/02/2026,007,EUR,2\n":                "1|2026-01-31|501|EUR|1.50 2|2026-02-01|007|EUR|2.00",
		"amount,currency,zip,day,id,note\n9,EUR,,01/02/2026,1,x\n":            "1|2026-02-01|NULL|EUR|9.00|x",
		"id,day,zip,currency,amount\n":                                        "1|2026-01-31|501|EUR|1.50",
		"id,day,zip,currency,amount\n2,01/02/2026,1,EUR,2\nTotal,,,EUR,2\n":   "1|2026-01-31|501|EUR|1.50 2|2026-02-01|1|EUR|2.00",
		"id,day,zip,currency,total\n2,01/02/2026,1,EUR,2\n":                   "s_feb.csv:1: has other columns than s.csv (total, amount)",
		"id,day,zip,currency\n2,01/02/2026,1,EUR\n":                           "s_feb.csv:1: lacks the column amount of s.csv",
		"id,day,zip,currency,amount\n2,01/02/2026,1,EUR,TBD\n":                `s_feb.csv:2: "TBD" in amount is not a number`,
		"id,day,zip,currency,amount\n2,01/02/2026,1,USD,2\n":                  "currency now has a second currency",
		"id,day,zip,currency,amount\n2,01/02/2026,1,EUR,2\n\nday,fees\nx,1\n": "s_feb.csv:4: starts a second table",
	} {
		got := loadDeclared(t, tables, "s", nil, "s.csv", first, "s_feb.csv", later, "s_targets.csv", "not of the table")
		if got != want && (!strings.Contains(got, want) || strings.Contains(want, "|")) {
			t.Errorf("%q:\ngot  %s\nwant %s", later, got, want)
		}
	}
}

func TestParentsAndLookups(t *testing.T) {
	tables := map[string]config.Table{
		"lines": {Files: []string{"l.csv"}, Parent: &config.Parent{Table: "orders", Key: "id", Columns: []string{"state"}, Amounts: []string{"total"}}},
		"notes": {Files: []string{"n.csv"}, Lookups: []config.Lookup{{From: "id", Table: "orders", Key: "id", Columns: []string{"total"}}}},
	}
	const lines = "id,state,total,item\n1,paid,9.50,a\n1,,9.50,b\n2,open,3.25,a\n,paid,1.00,c\n,open,2.00,c\n"
	badCell := strings.Replace(lines, "3.25", "about 3", 1)
	for _, c := range []struct{ name, lines, want string }{
		{"orders", lines, "1|paid|9.50 2|open|3.25 NULL|open|2.00 NULL|paid|1.00"},
		{"lines", lines, "1|paid|a 1|paid|b 2|open|a NULL|open|c NULL|paid|c"},
		{"notes", lines, "2|x|3.25 7|y|NULL"},
		{"orders", lines + "2,open,4.00,b\n", `cairn.toml: the table lines: the lines with the id "2" differ in total`},
		{"orders", badCell, "1|paid|9.50|[] 2|open|NULL|[total] NULL|open|2.00|[] NULL|paid|1.00|[]"},
		{"lines", badCell, "1|paid|a|[] 1|paid|b|[] 2|open|a|[total] NULL|open|c|NULL NULL|paid|c|NULL"},
		{"notes", badCell, "2|x|[total]|NULL 7|y|NULL|NULL"},
	} {
		bad := &BadCells{Column: "bad", Prefer: map[string]schema.Kind{}, Found: map[string]problem.List{}}
		got := loadDeclared(t, tables, c.name, bad, "l.csv", c.lines, "n.csv", "id,note\n2,x\n7,y\n")
		if !strings.HasPrefix(got, c.want) || (bad.Found["total"] != nil) != (c.lines == badCell) {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", c.name, got, bad.Found, c.want)
		}
	}
}

func TestEverySheetIsAPart(t *testing.T) {
	l := &Loader{}
	parts := must(l.Parts(t.Context(), xlsx(t, "", ledger, "<row>"+labels("Cover")+"</row>", ledger), config.Reading{}))
	if len(parts) != 2 || parts[0].Sheet != "S0" || parts[1].Sheet != "S2" {
		t.Error(parts)
	}
}
