package scaffold

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/config"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/table"
	"cairn/internal/warehouse"
)

// This file loads each planned table as it stands, to learn what only all of its rows can show.

// scratch is a database for that.
type scratch struct{ *sql.Conn }

func (s scratch) Query(ctx context.Context, query string, limit int) (*warehouse.Rows, error) {
	rows, err := s.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return warehouse.Reader{Zone: time.UTC, Convert: func(value any, _ schema.Column) any {
		return value
	}}.Read(rows, limit)
}

// fileColumn tells a table's files apart while it is studied.
const fileColumn = "cairn_file"

// planTables decides each section of cairn.toml.
func (d *draft) planTables(ctx context.Context) error {
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp(stateDir, "init-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	return table.WithDuckDB(ctx, func(conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, fmt.Sprintf("SET temp_directory = %s; SET memory_limit = '%dMB'; "+
			"SET TimeZone = 'UTC'",
			sqlgen.DuckDB.Literal(work), config.DefaultLimits.MemoryMB))
		if err != nil {
			return err
		}
		loader := &table.Loader{Conn: conn, Options: table.Options{TempDir: work, OnQuestion: d.hear, Workbooks: d.workbooks}}
		loader.Warehouse = config.Warehouse{Files: d.files, Tables: map[string]config.Table{}}
		if d.old != nil {
			loader.Warehouse.Reading = d.old.config.Warehouse.Reading
		}
		if err := d.groupFiles(ctx, loader); err != nil {
			return err
		}
		var studied []*semanticModel
		for i, p := range d.plans {
			if p.old != nil && p.old.isDeclared {
				continue
			}
			m, err := d.studyPlan(ctx, loader, p, schema.Name{Schema: "main", Table: fmt.Sprint("plan_", i)})
			if err != nil {
				return err
			}
			if p.old == nil {
				studied = append(studied, m)
			}
		}
		targets := slices.Clone(studied)
		if slices.ContainsFunc(studied, func(m *semanticModel) bool { return m.time == nil }) {
			targets = append(targets, d.studyOld(ctx, loader)...)
		}
		return findLookups(ctx, studied, targets)
	})
}

// studyPlan loads a plan's files, and decides their overlap and their parent.
func (d *draft) studyPlan(
	ctx context.Context, loader *table.Loader, p *plan, into schema.Name,
) (*semanticModel, error) {
	relation := sqlgen.DuckDB.Table(into)
	var err error
	if path := p.parts[0].Path; len(p.parts) == 1 && table.IsParquet(path) {
		relation, _, err = table.FromParquet(ctx, loader.Conn, path)
		relation, p.summary = "(FROM "+relation+")", &table.Summary{Columns: map[string]table.ColumnInfo{}}
	} else {
		staged := p.Table
		if len(p.parts) > 1 {
			staged.FileColumn = fileColumn
		}
		loader.Warehouse.Tables[p.section()] = staged
		p.summary, err = loader.Stage(ctx, p.section(), into)
	}
	if err != nil {
		return nil, err
	}
	p.DateOrder, p.DecimalMark = cmp.Or(p.DateOrder, p.summary.DateOrder), cmp.Or(p.DecimalMark, p.summary.DecimalMark)
	if u := p.Unpivot; u != nil {
		p.summary.Columns[u.Period] = table.ColumnInfo{Grain: p.parts[0].Grain}
	}
	m, file, err := scratch{loader.Conn}.sample(ctx, p, relation)
	if err != nil {
		return nil, err
	}
	for _, c := range m.columns {
		if p.old != nil || !c.isCurrency() || c.filled == 0 || !m.hasMoney() {
			continue
		}
		if several, err := m.hasSeveral(ctx, c); err != nil {
			return nil, err
		} else if !several {
			p.SingleCurrency = append(p.SingleCurrency, c.Name)
		}
	}
	document := m.findDocument(file)
	if err := d.decideOverlap(ctx, m, document, file); err != nil || document == nil || p.old != nil {
		return m, err
	}
	return m, d.findParent(ctx, m, document, file)
}

