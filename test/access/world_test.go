package access

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"cairn/internal/sqlgen"
)

// row holds values as text, with "" for NULL. A world is a warehouse's rows, by table.
type (
	row   map[string]string
	world map[string][]row
)

// dice makes every random choice, from one seed.
type dice struct {
	*rand.Rand
	// offered is what list_metrics gave. Requests mostly keep to it, or nearly all would be forbidden.
	offered string
	// poisons lets a strange row fail a cast.
	poisons bool
}

func seeded(seed int) dice { return dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// skewed favours the first options, so that groups come in all sizes.
func skewed(d dice, options ...string) string {
	return options[min(d.IntN(len(options)), d.IntN(len(options)), d.IntN(len(options)+1))]
}

var (
	tableNames = []string{"customers", "orders", "lines", "refunds", "products", "spend"}
	// columnsOf starts with each table's key.
	columnsOf = map[string][]string{
		"customers": {"customer_id", "region", "segment", "email", "day"},
		"orders":    {"order_id", "customer_id", "region", "store", "channel", "status", "code", "day", "amount", "returned", "loaded"},
		"lines":     {"line_id", "order_id", "product_id", "day", "quantity"},
		"refunds":   {"refund_id", "order_id", "reason", "day", "amount"},
		"products":  {"product_id", "category"},
		"spend":     {"spend_id", "day", "amount"},
	}
	sizeOf = map[string]int{"customer_id": 40, "order_id": 120, "line_id": 120, "refund_id": 60, "product_id": 8, "spend_id": 10}
	// vocabulary holds words that appear in no name and no message.
	vocabulary = map[string][]string{
		"region":   {"EMEA", "AMER", "APAC", "POLAR"},
		"segment":  {"Hikers", "Skiers", "Divers", "Cavers", "Gliders"},
		"channel":  {"Webshop", "Kiosk", "Telephone", "Fax"},
		"status":   {"paid", "cancelled", "Disputed"},
		"reason":   {"Torn", "Tardy", "Mouldy", "Stolen"},
		"category": {"Tents", "Boots", "Kayaks", "Sleds"},
		"store":    {"1", "2", "3"},
		"code":     {"7", "8", "09"},
		"returned": {"false", "true"},
		"quantity": {"1", "2", "0"},
	}
)

// value makes a value for a column. A strange one may be unlike any that a plain world has.
func (d dice) value(column string, strange bool) string {
	strange = strange && d.oneIn(3)
	switch words := vocabulary[column]; {
	case d.oneIn(25):
		return ""
	case strange && column == "code" && !d.poisons:
		return "404"
	case strange && words != nil && !slices.Contains([]string{"store", "returned", "quantity"}, column):
		return pick(d, "Secret", strings.ToLower(words[0]), words[0]+"x")
	case words != nil:
		return skewed(d, words...)
	case sizeOf[column] > 0: // some refer to nothing
		return fmt.Sprint(d.IntN(sizeOf[column] + 2))
	case column == "email":
		return fmt.Sprintf("person%d@%s", d.IntN(1000), skewed(d, "first.example", "second.example", "third.example"))
	case column == "amount":
		return pick(d, "0", "-5", fmt.Sprint(d.IntN(200)), fmt.Sprintf("%d.%02d", d.IntN(200), d.IntN(100)), "50")
	case strange:
		return pick(d, "2024-02-29", "2026-03-09", "2026-12-31")
	}
	return skewed(d, "2026-01", "2026-02", "2025-12", "2025-02", "2025-01") + "-" + skewed(d, "15", "27", "01", "08", "20")
}

func (d dice) row(table string, key int, strange bool) row {
	r := row{}
	for _, column := range columnsOf[table] {
		r[column] = d.value(column, strange)
	}
	r[columnsOf[table][0]] = fmt.Sprint(key)
	return r
}

func (d dice) world() world {
	w := world{}
	for _, table := range tableNames {
		w[table] = nil
		for key := range sizeOf[columnsOf[table][0]] {
			w[table] = append(w[table], d.row(table, key, false))
		}
	}
	if d.oneIn(8) {
		w[pick(d, tableNames...)] = nil
	}
	return w
}

// sql inserts the world's rows. The orders' regions become an ENUM, whose type lists them all.
func (w world) sql() string {
	var script strings.Builder
	for _, table := range tableNames {
		separator := ";INSERT INTO " + table + " VALUES "
		for _, r := range w[table] {
			var values []string
			for _, column := range columnsOf[table] {
				values = append(values, strings.Replace(sqlgen.Standard.Literal(r[column]), "''", "NULL", 1))
			}
			script.WriteString(separator + "(" + strings.Join(values, ", ") + ")")
			separator = ", "
		}
	}
	return script.String() + `;CREATE TYPE regions AS ENUM (SELECT 'EMEA' UNION SELECT region FROM orders WHERE region IS NOT NULL);
		CREATE OR REPLACE TABLE orders AS SELECT * REPLACE (region::regions AS region) FROM orders`
}

// condition is a row condition as roles.toml says it, and as these tests work it out for themselves.
type condition struct {
	sql    string
	passes func(w world, region string) func(row) bool
}

var ownRegion = condition{"region = :region", func(_ world, region string) func(row) bool {
	return func(r row) bool { return r["region"] == region }
}}

func via(parent, sql string) condition {
	key := columnsOf[parent][0]
	return condition{sql, func(w world, region string) func(row) bool {
		keys := map[string]bool{}
		for _, r := range w[parent] {
			keys[r[key]] = keys[r[key]] || r["region"] == region && r[key] != ""
		}
		return func(r row) bool { return keys[r[key]] }
	}}
}

func conditionsFor(table string) []condition {
	viaOrder := via("orders", "order_id IN (SELECT order_id FROM main.orders WHERE region = :region)")
	return map[string][]condition{
		"customers": {ownRegion},
		"orders": {
			ownRegion, ownRegion, ownRegion,
			via("customers", "customer_id IN (SELECT customer_id FROM main.customers WHERE region = :region)"),
			{"store = 1 OR region = :region", func(_ world, region string) func(row) bool {
				return func(r row) bool { return r["store"] == "1" || r["region"] == region }
			}},
		},
		"lines":   {viaOrder, via("orders", "EXISTS (SELECT 1 FROM main.orders o WHERE o.order_id = lines.order_id AND o.region = :region)")},
		"refunds": {viaOrder},
		"products": {{"category <> 'Boots'", func(world, string) func(row) bool {
			return func(r row) bool { return r["category"] != "" && r["category"] != "Boots" }
		}}},
	}[table]
}

// role is a random role, and its caller's regions.
type role struct {
	tables     []string
	conditions map[string]condition
	deny, mask map[string][]string
	minimum    int
	regions    []string
}

func (d dice) role() role {
	r := role{conditions: map[string]condition{}, deny: map[string][]string{}, mask: map[string][]string{}}
	r.regions = pick(d, []string{"EMEA"}, []string{"EMEA"}, []string{"AMER"}, []string{"AMER", "APAC"}, []string{"EMEA", "Nowhere"})
	r.minimum = pick(d, 0, 0, 0, 2, 3, 5, 10)
	filtered, hiding := !d.oneIn(4), pick(d, 10, 25, 50)
	for _, table := range tableNames {
		if d.oneIn(15) {
			continue
		}
		r.tables = append(r.tables, table)
		if options := conditionsFor(table); filtered && options != nil && !d.oneIn(4) {
			r.conditions[table] = pick(d, options...)
		}
		for _, column := range columnsOf[table] {
			if d.oneIn(2 * hiding) {
				r.deny[table] = append(r.deny[table], column)
			} else if d.oneIn(hiding) || column == "email" && d.oneIn(2) {
				r.mask[table] = append(r.mask[table], column)
			}
		}
	}
	return r
}

func (r role) who() string { return "random region=" + strings.Join(r.regions, ",") }

func (r role) toml() string {
	var conditions, deny, mask string
	tables, unfiltered := []string{}, []string{}
	for _, table := range r.tables {
		name := "main." + table
		tables = append(tables, name)
		if c, ok := r.conditions[table]; ok {
			conditions += fmt.Sprintf("%q = %q\n", name, c.sql)
		} else {
			unfiltered = append(unfiltered, name)
		}
		if r.deny[table] != nil {
			deny += fmt.Sprintf("deny.%q = %s\n", name, encode(r.deny[table]))
		}
		if r.mask[table] != nil {
			mask += fmt.Sprintf("mask.%q = %s\n", name, encode(r.mask[table]))
		}
	}
	return fmt.Sprintf("%s[roles.analyst]\n[row_filters.own]\n%sunfiltered = %s\n[roles.random]\nrow_filter = 'own'\ntables = %s\nminimum_group_size = %d\nexact = true\n%s%s",
		everyTable, conditions, encode(unfiltered), encode(tables), r.minimum, deny, mask)
}

func (r role) hides(table, column string) bool {
	return slices.Contains(r.deny[table], column) || slices.Contains(r.mask[table], column)
}

// rows returns the rows of a table that the role may see, with all their columns.
func (r role) rows(w world, table string) []row {
	c, filtered := r.conditions[table]
	if !slices.Contains(r.tables, table) {
		return nil
	} else if !filtered {
		return w[table]
	}
	var tests []func(row) bool
	for _, region := range r.regions {
		tests = append(tests, c.passes(w, region))
	}
	return slices.DeleteFunc(slices.Clone(w[table]), func(each row) bool {
		return !slices.ContainsFunc(tests, func(passes func(row) bool) bool { return passes(each) })
	})
}

// looksTheSame reports whether two worlds differ only in what the role may not see.
func (r role) looksTheSame(a, b world) bool {
	for _, table := range r.tables {
		if !slices.EqualFunc(r.rows(a, table), r.rows(b, table), func(x, y row) bool {
			return !slices.ContainsFunc(columnsOf[table], func(column string) bool { return x[column] != y[column] && !r.hides(table, column) })
		}) {
			return false
		}
	}
	return true
}

// twin changes a world at random, and keeps each change that the role should not be able to see.
func (d dice) twin(original world, r role) world {
	twin := original
	try := func(table string, change func([]row) []row) {
		changed := maps.Clone(twin)
		changed[table] = change(slices.Clone(twin[table]))
		if r.looksTheSame(original, changed) {
			twin = changed
		}
	}
	for _, table := range tableNames {
		for i := range slices.Backward(original[table]) {
			try(table, func(rows []row) []row {
				rows[i] = maps.Clone(rows[i])
				for _, column := range slices.Concat(r.deny[table], r.mask[table]) {
					rows[i][column] = d.value(column, true)
				}
				return rows
			})
			try(table, func(rows []row) []row {
				other := d.row(table, pick(d, i, i, i+1000), true) // a hidden key may repeat a visible one
				return pick(d, slices.Delete(slices.Clone(rows), i, i+1), slices.Insert(slices.Clone(rows), i, other), slices.Replace(rows, i, i+1, other))
			})
		}
	}
	return twin
}
