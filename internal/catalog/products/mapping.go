package products

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unique"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// The native columns that describe a row rather than a product.
const (
	visibilityColumn = "visibility"
	variantOfColumn  = "variant_of"
)

const (
	// maxSpecNameLength bounds what every facet and specification repeats.
	maxSpecNameLength = 80
	// maxFields bounds the cells of one product, which are searched in turn.
	maxFields = 1000
)

// mapping is the sheet's native columns: those with a native name, and those that cairn.toml gives one.
type mapping struct {
	reader *reader
	// Each of these three is nil when the sheet lacks it.
	sku, visibility, variantOf column
	cells                      []mapped
	// served holds the columns that are cells of a product, and specs those of them that are specs. Either may be a
	// status too.
	served, specs map[int]bool
	// isPublished reports whether the status columns let a row be shown.
	isPublished func(row int) bool
	scratch     []byte
}

type mapped struct {
	target
	text column
}

// target is a native column's name, such as price@partner, taken apart.
type target struct{ field, visibility string }

func parseTarget(name string) (t target, isNative bool) {
	name = plaintext.Line(name)
	if at := strings.LastIndex(name, "@"); at >= 0 {
		// A blank visibility stays "@", which no role has, so that the slip opens nothing.
		name, t.visibility = strings.TrimSpace(name[:at]), cmp.Or(strings.ToLower(strings.TrimSpace(name[at+1:])), "@")
	}
	for _, prefix := range []string{Spec, "specs."} { // the second is how a JSON file's nested keys arrive
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) {
			t.field = specField(name[len(prefix):])
			return t, true
		}
	}
	t.field = strings.ReplaceAll(strings.ToLower(name), " ", "_")
	if t.field == SKU || t.field == visibilityColumn || t.field == variantOfColumn {
		return t, t.visibility == ""
	}
	return t, slices.Contains(Fields, t.field)
}

func specField(name string) string {
	return Spec + plaintext.Cut(strings.TrimSpace(name), maxSpecNameLength)
}

// mapping takes the native columns from among those that the importer has left.
// hasStatus says that the importer has read the column in which its shop marks drafts.
func (r *reader) mapping(hasStatus bool) *mapping {
	sources := r.configured()
	for i, header := range r.sheet.Header {
		t, isNative := parseTarget(header)
		earlier, isTaken := sources[t]
		switch {
		case r.used[i] || !isNative:
		case !isTaken:
			sources[t] = r.take(r.headers[i])
		case !r.isConfigured(t):
			r.problems.Addf(r.atHeader(), "the columns %q and %q mean the same; remove or rename one",
				r.sheet.Header[earlier], header)
		}
	}
	m := &mapping{reader: r, served: map[int]bool{}, specs: map[int]bool{}}
	// In the file's order, since the later of two overlays wins.
	for _, t := range slices.SortedFunc(maps.Keys(sources), func(a, b target) int {
		return cmp.Or(sources[a]-sources[b], strings.Compare(a.field, b.field),
			strings.Compare(a.visibility, b.visibility))
	}) {
		if sources[t] >= 0 {
			m.add(t, sources[t])
		}
	}
	for i, header := range r.headers {
		if m.visibility == nil && !r.used[i] && len(header) < 2*len(visibilityColumn) &&
			problem.Distance(header, visibilityColumn) <= 2 {
			r.problems.Addf(r.atHeader(), "the column %q would be ignored, and every product public; name it %s",
				r.sheet.Header[i], visibilityColumn)
		}
	}
	m.isPublished = r.readStatus(m, hasStatus)
	return m
}

