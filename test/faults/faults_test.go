//go:build linux

// Package faults does to the real binary what production will. CAIRN_SOAK=1 raises the sizes.
package faults

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cairn/internal/audit"
	"cairn/internal/auth/authtest"
	"cairn/test/harness"
)

func size[T any](quick, soak T) T {
	if os.Getenv("CAIRN_SOAK") != "" {
		return soak
	}
	return quick
}

func TestFaults(t *testing.T) {
	binary := harness.Build(t)
	for name, test := range map[string]func(*testing.T, string){
		"kills": kills, "twenty processes": twentyProcesses, "issuer away": issuerAway,
		"full disk": fullDisk, "file size limit": fileSizeLimit, "truncated copies": truncatedCopies,
		"replaced source": replacedSource, "broken edits": brokenEdits, "edited limits": editedLimits,
		"edited settings": editedSettings, "broken catalog": brokenCatalog, "keys and audit": keysAndAudit, "soak": soak,
	} {
		t.Run(name, func(t *testing.T) { test(t, binary) })
	}
}

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("want %s, got %.1500s", want, got)
		}
	}
}

// query returns the reply of a server that must stay alive.
func query(t *testing.T, server *harness.Stdio, arguments string) string {
	t.Helper()
	reply, err := server.Query(arguments)
	if err != nil {
		t.Fatal(err, server.Wait())
	}
	return reply
}

// marked returns the arguments of harness.Revenue with a limit by which to find the call in the audit log.
func marked(n int) string {
	return fmt.Sprintf(`{"limit":%d,%s`, n, harness.Revenue[1:])
}

// answered counts the audit log's answered calls by their arguments.
func answered(t *testing.T, p *harness.Project) (calls map[string]int, skipped int) {
	calls = map[string]int{}
	paths, err := audit.Files(p.State)
	harness.Must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		n, err := audit.Read(bytes.NewReader(text), func(e *audit.Entry) {
			if e.Outcome == audit.Answered {
				calls[string(e.Arguments)]++
			}
		})
		harness.Must(t, err)
		skipped += n
	}
	return calls, skipped
}

// copies returns the number and the size of the files in the state folder, the audit log aside.
func copies(p *harness.Project) (files int, megabytes float64) {
	_ = filepath.WalkDir(p.State, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(entry.Name(), "audit") {
			files, megabytes = files+1, megabytes+float64(info.Size())/(1<<20)
		}
		return nil
	})
	return files, megabytes
}

// Odd rounds get new data, and die within the time that a build takes. Even rounds read what those
// left behind, and die amid a stream of answers.
func kills(t *testing.T, binary string) {
	p := harness.Sales(t, binary, size(100, 2000), "")
	random := rand.New(rand.NewPCG(1, 2))
	ask := func(version int) {
		server := p.Stdio(0)
		defer server.Kill()
		expect(t, query(t, server, harness.Revenue), p.Want(version, 0))
	}
	start := time.Now()
	ask(0)
	build := time.Since(start)
	cleanFiles, _ := copies(p)

	rounds, got, duringBuilds := size(8, 200), map[string]int{}, 0
	for round := 1; round <= rounds && !t.Failed(); round++ {
		version := (round + 1) / 2
		region := version % harness.Regions
		if round%2 == 1 {
			p.Load(version)
		}
		server := p.Stdio(region)
		killAfter := func(most time.Duration) {
			time.AfterFunc(time.Duration(random.Int64N(int64(most))), func() { _ = server.Process.Process.Kill() })
		}
		if round%2 == 1 {
			killAfter(build)
		}
		for !t.Failed() {
			reply, err := server.Query(marked(round))
			if err != nil {
				break
			}
			expect(t, reply, p.Want(version, region))
			got[marked(round)]++
			if got[marked(round)] == 1 && round%2 == 0 {
				killAfter(20 * time.Millisecond)
			}
		}
		server.Kill()
		if got[marked(round)] == 0 {
			duringBuilds++
		}
	}
	logged, torn := answered(t, p)
	total := 0
	for arguments, n := range got {
		total += n
		if logged[arguments] < n {
			t.Errorf("%d answers to %s, and %d in the audit log", n, arguments, logged[arguments])
		}
	}
	p.Load(rounds)
	ask(rounds)
	if files, _ := copies(p); files != cleanFiles || total < rounds/2 {
		t.Errorf("%d files where a clean run leaves %d, after %d answers", files, cleanFiles, total)
	}
	t.Logf("%d kills, %d before the first answer; %d answers; %d torn lines", rounds, duringBuilds, total, torn)
}

