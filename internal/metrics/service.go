// Package metrics answers requests for governed metrics, and offers them as tools.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"cairn/internal/access"
	"cairn/internal/calendar"
	"cairn/internal/config"
	"cairn/internal/memo"
	"cairn/internal/metrics/dbt"
	"cairn/internal/metrics/model"
	"cairn/internal/metrics/query"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

const (
	cacheBytes = 48 << 20
	forever    = time.Duration(math.MaxInt64)
)

// Service answers for one project, to any number of grants. It is safe for concurrent use.
type Service struct {
	// RulesOff names the rules of package accel that are not applied, and RuleApplied, if set, is told of each
	// that is. Set them before the first call.
	RulesOff    string
	RuleApplied func(rule string)

	config    *config.Config
	warehouse warehouse.Store
	log       *slog.Logger
	model     watch.Value[*loaded]
	cache     *memo.Cache
	probing   probingGuard
	// versions names the model and the data that the cache is filled for.
	versions atomic.Value
	serials  atomic.Int64
	// calls counts the calls that have started, and running those that have not ended.
	calls, running atomic.Int64
}

// loaded is one reading of the model's files.
type loaded struct {
	*model.Graph
	serial int64
	// usage is what the model reads, and withRules what it and the latest rules read together.
	usage     schema.Usage
	withRules atomic.Pointer[ruledUsage]
}

type ruledUsage struct {
	rules *access.Rules
	usage *schema.Usage
}

// Open reads the project's model. It does not touch the warehouse yet.
func Open(c *config.Config, w warehouse.Store, log *slog.Logger) (*Service, error) {
	s := &Service{config: c, warehouse: w, log: log, cache: memo.New(cacheBytes), RulesOff: os.Getenv("CAIRN_RULES_OFF")}
	s.model.Paths = func() []string {
		paths, _ := dbt.Watched(c.Metrics.Models) // Load reports what cannot be read
		return append(paths, c.Metrics.Models)
	}
	s.model.Load = func() (*loaded, error) {
		m, err := dbt.Load(c.Metrics.Models, c.Metrics.Exclude)
		if err != nil {
			if s.serials.Load() > 0 {
				log.Error("the model has errors, so the last good one stays in use", "error", err)
			}
			return nil, err
		}
		graph := model.NewGraph(m)
		usage := graph.Usage()
		for _, column := range c.Warehouse.LoadedAtColumns() {
			usage.SQL = append(usage.SQL, schema.SQL{Text: column})
		}
		return &loaded{Graph: graph, serial: s.serials.Add(1), usage: usage}, nil
	}
	_, err := s.model.Get()
	return s, err
}

// versionKey names a model and the data under it, and viewKey what one grant sees of them.
type (
	versionKey struct {
		model int64
		data  string
	}
	viewKey struct {
		versions     versionKey
		grant, where string
	}
)

// view is what one grant sees of one model and one version of the warehouse.
type view struct {
	resolver *query.Resolver
	// scope is what the grant allows, and stored the part of it that its database must hold.
	scope, stored *access.Scope
	serial        int64
}

// Usage returns what the model and the rules read of the warehouse.
func (s *Service) Usage(rules *access.Rules) (*schema.Usage, error) {
	m, err := s.model.Get()
	return s.usage(m, rules), err
}

func (s *Service) usage(m *loaded, rules *access.Rules) *schema.Usage {
	known := m.withRules.Load()
	if known == nil || known.rules != rules {
		// A server's login is checked against all that it is granted, whatever the model reads.
		known = &ruledUsage{rules, rules.Usage(m.usage, s.config.Metrics.SQL || s.warehouse.Traits().FullScopes)}
		m.withRules.Store(known)
	}
	return known.usage
}

