package scaffold

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/currency"

	"cairn/internal/metrics/model"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// metric is an aggregate of one expression, or the ratio of two other metrics.
type metric struct {
	name, description string
	agg               model.Aggregation
	expr              string
	// column is nil for a count of rows. For a formula it is the main column.
	column *column
	// formula says in the report what a metric is, unless it is a plain aggregate of its column.
	formula string
	rank    int

	numerator, denominator *metric
	scale                  float64
	isPercent              bool

	// guard is nil for a metric that adds up across all rows. Otherwise mixed names the hidden metric beneath it.
	guard *guard
	mixed string
}

// guard is a column across whose values amounts must not be added, such as the currency.
type guard struct {
	column *column
	// what names those values, and count is the metric that counts them.
	what  string
	count *metric
}

// add gives a metric a name that no other has.
func (m *semanticModel) add(names namer, prefix, name string, e *metric) *metric {
	e.name = names.take(prefix+name, prefix+m.entity+"_"+name)
	if e.guard != nil {
		e.mixed = names.take(e.name + "_mixed")
	}
	m.metrics = append(m.metrics, e)
	return e
}

func (m *semanticModel) aggregate(agg model.Aggregation, c *column, what string) *metric {
	e := &metric{agg: agg, column: c, expr: c.sql(),
		description: fmt.Sprintf("The %s %s in %s.", what, c.Name, m.name.Table)}
	if agg != model.CountDistinct {
		e.guard = m.guardOf(c)
	}
	return e
}

func (m *semanticModel) addCount(names namer, subject string, c *column) *metric {
	return m.add(names, "", subject+"_count", m.aggregate(model.CountDistinct, c, "number of different values of"))
}

// addMeasures makes a metric of each column of numbers.
func (m *semanticModel) addMeasures(names namer, columns []*column) {
	sums := slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return !m.addsUp(c) })
	// A fraction with no telling name is a rate if it is the ratio of two other columns.
	for _, c := range slices.Clone(sums) {
		if !c.hasMeasureName() && c.Kind() != schema.Integer {
			if q, ok := bestQuotient(c, sums, 4); ok &&
				(q.denominator.Kind() == schema.Integer || q.denominator.hasMeasureName()) {
				sums = slices.DeleteFunc(sums, func(other *column) bool { return other == c })
			}
		}
	}
	sumOf := map[*column]*metric{}
	for _, c := range sums {
		e := m.aggregate(model.Sum, c, "sum of")
		e.rank = c.rank()
		if c.id == "total" {
			sumOf[c] = m.add(names, "", m.entity+"_total", e)
		} else {
			sumOf[c] = m.add(names, "total_", strings.TrimPrefix(c.id, "total_"), e)
		}
	}
	revenue := m.addRevenue(names)
	m.addCost(names)
	for _, c := range columns {
		if sumOf[c] != nil {
			continue
		}
		name := c.id
		for _, prefix := range []string{"average_", "avg_"} {
			name = strings.TrimPrefix(name, prefix)
		}
		e, prefix := &metric{column: c, scale: 1}, "average_"
		if q, ok := bestQuotient(c, sums, 2); ok && !c.is(levelWords) {
			e.numerator, e.denominator, e.scale = sumOf[q.numerator], sumOf[q.denominator], q.scale
			e.isPercent = q.scale == 1 && (c.Unit == "%" ||
				c.says("rate", "ctr", "margin", "share") && q.numerator.isMoney() == q.denominator.isMoney())
		} else if revenue != nil && revenue.column == c && sumOf[m.find((*column).isQuantity)] != nil {
			e.numerator, e.denominator = revenue, sumOf[m.find((*column).isQuantity)]
		} else {
			m.add(names, prefix, name, m.aggregate(model.Average, c, "plain average, over rows, of"))
			continue
		}
		if e.formula = e.numerator.name + " / " + e.denominator.name; e.scale != 1 {
			e.formula = fmt.Sprint(e.scale, " * ", e.formula)
		}
		e.description = fmt.Sprintf("%s in %s, worked out for any group as %s.", c.Name, m.name.Table, e.formula)
		if name == c.id && c.isRate() && e.numerator != revenue {
			prefix = ""
		}
		m.add(names, prefix, name, e)
	}
	m.addIncome(names)
	m.addPaid(names)
}

