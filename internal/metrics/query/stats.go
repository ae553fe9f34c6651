package query

import (
	"context"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/model"
	"cairn/internal/schema"
)

// Stats is all that resolving a request may learn from the role's data.
type Stats interface {
	// Values lists the values of a listing's one group, in order. They may be remembered from an earlier call.
	Values(ctx context.Context, listing *Rows) (*ValueList, error)
	// FreshValues is Values as of this call.
	FreshValues(ctx context.Context, listing *Rows) (*ValueList, error)
	// CanChange reports whether the data can change under what is remembered.
	CanChange() bool
	// Coverage looks at a table, and at one of its own time dimensions unless that is nil.
	Coverage(ctx context.Context, table model.Table, time *model.Field, freshness Freshness) (Coverage, error)
	// LastTimes gives the time of the last row on each of a table's last days before a moment, the latest first.
	// For data that is coarser than days it gives those of its last periods.
	LastTimes(ctx context.Context, field model.Field, before time.Time) ([]time.Time, error)
	Periods(ctx context.Context, custom *model.Custom) (*calendar.Periods, error)
	// Kind is the kind of an expression's values.
	Kind(ctx context.Context, e *model.Expression) (schema.Kind, error)
	// KeyRepeats reports whether a joined table was last seen with several rows for one key.
	KeyRepeats(ctx context.Context, hop model.Hop) (bool, error)
}

// Coverage is how far the role's rows of a table reach.
type Coverage struct {
	// Dates runs from the first day with data through the last. It is empty when no row has a date.
	Dates calendar.Range
	// LoadedAt is the newest time at which a row was loaded, or zero when that is not known.
	LoadedAt time.Time
	HasRows  bool
	// MayLag is set when the Latest was asked for, but new rows cost too much to find.
	MayLag bool
}

// Freshness is how new a Coverage of data that can change must be.
type Freshness int

const (
	// Recent is as old as any hint may be.
	Recent Freshness = iota
	// Latest adds the rows that were loaded since, which an index or a file's statistics find cheaply.
	Latest
	// Exact reads the whole table again if it may have changed.
	Exact
)
