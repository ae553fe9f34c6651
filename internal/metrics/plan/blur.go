package plan

import (
	"maps"
	"slices"

	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
)

// This file blurs the cells of a calculation, so that the difference of two does not give one person's value.
//
// A person's amount is what they add to a cell. The cell's level is the mean size of its third to fifth largest
// amounts, so two outliers have no bearing on it. Amounts are capped at a multiple of the level, and noise is added
// to their sum. The noise is a keyed hash of the people and their amounts: the same cell always gets the same.

const (
	firstOfLevel, lastOfLevel = 3, 5
	// capInLevels is the most that one person can add to a cell.
	capInLevels = 2
	// The noise's standard deviation is the larger of these multiples of the level and of the mean amount.
	spreadInLevels, spreadInMeans = 0.7, 2.2
	// countSpread takes the place of spreadInMeans for a count, which rounding to a whole number blurs further.
	// It is also a count's least spread, since a distinct value that many people share adds little to the mean.
	countSpread = 1.9
	// A margin is so many spreads, and up to marginJitter more, rounded up to a power of two.
	// Without the jitter, the point at which it doubles would tell the exact mean.
	marginInSpreads, marginJitter = 2.5, 1.5
	// UnitsInMargin is the least number of rounding units in a margin. A unit is a power of ten.
	UnitsInMargin = 6
	// CensusBuckets is the number of parts that a census divides each cell's people into.
	CensusBuckets  = 8
	maxCensusCells = 2000
)

// Census lists the cells of one calculation that have enough people. A row holds one sum of hashes for each bucket
// of people, so two cells that differ by one person differ in one column.
type Census struct {
	// Measure names what is aggregated.
	Measure string
	Select  *sqlgen.Select
}

// WithBlurKey returns the plan that is run. The plan itself holds a placeholder for the key, and so may be shown.
func (p *Plan) WithBlurKey(key string) *Plan {
	keyed := *p
	keyed.Statement = &sqlgen.Statement{Steps: maps.Clone(p.Statement.Steps), Select: p.Statement.Select}
	keyed.Statement.Steps[p.keyStep] = keySelect(key)
	return &keyed
}

func keySelect(key string) *sqlgen.Select {
	return &sqlgen.Select{Columns: []sqlgen.Output{{Expr: sqlgen.Literal(key), Name: "secret"}}}
}

// hash gives a whole number below 2^32 for some values, which nobody can compute without the key.
func (s *statement) hash(values ...*sqlgen.Expr) *sqlgen.Expr {
	if s.plan.keyStep == "" {
		s.plan.keyStep = s.addCTE(&step{name: "blur_key", Select: keySelect("not shown")})
	}
	text := sqlgen.FromStep(s.plan.keyStep, "secret")
	for _, v := range values {
		text = sqlgen.JoinTexts.Of(text, sqlgen.Coalesce(sqlgen.Cast(v, "VARCHAR"), sqlgen.Literal("")))
	}
	return sqlgen.Hash.Of(text)
}

// blur replaces the value of some cells with a blurred one. Rows is the step that r reads.
func (p planner) blur(c value, r contributions, rows *step) value {
	blurred := func(function model.Aggregation) value {
		r := r
		r.Func = function
		isCount := r.Counts() || function == model.SumBoolean
		v := p.addNoise(p.capAmounts(p.amounts(r, rows), isCount), isCount)
		addJoin(c.step.Select, sqlgen.LeftJoin, p.relation(v.step), same(c.step.groups, p.groupsOf(v.step))...)
		return p.passThrough(v, c.step)
	}
	if r.Func == model.Average {
		sum, count := blurred(model.Sum), blurred(model.Count)
		c.expr = sqlgen.Divide(sum.expr, count.expr)
		c.margin = sqlgen.Divide(plus(double(sum.margin), times(abs(c.expr), count.margin)), count.expr)
	} else {
		v := blurred(r.Func)
		c.expr, c.margin = v.expr, v.margin
	}
	// Where nearly everyone's rows cancel out, there is no level to size the noise by.
	c.shown = sqlgen.And(c.shown, sqlgen.IsNotNull.Of(c.margin))
	return c
}

// amounts is a step with a row for each cell and person. The rows of nobody make one more, whose person is NULL.
type amounts struct {
	step                 *step
	person, amount, hash *sqlgen.Expr
}

