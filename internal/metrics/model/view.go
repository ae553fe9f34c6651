package model

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"cairn/internal/access"
	"cairn/internal/calendar"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// ErrHidden says that a definition exists, but reads something that the role may not see.
var ErrHidden = errors.New("hidden from the role")

// Broken is a mistake in a definition. Its detail may name what a role cannot see, so it is for the operator.
type Broken struct {
	At     problem.Place
	Detail error
}

func (b Broken) Error() string { return fmt.Sprintf("%s: %v", b.At, b.Detail) }

// View is the model as one role sees it. Looking a name up is the access check: a View returns
// only what the role's scope holds.
type View struct {
	*Graph
	schema *schema.Schema
	scope  *access.Scope
	read   sync.Map // expressionKey to *Expression
}

// NewView lays a model over what a role's database holds.
func NewView(g *Graph, schema *schema.Schema, scope *access.Scope) *View {
	return &View{Graph: g, schema: schema, scope: scope}
}

// Table is a source that the role may read.
type Table struct {
	Source *Source
	*access.Table
	whole *schema.Table
}

// IsFiltered reports whether the role sees only some of the table's rows.
func (t Table) IsFiltered() bool { return t.Condition != "" }

// HasColumn reports whether the warehouse's table has a column, whether or not the role may see it.
func (t Table) HasColumn(name string) bool {
	_, ok := t.whole.Column(name)
	return ok
}

// Expression is SQL over one table that reads only what the role may see.
type Expression struct {
	Table   Table
	Reading *sqltext.Reading
	// Column is set when the expression is exactly one column. It may be a masked one.
	Column access.Column
}

// Table returns a source's table.
func (v *View) Table(source *Source) (Table, error) {
	whole, err := source.tableIn(v.schema)
	if err != nil {
		return Table{}, Broken{source.At, err}
	}
	if v.scope.Table(whole.Name) == nil {
		return Table{}, ErrHidden
	}
	return Table{source, v.scope.Table(whole.Name), whole}, nil
}

type expressionKey struct {
	source *Source
	sql    string
}

// Read binds SQL that was written at a place to a source's table.
func (v *View) Read(source *Source, sql string, at problem.Place) (*Expression, error) {
	expression, err := v.readOrMask(source, sql, at)
	if err == nil && expression.Column.Mask != "" {
		return nil, ErrHidden
	}
	return expression, err
}

// readOrMask is Read, but admits an expression that is exactly a masked column.
func (v *View) readOrMask(source *Source, sql string, at problem.Place) (*Expression, error) {
	key := expressionKey{source, sql}
	if known, ok := v.read.Load(key); ok {
		return known.(*Expression), nil
	}
	table, err := v.Table(source)
	if err != nil {
		return nil, err
	}
	if table.HasColumn(sql) && !sqlgen.IsNumber(sql) { // a column may be called "order"
		sql = `"` + strings.ReplaceAll(sql, `"`, `""`) + `"`
	}
	e := &Expression{Table: table}
	expr, err := sqltext.Scan(sql)
	if err == nil {
		e.Reading, err = v.Reading(table, expr)
	}
	if err == nil && len(expr) == 1 {
		err = e.Reading.Missing(table.whole)
	}
	if err != nil {
		return nil, Broken{at, err}
	}
	if column, ok := e.Reading.Column(); ok {
		e.Column, _ = table.Column(column.Name)
	}
	if e.Column.Name == "" && !v.Shows(e.Reading) {
		return nil, ErrHidden
	}
	if err := v.useComputed(e, key.sql, at); err != nil {
		return nil, err
	}
	v.read.Store(key, e)
	return e, nil
}

// useComputed has an expression read the column in which the warehouse computed it for a copy, if there is one.
func (v *View) useComputed(e *Expression, sql string, at problem.Place) error {
	i := slices.IndexFunc(e.Table.whole.Computed, func(c schema.Computed) bool { return c.Expr == sql })
	if i < 0 {
		return nil
	}
	computed := e.Table.whole.Computed[i]
	if computed.Problem != "" {
		return Broken{at, problem.Errorf("%s does not run in the warehouse: %s", sql, computed.Problem)}
	} else if !slices.Contains(e.Table.Computed, computed) {
		return ErrHidden
	}
	// The columns that the text reads stay listed, with no tokens, since they decide what the value can give away.
	read := slices.Clone(e.Reading.Columns)
	for i := range read {
		read[i].From, read[i].To = 0, 0
	}
	e.Column = access.Column{Column: computed.Column}
	e.Reading = &sqltext.Reading{Expr: sqltext.Expr{{Kind: sqltext.Word, Text: computed.Name}}, Columns: read}
	return nil
}

