package local

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// snapshot is a private copy of the source's tables in use. It implements warehouse.Version.
type snapshot struct {
	*manifest
	store  *Store
	series *series
	usage  *schema.Usage
	label  label
	// The manifest's stamp shows when a process has renewed or replaced the snapshot.
	manifestPath  string
	manifestStamp watch.Stamp
	note          string

	id     string
	schema *schema.Schema
	// clock is the fastest of its tables' clocks.
	clock schema.Clock
	// ruleUsage reads the rule tables alone.
	ruleUsage *schema.Usage
}

// newSnapshot fills in what follows from a snapshot's manifest.
func newSnapshot(s *snapshot) *snapshot {
	var tables []*schema.Table
	for _, t := range s.Tables {
		tables, s.clock = append(tables, t.schemaTable()), max(s.clock, t.Source.Clock)
	}
	for _, name := range s.Others {
		tables = append(tables, &schema.Table{Name: name})
	}
	s.id, s.schema, s.ruleUsage = s.label.String(), schema.NewSchema(tables), new(*s.usage)
	s.ruleUsage.Tables = s.usage.RuleTables
	return s
}

func (s *snapshot) ID() string             { return s.id }
func (s *snapshot) Schema() *schema.Schema { return s.schema }
func (s *snapshot) Note() string           { return s.note }

// withNote returns the snapshot as one that answers in place of a newer.
func (s *snapshot) withNote(cause string) *snapshot {
	stale := *s
	stale.note = fmt.Sprintf("%s, so this answer comes from a copy made at %s.",
		cause, s.CopiedAt.In(s.store.config.Metrics.Location).Format("2006-01-02 15:04:05 MST"))
	return &stale
}

// isWithin is false also for a copy from the future, made before the clock was put back.
func (s *snapshot) isWithin(maxAge time.Duration) bool {
	age := s.store.now().Sub(s.CopiedAt)
	return age >= 0 && age < maxAge
}

// isDue reports whether a server's copy is old enough to be renewed, so that it is done within its lifetime.
func (s *snapshot) isDue(lifetime time.Duration) bool {
	return s.store.source.IsRemote() && !s.isWithin(lifetime*3/4)
}

// isFresh reports whether the snapshot can answer, with no note, a call that began at some time.
func (s *snapshot) isFresh(asked time.Time) bool {
	switch {
	case !s.isWithin(s.series.lifetime):
		return false
	case s.clock != schema.NoClock && s.Day != s.store.today():
		return false
	case s.clock == schema.Continuous && s.series.isRules && s.CopiedAt.Before(asked):
		return false
	}
	return s.filesHold()
}

func (w *Store) today() string { return w.now().In(w.config.Metrics.Location).Format(time.DateOnly) }

func (s *snapshot) Whole(ctx context.Context) (warehouse.DB, error) {
	return s.Open(ctx, access.Everything(s.schema))
}

func (s *snapshot) Open(ctx context.Context, scope *access.Scope) (warehouse.DB, error) {
	d := &database{warehouse: s.store, snapshot: s, scope: scope, opened: time.Now()}
	if err := d.connect(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// newerRules returns a snapshot of the rule tables, if some of those named may differ from this one's. Otherwise it returns nil.
func (s *snapshot) newerRules(ctx context.Context, names []schema.Name) (*snapshot, error) {
	w := s.store
	mayBeOld := func(name schema.Name) bool {
		return s.isDue(maxRuleAge) || s.note != "" || s.table(name).Source.Clock == schema.Continuous
	}
	if !slices.ContainsFunc(names, mayBeOld) {
		return nil, nil
	}
	rules, err := w.follow(ctx, &w.rules, s.ruleUsage)
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, warehouse.ErrNotReady) {
			return nil, err
		}
		return nil, problem.Errorf("the role's row filter looks in %s, which cannot be read now: %v",
			names[0], warehouse.WithoutCells(err))
	}
	isSame := true
	for _, name := range names {
		then, now := s.table(name), rules.table(name)
		if now == nil {
			return nil, problem.Errorf("the role's row filter looks in %s, which the warehouse no longer has; restore it", name)
		}
		isSame = isSame && then.version() != "" && then.version() == now.version()
	}
	if isSame {
		return nil, nil
	}
	return rules, nil
}

// replace returns the snapshot that follows one that cannot be used. It must have the same schema.
func (s *snapshot) replace(ctx context.Context) (*snapshot, error) {
	w := s.store
	fresh, err := w.follow(ctx, s.series, s.usage)
	if err != nil {
		return nil, errors.New("cannot replace a damaged copy: " + err.Error()) // not a problem that a caller may read
	}
	if !reflect.DeepEqual(fresh.schema.Tables, s.schema.Tables) || fresh.note != s.note && fresh.note != "" {
		return nil, problem.Errorf("the warehouse changed during the call; send it again")
	}
	return fresh, nil
}

func (s *snapshot) discard() {
	s.store.folder.remove(s.label)
	if latest := s.series.latest.Load(); latest != nil && latest.label == s.label {
		s.series.latest.CompareAndSwap(latest, nil)
	}
}
