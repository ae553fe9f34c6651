package catalog

import (
	"fmt"
	"slices"
	"strings"

	"cairn/internal/catalog/search"
)

// wordNotes says how the query was read, and which of its words the page lacks.
func wordNotes(found search.Result, page []listing) (notes []string) {
	lacks := func(l listing) bool { return l.MissingWords != nil }
	isShort := slices.ContainsFunc(page, lacks)
	for _, guess := range found.Guesses {
		notes = append(notes, fmt.Sprintf("No product mentions %s, so it was read as %s.", guess[0], guess[1]))
	}
	if found.Unknown != nil && (isShort || len(found.Hits) == 0) {
		notes = append(notes, "No product mentions: "+strings.Join(found.Unknown, ", ")+".")
	}
	switch {
	case !isShort:
	case found.Partial:
		notes = append(notes, "No product matches every word of the query; these match the most. The first lacks: "+
			strings.Join(page[0].MissingWords,
				", ")+". Do not offer one as the thing asked for without saying what it lacks.")
	case lacks(page[0]):
		notes = append(notes, "The first product lacks these words of the query: "+strings.Join(page[0].MissingWords,
			", ")+".")
	default:
		notes = append(notes, "The products with missing_words do not match the whole query.")
	}
	return notes
}

// relaxations says what an empty search would find without each of its parts.
func (v *view) relaxations(query string, hits []search.Hit, selections []selection) (notes []string) {
	try := func(part string, hits []search.Hit, passing bitset) {
		if n := len(v.matches(hits, passing)); n > 0 {
			notes = append(notes, fmt.Sprintf("Without %s, the total would be %d.", part, n))
		}
	}
	for i, s := range selections {
		try("the filter on "+s.name, hits, passingAll(slices.Concat(selections[:i], selections[i+1:])))
	}
	if notes == nil {
		try("any filter", hits, nil)
	}
	if query != "" {
		try("the query", v.find("", nil).Hits, passingAll(selections))
	}
	if notes == nil && len(v.products) > 0 {
		notes = append(notes, "Neither the query nor the filters match anything; a search with neither lists the facets.")
	}
	return notes
}
