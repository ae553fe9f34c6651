package table

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"

	"cairn/internal/config"
)

const (
	// sampleRows is how many rows decide a declaration.
	sampleRows = 2000
	// maxPartsBytes is the largest file that is searched for several tables. Loading a larger one still refuses it.
	maxPartsBytes = 16 << 20
)

// Part is one table of a file, and how its first rows show that it must be read.
type Part struct {
	Path, Sheet string
	// Header names the columns that it has when it is read so.
	Header []string
	// Declaration has no files or sheets.
	Declaration config.Table
	// Dropped names the columns that Unpivot leaves out, and Grain is the length of its periods.
	Dropped []string
	Grain   string
	// NeedsYear is true if those are months, and the file names no year.
	NeedsYear bool
}

// Parts returns the tables of a file: one for each sheet, and for each table that stands below another.
func (l *Loader) Parts(ctx context.Context, path string, reading config.Reading) (parts []Part, err error) {
	o := l.Options
	o.Reading = l.Warehouse.With(reading)
	d := config.Table{Reading: reading}
	var sheets []*worksheet
	if extension(path) == ".xlsx" {
		if sheets, err = newFile(path, o, d).sheets(ctx); err != nil {
			return nil, err
		}
	}
	for i := range max(1, len(sheets)) {
		open := func(part int) (*file, error) {
			d.Part = part
			f := newFile(path, o, d)
			if sheets != nil {
				return f, f.useSheet(sheets[i])
			}
			return f, f.open(ctx)
		}
		whole, err := open(0)
		files := []*file{whole}
		if info, statErr := os.Stat(path); whole.framed && statErr == nil && info.Size() <= maxPartsBytes {
			if starts, _ := whole.findParts(); len(starts) > 1 { // loading reports a fault in the file
				files = make([]*file, len(starts))
				for n := range starts {
					if files[n], err = open(n + 1); err != nil {
						break
					}
				}
			}
		}
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			part, err := f.suggest(ctx)
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// suggest works out a declaration from the first rows.
func (f *file) suggest(ctx context.Context) (Part, error) {
	p := Part{Path: f.path, Sheet: f.sheet, Header: f.header.Cells, Declaration: f.declared}
	if !f.framed {
		return p, nil
	}
	all, err := f.firstRows(ctx, sampleRows)
	if err != nil {
		return p, err
	}
	t := f.newTally(all[:min(len(all), headRecords)])
	for _, row := range all {
		t.add(row)
	}
	_, _ = t.findTotals() // a doubt is raised when the whole file is read
	d, names := &p.Declaration, columnNames(f.header.Cells)
	var rows []Row
	headings := 0
	for i, row := range all {
		if e := t.entries[i]; e.class.heading && !e.total {
			headings++
		} else if !e.total && !e.presumed {
			rows = append(rows, row)
		}
	}
	if headings > 0 && len(t.summed) > 0 && t.entries[0].class.heading && (headings > 1 || len(all) > len(rows)+1) {
		d.HeadingColumn = unusedName(names, "section", "heading")
	}
	for i, name := range names {
		var cells []string
		for _, row := range rows {
			if !isMissing(row.Cells[i]) {
				cells = append(cells, row.Cells[i])
			}
		}
		if holdsPeriods(name, cells) {
			d.DateColumns = append(d.DateColumns, name)
		}
		d.LocalTimes = d.LocalTimes || slices.ContainsFunc(cells, func(cell string) bool {
			return offset.MatchString(cell) && isDate(cell)
		})
	}
	for _, i := range outlineColumns(f.header.Cells, rows) {
		d.FillDown = append(d.FillDown, names[i])
	}
	f.suggestUnpivot(&p, rows)
	return p, nil
}

var offset = regexp.MustCompile(`:\d\d.*[+-]\d\d?(:?\d\d)?$`)

func unusedName(names []string, choices ...string) string {
	for _, choice := range choices {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, choice) }) {
			return choice
		}
	}
	return unusedName(names, choices[0]+"_2")
}

// holdsPeriods reports whether a column must be declared to hold dates. Digits alone could be a quantity or a code,
// so it takes a date's name, or enough of them that are all dates.
func holdsPeriods(name string, cells []string) bool {
	named := namesDate(name)
	grains := map[string]int{}
	for _, cell := range cells {
		date, grain := expandPeriod(cell)
		if isDigits(cell) && (!named && (grain != Day || strings.HasSuffix(date, "Z") || len(cells) < 5) || IsCode(name)) {
			grain = ""
		}
		grains[grain]++
	}
	most := max(grains[Day], grains[Month], grains[Quarter])
	return most > 0 && 4*(len(cells)-most) <= most && (named || !IsCode(name))
}

