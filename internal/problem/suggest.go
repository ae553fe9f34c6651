package problem

import (
	"cmp"
	"slices"
	"strings"
)

// longestWord bounds the quadratic cost of Distance; nothing longer is a typing slip.
const longestWord = 100

// Nearest returns up to n candidates that resemble word, the closest first.
func Nearest(word string, candidates []string, n int) []string {
	type match struct {
		text     string
		distance int
	}
	word = strings.ToLower(word)
	var matches []match
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		if len(word) > longestWord || len(lower) > longestWord {
			continue
		}
		distance := Distance(word, lower)
		overlaps := min(len(word), len(lower)) >= 3 && (strings.Contains(lower, word) || strings.Contains(word, lower))
		if distance <= max(1, (len(word)+1)/3) || overlaps {
			matches = append(matches, match{candidate, distance})
		}
	}
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.text, b.text))
	})
	var nearest []string
	for _, m := range slices.Compact(matches) {
		if len(nearest) < n {
			nearest = append(nearest, m.text)
		}
	}
	return nearest
}

// Suggest words the fix for an unknown word: the nearest candidate, or else what there is.
func Suggest(word string, candidates []string) string {
	if nearest := Nearest(word, candidates, 1); nearest != nil {
		return "did you mean " + nearest[0] + "?"
	}
	if len(candidates) == 0 {
		return "there are none"
	}
	return "use one of: " + Few(slices.Compact(slices.Sorted(slices.Values(candidates))), 20)
}

// Few lists the first n words, and marks that there are more.
func Few(words []string, n int) string {
	if len(words) > n {
		return strings.Join(words[:n], ", ") + ", ..."
	}
	return strings.Join(words, ", ")
}

// Distance counts the insertions, deletions, replacements and swaps that turn a into b.
func Distance(a, b string) int {
	x, y := []rune(a), []rune(b)
	older := make([]int, len(y)+1)
	previous := make([]int, len(y)+1)
	current := make([]int, len(y)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(x); i++ {
		current[0] = i
		for j := 1; j <= len(y); j++ {
			replace := previous[j-1]
			if x[i-1] != y[j-1] {
				replace++
			}
			current[j] = min(replace, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && x[i-1] == y[j-2] && x[i-2] == y[j-1] {
				current[j] = min(current[j], older[j-2]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(y)]
}
