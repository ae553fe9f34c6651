package harness

import (
	"context"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// Opener stands in for a source's Open.
type Opener func(context.Context, warehouse.Version, *access.Scope) (warehouse.DB, error)

// Opening returns a warehouse whose databases a test opens in its own way.
func Opening(w warehouse.Store, open Opener) warehouse.Store { return opening{w, open} }

// Wrapping returns a warehouse whose databases pass through a function.
func Wrapping(w warehouse.Store, wrap func(warehouse.DB) warehouse.DB) warehouse.Store {
	return Opening(w, func(ctx context.Context, source warehouse.Version, scope *access.Scope) (warehouse.DB, error) {
		db, err := source.Open(ctx, scope)
		if err != nil {
			return nil, err
		}
		return wrap(db), nil
	})
}

type opening struct {
	warehouse.Store
	open Opener
}

func (w opening) Current(ctx context.Context, usage *schema.Usage) (warehouse.Version, error) {
	source, err := w.Store.Current(ctx, usage)
	return openingSource{source, w.open}, err
}

type openingSource struct {
	warehouse.Version
	open Opener
}

func (s openingSource) Open(ctx context.Context, scope *access.Scope) (warehouse.DB, error) {
	return s.open(ctx, s.Version, scope)
}