// outlineColumns finds the columns on the left that are written only where their value changes, as in a pivot table.
func outlineColumns(header []string, rows []Row) (columns []int) {
	if len(rows) < 3 || len(header) < 2 {
		return nil
	}
	seen, blank, keepsDate := map[string]bool{}, 0, false
	for _, row := range rows {
		switch first := row.Cells[0]; {
		case first == "":
			blank++
			keepsDate = keepsDate || slices.ContainsFunc(row.Cells, isDate)
		case seen[first] || isNumber(first) && !IsCode(header[0]) && !namesDate(header[0]):
			return nil
		}
		seen[row.Cells[0]] = true
	}
	// A row that has a date of its own, and no id, is a record that lacks one.
	if rows[0].Cells[0] == "" || blank < 2 || 5*blank < len(rows) || len(seen) < 3 || keepsDate && IsCode(header[0]) {
		return nil
	}
	for i := range header {
		follows := !slices.ContainsFunc(rows, func(row Row) bool {
			cell := row.Cells[i]
			return (cell == "") != (row.Cells[0] == "") || i > 0 && isNumber(cell) && !IsCode(header[i])
		})
		if follows {
			columns = append(columns, i)
		}
	}
	return columns
}

// suggestUnpivot turns columns into rows where two or more are named after periods, and hold numbers.
func (f *file) suggestUnpivot(p *Part, rows []Row) {
	header, names := f.header.Cells, columnNames(f.header.Cells)
	periods, measures, grain := periodsOf(header, 0)
	holdsNumbers := func(i int) (some, only bool) {
		numbers, others := 0, 0
		for _, row := range rows {
			if isNumber(row.Cells[i]) {
				numbers++
			} else if !isMissing(row.Cells[i]) {
				others++
			}
		}
		return numbers > others, others == 0
	}
	isPeriod := map[int]bool{}
	for _, period := range periods {
		for _, i := range period.byMeasure {
			if some, only := holdsNumbers(i); !some && !only {
				return
			}
			isPeriod[i] = true
		}
	}
	if len(periods) < 2 || len(isPeriod) < 2*len(measures) {
		return
	}
	u := &config.Unpivot{Keep: []string{}}
	for i, name := range names {
		switch some, only := holdsNumbers(i); {
		case isPeriod[i], header[i] == "" && !some && only:
		case (some || only) && !IsCode(name) && (i > 0 || !some || kindOfLabel(header[i]) != noLabel || isSummary(name)):
			p.Dropped = append(p.Dropped, name)
		default:
			u.Keep = append(u.Keep, name)
		}
	}
	if heading := p.Declaration.HeadingColumn; heading != "" {
		u.Keep = append(u.Keep, heading)
	}
	u.Period = unusedName(u.Keep, map[bool]string{true: "date", false: grain}[grain == Day], "period")
	u.Value = unusedName(u.Keep, "amount", "value")
	if strings.HasPrefix(periods[0].date, "0") && grain != Day {
		p.NeedsYear = f.namedYear() == 0
	}
	p.Declaration.Unpivot, p.Grain = u, grain
	p.Header = slices.Concat(u.Keep, []string{u.Period}, measures)
}

var yearPattern = regexp.MustCompile(`(?:^|\D)((?:19|20)\d\d)(?:\D|$)`)

// namedYear returns the year above the months, or the one year that the titles, the sheet's name or the file's name
// hold, or else 0.
func (f *file) namedYear() int {
	head, _ := f.head() // it was read before
	var titles []string
	for _, record := range head {
		if record.Line <= f.header.Line {
			titles = append(titles, record.Cells...)
		}
		if first, _ := record.first(); record.Line == f.header.Line-1 && record.Cells[0] == "" && small(first, 4) >= 1900 {
			return small(first, 4) // it stands above its first month
		}
	}
	for _, text := range []string{f.sheet, strings.Join(titles, "  "), Stem(f.path)} {
		years := map[int]bool{}
		for _, found := range yearPattern.FindAllStringSubmatch(text, -1) {
			years[small(found[1], 4)] = true
		}
		for year := range years {
			if len(years) == 1 {
				return year
			}
		}
	}
	return 0
}

// PeriodIn returns the first day of the month, quarter or year in a file's name, and which of these it is.
// A name that holds other numbers too, such as the day of a download, gives nothing.
func PeriodIn(name string) (date, grain string) {
	if p, rest, ok := findPeriod(name); ok && p.year > 0 && !hasDigit(rest) && !isSummary(rest) {
		return p.String(), p.grain
	}
	return "", ""
}