// configured returns the index of the column for each name under [catalog.columns], or -1 for one that is left out.
func (r *reader) configured() map[target]int {
	sources := map[target]int{}
	for _, name := range slices.Sorted(maps.Keys(r.config.Catalog.Columns)) {
		at := r.config.File.At("catalog", "columns", name)
		header := r.config.Catalog.Columns[name]
		t, isNative := parseTarget(name)
		_, isRepeated := sources[t]
		sources[t] = -1
		if header != "" {
			sources[t] = r.take(headerKey(header))
		}
		switch {
		case !isNative:
			r.problems.Addf(at, `%s is no native column; to serve it as a spec write "spec:%[1]s", or else %s`, name,
				problem.Suggest(name, append([]string{visibilityColumn, variantOfColumn}, Fields...)))
		case isRepeated:
			r.problems.Addf(at, "%s is mapped twice; remove one", name)
		case header == "" && t.field == visibilityColumn:
			r.problems.Addf(at, "visibility cannot be left out, since that would make every product public; name its column")
		case header != "" && sources[t] < 0:
			r.problems.Addf(at, "the product file has no column %q; %s", header,
				problem.Suggest(header, r.sheet.Header))
		}
	}
	return sources
}

func (r *reader) isConfigured(t target) bool {
	for name := range r.config.Catalog.Columns {
		if configured, _ := parseTarget(name); configured == t {
			return true
		}
	}
	return false
}

func (m *mapping) add(t target, index int) {
	r := m.reader
	text := r.text(index)
	m.served[index] = t.field != SKU && t.field != visibilityColumn && t.field != variantOfColumn && t.visibility == ""
	m.specs[index] = strings.HasPrefix(t.field, Spec)
	switch t.field {
	case SKU:
		m.sku = text
	case visibilityColumn:
		m.visibility = text
	case variantOfColumn:
		m.variantOf = text
	case Price:
		m.cells = append(m.cells, mapped{t, r.price(index)})
	case InStock:
		m.cells = append(m.cells, mapped{t, r.flag(index, parseStock)})
	case Bridge:
		m.cells = append(m.cells, mapped{t, r.flag(index, parseFlag)})
	case URL, Image:
		m.cells = append(m.cells, mapped{t, func(row int) string { return link(text(row)) }})
	case Protocols:
		r.file.HasProtocols = true
		m.cells = append(m.cells, mapped{t, func(row int) string { return list(strings.Split(text(row), "|")) }})
	default:
		m.cells = append(m.cells, mapped{t, text})
	}
}

// fill gives a product or a variant the native columns of a row.
func (m *mapping) fill(into *Row, row int) {
	into.source = row
	cells, overlays, count := m.scratch[:0], []byte(into.overlays), 0
	for _, cell := range m.cells {
		switch text := cell.text(row); {
		case text == "":
			continue
		case cell.visibility != "":
			overlays = m.reader.targets.appendCell(overlays, cell.target, text)
		case into.Cells.packed == "": // then no cell is there to be replaced
			cells = m.reader.targets.appendCell(cells, cell.target, text)
		default:
			into.put(cell.field, "", text)
		}
		if count++; count > maxFields {
			m.reader.problems.Addf(m.reader.at(row), "has more than the limit of %d fields and specs; remove some",
				maxFields)
			break
		}
	}
	into.Cells.packed, into.overlays, m.scratch = into.Cells.packed+string(cells), string(overlays), cells
	if m.sku != nil {
		into.SKU = strings.Clone(m.sku(row))
	}
	if m.visibility != nil {
		into.Visibility = unique.Make(strings.ToLower(m.visibility(row))).Value()
		m.reader.checkVisibility(row, into.Visibility)
	}
	m.reader.checkSKU(row, into.SKU)
}

// keep adds a product to the file.
func (m *mapping) keep(product *Row, row int, published bool) {
	m.publish(product, row, published)
	m.reader.file.Rows = append(m.reader.file.Rows, product)
}

// publish gives a product its visibility and currency. One that its shop does not publish is internal.
func (m *mapping) publish(product *Row, row int, published bool) {
	r := m.reader
	switch {
	case !published || !m.isPublished(row):
		product.Visibility = Internal
	case m.visibility == nil:
		product.Visibility = Public
	}
	m.requireVisibility(product, row)
	if product.Cells.Get(Currency) == "" {
		product.put(Currency, "", r.config.Catalog.Currency)
	}
}

func (m *mapping) isVariant(row int) bool { return m.variantOf != nil && m.variantOf(row) != "" }

func (m *mapping) requireVisibility(of *Row, row int) {
	if m.visibility != nil && of.Visibility == "" {
		m.reader.problems.Addf(m.reader.at(row),
			"visibility is empty; write public, or the name of a visibility that only some roles see")
	}
}
