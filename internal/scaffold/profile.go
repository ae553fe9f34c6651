package scaffold

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/table"
	"cairn/internal/warehouse"
)

// A sample is enough to tell what a column holds. Keys, joins and parents are verified on every row.
const (
	sampleRows  = 10_000
	sampleCells = 300_000
)

// database is where the tables are studied.
type database interface {
	Query(ctx context.Context, sql string, limit int) (*warehouse.Rows, error)
}

// profile is what a table's first rows show.
type profile struct {
	db            database
	name          schema.Name
	relation      string
	rows, sampled int64
	columns       []*column
}

type column struct {
	schema.Column
	table.ColumnInfo
	// id is its name as an identifier, and words the parts of that.
	id    string
	words []string
	// isCode is true when that name is an identifier's, and codeOf is what stands before its last word.
	isCode bool
	codeOf string
	// values is the sample as text, in which NULL is empty. For a column of numbers, numbers has NaN there.
	values  []string
	numbers []float64
	// frequency counts each value of the sample.
	frequency        map[string]int
	filled, distinct int64
	personal         bool
}

func newColumn(described schema.Column, info table.ColumnInfo) *column {
	c := &column{Column: described, ColumnInfo: info, id: identifier(described.Name), words: wordsIn(described.Name)}
	// "Cost / conv." is a rate, and "Profit/Loss" is not.
	if _, after, ok := strings.Cut(info.Header, "/"); ok && divisorWords.any(wordsIn(after)) {
		c.words = append([]string{"per"}, c.words...)
	}
	if len(c.words) > 0 && (codeWords[c.lastWord()] || table.IsCode(c.Name)) && !c.says("of", "total") {
		c.isCode, c.codeOf = true, strings.Join(c.words[:len(c.words)-1], "_")
	}
	return c
}

func (c *column) sql() string { return sqlgen.Standard.Ident(c.Name) }

// lastWord is the one that tells what a column is: a unit price is a price.
func (c *column) lastWord() string {
	if len(c.words) == 0 {
		return ""
	}
	return c.words[len(c.words)-1]
}

// says reports whether the column's name has one of the words, and is whether it has one of a set.
func (c *column) says(words ...string) bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return slices.Contains(words, word) })
}

func (c *column) is(set words) bool { return set.any(c.words) }

func (c *column) isLoadTime() bool {
	return c.Kind().IsTime() &&
		slices.Contains([]string{"loaded_at", "etl_loaded_at", "fivetran_synced", "airbyte_extracted_at"}, c.id)
}

// share is the part of the column's different values that pass a test.
func (c *column) share(passes func(value string) bool) float64 {
	n := 0
	for value := range c.frequency {
		if passes(value) {
			n++
		}
	}
	return float64(n) / float64(max(1, len(c.frequency)))
}

// collision is the chance that two rows have the same value.
func (c *column) collision() (chance float64) {
	for _, n := range c.frequency {
		chance += math.Pow(float64(n)/float64(c.filled), 2)
	}
	return chance
}

func (c *column) isAllZero() bool {
	return !slices.ContainsFunc(c.numbers, func(n float64) bool { return n != 0 && !math.IsNaN(n) })
}

// find returns the first column that fits, or nil.
func (p *profile) find(fits func(*column) bool) *column {
	if i := slices.IndexFunc(p.columns, fits); i >= 0 {
		return p.columns[i]
	}
	return nil
}

func (p *profile) column(name string) *column {
	return p.find(func(c *column) bool { return strings.EqualFold(c.Name, name) })
}

// isEmpty reports whether a column is known to have no value.
func (p *profile) isEmpty(c *column) bool { return c.filled == 0 && p.rows == p.sampled }

// counts runs a query that gives one row of whole numbers.
func (p *profile) counts(ctx context.Context, format string, args ...any) ([]int64, error) {
	rows, err := p.db.Query(ctx, fmt.Sprintf(format, args...), 1)
	if err != nil {
		return nil, err
	}
	numbers := make([]int64, len(rows.Values[0]))
	for i, value := range rows.Values[0] {
		numbers[i], _ = value.(int64) // NULL counts as 0
	}
	return numbers, nil
}

// takeProfile samples a table. What its files said of its columns may be nil.
func takeProfile(
	ctx context.Context, db database, t *schema.Table, relation string, said map[string]table.ColumnInfo,
) (*profile, error) {
	p := &profile{db: db, name: t.Name, relation: relation}
	total, err := p.counts(ctx, "SELECT count(*) FROM %s", relation)
	if err != nil {
		return nil, err
	}
	for _, described := range t.Columns {
		if described.Kind() != schema.Other || strings.EqualFold(described.Type, "uuid") {
			p.columns = append(p.columns, newColumn(described, said[strings.ToLower(described.Name)]))
		}
	}
	p.rows, p.sampled = total[0], min(total[0], sampleRows, int64(max(100, sampleCells/max(1, len(p.columns)))))
	for some := range slices.Chunk(p.columns, 1000) { // PostgreSQL bounds the width of a result
		var texts []string
		for _, c := range some {
			texts = append(texts, fmt.Sprintf("substr(CAST(%s AS VARCHAR), 1, %d)", c.sql(), 2*maxLabelLength))
		}
		rows, err := db.Query(ctx, fmt.Sprintf("SELECT %s FROM %s LIMIT %d", strings.Join(texts, ", "),
			relation, p.sampled), 0)
		if err != nil {
			return nil, err
		}
		for i, c := range some {
			c.values, c.frequency = make([]string, p.sampled), map[string]int{}
			for row, values := range rows.Values {
				c.values[row], _ = values[i].(string)
			}
			c.count()
		}
	}
	p.findPersonal()
	return p, nil
}

func (c *column) count() {
	isNumber := c.Kind().IsNumber()
	for _, value := range c.values {
		if value != "" {
			c.filled++
			c.frequency[value]++
		}
		if isNumber {
			n, err := strconv.ParseFloat(value, 64)
			if err != nil {
				n = math.NaN()
			}
			c.numbers = append(c.numbers, n)
		}
	}
	c.distinct = int64(len(c.frequency))
}
