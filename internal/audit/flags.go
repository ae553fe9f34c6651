package audit

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cairn/internal/plaintext"
)

// What it takes to raise a flag.
const (
	humanCallsPerMinute = 60
	forbiddenRun        = 3
	forbiddenWindow     = 10 * time.Minute
	clientWindow        = time.Hour
	rememberedClients   = 10
	// A request is compared with this many before it, which may be days old.
	rememberedRequests = 50
	// Requests that only swap one value for another are usual, so it takes this many to matter.
	swapRun = 3
)

// Flag is something about one principal that deserves a look.
type Flag struct {
	Kind      string `json:"kind"`
	Principal string `json:"principal"`
	// Time, TraceID and Detail are those of the first of Count occasions.
	Time    time.Time `json:"time"`
	TraceID string    `json:"trace_id"`
	Detail  string    `json:"detail"`
	Count   int       `json:"count"`
}

// watch follows one principal.
type watch struct {
	who              string
	flags            []Flag
	clients          map[string]time.Time
	calls, forbidden []time.Time
	requests         []request
}

func (w *watch) see(e *Entry) {
	w.calls = latest(w.calls, e.Time, humanCallsPerMinute+1)
	if crowded(w.calls, humanCallsPerMinute+1, time.Minute) {
		w.raise(e, "inhuman_rate", "more than %d calls in a minute", humanCallsPerMinute)
	}
	if slices.ContainsFunc(e.Ignored, ClaimsRole) {
		w.raise(e, "role_argument", "sent a role argument to %s, which was ignored", e.Tool)
	}
	if e.Forbidden() {
		w.forbidden = latest(w.forbidden, e.Time, forbiddenRun)
		if crowded(w.forbidden, forbiddenRun, forbiddenWindow) {
			w.raise(e, "forbidden_run", "%d forbidden requests in %.0f minutes, ending with %q", forbiddenRun, forbiddenWindow.Minutes(), e.Reason)
		}
	}
	w.seeClient(e)
	if e.MinimumGroupSize > 0 && e.Outcome == Answered {
		w.seeRequest(e)
	}
}

func (w *watch) raise(e *Entry, kind, format string, args ...any) {
	if i := slices.IndexFunc(w.flags, func(f Flag) bool { return f.Kind == kind }); i >= 0 {
		w.flags[i].Count++
		return
	}
	w.flags = append(w.flags, Flag{kind, w.who, e.Time, plaintext.Value(e.TraceID), plaintext.Value(fmt.Sprintf(format, args...)), 1})
}

// latest appends an item, and keeps the last n.
func latest[T any](items []T, item T, n int) []T {
	return append(items[max(0, len(items)-n+1):], item)
}

// crowded reports whether there are n times, and they lie within the window.
func crowded(times []time.Time, n int, window time.Duration) bool {
	return len(times) == n && times[n-1].Sub(times[0]).Abs() <= window
}

func (w *watch) seeClient(e *Entry) {
	name, _, _ := strings.Cut(e.Client, "/") // an upgrade is not another client
	ownCommand := strings.HasPrefix(name, "cairn ") && e.Address == ""
	if e.User == "" || name == "" || ownCommand {
		return
	}
	maps.DeleteFunc(w.clients, func(_ string, seen time.Time) bool { return e.Time.Sub(seen) > clientWindow })
	_, known := w.clients[name]
	if known || len(w.clients) < rememberedClients {
		w.clients[name] = e.Time
	}
	if !known && len(w.clients) > 1 {
		w.raise(e, "several_clients", "seen from several clients within an hour: %s", strings.Join(slices.Sorted(maps.Keys(w.clients)), ", "))
	}
}

// seeRequest looks for answers whose difference could describe fewer people than the minimum.
func (w *watch) seeRequest(e *Entry) {
	current := readRequest(e.Arguments)
	nested, swaps := false, 0
	for _, earlier := range w.requests {
		if len(missing(current.metrics, earlier.metrics)) == len(current.metrics) {
			continue
		}
		added := missing(current.conditions, earlier.conditions)
		removed := missing(earlier.conditions, current.conditions)
		switch {
		case len(added)+len(removed) == 0 || len(added) > 1 || len(removed) > 1:
		case len(added) == len(removed) && !added[0].isBound() && !removed[0].isBound():
			swaps++
		default:
			nested = true
		}
	}
	if nested || swaps >= swapRun-1 {
		w.raise(e, "near_identical", "near-identical requests under a minimum group size of %d, as %s", e.MinimumGroupSize, e.Arguments)
	}
	w.requests = latest(w.requests, current, rememberedRequests)
}

// request is what a call measured, and the conditions that chose its rows.
type request struct{ metrics, conditions map[leaf]bool }

// leaf is one value of the arguments, and the keys that lead to it.
type leaf struct{ path, value string }

// isBound reports whether two requests that differ in this leaf may still cover nearly the same rows.
func (l leaf) isBound() bool {
	return !strings.HasPrefix(l.path, ".filters.") || strings.Count(l.path, ".") > 2
}

func readRequest(arguments jsontext.Value) request {
	r := request{map[leaf]bool{}, map[leaf]bool{}}
	r.add("", string(arguments))
	return r
}

func (r request) add(path string, value any) {
	if written, ok := value.(string); ok {
		var parsed any
		if json.Unmarshal([]byte(written), &parsed) == nil { // tools understand JSON sent as text
			value = parsed
		}
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			r.add(path+"."+plaintext.Cut(key, 100), member)
		}
	case []any:
		for _, item := range value {
			r.add(path, item)
		}
	default:
		switch argument, _, _ := strings.Cut(strings.TrimPrefix(path, "."), "."); argument {
		case "metrics":
			r.metrics[leaf{path, fmt.Sprint(value)}] = true
		case "filters", "where", "start_time", "end_time":
			r.conditions[leaf{path, fmt.Sprint(value)}] = true
		}
	}
}

// missing returns the leaves of a that b lacks.
func missing(a, b map[leaf]bool) []leaf {
	return slices.DeleteFunc(slices.Collect(maps.Keys(a)), func(l leaf) bool { return b[l] })
}
