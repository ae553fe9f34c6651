package diff

import (
	"slices"
	"strings"

	"cairn/internal/access"
	"cairn/internal/metrics/model"
)

// sight is all that one caller sees on one side. The zero value sees nothing.
type sight struct {
	grant *access.Grant
	scope *access.Scope
	// names holds what the caller sees, by kind.
	names map[string][]string
}

// The kinds of name in a sight, in the order of a report.
const (
	tables        = "tables"
	columns       = "columns"
	maskedColumns = "masked columns"
	metrics       = "metrics"
	dimensions    = "dimensions"
	// shownColumns are those whose values dimensions show. A dimension that is redefined can show another.
	shownColumns  = "columns through dimensions"
	products      = "products"
	productFields = "product fields"
	abilities     = "abilities"
	// later is what would be open to the caller if it were added to the data or the model.
	later = "what is added later"
)

var kinds = []string{
	tables, columns, maskedColumns, metrics, dimensions, shownColumns, products, productFields, abilities, later,
}

// see returns what a grant sees. A nil grant sees nothing.
func (s *side) see(grant *access.Grant) (sight, error) {
	v := sight{grant: grant, names: map[string][]string{}}
	if grant == nil {
		return v, nil
	}
	add := func(kind string, names ...string) { v.names[kind] = append(v.names[kind], names...) }
	var err error
	if s.Config.HasCatalog() {
		if v.names[products], v.names[productFields], err = s.Products(grant); err != nil {
			return v, err
		}
		for _, visibility := range grant.Catalog {
			add(later, "products marked "+strings.ToLower(visibility))
		}
	}
	if s.model == nil {
		return v, nil
	}
	if v.scope, err = grant.Scope(s.tables); err != nil {
		return v, err
	}
	for _, table := range v.scope.Tables {
		add(tables, table.Name.String())
		for _, column := range table.Columns {
			kind := columns
			if column.Mask != "" {
				kind = maskedColumns
			}
			add(kind, table.Name.String()+"."+column.Name)
		}
	}
	for _, schema := range grant.OpenSchemas() {
		add(later, "tables in "+schema)
	}
	add(metrics, s.metrics[grant.Role]...)
	view := model.NewView(s.model, s.tables, v.scope)
	for _, source := range s.model.Sources {
		for _, element := range source.Elements() {
			field, err := view.Own(source, element)
			if err != nil {
				continue
			}
			add(dimensions, elementName(source, element))
			for _, use := range field.Value.Reading.Columns {
				if !field.IsMasked() {
					add(shownColumns, use.Table.Name.String()+"."+use.Column.Name)
				}
			}
		}
	}
	if len(v.scope.Tables) > 0 {
		if grant.GuardedSQL {
			add(abilities, "cairn query --where")
		}
		if grant.GuardedSQL && s.Config.Metrics.SQL {
			add(abilities, "run_sql")
		}
		if !grant.LimitsMetrics {
			add(abilities, "metrics beyond a list")
		}
	}
	return v, nil
}

// elementName returns the name by which callers ask for a dimension or an entity, as in order__region.
func elementName(source *model.Source, element *model.Element) string {
	prefix := source.PrimaryEntity
	for _, kind := range []model.ElementType{model.Natural, model.Unique, model.Primary} {
		if i := slices.IndexFunc(source.Entities, func(e *model.Element) bool { return e.Type == kind }); i >= 0 {
			prefix = source.Entities[i].Name
		}
	}
	if element.IsEntity() || prefix == "" {
		return element.Name
	}
	return prefix + "__" + element.Name
}