// addRevenue multiplies quantity by unit price, where no column has the result. It returns that before any discount.
func (m *semanticModel) addRevenue(names namer) *metric {
	quantity, price := m.find((*column).isQuantity), m.unitPrice()
	isStock := stockWords.any(wordsIn(m.name.Table)) || productWords[m.entity] && m.time == nil
	if quantity == nil || price == nil || isStock || m.isParents(quantity) {
		return nil
	}
	for _, e := range m.metrics {
		if e.agg == model.Sum && (e.rank >= rankAmount ||
			fit(price, e.column, quantity, 1).isSure(1) && !e.column.is(extraWords)) {
			e.rank = max(e.rank, rankAmount)
			return nil
		}
	}
	add := func(name, expr string) *metric { return m.addProduct(names, name, price, expr) }
	gross := product(quantity, price)
	discount := m.find(func(c *column) bool { return c.says("discount", "rabatt") && c.numbers != nil && c.isRate() })
	if discount == nil {
		return add("revenue", gross)
	}
	part := "coalesce(" + discount.sql() + ", 0)"
	if discount.Unit != "%" && slices.ContainsFunc(discount.numbers, func(n float64) bool { return n > 1 }) {
		part += " * 0.01"
	}
	add("revenue", gross+" * (1 - "+part+")")
	return add("gross_revenue", gross)
}

// addCost multiplies quantity by the cost of each unit, where no column has the result.
func (m *semanticModel) addCost(names namer) {
	quantity := m.find((*column).isQuantity)
	cost := m.find(func(c *column) bool {
		return c.numbers != nil && c.is(costWords) && !c.is(extraWords) && !c.isRate() && !m.addsUp(c)
	})
	if quantity == nil || cost == nil ||
		slices.ContainsFunc(m.metrics, func(e *metric) bool { return e.rank == rankCost }) {
		return
	}
	m.addProduct(names, "total_cost", cost, product(quantity, cost)).rank = rankCost
}

// product multiplies two columns. Whole numbers of a narrow type would overflow.
func product(quantity, each *column) string {
	if quantity.Kind() == schema.Integer && each.Kind() == schema.Integer && !strings.EqualFold(each.Type, "bigint") {
		return fmt.Sprintf("%s * CAST(%s AS BIGINT)", quantity.sql(), each.sql())
	}
	return quantity.sql() + " * " + each.sql()
}

func (m *semanticModel) addProduct(names namer, name string, each *column, expr string) *metric {
	return m.add(names, "", name, &metric{
		agg: model.Sum, column: each, expr: expr, formula: strings.ReplaceAll(expr, `"`, ""),
		rank: rankAmount, guard: m.guardOf(each),
		description: fmt.Sprintf("The sum of %s in %s.", expr, m.name.Table),
	})
}

// headline returns the sum that people most likely came for, or nil. Of several alike, a total comes before its parts.
func (m *semanticModel) headline() (best *metric) {
	score := func(e *metric) int {
		score := 8 * e.rank
		if e.guard == nil {
			score += 4
		}
		if e.column.says("net") && e.rank == rankRevenue {
			score += 2
		} else if e.column.says("total", "views", "clicks", "sessions") {
			score++
		}
		return score
	}
	for _, e := range m.metrics {
		if e.agg == model.Sum && (best == nil || score(e) > score(best)) {
			best = e
		}
	}
	return best
}

// addWhere adds a metric that sums another's rows where a condition holds.
func (m *semanticModel) addWhere(names namer, name string, of *metric, condition, words string) *metric {
	e := *of
	e.mixed = ""
	e.expr, e.formula = fmt.Sprintf("CASE WHEN %s THEN %s END", condition, of.expr), of.name+" "+words
	e.description = strings.TrimSuffix(of.description, ".") + ", " + words + "."
	if e.guard == m.statement {
		e.guard = nil
	}
	return m.add(names, "", name, &e)
}

// isQuotable reports whether a value may go into a model. Some warehouses take a backslash as an escape.
func isQuotable(value string) bool { return len(value) <= 60 && !strings.ContainsAny(value, "\\{}\n") }

func literals(values []string) string {
	written := make([]string, len(values))
	for i, value := range values {
		written[i] = sqlgen.Standard.Literal(value)
	}
	return strings.Join(written, ", ")
}

// valuesThat returns a column's values that pass a test, in order.
func (c *column) valuesThat(pass func(words []string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.frequency)), func(value string) bool {
		return !isQuotable(value) || !pass(wordsIn(value))
	})
}

// addPaid adds the headline without the rows that failed or were cancelled, if there are any.
func (m *semanticModel) addPaid(names namer) {
	of := m.headline()
	if of == nil || of.rank < rankAmount {
		return
	}
	for _, c := range m.columns {
		if c.Kind() != schema.Text || !c.is(statusWords) || c.distinct > 20 ||
			c.says("payment", "shipping", "ship", "fulfillment") && c.says("type") {
			continue
		}
		reasons := map[string]string{}
		for row, value := range c.values {
			amount := of.column.numbers[row]
			if _, known := reasons[value]; !known && math.Abs(amount) > 0 {
				reasons[value] = unpaidWord(value, amount < 0)
			}
		}
		unpaid := slices.DeleteFunc(slices.Sorted(maps.Keys(reasons)), func(value string) bool {
			return reasons[value] == "" || !isQuotable(value)
		})
		if len(unpaid) > 0 && len(unpaid) < len(c.frequency) {
			m.paid = m.addWhere(names, of.name+"_excluding_"+reasons[unpaid[0]], of,
				fmt.Sprintf("coalesce(%s, '') NOT IN (%s)", c.sql(), literals(unpaid)),
				fmt.Sprintf("without the rows whose %s is %s", c.Name, strings.Join(unpaid, " or ")))
			if movedWords[reasons[unpaid[0]]] { // with its payouts, the total is only what is left in the account
				m.paid.rank, m.paid = of.rank+1, nil
			}
			return
		}
	}
}

