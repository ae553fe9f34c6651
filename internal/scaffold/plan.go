package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/table"
)

// This file decides which files make which table.

// plan is a table's section of cairn.toml, while it is being worked out.
type plan struct {
	config.Table
	name  schema.Name
	parts []table.Part
	// isSeries is true when the names of its files and sheets differ only in their periods.
	isSeries bool
	// old is the table that the project has already for the first of the parts, if any.
	old *oldTable

	summary *table.Summary
	// repeated counts the rows whose record another file has too.
	repeated int64
}

// section is the name under which cairn.toml declares the table.
func (p *plan) section() string { return strings.TrimPrefix(p.name.String(), "main.") }

// planOf finds the plan that makes a table.
func (d *draft) planOf(name schema.Name) (p *plan, isParent bool) {
	for _, p := range d.plans {
		if name.Matches(p.name) || p.Parent != nil && name.Matches(config.TableName(p.Parent.Table)) {
			return p, !name.Matches(p.name)
		}
	}
	return nil, false
}

var nameToken = regexp.MustCompile(`(?i)(?:q|w|fy)\d+\b|\pL+|\d+|[^\pL\d]+`)

// template replaces the parts of a name that change from one download to the next: "sales_2026_03 (1)" gives
// "sales{period}". Every template ends so, since a browser may add a mark to any name.
func template(name string) string {
	var written, pending string
	changes := false
	for _, token := range nameToken.FindAllString(strings.ReplaceAll(name, "_", " _ "), -1) {
		token = strings.ReplaceAll(token, " _ ", "_")
		if table.IsPeriod(token) {
			pending += token
			changes = changes || strings.Trim(strings.ToLower(token), " _.,()-") != "" && !strings.EqualFold(token, "to")
			continue
		}
		if changes {
			pending = table.PeriodMark
		}
		written, pending, changes = written+pending+token, "", false
	}
	return written + table.PeriodMark
}

func withoutPeriods(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(template(name), table.PeriodMark, " "))
}

// series is equal for the parts whose names differ only in their periods.
func (d *draft) series(part table.Part, sheets int) string {
	sheet := ""
	if sheets > 1 {
		sheet = template(part.Sheet)
	}
	return strings.ToLower(fmt.Sprint(d.schemaOf(part.Path), "/", identifier(d.nameOf(part.Path)), "/", sheet, "/",
		part.Declaration.Part))
}

// schemaOf gives the files of a subfolder a schema, unless the subfolder is a period or holds one table's periods.
func (d *draft) schemaOf(path string) string {
	folder := filepath.Base(filepath.Dir(path))
	if !d.isFolder || filepath.Dir(path) == d.files || table.IsPeriod(folder) || table.IsPeriod(table.Stem(path)) {
		return "main"
	}
	if schema.ParseName(folder).Table != folder {
		return identifier(folder)
	}
	return folder
}

// nameOf is a file's name without its period or, if that leaves nothing, its folder's.
func (d *draft) nameOf(path string) string {
	dir := filepath.Dir(path)
	return cmp.Or(withoutPeriods(table.Stem(path)), withoutPeriods(filepath.Base(dir)),
		withoutPeriods(filepath.Base(filepath.Dir(dir))))
}

// groupFiles makes a plan for each table that the files hold.
func (d *draft) groupFiles(ctx context.Context, loader *table.Loader) error {
	sheets := map[string]int{}
	var keys []string
	add := func(path string, old *oldTable) error {
		parts, err := d.partsOf(ctx, loader, path, old)
		if err != nil {
			return err
		}
		for i, part := range parts {
			if i == 0 || part.Sheet != parts[i-1].Sheet {
				sheets[path]++
			}
		}
		for _, part := range parts {
			key, found := d.series(part, sheets[path]), false
			for i, p := range d.plans {
				if !found && old == nil && keys[i] == key && p.fits(part) {
					p.parts, found = append(p.parts, part), true
				}
			}
			if !found && (old == nil || old.holds(part)) {
				d.plans, keys = append(d.plans, &plan{parts: []table.Part{part}, isSeries: true, old: old}), append(keys, key)
			}
		}
		return nil
	}
	for _, old := range d.oldTables() {
		_ = add(old.files[0], old) // cairn check reports a fault in a table that was there before
	}
	for _, path := range d.paths {
		if err := add(path, nil); err != nil {
			return err
		}
	}
	if err := d.combine(); err != nil {
		return err
	}
	d.plans = slices.DeleteFunc(d.plans, func(p *plan) bool { return p.old != nil && len(p.parts) == 1 })
	names := d.takenTables()
	for _, p := range d.plans {
		if err := d.declare(p, sheets, names); err != nil {
			return err
		}
	}
	return nil
}

