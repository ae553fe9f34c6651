package main

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cairn/internal/audit"
	"cairn/internal/auth"
	"cairn/internal/auth/authtest"
	"cairn/internal/project"
	"cairn/internal/server"
	"cairn/internal/tool"
	"cairn/test/harness"
)

// BenchmarkHTTPLoad has 200 callers over 50 grants, and checks every answer against its caller's rows.
// Run it with -benchtime 60s. The callers share the machine with the server.
func BenchmarkHTTPLoad(b *testing.B) {
	binary := harness.Build(b)
	b.Run("repeated", func(b *testing.B) { loadHTTP(b, binary, func(int64) string { return harness.Revenue }) })
	b.Run("new", func(b *testing.B) {
		// Each request has a bound of its own that keeps the one group, so no cache holds its answer.
		loadHTTP(b, binary, func(n int64) string {
			return fmt.Sprintf(`{"filters":{"revenue":{"gt":-%d}},%s`, n, harness.Revenue[1:])
		})
	})
}

func loadHTTP(b *testing.B, binary string, arguments func(n int64) string) {
	const callers = 200
	issuer := authtest.Start(b)
	p := harness.Sales(b, binary, 2000, harness.Trusting(issuer))
	served := p.HTTP()
	turns, waits := make(chan struct{}), make([][]time.Duration, callers)
	var warm, done sync.WaitGroup
	var sent atomic.Int64
	warm.Add(callers)
	for caller := range callers {
		region := caller % harness.Regions
		token, want := harness.LeadToken(issuer, caller, region), p.Want(0, region)
		ask := func() time.Duration {
			start := time.Now()
			if reply := served.Query(token, arguments(sent.Add(1))); !strings.Contains(reply, want) && !b.Failed() {
				b.Errorf("want %s, got %s", want, reply)
			}
			return time.Since(start)
		}
		done.Go(func() {
			ask()
			warm.Done()
			for range turns {
				waits[caller] = append(waits[caller], ask())
			}
		})
	}
	warm.Wait()
	memory, sampled := []float64{served.ResidentMB()}, time.Now()
	for b.Loop() {
		turns <- (struct{}{})
		if time.Since(sampled) > time.Second {
			memory, sampled = append(memory, served.ResidentMB()), time.Now()
		}
	}
	close(turns)
	done.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(waits...)))
	b.ReportMetric(float64(len(all))/b.Elapsed().Seconds(), "calls/s")
	b.ReportMetric(all[len(all)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(memory[len(memory)/2], "midway-MB")
	b.ReportMetric(memory[len(memory)-1], "end-MB")
	if slices.Max(memory) > 1500 {
		b.Errorf("the server took %.0f MB", slices.Max(memory))
	}
}

// BenchmarkHTTPTokenAndAudit sends one small, repeated call in turn to a server that checks a token
// and keeps the audit log, and to one that does neither. The binary cannot do the latter, so both run here.
func BenchmarkHTTPTokenAndAudit(b *testing.B) {
	issuer := authtest.Start(b)
	files := harness.Sales(b, "", 10, harness.Trusting(issuer)+"anonymous_role = 'guest'")
	files.Write("roles.toml", harness.Roles+"[roles.guest]\ntables = ['main.sales']")
	b.Setenv("CAIRN_STATE_DIR", files.State)
	p, err := project.Open(files.Dir, project.Options{})
	harness.Must(b, err)
	defer p.Close()
	service, err := p.Metrics()
	harness.Must(b, err)
	unaudited, err := tool.NewRegistry(tool.Options{Limits: p.Config.Limits, Grant: p.Grant}, service.Tools()...)
	harness.Must(b, err)
	audited, err := tool.NewRegistry(tool.Options{Limits: p.Config.Limits, Grant: p.Grant, Audit: audit.Open(files.State, "bench").Write}, service.Tools()...)
	harness.Must(b, err)
	authenticator, err := auth.New(p.Config, p.Rules, slog.Default())
	harness.Must(b, err)

	var waits [2][]time.Duration
	var clients [2]*harness.Client
	for i, registry := range []*tool.Registry{unaudited, audited} {
		site := httptest.NewServer(server.New(server.Options{}, registry).Handler(p.Config.HTTP, authenticator))
		defer site.Close()
		clients[i] = harness.NewClient(site.URL + server.Path)
	}
	tokens := [2]string{"", issuer.Token("ana", map[string]any{"role": "guest"})}
	for b.Loop() {
		for i, client := range clients {
			start := time.Now()
			if reply := client.Query(tokens[i], `{"metrics":["revenue"]}`); !strings.Contains(reply, `"rows":[[12750]]`) {
				b.Fatal(reply)
			}
			waits[i] = append(waits[i], time.Since(start))
		}
	}
	slices.Sort(waits[0])
	slices.Sort(waits[1])
	without, with := waits[0][b.N/2].Seconds(), waits[1][b.N/2].Seconds()
	b.ReportMetric(without*1e6, "without-µs")
	b.ReportMetric(with*1e6, "with-µs")
	b.ReportMetric(100*(with/without-1), "%-added")
}
