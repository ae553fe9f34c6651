package access

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqltext"
	"cairn/internal/tomlfile"
)

// FileName is the file of a project that holds its rules.
const FileName = "roles.toml"

// Rules is roles.toml.
type Rules struct {
	// People maps a person, in lower case, to their role and attributes.
	People map[string]Principal

	roles   map[string]*role
	filters map[string]*rowFilter
	// named holds every table that a rule names, to be checked against the warehouse.
	named []rule
	mask  string
	key   string
}

type role struct {
	description string
	tables      []rule
	inherited   bool
	filter      *rowFilter
	deny, mask  []rule
	// columns and metrics are allow-lists. Each is nil if the role has none.
	columns          []rule
	metrics          *metricList
	minimumGroupSize int
	exact            bool
	guardedSQL       bool
	catalog          []string
}

type rowFilter struct {
	name       string
	conditions []rule
	unfiltered []rule
	attributes []string
	// several says which attributes may have several values, and selecting which name the rows that are kept.
	several, selecting map[string]bool
}

// rule is something said about a table: that it is readable, some of its columns, or a condition on its rows.
type rule struct {
	at        problem.Place
	table     schema.Name
	columns   []string
	condition sqltext.Expr
}

type rulesFile struct {
	Mask       string                    `toml:"mask"`
	Tables     []string                  `toml:"tables"`
	RowFilters map[string]map[string]any `toml:"row_filters"`
	Roles      map[string]roleEntry      `toml:"roles"`
	People     map[string]map[string]any `toml:"people"`
}

type roleEntry struct {
	Description      string              `toml:"description"`
	Tables           *[]string           `toml:"tables"`
	RowFilter        *string             `toml:"row_filter"`
	Deny             map[string][]string `toml:"deny"`
	Mask             map[string][]string `toml:"mask"`
	Columns          map[string][]string `toml:"columns"`
	Metrics          *[]string           `toml:"metrics"`
	MinimumGroupSize int                 `toml:"minimum_group_size"`
	Exact            bool                `toml:"exact"`
	GuardedSQL       *bool               `toml:"guarded_sql"`
	Catalog          *[]string           `toml:"catalog"`
}

// loader turns the file into Rules, and gathers every slip on the way.
type loader struct {
	*Rules
	file     *tomlfile.File
	problems problem.List
}

// Load reads roles.toml. What can only be checked against the warehouse is left to Check.
func Load(path string) (*Rules, error) {
	written := rulesFile{Mask: "'(masked)'"}
	file, err := tomlfile.Read(path, &written)
	if err != nil {
		return nil, err
	}
	l := loader{&Rules{People: map[string]Principal{}, roles: map[string]*role{}, filters: map[string]*rowFilter{}}, file, nil}
	l.readMask(written.Mask)
	for _, name := range slices.Sorted(maps.Keys(written.RowFilters)) {
		l.filters[name] = l.readFilter(name, written.RowFilters[name])
	}
	shared := l.readTables(written.Tables, "tables")
	for _, name := range slices.Sorted(maps.Keys(written.Roles)) {
		l.roles[name] = l.readRole(name, written.Roles[name], shared)
	}
	if len(l.roles) == 0 {
		l.problems.Addf(file.At(), "there are no roles; add one, such as [roles.analyst]")
	}
	for _, name := range slices.Sorted(maps.Keys(written.People)) {
		l.readPerson(name, written.People[name])
	}
	if err := l.problems.Err(); err != nil {
		return nil, err
	}
	l.key = digest(written)
	return l.Rules, nil
}

func (l *loader) readMask(sql string) {
	mask, err := sqltext.Scan(sql)
	if err != nil || !isConstant(mask) {
		l.problems.Addf(l.file.At("mask"), `mask is not a SQL value; put text in single quotes, as in mask = "'(masked)'"`)
		return
	}
	l.mask = mask.Enclosed()
}

// isConstant reports whether an expression reads no column, table or attribute.
func isConstant(e sqltext.Expr) bool {
	reading, err := e.Read(&schema.Table{Columns: make([]schema.Column, 1)}, sqltext.In(schema.NewSchema(nil)))
	return err == nil && len(reading.Columns)+len(reading.Unknown) == 0 && !e.Is(0, "*") &&
		!slices.ContainsFunc(e, func(t sqltext.Token) bool { return t.Kind >= sqltext.Parameter })
}

