package catalog

import (
	"maps"
	"slices"
)

// Visible lists the SKUs and the fields that a role with these visibilities sees, for the project's owner.
// A field that replaces another for one visibility is named with it, as in price@partner.
func (c *Catalog) Visible(visibilities []string) (skus, fields []string, err error) {
	current, err := c.current()
	if err != nil {
		return nil, nil, err
	}
	visibilities = normalised(visibilities)
	seen := map[string]bool{}
	for _, o := range current.view(visibilities).bySKU {
		skus = append(skus, o.sku)
		for cell := range o.cells.All {
			seen[cell.Field] = true
		}
		for field, visibility := range o.row.Overlays {
			if slices.Contains(visibilities, visibility) {
				seen[field+"@"+visibility] = true
			}
		}
	}
	return skus, slices.Sorted(maps.Keys(seen)), nil
}
