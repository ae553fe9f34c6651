package table

import "encoding/json"

// Numbers reads texts that are not a whole column by the decimal mark that they prove, or else by
// the one that is set. A text that is no number gives "", and so do all when the mark is in doubt.
func Numbers(texts []string, decimalMark string) []json.Number {
	var e evidence
	for _, text := range texts {
		if !isDigits(text) {
			weigh(&e, sample{text: text}, parseNumber, func(number, convention) {})
		}
	}
	numbers := make([]json.Number, len(texts))
	mark, sure := e.choose([2]bool{decimalMark == ".", decimalMark == ","}, [2]bool{})
	if !sure || e.only[point].found() && e.only[comma].found() {
		return numbers
	}
	for i, text := range texts {
		if n, ok := parseNumber(text, mark); ok {
			numbers[i] = json.Number(n.String())
		}
	}
	return numbers
}