// Reading finds what SQL over a table reads.
func (v *View) Reading(table Table, expr sqltext.Expr) (*sqltext.Reading, error) {
	return expr.Read(table.whole, sqltext.In(v.schema))
}

// Shows reports whether the role sees all that was read. A subquery would find only the role's
// rows of a filtered table, and so change what its definition means.
func (v *View) Shows(reading *sqltext.Reading) bool {
	return v.scope.Shows(reading) && !slices.ContainsFunc(reading.Tables, func(use sqltext.TableUse) bool {
		return v.scope.Table(use.Table.Name).Condition != ""
	})
}

// IsColumn reports whether any table of the warehouse has a column of this name.
func (v *View) IsColumn(name string) bool {
	return slices.ContainsFunc(v.schema.Tables, func(t *schema.Table) bool { _, ok := t.Column(name); return ok })
}

// Own returns one of a source's own elements.
func (v *View) Own(source *Source, element *Element) (Field, error) {
	field, err := v.bind(&route{source: source, element: element})
	if err == nil && field.IsMasked() {
		return Field{}, ErrHidden
	}
	return field, err
}

// Spine returns the time column of the coarsest spine that is fine enough for a grain, if the role has one.
func (v *View) Spine(grain calendar.Grain) (spine Field, ok bool) {
	for _, source := range v.spines {
		if g := source.Time.Grain; g <= grain && (!ok || g > spine.Element.Grain) {
			if field, err := v.Own(source, source.Time); err == nil {
				spine, ok = field, true
			}
		}
	}
	return spine, ok
}

// Custom is a custom grain: a column of a time spine.
type Custom struct {
	Name        string
	Time, Value Field
}

// Custom returns a custom grain, or ErrUnknown.
func (v *View) Custom(name string) (*Custom, error) {
	for _, source := range v.spines {
		if element := named(source.Dimensions, name); element != nil {
			moment, err := v.Own(source, source.Time)
			if err != nil {
				return nil, err
			}
			value, err := v.Own(source, element)
			return &Custom{name, moment, value}, err
		}
	}
	return nil, ErrUnknown
}

// Customs lists the custom grains that the role may use.
func (v *View) Customs() (names []string) {
	for _, source := range v.spines {
		for _, element := range source.Dimensions {
			if _, err := v.Custom(element.Name); err == nil {
				names = append(names, element.Name)
			}
		}
	}
	return names
}

// SpineSources lists the time spines, each as a source whose dimensions are its custom grains.
func (g *Graph) SpineSources() []*Source { return g.spines }

func (s *Spine) source() *Source {
	source := &Source{Name: "calendar", At: s.At, Table: s.Table, Schemas: s.Schemas}
	source.Time = &Element{Name: s.Column, At: s.At, Type: Time, Expr: s.Column, Grain: s.Grain}
	for name, column := range s.Custom {
		source.Dimensions = append(source.Dimensions, &Element{Name: name, At: s.At, Type: Categorical, Expr: column})
	}
	slices.SortFunc(source.Dimensions, func(a, b *Element) int { return strings.Compare(a.Name, b.Name) })
	return source
}

// Measures lists the measures that the metric reads itself, not through its inputs.
func (m *Metric) Measures() []*Measure {
	switch {
	case m.Funnel != nil:
		return []*Measure{m.Measure, m.Funnel.Converted}
	case m.Measure != nil:
		return []*Measure{m.Measure}
	}
	return nil
}

// tableIn finds the source's table. A table of that name in a schema where dbt would not build it is not the one.
func (s *Source) tableIn(known *schema.Schema) (*schema.Table, error) {
	namesakes := known.Find(s.Table)
	tables := slices.DeleteFunc(slices.Clone(namesakes), func(t *schema.Table) bool {
		fits := func(pattern string) bool {
			ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(t.Name.Schema))
			return ok
		}
		return s.Schemas.Allowed != nil && !slices.ContainsFunc(s.Schemas.Allowed, fits) ||
			slices.ContainsFunc(s.Schemas.Denied, fits)
	})
	const fix = "put the project's profiles.yml where dbt looks for it, or run dbt parse"
	switch {
	case len(namesakes) == 0:
		return sqltext.In(known)(s.Table)
	case len(tables) == 0:
		return nil, problem.Errorf("dbt does not build %s as %s; build the model, or %s", s.Table, namesakes[0].Name, fix)
	case len(tables) > 1:
		return nil, problem.Errorf("%s could be %s or %s; name its schema, %s", s.Table, tables[0].Name, tables[1].Name, fix)
	}
	return tables[0], nil
}
