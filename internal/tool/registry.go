package tool

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/config"
	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
)

// ErrUnknownTool is wrapped by the error for a call that names no tool.
var ErrUnknownTool = errors.New("unknown tool")

// Options are what a registry needs from its project.
type Options struct {
	// Prefix goes before every tool's name.
	Prefix string
	// Limits left wholly unset are config.DefaultLimits.
	Limits config.Limits
	Grant  func(access.Principal) (*access.Grant, error)
	// Acquire, when set, is asked once in each call in place of Limits, Grant and the registry's own tools.
	// A project can then be loaded anew under a server that keeps running.
	Acquire func() State
	// Audit records each call before its reply; see audit.Log.Write. Only tests leave it nil.
	Audit func(*audit.Entry) error
	Log   *slog.Logger
}

// Call is one request, and who made it.
type Call struct {
	Principal access.Principal
	Tool      string
	Arguments jsontext.Value
	// Client and TraceParent, a W3C header's value, are the caller's word. Only HTTP has an Address.
	Client, Address, TraceParent string
}

// Result is what a host is given.
type Result struct {
	// Text is the reply as JSON or, with IsError, what went wrong in words.
	Text    string
	IsError bool
	// Outcome is the word that the audit log has for it.
	Outcome audit.Outcome
	// Forbidden marks a decline that another role might not get.
	Forbidden bool
}

// Registry holds a project's tools, the same for every role. It is safe for concurrent use.
type Registry struct {
	options Options
	fixed   State
	tools   []*Tool
	limiter atomic.Pointer[limiter]
	// mentions finds the tools' bare names in prose. It is nil without a prefix.
	mentions *regexp.Regexp
}

// NewRegistry checks the tools and puts them in name order.
func NewRegistry(o Options, tools ...*Tool) (*Registry, error) {
	o.Log = cmp.Or(o.Log, slog.Default())
	if o.Audit == nil {
		o.Audit = func(*audit.Entry) error { return nil }
	}
	r := &Registry{options: o, fixed: &fixedState{cmp.Or(o.Limits, config.DefaultLimits), o.Grant, tools}}
	var names []string
	for _, t := range tools {
		switch {
		case t.Acts:
			return nil, fmt.Errorf("the tool %s acts, and only tools that read are served", t.Name)
		case t.Name == "" || strings.Trim(t.Name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
			return nil, fmt.Errorf("the tool name %q would break hosts; use a-z, 0-9 and _", t.Name)
		case slices.Contains(names, t.Name):
			return nil, fmt.Errorf("two tools are named %s", t.Name)
		}
		names = append(names, t.Name)
	}
	if o.Prefix != "" {
		r.mentions = regexp.MustCompile(`\b(` + strings.Join(names, "|") + `)\b`)
	}
	for _, t := range tools {
		served := *t
		served.Name, served.Description = o.Prefix+t.Name, r.Prefixed(t.Description)
		r.tools = append(r.tools, &served)
	}
	slices.SortFunc(r.tools, func(a, b *Tool) int { return strings.Compare(a.Name, b.Name) })
	return r, nil
}

// Tools returns the tools in name order, under their prefixed names.
func (r *Registry) Tools() []*Tool { return r.tools }

// Prefixed rewrites the tools' names in prose to those under which they are served.
func (r *Registry) Prefixed(prose string) string {
	if r.mentions == nil {
		return prose
	}
	return r.mentions.ReplaceAllString(prose, r.options.Prefix+"$1")
}

// Call runs a tool. Its only error wraps ErrUnknownTool: all else that goes wrong is a Result.
func (r *Registry) Call(ctx context.Context, call Call) (Result, error) {
	entry := newEntry(call)
	i := slices.IndexFunc(r.tools, func(t *Tool) bool { return t.Name == call.Tool })
	entry.UnknownTool = i < 0
	var reply []byte
	_, err := r.runAndAudit(ctx, call, entry, func(ctx context.Context, state State, grant *access.Grant) (any, error) {
		if i < 0 {
			return nil, r.unknown(call.Tool)
		}
		current, err := state.Tool(strings.TrimPrefix(call.Tool, r.options.Prefix))
		if err != nil {
			return nil, err
		}
		bound, err := current.bind(call.Arguments)
		ctx = r.recordIgnored(ctx, entry, bound.ignored)
		if err != nil {
			return nil, err
		}
		if len(call.Arguments) > audit.BriefArguments {
			// Log only what the tool read, so that padding neither fills the log nor hides the request.
			entry.Arguments, err = json.Marshal(bound.arguments, jsonopt.Stable, json.OmitZeroStructFields(true))
			if err != nil {
				return nil, err
			}
			entry.Cut = len(bound.ignored) > 0
		}
		out, err := bound.work(ctx, grant)
		if err == nil {
			reply, err = encode(out)
		}
		if err == nil && entry.Ignored != nil {
			reply = withIgnoredNote(reply, entry.Ignored)
		}
		return out, err
	})
	switch {
	case i < 0:
		return Result{}, r.unknown(call.Tool)
	case err != nil:
		return Result{Text: r.Prefixed(explain(err)), IsError: true, Outcome: entry.Outcome}, nil
	}
	return Result{Text: string(reply), Outcome: entry.Outcome, Forbidden: entry.Forbidden()}, nil
}

// Run does work that is not a tool's, such as a command's, under the same grant, limits and audit.
// The text of its error is safe to show to the caller.
func (r *Registry) Run(ctx context.Context, call Call, work Work) (any, error) {
	return r.runAndAudit(ctx, call, newEntry(call), func(ctx context.Context, _ State, grant *access.Grant) (any, error) {
		return work(ctx, grant)
	})
}

// Refuse records a request that was turned away before it could become a call.
func (r *Registry) Refuse(ctx context.Context, call Call, reason string) {
	entry := newEntry(call)
	_, span := startSpan(ctx, call.TraceParent, entry)
	defer endSpan(span, entry)
	entry.Role = call.Principal.Role
	entry.Outcome = audit.Refused
	entry.Reason = reason
	if err := r.options.Audit(entry); err != nil {
		r.options.Log.Error("a refusal could not be written to the audit log", "error", err)
	}
}

func (r *Registry) unknown(name string) error {
	var names []string
	for _, t := range r.tools {
		names = append(names, t.Name)
	}
	return fmt.Errorf("%w %q; use one of: %s", ErrUnknownTool, plaintext.Value(name), strings.Join(names, ", "))
}
