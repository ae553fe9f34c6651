// Package products reads the files that sellers keep their products in, into one form.
//
// A row is a product or one of its variants, and holds cells: the text of a native field or of a spec.
// A visibility, such as public or partner, names who may see a row. An overlay is a cell that only one
// visibility sees. A format is a shop's layout of columns; any other table has native or mapped columns.
package products

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The native fields. Every other field is a spec, and its name starts with Spec.
const (
	SKU         = "sku"
	Name        = "name"
	Description = "description"
	Category    = "category"
	Price       = "price"
	Currency    = "currency"
	InStock     = "in_stock"
	IPRating    = "ip_rating"
	Protocols   = "protocols"
	Bridge      = "bridge"
	URL         = "url"
	Image       = "image"
	Spec        = "spec:"
)

// Fields lists the native fields.
var Fields = []string{SKU, Name, Description, Category, Price, Currency, InStock, IPRating, Protocols, Bridge, URL, Image}

// The visibilities that Cairn itself gives.
const (
	Public   = "public"
	Internal = "internal"
)

// MaxSKULength is in characters.
const MaxSKULength = 128

// Separator stands between the items of a list in a cell. Clean text cannot hold it.
const Separator = "\x1f"

// File is all that a product file holds for serving, whoever may see it.
type File struct {
	// Format names the layout that was recognised.
	Format string
	Rows   []*Row
	// HasProtocols is decided by the header, so that it says nothing of any one product.
	HasProtocols bool
	// Unserved lists the headers of the columns that were not read.
	Unserved []string
	// DecimalMark is the setting for specs whose own numbers do not tell.
	DecimalMark string
	// Expires is when a scheduled sale next starts or ends, or else zero.
	Expires time.Time
	// Unclear lists the status columns that stopped the file from being read.
	Unclear []Unclear
}

// Unclear is a column that may say which products are published, with some of its values.
type Unclear struct {
	Header string
	Values []string
}

// Row is a product, or a variant of one.
type Row struct {
	// SKU may be blank or repeated in a shop's export. Handle then stands in for it.
	SKU, Handle string
	Visibility  string
	Cells       Cells
	Overlays    []Overlay
	Variants    []*Row
	// source is the row of the sheet that it came from.
	source int
}

// Cell is one field's value: clean text, an exact number for Price, "true" or "false" for a flag.
type Cell struct {
	Field, Text string
}

// Overlay is a cell that only the roles with its visibility see.
type Overlay struct {
	Cell
	Visibility string
}

// Cells hold each field at most once, and none that is empty.
type Cells []Cell

// Get returns the text of a field, or "".
func (c Cells) Get(field string) string {
	for _, cell := range c {
		if cell.Field == field {
			return cell.Text
		}
	}
	return ""
}

// With returns the cells with others laid over them. It changes neither.
func (c Cells) With(others ...Cell) Cells {
	if len(others) == 0 {
		return c
	}
	merged := slices.Clone(c)
	for _, other := range others {
		merged.set(other)
	}
	return merged
}

func (c *Cells) set(cell Cell) {
	if i := slices.IndexFunc(*c, func(have Cell) bool { return have.Field == cell.Field }); i >= 0 {
		(*c)[i] = cell
	} else {
		*c = append(*c, cell)
	}
}

// CellsFor returns the row's cells as a role with these visibilities sees them.
func (r *Row) CellsFor(visibilities []string) Cells {
	var seen []Cell
	for _, overlay := range r.Overlays {
		if slices.Contains(visibilities, overlay.Visibility) {
			seen = append(seen, overlay.Cell)
		}
	}
	return r.Cells.With(seen...)
}

// put sets a field for the roles with a visibility or, when that is "", for all.
func (r *Row) put(field, visibility, text string) {
	switch {
	case text == "":
	case visibility == "":
		r.Cells.set(Cell{field, text})
	default:
		r.Overlays = append(r.Overlays, Overlay{Cell{field, text}, visibility})
	}
}

// Items returns the items of a cell, of which most cells have one.
func Items(text string) []string {
	if text == "" {
		return []string{}
	}
	return strings.Split(text, Separator)
}

// Show returns a cell as one text.
func Show(text string) string { return strings.ReplaceAll(text, Separator, ", ") }

// list makes a cell of the items that are not blank, each once.
func list(items []string) string {
	var kept []string
	seen := map[string]bool{"": true}
	for _, item := range items {
		item = strings.TrimSpace(item)
		if !seen[item] {
			seen[item], kept = true, append(kept, item)
		}
	}
	return strings.Join(kept, Separator)
}

// adopt makes a row a variant of this one. Unless it has a visibility of its own, it has the product's.
func (r *Row) adopt(variant *Row) {
	variant.Visibility = cmp.Or(variant.Visibility, r.Visibility)
	r.Variants = append(r.Variants, variant)
}

// drop removes fields, for every visibility.
func (r *Row) drop(fields ...string) {
	r.Cells = slices.DeleteFunc(r.Cells, func(c Cell) bool { return slices.Contains(fields, c.Field) })
	r.Overlays = slices.DeleteFunc(r.Overlays, func(o Overlay) bool { return slices.Contains(fields, o.Field) })
}
