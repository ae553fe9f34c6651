package local

import (
	"context"
	"fmt"
	"math/big"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// maxSums bounds the columns of one table that are added up on both sides.
const maxSums = 3

// sourceTotals are a table's figures, as its server gave them within the reading.
type sourceTotals struct {
	warehouse.Totals
	table   schema.Name
	columns []warehouse.SourceColumn
}

// askTotals has the server count each table and add up a few of its exact numbers, amounts first.
func (c *copier) askTotals(ctx context.Context) error {
	calculator, ok := c.reading.(warehouse.Calculator)
	if !ok || !c.options.Compare {
		return nil
	}
	for _, t := range c.next.Tables {
		if t.HasNoRows {
			continue
		}
		asked := sourceTotals{table: t.Source.Name}
		for _, kind := range []schema.Kind{schema.Decimal, schema.Integer} {
			for _, column := range t.Asked {
				if column.Expr == "" && schema.KindOf(column.Type) == kind && len(asked.columns) < maxSums {
					asked.columns = append(asked.columns, column)
				}
			}
		}
		var err error
		if asked.Totals, err = calculator.Totals(ctx, asked.table, asked.columns); err != nil {
			return err
		}
		c.totals = append(c.totals, asked)
		c.silence.Reset(maxSilence)
	}
	return nil
}

// compare works out the same figures on the published snapshot, and reports those that differ.
func (c *copier) compare(ctx context.Context) error {
	if c.totals == nil {
		return nil
	}
	s, err := c.store.follow(ctx, c.series, c.usage)
	if err != nil {
		return err
	}
	db, err := s.Whole(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	var problems problem.List
	for _, source := range c.totals {
		names, values, want := []string{"the number of rows"}, []string{"count(*)"}, []string{fmt.Sprint(source.Rows)}
		for i, column := range source.columns {
			names, want = append(names, "the sum of "+column.Name), append(want, source.Sums[i])
			values = append(values, "CAST(sum("+sqlgen.DuckDB.Ident(column.Name)+") AS VARCHAR)")
		}
		rows, err := db.Query(ctx, "SELECT "+strings.Join(values, ", ")+" FROM "+sqlgen.DuckDB.Table(source.table), 1)
		if err != nil {
			return err
		}
		for i, value := range rows.Values[0] {
			got := ""
			if value != nil {
				got = fmt.Sprint(value)
			}
			if !isSameNumber(got, want[i]) {
				problems.Addf(problem.Place{}, "in %s, %s is %s in the warehouse and %s in the copy; run cairn refresh --all and "+
					"check again while no load is running, and report it if they still differ", source.table, names[i], want[i], got)
			}
		}
		for i := range c.reports {
			if c.reports[i].Name == source.table {
				c.reports[i].Sums = len(source.columns)
			}
		}
	}
	return problems.Err()
}

func isSameNumber(a, b string) bool {
	x, isNumber := new(big.Rat).SetString(a)
	y, alsoNumber := new(big.Rat).SetString(b)
	return a == b || isNumber && alsoNumber && x.Cmp(y) == 0
}
