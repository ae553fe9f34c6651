package project

import (
	"context"
	"time"

	"cairn/internal/warehouse"
)

// Refresh copies the warehouse now.
func (p *Project) Refresh(ctx context.Context, o warehouse.RefreshOptions) ([]warehouse.TableReport, error) {
	s := p.Acquire()
	defer s.Release()
	return s.refresh(ctx, o)
}

func (s *State) refresh(ctx context.Context, o warehouse.RefreshOptions) ([]warehouse.TableReport, error) {
	if err := s.needMetrics(); err != nil {
		return nil, err
	}
	copier, ok := s.parts.store.(warehouse.Copier)
	if !ok {
		return nil, s.parts.config.File.At("warehouse").Errorf("queries run on the server, so there is no copy to refresh; " +
			"to have one, set copy = true")
	}
	usage, err := s.parts.metrics.Usage(s.rules)
	if err != nil {
		return nil, err
	}
	return copier.Refresh(ctx, usage, o)
}

// copiesServer reports whether the queries run on a copy of a server's tables.
func (s *State) copiesServer() bool {
	_, isCopy := s.parts.store.(warehouse.Copier)
	return isCopy && s.parts.config.Warehouse.URL != ""
}

// CopiedAt returns the time of the copy that answered last. It is zero where there is none.
func (p *Project) CopiedAt() time.Time {
	if copier, ok := p.latest.Load().store.(warehouse.Copier); ok {
		return copier.CopiedAt()
	}
	return time.Time{}
}