// readRule notes a table that the rule at key names.
func (l *loader) readRule(table string, columns []string, wildcard bool, key ...string) rule {
	r := rule{at: l.file.At(key...), table: schema.ParseName(table), columns: columns}
	switch {
	case r.table.Schema == "" || r.table.Table == "" || r.table.Schema == "*":
		l.problems.Addf(r.at, `%q is not a table's full name; write "schema.table" in quotes, as in "main.orders"`, table)
	case r.table.Table == "*" && !wildcard:
		l.problems.Addf(r.at, "%s stands for many tables, and this rule is for one; name each table", table)
	}
	l.named = append(l.named, r)
	return r
}

func (l *loader) readTables(tables []string, key ...string) (rules []rule) {
	for _, table := range tables {
		rules = append(rules, l.readRule(table, nil, true, key...))
	}
	return rules
}

func (l *loader) readColumns(byTable map[string][]string, key ...string) (rules []rule) {
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		rules = append(rules, l.readRule(table, byTable[table], false, append(key, table)...))
	}
	return rules
}

func (l *loader) readFilter(name string, entries map[string]any) *rowFilter {
	filter := &rowFilter{name: name}
	unfiltered, ok := tomlfile.Strings(entries["unfiltered"])
	if !ok {
		l.problems.Addf(l.file.At("row_filters", name, "unfiltered"), "unfiltered is not a list of tables; write it as [\"schema.table\"]")
	}
	filter.unfiltered = l.readTables(unfiltered, "row_filters", name, "unfiltered")
	for _, table := range slices.Sorted(maps.Keys(entries)) {
		if table == "unfiltered" {
			continue
		}
		r := l.readRule(table, nil, false, "row_filters", name, table)
		sql, _ := entries[table].(string)
		var err error
		r.condition, err = sqltext.Scan(sql)
		l.problems.Add(r.at, err)
		isSame := func(other rule) bool { return r.table.Matches(other.table) }
		if slices.ContainsFunc(filter.conditions, isSame) || slices.ContainsFunc(filter.unfiltered, isSame) {
			l.problems.Addf(r.at, "row filter %s names %s twice; give it one condition, or list it as unfiltered", name, table)
		}
		l.problems.Add(r.at, slip(r.condition))
		for _, attribute := range attributesOf(r.condition) {
			if !slices.Contains(filter.attributes, attribute) {
				filter.attributes = append(filter.attributes, attribute)
			}
		}
		filter.conditions = append(filter.conditions, r)
	}
	filter.several, filter.selecting = map[string]bool{}, map[string]bool{}
	for _, attribute := range filter.attributes {
		filter.several[attribute] = true
		for _, r := range filter.conditions {
			found, ok := comparisonsOf(r.condition, attribute)
			filter.several[attribute] = filter.several[attribute] && ok
			filter.selecting[attribute] = filter.selecting[attribute] || found != nil && onlyAdds(r.condition, attribute)
		}
	}
	return filter
}

var quotedAttribute = regexp.MustCompile(`^':[\pL_]\w*'$`)

// slip finds what is valid SQL, but cannot be what a condition's author meant.
func slip(e sqltext.Expr) error {
	standsAlone := func(i, beside int) bool {
		return e.IsName(i) && (beside < 0 || beside == len(e) || e.Is(beside, "(", ")", "and", "or", "where", "on"))
	}
	for i, token := range e {
		switch {
		case quotedAttribute.MatchString(token.Text):
			return problem.Errorf("%s is text, not the caller's attribute; write %s without quotes", token.Text, token.Name())
		case token.Kind == sqltext.Template:
			return problem.Errorf("a condition is plain SQL, and %s is a template; name the column, and write an attribute as :region", token.Text)
		case e.Is(i, "=") && standsAlone(i-1, i-2) && standsAlone(i+1, i+2) && e[i-1].Name() == e[i+1].Name():
			return problem.Errorf("%s = %[1]s keeps every row; write :%[1]s for the caller's attribute", e[i-1].Name())
		}
	}
	return nil
}

