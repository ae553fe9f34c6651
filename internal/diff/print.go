package diff

import (
	"fmt"
	"math"
	"strings"

	"cairn/internal/plaintext"
)

const (
	// maxMarkdownBytes leaves room within the 65,536 characters of a comment on GitHub.
	maxMarkdownBytes = 60_000
	// maxNames is how many names one line lists. JSON has them all.
	maxNames = 30
)

// Text returns the report for a terminal.
func (r *Report) Text() string { return (&page{}).write(r) }

// Markdown returns the report as a pull request's comment.
func (r *Report) Markdown() string {
	text := (&page{markdown: true}).write(r)
	if len(text) > maxMarkdownBytes {
		whole, _, _ := strings.CutLast(text[:maxMarkdownBytes], "\n")
		return whole + "\n\nThe rest does not fit in a comment. Run `cairn diff` to see it all.\n"
	}
	return text
}

type page struct {
	strings.Builder
	markdown bool
}

// code shows text from the project or its data. In Markdown that is a code span, in which nothing is a link, a tag
// or a mention.
func (p *page) code(value any) string {
	if value == nil {
		value = "null"
	}
	text := plaintext.Cut(plaintext.Line(fmt.Sprint(value)), 1000)
	if !p.markdown {
		return text
	}
	if !strings.Contains(text, "`") && text != "" {
		return "`" + text + "`"
	}
	fence := "``"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + text + " " + fence
}

func (p *page) list(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxNames)] {
		shown = append(shown, p.code(name))
	}
	if len(names) > maxNames {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-maxNames))
	}
	return strings.Join(shown, ", ")
}

func (p *page) heading(text string) {
	if p.markdown {
		text = "### " + text + "\n"
	}
	fmt.Fprintf(p, "\n%s\n", text)
}

func (p *page) item(depth int, format string, args ...any) {
	indent := strings.Repeat("  ", depth+1)
	if p.markdown {
		indent = indent[2:] + "- "
	}
	fmt.Fprintf(p, "%s%s\n", indent, fmt.Sprintf(format, args...))
}

func (p *page) write(r *Report) string {
	p.writeVerdict(r)
	// What widens comes first, so that a cut loses the least important.
	if len(r.Access) > 0 {
		p.heading("Access")
	}
	for _, widened := range []bool{true, false} {
		for _, entry := range r.Access {
			if entry.Widened == widened {
				p.writeAccess(entry)
			}
		}
	}
	if len(r.LostNames) > 0 {
		p.heading("Names that callers lose")
		p.item(0, "%s", p.list(r.LostNames))
	}
	if len(r.Numbers) > 0 {
		p.heading("Numbers")
	}
	for _, n := range r.Numbers {
		p.writeNumber(n)
	}
	if len(r.Questions) > 0 {
		p.heading("Golden questions with another answer")
	}
	for _, q := range r.Questions {
		p.item(0, "%s: %s", p.code(q.ID), p.code(q.Text))
		p.writeBeforeAndAfter(1, q.Before, q.After)
	}
	if len(r.Notes) > 0 {
		p.heading("Notes")
	}
	for _, note := range r.Notes {
		p.item(0, "%s", p.code(note))
	}
	return p.String()
}

func (p *page) writeVerdict(r *Report) {
	verdict := "Nobody sees more than before."
	if r.Widened {
		verdict = "Access may have widened."
	}
	for _, entry := range r.Access {
		for _, change := range entry.Changes {
			if change.Effect == Gains {
				verdict = "Access widens."
			}
		}
	}
	if p.markdown {
		verdict = "**" + verdict + "**"
	}
	fmt.Fprintf(p, "%s Changed metrics: %d. Lost names: %d.\n", verdict, len(r.Numbers), len(r.LostNames))
}

func (p *page) writeAccess(entry Access) {
	switch {
	case entry.Person != "":
		p.item(0, "person %s", p.code(entry.Person))
	case entry.Role == "*":
		p.item(0, "any role")
	case entry.People != nil:
		p.item(0, "role %s, held by %s", p.code(entry.Role), p.list(entry.People))
	default:
		p.item(0, "role %s", p.code(entry.Role))
	}
	for _, change := range entry.Changes {
		line := fmt.Sprintf("%s %s: %s", change.Effect, change.Kind, p.list(change.Names))
		p.item(1, "%s", strings.TrimSuffix(line, ": "))
		p.writeBeforeAndAfter(2, change.Before, change.After)
		for _, rows := range change.Rows {
			whose := ""
			if len(rows.Attributes) > 0 {
				whose = "with " + p.code(describeAttributes(rows.Attributes)) + ", "
			}
			p.item(2, "%srows that enter: %d; that leave: %d", whose, rows.Enter, rows.Leave)
		}
	}
}

func (p *page) writeBeforeAndAfter(depth int, before, after string) {
	if before != after {
		p.item(depth, "before: %s", p.code(before))
		p.item(depth, "after:  %s", p.code(after))
	}
}

func (p *page) writeNumber(n Number) {
	if n.Before == nil && n.After == nil {
		p.item(0, "%s changed", p.code(n.Metric))
	} else {
		p.item(0, "%s, as %s: %s", p.code(n.Metric), p.code(n.Role), p.movement(n.Before, n.After))
	}
	if n.Note != "" {
		p.item(1, "%s", p.code(n.Note))
	}
	for _, moves := range [][]Move{n.Periods, n.Groups} {
		for _, m := range moves {
			p.item(1, "%s %s: %s", p.code(m.By), p.code(m.Value), p.movement(m.Before, m.After))
		}
	}
}

func (p *page) movement(before, after any) string {
	if sameValue(before, after) {
		return "still " + p.code(rounded(after))
	}
	text := p.code(rounded(before)) + " to " + p.code(rounded(after))
	if x, y := number(before), number(after); x > 0 && y > 0 {
		text += fmt.Sprintf(" (%+.1f%%)", 100*(y-x)/x)
	}
	return text
}

// rounded keeps six decimals. JSON has every digit.
func rounded(value any) any {
	if _, decimals, _ := strings.Cut(fmt.Sprint(value), "."); len(decimals) > 6 && math.Abs(number(value)) >= 0.001 {
		return fmt.Sprintf("%.6f", number(value))
	}
	return value
}
