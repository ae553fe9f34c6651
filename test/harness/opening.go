package harness

import (
	"context"

	"cairn/internal/access"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
)

// Opener stands in for a source's Open.
type Opener func(context.Context, warehouse.Source, *access.Scope) (warehouse.DB, error)

// Opening returns a warehouse whose databases a test opens in its own way.
func Opening(w warehouse.Warehouse, open Opener) warehouse.Warehouse { return opening{w, open} }

// Wrapping returns a warehouse whose databases pass through a function.
func Wrapping(w warehouse.Warehouse, wrap func(warehouse.DB) warehouse.DB) warehouse.Warehouse {
	return Opening(w, func(ctx context.Context, source warehouse.Source, scope *access.Scope) (warehouse.DB, error) {
		db, err := source.Open(ctx, scope)
		if err != nil {
			return nil, err
		}
		return wrap(db), nil
	})
}

type opening struct {
	warehouse.Warehouse
	open Opener
}

func (w opening) Current(ctx context.Context, inUse []schema.Name) (warehouse.Source, error) {
	source, err := w.Warehouse.Current(ctx, inUse)
	return openingSource{source, w.open}, err
}

type openingSource struct {
	warehouse.Source
	open Opener
}

func (s openingSource) Open(ctx context.Context, scope *access.Scope) (warehouse.DB, error) {
	return s.open(ctx, s.Source, scope)
}