func twentyProcesses(t *testing.T, binary string) {
	p, calls := harness.Sales(t, binary, size(10, 2000), ""), size(20, 2000)
	var servers []*harness.Stdio
	for i := range 20 {
		servers = append(servers, p.Stdio(i%5))
	}
	versions := size(1, 5)
	for version := range versions {
		if version > 0 {
			p.Load(version)
		}
		var hosts sync.WaitGroup
		for i, server := range servers {
			hosts.Go(func() {
				for n := 0; n < calls && !t.Failed(); n++ {
					reply, err := server.Query(harness.Revenue)
					expect(t, fmt.Sprint(reply, err), p.Want(version, i%5))
				}
			})
		}
		hosts.Wait()
	}
	if logged, torn := answered(t, p); logged[harness.Revenue] != 20*calls*versions || torn != 0 {
		t.Errorf("the audit log has %v, and %d torn lines", logged, torn)
	}
}

// The data is replaced again and again under a server that is copying it. Each answer must be that
// of one whole version, and no older than the one in place when the call was sent.
func replacedSource(t *testing.T, binary string) {
	p := harness.Sales(t, binary, size(100, 2000), "")
	random := rand.New(rand.NewPCG(3, 4))
	server := p.Stdio(1)
	start := time.Now()
	expect(t, query(t, server, harness.Revenue), p.Want(0, 1))
	build := time.Since(start)
	for round := 1; round <= size(4, 50); round++ {
		p.Load(2 * round)
		replies := make(chan string, 1)
		go func() { replies <- fmt.Sprint(server.Query(harness.Revenue)) }()
		time.Sleep(time.Duration(random.Int64N(int64(build / 2))))
		p.Load(2*round + 1)
		if reply := <-replies; !strings.Contains(reply, p.Want(2*round, 1)) {
			expect(t, reply, p.Want(2*round+1, 1))
		}
		expect(t, query(t, server, harness.Revenue), p.Want(2*round+1, 1))
	}
}

func issuerAway(t *testing.T, binary string) {
	issuer := authtest.Start(t)
	issuer.Away.Store(true)
	p := harness.Sales(t, binary, 10, harness.Trusting(issuer)+"anonymous_role = 'analyst'")
	server := p.HTTP()
	expect(t, server.Query(harness.LeadToken(issuer, 1, 1), harness.Revenue), "503 ")
	if server.Ready() {
		t.Error("ready, with no keys")
	}
	issuer.Away.Store(false)
	expect(t, server.Query(harness.LeadToken(issuer, 1, 1), harness.Revenue), p.Want(0, 1))
	issuer.Away.Store(true)
	expect(t, server.Query(harness.LeadToken(issuer, 2, 2), harness.Revenue), p.Want(0, 2))
	// The anonymous role lists no table of its own.
	expect(t, server.Query("", harness.Revenue), `"answered":false`)
	harness.Must(t, server.Process.Process.Signal(syscall.SIGTERM))
	harness.Must(t, server.Wait())
}

func brokenEdits(t *testing.T, binary string) {
	issuer := authtest.Start(t)
	p := harness.Sales(t, binary, 10, harness.Trusting(issuer))
	server, token := p.HTTP(), harness.LeadToken(issuer, 1, 1)
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))
	p.Write("models/sales.yaml", "semantic_model: [")
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))
	p.Write("roles.toml", harness.Roles+"[")
	expect(t, server.Query(token, harness.Revenue), "503 ")
	if server.Ready() {
		t.Error("ready, with no rules")
	}
	p.Write("roles.toml", harness.Roles+`deny = { "main.sales" = ["amount"] }`)
	expect(t, server.Query(token, harness.Revenue), `"reason":"forbidden`)
	p.Write("roles.toml", harness.Roles)
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))

	p.Write("models/sales.yaml", harness.Model)
	p.Configure("[http]")
	expect(t, server.Query(token, harness.Revenue), "503 ")
	p.Configure(harness.Trusting(issuer) + "scopes = ['read']")
	expect(t, server.Query(token, harness.Revenue), "403 ")
	p.Configure(harness.Trusting(issuer))
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))

	// A deployment's files arrive in any order: here the settings come before the file that they name.
	p.Configure(harness.Trusting(issuer) + catalogSettings)
	time.Sleep(50 * time.Millisecond) // a file that is only just written is read anew in any case
	expect(t, server.Query(token, harness.Revenue), "503 ")
	p.Write("products.csv", products(0))
	for start := time.Now(); !server.Ready() && time.Since(start) < 30*time.Second; {
		time.Sleep(100 * time.Millisecond)
	}
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))
}

