package local

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

const (
	// maxRuleAge bounds the age of a remote source's rule tables.
	maxRuleAge = time.Minute
	// maxAttempts bounds the snapshots that one call waits for, when the source keeps changing.
	maxAttempts = 3
	// remoteRetry is how long a server that failed is left alone. localRetry is that for a locked database.
	remoteRetry = 10 * time.Second
	localRetry  = time.Second
)

// errChanged means that a local source changed while it was read.
var errChanged = errors.New("the source changed while it was read")

// series is the snapshots of some tables, each of which replaces the one before.
type series struct {
	lifetime time.Duration
	// isRules is true for the rule tables, of which an outdated snapshot is never used.
	isRules bool
	latest  atomic.Pointer[snapshot]
}

// follow returns a fresh snapshot. If it cannot have one soon, it returns the last with a note, where that may answer.
func (w *Store) follow(ctx context.Context, t *series, usage *schema.Usage) (*snapshot, error) {
	asked := w.now()
	for attempt := 0; ; attempt++ {
		last := w.last(t, usage)
		if last != nil && last.isFresh(asked) {
			// Only a call starts a renewal, so an idle project reads nothing.
			if last.isDue(t.lifetime) {
				w.renew(t, usage)
			}
			return last, nil
		}
		mayAnswer := last != nil && !t.isRules && (w.source.IsRemote() || last.isWithin(t.lifetime))
		err := fmt.Errorf("the warehouse: %w", warehouse.ErrBusy)
		if attempt < maxAttempts {
			err = w.awaitRenewal(ctx, w.renew(t, usage), mayAnswer)
		}
		switch isBusy := errors.Is(err, warehouse.ErrBusy); {
		case err == nil, errors.Is(err, errChanged):
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case mayAnswer && errors.Is(err, errSlow):
			return last.withNote("A newer copy of the warehouse is being made"), nil
		case errors.Is(err, errSlow):
			return nil, warehouse.ErrNotReady
		case mayAnswer && isBusy:
			return last.withNote("The warehouse is being written to"), nil
		case mayAnswer && w.source.IsRemote():
			return last.withNote("The warehouse could not be copied again (cairn refresh shows why)"), nil
		case isBusy:
			return nil, problem.Errorf("%v, and there is no recent copy; try again when it has finished", err)
		default:
			return nil, err
		}
	}
}

var errSlow = errors.New("the copy is taking long")

// awaitRenewal waits for a job, but gives errSlow before the call's time is up. With briefly, all callers
// together wait only for the job's first seconds, and each keeps half of its time for its query.
func (w *Store) awaitRenewal(ctx context.Context, j *job, briefly bool) error {
	wait := time.Duration(math.MaxInt64)
	if limit, ok := ctx.Deadline(); ok {
		wait = time.Until(limit) * 19 / 20
	}
	if briefly {
		wait = min(wait/2, time.Until(j.started.Add(w.maxWait)))
	}
	brief, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if _ = j.wait(brief); !j.isDone() {
		return errSlow
	}
	return j.err
}

// last returns the newest snapshot that holds what is in use, however old it is, or nil.
func (w *Store) last(t *series, usage *schema.Usage) *snapshot {
	known := t.latest.Load()
	if known != nil && known.usage != usage && !reflect.DeepEqual(known.usage, usage) {
		known = nil
	}
	if known != nil && watch.StampOf(known.manifestPath) == known.manifestStamp {
		return known
	}
	found := w.find(t, usage)
	if found == nil {
		return known // its open files may still answer
	}
	t.latest.Store(found)
	w.pool.retireDeleted()
	return found
}

// find looks in the folder, where other processes publish too.
func (w *Store) find(t *series, usage *schema.Usage) *snapshot {
	wanted := w.labelFor(t, usage)
	for _, s := range w.load(t, usage, func(l label) bool { return l.family == wanted.family }) {
		if s.covers(usage) {
			return s
		}
	}
	return nil
}

// load reads the manifests of some snapshots, and returns the newest first.
func (w *Store) load(t *series, usage *schema.Usage, wanted func(label) bool) (found []*snapshot) {
	for _, l := range w.folder.labels() {
		if !wanted(l) {
			continue
		}
		path := w.folder.path(l, manifestFile)
		stamp := watch.StampOf(path)
		if m, err := readManifest(path); err == nil {
			found = append(found, newSnapshot(&snapshot{
				manifest: m, store: w, series: t, usage: usage, label: l, manifestPath: path, manifestStamp: stamp,
			}))
		}
	}
	slices.SortFunc(found, func(a, b *snapshot) int { return b.CopiedAt.Compare(a.CopiedAt) })
	return found
}

// labelFor returns a label without its id.
func (w *Store) labelFor(t *series, usage *schema.Usage) label {
	c := w.config
	patterns := map[schema.Name]bool{} // a set, as their order and repeats mean nothing
	for _, name := range usage.Tables {
		patterns[name] = true
	}
	settings := c.Warehouse
	settings.LoadedAt, settings.CacheSeconds = nil, 0 // these shape no copy
	text, _ := json.Marshal(settings, json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true)) // it holds only plain values
	source := digest(format, c.Dir, text, w.source.Identity(), c.Metrics.TimeZone, t.isRules)
	return label{source: source, family: digest(source, patterns)}
}

// renew starts taking a snapshot, unless that is under way.
func (w *Store) renew(t *series, usage *schema.Usage) *job {
	return w.start(digest(t.isRules, *usage), func(ctx context.Context, j *job) error {
		c := &copier{store: w, series: t, usage: usage}
		err := w.explainFullDisk(c.run(ctx))
		switch {
		case err == nil, ctx.Err() != nil:
		case w.source.IsRemote():
			w.log.Error("cannot copy the warehouse", "error", err)
			if j.retryAt = w.now().Add(remoteRetry); t.isRules { // calls are refused meanwhile
				j.retryAt = w.now().Add(localRetry)
			}
		case errors.Is(err, warehouse.ErrBusy) && c.builder != nil: // finding that out took an engine
			j.retryAt = w.now().Add(localRetry)
		}
		return err
	})
}

// Refresh takes a snapshot now. Other processes use it from their next call.
func (w *Store) Refresh(
	ctx context.Context, usage *schema.Usage, o warehouse.RefreshOptions,
) ([]warehouse.TableReport, error) {
	c := &copier{store: w, series: &w.data, usage: usage, options: o, isForced: true}
	err := w.explainFullDisk(c.run(ctx))
	if errors.Is(err, warehouse.ErrBusy) || errors.Is(err, errChanged) {
		return nil, problem.Errorf("%v; try again when its load has finished", err)
	}
	if err == nil && o.Compare {
		err = c.compare(ctx)
	}
	return c.reports, err
}