func (p planner) amounts(r contributions, rows *step) amounts {
	from, person, amount := rows, r.person, reduce(r.Aggregate, r.value, nil)
	if r.Func == model.CountDistinct { // the people who hold a value share it equally
		held := p.read(r.name+"_held", rows)
		held.Where = []*sqlgen.Expr{sqlgen.IsNotNull.Of(r.value)}
		person = p.export(held, "person", r.person)
		p.export(held, "held", r.value)
		held.GroupBy = len(held.Columns)
		holders := sqlgen.Over(sqlgen.Call("COUNT", sqlgen.One), append(slices.Clone(held.groups), r.value), nil)
		from, amount = held, sum(p.export(held, "part", sqlgen.Divide(sqlgen.One, holders)))
	}
	each := p.read(r.name+"_by_person", from)
	each.Columns = append(each.Columns, sqlgen.Output{Expr: person, Name: freeColumn(each.Select, "person")})
	each.GroupBy = len(each.Columns)
	person, amount = p.export(each, "person", person), p.export(each, "amount", amount)

	// A decimal has the same text on every engine, whatever the order in which it was summed.
	hash := sqlgen.Case(sqlgen.Infix(amount, "<>", sqlgen.Zero), p.hash(person, sqlgen.Cast(amount, "DECIMAL(38, 4)")))
	p.takeCensus(r.name+" "+string(r.Func), amounts{p.read(r.name+"_census", each), person, amount, hash})
	return amounts{p.read(r.name, each), person, double(amount), hash}
}

func (p planner) takeCensus(measure string, a amounts) {
	bucket := p.export(a.step, "bucket", sqlgen.Call("mod", p.hash(a.person), sqlgen.Literal(CensusBuckets)))
	hash, people := p.export(a.step, "hash", a.hash), sqlgen.Aggregate(sqlgen.Count, p.export(a.step, "person", a.person), nil)
	census := p.read("census", a.step)
	census.GroupBy, census.Limit = len(census.groups), maxCensusCells
	census.Having = sqlgen.Infix(people, ">=", sqlgen.Literal(p.minimum))
	for i := range CensusBuckets {
		hashes := sqlgen.Aggregate(sqlgen.Sum, hash, equal(bucket, sqlgen.Literal(i)))
		addColumn(census.Select, "hashes", sqlgen.Widen.Of(sqlgen.Coalesce(hashes, sqlgen.Zero)))
	}
	census.OrderBy = []*sqlgen.Expr{sqlgen.Aggregate(sqlgen.Min, hash, nil)} // so that like cells are cut alike
	p.plan.Censuses = append(p.plan.Censuses, Census{measure, census.Select})
}

// capped is a step with a row for each cell: the sum of its capped amounts, and its noise's size and seed.
type capped struct {
	step                *step
	name                string
	total, spread, seed *sqlgen.Expr
}

func (p planner) capAmounts(a amounts, isCount bool) capped {
	name, ranked := a.step.name, a.step
	ranked.name += "_ranked"
	size := sqlgen.Case(sqlgen.IsNotNull.Of(a.person), abs(a.amount))
	place := sqlgen.Over(sqlgen.Call("ROW_NUMBER"), ranked.groups, []*sqlgen.Expr{sqlgen.Descending.Of(size)})
	place = p.export(ranked, "place", place)
	people := p.export(ranked, "people", sqlgen.Over(sqlgen.Call("COUNT", a.person), ranked.groups, nil))
	size = p.export(ranked, "size", size)

	levelled := p.read(name+"_levelled", ranked)
	setsLevel := sqlgen.And(sqlgen.Infix(place, ">=", sqlgen.Call("least", people, sqlgen.Literal(firstOfLevel))),
		sqlgen.Infix(place, "<=", sqlgen.Literal(lastOfLevel)))
	level := sqlgen.Over(sqlgen.Call("AVG", sqlgen.Case(setsLevel, size)), levelled.groups, nil)
	level, size = p.export(levelled, "level", level), p.export(levelled, "size", size)
	amount := p.export(levelled, "amount", p.export(ranked, "amount", a.amount))
	hash := p.export(levelled, "hash", p.export(ranked, "hash", a.hash))

	cell := p.read(name+"_capped", levelled)
	cell.GroupBy = len(cell.groups)
	limit := times(level, sqlgen.Literal(capInLevels))
	isOver := sqlgen.Infix(size, ">", limit)
	inMeans := spreadInMeans
	if isCount {
		inMeans = countSpread
	}
	spread := sqlgen.Call("greatest",
		times(sqlgen.Aggregate(sqlgen.Max, level, nil), sqlgen.Literal(spreadInLevels)),
		times(average(sqlgen.Case(isOver, limit, size), nil), sqlgen.Literal(inMeans)))
	return capped{
		step: cell, name: name, spread: p.export(cell, "spread", spread),
		total: p.export(cell, "total", sum(sqlgen.Case(isOver, times(sqlgen.Call("sign", amount), limit), amount))),
		seed:  p.export(cell, "seed", sqlgen.Widen.Of(sum(hash))),
	}
}

