package scaffold

import (
	"context"
	"slices"

	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// subject is what a column identifies, by its name: customer for customer_id. It is "" for any other column.
func (c *column) subject() string {
	if slices.Contains([]string{"id", "key", "uuid"}, c.lastWord()) {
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

// findKey takes the first column that is named like a key, and that no two rows share.
func (m *semanticModel) findKey(ctx context.Context, db warehouse.DB) error {
	var candidates []*column
	for _, fits := range []func(i int, c *column) bool{
		func(_ int, c *column) bool { return c.id == "id" },
		func(_ int, c *column) bool {
			return c.names(m.entity) && (c.Kind() == schema.Text || c.isCode)
		},
		func(i int, c *column) bool { return c.id == "sku" || i == 0 && c.isCode },
		func(_ int, c *column) bool {
			return c.isCode && c.says("order", "invoice", "transaction", "receipt")
		},
	} {
		for i, c := range m.columns {
			if fits(i, c) && c.canBeKey() && c.distinct == m.sampled && !slices.Contains(candidates, c) {
				candidates = append(candidates, c)
			}
		}
	}
	for _, c := range candidates {
		distinct, err := counts(ctx, db, "SELECT count(DISTINCT %s) FROM %s", c.sql(), m.relation)
		if err != nil {
			return err
		}
		if distinct[0] == m.rows {
			m.key = c
			break
		}
	}
	return nil
}

// join leads from a column to the key of another table.
type join struct {
	from *column
	to   *semanticModel
}

// findJoins follows each column that is named like another table's key, if nine in ten of its values are there.
func (d *draft) findJoins(ctx context.Context, db warehouse.DB, m *semanticModel, all []*semanticModel, entities namer) error {
	for _, other := range all {
		if other == m || other.key == nil {
			continue
		}
		i := slices.IndexFunc(m.columns, func(c *column) bool {
			// A column that is named after some entity joins to that one alone.
			sharesKey := c.id == other.key.id && c.id != "id" && c != m.key && !entities[c.id] && !entities[c.codeOf]
			return (c.names(other.entity) || sharesKey) && c.canBeKey() && !slices.ContainsFunc(m.joins, func(j join) bool { return j.from == c })
		})
		if i < 0 || m.columns[i].filled == 0 {
			continue
		}
		c := m.columns[i]
		if c.Kind() != other.key.Kind() {
			d.findf("%s.%s is not joined to %s: it is %s, and the key there is %s.", m.name.Table, c.Name, other.name.Table, c.Type, other.key.Type)
			continue
		}
		found, err := counts(ctx, db, "SELECT count(many.%s), count(one.%s) FROM %s AS many LEFT JOIN %s AS one ON many.%[1]s = one.%[2]s",
			c.sql(), other.key.sql(), m.relation, other.relation)
		if err != nil {
			return err
		}
		switch unmatched := found[0] - found[1]; {
		case 10*unmatched > found[0] && unmatched > 1 || found[1] == 0:
			d.findf("%s.%s is not joined to %s: %d of its %s are not there.", m.name.Table, c.Name, other.name.Table, unmatched, counted(found[0], "value"))
			continue
		case unmatched > 0:
			d.findf("%s.%s joins to %s, but for %s, which will group under NULL.", m.name.Table, c.Name, other.name.Table, counted(unmatched, "row"))
		default:
			d.findf("%s.%s joins to %s.", m.name.Table, c.Name, other.name.Table)
		}
		m.joins = append(m.joins, join{c, other})
	}
	return nil
}
