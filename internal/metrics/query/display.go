package query

import (
	"cmp"
	"strings"

	"cairn/internal/calendar"
	"cairn/internal/metrics/formula"
	"cairn/internal/plaintext"
)

// Display is what a chart must know of a metric's column, beyond its values.
type Display struct {
	Unit
	// NoData is true when the requested dates lie outside the metric's data, and IsPartial when the data covers
	// only some of them. NoDataFrom labels the first grouped period that is not loaded yet, or is nil.
	NoData, IsPartial bool
	NoDataFrom        any
}

// Unit says how a value reads.
type Unit struct {
	Format, Currency string
	// Scale names the model's metric that the value is a part or a rolling form of, and so can share an axis with.
	Scale string
	// metric names the one metric that the value is an amount of, if there is one.
	metric string
}

// unitOfFormula works out a formula's unit from those of the metrics in it. In doubt it gives none.
func (b *binder) unitOfFormula(n *formula.Node, known map[*formula.Node]Unit) (unit Unit) {
	if unit, isKnown := known[n]; isKnown { // names that use each other would otherwise take exponential time
		return unit
	}
	defer func() { known[n] = unit }()
	if n.Kind <= formula.Quoted {
		name, comparison := b.splitComparison(n.Text)
		if root := b.defined.nodes[name]; root != nil {
			unit = b.unitOfFormula(root, known)
		} else if m, err := b.findCalled(name); m != nil && err == nil {
			unit = Unit{m.Format, m.Currency, m.Name, m.Name}
		}
		return unit.compared(comparison)
	}
	if len(n.Args) == 0 {
		return Unit{}
	}
	first, last := b.unitOfFormula(n.Args[0], known), b.unitOfFormula(n.Args[len(n.Args)-1], known)
	amount := Unit{Format: first.Format, Currency: first.Currency, metric: first.metric}
	isAlike := first.Format == last.Format && first.Currency == last.Currency
	switch {
	case n.Is("where", "rolling"), n.Is("/") && n.Args[0].Is("rolling") && n.Args[1].Kind == formula.Literal:
		return first
	case n.Is("rank", "ntile"):
		return Unit{Format: "rank"}
	case n.Is("pareto"), n.Is("/") && first.metric != "" && first.metric == last.metric:
		return Unit{Format: "percent"}
	case n.Is("-") && isAlike && first.Format == "percent":
		return Unit{Format: "points"}
	case n.Is("+", "-") && isAlike && first.Format != "rank",
		n.Is("/") && first.Format == "currency" && last.Format == "integer":
		return Unit{Format: first.Format, Currency: first.Currency}
	case n.Is("total", "running", "per", "sum", "min", "max", "avg", "median", "percentile", "abs", "negate"):
		return amount
	}
	return Unit{}
}

// compared is the unit of a comparison of a value.
func (u Unit) compared(comparison string) Unit {
	switch kind, _, _ := strings.Cut(comparison, "_"); {
	case kind == "share", kind == "growth":
		return Unit{Format: "percent"}
	case kind == "change" && u.Format == "percent":
		return Unit{Format: "points"}
	case kind == "change":
		u.Scale = ""
	}
	return u
}

// markCoverage records which of the requested dates none of a metric's tables has data for.
func (b *binder) markCoverage(o *Output, axis *timeAxis) {
	if len(axis.groups) > 0 {
		b.query.Groups[axis.groups[0]].Finest = axis.grain
	}
	readsEarlier := all(rowsOf(o.Value), func(rows *Rows) bool { return len(rows.Offsets) > 0 })
	if !axis.isOwn || readsEarlier || strings.HasPrefix(o.Comparison, "prior") {
		return
	}
	var covered calendar.Range
	for _, field := range axis.fields {
		dates := b.coverage(field.Value.Table, &field, axis.dates).Dates
		if covered.IsEmpty() {
			covered = dates
		}
		if !dates.IsEmpty() && dates.From.Before(covered.From) {
			covered.From = dates.From
		}
		if !dates.IsEmpty() && dates.To.After(covered.To) {
			covered.To = dates.To
		}
	}
	if covered.IsEmpty() {
		return
	}
	asked := axis.dates.Hull()
	hasLaterRows := len(axis.groups) > 0 && !b.query.Groups[axis.groups[0]].DataEnd.IsZero()
	if hasLaterRows || asked.HasEnd() && asked.To.After(covered.To) {
		if complete, isKnown := b.completeUntil(axis.fields); isKnown && complete.After(covered.To) {
			covered.To = complete // a sparse table's last zeros are real
		}
	}
	switch {
	case len(axis.dates.Within(calendar.Set{covered})) == 0:
		o.NoData = true
	case len(axis.groups) == 0:
		o.IsPartial = asked.HasEnd() && asked.To.After(covered.To) || asked.HasStart() && asked.From.Before(covered.From)
	case hasLaterRows && axis.periods[0].Part == "":
		o.NoDataFrom = b.label(axis.periods[0], axis.units[0].At(covered.To.Add(-1)).To)
	}
}

// title is a name as a note gives it: the label of a metric that the role may see, or else the name in words.
func (b *binder) title(name string) string {
	base, comparison := b.splitComparison(name)
	words := strings.Join(strings.FieldsFunc(base, func(r rune) bool { return r == '_' }), " ")
	if m, err := b.findCalled(base); m != nil && err == nil && b.defined.nodes[base] == nil {
		words = plaintext.Line(cmp.Or(m.Label, words))
	} else if base == MetricTime {
		words = "the metric's own date"
	}
	if comparison != "" {
		words += " (" + ComparisonLabels[comparison] + ")"
	}
	return words
}

// ComparisonLabels gives each comparison's suffix in words.
var ComparisonLabels = map[string]string{
	"prior_period": "prior period", "prior_year": "prior year", "share": "share",
	"change_pop": "change on prior period", "change_yoy": "change on prior year",
	"growth_pop": "growth on prior period", "growth_yoy": "growth on prior year",
}
