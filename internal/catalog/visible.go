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
	v, seen := current.view(visibilities), map[string]bool{}
	add := func(o *offer) {
		for _, cell := range o.row.Cells {
			seen[cell.Field] = true
		}
		for _, overlay := range o.row.Overlays {
			if slices.Contains(visibilities, overlay.Visibility) {
				seen[overlay.Field+"@"+overlay.Visibility] = true
			}
		}
	}
	for i := range v.products {
		add(&v.products[i].offer)
	}
	for i := range v.offers {
		add(&v.offers[i])
		skus = append(skus, v.offers[i].sku)
	}
	return skus, slices.Sorted(maps.Keys(seen)), nil
}
