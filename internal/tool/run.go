package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// A model is shown at most this many problems, in fewer than this many characters.
const (
	maxProblems    = 10
	maxErrorLength = 4000
)

func newEntry(call Call) *audit.Entry {
	return &audit.Entry{
		Time: time.Now(), User: call.Principal.User, Role: cmp.Or(call.Principal.Role, access.PublicRole),
		Attributes: call.Principal.Attributes, Client: call.Client, Address: call.Address,
		Tool: call.Tool, Arguments: call.Arguments,
	}
}

// runAndAudit does the work and records it. What cannot be recorded is not answered.
func (r *Registry) runAndAudit(ctx context.Context, call Call, entry *audit.Entry, work stateWork) (any, error) {
	ctx, span := startSpan(ctx, call.TraceParent, entry)
	defer endSpan(span, entry)
	out, err := r.runWithLimits(ctx, call, entry, work)
	if err != nil {
		out, entry.Reason = nil, causes(err)
	} else if reply, ok := out.(interface{ Summary() Summary }); ok {
		summary := reply.Summary()
		entry.Reason = summary.Reason
		entry.SQL = summary.SQL
		entry.Rows = summary.Rows
		if summary.Declined {
			entry.Outcome = audit.Declined
		}
	}
	entry.Milliseconds = float64(time.Since(entry.Time).Microseconds()) / 1000
	if err := r.options.Audit(entry); err != nil {
		return nil, r.fail(entry, "the call could not be written to the audit log, so it is not answered", err)
	}
	return out, err
}

// runWithLimits takes a call through its limits and its grant to its work, and sets the entry's outcome.
func (r *Registry) runWithLimits(ctx context.Context, call Call, entry *audit.Entry, work stateWork) (out any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = r.fail(entry, "internal error", fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	state := r.acquire()
	defer state.Release()
	limiter := r.limiterFor(state.Limits())
	caller, err := limiter.admit(callerKey(call), entry.Time)
	if err != nil {
		entry.Outcome = audit.Limited
		return nil, err
	}
	defer limiter.release(caller)

	ctx, cancel := context.WithTimeout(ctx, time.Duration(limiter.limits.Seconds)*time.Second)
	defer cancel()
	out, err = limiter.withSlots(ctx, caller, func() (any, error) {
		grant, err := state.Grant(call.Principal)
		if err != nil {
			return nil, refusal{err}
		}
		entry.MinimumGroupSize = grant.MinimumGroupSize
		return work(context.WithValue(ctx, callerContextKey{}, callerKey(call)), state, grant)
	})
	return out, r.classifyError(ctx, entry, limiter.limits.Seconds, err)
}

// Failure is an internal error that can say what failed. What is shown to the caller, and Cause only to the log.
type Failure struct {
	What  string
	Cause error
}

func (f Failure) Error() string { return f.Cause.Error() }
func (f Failure) Unwrap() error { return f.Cause }

type callerContextKey struct{}

// Caller tells the callers of a tool apart, as the rate limit does.
func Caller(ctx context.Context) string {
	key, _ := ctx.Value(callerContextKey{}).(string)
	return key
}

// refusal marks the error of a caller who got no grant.
type refusal struct{ error }

// classifyError sets the outcome that err stands for, and returns what the caller may be told of it.
func (r *Registry) classifyError(ctx context.Context, entry *audit.Entry, seconds int, err error) error {
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case err == nil:
		entry.Outcome = audit.Answered
	case isRefusal:
		if list, ok := errors.AsType[problem.List](refused.error); !ok || len(list) == 0 || list[0].Place.File != "" {
			// An error in the rules may quote names that this caller is not to know.
			return r.fail(entry, "the access rules cannot be loaded, so calls are refused until "+access.FileName+" is mended", refused.error)
		}
		entry.Outcome, err = audit.Refused, refused.error
	case errors.Is(ctx.Err(), context.Canceled):
		entry.Outcome, err = audit.Cancelled, context.Canceled
	case ctx.Err() != nil:
		entry.Outcome = audit.Cancelled
		err = problem.Errorf("the call took longer than the limit of %d seconds; ask for less, as with a shorter period or fewer groups", seconds)
	case problem.Is(err) || errors.Is(err, ErrUnknownTool):
		entry.Outcome = audit.Invalid
	default:
		if failure, ok := errors.AsType[Failure](err); ok {
			return r.fail(entry, "internal error: "+failure.What, err)
		}
		return r.fail(entry, "internal error", err)
	}
	return err
}

// fail logs the cause of a failure, and returns an error that holds only the way to find it.
func (r *Registry) fail(entry *audit.Entry, what string, cause error) error {
	id := randomID(6)
	entry.Outcome = audit.Failed
	r.options.Log.Error(what, "id", id, "tool", plaintext.Value(entry.Tool), "user", entry.User, "error", cause)
	return fmt.Errorf("%s; the server's log has the cause under the id %s", what, id)
}

// explain words an error for a model: one clean line to a problem, within the limits.
func explain(err error) string {
	var problems problem.List
	problems.Add(problem.Place{}, err)
	shown := problems[:min(len(problems), maxProblems)]
	var more string
	if len(problems) > len(shown) {
		more = fmt.Sprintf(" (and %d more problems)", len(problems)-len(shown))
	}
	lines, room := make([]string, len(shown)), maxErrorLength-1-len(more)
	for i, p := range shown {
		// Each line may use what the earlier ones left, less a fair part for those to come.
		lines[i] = plaintext.Cut(plaintext.Clean(p.String()), room-200*(len(shown)-1-i))
		room -= len([]rune(lines[i])) + 1
	}
	return strings.Join(lines, "\n") + more
}

// causes words an error for the audit log. It leaves out the fixes, which list values from the data.
func causes(err error) string {
	lines := strings.Split(explain(err), "\n")
	if problem.Is(err) {
		for i := range lines {
			lines[i], _, _ = strings.Cut(lines[i], "; ")
		}
	}
	return strings.Join(lines, "\n")
}
