package products

import (
	"slices"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// readNative reads a table with a row for each product or variant, and a SKU of its own on each.
func (r *reader) readNative() {
	r.file.Format, r.file.HasUniqueSKUs = "native columns", true
	m := r.mapping(false)
	if m.sku == nil || !slices.ContainsFunc(m.cells, func(c mapped) bool { return c.target == target{field: Name} }) {
		r.problems.Addf(r.atHeader(), `needs the columns sku and name; rename them, or map them under [catalog.columns], `+
			`as in sku = "Part No" (the columns are: %s)`, plaintext.Clean(problem.Few(r.sheet.Header, 20)))
		return
	}
	rows := make([]Row, len(r.sheet.Rows))
	firstRow := make(map[string]int, len(r.sheet.Rows))
	r.file.Rows = make([]*Row, 0, len(rows))
	var variants []int
	for i := range rows {
		row := &rows[i]
		row.Cells.targets = r.targets
		m.fill(row, i)
		switch first, isRepeated := firstRow[row.SKU]; {
		case row.SKU == "":
			r.problems.Addf(r.at(i), "sku is empty; give every row one")
		case isRepeated:
			r.problems.Addf(r.at(i), "the SKU %q is also on line %d; give each row its own", plaintext.Value(row.SKU),
				r.at(first).Line)
		default:
			firstRow[row.SKU] = i
		}
		if m.isVariant(i) {
			variants = append(variants, i)
			continue
		}
		if row.Cells.Get(Name) == "" {
			r.problems.Addf(r.at(i), "name is empty; give every product one")
		}
		m.keep(row, i, true)
	}
	for _, i := range variants {
		if parent, ok := firstRow[m.variantOf(i)]; !ok || m.variantOf(parent) != "" {
			r.problems.Addf(r.at(i), "variant_of is %q, which is no product's SKU; name a row that is not itself a variant", plaintext.Value(m.variantOf(i)))
		} else {
			m.requireVisibility(&rows[i], i)
			if !m.isPublished(i) {
				rows[i].Visibility = Internal
			}
			rows[parent].adopt(&rows[i])
		}
	}
}
