package scaffold

import (
	"math"
	"slices"
	"strings"

	"cairn/internal/schema"
)

// This file tells what a column of numbers is: an amount that adds up, a rate or a price that does not, or a label.

// isQuantity reports whether a column counts the units that were sold.
func (c *column) isQuantity() bool {
	isNamed := c.is(quantityWords) || c.says("number") && c.says("of") && c.says("items")
	return c.Kind().IsNumber() && isNamed && !c.isCode && !c.is(stockWords) && !c.is(rateWords) && !c.is(priceWords) &&
		!c.is(costWords)
}

func (c *column) isPeriod() bool {
	return c.Kind() == schema.Integer && periodWords[c.lastWord()] && !c.says("per") && !c.is(revenueWords) &&
		!c.is(amountWords)
}

// hasMeasureName reports whether a column's name says that it is money or a count.
func (c *column) hasMeasureName() bool {
	return slices.ContainsFunc([]words{revenueWords, amountWords, costWords, extraWords, priceWords, quantityWords,
		countWords}, c.is)
}

// isLabel reports whether a column's numbers name things: by its name, or as they are serial numbers, years or long
// codes.
func (c *column) isLabel() bool {
	if c.isCode && (c.Kind() == schema.Integer || !c.says("index", "version")) || c.isPeriod() {
		return true
	}
	if c.Kind() != schema.Integer {
		return false
	}
	if len(c.words) == 1 && (c.is(documentWords) || c.is(peopleWords) ||
		c.says("line", "row", "store", "product", "item", "account")) {
		return c.Unit == "" && !c.says("sale", "purchase", "bill")
	}
	if c.hasMeasureName() || c.filled < 3 {
		return false
	}
	low, high := math.Inf(1), math.Inf(-1)
	for _, n := range c.numbers {
		if !math.IsNaN(n) {
			low, high = min(low, n), max(high, n)
		}
	}
	isSerial := c.distinct >= 5 && high-low+1 == float64(c.distinct) && (c.distinct == c.filled || low > 1000)
	isLongCode := low >= 100_000 && (high < 1.1*low || low >= 1e9 && high < 10*low)
	return isSerial || isLongCode || low >= 1900 && high <= 2100 && c.filled >= 5
}

// isRate reports whether a column's name or sign says that it is a rate or a level.
func (c *column) isRate() bool {
	isFraction := !slices.ContainsFunc(c.numbers, func(n float64) bool { return math.Abs(n) > 1 }) && !c.isAllZero()
	return c.Unit == "%" || c.is(rateWords) || c.is(levelWords) && (!c.says("rating", "age") || !c.says("count")) ||
		c.says("margin", "discount") && isFraction && c.Kind() != schema.Integer
}

// addsUp reports whether the sum of a column means anything.
func (p *profile) addsUp(c *column) bool {
	switch {
	case c.isRate():
		return false
	case c.isQuantity():
		return true
	case c.says("budget", "bid") && p.find(func(o *column) bool { return o.says("clicks", "impressions", "impr") }) != nil:
		return false // an advertiser's setting, repeated on every row
	}
	if perUnit, known := p.scalesWithQuantity(c); known {
		return !perUnit
	}
	switch {
	case c.is(perUnitWords) && (c.is(priceWords) || c.is(costWords) || c.says("unit", "each")):
		return false
	case c.is(priceWords) && !c.is(extendedWords) && !c.is(extraWords): // what was paid, unless it is the price of each
		return p.mainTime() != nil && p.find((*column).isQuantity) == nil
	}
	return true
}

// scalesWithQuantity compares the rows of one product that differ in quantity. A price for each unit is the same in
// them, and a line's amount grows with the quantity. Only a price or a cost is in such doubt.
func (p *profile) scalesWithQuantity(c *column) (perUnit, known bool) {
	quantity := p.find((*column).isQuantity)
	if quantity == nil || !c.is(priceWords) && !c.is(costWords) || c.is(extraWords) {
		return false, false
	}
	for _, amount := range p.columns {
		if amount != c && amount != quantity && amount.numbers != nil && fit(c, amount, quantity, 1).isSure(2) {
			return true, true
		}
	}
	product := p.productColumn()
	if product == nil {
		return false, false
	}
	same, scaled, last := 0, 0, map[string]int{}
	for row, name := range product.values {
		if before, ok := last[name]; ok && name != "" &&
			math.Abs(quantity.numbers[row]) != math.Abs(quantity.numbers[before]) && c.numbers[row] != 0 {
			if c.numbers[row] == c.numbers[before] {
				same++
			} else if math.Abs(c.numbers[row]/quantity.numbers[row]-c.numbers[before]/quantity.numbers[before]) < 0.01 {
				scaled++
			}
		}
		last[name] = row
	}
	return same > scaled, same > 4*scaled || scaled > 4*same && scaled > 1
}

// productColumn finds what best tells one product from another: a code before a name. It may be nil.
func (p *profile) productColumn() (best *column) {
	score := func(c *column) int64 {
		if c == nil || !c.is(productWords) || !c.canBeKey() || c.numbers != nil && !c.isCode ||
			c.isCode && c.distinct == p.sampled && c.is(documentWords) {
			return 0
		} else if c.isCode {
			return 2 * c.distinct
		}
		return c.distinct
	}
	for _, c := range p.columns {
		if score(c) > score(best) {
			best = c
		}
	}
	return best
}

