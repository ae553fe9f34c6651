package table

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// Loader makes a warehouse's declared tables on one connection. It reads each file once, however many tables use it.
// Its temporary tables go with the connection.
type Loader struct {
	Conn      *sql.Conn
	Warehouse config.Warehouse
	// The Reading of Options is not used: that of Warehouse is.
	Options Options

	// staged has, for each section that was read, the relation that holds its rows.
	staged map[string]string
	// bad has, for each section, the problems of the columns whose bad cells were set aside.
	bad       map[string]map[string]problem.List
	temporary int
}

// Load creates a table that List returned, in a schema that exists. Its errors are like those of the function Load.
func (l *Loader) Load(ctx context.Context, name schema.Name) error {
	section, isParent, _ := sectionOf(l.Warehouse, name)
	d := l.Warehouse.Tables[section]
	defer l.addBad(section)
	if _, isRead := l.staged[section]; !isRead && d.Parent == nil && d.Lookups == nil {
		_, err := l.Stage(ctx, section, name)
		return err
	}
	query, err := l.query(ctx, section, isParent)
	if err == nil && !isParent {
		query, err = l.withLookups(ctx, section, query)
	}
	if err != nil {
		return err
	}
	return l.exec(ctx, "CREATE TABLE %s AS %s", sqlgen.DuckDB.Table(name), query)
}

// addBad reports a section's bad cells to the caller, or those of some columns, and says whether there are any.
func (l *Loader) addBad(section string, columns ...string) (found bool) {
	for column, problems := range l.bad[section] {
		if columns == nil || slices.Contains(columns, column) {
			l.Options.BadCells.Found[column], found = problems, true
		}
	}
	return found
}

// badColumn names the column that marks a section's bad cells, if it has any.
func (l *Loader) badColumn(section string) []string {
	if len(l.bad[section]) == 0 {
		return nil
	}
	return []string{l.Options.BadCells.Column}
}

func (l *Loader) exec(ctx context.Context, format string, args ...any) error {
	_, err := l.Conn.ExecContext(ctx, fmt.Sprintf(format, args...))
	return err
}

func (l *Loader) temporaryName() schema.Name {
	l.temporary++
	return schema.Name{Schema: "temp", Table: fmt.Sprint("cairn_staged_", l.temporary)}
}

func createTable(name schema.Name) string {
	if name.Schema == "temp" && strings.HasPrefix(name.Table, "cairn_staged_") {
		return "CREATE TEMP TABLE " + name.Table
	}
	return "CREATE TABLE " + sqlgen.DuckDB.Table(name)
}

func sectionError(section, format string, args ...any) error {
	return problem.Place{File: config.FileName}.Errorf("the table %s: %s", section, fmt.Sprintf(format, args...))
}

// columnsOf lists a relation's columns, and checks that it has those that a section names.
func (l *Loader) columnsOf(ctx context.Context, section, relation string, wanted ...string) (*schema.Table, error) {
	rows, err := l.Conn.QueryContext(ctx, "SELECT column_name, column_type FROM (DESCRIBE FROM "+relation+")")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	t := &schema.Table{}
	for rows.Next() {
		var c schema.Column
		if err := rows.Scan(&c.Name, &c.Type); err != nil {
			return nil, err
		}
		t.Columns = append(t.Columns, c)
	}
	for _, name := range wanted {
		if _, ok := t.Column(name); !ok && name != "*" {
			return nil, sectionError(section, "there is no column %s; %s", name, problem.Suggest(name, t.ColumnNames()))
		}
	}
	return t, rows.Err()
}

// each writes some columns by a format, in which %[1]s is a column's name.
func each(format string, columns []string) []string {
	written := make([]string, len(columns))
	for i, column := range columns {
		written[i] = fmt.Sprintf(format, sqlgen.DuckDB.Ident(column))
	}
	return written
}

func list(items ...[]string) string { return strings.Join(slices.Concat(items...), ", ") }

// query returns the SELECT of a section's table, or of its parent.
func (l *Loader) query(ctx context.Context, section string, isParent bool) (string, error) {
	if _, isRead := l.staged[section]; !isRead {
		if _, err := l.Stage(ctx, section, l.temporaryName()); err != nil {
			return "", err
		}
	}
	rows, p := l.staged[section], l.Warehouse.Tables[section].Parent
	if p == nil {
		return "FROM " + rows, nil
	}
	parent, err := l.stageParent(ctx, section)
	if err != nil || isParent {
		return "FROM " + parent, err
	}
	columns := "line.*"
	if len(p.Amounts) > 0 {
		columns += " EXCLUDE (" + list(each("%s", p.Amounts)) + ")"
	}
	filled := list(each("coalesce(line.%[1]s, parent.%[1]s) AS %[1]s", p.Columns),
		each("parent.%[1]s AS %[1]s", l.badColumn(section)))
	if filled != "" {
		columns += " REPLACE (" + filled + ")"
	}
	return fmt.Sprintf("SELECT %s FROM %s AS line LEFT JOIN %s AS parent ON line.%[4]s = parent.%[4]s",
		columns, rows, parent, sqlgen.DuckDB.Ident(p.Key)), nil
}