// partsOf reads a file with the options. The encoding is for the files that need one.
func (d *draft) partsOf(ctx context.Context, loader *table.Loader, path string, old *oldTable) ([]table.Part, error) {
	reading := d.options.Reading
	if old != nil {
		reading = old.declared.Reading
	} else if reading.Encoding != "" && hasUTF8(path) {
		reading.Encoding = "utf-8"
	}
	return loader.Parts(ctx, path, reading)
}

// hasUTF8 reports whether a file starts with more than ASCII, and all of that is UTF-8.
func hasUTF8(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // loading reports a failure
	start = start[:bytes.LastIndexByte(start, '\n')+1]
	return utf8.Valid(start) && utf8.RuneCount(start) < len(start)
}

func (p *plan) fits(part table.Part) bool {
	differs := func(own table.Part) bool {
		return !slices.Equal(own.Header, part.Header) && !table.SameShape(own.Header, part.Header)
	}
	return !slices.ContainsFunc(p.parts, differs) &&
		part.Declaration.Part == p.parts[0].Declaration.Part && table.IsParquet(part.Path) == table.IsParquet(p.parts[0].Path)
}

// words are those of the name that sets a plan apart: its sheet's, if it shares a workbook with the other.
func (p *plan) words(other *plan) []string {
	if p.parts[0].Path == other.parts[0].Path {
		return wordsIn(withoutPeriods(p.parts[0].Sheet))
	}
	return wordsIn(withoutPeriods(table.Stem(p.parts[0].Path)))
}

// combine joins the plans of one shape whose names differ, as sales_north and sales_south do.
func (d *draft) combine() error {
	for i := 0; i < len(d.plans); i++ {
		for j := i + 1; j < len(d.plans); j++ {
			a, b := d.plans[i], d.plans[j]
			if isOne, err := d.isOneTable(a, b); err != nil {
				return err
			} else if isOne {
				a.parts, a.isSeries = append(a.parts, b.parts...), false
				d.plans, j = slices.Delete(d.plans, j, j+1), j-1
			}
		}
	}
	return nil
}

// isOneTable decides by the names, or else asks. The data cannot tell two shops' sales from sales and refunds.
func (d *draft) isOneTable(a, b *plan) (bool, error) {
	first, second := a.parts[0], b.parts[0]
	isAlike := a.fits(second) && len(first.Header) == len(second.Header) && first.Declaration.Part == 0 &&
		d.schemaOf(first.Path) == d.schemaOf(second.Path)
	if !isAlike || b.old != nil || a.old != nil && first.Path == second.Path {
		return false, nil
	} else if d.options.Combine != "" {
		return d.options.Combine == "yes", nil
	}
	wordsA, wordsB := a.words(b), b.words(a)
	isShared := func(word string) bool { return slices.Contains(wordsA, word) && slices.Contains(wordsB, word) }
	sharesWord := slices.ContainsFunc(wordsA, func(word string) bool { return isShared(word) && !fileWords[word] })
	hasAmounts := first.Declaration.Unpivot != nil || slices.ContainsFunc(first.Header, func(name string) bool {
		return (&column{words: wordsIn(name)}).hasMeasureName()
	})
	const tellingWidth = 5 // so many columns are not alike by chance
	switch {
	case contrastWords.any(slices.DeleteFunc(slices.Concat(wordsA, wordsB), isShared)), !hasAmounts && !sharesWord:
		return false, nil
	case a.old == nil && (sharesWord || len(first.Header) >= tellingWidth):
		return true, nil
	}
	return false, d.ask(problem.Place{File: second.Path},
		fmt.Sprintf("%s has the same columns as %s, and the names do not tell whether they are one table",
			describePart(second), describePart(first)),
		table.Choice{Meaning: "to add them up", Key: "combine", Value: "yes"},
		table.Choice{Meaning: "to keep them apart", Key: "combine", Value: "no"})
}

func describePart(part table.Part) string {
	if part.Sheet != "" {
		return filepath.Base(part.Path) + "[" + part.Sheet + "]"
	}
	return filepath.Base(part.Path)
}