// mainAmount finds the column that adds up and ranks highest, or nil.
func (p *profile) mainAmount() (best *column) {
	for _, c := range p.columns {
		if c.numbers != nil && (best == nil || c.rank() > best.rank()) && !c.isLabel() && p.addsUp(c) {
			best = c
		}
	}
	return best
}

// quotient says how well a column agrees with scale × numerator ÷ denominator.
type quotient struct {
	numerator, denominator *column
	scale                  float64
	// telling counts the different values that agree, in rows whose denominator is not 1.
	telling int
	error   float64
}

func (q quotient) isSure(rows int) bool { return q.telling >= rows }

func fit(c, numerator, denominator *column, scale float64) quotient {
	const maxRows = 200
	q, seen := quotient{numerator, denominator, scale, 0, 0}, map[float64]bool{}
	tried, missed := 0, 0
	for row, shown := range c.numbers[:min(len(c.numbers), 10*maxRows)] {
		exact := scale * numerator.numbers[row] / denominator.numbers[row]
		if math.IsNaN(shown) || math.IsNaN(exact) || math.IsInf(exact, 0) || shown == 0 && exact == 0 {
			continue
		}
		// Both the rate and its numerator were rounded for show.
		_, decimals, _ := strings.Cut(c.values[row], ".")
		slack := 0.51*math.Pow(0.1, float64(len(decimals))) + 0.002*math.Abs(shown)
		if tried++; math.Abs(exact-shown) > slack {
			missed++
		} else if denominator.numbers[row] != 1 && slack < math.Abs(shown)/2 {
			seen[shown], q.error = true, q.error+math.Abs(exact/shown-1)
		}
		if missed > 2+tried/10 || tried == maxRows {
			break
		}
	}
	if 10*missed <= tried {
		q.telling, q.error = len(seen), q.error/float64(max(1, tried))
	}
	return q
}

// bestQuotient finds the two sums of which a column is the ratio.
func bestQuotient(c *column, sums []*column, rows int) (best quotient, ok bool) {
	sums = sums[:min(len(sums), 40)]
	for _, numerator := range sums {
		for _, denominator := range sums {
			for _, scale := range []float64{1, 100, 1000} {
				if numerator == c || denominator == c || numerator == denominator {
					continue
				}
				if q := fit(c, numerator, denominator, scale); q.isSure(rows) && (!ok || q.error < best.error) {
					best, ok = q, true
				}
			}
		}
	}
	return best, ok
}

// isMoney reports whether a column is in some currency, as far as can be told.
func (c *column) isMoney() bool {
	if c.Unit == "%" || c.isQuantity() ||
		c.is(countWords) && !c.is(revenueWords) && !c.is(priceWords) && !c.is(costWords) && c.Unit == "" &&
			(countWords[c.lastWord()] || !c.is(amountWords)) || c.says("percent", "pct", "rate", "ctr") {
		return false
	}
	return c.Unit != "" || c.hasMeasureName() || c.Kind() != schema.Integer && !c.isRate()
}

// The ranks of a sum, as the thing that a table's owner would ask for first.
const (
	rankOther = iota
	rankCount
	rankCost
	rankAmount
	rankRevenue
)

func (c *column) rank() int {
	switch {
	case c.isAllZero() && c.filled > 0:
		return rankOther - 1
	case c.is(extraWords) && !c.says("incl", "inc", "including", "excl", "ex", "excluding", "w", "with", "before",
		"after"):
		return rankOther
	case c.is(costWords):
		return rankCost
	case c.isQuantity(), !c.isMoney() && c.is(countWords):
		return rankCount
	case c.is(revenueWords):
		return rankRevenue
	case c.is(amountWords), c.is(priceWords), c.Unit != "":
		return rankAmount
	case c.Kind() == schema.Decimal: // money, as likely as not
		return rankCount
	}
	return rankOther
}

// unitPrice finds what each unit sold for.
func (p *profile) unitPrice() (best *column) {
	score := func(c *column) (score int) {
		if !c.Kind().IsNumber() || c.isCode || c.is(costWords) || c.is(extraWords) || c.says("compare", "purchase", "buy") ||
			!c.is(priceWords) && c.id != "rate" && c.id != "hourly_rate" || c.Unit == "%" || c.isAllZero() {
			return 0
		} else if c.says("list", "retail", "msrp", "rrp", "original", "regular") {
			return 1
		}
		return 2
	}
	for _, c := range p.columns {
		if score(c) > 0 && !p.addsUp(c) && (best == nil || score(c) > score(best)) {
			best = c
		}
	}
	return best
}

// mainTime prefers the date on which a row happened to later ones, and to those of its upkeep.
func (p *profile) mainTime() (best *column) {
	bestScore, entity := -1, entityName(p.name.Table)
	for _, c := range p.columns {
		if !c.Kind().IsTime() || c.isLoadTime() || c.personal || p.isEmpty(c) {
			continue
		}
		score := 2
		switch {
		case c.says("updated", "modified", "deleted", "due", "end", "ends", "ship", "shipped", "delivery", "delivered",
			"cancelled", "canceled", "refunded", "fulfilled", "available", "expires"):
			score = 0
		case c.says(entity, "ordered", "created") || c.is(documentWords) ||
			len(c.words) == 1 && c.says("date", "day", "datum"):
			score = 4
		}
		if c.filled == p.sampled {
			score++
		}
		if score > bestScore {
			best, bestScore = c, score
		}
	}
	return best
}
