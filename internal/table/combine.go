package table

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// This file makes one table of several files or sheets, which it calls members.

// Summary says what reading a table's files showed.
type Summary struct {
	// Totals has the rows that were left out, by file.
	Totals map[string][]Total
	// Columns is by lower-case name. It lacks those of Parquet files.
	Columns map[string]ColumnInfo
	// DateOrder and DecimalMark are set where some column depended on them.
	DateOrder, DecimalMark string
}

// ColumnInfo is what a file says of a column, beyond its name and type.
type ColumnInfo struct {
	Header string
	// Unit is the currency sign or the percent sign of its numbers, and Grain the length of its periods.
	Unit, Grain string
}

// member is a file or a sheet of a table.
type member struct {
	*file
	// label is its value in the table's FileColumn.
	label   string
	columns []*column
	rows    int64
	// from is what reads it after FROM, and newest the latest date in it.
	from   string
	newest time.Time
}

// Stage creates a table of the rows of a section's files, with no parent taken out and nothing looked up.
func (l *Loader) Stage(ctx context.Context, section string, into schema.Name) (*Summary, error) {
	d := l.Warehouse.Tables[section]
	members, err := l.members(ctx, section)
	if err != nil {
		return nil, err
	}
	if l.staged == nil {
		l.staged, l.bad = map[string]string{}, map[string]map[string]problem.List{}
	}
	var bad *BadCells
	if l.Options.BadCells != nil {
		bad = new(*l.Options.BadCells)
		bad.Found = map[string]problem.List{}
		l.bad[section] = bad.Found
	}
	if err := inferTogether(ctx, members, bad); err != nil {
		return nil, err
	}
	if m := members[0]; len(members) == 1 && d.FileColumn == "" && !IsParquet(m.path) {
		err = m.create(ctx, l.Conn, into, m.columns, m.rows, l.Options.TempDir)
	} else {
		err = l.combine(ctx, section, members, into)
	}
	if err != nil {
		return nil, err
	}
	l.staged[section] = sqlgen.DuckDB.Table(into)
	return summarize(members), l.checkCurrencies(ctx, section)
}

// checkCurrencies refuses a second currency in a table whose model would add it to the first.
func (l *Loader) checkCurrencies(ctx context.Context, section string) error {
	for _, name := range l.Warehouse.Tables[section].SingleCurrency {
		if _, err := l.columnsOf(ctx, section, l.staged[section], name); err != nil {
			return err
		}
		several := false
		err := l.Conn.QueryRowContext(ctx, fmt.Sprintf("SELECT count(DISTINCT upper(CAST(%s AS VARCHAR))) > 1 FROM %s",
			sqlgen.DuckDB.Ident(name), l.staged[section])).Scan(&several)
		if err != nil {
			return err
		} else if several {
			return sectionError(section, "%s now has a second currency, which its model would add to the first; "+
				"run cairn init on these files in an empty folder, and take its model and its section", name)
		}
	}
	return nil
}