// addNoise gives each cell's blurred value and its margin. Both are rounded here, or a formula could read the
// digits that they lack.
func (p planner) addNoise(c capped, isCount bool) value {
	spread, typeName := sqlgen.Call("NULLIF", c.spread, sqlgen.Zero), "DECIMAL(28, 6)"
	if isCount {
		spread, typeName = sqlgen.Call("greatest", c.spread, sqlgen.Literal(countSpread)), "BIGINT"
	}
	draw := func(i int, limit float64) *sqlgen.Expr { // evenly from 0 to the limit
		return times(double(p.hash(c.seed, sqlgen.Literal(i))), sqlgen.Literal(limit/(1<<32)))
	}
	// Three draws add up to a bell from -3 to 3, whose standard deviation is 1.
	noise := sqlgen.Infix(plus(plus(draw(1, 2), draw(2, 2)), draw(3, 2)), "-", sqlgen.Literal(3))
	width := plus(sqlgen.Literal(marginInSpreads), draw(4, marginJitter))
	noisy := p.read(c.name+"_noisy", c.step)
	total := p.export(noisy, "total", plus(c.total, times(noise, spread)))
	margin := p.export(noisy, "margin", toPower("ceil", 2, times(spread, width)))
	unit := toPower("floor", 10, sqlgen.Infix(margin, "/", sqlgen.Literal(UnitsInMargin)))
	total = times(sqlgen.Call("floor", plus(sqlgen.Infix(total, "/", unit), sqlgen.Literal(0.5))), unit)
	if isCount {
		total = sqlgen.Call("greatest", total, sqlgen.One)
	}
	return value{
		step: p.read(c.name+"_blurred", noisy), name: c.name,
		expr: sqlgen.Cast(total, typeName), margin: sqlgen.Cast(margin, typeName),
	}
}

// margin adds up how far an expression moves when each of its inputs moves by its own margin.
// It is nil for an expression that is not a blurred number.
func (p planner) margin(l *layer, e, result *sqlgen.Expr) (margin *sqlgen.Expr) {
	if c, ok := e.Data().(query.Calc); ok {
		return p.get(l, c).margin
	}
	isBlurred := func(c query.Calc) bool { return p.get(l, c).margin != nil }
	if !e.IsNumeric(isBlurred) {
		return nil
	}
	seen := map[sqlgen.Key]bool{}
	for moved := range e.Slots[query.Calc]() {
		if seen[moved.Key()] || !isBlurred(moved) {
			continue
		}
		seen[moved.Key()] = true
		other := e.Fill(func(c query.Calc) *sqlgen.Expr {
			input := p.get(l, c)
			if c.Key() == moved.Key() {
				return plus(input.expr, input.margin)
			}
			return input.expr
		})
		distance := sqlgen.Coalesce(abs(sqlgen.Infix(other, "-", result)), sqlgen.Zero)
		if margin != nil {
			distance = plus(margin, distance)
		}
		margin = distance
	}
	return margin
}

// toPower rounds a positive number to a power of a base, with "floor" or "ceil".
func toPower(rounding string, base int, e *sqlgen.Expr) *sqlgen.Expr {
	b := double(sqlgen.Literal(base))
	return sqlgen.Call("power", b, sqlgen.Call(rounding, sqlgen.Infix(sqlgen.Call("ln", e), "/", sqlgen.Call("ln", b))))
}

func plus(a, b *sqlgen.Expr) *sqlgen.Expr  { return sqlgen.Infix(a, "+", b) }
func times(a, b *sqlgen.Expr) *sqlgen.Expr { return sqlgen.Infix(a, "*", b) }
func abs(e *sqlgen.Expr) *sqlgen.Expr      { return sqlgen.Call("abs", e) }
func sum(e *sqlgen.Expr) *sqlgen.Expr      { return sqlgen.Aggregate(sqlgen.Sum, e, nil) }
func double(e *sqlgen.Expr) *sqlgen.Expr   { return sqlgen.Cast(e, "DOUBLE PRECISION") }
