package plan

import (
	"slices"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// factSelect is a block over some rows. It turns operands into SQL, and joins what they need.
type factSelect struct {
	*statement
	rows *query.Rows
	sel  *sqlgen.Select
	scan *Scan
	// table is nil when the rows are keys or periods.
	table *joins
	// keys holds the values of query.Keys, and keyed the tables that are joined to them.
	keys  []*sqlgen.Expr
	keyed map[*model.Source]*joins
	// times holds metric_time at each level of offset, the answer's first. It is nil when rows are shown at their own time.
	times []timeExpr
	// joined holds the alias of each step or calendar that was joined.
	joined      map[sqlgen.Key]string
	calendars   map[sqlgen.Key]*tableScan
	aliasesUsed []string
	joinKind    sqlgen.JoinKind
	// countsRows is true when a repeated key would change the result. Applied are the filters in WHERE.
	countsRows bool
	applied    []query.Filter
}

// newSelect starts a block on some rows, with no filter yet.
func (s *statement) newSelect(rows *query.Rows) *factSelect {
	f := &factSelect{
		statement: s, rows: rows, sel: &sqlgen.Select{}, joinKind: sqlgen.LeftJoin, countsRows: true,
		keyed: map[*model.Source]*joins{}, joined: map[sqlgen.Key]string{}, calendars: map[sqlgen.Key]*tableScan{},
	}
	f.scan = &Scan{
		Select: f.sel, Rows: rows, Fixed: map[sqlgen.Key]bool{}, Calendar: map[string]bool{}, Values: map[sqlgen.Key]*model.Expression{},
	}
	if rows.Table.Source != nil {
		f.table = f.newJoins(rows.Table)
		f.sel.From = f.table.root.relation
	} else if rows.Keys != nil {
		f.readKeys()
	}
	return f
}

// open starts a block on some rows, puts them into the periods that read them, and applies the filters.
func (s *statement) open(rows *query.Rows, filters []query.Filter) *factSelect {
	f := s.newSelect(rows)
	f.applied = filters
	if rows.Window != nil {
		f.accumulate()
	} else if len(rows.Offsets) > 0 {
		own := f.ownTime(query.Column{Field: *rows.Time}, rows.Grain)
		f.shift(own, rows.Offsets)
		if !rows.Dates.HasStart() && !rows.Dates.HasEnd() { // a row with no date is earlier than no other
			f.where(sqlgen.IsNotNull.Of(own.expr))
		}
	}
	for _, filter := range filters {
		for _, condition := range sqlgen.Conjuncts(f.condition(filter)) {
			f.where(condition)
			f.scan.Fixed[condition.Key()] = filter.Origin != query.FromRequest && (f.times == nil || !filter.ReadsTime())
		}
	}
	if rows.Time != nil && rows.Time.Value != nil {
		f.boundScan()
	}
	return f
}

// boundScan lets the engine skip rows that no period reads, where the exact test is on a computed time.
func (f *factSelect) boundScan() {
	isZoned := f.rows.Time.Value.Column.Kind() == schema.Zoned
	dates := f.readDates(f.rows)
	switch {
	case !dates.HasStart() && !dates.HasEnd():
	case isZoned && (f.times != nil || f.rows.NeedsDate):
		f.where(sqlgen.Either(query.Within(f.table.field(*f.rows.Time), calendar.Set{dates}), sqlgen.True))
	case f.times != nil:
		f.where(query.Within(f.ownTime(query.Column{Field: *f.rows.Time}, f.rows.Grain).expr, calendar.Set{dates}))
	}
}

func (f *factSelect) where(condition *sqlgen.Expr) {
	for _, part := range sqlgen.Conjuncts(condition) {
		if !contains(f.sel.Where, part) {
			f.sel.Where = append(f.sel.Where, part)
		}
	}
}

// groups returns the rows' groups as the answer shows them.
func (f *factSelect) groups() []*sqlgen.Expr {
	groups := make([]*sqlgen.Expr, len(f.rows.Groups))
	for i, g := range f.rows.Groups {
		groups[i] = f.group(g)
	}
	return groups
}

func (f *factSelect) group(g query.Group) *sqlgen.Expr {
	e := f.valueAt(g.Value, g.Column().OffsetLevel)
	if g.IsText {
		return sqlgen.ByBytes.Of(e)
	}
	return e
}

func (f *factSelect) condition(filter query.Filter) *sqlgen.Expr {
	return f.valueAt(filter.Condition, filter.OffsetLevel)
}

func (f *factSelect) value(e *sqlgen.Expr) *sqlgen.Expr { return f.valueAt(e, 0) }

// valueAt turns the operands of an expression into SQL. Its metric_time is that of a level of offset.
func (f *factSelect) valueAt(e *sqlgen.Expr, level int) *sqlgen.Expr {
	return e.Fill(func(operand query.Operand) *sqlgen.Expr {
		switch o := operand.(type) {
		case query.Column:
			return f.column(o, level)
		case query.Expression:
			e := f.table.root.read(o.Name, o.Expression)
			f.scan.Values[e.Key()] = o.Expression
			return e
		case query.Truncated:
			return f.period(timeExpr{expr: f.valueAt(o.Time, level)}, o.Period)
		case query.KeyValue:
			return f.keys[o.Index]
		case *query.Lookup:
			return f.lookUp(o)
		case *query.Related:
			many := f.manySide(o.Many)
			return sqlgen.In(f.column(o.Entity, 0), sqlgen.FromStep(f.addCTE(many), many.Columns[0].Name))
		case *query.Member:
			return f.member(o)
		case *query.Trailing:
			return f.trailing(o)
		}
		panic("an operand that the planner does not know")
	})
}

func (f *factSelect) field(c query.Column) *sqlgen.Expr {
	if c.Via != nil {
		return f.viaKey(c.Via).field(c.Field)
	}
	return f.table.field(c.Field)
}

func (f *factSelect) column(c query.Column, level int) *sqlgen.Expr {
	switch {
	case !c.IsTime():
		return f.field(c)
	case c.InUTC:
		return inUTC(f.field(c))
	}
	var t timeExpr
	if c.IsMetricTime && f.times != nil {
		t = f.times[level]
	} else {
		t = f.ownTime(c, c.Fineness())
	}
	if c.Ahead.Count != 0 {
		t = add(t, c.Ahead)
	}
	if c.Element.Grain == calendar.Week && c.Suffix() != "" { // a week counts in the month that it starts in
		t = f.truncate(t, calendar.Week)
	}
	return f.period(t, c.Period)
}

// conditionsOn lists the conditions in WHERE that read nothing but the table at the end of a path.
func (f *factSelect) conditionsOn(path []model.Hop, j *joins) (conditions []*sqlgen.Expr) {
	for _, filter := range f.applied {
		for _, condition := range sqlgen.Conjuncts(filter.Condition) {
			operands := slices.Collect(condition.Slots[query.Operand]())
			readsOther := slices.ContainsFunc(operands, func(operand query.Operand) bool {
				c, ok := operand.(query.Column)
				return !ok || c.Via != nil || pathKey(c.Path) != pathKey(path)
			})
			if j == f.table && len(operands) > 0 && !readsOther {
				conditions = append(conditions, condition)
			}
		}
	}
	return conditions
}

// listing starts a block that lists the values of its groups. Full joins keep the values that nothing refers to.
func (s *statement) listing(rows *query.Rows, sample int) *factSelect {
	f := s.newSelect(rows)
	if f.countsRows = false; rows.Person == nil && rows.Keys == nil {
		f.joinKind = sqlgen.FullJoin
	}
	if sample > 0 {
		f.table.root.relation.Select, f.table.root.own.Limit = f.table.root.own, sample
	}
	if rows.Time != nil && rows.Time.Value == nil { // its metric_time is the spine's
		spine, period := f.spine()
		if f.times = []timeExpr{period}; f.sel.From == nil {
			f.sel.From = spine
		} else {
			addJoin(f.sel, sqlgen.CrossJoin, spine)
		}
	}
	for i, group := range f.groups() {
		f.sel.Columns = append(f.sel.Columns, sqlgen.Output{Expr: group, Name: freeColumn(f.sel, rows.Groups[i].Name)})
	}
	for _, filter := range rows.Filters {
		f.where(f.condition(filter))
	}
	f.sel.GroupBy = len(rows.Groups)
	return f
}
