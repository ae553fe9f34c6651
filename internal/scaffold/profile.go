package scaffold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/table"
	"cairn/internal/warehouse"
)

// sampleRows is enough to tell what a column holds. Keys and joins are verified on every row.
const sampleRows = 10_000

// profile is what a table's first rows show.
type profile struct {
	name          schema.Name
	relation      string
	rows, sampled int64
	columns       []*column
}

type column struct {
	schema.Column
	// id is its name as an identifier, and words the parts of that.
	id    string
	words []string
	// isCode is true when that name is an identifier's, and codeOf is what stands before its last word.
	isCode bool
	codeOf string
	// The counts are over the sample.
	filled, distinct, longest int64
	personal                  bool
}

func newColumn(described schema.Column) *column {
	c := &column{Column: described, id: identifier(described.Name), words: table.Words(described.Name), isCode: table.IsCode(described.Name)}
	if c.isCode {
		c.codeOf = strings.Join(c.words[:len(c.words)-1], "_")
	}
	return c
}

func (c *column) sql() string { return sqlgen.Standard.Ident(c.Name) }

// lastWord is the one that tells what a column is: a unit price is a price.
func (c *column) lastWord() string { return c.id[strings.LastIndex(c.id, "_")+1:] }

// says reports whether the column's name has one of the words.
func (c *column) says(words ...string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return slices.Contains(words, word) })
}

func (c *column) isLoadTime() bool {
	return c.Kind().IsTime() && slices.Contains([]string{"loaded_at", "etl_loaded_at", "fivetran_synced", "airbyte_extracted_at"}, c.id)
}

func (c *column) looksPersonal(entity string) bool {
	people := []string{"customer", "client", "user", "person", "employee", "contact", "member", "patient", "buyer", "student"}
	isName := c.says("name") && (c.says("first", "last", "full", "given", "family", "middle", "billing", "shipping") || c.says(people...)) ||
		c.id == "name" && slices.Contains(people, entity)
	isContact := c.says("email", "phone", "telephone", "mobile", "address", "street", "ip") && !c.says("country", "city", "state", "type", "id")
	return c.Kind() != schema.Boolean && (isName || isContact && (c.Kind() == schema.Text || c.isCode) ||
		c.says("firstname", "lastname", "surname", "username", "ssn", "iban", "passport", "birth", "birthday", "birthdate", "dob", "salary", "password"))
}

// counts runs a query that gives one row of whole numbers.
func counts(ctx context.Context, db warehouse.DB, format string, args ...any) ([]int64, error) {
	rows, err := db.Query(ctx, fmt.Sprintf(format, args...), 1)
	if err != nil {
		return nil, err
	}
	numbers := make([]int64, len(rows.Values[0]))
	for i, value := range rows.Values[0] {
		numbers[i], _ = value.(int64) // NULL counts as 0
	}
	return numbers, nil
}

func takeProfile(ctx context.Context, db warehouse.DB, t *schema.Table) (*profile, error) {
	p := &profile{name: t.Name, relation: db.Relation(t.Name)}
	total, err := counts(ctx, db, "SELECT count(*) FROM %s", p.relation)
	if err != nil {
		return nil, err
	}
	p.rows, p.sampled = total[0], min(total[0], sampleRows)
	for _, described := range t.Columns {
		if described.Kind() != schema.Other || strings.EqualFold(described.Type, "uuid") {
			p.columns = append(p.columns, newColumn(described))
		}
	}
	for some := range slices.Chunk(p.columns, 100) { // PostgreSQL bounds the width of a result
		var measures []string
		for _, c := range some {
			measures = append(measures, fmt.Sprintf(
				"count(%s), count(DISTINCT %[1]s), max(length(CAST(%[1]s AS VARCHAR))), count(*) FILTER (WHERE CAST(%[1]s AS VARCHAR) LIKE '%%_@_%%._%%')", c.sql()))
		}
		found, err := counts(ctx, db, "SELECT %s FROM (SELECT * FROM %s LIMIT %d) AS first_rows", strings.Join(measures, ", "), p.relation, sampleRows)
		if err != nil {
			return nil, err
		}
		for i, c := range some {
			c.filled, c.distinct, c.longest = found[4*i], found[4*i+1], found[4*i+2]
			c.personal = 2*found[4*i+3] > c.filled || c.looksPersonal(entityName(t.Name.Table))
		}
	}
	return p, nil
}
