package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cairn/internal/catalog/products"
	"cairn/internal/problem"
)

// Check says in a line what a role with these visibilities sees. It is for the project's owner,
// not for callers: it counts hidden products, and its error quotes rows.
func (c *Catalog) Check(visibilities []string) (summary string, err error) {
	current, err := c.current()
	if err != nil {
		return "", err
	}
	visibilities = normalised(visibilities)
	hidden, overlays := map[string]int{}, map[string]bool{}
	for _, row := range current.file.Rows {
		if !slices.Contains(visibilities, row.Visibility) {
			hidden[row.Visibility]++
			continue
		}
		for _, row := range append([]*products.Row{row}, row.Variants...) {
			for field, visibility := range row.Overlays {
				if slices.Contains(visibilities, visibility) {
					overlays[field+"@"+visibility] = true
				}
			}
		}
	}
	seen := len(current.file.Rows)
	var counts []string
	for _, visibility := range slices.Sorted(maps.Keys(hidden)) {
		seen -= hidden[visibility]
		counts = append(counts, fmt.Sprintf("%d %s", hidden[visibility], visibility))
	}
	summary = fmt.Sprintf("%d of %d products", seen, len(current.file.Rows))
	if len(overlays) > 0 {
		summary += ", with " + problem.Few(slices.Sorted(maps.Keys(overlays)), 10)
	}
	if counts != nil {
		summary += " (hidden: " + strings.Join(counts, ", ") + ")"
	}
	return summary, nil
}

// Describe says in a line how the file was read, and which of its columns no role is served.
func (c *Catalog) Describe() (string, error) {
	current, err := c.current()
	if err != nil {
		return "", err
	}
	line := fmt.Sprintf("%d products, read as %s", len(current.file.Rows), current.file.Format)
	if current.file.Unserved != nil {
		line += "; columns never served: " + problem.Few(current.file.Unserved, 20)
	}
	return line, nil
}