// sample profiles a plan's rows and finds their key. The column file is nil unless they come from several.
func (s scratch) sample(ctx context.Context, p *plan, relation string) (m *semanticModel, file *column, err error) {
	empty, err := s.Query(ctx, "FROM "+relation+" LIMIT 0", 0)
	if err != nil {
		return nil, nil, err
	}
	profile, err := takeProfile(ctx, s, &schema.Table{Name: p.name, Columns: empty.Columns}, relation, p.summary.Columns)
	if err != nil {
		return nil, nil, err
	}
	file = profile.column(fileColumn)
	profile.columns = slices.DeleteFunc(profile.columns, func(c *column) bool { return c == file })
	m = &semanticModel{profile: profile, plan: p, entity: entityName(p.name.Table), time: profile.mainTime()}
	m.key, err = m.findKey(ctx, m.entity, file)
	return m, file, err
}

// studyOld loads the tables that the project has declared, so that new lines can look them up.
// It passes over one that fails, which the check that follows reports.
func (d *draft) studyOld(ctx context.Context, loader *table.Loader) (models []*semanticModel) {
	for i, old := range d.oldTables() {
		if !old.isDeclared {
			continue
		}
		p, into := &plan{Table: old.declared, name: old.name}, schema.Name{Schema: "main", Table: fmt.Sprint("old_", i)}
		loader.Warehouse.Tables[old.section] = old.declared
		if p.summary, _ = loader.Stage(ctx, old.section, into); p.summary == nil {
			continue
		}
		if m, _, err := (scratch{loader.Conn}).sample(ctx, p, sqlgen.DuckDB.Table(into)); err == nil {
			models = append(models, m)
		}
	}
	return models
}

func (p *profile) hasMoney() bool {
	return p.find(func(c *column) bool { return c.numbers != nil && !c.isLabel() && c.isMoney() }) != nil
}

// sqlOf lists the columns that are not nil.
func sqlOf(columns ...*column) string {
	var names []string
	for _, c := range columns {
		if c != nil {
			names = append(names, c.sql())
		}
	}
	return strings.Join(names, ", ")
}

func namesOf(columns []*column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// findLookups gives lines the date of their order, and the price of their product, where they have none.
func findLookups(ctx context.Context, all, targets []*semanticModel) error {
	entities := namer{}
	for _, m := range targets {
		entities[m.entity] = true
	}
	for _, m := range all {
		needsDate := m.time == nil
		needsPrice := m.find((*column).isQuantity) != nil && m.find(func(c *column) bool {
			return c.numbers != nil && (c.rank() >= rankAmount || c.id == "rate")
		}) == nil
		for _, other := range targets {
			from := m.referenceTo(other, entities)
			if from == nil || from.Kind() != other.key.Kind() || other.plan.Parent != nil ||
				len(other.plan.parts) > 1 && other.plan.Key == nil {
				continue
			}
			var wanted []*column
			if needsDate && other.time != nil && (from.isDocumentNumber() || documentWords.any(wordsIn(other.entity))) {
				wanted = append(wanted, other.time,
					other.find(func(c *column) bool { return c.says("currency") && c.Kind() == schema.Text }),
					other.find(func(c *column) bool { return c.says("status") && c.Kind() == schema.Text }))
			} else if needsPrice && from.is(productWords) {
				wanted = append(wanted, other.find(func(c *column) bool {
					return c.numbers != nil && c.is(priceWords) && !c.is(costWords)
				}))
			}
			if len(wanted) == 0 || wanted[0] == nil || m.column(wanted[0].Name) != nil {
				continue
			}
			values, unmatched, err := m.countMatches(ctx, from, other)
			if err != nil {
				return err
			} else if !isJoin(values, unmatched) {
				continue
			}
			needsDate, needsPrice = needsDate && wanted[0] != other.time, needsPrice && wanted[0] == other.time
			wanted = slices.DeleteFunc(wanted, func(c *column) bool { return c == nil || m.column(c.Name) != nil })
			m.plan.Lookups = append(m.plan.Lookups,
				config.Lookup{From: from.Name, Table: other.plan.section(), Key: other.key.Name, Columns: namesOf(wanted)})
		}
	}
	return nil
}

// needsSection is false for a Parquet file that is a table as it stands. With no section it is read in place.
func (d *draft) needsSection(p *plan) bool {
	path := p.parts[0].Path
	isLookedUp := slices.ContainsFunc(d.plans, func(other *plan) bool {
		return slices.ContainsFunc(other.Lookups, func(l config.Lookup) bool { return l.Table == p.section() })
	})
	return !table.IsParquet(path) || len(p.parts) > 1 || p.Parent != nil || p.Lookups != nil || isLookedUp ||
		filepath.Dir(path) != d.files || !strings.EqualFold(table.Stem(path), p.name.Table)
}
