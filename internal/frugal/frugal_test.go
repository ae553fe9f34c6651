package frugal

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
)

func TestALoadOverItsBudgetCollectsSoonerUntilItEnds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(150))
	want := func(percent uint64) {
		t.Helper()
		synctest.Wait()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		if metrics.Read(setting); setting[0].Value.Uint64() != percent {
			t.Errorf("the setting is %d, want %d", setting[0].Value.Uint64(), percent)
		}
	}
	synctest.Test(t, func(*testing.T) {
		first := Begin(minBytes)
		want(150)
		held := make([]byte, budgetRatio*minBytes)
		runtime.GC()
		second := Begin(minBytes)
		want(minPercent)
		first()
		want(minPercent)
		second()
		want(150)
		runtime.KeepAlive(held)
	})
}
