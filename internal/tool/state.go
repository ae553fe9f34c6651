package tool

import (
	"context"
	"slices"

	"cairn/internal/access"
	"cairn/internal/config"
)

// State is a project at one moment. A call takes its limits, its grant and its tool from the same one.
type State interface {
	Limits() config.Limits
	Grant(access.Principal) (*access.Grant, error)
	// Tool finds a tool by its name without the prefix.
	Tool(name string) (*Tool, error)
	// Release ends the call's use of the state.
	Release()
}

// stateWork is Work that needs the call's state.
type stateWork func(ctx context.Context, state State, grant *access.Grant) (any, error)

// fixedState is that of a registry whose tools and limits never change.
type fixedState struct {
	limits config.Limits
	grant  func(access.Principal) (*access.Grant, error)
	tools  []*Tool
}

func (s *fixedState) Limits() config.Limits                           { return s.limits }
func (s *fixedState) Grant(p access.Principal) (*access.Grant, error) { return s.grant(p) }
func (s *fixedState) Release()                                        {}

func (s *fixedState) Tool(name string) (*Tool, error) {
	return s.tools[slices.IndexFunc(s.tools, func(t *Tool) bool { return t.Name == name })], nil
}

func (r *Registry) acquire() State {
	if r.options.Acquire == nil {
		return r.fixed
	}
	return r.options.Acquire()
}