// unpaidWord returns the word by which a status says that its row is no sale, or "".
func unpaidWord(status string, isNegative bool) string {
	for _, word := range wordsIn(status) {
		hasStem := func(stem string) bool { return strings.HasPrefix(word, stem) }
		if slices.ContainsFunc(unpaidStems, hasStem) || isNegative && movedWords[word] {
			return word
		}
	}
	return ""
}

func isIncome(words []string) bool {
	return revenueWords.any(words) && !costWords.any(words) && !extraWords.any(words) &&
		!slices.Contains(words, "other") && !slices.Contains(words, "net")
}

// addIncome adds the revenue of a statement, which is its rows of income.
func (m *semanticModel) addIncome(names namer) {
	if m.statement == nil || m.headline() == nil {
		return
	}
	c := m.statement.column
	if income := c.valuesThat(isIncome); len(income) > 0 {
		m.addWhere(names, "revenue", m.headline(), fmt.Sprintf("%s IN (%s)", c.sql(), literals(income)),
			fmt.Sprintf("where %s is %s", c.Name, strings.Join(income, " or "))).rank = rankRevenue + 1
	}
}

// isCurrency reports whether a column names each row's currency, by its name or by its values.
func (c *column) isCurrency() bool {
	if c.says("currency", "währung", "devise", "moneda", "ccy", "curr") {
		return c.Kind() == schema.Text || c.isCode
	}
	return c.Kind() == schema.Text && c.distinct > 1 && c.distinct < 200 && c.share(func(text string) bool {
		_, err := currency.ParseISO(text)
		return err == nil
	}) == 1
}

// hasSeveral looks at every row for a second value in a column.
func (p *profile) hasSeveral(ctx context.Context, c *column) (bool, error) {
	distinct, err := p.counts(ctx, "SELECT count(DISTINCT upper(CAST(%s AS VARCHAR))) FROM %s", c.sql(), p.relation)
	return err == nil && distinct[0] > 1, err
}

// findGuards looks at every row for a second currency. It also finds the column that tells a statement's income
// from its costs, or one figure from another.
func (m *semanticModel) findGuards(ctx context.Context) error {
	for _, c := range m.columns {
		if !c.isCurrency() {
			continue
		}
		several, err := m.hasSeveral(ctx, c)
		if err != nil {
			return err
		}
		if m.currencies = append(m.currencies, &guard{column: c}); several {
			m.currencies[len(m.currencies)-1].what = "currencies"
		}
	}
	isStatement := func(c *column) bool {
		return c.Kind() == schema.Text && c.distinct > 1 && c.distinct <= 60 && !c.is(productWords) &&
			!c.says("department", "team", "center", "centre") &&
			(slices.Contains([]string{"metric", "kpi", "measure", "indicator"}, c.id) ||
				len(c.valuesThat(isIncome)) > 0 && len(c.valuesThat(costWords.any)) > 0)
	}
	c := m.column(m.declared.HeadingColumn)
	if c == nil || !isStatement(c) {
		c = m.find(isStatement)
	}
	if c != nil {
		m.statement = &guard{column: c, what: "kinds of figure"}
	}
	return nil
}

// guardOf returns what a column must not be added across, or nil. "Converted Amount" goes by "Converted Currency".
func (m *semanticModel) guardOf(c *column) *guard {
	var own *guard
	for _, g := range m.currencies {
		qualifiers := slices.DeleteFunc(slices.Clone(g.column.words), func(word string) bool {
			return word == "currency" || word == "code"
		})
		if len(qualifiers) > 0 && c.says(qualifiers...) {
			own = g
			break
		} else if own == nil || len(qualifiers) == 0 {
			own = g
		}
	}
	isConverted := c.is(convertedWords) || c.says("usd", "eur", "gbp", "chf", "cad", "aud", "jpy") || c.Unit != ""
	namesOwn := own != nil && isConverted && !own.column.is(convertedWords)
	if own != nil && own.what != "" && c.isMoney() && !namesOwn {
		return own
	}
	// Where costs are negative, their sum with the income is the result.
	negative := 0
	for _, n := range c.numbers {
		if n < 0 {
			negative++
		}
	}
	if 4*negative < int(c.filled) {
		return m.statement
	}
	return nil
}
