package plan

import (
	"fmt"

	"cairn/internal/metrics/query"
)

// A sketch has 64 bits, and each person sets one of them. So a cell has at least as many people as
// its sketch has bits, and unlike distinct counts, sketches of days merge into that of a month.
const (
	personBit = "CASE WHEN %s AND %s IS NOT NULL THEN CAST(1 AS UBIGINT) << (hash(%[2]s) & 63) END"
	// mostSketched is the largest minimum group size that sketches can often vouch for.
	mostSketched = 50
)

// sketch computes a fact, and shows it only if none of its cells can be small.
func (p planner) sketch(node *query.Node) value {
	p.Sketched = true
	v := p.aggregate(node)[0]
	if showsLater(node.Fact) {
		own := p.aggregate(unshifted(node))[0]
		v.shown += fmt.Sprintf(" AND NOT EXISTS (SELECT 1 FROM %s WHERE NOT %s)", p.publish(own.step), p.export(own.step, "shown", own.shown))
	}
	return v
}

// surelyShown is true in all of a block's groups when every one of them has enough people.
func (b *block) surelyShown(person, each string) string {
	bits := fmt.Sprintf("bit_or("+personBit+")", contributes(b.fact.Measure, each), person)
	if b.stage != nil {
		bits = "bit_or(" + b.stage.sum("people", bits) + ")"
	}
	return fmt.Sprintf("bool_and(COALESCE(bit_count(%s), 0) >= %d) OVER ()", bits, b.minimum)
}