// members opens and profiles a section's files.
func (l *Loader) members(ctx context.Context, section string) (members []*member, err error) {
	d := l.Warehouse.Tables[section]
	paths, _ := FindFiles(l.Warehouse.Files, d.Files)
	if len(paths) == 0 {
		return nil, sectionError(section, "no file fits %s; restore its files, or correct the pattern",
			problem.Few(d.Files, 3))
	}
	stems := map[string]int{}
	for _, path := range paths {
		stems[Stem(path)]++
	}
	for _, path := range paths {
		files, err := l.open(ctx, path, d)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			m := &member{file: f, label: Stem(path)}
			switch {
			case len(files) > 1 && len(paths) > 1:
				m.label += " " + f.sheet
			case len(files) > 1:
				m.label = f.sheet
			case stems[m.label] > 1:
				m.label = filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path))
			}
			members = append(members, m)
		}
	}
	if err := checkShapes(section, members); err != nil {
		return nil, err
	}
	for _, m := range members {
		if IsParquet(m.path) {
			m.from, _, err = FromParquet(ctx, l.Conn, m.path)
		} else {
			m.columns, m.rows, err = m.profile(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

// open returns the tables that a declaration takes from one file: one, or one for each sheet.
func (l *Loader) open(ctx context.Context, path string, d config.Table) ([]*file, error) {
	o := l.Options
	o.Reading = l.Warehouse.With(d.Reading)
	if extension(path) != ".xlsx" {
		f := newFile(path, o, d)
		return []*file{f}, f.open(ctx)
	}
	if o.Reading.Sheet != "" && d.Sheets == nil {
		d.Sheets = []string{o.Reading.Sheet}
	}
	fits := Matcher(d.Sheets...)
	sheets := o.Workbooks[path]
	if d.Sheets != nil {
		sheets = slices.DeleteFunc(slices.Clone(sheets), func(s *worksheet) bool { return !fits(s.name) })
	}
	if len(sheets) == 0 {
		var err error
		if sheets, err = newFile(path, o, d).readWorkbook(ctx, fits); err != nil {
			return nil, err
		}
	}
	if len(sheets) != 1 && (len(sheets) == 0 || !fits(sheets[0].name)) {
		return nil, problem.Place{File: path}.Errorf("has %d sheets with a table, and none that its section in %s names; "+
			"correct sheets there",
			len(sheets), config.FileName)
	}
	var files []*file
	for _, sheet := range sheets {
		f := newFile(path, o, d)
		if err := f.useSheet(sheet); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

func (m *member) has(name string) bool {
	return slices.ContainsFunc(columnNames(m.shape.header), func(n string) bool { return strings.EqualFold(n, name) })
}

func (m *member) hasValues() bool {
	return IsParquet(m.path) || slices.ContainsFunc(m.columns, func(c *column) bool { return c.filled() > 0 })
}

// checkShapes allows a member to lack some of the widest one's columns, as exports gain columns over time.
// A column that was renamed would leave half of each total out.
func checkShapes(section string, members []*member) error {
	widest := slices.MaxFunc(members, func(a, b *member) int {
		return cmp.Compare(Row{Cells: a.shape.header}.filled(), Row{Cells: b.shape.header}.filled())
	})
	for _, m := range members {
		if !SameShape(m.shape.header, widest.shape.header) {
			return m.at(m.header.Line).Errorf("has other columns than %s (%s), yet both fit the files of the table %s; "+
				"name the columns alike, move the file away, or narrow the pattern in %s",
				filepath.Base(widest.path), problem.Few(slices.Concat(lacking(m.shape.header, widest.shape.header),
					lacking(widest.shape.header, m.shape.header)), 4), section, config.FileName)
		}
	}
	return nil
}

// lacking returns the columns that one header names and the other does not.
func lacking(header, other []string) (names []string) {
	has := map[string]bool{}
	for _, name := range other {
		has[strings.ToLower(ColumnName(name))] = true
	}
	for _, name := range header {
		if name != "" && !has[strings.ToLower(ColumnName(name))] {
			names = append(names, name)
		}
	}
	return names
}

// SameShape reports whether files with these headers can be one table: one has all the columns of the other,
// and at most half as many again.
func SameShape(a, b []string) bool {
	onlyA, onlyB := len(lacking(a, b)), len(lacking(b, a))
	return min(onlyA, onlyB) == 0 && 2*(onlyA+onlyB) <= min(len(a), len(b))
}

// inferTogether gives a column one type in all members. A member that leaves a convention open follows the others.
func inferTogether(ctx context.Context, members []*member, bad *BadCells) (err error) {
	var all []*column
	for _, m := range members {
		all = append(all, m.columns...)
	}
	shown := conventionsOf(all)
	for _, m := range members {
		if m.columns, err = m.setAside(ctx, m.columns, bad, shown); err != nil {
			return err
		}
		if err := m.inferTypes(m.columns, shown); err != nil {
			return err
		}
	}
	return reconcileTypes(members)
}

// reconcileTypes refuses a column that members fill in ways that cannot be one type. Codes may be text in one only.
func reconcileTypes(members []*member) error {
	var asText []*column
	type place struct {
		*member
		*column
	}
	byName := map[string][]place{}
	for i, m := range members {
		for _, c := range m.columns {
			if key := strings.ToLower(c.name); c.filled() > 0 {
				byName[key] = append(byName[key], place{m, c})
			}
			if i > 0 || !c.kind.IsNumber() || c.code {
				continue
			}
			if j := slices.IndexFunc(members, func(other *member) bool { return !other.has(c.name) }); j >= 0 &&
				m.shape.header[slices.Index(m.columns, c)] != "" {
				return members[j].at(members[j].header.Line).Errorf("lacks the column %s of %s, so its total would be short; "+
					"export it with that column, or add the column and leave it empty", c.name, filepath.Base(m.path))
			}
		}
	}
	for _, m := range members {
		for _, c := range m.columns {
			places := byName[strings.ToLower(c.name)]
			c.typedElsewhere = c.filled() == 0 && len(places) > 0
			for _, other := range places {
				switch o := other.column; {
				case c.filled() == 0:
				case c.unit != "" && o.unit != "" && c.unit != o.unit:
					return m.at(c.withUnit.line).Errorf("%s in %s has another unit than %s in %s; "+
						"give each currency a table of its own",
						c.withUnit, c.name, o.withUnit, filepath.Base(other.path))
				case c.kind == o.kind, c.kind.IsNumber() && o.kind.IsNumber(), c.kind.IsTime() && o.kind.IsTime():
				case c.kind == schema.Text && c.strays > 0 && o.kind.IsTime():
					return m.strayError(c, "date", c.stray)
				case c.kind == schema.Text && c.strays > 0 && o.kind.IsNumber() && !c.code &&
					(o.kind != schema.Integer || !c.lettered):
					return m.strayError(c, "number", c.stray)
				case c.kind != schema.Text && o.kind != schema.Text:
					return m.at(m.header.Line).Errorf("has another kind of value in %s than %s has; export them alike",
						c.name, filepath.Base(other.path))
				default:
					asText = append(asText, c)
				}
			}
		}
	}
	for _, c := range asText {
		c.kind = schema.Text
	}
	return nil
}

// combine creates the table of several members. Of a record that several of them hold, it takes the newest.
func (l *Loader) combine(ctx context.Context, section string, members []*member, into schema.Name) error {
	d := l.Warehouse.Tables[section]
	if slices.ContainsFunc(members, (*member).hasValues) {
		members = slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return !m.hasValues() })
	}
	isMerged := len(d.Key) > 0 && len(members) > 1
	for _, m := range members {
		if m.from == "" {
			name := l.temporaryName()
			if err := m.create(ctx, l.Conn, name, m.columns, m.rows, l.Options.TempDir); err != nil {
				return err
			}
			m.from = name.Table
			defer l.exec(ctx, "DROP TABLE %s", name.Table) //nolint:errcheck // it only frees memory sooner
		}
	}
	if isMerged {
		if err := l.sortByAge(ctx, section, members); err != nil {
			return err
		}
	}
	var selects []string
	for i, m := range members {
		columns := []string{"*"}
		if d.FileColumn != "" {
			label, err := m.labelValue()
			if err != nil {
				return err
			}
			columns = append(columns, label+" AS "+sqlgen.DuckDB.Ident(d.FileColumn))
		}
		if isMerged {
			columns = append(columns, fmt.Sprint(i, " AS cairn_member, row_number() OVER () AS cairn_row"))
		}
		selects = append(selects, "SELECT "+list(columns)+" FROM "+m.from)
	}
	query := unionAll(selects)
	if isMerged {
		t, err := l.columnsOf(ctx, section, "("+query+")", d.Key...)
		if err != nil {
			return err
		}
		whole := each("%s", slices.DeleteFunc(t.ColumnNames(), func(name string) bool {
			return name == d.FileColumn || name == "cairn_member" || name == "cairn_row"
		}))
		key := list(whole)
		if d.Key[0] != "*" { // a row with no id is told by all that it holds
			key = fmt.Sprintf("%s, CASE WHEN %s IS NULL THEN hash(%s) END", list(each("%s", d.Key)),
				sqlgen.DuckDB.Ident(d.Key[0]), key)
		}
		// The nth repeat within one member matches the nth in another, so real repeats stay.
		query = fmt.Sprintf(`SELECT * EXCLUDE (cairn_member, cairn_row, cairn_repeat) FROM (
			SELECT *, row_number() OVER (PARTITION BY cairn_member, %s ORDER BY cairn_row) AS cairn_repeat FROM (%s)
		) QUALIFY cairn_member = max(cairn_member) OVER (PARTITION BY %[1]s, cairn_repeat)`, key, query)
	}
	return l.exec(ctx, "%s AS %s", createTable(into), query)
}

// unionAll joins SELECTs in halves, since DuckDB bounds how deep a query may nest.
func unionAll(selects []string) string {
	if half := len(selects) / 2; half > 0 {
		return "(" + unionAll(selects[:half]) + ") UNION ALL BY NAME (" + unionAll(selects[half:]) + ")"
	}
	return selects[0]
}

// labelValue writes the member's value in the FileColumn, which is the period in its name if that is a date column.
func (m *member) labelValue() (string, error) {
	if !slices.Contains(m.declared.DateColumns, m.declared.FileColumn) {
		return sqlgen.DuckDB.Literal(m.label), nil
	}
	date, _ := PeriodIn(m.label)
	if date == "" {
		return "", m.at(0).Errorf("has no month in its name, which is all that dates its rows; " +
			"rename it, as in sales 2026-03.csv")
	}
	return "DATE " + sqlgen.DuckDB.Literal(date), nil
}

// sortByAge puts the newest download last. The dates inside a file tell, since copying a file changes its own.
func (l *Loader) sortByAge(ctx context.Context, section string, members []*member) error {
	saved := map[*member]time.Time{}
	for _, m := range members {
		t, err := l.columnsOf(ctx, section, m.from)
		if err != nil {
			return err
		}
		latest := []string{"TIMESTAMP '0001-01-01'"}
		for _, c := range t.Columns {
			if c.Kind().IsTime() {
				latest = append(latest, "CAST(max("+sqlgen.DuckDB.Ident(c.Name)+") AS TIMESTAMP)")
			}
		}
		if err := l.Conn.QueryRowContext(ctx, "SELECT greatest("+list(latest)+") FROM "+m.from).Scan(&m.newest); err != nil {
			return err
		}
		if info, err := os.Stat(m.path); err == nil {
			saved[m] = info.ModTime()
		}
	}
	slices.SortStableFunc(members, func(a, b *member) int {
		return cmp.Or(a.newest.Compare(b.newest), saved[a].Compare(saved[b]))
	})
	return nil
}

func summarize(members []*member) *Summary {
	s := &Summary{Totals: map[string][]Total{}, Columns: map[string]ColumnInfo{}}
	orders, marks := map[string]bool{}, map[string]bool{}
	for _, m := range members {
		if m.totals != nil {
			s.Totals[m.at(0).File] = m.totals
		}
		for i, c := range m.columns {
			known := s.Columns[strings.ToLower(c.name)]
			s.Columns[strings.ToLower(c.name)] = ColumnInfo{m.shape.header[i], cmp.Or(known.Unit, c.unit),
				cmp.Or(known.Grain, c.grain)}
			if c.kind.IsTime() && !c.yearFirst && c.dates.dependsOnConvention() {
				orders[[]string{"dmy", "mdy"}[c.convention]] = true
			} else if c.kind.IsNumber() && c.numbers.dependsOnConvention() && m.separator != 0 &&
				(c.formatted[c.convention] || m.separator != ',') {
				marks[[]string{".", ","}[c.convention]] = true
			}
		}
	}
	for order := range orders {
		s.DateOrder = map[bool]string{true: order}[len(orders) == 1]
	}
	for mark := range marks {
		s.DecimalMark = map[bool]string{true: mark}[len(marks) == 1]
	}
	return s
}
