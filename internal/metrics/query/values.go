package query

import (
	"math/big"
	"slices"
	"strings"
	"time"

	"cairn/internal/filter"
	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

const (
	// FewValues is how many values are listed in full, in an error or a description.
	FewValues = 30
	// MaxValues is how many of a dimension's values are held. Past it, each value is looked up.
	MaxValues = 10_000
)

// ValueList holds values of one dimension that the role's rows have, in order.
type ValueList struct {
	Values []any
	// byText indexes the values by how they are shown, in lower case.
	byText    map[string][]any
	kind      schema.Kind
	isPartial bool
}

// NewValueList indexes some values. They are partial when the dimension has more.
func NewValueList(values []any, kind schema.Kind, isPartial bool) *ValueList {
	list := &ValueList{Values: values, byText: map[string][]any{}, kind: kind, isPartial: isPartial}
	for _, value := range values {
		if key := list.key(value); !slices.Contains(list.byText[key], value) {
			list.byText[key] = append(list.byText[key], value)
		}
	}
	return list
}

// key is the same for a value of the data and for each way in which a caller may spell it.
func (l *ValueList) key(value any) string {
	text := ValueText(value)
	if l.kind.IsNumber() && sqlgen.IsNumber(text) {
		if number, ok := new(big.Rat).SetString(text); ok {
			return number.RatString()
		}
	}
	return strings.ToLower(strings.TrimSpace(text))
}

// ValueText is how a value of a dimension is shown.
func ValueText(value any) string {
	if t, ok := value.(time.Time); ok {
		return strings.TrimSuffix(t.Format("2006-01-02T15:04:05.999999999"), "T00:00:00")
	}
	return plaintext.Value(filter.Text(value))
}

// valuesOf gives the rows that hold a column's values. Under a minimum group size they must lead to the people who
// hold each: from the column's own table if they can, or else from the one that reads it. It is nil if neither does.
func (r *Resolver) valuesOf(t target) *Rows {
	column := Column{Field: t.column.Field}
	o, person, err := r.listingOrigin(column.Value.Table.Source)
	if err == nil {
		column.Name, column.Path = column.Element.Name, nil
	} else if o, person, err = r.listingOrigin(t.origin.table.Source); err != nil {
		return nil
	}
	isText := column.Value.Column.Kind() == schema.Text && !column.isEnum()
	return withValue(&Rows{Table: o.table, Person: person, Groups: []Group{{"value", sqlgen.Slot(column), isText}}})
}

// withValue keeps a listing to the rows that have a value, and that pass some tests.
func withValue(listing *Rows, tests ...predicate) *Rows {
	rows, value := *listing, listing.Groups[0].Value
	rows.Filters = []Filter{{Condition: sqlgen.IsNotNull.Of(value)}}
	for _, test := range tests {
		rows.Filters = append(rows.Filters, Filter{Condition: test(value)})
	}
	return &rows
}

// ValuesOf gives the listing of one of a metric's dimensions, or nil where its values are not to be shown.
func (r *Resolver) ValuesOf(metric *model.Metric, c Column) *Rows {
	if c.IsTime() || c.Element.IsEntity() || c.IsMasked() {
		return nil
	}
	return r.valuesOf(target{r.unfold(metric).origins[0], c})
}
