package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/table"
)

// This file finds the orders in a file that has a row for each of their lines.

// findDocument finds the column whose value the lines of one order share, or nil. Its name tells, or else its
// rows do: they stand together, a few at a time, and have one date.
func (m *semanticModel) findDocument(file *column) *column {
	mayBe := func(c *column) bool {
		return c != m.key && c.canBeKey() && 10*c.filled >= 9*m.sampled && c.distinct > 1
	}
	repeats := func(c *column) bool { return m.distinctRows(c, file) < c.filled }
	if c := m.find(func(c *column) bool { return mayBe(c) && c.isDocumentNumber() && repeats(c) }); c != nil {
		return c
	}
	c := m.find(func(c *column) bool {
		if !mayBe(c) || m.time == nil || m.time.distinct < 2 || 20*c.distinct < c.filled || !c.holdsDigits() ||
			c.is(lineWords) || c.is(peopleWords) || c.is(productWords) || c.is(periodWords) || c.numbers != nil && !c.isLabel() {
			return false
		}
		runs, dates := int64(0), map[string]string{}
		for row, value := range c.values {
			if row == 0 || value != c.values[row-1] {
				runs++
			}
			if date := m.time.values[row]; date != "" && cmp.Or(dates[value], date) != date {
				return false
			}
			dates[value] = cmp.Or(dates[value], m.time.values[row])
		}
		return runs <= m.distinctRows(c, file) && (repeats(c) || m.key == nil && c == m.columns[0] && c.numbers == nil)
	})
	if c == nil && m.key == nil {
		return m.find(func(c *column) bool { return mayBe(c) && c.isDocumentNumber() })
	}
	return c
}

// spread says how a column is filled in the orders that have several lines.
type spread struct {
	// The counts are of orders: with two different values, with a value on one line only, and with one
	// other than zero on several.
	differing, once, repeated int64
}

func (m *semanticModel) spreads(
	ctx context.Context, document, file *column, columns []*column,
) (orders int64, of map[*column]spread, err error) {
	inner, outer := []string{"count(*) AS lines"}, []string{"count(*)"}
	for i, c := range columns {
		isSet := "true"
		if c.numbers != nil {
			isSet = "max(" + c.sql() + ") <> 0"
		}
		inner = append(inner, fmt.Sprintf("min(%s) <> max(%[1]s) AS d%[2]d, count(%[1]s) AS n%[2]d, %[3]s AS s%[2]d",
			c.sql(), i, isSet))
		outer = append(outer, fmt.Sprintf("count(*) FILTER (d%d), count(*) FILTER (n%[1]d = 1), count(*) FILTER (n%[1]d > 1 AND s%[1]d)", i))
	}
	found, err := m.counts(ctx, "SELECT %s FROM (SELECT %s FROM %s WHERE %s IS NOT NULL GROUP BY %s HAVING count(*) > 1)",
		strings.Join(outer, ", "), strings.Join(inner, ", "), m.relation, document.sql(), sqlOf(document, file))
	if err != nil {
		return 0, nil, err
	}
	of = map[*column]spread{}
	for i, c := range columns {
		of[c] = spread{found[3*i+1], found[3*i+2], found[3*i+3]}
	}
	return found[0], of, nil
}

// differsWithin reports whether the sample has an order with two values in a column.
func (c *column) differsWithin(document, file *column) bool {
	seen := map[[2]string]string{}
	for row, value := range c.values {
		order := [2]string{document.values[row]}
		if file != nil {
			order[1] = file.values[row]
		}
		if value != "" && order[0] != "" {
			if cmp.Or(seen[order], value) != value {
				return true
			}
			seen[order] = value
		}
	}
	return false
}

