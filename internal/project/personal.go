package project

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// sampledRows is how many rows of each table are searched for personal values.
const sampledRows = 200

// personalPatterns are compiled on first use, which keeps them out of the program's start.
var personalPatterns = sync.OnceValue(func() (p struct{ name, harmless, people, value, wordStart *regexp.Regexp }) {
	const people = `customer|client|user|person|people|employee|staff|contact|member|patient|buyer|student|guest|author`
	p.name = regexp.MustCompile(`(^|_)(e_?mail|(tele|cell|mobile)?phone|mobile_number|address\d?|street|ip|ssn|` +
		`social_security|national_id|tax_id|passport|iban|(card|account)_number|credit_card|birth_?(date|day)?|dob|` +
		`salary|password|(first|last|full|given|family|middle|sur|billing|shipping|` + people + `)_?name)(_|$)`)
	p.harmless = regexp.MustCompile(`_(country|region|state|city|type|domain|count|id|key|status|year)$`)
	p.people = regexp.MustCompile(`(^|_)(` + people + `)s?$`)
	// An email address, an international phone number, a US social security number, an IBAN or an IPv4 address.
	p.value = regexp.MustCompile(`^([^@\s]+@[^@\s]+\.\pL{2,}|\+\d[\d ().-]{7,}\d|\d{3}-\d\d-\d{4}|` +
		`[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7} ?[A-Z\d]{0,3}|(\d{1,3}\.){3}\d{1,3})$`)
	p.wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})|[^\pL\d]+`)
	return p
})

// HasPersonalName reports whether a column is named as personal data usually is.
func HasPersonalName(table schema.Name, column schema.Column) bool {
	p := personalPatterns()
	name := strings.ToLower(p.wordStart.ReplaceAllString(column.Name, "${1}_${2}"))
	isID := name == "national_id" || name == "tax_id"
	return column.Kind() != schema.Boolean && (p.name.MatchString(name) && (isID || !p.harmless.MatchString(name)) ||
		name == "name" && p.people.MatchString(strings.ToLower(table.Table)))
}

// personalColumns returns the columns of a table that look like personal data: by their names, or because most of
// their first values do.
func personalColumns(ctx context.Context, db warehouse.DB, dialect *sqlgen.Dialect, table *schema.Table) []string {
	var personal, sampled, selected []string
	for _, column := range table.Columns {
		if HasPersonalName(table.Name, column) {
			personal = append(personal, column.Name)
		} else if column.Kind() == schema.Text {
			sampled, selected = append(sampled, column.Name), append(selected, dialect.Ident(column.Name))
		}
	}
	if sampled == nil {
		return personal
	}
	sql := fmt.Sprintf("SELECT %s FROM %s AS sampled LIMIT %d",
		strings.Join(selected, ", "), db.Relation(table.Name), sampledRows)
	rows, err := db.Query(ctx, sql, sampledRows)
	if err != nil {
		return personal // a copy of a server holds only the columns in use, and no role can read the others
	}
	for i, name := range sampled {
		matching, filled := 0, 0
		for _, row := range rows.Values {
			if value, _ := row[i].(string); value != "" {
				filled++
				if personalPatterns().value.MatchString(value) {
					matching++
				}
			}
		}
		if 2*matching > filled {
			personal = append(personal, name)
		}
	}
	return personal
}

// findPersonalData notes, for each role, what it reads unmasked that looks like personal data.
func (p *Project) findPersonalData(ctx context.Context, rules *access.Rules, roles []RoleReport) error {
	version, dialect, err := p.Version(ctx, rules, false)
	if err != nil {
		return err
	}
	db, err := version.Whole(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, table := range version.Schema().Tables {
		personal := sync.OnceValue(func() []string { return personalColumns(ctx, db, dialect, table) })
		for i, role := range roles {
			read := slices.IndexFunc(role.Tables, func(t *access.Table) bool { return t.Name == table.Name })
			if read < 0 {
				continue
			}
			for _, column := range role.Tables[read].Columns {
				if column.Mask == "" && slices.Contains(personal(), column.Name) {
					roles[i].Personal = append(roles[i].Personal, table.Name.Table+"."+column.Name)
				}
			}
		}
	}
	return nil
}
