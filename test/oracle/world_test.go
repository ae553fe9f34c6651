package oracle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

type random struct{ *rand.Rand }

func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func pick[T any](r random, options ...T) T { return options[r.IntN(len(options))] }

// orNull loses a value now and then.
func (r random) orNull(value any) any {
	if r.oneIn(9) {
		return nil
	}
	return value
}

// row holds nil, text, a float64, a bool or a day in each column.
type row map[string]any

func (r row) day(column string) day {
	d, _ := r[column].(day)
	return d
}

// facts are the tables with measures. A line belongs to a sale; a sale and a visit, to a customer.
var facts = []string{"sale", "visit", "line"}

// world is a random project: its schema, its rows and its metrics.
type world struct {
	random
	calendar
	zone *time.Location
	// types has the SQL type of each table's columns.
	types map[string]map[string]string
	// rows are those that the role sees. With decoys, the warehouse has others that it does not.
	rows    map[string][]row
	decoys  bool
	metrics []*metric
	// busy are the days around which most rows and filters fall.
	busy []day
}

var today = date(2024, time.March, 30)

func newWorld(seed uint64) *world {
	r := random{rand.New(rand.NewPCG(seed, 0))}
	w := &world{random: r, calendar: newCalendar(r), rows: map[string][]row{}, types: map[string]map[string]string{}, decoys: r.oneIn(3)}
	w.zone, _ = time.LoadLocation(pick(r, "UTC", "America/New_York", "Asia/Kolkata", "Pacific/Auckland"))
	leap := date(2024, time.February, 29)
	w.busy = []day{leap, leap.plusMonths(pick(r, -12, 12)), leap - 29, leap + 31, leap.plusMonths(r.IntN(24)-12) + 2}

	key := pick(r, "INTEGER", "BIGINT", "VARCHAR")
	moment := func() string { return pick(r, "DATE", "DATE", "TIMESTAMP", "TIMESTAMPTZ") }
	id := func(n int) any {
		if key == "VARCHAR" {
			return fmt.Sprint("k", n)
		}
		return float64(n)
	}
	size := func(most int) int {
		if r.oneIn(15) {
			return 0
		}
		return 1 + most/3 + r.IntN(most)
	}
	add := func(table string, values row) { w.rows[table] = append(w.rows[table], values) }

	w.types["country"] = map[string]string{"country": key, "region": "VARCHAR"}
	for i := range size(3) {
		add("country", row{"country": id(i), "region": r.orNull(pick(r, "north", "south", "d'Or"))})
	}
	w.types["customer"] = map[string]string{"customer": key, "country": key, "segment": "VARCHAR", "joined": moment()}
	w.types["plan"] = map[string]string{"customer": key, "tier": "VARCHAR", "starts": "DATE", "ends": "DATE"}
	for i := range size(6) {
		add("customer", row{"customer": id(i), "country": r.orNull(id(r.IntN(4))), "segment": r.orNull(pick(r, "retail", "trade", "Staff")), "joined": r.orNull(w.someDay())})
		edges := []day{w.someDay(), w.someDay(), w.someDay(), w.someDay()}
		slices.Sort(edges)
		for j, ends := range []any{edges[1], edges[2], edges[3], nil} {
			if !r.oneIn(4) {
				add("plan", row{"customer": id(i), "tier": r.orNull(pick(r, "free", "paid")), "starts": edges[j], "ends": ends})
			}
		}
	}
	for _, table := range facts {
		parent := "customer"
		parents := 7
		number := pick(r, "INTEGER", "DECIMAL(12,2)", "DOUBLE")
		if table == "line" {
			parent, parents = "sale", 30
		}
		w.types[table] = map[string]string{
			table: key, parent: key, "happened": moment(), "settled": moment(), "channel": "VARCHAR", "size": "INTEGER", "amount": number, "flag": "BOOLEAN",
		}
		for i := range size(45) {
			amount := float64(r.IntN(24) - 4)
			if number != "INTEGER" {
				amount /= 4 // sums of quarters are exact, so ties are ties in any order of adding
			}
			add(table, row{
				table: id(i), parent: r.orNull(id(r.IntN(parents))), "happened": r.orNull(w.someDay()), "settled": r.orNull(w.someDay()),
				"minute": pick(r, 0, 0, 30, 12*60, 23*60+30), "channel": r.orNull(pick(r, "web", "shop", "phone")),
				"size": r.orNull(float64(r.IntN(4))), "amount": r.orNull(amount), "flag": r.orNull(r.oneIn(2)),
			})
		}
	}
	if w.hasSpine() {
		w.types["spine"] = map[string]string{"day": "DATE", "fiscal_year": "INTEGER", "fiscal_quarter": "VARCHAR", "fiscal_month": "VARCHAR"}
		for d := w.spine().first; d <= w.spine().last; d++ {
			add("spine", row{"day": d, "fiscal_year": w.label(d, "fiscal_year"), "fiscal_quarter": w.label(d, "fiscal_quarter"), "fiscal_month": w.label(d, "fiscal_month")})
		}
	}
	w.addMetrics()
	return w
}

