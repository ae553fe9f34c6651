package duckdb

import (
	"context"
	"errors"
	"os"
	"reflect"
	"time"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// snapshot is a private copy of the source's tables in use. It implements warehouse.Version.
type snapshot struct {
	warehouse *Warehouse
	label     label
	name      string
	schema    *schema.Schema
	note      string
	hasClone  bool
	// The snapshot is served without another look until goodUntil, as long as the survey holds.
	survey    *survey
	goodUntil time.Time
}

func (s *snapshot) ID() string             { return s.name }
func (s *snapshot) Schema() *schema.Schema { return s.schema }
func (s *snapshot) Note() string           { return s.note }

// goodAt is false also for a copy from the future, made before the clock was put back.
func (s *snapshot) goodAt(now time.Time) bool {
	left := s.goodUntil.Sub(now)
	return left > 0 && left <= s.warehouse.lifetime()
}

func (s *snapshot) Whole(ctx context.Context) (warehouse.DB, error) {
	return s.Open(ctx, access.Everything(s.schema))
}

func (s *snapshot) Open(ctx context.Context, scope *access.Scope) (warehouse.DB, error) {
	d := &database{warehouse: s.warehouse, snapshot: s, scope: scope, opened: time.Now()}
	if err := d.connect(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// acquire returns the open instance of a scope's file, which it cuts and opens if need be.
func (s *snapshot) acquire(ctx context.Context, scope *access.Scope) (*instance, error) {
	w, file := s.warehouse, wholeFile
	if !scope.Whole || s.hasClone || s.survey.hasParquet() { // no role may be given views of other files
		file = digest(scope.Key) + ".duckdb"
	}
	id := s.name + "/" + file
	for {
		if in := w.pool.acquire(id); in != nil {
			return in, nil
		}
		err := w.once(ctx, id, func(ctx context.Context) error {
			defer w.pool.retireDeleted()
			path := w.store.path(s.label, file)
			err := w.pool.open(id, path)
			if damaged(err) && file != wholeFile {
				_ = os.Remove(path) // most often it was never there
				if err = s.cut(ctx, scope, path); err == nil {
					err = w.pool.open(id, path)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
}

// replace discards a snapshot that is damaged or gone, and returns a new one with the same schema.
func (s *snapshot) replace(ctx context.Context) (*snapshot, error) {
	w := s.warehouse
	w.store.remove(s.label)
	w.latest.CompareAndSwap(s, nil)
	source, err := w.Current(ctx, schema.UseAll(s.survey.inUse...))
	if err != nil {
		return nil, errors.New("cannot replace a damaged copy: " + err.Error()) // not a problem that a caller may read
	}
	if !reflect.DeepEqual(source.Schema().Tables, s.schema.Tables) || source.Note() != s.note && source.Note() != "" {
		return nil, problem.Errorf("the warehouse changed during the call; send it again")
	}
	return source.(*snapshot), nil
}
