// Package access turns roles.toml and a caller's identity into what that caller may see.
//
// Rules are the file. A Principal is a caller: a role, and attributes such as a region. A Grant is what
// the rules give one principal. A Scope is a grant laid over a warehouse's tables: the columns that it
// holds of each, and the condition on its rows.
package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// PublicRole is the role of a caller who names none.
const PublicRole = "public"

// maxCombinations bounds the ways to pick one value of each attribute, since each is a clause of SQL.
const maxCombinations = 500

// Principal is who is calling, as the door established it. It never comes from a tool argument.
type Principal struct {
	User string
	// Role may be empty, which means PublicRole.
	Role       string
	Attributes map[string][]string
	// Anonymous callers sent no credentials.
	Anonymous bool
}

// Grant is what one principal may see. It never changes: changed rules give a new Grant.
type Grant struct {
	// Role names the role in provenance and refusals. Nothing is decided by it.
	Role string
	// Attributes holds only those that the role's row filter uses.
	Attributes map[string][]string
	// Catalog lists the visibilities of the products that the role sees.
	Catalog          []string
	GuardedSQL       bool
	MinimumGroupSize int
	// Blurs is true for a role that has a minimum group size, and is not trusted with exact numbers.
	Blurs bool
	// LimitsMetrics is true for a role that lists the only metrics that it may use. See AllowsMetric.
	LimitsMetrics bool
	// Key is the same for two grants only when their role, attributes and rules all are.
	Key string
	// Rules are those under which the grant was made.
	Rules *Rules

	role   *role
	tables []rule
}

// Grant decides what a principal may see. An unknown role or a missing attribute is refused.
func (r *Rules) Grant(p Principal) (*Grant, error) {
	for name, values := range p.Attributes {
		if slices.ContainsFunc(values, func(v string) bool { return strings.Contains(v, anyValue) }) {
			return nil, problem.Errorf("the attribute %s holds a NUL character; correct it", plaintext.Value(name))
		}
	}
	return r.grant(p)
}

func (r *Rules) grant(p Principal) (*Grant, error) {
	name := cmp.Or(p.Role, PublicRole)
	role := r.roles[name]
	switch {
	case role == nil && p.Role == "":
		return nil, problem.Errorf("no role was given, and %s has no role public; "+
			"pass --role, or set CAIRN_ROLE, to one of: %s", FileName, problem.Few(r.Roles(), 20))
	case role == nil:
		return nil, problem.Errorf("%s has no role %q; %s", FileName, plaintext.Value(name), problem.Suggest(name, r.Roles()))
	}
	g := &Grant{
		Role: name, Catalog: role.catalog, GuardedSQL: role.guardedSQL, MinimumGroupSize: role.minimumGroupSize,
		Blurs:         role.minimumGroupSize > 0 && !role.exact,
		LimitsMetrics: role.metrics != nil, Rules: r, role: role, tables: role.tables,
	}
	if role.filter != nil {
		if err := g.takeAttributes(p); err != nil {
			return nil, err
		}
	}
	g.Key = fmt.Sprintf("%s %q %q", r.key, name, g.Attributes)
	return g, nil
}

func (g *Grant) takeAttributes(p Principal) error {
	g.Attributes = map[string][]string{}
	combinations := 1
	for _, name := range g.role.filter.attributes {
		var values []string
		for key, given := range p.Attributes {
			if strings.EqualFold(key, name) {
				values = append(values, given...)
			}
		}
		if len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return strings.TrimSpace(v) == "" }) {
			return problem.Errorf("the %s role needs the attribute %s; "+
				"give it a value, as with --attr %[2]s=VALUE or CAIRN_ATTR_%[3]s",
				g.Role, name, strings.ToUpper(name))
		}
		slices.Sort(values)
		g.Attributes[name] = slices.Compact(values)
		if len(g.Attributes[name]) > 1 && !g.role.filter.several[name] {
			return problem.Errorf("the attribute %s has several values, and the %s role's row filter uses it in a way that "+
				"could mean any of them or all; give one value, or have the filter use =, IN, <> or NOT IN", name, g.Role)
		}
		combinations *= len(g.Attributes[name])
		if combinations > maxCombinations {
			return problem.Errorf("the attributes have more than %d combinations of values; "+
				"filter through a table of who may see what", maxCombinations)
		}
	}
	return nil
}

// Terms names the rules that decide the grant's rows and columns. Unlike Key, it stays the same
// when other parts of roles.toml change, so a database server's own rules can be checked against it.
func (g *Grant) Terms() string {
	sections := [][]rule{g.tables, g.role.deny, g.role.mask}
	if filter := g.role.filter; filter != nil {
		sections = append(sections, filter.conditions, filter.unfiltered)
	}
	terms := []string{g.Rules.mask, fmt.Sprintf("%d %q", len(sections), g.Attributes)}
	for i, rules := range sections {
		for _, r := range rules {
			terms = append(terms, fmt.Sprintf("%d %q %q %s", i, r.table, slices.Sorted(slices.Values(r.columns)), r.condition))
		}
	}
	for _, r := range g.role.columns {
		terms = append(terms, fmt.Sprintf("only %q %q", r.table, slices.Sorted(slices.Values(r.columns))))
	}
	// A server's rules that repeat such a condition whole for each value are wrong, and must not pass.
	for name, values := range g.Attributes {
		repeatsComparisons := func(r rule) bool { return !onlyAdds(r.condition, name) }
		if len(values) > 1 && slices.ContainsFunc(g.role.filter.conditions, repeatsComparisons) {
			terms = append(terms, "by comparison "+name)
		}
	}
	slices.Sort(terms)
	return digest(terms)
}

// RowFilter describes the grant's row filter for provenance, as in "EMEA only".
func (g *Grant) RowFilter() string {
	if g.role == nil || g.role.filter == nil {
		return ""
	}
	var values []string
	for _, name := range g.role.filter.attributes {
		if g.role.filter.selecting[name] { // the values of any other may be the very ones that are not shown
			values = append(values, g.Attributes[name]...)
		}
	}
	return plaintext.Value(cmp.Or(strings.Join(values, ", "), g.role.filter.name)) + " only"
}

// anyValue stands for an attribute that has no value yet. It reaches SQL as NULL.
const anyValue = "\x00"

// Samples returns a grant for each role, to show what its callers see. Their attributes match no row.
func (r *Rules) Samples() (grants []*Grant) {
	for _, name := range r.Roles() {
		p := Principal{Role: name, Attributes: map[string][]string{}}
		_, attributes := r.Describe(name)
		for _, attribute := range attributes {
			p.Attributes[attribute] = []string{anyValue}
		}
		grant, _ := r.grant(p)
		grants = append(grants, grant)
	}
	return grants
}