// openSession opens the role's view and database, for a call that may bring templated SQL of its own.
// Close it when the call ends.
func (s *Service) openSession(ctx context.Context, grant *access.Grant, where ...string) (*session, error) {
	m, outdated := s.model.Get()
	now, err := Now(s.config.Metrics.Location)
	if err != nil {
		return nil, err
	}
	source, err := s.warehouse.Current(ctx, s.usage(m, grant.Rules))
	if err != nil {
		return nil, s.unavailable(grant, err)
	}
	versions := versionKey{m.serial, source.ID()}
	key := viewKey{versions, grant.Key, strings.Join(where, "\x00")}
	known, err := s.cache.Get(ctx, key, forever, func(context.Context) (*view, int, error) {
		if s.versions.Swap(versions) != versions { // what was remembered is of no more use, and holds on to the old model
			s.cache.Clear()
		}
		if err := s.checkRules(m, grant, source.Schema()); err != nil {
			return nil, 0, s.unavailable(grant, err)
		}
		scope, err := grant.Scope(source.Schema())
		if err != nil {
			return nil, 0, err
		}
		v := s.newView(m, source.Schema(), scope, grant)
		v.sortByTime()
		if !s.warehouse.Traits().FullScopes && (!s.config.Metrics.SQL || !grant.GuardedSQL) { // run_sql may read any column
			v.stored = v.resolver.ScopeInUse(slices.Concat(s.config.Warehouse.LoadedAtColumns(), where))
		}
		return v, 20_000 + 200*len(m.Metrics), nil
	})
	if err != nil {
		return nil, err
	}
	db, err := source.Open(ctx, known.stored)
	if err != nil {
		return nil, s.unavailable(grant, err)
	}
	session := s.newSession(known, grant, db, now)
	if source.Note() != "" {
		session.notices = append(session.notices, source.Note())
	}
	if outdated != nil {
		session.notices = append(session.notices, "The metric definitions were changed and now have errors, so this uses the last good ones.")
	}
	return session, nil
}

func (s *Service) checkRules(m *loaded, grant *access.Grant, schema *schema.Schema) error {
	var problems problem.List
	problems.Add(problem.Place{}, grant.Rules.Check(schema))
	var entities []string
	for _, source := range m.Sources {
		for _, entity := range source.Entities {
			entities = append(entities, entity.Name)
		}
	}
	switch person, at := s.config.Privacy.Entity, s.config.File.At("privacy", "entity"); {
	case person == "" && grant.MinimumGroupSize > 0:
		problems.Addf(at, `role %s has a minimum group size, but nothing says whom it counts; set entity under [privacy], as in entity = "customer"`, grant.Role)
	case person != "" && !slices.Contains(entities, person):
		problems.Addf(at, "the model has no entity %s; %s", person, problem.Suggest(person, entities))
	}
	return problems.Err()
}

func (s *Service) newView(m *loaded, tables *schema.Schema, scope *access.Scope, grant *access.Grant) *view {
	settings := query.Settings{
		WeekStart: s.config.Metrics.FirstWeekday, Zone: s.config.Metrics.Location, Person: s.config.Privacy.Entity,
		MinimumGroupSize: grant.MinimumGroupSize, GuardedSQL: grant.GuardedSQL, RowFilter: grant.RowFilter(),
		Blurs: grant.Blurs,
	}
	if grant.LimitsMetrics {
		settings.AllowsMetric = grant.AllowsMetric
	}
	return &view{query.NewResolver(model.NewView(m.Graph, tables, scope), settings), scope, scope, s.serials.Add(1)}
}

// sortByTime asks for each table's rows in the order of its dates, so that a scan can skip most of them.
func (v *view) sortByTime() {
	for _, source := range v.resolver.Sources {
		if source.Time == nil {
			continue
		}
		if date, err := v.resolver.Own(source, source.Time); err == nil {
			date.Value.Table.SortBy = date.Value.Column.Name
		}
	}
}

// unavailable logs a problem that only the operator may read, since it can quote data or name
// hidden tables, and returns one that a caller may.
func (s *Service) unavailable(grant *access.Grant, err error) error {
	if errors.Is(err, warehouse.ErrNotReady) {
		return problem.Errorf("%v", err)
	} else if !problem.Is(err) {
		return unreadable(err)
	}
	if grant.RowFilter() != "" { // on stdio and the command line the caller reads the log too
		err = warehouse.WithoutCells(err)
	}
	s.log.Error("the project cannot be served", "error", err)
	return problem.Errorf("the project's data or rules cannot be used as they are, so nothing is answered; its owner can see the cause and the fix with cairn check")
}

// Now is the wall-clock time in a zone. With CAIRN_TODAY it is the last moment of that day.
func Now(zone *time.Location) (time.Time, error) {
	text := os.Getenv("CAIRN_TODAY")
	if text == "" {
		return calendar.WallClock(time.Now(), zone), nil
	}
	today, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return today, problem.Errorf("CAIRN_TODAY is %q, which is not a date; write it as 2026-06-30", text)
	}
	return calendar.Day.Next(today).Add(-time.Second), nil
}
