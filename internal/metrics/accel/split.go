package accel

import (
	"cmp"
	"fmt"
	"slices"

	"cairn/internal/metrics/plan"
	"cairn/internal/sqlgen"
)

// split is a scan in two levels. The inner one aggregates the table's rows by every value that the outer one
// reads of them, which are its keys. The outer one does the work on dates, on far fewer rows.
type split struct {
	scan         *plan.Scan
	inner, outer *sqlgen.Select
	keys, parts  []sqlgen.Output
	// distinct holds the values of distinct counts, which had to become keys.
	distinct []*sqlgen.Expr
	// isInner holds the aliases of the tables that the inner level reads.
	isInner map[string]bool
	failed  bool
}

// alias is what the outer level calls the inner one.
const alias = "partial_sums"

// recombine gives the aggregate that makes a whole of each one's parts.
var recombine = map[sqlgen.Form]sqlgen.Form{
	sqlgen.Sum: sqlgen.Sum, sqlgen.Count: sqlgen.Sum, sqlgen.Min: sqlgen.Min, sqlgen.Max: sqlgen.Max,
	sqlgen.AnyTrue: sqlgen.AnyTrue, bitOr: bitOr,
}

// newSplit splits a scan, or returns nil if its aggregates cannot be taken in parts. The conditions that
// pass isFixed go to the inner level, unless they read the outer one's joins.
func newSplit(scan *plan.Scan, isFixed func(*sqlgen.Expr) bool) *split {
	sel := scan.Select
	s := &split{scan: scan, inner: &sqlgen.Select{From: sel.From}, isInner: map[string]bool{sel.From.Name(): true}}
	outer := *sel
	outer.From, outer.Joins, outer.Where = &sqlgen.Relation{Select: s.inner, Alias: alias}, nil, nil
	for _, join := range sel.Joins {
		if scan.Calendar[join.Relation.Name()] {
			outer.Joins = append(outer.Joins, join)
		} else if s.isInner[join.Relation.Name()] = true; slices.ContainsFunc(join.On, s.readsOuter) {
			return nil
		} else {
			s.inner.Joins = append(s.inner.Joins, join)
		}
	}
	for _, condition := range sel.Where {
		switch {
		case isFixed(condition) && !s.readsOuter(condition):
			s.inner.Where = append(s.inner.Where, condition)
		case condition.Op() != sqlgen.OpEither || condition.Arg(1) != sqlgen.True: // or it only helps a scan to skip rows
			outer.Where = append(outer.Where, condition)
		}
	}
	if s.outer = outer.Rewritten(s.lift); s.failed {
		return nil
	}
	slices.SortFunc(s.keys, func(a, b sqlgen.Output) int { return cmp.Compare(a.Name, b.Name) })
	s.inner.Columns, s.inner.GroupBy = slices.Concat(s.keys, s.parts), len(s.keys)
	return s
}

func (s *split) reads(e *sqlgen.Expr, test func(alias string) bool) bool {
	return e.Has(func(e *sqlgen.Expr) bool { return e.Op() == sqlgen.OpColumn && test(e.Data().(string)) })
}

func (s *split) readsOuter(e *sqlgen.Expr) bool {
	return s.reads(e, func(alias string) bool { return s.scan.Calendar[alias] })
}

// lift has the outer level read an expression from the inner one.
func (s *split) lift(e *sqlgen.Expr) *sqlgen.Expr {
	switch e.Op() {
	case sqlgen.OpEither:
		return s.key(e.Arg(1))
	case sqlgen.OpColumn:
		if s.isInner[e.Data().(string)] {
			return s.key(e)
		}
		return e
	case sqlgen.OpAggregate:
		return s.liftAggregate(e)
	}
	return nil
}

func (s *split) liftAggregate(e *sqlgen.Expr) *sqlgen.Expr {
	function := sqlgen.Form(e.Name())
	if function == sqlgen.CountDistinct && !s.scan.Disjoint {
		s.distinct = append(s.distinct, e.Arg(0))
		if s.failed = s.failed || s.readsOuter(e); e.Arg(1) != nil {
			return sqlgen.Aggregate(function, s.key(sqlgen.Case(e.Arg(1), e.Arg(0))), nil)
		}
		return sqlgen.Aggregate(function, s.key(e.Arg(0)), nil)
	}
	counts := function == sqlgen.Count || function == sqlgen.CountDistinct
	if counts {
		function = sqlgen.Count
	}
	s.failed = s.failed || recombine[function] == "" || s.readsOuter(e)
	whole := sqlgen.Aggregate(recombine[function], column(&s.parts, fmt.Sprint("part_", len(s.parts)+1), e), nil)
	if counts && s.scan.Select.GroupBy == 0 {
		return sqlgen.Coalesce(whole, sqlgen.Zero)
	}
	return whole
}

// key names a key after the first column that it reads, so that its name does not depend on the order of the request.
func (s *split) key(e *sqlgen.Expr) *sqlgen.Expr {
	name := "value"
	e.Has(func(e *sqlgen.Expr) bool {
		if e.Op() == sqlgen.OpColumn {
			name = fmt.Sprintf("%.20s_%.30s", e.Data(), e.Name())
		}
		return e.Op() == sqlgen.OpColumn
	})
	if slices.ContainsFunc(s.keys, func(key sqlgen.Output) bool { return key.Name == name }) {
		name = fmt.Sprint(name, "_", len(s.keys)+1)
	}
	return column(&s.keys, name, e)
}

func column(columns *[]sqlgen.Output, name string, e *sqlgen.Expr) *sqlgen.Expr {
	if i := slices.IndexFunc(*columns, func(c sqlgen.Output) bool { return c.Expr.Key() == e.Key() }); i >= 0 {
		return sqlgen.Column(alias, (*columns)[i].Name)
	}
	*columns = append(*columns, sqlgen.Output{Expr: e, Name: name})
	return sqlgen.Column(alias, name)
}
