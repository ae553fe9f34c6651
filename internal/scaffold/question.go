package scaffold

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/table"
)

// hear keeps the first question, which is the one to put if the run fails.
func (d *draft) hear(q table.Question) {
	if d.question == nil {
		d.question = &q
	}
}

// ask stops where the data cannot decide, and names the flags that do.
func (d *draft) ask(at problem.Place, cause string, choices ...table.Choice) error {
	d.question = &table.Question{Place: at, Cause: cause, Choices: choices}
	fixes := make([]string, len(choices))
	for i, choice := range choices {
		fixes[i] = choice.Meaning + " pass " + choice.Flag()
	}
	return at.Errorf("%s; %s", cause, strings.Join(fixes, ", and "))
}

// apply takes in an answer, and reports whether it changed anything.
func (o *Options) apply(c table.Choice) bool {
	before, r := *o, &o.Reading
	texts := map[string]*string{
		"encoding": &r.Encoding, "date_order": &r.DateOrder, "decimal_mark": &r.DecimalMark, "sheet": &r.Sheet,
		"combine": &o.Combine, "overlap": &o.Overlap,
	}
	lists := map[string]*[]string{
		"text_columns": &r.TextColumns, "skip_rows": &r.SkipRows, "keep_rows": &r.KeepRows,
		"per_order": &o.PerOrder, "per_line": &o.PerLine,
	}
	if text := texts[c.Key]; text != nil {
		*text = c.Value
	} else if list := lists[c.Key]; list != nil {
		*list = union(slices.Clone(*list), c.Value)
	} else if c.Key == "year" {
		o.Year, _ = strconv.Atoi(c.Value) // what is no number changes nothing
	}
	now := *o
	before.Ask, now.Ask = nil, nil
	return !reflect.DeepEqual(before, now)
}

func (o *Options) check() error {
	switch {
	case !slices.Contains([]string{"", "yes", "no"}, o.Combine):
		return problem.Errorf("unknown --combine %q; use yes or no", o.Combine)
	case !slices.Contains([]string{"", "newest", "all"}, o.Overlap):
		return problem.Errorf("unknown --overlap %q; use newest or all", o.Overlap)
	case o.Year != 0 && (o.Year < 1900 || o.Year > 2199):
		return problem.Errorf("%d is not a year; write it in full, as in --year 2026", o.Year)
	}
	return o.Reading.Check(func(string) problem.Place { return problem.Place{} })
}
