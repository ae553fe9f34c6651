package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/access"
	"cairn/internal/config"
)

// anonymous stands for the callers with no token, among people.
const anonymous = "(anonymous callers)"

func (c *comparison) compareAccess(ctx context.Context) error {
	c.addAccess(Access{Role: "*", Changes: c.compareSettings()})
	if c.old.broken != nil {
		c.addAccess(Access{Role: "*", Changes: c.cannotTell(c.old.broken)})
		return nil //nolint:nilerr // it is in the report
	}
	was, now := c.old.people(), c.now.people()
	for _, role := range sortedSet(slices.Concat(c.old.rules.Roles(), c.now.rules.Roles())) {
		entry := Access{Role: role}
		var holders []access.Principal
		for _, name := range slices.Sorted(maps.Keys(now)) {
			if now[name].Role == role {
				entry.People, holders = append(entry.People, name), append(holders, now[name])
			}
		}
		var err error
		callers := func(table string) []callerPair { return c.callersOf(ctx, role, holders, table) }
		if entry.Changes, err = c.compareGrants(ctx, c.old.sample(role), c.now.sample(role), false, callers); err != nil {
			return err
		}
		c.addAccess(entry)
	}
	for _, name := range sortedSet(slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now)))) {
		if err := c.comparePerson(ctx, name, was[name], now[name]); err != nil {
			return err
		}
	}
	return nil
}

// cannotTell is the change when there is nothing to compare with.
func (c *comparison) cannotTell(cause error) []Change {
	c.note("The old version does not fit today's data: %v", cause)
	return []Change{{Effect: MayGain, Kind: "anything, as the old rules cannot be applied"}}
}

func (c *comparison) addAccess(entry Access) {
	widens := func(c Change) bool { return c.Effect == Gains || c.Effect == MayGain }
	entry.Widened = slices.ContainsFunc(entry.Changes, widens)
	if entry.Changes != nil {
		c.report.Access = append(c.report.Access, entry)
	}
}

// comparePerson reports someone whose role or attributes changed. A change to the role itself is the role's.
func (c *comparison) comparePerson(ctx context.Context, name string, was, now access.Principal) error {
	if describe(was) == describe(now) {
		return nil
	}
	pair := callerPair{c.old.grantOf(was), c.now.grantOf(now)}
	callers := func(string) []callerPair { return []callerPair{pair} }
	changes, err := c.compareGrants(ctx, pair.old, pair.now, true, callers)
	changes = append([]Change{{Effect: Changes, Kind: "role", Before: describe(was), After: describe(now)}}, changes...)
	if was.Role != "" && pair.old == nil || now.Role != "" && pair.now == nil {
		changes[0].Effect = MayGain // their token may supply what the entry lacks
	}
	c.addAccess(Access{Role: cmp.Or(now.Role, was.Role), Person: name, Changes: changes})
	return err
}

// describe words a role and its attributes, as in "regional_lead region=EMEA".
func describe(p access.Principal) string {
	return strings.TrimSpace(cmp.Or(p.Role, "none") + " " + describeAttributes(p.Attributes))
}

func describeAttributes(attributes map[string][]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		for _, value := range sortedSet(attributes[name]) {
			if strings.ContainsAny(value, ` ="`) {
				value = strconv.Quote(value)
			}
			parts = append(parts, name+"="+value)
		}
	}
	return strings.Join(parts, " ")
}

// people returns everyone to whom the project itself gives a role: by [people], by an API key, or as anonymous.
func (s *side) people() map[string]access.Principal {
	people := maps.Clone(s.rules.People)
	for _, key := range s.keys {
		name := fmt.Sprintf("%s (key %s)", key.Person, key.ID())
		if key.Expires != "" {
			name = fmt.Sprintf("%s (key %s, until %s)", key.Person, key.ID(), key.Expires)
		}
		people[name] = key.Principal(s.rules)
	}
	if role := s.Config.HTTP.AnonymousRole; role != "" {
		people[anonymous] = access.Principal{Role: role, Anonymous: true}
	}
	return people
}

// sample returns a role's grant with no particular attributes, or nil if there is no such role.
func (s *side) sample(role string) *access.Grant {
	samples := s.rules.Samples()
	if i := slices.IndexFunc(samples, func(g *access.Grant) bool { return g.Role == role }); i >= 0 {
		return samples[i]
	}
	return nil
}

// grantOf returns nil for a caller who is refused.
func (s *side) grantOf(p access.Principal) *access.Grant {
	if p.Role == "" {
		return nil
	}
	grant, _ := s.rules.Grant(p)
	return grant
}