func (l *loader) readRole(name string, entry roleEntry, shared []rule) *role {
	at := func(key string) problem.Place { return l.file.At("roles", name, key) }
	r := &role{
		description: entry.Description, minimumGroupSize: entry.MinimumGroupSize, catalog: []string{"public"},
		deny:       l.readColumns(entry.Deny, "roles", name, "deny"),
		mask:       l.readColumns(entry.Mask, "roles", name, "mask"),
		exact:      entry.Exact,
		guardedSQL: entry.MinimumGroupSize == 0 && (entry.GuardedSQL == nil || *entry.GuardedSQL),
	}
	switch {
	case entry.Tables != nil:
		r.tables = l.readTables(*entry.Tables, "roles", name, "tables")
	case !strings.EqualFold(name, PublicRole) && entry.Catalog == nil:
		r.tables, r.inherited = shared, true
	}
	if entry.Catalog != nil {
		r.catalog = *entry.Catalog
	}
	if entry.RowFilter != nil {
		r.filter = l.filters[*entry.RowFilter]
		if r.filter == nil {
			l.problems.Addf(at("row_filter"), "there is no [row_filters.%s]; %s", *entry.RowFilter,
				problem.Suggest(*entry.RowFilter, slices.Collect(maps.Keys(l.filters))))
		}
	}
	for _, t := range r.tables {
		if t.table.Table == "*" && len(r.deny)+len(r.mask) > 0 {
			l.problems.Addf(at("tables"), "role %s has deny or mask, so %s would open tomorrow's view of the same columns; list the role's tables by name", name, t.table)
		}
	}
	l.readAllowLists(name, entry, r)
	if r.minimumGroupSize < 0 {
		l.problems.Addf(at("minimum_group_size"), "minimum_group_size is negative; give the fewest people that a shown number may rest on")
	}
	if r.minimumGroupSize > 0 && entry.GuardedSQL != nil && *entry.GuardedSQL {
		l.problems.Addf(at("guarded_sql"), "a minimum group size cannot hold for a caller's own SQL; remove guarded_sql or minimum_group_size")
	}
	return r
}

func (l *loader) readPerson(name string, entry map[string]any) {
	person := Principal{User: name, Attributes: map[string][]string{}}
	person.Role, _ = entry["role"].(string)
	attributes := maps.Clone(entry)
	if nested, ok := entry["attributes"].(map[string]any); ok {
		delete(attributes, "attributes")
		maps.Copy(attributes, nested)
	}
	delete(attributes, "role")
	for key, value := range attributes {
		values, ok := tomlfile.Strings(value)
		if !ok {
			l.problems.Addf(l.file.At("people", name, key), "attribute %s is not a value; give text in quotes, or a list of them", key)
		}
		person.Attributes[strings.ToLower(key)] = values
	}
	_, err := l.Grant(person)
	if _, repeated := l.People[strings.ToLower(name)]; repeated || person.Role == "" {
		err = problem.Errorf(`%s needs one entry with one role; write role = "..." once`, name)
	}
	l.problems.Add(l.file.At("people", name), err)
	l.People[strings.ToLower(name)] = person
}

// OpenToAnyone leaves a role only the tables that it lists itself, as for the role "public".
// Call it before the rules are used.
func (r *Rules) OpenToAnyone(name string) {
	if role := r.roles[name]; role != nil && role.inherited {
		role.tables, r.key = nil, digest(r.key+name)
	}
}

// Roles lists the roles' names in order.
func (r *Rules) Roles() []string { return slices.Sorted(maps.Keys(r.roles)) }

// Describe returns a role's description, and the attributes that its callers must have.
func (r *Rules) Describe(name string) (description string, attributes []string) {
	if r.roles[name].filter != nil {
		attributes = r.roles[name].filter.attributes
	}
	return r.roles[name].description, attributes
}

// digest is a short, stable name for a value. Database servers hold digests of terms, so its bytes must not change.
func digest(value any) string {
	text, err := json.Marshal(value, json.Deterministic(true), json.FormatNilSliceAsNull(true),
		jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		text = fmt.Append(nil, value)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
