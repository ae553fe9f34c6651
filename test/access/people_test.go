package access

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cairn/internal/metrics"
)

// input is one aggregate behind a metric: the rows of a table that pass, and those of them that add something.
type input struct {
	table        string
	passes, adds func(row) bool
	monthsBack   int
	lastDay      bool
}

func always(row) bool   { return true }
func isKept(r row) bool { return r["order__status"] != "" && r["order__status"] != "cancelled" }

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

func nonZero(column string) func(row) bool { return func(r row) bool { return number(r[column]) != 0 } }
func holds(column string) func(row) bool   { return func(r row) bool { return r[column] == "true" } }

var (
	revenue = input{table: "orders", passes: isKept, adds: nonZero("amount")}
	refunds = input{table: "refunds", passes: always, adds: nonZero("amount")}
	orders  = input{table: "orders", passes: always, adds: always}
	signups = input{table: "customers", passes: always, adds: always}

	// inputsOf has every metric that a minimum group size protects, but for spender_conversion.
	inputsOf = map[string][]input{
		"signups": {signups}, "orders": {orders}, "buyers": {orders}, "filled_orders": {orders},
		"revenue": {revenue}, "refunds": {refunds}, "refund_rate": {refunds, revenue}, "revenue_kept": {refunds, revenue},
		"returns":            {{table: "orders", passes: always, adds: holds("returned")}},
		"returned_amount":    {{table: "orders", passes: always, adds: func(r row) bool { return holds("returned")(r) && nonZero("amount")(r) }}},
		"average_order":      {{table: "orders", passes: always, adds: nonZero("amount")}},
		"closing_amount":     {{table: "orders", passes: always, adds: nonZero("amount"), lastDay: true}},
		"big_spender_orders": {{table: "orders", passes: holds("big_spender"), adds: always}},
		"units":              {{table: "lines", passes: always, adds: nonZero("quantity")}},
		"kept_units":         {{table: "lines", passes: isKept, adds: nonZero("quantity")}},
		"revenue_before":     {{table: "orders", passes: isKept, adds: nonZero("amount"), monthsBack: 1}},
		"conversion":         {signups, {table: "customers", passes: holds("converted"), adds: always}},
	}
)

// census holds a role's rows, each with its person and the dimensions that its joins lead to.
// It counts people one row at a time, and shares nothing with the planner.
type census struct {
	rows    world
	minimum int
}

func takeCensus(w world, r role) census {
	c := census{world{}, r.minimum}
	byKey := map[string]row{}
	for _, table := range []string{"products", "customers", "orders", "lines", "refunds"} {
		for _, own := range r.rows(w, table) {
			joined := row{}
			for _, key := range []string{"product_id", "customer_id", "order_id"} {
				maps.Copy(joined, byKey[key+own[key]])
			}
			for column, value := range own {
				if r.hides(table, column) {
					value = "(masked)"
				}
				joined[column] = value
				joined[strings.TrimSuffix(table, "s")+"__"+column] = value
			}
			key := columnsOf[table][0]
			byKey[key+own[key]], c.rows[table] = joined, append(c.rows[table], joined)
		}
	}
	spent := map[string]float64{}
	for _, order := range c.rows["orders"] {
		if isKept(order) && order["customer_id"] != "" {
			spent[order["customer_id"]] += number(order["amount"])
		}
		customer := byKey["customer_id"+order["customer_id"]]
		joined, err := time.Parse(time.DateOnly, customer["day"])
		if err == nil && order["day"] >= customer["day"] && order["day"] < joined.AddDate(0, 0, 300).Format(time.DateOnly) {
			customer["converted"] = "true"
		}
	}
	for _, order := range c.rows["orders"] {
		order["big_spender"] = fmt.Sprint(spent[order["customer_id"]] > 100.001)
	}
	return c
}

func cellText(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// label names a cell by the value of each group.
func (r request) label(valueOf func(name string) string) string {
	values := make([]string, len(r.GroupBy))
	for i, name := range r.GroupBy {
		values[i] = valueOf(name)
	}
	return strings.Join(values, "|")
}

func passes(value string, filter any) bool {
	switch filter := filter.(type) {
	case []any:
		return slices.ContainsFunc(filter, func(one any) bool { return passes(value, one) })
	case map[string]any:
		return !passes(value, filter["not"])
	}
	return strings.EqualFold(value, cellText(filter))
}

func monthsLater(day string, months int) string {
	t, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return ""
	}
	return t.AddDate(0, months, 0).Format(time.DateOnly)
}

