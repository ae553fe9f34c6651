package sources

import (
	"os"
	"strings"
	"testing"
)

func TestAViewReadsTheFilesBesideItsDatabaseOnce(t *testing.T) {
	for _, from := range []string{
		"'raw/a.csv'", "read_csv('raw/a.csv')", "read_csv(['raw/a.csv'], header = true)", "read_csv('raw/' || 'a.csv')",
		"'raw/*.csv'", "read_csv('raw/**/*.csv')",
	} {
		t.Run(from, func(t *testing.T) {
			s := newShop(t, onDatabase, analyst)
			s.write("db/raw/a.csv", header+"1,2026-01-05,north,1\n")
			s.write("raw/a.csv", header+"1,2026-01-05,north,1000\n")
			t.Chdir(s.dir)
			s.sql(`CREATE SCHEMA staging; CREATE MACRO twice(n) AS 2 * n; CREATE TABLE rates AS SELECT 3 AS rate;
				CREATE VIEW staging.raw AS FROM ` + from + `;
				CREATE VIEW orders AS SELECT id, day, region, twice(amount) * rate AS amount FROM shop.staging.raw, rates`)
			s.expect("6")
			s.write("db/raw/a.csv", header+"1,2026-01-05,north,2\n")
			s.expect("12")
			if s.write("db/raw/b.csv", header+"2,2026-01-05,north,10\n"); strings.Contains(from, "*") {
				s.expect("72")
			}
			// With none beside the database, those in the project's folder are read.
			s.must(os.RemoveAll(s.path("db/raw")))
			s.expect("6000")
		})
	}
}

func TestAViewNeverReadsTheWorkingFolder(t *testing.T) {
	s := newShop(t, onDatabase, analyst)
	s.write("elsewhere/a.csv", regions)
	t.Chdir(s.path("elsewhere"))
	s.sql("CREATE VIEW raw AS FROM 'a.csv'; CREATE VIEW orders AS FROM raw")
	s.expect(refused)
	s.expectProblem("a.csv")
}

func TestMacrosWorkInTheModelAndTheRules(t *testing.T) {
	s := newShop(t, onDatabase, filtered("util.tidy(region) = :a"))
	s.write("orders.csv", regions)
	s.write("models/orders.yml", strings.Replace(model, "expr: amount", "expr: gross(amount)", 1))
	s.sql(`CREATE TABLE orders AS FROM '$DIR/orders.csv'; CREATE SCHEMA util;
		CREATE MACRO util.tidy(s) AS upper(s);
		CREATE MACRO times(n, factor := 3) AS n * factor;
		CREATE MACRO gross(n) AS shop.main.times(n) + times(n, factor := 2);
		CREATE MACRO salt() AS 'secret';
		CREATE MACRO share(n) AS n / (SELECT sum(amount) FROM orders)`)
	s.expect("5555")
	s.expect("50", "SOUTH")
	for _, sql := range []string{"SELECT salt()", "SELECT gross(1)"} {
		if result := s.call("run_sql", `{"sql": "`+sql+`"}`, "SOUTH"); !result.IsError {
			t.Errorf("%s gave %s", sql, result.Text)
		}
	}
	// On a role's own rows this macro would mean something else.
	s.write("models/orders.yml", strings.Replace(model, "expr: amount", "expr: share(amount)", 1))
	s.expectProblem("share")
}
