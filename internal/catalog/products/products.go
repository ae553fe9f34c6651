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
var Fields = []string{SKU, Name, Description, Category, Price, Currency, InStock, IPRating, Protocols, Bridge, URL,
	Image}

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
	// Bytes is the size of the file.
	Bytes int64
	// HasUniqueSKUs says that every row has a SKU of its own.
	HasUniqueSKUs bool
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
	Variants    []*Row
	// overlays are packed as Cells are.
	overlays string
	// source is the row of the sheet that it came from.
	source int
}

// CellsFor returns the row's cells as a role with these visibilities sees them.
func (r *Row) CellsFor(visibilities []string) *Cells {
	seen := Cells{targets: r.Cells.targets}
	for rest := r.overlays; rest != ""; {
		to, text, after := seen.targets.next(rest)
		if slices.Contains(visibilities, to.visibility) { // of two for one field, the later wins
			seen.packed = seen.targets.keep(seen.packed, func(other *target) bool { return other.field != to.field }) +
				rest[:len(rest)-len(after)-len(text)] + text
		}
		rest = after
	}
	if seen.packed == "" {
		return &r.Cells
	}
	return r.Cells.With(&seen)
}

// Overlays yields the field and the visibility of each overlay.
func (r *Row) Overlays(yield func(field, visibility string) bool) {
	for rest := r.overlays; rest != ""; {
		to, _, after := r.Cells.targets.next(rest)
		if !yield(to.field, to.visibility) {
			return
		}
		rest = after
	}
}

// put sets a field for the roles with a visibility or, when that is "", for all.
func (r *Row) put(field, visibility, text string) {
	switch to := (target{field, visibility}); {
	case text == "":
	case visibility == "":
		r.Cells = r.Cells.set(to, text)
	default:
		r.overlays = string(r.Cells.targets.appendCell([]byte(r.overlays), to, text))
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
	stays := func(to *target) bool { return !slices.Contains(fields, to.field) }
	r.Cells.packed, r.overlays = r.Cells.targets.keep(r.Cells.packed, stays), r.Cells.targets.keep(r.overlays, stays)
}
