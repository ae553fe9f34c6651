//go:build linux

package faults

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cairn/internal/auth/authtest"
	"cairn/test/harness"
)

// soak edits the data, the rules and the model under a stream of calls. What the server holds in the
// last third of the run is compared with what it held in the middle third.
func soak(t *testing.T, binary string) {
	issuer := authtest.Start(t)
	p := harness.Sales(t, binary, size(10, 200), harness.Trusting(issuer))
	server, regions := p.HTTP(), size(2, 8)
	length := size(time.Second, 15*time.Minute)
	if given, err := time.ParseDuration(os.Getenv("CAIRN_SOAK")); err == nil {
		length = given
	}

	var answers atomic.Int64
	var samples []map[string]float64
	for version, end := 0, time.Now().Add(length); (version < 9 || time.Now().Before(end)) && !t.Failed(); version++ {
		var callers sync.WaitGroup
		var edited atomic.Bool
		for region := range regions {
			token := harness.LeadToken(issuer, version*regions+region, region)
			callers.Go(func() {
				for calls := 0; calls < size(5, 200) && !t.Failed(); answers.Add(1) {
					sure := edited.Load()
					reply := server.Query(token, marked(1+calls))
					if sure {
						calls++
					} else if strings.Contains(reply, p.Want(version, region)) {
						continue // a call that overlaps the edit may see either version
					}
					expect(t, reply, p.Want(version+1, region))
				}
			})
		}
		p.Load(version + 1)
		p.Write("roles.toml", harness.Roles+fmt.Sprintf("description = 'edit %d'\n", version/2))
		p.Write("models/sales.yaml", harness.Model+fmt.Sprintf("  description: edit %d\n", version/3))
		edited.Store(true)
		callers.Wait()

		sample := server.Gauges()
		_, sample["disk_mb"] = copies(p)
		sample["resident_mb"] = server.ResidentMB()
		samples = append(samples, sample)
	}
	if t.Failed() {
		return
	}
	t.Logf("%d reloads, %d answers", len(samples), answers.Load())
	slack := map[string]float64{"go_goroutines": 20, "process_open_fds": 10, "go_memstats_heap_alloc_bytes": 16 << 20, "resident_mb": 64, "disk_mb": 2}
	third := len(samples) / 3
	for _, name := range slices.Sorted(maps.Keys(slack)) {
		before, after := median(samples[third:2*third], name), median(samples[2*third:], name)
		if t.Logf("%s: %.0f, then %.0f", name, before, after); before == 0 || after > before*1.1+slack[name] {
			t.Errorf("%s grew", name)
		}
	}
}

func median(samples []map[string]float64, name string) float64 {
	var values []float64
	for _, sample := range samples {
		values = append(values, sample[name])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
