package catalog

import (
	"slices"
	"strings"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/catalog/units"
)

// documents yields what can be searched of each product, and then of each of its variants.
func (v *view) documents(yield func(search.Document) bool) {
	var d search.Document
	unitOf := map[string]string{}
	describe := func(o *offer, isVariant bool, has func(products.Cell) bool) bool {
		d = search.Document{IsVariant: isVariant, Codes: append(d.Codes[:0], o.sku), Specs: d.Specs[:0]}
		if o.row.SKU != o.sku && o.row.SKU != "" {
			d.Codes = append(d.Codes, o.row.SKU)
		}
		for cell := range o.cells.All {
			if has(cell) {
				addCell(&d, cell, unitOf)
			}
		}
		return yield(d)
	}
	for i := range v.products {
		p := &v.products[i]
		// A spec that some variant replaces, such as the list of all colours, holds only for those that keep it.
		var replaced []string
		for variant := range v.passingVariants(p, nil) {
			for cell := range p.cells.All {
				if cell.Field != products.Name && cell.Field != products.Description &&
					variant.cells.Get(cell.Field) != cell.Text && !slices.Contains(replaced, cell.Field) {
					replaced = append(replaced, cell.Field)
				}
			}
		}
		isShared := func(c products.Cell) bool { return !slices.Contains(replaced, c.Field) }
		if !describe(p, false, isShared) {
			return
		}
		for variant := range v.passingVariants(p, nil) {
			if !describe(variant, true, func(c products.Cell) bool { return !isShared(c) || p.cells.Get(c.Field) != c.Text }) {
				return
			}
		}
	}
}

// addCell puts a cell in its part of a document. unitOf remembers the unit in each spec's name.
func addCell(d *search.Document, cell products.Cell, unitOf map[string]string) {
	switch name, isSpec := strings.CutPrefix(cell.Field, products.Spec); {
	case cell.Field == products.Name:
		d.Name = cell.Text
	case cell.Field == products.Description:
		d.Description = cell.Text
	case cell.Field == products.Category:
		d.Category = products.Show(cell.Text)
	case cell.Field == products.Protocols:
		d.Specs = append(d.Specs, products.Show(strings.ReplaceAll(cell.Text, " ", "-"))) // so that "opcua" finds it too
	case cell.Field == products.Bridge && cell.Text == "true":
		d.Specs = append(d.Specs, products.Bridge)
	case cell.Field == products.IPRating:
		d.Specs = append(d.Specs, cell.Text)
	case isSpec:
		unit, isKnown := unitOf[name]
		if !isKnown {
			if unit = units.InName(name); unit == "" && strings.HasSuffix(name, "s") && !strings.Contains(name, " ") {
				unit = name // a count, as in "8 ports"
			}
			unitOf[name] = unit
		}
		for item := range strings.SplitSeq(cell.Text, products.Separator) {
			if last := item[len(item)-1]; unit != "" && last >= '0' && last <= '9' {
				item += " " + unit
			}
			d.Specs = append(d.Specs, item)
		}
	}
}