// compareGrants lists the changes from one grant to another. Either may be nil. With bound, the grants have real
// attributes. callers gives those for whom to count the rows of a table whose condition changed.
func (c *comparison) compareGrants(
	ctx context.Context, old, now *access.Grant, bound bool, callers func(table string) []callerPair,
) ([]Change, error) {
	was, err := c.old.see(old)
	if err != nil {
		return c.cannotTell(err), nil
	}
	is, err := c.now.see(now)
	if err != nil {
		return nil, err
	}
	changes := c.compareSights(was, is)
	if was.scope == nil || is.scope == nil || len(was.scope.Tables) == 0 || len(is.scope.Tables) == 0 {
		return changes, nil
	}
	var unlisted []string
	for _, table := range is.scope.Tables {
		before := was.scope.Table(table.Name)
		if before == nil {
			continue
		}
		if old.ListsColumns(table.Name) && !now.ListsColumns(table.Name) {
			unlisted = append(unlisted, "columns of "+table.Name.String())
		}
		change := Change{Before: old.WrittenCondition(table.Name), After: now.WrittenCondition(table.Name)}
		if bound {
			change = Change{Before: before.Condition, After: table.Condition}
		}
		if c.compareRows(ctx, &change, table.Name, callers) {
			changes = append(changes, change)
		}
	}
	if old.LimitsMetrics && now.LimitsMetrics {
		for _, pattern := range now.MetricPatterns() {
			if !old.AllowsMetric(pattern) && strings.Contains(pattern, "*") {
				unlisted = append(unlisted, "metrics named "+pattern)
			}
		}
	}
	if unlisted != nil {
		changes = append(changes, Change{Effect: MayGain, Kind: later, Names: unlisted})
	}
	return append(changes, c.compareProtections(old, now, bound)...), ctx.Err()
}

// compareSights lists the names that are gained and lost.
func (c *comparison) compareSights(was, is sight) (changes []Change) {
	for _, kind := range kinds {
		for _, way := range []struct {
			effect   Effect
			from, to sight
		}{{Gains, was, is}, {Loses, is, was}} {
			change := Change{Effect: way.effect, Kind: kind, Names: missing(way.to.names[kind], way.from.names[kind])}
			if kind == maskedColumns { // between masked and plain, the change is one of columns
				change.Names = missing(change.Names, way.from.names[columns])
			}
			if kind == shownColumns { // one that the rules open or close is named as a column
				change.Names = missing(change.Names, missing(way.to.names[columns], way.from.names[columns]))
			}
			if kind == columns || kind == maskedColumns { // a whole table is named once
				whole := missing(way.to.names[tables], way.from.names[tables])
				change.Names = slices.DeleteFunc(change.Names, func(column string) bool {
					return slices.ContainsFunc(whole, func(t string) bool { return strings.HasPrefix(column, t+".") })
				})
			}
			switch {
			case len(change.Names) == 0:
				continue
			case kind == later && way.effect == Gains:
				change.Effect = MayGain
			case kind == products && (c.NoNumbers || c.Caller.Role != ""):
				change.Names = nil // SKUs are data
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// compareProtections compares what limits a caller within the data that they read.
func (c *comparison) compareProtections(old, now *access.Grant, bound bool) (changes []Change) {
	add := func(effect Effect, kind string, before, after any) {
		changes = append(changes, Change{Effect: effect, Kind: kind, Before: fmt.Sprint(before), After: fmt.Sprint(after)})
	}
	before, after := old.MinimumGroupSize, now.MinimumGroupSize
	switch {
	case after < before:
		add(Gains, "small groups, by minimum_group_size", before, after)
	case after > before:
		add(Loses, "small groups, by minimum_group_size", before, after)
	}
	switch {
	case before == 0 || after == 0:
	case old.Blurs && !now.Blurs:
		add(Gains, "unblurred numbers, by exact", false, true)
	case now.Blurs && !old.Blurs:
		add(Loses, "unblurred numbers, by exact", true, false)
	}
	if was, is := c.old.Config.Privacy.Entity, c.now.Config.Privacy.Entity; before > 0 && after > 0 && was != is {
		add(MayGain, "small groups, by the entity that is counted", was, is)
	}
	dropped := missing(slices.Collect(maps.Keys(old.Attributes)), slices.Collect(maps.Keys(now.Attributes)))
	if len(dropped) > 0 && !bound {
		changes = append(changes, Change{Effect: MayGain, Kind: "callers who lack an attribute", Names: dropped})
	}
	return changes
}

// compareSettings lists the changes to cairn.toml whose effect depends on what we cannot see: tokens, or other data.
func (c *comparison) compareSettings() (changes []Change) {
	add := func(key string, before, after any) {
		if was, is := fmt.Sprint(before), fmt.Sprint(after); was != is {
			changes = append(changes, Change{
				Effect: MayGain, Kind: "through a setting", Names: []string{key}, Before: was, After: is,
			})
		}
	}
	was, now := c.old.Config.HTTP, c.now.Config.HTTP
	if now.Issuer != "" {
		tokenKeys := []string{
			"issuer", "audience", "user_claim", "role_claim", "attribute_claims", "role_map", "role_precedence",
		}
		for field, value := range reflect.ValueOf(now).Fields() {
			if key := field.Tag.Get("toml"); slices.Contains(tokenKeys, key) {
				add("http."+key, reflect.ValueOf(was).FieldByIndex(field.Index), value)
			}
		}
		if len(missing(was.Scopes, now.Scopes)) > 0 {
			add("http.scopes", was.Scopes, now.Scopes)
		}
		add("http.emails_verified", was.EmailsVerified, was.EmailsVerified || now.EmailsVerified)
	}
	if c.old.model == nil || c.now.model == nil {
		return changes
	}
	before, after := c.old.source, c.now.source
	location := func(dir string, w config.Warehouse) string {
		return w.URL + absolute(dir, w.Files) + absolute(dir, w.Path)
	}
	if location(c.old.Config.Dir, before) != location(c.now.Config.Dir, after) {
		add("warehouse", location("", before), location("", after))
	}
	if len(missing(after.BypassRowSecurity, before.BypassRowSecurity)) > 0 {
		add("warehouse.bypass_row_security", before.BypassRowSecurity, after.BypassRowSecurity)
	}
	return changes
}