// findParent declares a table of orders, if some amounts are the order's, or some columns are on its first line only.
func (d *draft) findParent(ctx context.Context, m *semanticModel, document, file *column) error {
	candidates := slices.DeleteFunc(slices.Clone(m.columns), func(c *column) bool {
		return c == document || m.isEmpty(c) || c.differsWithin(document, file)
	})
	isAlike := len(candidates) == len(slices.DeleteFunc(slices.Clone(m.columns), m.isEmpty))-1
	orders, spreads, err := m.spreads(ctx, document, file, candidates)
	if err != nil || orders == 0 {
		return err
	}
	// Equal amounts tell nothing where the lines are of one product, as tickets are, or on several dates, as payments are.
	differs := func(c *column) bool { return !slices.Contains(candidates, c) && c != document && !m.isEmpty(c) }
	datesDiffer := m.time != nil && differs(m.time)
	linesDiffer := m.find(func(c *column) bool {
		return differs(c) && (c.is(productWords) || c.numbers != nil && !c.isLabel())
	}) != nil
	parent, isWorthIt := &config.Parent{Key: document.Name}, false
	for _, c := range candidates {
		s, isAmount := spreads[c], c.numbers != nil && !c.isLabel()
		isFirstOnly := s.repeated == 0 && 5*s.once >= 4*orders
		isOrders := c.is(orderWords) && !c.is(lineWords) && (!isAmount || !c.says("paid", "payment", "customer", "store"))
		// Lines that are alike in everything are repeats, and each counts.
		switch chance := math.Pow(c.collision(), float64(s.repeated)); {
		case s.differing > 0, isAlike && !isFirstOnly:
		case c.isAmong(d.options.PerLine):
		case c.isAmong(d.options.PerOrder), isFirstOnly && !c.says("lineitem", "line"):
			isWorthIt = true
			if isAmount {
				parent.Amounts = append(parent.Amounts, c.Name)
			} else {
				parent.Columns = append(parent.Columns, c.Name)
			}
		case !isAmount:
			if !c.is(lineWords) && !c.is(productWords) && (isOrders || c.distinct > 1 || s.repeated == 0) {
				parent.Columns = append(parent.Columns, c.Name)
			}
		case c.isRate() || c.is(priceWords) && !m.addsUp(c): // it is never summed
		case (c.is(lineWords) || c.isQuantity()) && (!c.says("order", "total") || chance > 1e-4):
		case isOrders && (s.repeated > 0 || s.once > 0 || isWorthIt), chance < 0.01 && s.repeated > 2 && linesDiffer,
			s.repeated > 0 && m.sumsLines(c, document):
			parent.Amounts, isWorthIt = append(parent.Amounts, c.Name), isWorthIt || s.repeated > 0
		case s.repeated > 0 && c.distinct > 1 && !datesDiffer && (chance < 0.2 || c.rank() >= rankAmount):
			return d.ask(problem.Place{File: m.plan.parts[0].Path},
				fmt.Sprintf("%s is the same on each line of one %s, and the data does not tell why", c.Name, document.Name),
				table.Choice{Meaning: "to count it once for each", Key: "per_order", Value: c.Name},
				table.Choice{Meaning: "to count it on every line", Key: "per_line", Value: c.Name})
		}
	}
	if isWorthIt {
		d.nameParent(m, document, parent)
	}
	return nil
}

func (c *column) isAmong(headers []string) bool {
	return slices.ContainsFunc(headers, func(header string) bool {
		return strings.EqualFold(table.ColumnName(header), c.Name)
	})
}

// sumsLines reports whether a column holds, for each order of the sample, the sum of its lines' amounts.
func (m *semanticModel) sumsLines(total, document *column) bool {
	quantity := m.find((*column).isQuantity)
	for _, c := range m.columns {
		for _, factor := range []*column{nil, quantity} {
			if c == total || c.numbers == nil || c.isAllZero() {
				continue
			}
			left, lines := map[string]float64{}, map[string]int{}
			for row, order := range document.values {
				value := c.numbers[row]
				if factor != nil {
					value *= factor.numbers[row]
				}
				if lines[order]++; lines[order] == 1 {
					left[order] = total.numbers[row]
				}
				left[order] -= value
			}
			agreeing, all := 0, 0
			for order, rest := range left {
				if lines[order] > 1 {
					if all++; math.Abs(rest) < 0.02 {
						agreeing++
					}
				}
			}
			if 10*agreeing >= 9*all && all > 0 {
				return true
			}
		}
	}
	return false
}

// nameParent calls the orders after their key. A file that is itself called orders gives order_lines.
func (d *draft) nameParent(m *semanticModel, document *column, parent *config.Parent) {
	subject := "order"
	for _, word := range slices.Concat(wordsIn(m.entity), document.words) {
		if slices.Contains([]string{"order", "invoice", "receipt", "transaction", "bill", "booking", "ticket",
			"purchase"}, word) {
			subject = word
		}
	}
	p, names := m.plan, d.takenTables()
	for _, other := range d.plans {
		names[strings.ToLower(other.name.String())] = other != p
		if other.Parent != nil {
			names[strings.ToLower(config.TableName(other.Parent.Table).String())] = true
		}
	}
	take := func(choices ...string) schema.Name {
		for i, choice := range choices {
			choices[i] = strings.ToLower(p.name.Schema) + "." + choice
		}
		return schema.Name{Schema: p.name.Schema, Table: schema.ParseName(names.take(choices...)).Table}
	}
	base := p.name.Table
	if m.entity == subject {
		p.name = take(subject+"_lines", base+"_lines")
	} else {
		take(base)
	}
	parent.Table = strings.TrimPrefix(take(subject+"s", base+"_"+subject+"s").String(), "main.")
	p.Parent, m.entity = parent, entityName(p.name.Table)
}
