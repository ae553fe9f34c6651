package project

import (
	"context"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/tool"
	"cairn/internal/warehouse"
)

// State is the project as its files were at the start of one call. It never changes, and implements tool.State.
type State struct {
	project *Project
	// parts are the last good ones while cairn.toml is broken. Then their limits hold, and nothing is granted.
	parts *parts
	rules *access.Rules
	// err is why brokenFile, which is cairn.toml or roles.toml, does not load.
	err        error
	brokenFile string
}

// Acquire returns the project as it is now. Its warehouse stays open until the state is released.
func (p *Project) Acquire() *State {
	s := &State{project: p, brokenFile: config.FileName}
	for s.parts == nil || !s.parts.hold() {
		s.parts, s.err = p.settings.Get()
	}
	if s.err == nil {
		s.brokenFile = access.FileName
		s.rules, s.err = s.parts.rules.Get()
	}
	return s
}

// Release ends the use of the state. Parts that have been replaced are closed when their last use ends.
func (s *State) Release() { s.project.release(s.parts) }

// Limits returns the limits on a call.
func (s *State) Limits() config.Limits {
	limits := s.parts.config.Limits
	if s.project.options.Unlimited {
		limits.CallsPerMinute = 0
	}
	return limits
}

// Rules returns roles.toml. Its error may be shown to a caller.
func (s *State) Rules() (*access.Rules, error) {
	if s.err != nil {
		return nil, s.project.broken(s.brokenFile, s.err)
	}
	return s.rules, nil
}

// Grant decides what a principal may see.
func (s *State) Grant(principal access.Principal) (*access.Grant, error) {
	rules, err := s.Rules()
	if err != nil {
		return nil, err
	}
	return rules.Grant(principal)
}

// Tool finds a tool by its name without the prefix.
func (s *State) Tool(name string) (*tool.Tool, error) {
	t, err := s.parts.tool(name)
	switch {
	case err != nil:
		return nil, s.project.broken("the product file", err)
	case t == nil:
		return nil, problem.Errorf("the project no longer offers %s; use another tool", name)
	}
	return t, nil
}

// needMetrics is the operator's error for a state that does not load, or has no warehouse.
func (s *State) needMetrics() error {
	if s.err == nil && s.parts.metrics == nil {
		return s.parts.config.File.At("metrics").Errorf("the project has no metrics; set models under [metrics]")
	}
	return s.err
}

// Version returns the warehouse as it is now, with what the model and the rules read. Its error is for the operator.
func (s *State) Version(ctx context.Context) (warehouse.Version, error) {
	if err := s.needMetrics(); err != nil {
		return nil, err
	}
	usage, err := s.parts.metrics.Usage(s.rules)
	if err != nil {
		return nil, err
	}
	return s.parts.store.Current(ctx, usage)
}