// people returns who contributes to each of an input's cells, when a comparison looks so many months back.
func (c census) people(in input, r request, monthsBack int) map[string]map[string]bool {
	var end string
	for _, each := range c.rows[in.table] {
		end = max(end, each["day"])
	}
	var rows []row
	lastDays := map[string]string{}
	period := func(each row) string {
		if slices.Contains(r.GroupBy, "metric_time__month") {
			return each["metric_time__month"]
		}
		return ""
	}
	for _, each := range c.rows[in.table] {
		each = maps.Clone(each)
		if day := monthsLater(each["day"], in.monthsBack+monthsBack); day != "" {
			each["metric_time"], each["metric_time__month"] = day[:7], day[:7]+"-01"
		}
		keep := in.passes(each) && (monthsBack == 0 || monthsLater(each["day"], monthsBack) <= end) // like for like
		for name, filter := range r.Filters {
			keep = keep && (slices.Contains(r.Metrics, name) || passes(each[name], filter))
		}
		if keep {
			rows = append(rows, each)
			lastDays[period(each)] = max(lastDays[period(each)], each["day"])
		}
	}
	cells := map[string]map[string]bool{}
	for _, each := range rows {
		if in.lastDay && (each["day"] == "" || each["day"] != lastDays[period(each)]) {
			continue
		}
		label := r.label(func(name string) string { return each[name] })
		if cells[label] == nil {
			cells[label] = map[string]bool{}
		}
		if in.adds(each) && each["customer_id"] != "" {
			cells[label][each["customer_id"]] = true
		}
	}
	return cells
}

// check counts the people behind each cell and label of an answer. It returns how many it counted, and the faults.
func (c census) check(r request, a *metrics.Answer) (counted int, faults []string) {
	mark := fmt.Sprintf("(under %d)", c.minimum)
	shown := map[string]map[string][]any{}
	labels := map[string]bool{}
	for n, cells := range a.Rows {
		label := r.label(func(name string) string { return cellText(cells[slices.Index(a.Columns, name)]) })
		folded := !slices.ContainsFunc(cells, func(cell any) bool { return cell != mark })
		if folded && n < len(a.Rows)-1 {
			faults = append(faults, "the folded row is not the last")
		} else if !folded {
			labels[label] = len(r.Metrics) > 0
		}
		for _, name := range r.Metrics {
			if shown[name] == nil {
				shown[name] = map[string][]any{}
			}
			if cells[slices.Index(a.Columns, name)] != mark {
				shown[name][label] = cells
				delete(labels, label)
			}
		}
	}
	for label, needsCell := range labels {
		counted++
		if needsCell || !slices.ContainsFunc(tableNames, func(table string) bool {
			return len(c.people(input{table: table, passes: always, adds: always}, r, 0)[label]) >= c.minimum
		}) {
			faults = append(faults, "too few people are behind the label "+label)
		}
	}
	for name, labels := range shown {
		metric, suffix, _ := strings.Cut(name, "__")
		offsets := map[string][]int{
			"": {0}, "share": {0}, "prior_period": {1}, "prior_year": {12},
			"change_pop": {0, 1}, "growth_pop": {0, 1}, "change_yoy": {0, 12}, "growth_yoy": {0, 12},
		}[suffix]
		for _, in := range inputsOf[metric] {
			for _, monthsBack := range offsets {
				cells := c.people(in, r, monthsBack)
				for label := range labels {
					counted++
					if len(cells[label]) < c.minimum {
						faults = append(faults, fmt.Sprintf("%d people are behind %s for %s", len(cells[label]), name, label))
					}
				}
				if suffix == "" && r.Limit == 0 && r.Filters[r.Metrics[0]] == nil {
					faults = append(faults, c.checkHidden(name, cells, labels, len(inputsOf[metric]) == 1 && in.monthsBack == 0)...)
				}
			}
		}
	}
	return counted, faults
}

// checkHidden sees that the total less the shown cells rests on enough people and, for a metric
// with one input, that no more is hidden than that takes.
func (c census) checkHidden(metric string, cells map[string]map[string]bool, shown map[string][]any, alone bool) (faults []string) {
	together, small, large := map[string]bool{}, map[string]bool{}, 0
	for label, people := range cells {
		if shown[label] == nil {
			maps.Copy(together, people)
			if len(people) < c.minimum {
				maps.Copy(small, people)
			} else {
				large++
			}
		}
	}
	if len(shown) > 0 && len(together) > 0 && len(together) < c.minimum {
		faults = append(faults, fmt.Sprintf("the total of %s gives away %d people", metric, len(together)))
	}
	if alone && (large > 1 || large == 1 && len(small) >= c.minimum) {
		faults = append(faults, fmt.Sprintf("%d large cells of %s are hidden", large, metric))
	}
	return faults
}

// rareValues lists the values of dimensions that too few people hold.
func (c census) rareValues() (rare []string) {
	holders := map[string]map[string]bool{}
	for _, rows := range c.rows {
		for _, each := range rows {
			for _, name := range dimensions {
				if holders[each[name]] == nil {
					holders[each[name]] = map[string]bool{}
				}
				if each["customer_id"] != "" {
					holders[each[name]][each["customer_id"]] = true
				}
			}
		}
	}
	for value, people := range holders {
		if len(people) < c.minimum && !slices.Contains([]string{"", "(masked)", "cancelled", "Boots"}, value) { // definitions spell these
			rare = append(rare, value)
		}
	}
	return rare
}
