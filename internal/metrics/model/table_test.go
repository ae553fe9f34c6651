package model

import (
	"fmt"
	"strings"
	"testing"

	"cairn/internal/schema"
)

func TestANamesakeInAnotherSchemaIsNotTheTable(t *testing.T) {
	marts := SchemaRule{Allowed: []string{"marts", "*_marts"}}
	for _, c := range []struct {
		rule          SchemaRule
		schemas, want string
	}{
		{marts, "raw Analytics_Marts", "Analytics_Marts.orders"},
		{marts, "raw smarts", "dbt does not build orders as raw.orders"},
		{marts, "dev_marts prod_marts", "could be dev_marts.orders or prod_marts.orders"},
		{SchemaRule{Denied: []string{"raw"}}, "raw main", "main.orders"},
		{SchemaRule{Denied: []string{"raw"}}, "raw", "dbt does not build"},
	} {
		var tables []*schema.Table
		for name := range strings.FieldsSeq(c.schemas) {
			tables = append(tables, &schema.Table{Name: schema.Name{Schema: name, Table: "orders"}})
		}
		table, err := (&Source{Table: schema.Name{Table: "orders"}, Schemas: c.rule}).tableIn(schema.NewSchema(tables))
		if err == nil && table.Name.String() != c.want || err != nil && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("among %s: %v, %v; want %s", c.schemas, table, err, c.want)
		}
	}
}