func editedLimits(t *testing.T, binary string) {
	p := harness.Sales(t, binary, 10, "")
	server := p.Stdio(1)
	expect(t, query(t, server, harness.Revenue), p.Want(0, 1))
	p.Write("cairn.toml", "warehouse.files = 'data'\nmetrics.models = 'models'\nlimits.calls_per_minute = 1")
	expect(t, query(t, server, harness.Revenue), p.Want(0, 1))
	expect(t, query(t, server, harness.Revenue), "rate limit of 1 ")
	p.Configure("")
	expect(t, query(t, server, harness.Revenue), p.Want(0, 1))
}

func brokenCatalog(t *testing.T, binary string) {
	const broken = "sku,name,price,visibility\nT-1,Tent,100,\n"
	issuer := authtest.Start(t)
	p := harness.Sales(t, binary, 10, harness.Trusting(issuer)+catalogSettings)
	p.Write("products.csv", broken)
	expect(t, query(t, p.Stdio(1), harness.Revenue), p.Want(0, 1))
	out, err := p.Command(binary, "query", "--role", "lead", "--attr", "region=R1", "--metrics", "revenue", "--format", "csv").CombinedOutput()
	if err != nil || string(out) != "revenue\n20\n" {
		t.Errorf("query: %v, %s", err, out)
	}
	out, err = p.Command(binary, "check").CombinedOutput()
	if err == nil || strings.Count(string(out), "products.csv:2") != 1 {
		t.Errorf("check: %v, %s", err, out)
	}

	p.Write("products.csv", products(0))
	server, token := p.HTTP(), harness.LeadToken(issuer, 1, 1)
	expect(t, server.Call(token, "search_products", `{}`), "Tent 0")
	p.Write("products.csv", broken)
	p.Configure(harness.Trusting(issuer) + catalogSettings + "# edited")
	expect(t, server.Query(token, harness.Revenue), p.Want(0, 1))
	expect(t, server.Call(token, "search_products", `{}`), `"isError":true`, "product file")
}

func keysAndAudit(t *testing.T, binary string) {
	p := harness.Sales(t, binary, 10, "")
	out, _ := p.Command(binary, "serve", "--http", "127.0.0.1:0").CombinedOutput()
	expect(t, string(out), "no way to tell who is calling")

	key := strings.TrimSpace(p.Run(binary, "key", "add", "ana", "--role", "lead", "--attr", "region=R7"))
	expect(t, p.Run(binary, "key", "list"), "ana", "region=R7")
	server := p.HTTP()
	expect(t, server.Query(key, `{"role":"analyst",`+harness.Revenue[1:]), p.Want(0, 7))
	expect(t, server.Query(key, `{"metrics":["churn"]}`), `"isError":true`)
	p.Run(binary, "key", "revoke", "ana")
	expect(t, server.Query(key, harness.Revenue), "401 ")

	expect(t, p.Run(binary, "audit", "--since", "1d"), "3 calls", "role_argument", "unknown metric", "churn")
	entries := p.Run(binary, "audit", "--list", "--format", "json", "--outcome", "answered")
	expect(t, entries, `"principal":"ana","role":"lead","attributes":{"region":["R7"]}`, `"sql":"`, `"rows":1`)
	if strings.Count(entries, "\n") != 1 || strings.Contains(p.Run(binary, "audit", "--list", "--format", "json"), key) {
		t.Errorf("the filter failed, or the key was logged:\n%s", entries)
	}
}
