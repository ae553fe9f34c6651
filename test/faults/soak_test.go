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

// slack is how far each measure may rise from one third of the soak to the next. For what is counted,
// it is less than the reloads between them, so a leak of one to a reload fails even the shortest run.
var slack = map[string]float64{
	"go_goroutines": 2, "process_open_fds": 2, "files": 2, "threads": 4,
	"go_gc_heap_live_bytes": 8 << 20, "resident_mb": 48, "disk_mb": 2,
}

const fewestReloads = 15

// soak edits the data, the rules, the model and the catalog under a stream of calls. The least that the
// server holds in the last third of the run is compared with the least in the middle third: work in
// progress raises some samples, and a leak raises them all. The first third lets the server warm up.
func soak(t *testing.T, binary string) {
	issuer := authtest.Start(t)
	p := harness.Sales(t, binary, size(10, 200), harness.Trusting(issuer)+catalogSettings)
	p.Write("products.csv", products(0))
	server, regions := p.HTTP(), size(2, 8)
	length := size(time.Second, 15*time.Minute)
	if given, err := time.ParseDuration(os.Getenv("CAIRN_SOAK")); err == nil {
		length = given
	}

	var answers atomic.Int64
	var samples []map[string]float64
	for version, end := 0, time.Now().Add(length); (version < fewestReloads || time.Now().Before(end)) && !t.Failed(); version++ {
		var callers sync.WaitGroup
		var edited atomic.Bool
		for region := range regions {
			token := harness.LeadToken(issuer, version*regions+region, region)
			callers.Go(func() {
				for calls := 0; calls < size(5, 50) && !t.Failed(); answers.Add(1) {
					sure := edited.Load()
					reply := server.Query(token, marked(1+calls))
					if sure {
						calls++
					} else if strings.Contains(reply, p.Want(version, region)) {
						continue // a call that overlaps the edit may see either version
					}
					expect(t, reply, p.Want(version+1, region))
				}
				expect(t, server.Call(token, "search_products", `{"query":"tent"}`), fmt.Sprintf(`"name":"Tent %d"`, version+1))
			})
		}
		p.Load(version + 1)
		p.Write("roles.toml", harness.Roles+fmt.Sprintf("description = 'edit %d'\n", version/2))
		p.Write("models/sales.yaml", harness.Model+fmt.Sprintf("  description: edit %d\n", version/3))
		p.Write("products.csv", products(version+1))
		edited.Store(true)
		callers.Wait()
		samples = append(samples, measure(t, p, server))
	}
	if t.Failed() {
		return
	}
	t.Logf("%d reloads, %d answers", len(samples), answers.Load())
	third := len(samples) / 3
	for _, name := range slices.Sorted(maps.Keys(slack)) {
		middle := least(samples[third:2*third], name)
		last := least(samples[len(samples)-third:], name)
		t.Logf("%s: %.0f, then %.0f, then %.0f", name, least(samples[:third], name), middle, last)
		if middle == 0 || last > middle+slack[name] {
			t.Errorf("%s grew, or was not measured", name)
		}
	}
}

// Each edit of cairn.toml opens the warehouse anew. The old one must close once no call can be using it.
func editedSettings(t *testing.T, binary string) {
	issuer := authtest.Start(t)
	p := harness.Sales(t, binary, 10, harness.Trusting(issuer))
	server, token := p.HTTP(), harness.LeadToken(issuer, 1, 1)
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))
	edit := func(n int) {
		p.Configure(fmt.Sprintf("seconds = 3 # edit %d\n", n) + harness.Trusting(issuer))
		expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))
	}
	edit(0)
	before := server.Gauges()["go_goroutines"]
	for n := range 5 {
		edit(1 + n)
	}
	for start := time.Now(); server.Gauges()["go_goroutines"] > before+slack["go_goroutines"]; time.Sleep(200 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("%v goroutines before the edits, and now %v", before, server.Gauges()["go_goroutines"])
		}
	}
}

const catalogSettings = "[catalog]\nproducts = 'products.csv'\n"

func products(version int) string {
	return fmt.Sprintf("sku,name,price\nT-1,Tent %d,100\n", version)
}

// measure returns what the server holds. An engine left open shows in its threads, which Go does not count.
func measure(t *testing.T, p *harness.Project, server *harness.HTTP) map[string]float64 {
	sample := server.Gauges()
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", server.Process.Process.Pid))
	harness.Must(t, err)
	files, megabytes := copies(p)
	sample["threads"], sample["files"] = float64(len(threads)), float64(files)
	sample["resident_mb"], sample["disk_mb"] = server.ResidentMB(), megabytes
	return sample
}

func least(samples []map[string]float64, name string) float64 {
	lowest := samples[0][name]
	for _, sample := range samples {
		lowest = min(lowest, sample[name])
	}
	return lowest
}
