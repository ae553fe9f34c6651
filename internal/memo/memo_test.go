package memo

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersShareOneComputationButNotItsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := New(1 << 20)
		var runs, failures atomic.Int32
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				value, err := cache.Get(t.Context(), "key", time.Hour, func(context.Context) (any, int, error) {
					time.Sleep(time.Second)
					if runs.Add(1) == 1 {
						return nil, 0, errors.New("cancelled")
					}
					return 42, 8, nil
				})
				if err != nil || value != 42 {
					failures.Add(1)
				}
			})
		}
		callers.Wait()
		if runs.Load() != 2 || failures.Load() != 1 {
			t.Errorf("%d runs and %d failures, want 2 and 1", runs.Load(), failures.Load())
		}
	})
}

func TestValuesGoWhenOldClearedOrLeastRecentlyUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, computed := New(25_000), ""
		get := func(keys string) {
			for _, key := range keys {
				_, _ = cache.Get(t.Context(), string(key), time.Minute, func(context.Context) (any, int, error) {
					computed += string(key)
					return nil, 10_000, nil
				})
			}
		}
		get("abacab")
		time.Sleep(2 * time.Minute)
		get("b")
		cache.Clear()
		get("baba")
		if computed != "abcbbba" {
			t.Errorf("computed %s, want abcbbba", computed)
		}
	})
}