// declare fills in a plan's name and section from its parts.
func (d *draft) declare(p *plan, sheets map[string]int, names namer) error {
	first := p.parts[0]
	p.Table = first.Declaration
	p.Sheet = ""
	var covered []string
	for _, part := range p.parts {
		own := part.Declaration
		if own.Encoding != p.Encoding {
			return problem.Place{File: part.Path}.Errorf("is not in the same encoding as %s; save both as UTF-8",
				filepath.Base(first.Path))
		}
		p.DateColumns, p.LocalTimes = union(p.DateColumns, own.DateColumns...), p.LocalTimes || own.LocalTimes
		if p.FillDown == nil {
			p.FillDown = own.FillDown
		}
		if sheets[part.Path] > 1 || d.options.Reading.Sheet != "" && part.Sheet != "" {
			p.Sheets = union(p.Sheets, d.sheetPattern(p, part))
		}
		if !slices.Contains(covered, part.Path) {
			p.Files = union(p.Files, d.filePattern(p, part.Path))
			covered, _ = table.FindFiles(d.files, p.Files[len(p.Files)-1:])
		}
	}
	if i := slices.IndexFunc(p.parts, func(part table.Part) bool { return part.NeedsYear }); i >= 0 {
		const cause = "has a column for each month, and names no year"
		switch at := (problem.Place{File: p.parts[i].Path}); {
		case len(p.parts) > 1 && d.options.Year == 0:
			return at.Errorf("%s; put it in the file's name, or if all files are of one year, pass --year YEAR", cause)
		case d.options.Year == 0:
			return d.ask(at, cause, table.Choice{Meaning: "to give the year of its first month", Key: "year"})
		}
	}
	if p.Unpivot != nil && d.options.Year != 0 { // a later file would be of another year
		p.Unpivot.Year, p.Files = d.options.Year, nil
		for _, part := range p.parts {
			p.Files = union(p.Files, d.inFiles(part.Path))
		}
	}
	if p.old != nil {
		p.name = p.old.name
		p.old.keepShape(p)
		return nil
	}
	schemaName := d.schemaOf(first.Path)
	var choices []string
	for _, name := range d.namesFor(p, sheets[first.Path]) {
		choices = append(choices, strings.ToLower(schemaName)+"."+identifier(name))
	}
	_, name, _ := strings.Cut(names.take(choices...), ".")
	p.name = schema.Name{Schema: schemaName, Table: name}
	return nil
}

// numberedWord ends a name such as ga4, whose digit is no period.
var numberedWord = regexp.MustCompile(`\pL\d$`)

// namesFor lists what a plan's table could be called, the best first.
func (d *draft) namesFor(p *plan, sheets int) (names []string) {
	first := p.parts[0]
	file, stem := d.nameOf(first.Path), table.Stem(first.Path)
	if len(p.parts) == 1 && numberedWord.MatchString(stem) {
		file = stem
	}
	if !p.isSeries {
		common := table.Words(file)
		for _, part := range p.parts {
			common = slices.DeleteFunc(common, func(word string) bool {
				return !slices.Contains(table.Words(d.nameOf(part.Path)), word)
			})
		}
		return []string{cmp.Or(strings.Join(common, "_"), "records")}
	}
	if sheet := withoutPeriods(first.Sheet); sheets > 1 && sheet != "" && !strings.EqualFold(sheet, "sheet") {
		names, file = append(names, sheet), file+"_"+sheet
	}
	if p.Part > 0 {
		return []string{fmt.Sprint(file, "_", p.Part)}
	}
	return append(names, file, stem)
}

func union(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// filePattern fits a file and its later downloads, unless it would take in a file that is not the table's.
func (d *draft) filePattern(p *plan, path string) string {
	dir := filepath.Dir(path)
	if d.isFolder && dir != d.files && table.IsPeriod(filepath.Base(dir)) {
		dir = filepath.Join(d.files, table.PeriodMark)
	}
	pattern := filepath.Join(dir, template(table.Stem(path))+filepath.Ext(path))
	fitting, _ := table.FindFiles("", []string{pattern})
	if !slices.Contains(fitting, path) {
		return d.inFiles(path)
	}
	for _, other := range fitting {
		if !slices.ContainsFunc(p.parts, func(part table.Part) bool { return part.Path == other }) {
			return d.inFiles(path)
		}
	}
	return d.inFiles(pattern)
}

// sheetPattern is filePattern for a sheet.
func (d *draft) sheetPattern(p *plan, part table.Part) string {
	pattern := template(part.Sheet)
	fits := table.Matcher(pattern)
	for _, other := range d.plans {
		if other != p && slices.ContainsFunc(other.parts, func(o table.Part) bool {
			return o.Path == part.Path && o.Sheet != part.Sheet && fits(o.Sheet)
		}) {
			return part.Sheet
		}
	}
	if pattern == part.Sheet+table.PeriodMark || d.options.Reading.Sheet != "" { // a copy of a sheet is no new period
		return part.Sheet
	}
	return pattern
}

// inFiles writes a path as a section's files take it.
func (d *draft) inFiles(path string) string {
	if inside, err := filepath.Rel(d.files, path); err == nil &&
		(filepath.IsLocal(inside) || d.relative(path) != path && d.relative(d.files) != d.files) {
		return filepath.ToSlash(inside)
	}
	return path
}
