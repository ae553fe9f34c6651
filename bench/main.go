// Command bench measures the built binary beside its peers, in one run, and prints tables.
// It needs Linux, since it reads memory and processor time from /proc. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// bench is one run's settings, and what it has built so far.
type bench struct {
	binary, peers, work string
	orders, products    string
	labelled            string
	requests, trials    int
	duration            time.Duration
	seed                uint64
	csvMB               int
	analyst             string
	scale               float64

	shops  map[int]*shop
	ranges [][2]int
}

type section struct {
	name, about string
	run         func(*bench)
}

var sections = []section{
	{"requests", "new, repeated and first requests, beside a Python server with ready-made SQL and Malloy", (*bench).runRequests},
	{"start", "from exec to the first answer, beside the Python server", (*bench).runStart},
	{"http", "32 callers over HTTP, beside the Python server", (*bench).runHTTP},
	{"overhead", "what Cairn adds to DuckDB's own time and memory", (*bench).runOverhead},
	{"features", "comparisons beside their plain metric, and the costlier kinds of request", (*bench).runFeatures},
	{"formulas", "an analyst's requests on TPC-H, each beside its own SQL", (*bench).runFormulas},
	{"search", "product search beside Meilisearch", (*bench).runSearch},
	{"ranking", "how often search finds the product meant, beside BM25 and Meilisearch", (*bench).runRanking},
	{"csv", "a large CSV file to its first answer, beside DuckDB's own load", (*bench).runCSV},
	{"model", "loading and resolving a project of 200 models and 1,000 metrics", (*bench).runModel},
	{"replay", "replaying the demo's questions", (*bench).runReplay},
	{"callers", "200 callers with tokens, and the cost of tokens and audit", (*bench).runCallers},
	{"postgres", "requests on PostgreSQL, beside hand-written SQL", (*bench).runPostgres},
}

func main() {
	b := &bench{shops: map[int]*shop{}}
	flag.StringVar(&b.binary, "cairn", "cairn", "the binary to measure")
	flag.StringVar(&b.peers, "peers", "", "where bench/peers/install has put the peers")
	flag.StringVar(&b.orders, "orders", "", "the sizes of the shop, as in 15000,1000000; each section has its own default")
	flag.StringVar(&b.products, "products", "1000,100000", "the sizes of the catalog")
	flag.StringVar(&b.labelled, "labelled", "", "folders with products.csv and queries.csv for the ranking section, as in a,b")
	flag.IntVar(&b.requests, "requests", 30, "the requests behind each median; ten times as many where they are quick")
	flag.IntVar(&b.trials, "trials", 3, "the processes behind each median of a start or a first request")
	flag.DurationVar(&b.duration, "duration", 10*time.Second, "how long each server is kept under load")
	flag.Uint64Var(&b.seed, "seed", 1, "another seed gives other requests")
	flag.IntVar(&b.csvMB, "csv-mb", 1000, "the size of the CSV file")
	flag.StringVar(&b.analyst, "analyst", "", "a project on TPC-H with requests.jsonl, for the formulas section")
	flag.Float64Var(&b.scale, "scale", 1, "the scale of TPC-H")
	days := flag.Int("days", shopDays, "the longest range of days that a request asks for")
	idle := flag.String("idle-duckdb", "", "only hold this database open; the overhead section runs it")
	flag.Usage = usage
	flag.Parse()
	if *idle != "" {
		idleDuckDB(*idle)
		return
	}
	b.ranges = shuffledRanges(*days, b.seed)
	chosen := sections
	if flag.NArg() > 0 {
		chosen = nil
	}
	for _, name := range flag.Args() {
		i := slices.IndexFunc(sections, func(s section) bool { return s.name == name })
		if i < 0 {
			usage()
			os.Exit(2)
		}
		chosen = append(chosen, sections[i])
	}
	if !b.run(chosen) {
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: make bench ARGS='[flags] [section ...]'\n\nSections (all, unless some are named):")
	for _, s := range sections {
		fmt.Fprintf(os.Stderr, "  %-9s %s\n", s.name, s.about)
	}
	fmt.Fprintln(os.Stderr, "\nFlags:")
	flag.PrintDefaults()
}

// run reports whether every section ran to its end, with answers that agree. A missed target is only printed.
func (b *bench) run(chosen []section) bool {
	b.binary, b.peers, b.work = must(filepath.Abs(b.binary)), must(filepath.Abs(b.peers)), must(os.MkdirTemp("", "cairn-bench-"))
	defer os.RemoveAll(b.work)
	fmt.Printf("%s/%s, %d cores, %s; load average %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(),
		procField("/proc/cpuinfo", "model name"), strings.Fields(string(must(os.ReadFile("/proc/loadavg"))))[0])
	ok := true
	for _, s := range chosen {
		fmt.Printf("\n# %s: %s\n", s.name, s.about)
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					fmt.Printf("FAILED: %v\n", cause)
					ok = false
				}
			}()
			s.run(b)
		}()
	}
	return ok
}

// check ends the section, whose deferred calls stop its servers. The other sections still run.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// sizes reads a flag's list of numbers, or returns the defaults.
func sizes(list string, defaults ...int) []int {
	if list == "" {
		return defaults
	}
	var numbers []int
	for text := range strings.SplitSeq(list, ",") {
		numbers = append(numbers, must(strconv.Atoi(text)))
	}
	return numbers
}

// folder makes a new folder that lasts as long as the run.
func (b *bench) folder() string { return must(os.MkdirTemp(b.work, "")) }

func write(dir, name, text string) {
	check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
