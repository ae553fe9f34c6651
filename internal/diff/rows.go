package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
)

// maxCallers bounds the sets of attributes for which a changed row condition is counted.
const maxCallers = 20

// callerPair is one caller's grant on each side.
type callerPair struct{ old, now *access.Grant }

// compareRows completes the change of a row condition, and reports whether there is one. Today's rows can show that
// a caller gains, but only the conditions themselves can show that nobody ever will.
func (c *comparison) compareRows(
	ctx context.Context, change *Change, table schema.Name, callers func(string) []callerPair,
) bool {
	narrows, widens := implies(change.After, change.Before), implies(change.Before, change.After)
	if narrows && widens {
		return false
	}
	change.Effect, change.Kind, change.Names = MayGain, "rows", []string{table.String()}
	if narrows {
		change.Effect = Loses
	}
	for _, pair := range callers(table.String()) {
		rows, err := c.countRows(ctx, table, pair)
		if err != nil {
			c.note("The rows of %s could not be counted for every caller.", table)
			continue
		}
		if rows.Enter > 0 {
			change.Effect = Gains
		}
		if c.showsCountsOf(pair) {
			change.Rows = append(change.Rows, rows)
		}
	}
	change.Before, change.After = cmp.Or(change.Before, "all rows"), cmp.Or(change.After, "all rows")
	return true
}

// showsCountsOf reports whether the options let a caller's row counts be printed.
func (c *comparison) showsCountsOf(pair callerPair) bool {
	if c.Caller.Role == "" || c.NoNumbers {
		return !c.NoNumbers
	}
	old, now := c.old.grantOf(c.Caller), c.now.grantOf(c.Caller)
	return old != nil && old.Key == pair.old.Key && now.Key == pair.now.Key &&
		old.MinimumGroupSize+now.MinimumGroupSize == 0
}

func (c *comparison) countRows(ctx context.Context, table schema.Name, pair callerPair) (Rows, error) {
	old, err := pair.old.Scope(c.old.tables)
	if err != nil {
		return Rows{}, err
	}
	now, err := pair.now.Scope(c.now.tables)
	if err != nil {
		return Rows{}, err
	}
	before, after := cmp.Or(old.Table(table).Condition, "TRUE"), cmp.Or(now.Table(table).Condition, "TRUE")
	count := "(SELECT count(*) FROM " + sqlgen.Standard.Table(table) + " WHERE "
	both := "(" + before + ") AND (" + after + ")"
	values, err := c.query(ctx, "SELECT "+count+before+"), "+count+after+"), "+count+both+")")
	if err != nil {
		return Rows{}, err
	}
	var counts [3]int64
	for i := range counts {
		counts[i], _ = strconv.ParseInt(fmt.Sprint(values[0][i]), 10, 64) // a count is a whole number
	}
	attributes := map[string][]string{}
	maps.Copy(attributes, pair.old.Attributes)
	maps.Copy(attributes, pair.now.Attributes)
	return Rows{Attributes: attributes, Enter: counts[1] - counts[2], Leave: counts[0] - counts[2]}, nil
}

// query runs SQL on the whole warehouse.
func (c *comparison) query(ctx context.Context, sql string) ([][]any, error) {
	db, err := c.now.Whole(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.Query(ctx, sql, maxCallers)
	if err != nil {
		return nil, err
	}
	return rows.Values, nil
}

// callersOf returns callers of a role, with different attributes: those who are listed, and then made-up ones, since
// a token may bring any value.
func (c *comparison) callersOf(
	ctx context.Context, role string, listed []access.Principal, table string,
) (pairs []callerPair) {
	candidates := slices.Clone(listed)
	if c.Caller.Role == role {
		candidates = slices.Insert(candidates, 0, c.Caller)
	}
	madeUp := []map[string][]string{{}}
	old, now := c.old.sample(role), c.now.sample(role)
	names := slices.AppendSeq(slices.Collect(maps.Keys(old.Attributes)), maps.Keys(now.Attributes))
	for _, name := range sortedSet(names) {
		var combined []map[string][]string
		for _, value := range c.valuesOf(ctx, name, schema.ParseName(table), callerPair{old, now}) {
			for _, attributes := range madeUp[:min(len(madeUp), maxCallers)] {
				attributes = maps.Clone(attributes)
				attributes[name] = []string{value}
				combined = append(combined, attributes)
			}
		}
		madeUp = combined
	}
	for _, attributes := range madeUp {
		candidates = append(candidates, access.Principal{Role: role, Attributes: attributes})
	}
	for _, p := range candidates {
		pair := callerPair{c.old.grantOf(p), c.now.grantOf(p)}
		isSame := func(other callerPair) bool { return other.old.Key == pair.old.Key && other.now.Key == pair.now.Key }
		if pair.old != nil && pair.now != nil && len(pairs) < maxCallers && !slices.ContainsFunc(pairs, isSame) {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// valuesOf returns the commonest values of the column that an attribute is compared with, looking first at one
// table's condition.
func (c *comparison) valuesOf(
	ctx context.Context, attribute string, first schema.Name, pair callerPair,
) (values []string) {
	for _, home := range slices.Concat(c.now.tables.Find(first), c.now.tables.Tables) {
		for _, grant := range []*access.Grant{pair.now, pair.old} {
			use, ok := comparedColumn(grant.WrittenCondition(home.Name), attribute, home, c.now.tables)
			if !ok {
				continue
			}
			rows, _ := c.query(ctx, fmt.Sprintf("SELECT CAST(%[1]s AS VARCHAR) FROM %[2]s WHERE %[1]s IS NOT NULL "+
				"GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT %[3]d", // with no values, nothing is counted
				sqlgen.Standard.Ident(use.Column.Name), sqlgen.Standard.Table(use.Table.Name), maxCallers))
			for _, row := range rows {
				values = append(values, fmt.Sprint(row[0]))
			}
			return values
		}
	}
	return nil
}

// comparedColumn returns the column that stands just before or after an attribute in a condition.
func comparedColumn(condition, attribute string, home *schema.Table, all *schema.Schema) (sqltext.ColumnUse, bool) {
	e, err := sqltext.Scan(condition)
	at := slices.IndexFunc(e, func(t sqltext.Token) bool { return t.Kind == sqltext.Parameter && t.Name() == attribute })
	if err != nil || at < 0 {
		return sqltext.ColumnUse{}, false
	}
	reading, err := e.Read(home, sqltext.In(all))
	if err != nil || len(reading.Columns) == 0 {
		return sqltext.ColumnUse{}, false
	}
	nearest := reading.Columns[0]
	for _, use := range reading.Columns {
		if use.From < at || use.From == at+2 && e.Is(at+1, "=", "<>", "!=") {
			nearest = use
		}
	}
	return nearest, true
}
