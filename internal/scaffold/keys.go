package scaffold

import (
	"context"
	"slices"

	"cairn/internal/schema"
)

// subject is what a column identifies, by its name: customer for customer_id. It is "" for any other column.
func (c *column) subject() string {
	if slices.Contains([]string{"id", "key", "uuid"}, c.lastWord()) && !periodWords[c.codeOf] || c.isDocumentNumber() {
		return c.codeOf
	}
	return ""
}

// names reports whether the column is called after an entity: customer, customer_id or customer_code.
func (c *column) names(entity string) bool {
	return c.id == entity || c.codeOf == entity
}

func (c *column) canBeKey() bool {
	return slices.Contains([]schema.Kind{schema.Integer, schema.Text, schema.Other}, c.Kind()) && !c.personal
}

// isDocumentNumber reports whether a column is named as the number of an order, an invoice or the like.
func (c *column) isDocumentNumber() bool {
	return c.canBeKey() && c.is(documentWords) && !c.is(lineWords) && !c.is(peopleWords) && !c.is(postalWords) &&
		(c.isCode || len(c.words) == 1 && c.holdsDigits() && (c.numbers == nil || c.isLabel()))
}

// findKey takes the first column that is named like a key, and that no two rows share.
// Rows that differ in the column apart, if there is one, may share it.
func (p *profile) findKey(ctx context.Context, entity string, apart *column) (*column, error) {
	var candidates []*column
	for _, fits := range []func(i int, c *column) bool{
		func(_ int, c *column) bool { return c.id == "id" },
		func(_ int, c *column) bool { return c.names(entity) && (c.Kind() == schema.Text || c.isCode) },
		func(i int, c *column) bool { return c.id == "sku" && p.mainTime() == nil || i == 0 && c.isCode },
		func(_ int, c *column) bool { return c.isDocumentNumber() },
	} {
		for i, c := range p.columns {
			if fits(i, c) && c.canBeKey() && (c.distinct == p.sampled || apart != nil) && !slices.Contains(candidates, c) {
				candidates = append(candidates, c)
			}
		}
	}
	for _, c := range candidates {
		distinct, err := p.counts(ctx, "SELECT count(*) FROM (SELECT DISTINCT %s FROM %s WHERE %s IS NOT NULL) AS distinct_rows",
			sqlOf(c, apart), p.relation, c.sql())
		if err != nil || distinct[0] == p.rows {
			return c, err
		}
	}
	return nil, nil
}

// join leads from a column to the key of another table.
type join struct {
	from *column
	to   *semanticModel
}

// referenceTo finds the column that is named like another table's key, or nil.
func (m *semanticModel) referenceTo(other *semanticModel, entities namer) *column {
	if other == m || other.key == nil {
		return nil
	}
	if parent := m.declared.Parent; parent != nil && other.isParent && other.declared.Parent == parent {
		return m.column(parent.Key)
	}
	return m.find(func(c *column) bool {
		// A column that is named after some entity joins to that one alone.
		sharesKey := c.id == other.key.id && c.id != "id" && c.id != "name" && c != m.key && !entities[c.id] &&
			!entities[c.codeOf]
		return (c.names(other.entity) || sharesKey) && c.canBeKey() && c.filled > 0 && !m.isParents(c) &&
			!slices.ContainsFunc(m.joins, func(j join) bool { return j.from == c })
	})
}

// countMatches counts a column's values, and those that another table's key lacks.
func (m *semanticModel) countMatches(
	ctx context.Context, c *column, other *semanticModel,
) (values, unmatched int64, err error) {
	found, err := m.counts(ctx, `SELECT count(many.%s), count(one.%s) FROM %s AS many
		LEFT JOIN (SELECT DISTINCT %[2]s FROM %[4]s) AS one ON many.%[1]s = one.%[2]s`, c.sql(), other.key.sql(),
		m.relation, other.relation)
	if err != nil {
		return 0, 0, err
	}
	return found[0], found[0] - found[1], nil
}

// isJoin reports whether nine in ten values find their match.
func isJoin(values, unmatched int64) bool {
	return unmatched < values && (10*unmatched <= values || unmatched == 1)
}

// findJoins follows each column that is named like the key of one of the other tables.
func (d *draft) findJoins(ctx context.Context, m *semanticModel, others []*semanticModel, entities namer) error {
	for _, other := range others {
		c := m.referenceTo(other, entities)
		if c == nil {
			continue
		}
		from := m.name.Table + "." + c.Name
		if c.Kind() != other.key.Kind() {
			d.findf("%s is not joined to %s: it is %s, and the key there is %s.", from, other.name.Table, c.Type, other.key.Type)
			continue
		}
		values, unmatched, err := m.countMatches(ctx, c, other)
		switch {
		case err != nil:
			return err
		case !isJoin(values, unmatched):
			d.findf("%s is not joined to %s: %d of its %s are not there.",
				from, other.name.Table, unmatched, counted(values, "value"))
			continue
		case unmatched > 0:
			d.findf("%s joins to %s, but for %s, which will group under NULL.",
				from, other.name.Table, counted(unmatched, "row"))
		}
		m.joins = append(m.joins, join{c, other})
	}
	return nil
}