// stageParent makes the table of a section's orders, and checks that no order has two values in a column.
// A line with no key is an order by itself.
func (l *Loader) stageParent(ctx context.Context, section string) (string, error) {
	rows, p := l.staged[section], l.Warehouse.Tables[section].Parent
	if relation, ok := l.staged[section+"\x00parent"]; ok {
		return relation, nil
	}
	columns, key := slices.Concat(p.Columns, p.Amounts), sqlgen.DuckDB.Ident(p.Key)
	if _, err := l.columnsOf(ctx, section, rows, append(columns, p.Key)...); err != nil {
		return "", err
	}
	differing := []string{"CASE WHEN false THEN 0"}
	for i, condition := range each("min(line.%[1]s) <> max(line.%[1]s)", columns) {
		differing = append(differing, fmt.Sprintf("WHEN %s THEN %d", condition, i))
	}
	name := l.temporaryName()
	err := l.exec(ctx, `%s AS SELECT %s, %s END AS cairn_differing FROM %s AS line
		GROUP BY line.%[5]s, CASE WHEN line.%[5]s IS NULL THEN rowid END`, createTable(name),
		list([]string{key}, each("max(%[1]s) AS %[1]s", columns),
			each("flatten(list(%[1]s)) AS %[1]s", l.badColumn(section))),
		strings.Join(differing, " "), rows, key)
	if err != nil {
		return "", err
	}
	var column sql.NullInt64
	var order sql.NullString
	err = l.Conn.QueryRowContext(ctx, fmt.Sprintf(
		"SELECT min(cairn_differing), arg_min(CAST(%s AS VARCHAR), cairn_differing) FROM %s",
		key, name.Table)).Scan(&column, &order)
	if err != nil {
		return "", err
	} else if column.Valid {
		return "", sectionError(section, "the lines with the %s %q differ in %s, which is declared to be their parent's; "+
			"correct the file, or take the column out of parent and out of the model of %s",
			p.Key, order.String, columns[column.Int64], p.Table)
	}
	relation := "(SELECT * EXCLUDE (cairn_differing) FROM " + name.Table + ")"
	l.staged[section+"\x00parent"] = relation
	return relation, nil
}

// withLookups adds to a SELECT the columns that its section takes from other tables.
func (l *Loader) withLookups(ctx context.Context, section, query string) (string, error) {
	hasBad := l.badColumn(section) != nil
	for _, lookup := range l.Warehouse.Tables[section].Lookups {
		otherSection, isParent, ok := sectionOf(l.Warehouse, config.TableName(lookup.Table))
		if !ok {
			return "", sectionError(section, "it looks up %s, which is not declared; give that table a section too",
				lookup.Table)
		}
		other, err := l.query(ctx, otherSection, isParent)
		if err != nil {
			return "", err
		}
		if _, err := l.columnsOf(ctx, section, "("+query+")", lookup.From); err != nil {
			return "", err
		}
		if _, err := l.columnsOf(ctx, lookup.Table, "("+other+")",
			slices.Concat(lookup.Columns, []string{lookup.Key})...); err != nil {
			return "", err
		}
		key, repeats := sqlgen.DuckDB.Ident(lookup.Key), false
		err = l.Conn.QueryRowContext(ctx, fmt.Sprintf("SELECT count(%s) > count(DISTINCT %[1]s) FROM (%s)",
			key, other)).Scan(&repeats)
		if err != nil {
			return "", err
		} else if repeats {
			return "", sectionError(section, "it looks up %s by %s, which repeats there; remove the repeated rows",
				lookup.Table, lookup.Key)
		}
		own := "own.*"
		if l.addBad(otherSection, lookup.Columns...) {
			if bad := l.badColumn(otherSection); hasBad {
				own += " REPLACE (" + list(each("list_concat(own.%[1]s, other.%[1]s) AS %[1]s", bad)) + ")"
			} else {
				own, hasBad = own+", "+list(each("other.%s", bad)), true
			}
		}
		query = fmt.Sprintf("SELECT %s, %s FROM (%s) AS own LEFT JOIN (%s) AS other ON CAST(own.%s AS VARCHAR) = CAST(other.%s AS VARCHAR)",
			own, list(each("other.%s", lookup.Columns)), query, other, sqlgen.DuckDB.Ident(lookup.From), key)
	}
	return query, nil
}