func (w *world) someDay() day {
	if w.oneIn(5) {
		return date(2023, time.February, 1+w.IntN(760))
	}
	return pick(w.random, w.busy...) + day(pick(w.random, 0, 0, 1, -1, w.IntN(17)-8))
}

// parent follows a foreign key. An orphan's parent is nil, whose every column is missing.
func (w *world) parent(of row, table string) row {
	for _, candidate := range w.rows[table] {
		if candidate[table] == of[table] {
			return candidate
		}
	}
	return nil
}

// dimension is a column of a table, under the name that requests use.
type dimension struct{ name, table, column string }

func (d dimension) isTime() bool { return d.column == "joined" }

// dimensionsOf lists what the rows of all these tables can be grouped by.
func dimensionsOf(tables ...string) []dimension {
	all := []dimension{
		{"customer", "", "customer"}, {"customer__segment", "customer", "segment"}, {"customer__joined", "customer", "joined"},
		{"country__region", "country", "region"}, {"customer__tier", "plan", "tier"},
	}
	if slices.Contains(tables, "customer") { // their own date is another name for metric_time
		all = slices.DeleteFunc(all, dimension.isTime)
	}
	for _, home := range facts {
		if !slices.ContainsFunc(tables, func(t string) bool { return t != home && (t != "line" || home != "sale") }) {
			all = append(all, dimension{home + "__channel", home, "channel"}, dimension{home + "__size", home, "size"})
		}
	}
	return all
}

// read gives a dimension's value for a row of a fact, whose own date decides the customer's plan.
func (w *world) read(d dimension, table string, r row, own day) any {
	if table == "line" && d.table != "line" {
		r = w.parent(r, "sale")
	}
	switch d.table {
	case "customer":
		r = w.parent(r, "customer")
	case "country":
		r = w.parent(w.parent(r, "customer"), "country")
	case "plan":
		for _, plan := range w.rows["plan"] {
			if plan["customer"] == r["customer"] && plan.day("starts") <= own && own < cmp.Or(plan.day("ends"), latest) {
				return plan[d.column]
			}
		}
		return nil
	}
	return r[d.column]
}

func literal(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case string, day:
		return "'" + strings.ReplaceAll(fmt.Sprint(v), "'", "''") + "'"
	}
	return fmt.Sprint(value)
}

// sql creates the warehouse.
func (w *world) sql() string {
	var out strings.Builder
	for table, types := range w.types {
		var columns, definitions, rows []string
		for column, kind := range types {
			columns = append(columns, column)
			definitions = append(definitions, column+" "+kind)
		}
		for _, r := range w.rows[table] {
			var values []string
			for _, column := range columns {
				value := r[column]
				if d, ok := value.(day); ok && types[column] != "DATE" {
					minute, _ := r["minute"].(int)
					layout := map[string]string{"TIMESTAMP": time.DateTime, "TIMESTAMPTZ": time.RFC3339}[types[column]]
					value = time.Date(1970, time.January, 1+int(d), 0, minute, 0, 0, w.zone).Format(layout)
				}
				values = append(values, literal(value))
			}
			rows = append(rows, "("+strings.Join(values, ", ")+", 1)")
			if w.decoys && table != "spine" {
				rows = append(rows, "("+strings.Join(values, ", ")+", 2)")
			}
		}
		fmt.Fprintf(&out, "CREATE TABLE %ss (%s, tenant INTEGER);\n", table, strings.Join(definitions, ", "))
		if rows != nil {
			fmt.Fprintf(&out, "INSERT INTO %ss VALUES\n%s;\n", table, strings.Join(rows, ",\n"))
		}
	}
	return out.String()
}

func (w *world) settings() string {
	return fmt.Sprintf(`[warehouse]
path = "world.duckdb"
[metrics]
models = "model.yml"
week_start = %q
time_zone = %q
sql = true
[limits]
calls_per_minute = 0
seconds = 3600
rows = %d
reply_bytes = 100000000
`, w.weekStart, w.zone, mostRows)
}

func (w *world) roles() string {
	text := "tables = ['main.*']\n[roles.analyst]\n"
	if !w.decoys {
		return text
	}
	text += "row_filter = 'own'\n[row_filters.own]\n"
	for table := range w.types {
		if table == "spine" {
			text += "unfiltered = ['main.spines']\n"
		} else {
			text += fmt.Sprintf("'main.%ss' = 'tenant = 1'\n", table)
		}
	}
	return text
}
