package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"time"
)

const noRateLimit = "\n[limits]\ncalls_per_minute = 0\n"

// workspace is a project folder, and the state folder that goes with it.
type workspace struct{ binary, dir, state string }

func (b *bench) newWorkspace(dir string) workspace { return workspace{b.binary, dir, b.folder()} }

func (p workspace) command(args ...string) *exec.Cmd {
	command := exec.Command(p.binary, args...)
	command.Dir, command.Env = p.dir, append(os.Environ(), "CAIRN_STATE_DIR="+p.state, "CAIRN_PROJECT="+p.dir)
	return command
}

func (p workspace) settings() string {
	return string(must(os.ReadFile(filepath.Join(p.dir, "cairn.toml"))))
}

// role is a caller of the demo. The peers have no roles, so their queries name the region.
type role struct{ name, region string }

var (
	analyst   = role{"analyst", ""}
	marketing = role{"marketing", ""}
	roles     = []role{analyst, {"regional_lead", "EMEA"}}
)

func (r role) flags() []string {
	if r.region == "" {
		return []string{"--role", r.name}
	}
	return []string{"--role", r.name, "--attr", "region=" + r.region}
}

func (p workspace) serve(r role) *exec.Cmd {
	return p.command(append([]string{"serve"}, r.flags()...)...)
}

// shop is the demo at one size, as cairn demo writes it.
type shop struct {
	workspace
	orders int
	// database holds the same rows for the peers, as DuckDB's own tables.
	database string
}

func (b *bench) shop(orders int) *shop {
	if b.shops[orders] == nil {
		s := &shop{workspace: b.newWorkspace(b.folder()), orders: orders}
		output(s.command("demo", "--orders", fmt.Sprint(orders), filepath.Join(s.dir, "shop")))
		s.dir = filepath.Join(s.dir, "shop")
		write(s.dir, "cairn.toml", s.settings()+noRateLimit)
		for _, r := range append(roles, marketing) { // builds the role's database
			output(s.command(append([]string{"query", "--metrics", "orders"}, r.flags()...)...))
		}
		b.shops[orders] = s
	}
	return b.shops[orders]
}

// python returns the command that runs the Python peer on the shop, with these further arguments.
func (b *bench) python(s *shop, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(b.peers, "bin", "python"), append([]string{"bench/peers/server.py", b.database(s)}, args...)...)
}

func (b *bench) malloy(s *shop) *exec.Cmd {
	return exec.Command(filepath.Join(b.peers, "bin", "node"), "bench/peers/malloy.ts", b.database(s))
}

// database is written by the peer's own DuckDB, which need not read the files of ours.
func (b *bench) database(s *shop) string {
	if s.database == "" {
		s.database = filepath.Join(b.folder(), "peer.duckdb")
		output(b.python(s, "--load", filepath.Join(s.dir, "data", "shop")))
	}
	return s.database
}

// shape is a kind of request. The peers know each by its name.
type shape struct {
	name string
	// request is what query_metric takes, but for the filters.
	request string
}

var shapes = []shape{
	{"total", `"metrics":["net_revenue"]`},
	{"by dimension", `"metrics":["net_revenue"],"group_by":["order__country"]`},
	{"monthly", `"metrics":["net_revenue"],"group_by":["metric_time__month"]`},
	{"through a join", `"metrics":["net_revenue"],"group_by":["customer__segment"]`},
	{"ratio of two facts", `"metrics":["refund_rate"],"group_by":["order__channel"]`},
	{"distinct count", `"metrics":["buying_customers"],"group_by":["order__channel"]`},
}

// question is a shape over a range of days.
type question struct {
	shape
	start, end string
}

// shopDays is how many days have orders, from 1 February 2024 on.
const shopDays = 881

// shuffledRanges lists every range of the shop's days up to a length, in a seeded order.
func shuffledRanges(longest int, seed uint64) (ranges [][2]int) {
	for start := range shopDays {
		for end := start; end < min(start+longest, shopDays); end++ {
			ranges = append(ranges, [2]int{start, end})
		}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(ranges), reflect.Swapper(ranges))
	return ranges
}

// question returns the nth of a shape. No two have the same range.
func (b *bench) question(s shape, n int) question {
	day := func(i int) string {
		return time.Date(2024, time.February, 1+i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	return question{s, day(b.ranges[n][0]), day(b.ranges[n][1])}
}

func (q question) forCairn() string {
	return toolCall("query_metric", fmt.Sprintf(`{%s,"filters":{"metric_time":{"gte":%q,"lte":%q}}}`, q.request, q.start, q.end))
}

func (q question) forPeer(r role) string {
	return toolCall("query", fmt.Sprintf(`{"shape":%q,"start":%q,"end":%q,"region":%q}`, q.name, q.start, q.end, r.region))
}

// warmUps is how many requests of a shape come before those that are timed.
const warmUps = 5

// warm sends a shape's first requests, and waits for what they set off.
func (b *bench) warm(s *stdio, shape shape, message func(question) string) {
	for n := range warmUps {
		s.send(message(b.question(shape, n))).answer()
	}
	s.settle()
}

// ask sends the questions that are timed, and returns their median and their answers.
func (b *bench) ask(s *stdio, shape shape, message func(question) string) (time.Duration, []answer) {
	var took times
	var answers []answer
	for n := range b.requests {
		r := s.send(message(b.question(shape, warmUps+n)))
		took, answers = append(took, r.took), append(answers, r.answer())
	}
	return took.median(), answers
}

// repeat returns the median of one message, sent many times.
func (s *stdio) repeat(message string, count int) time.Duration {
	content[struct{}](s.send(message))
	took := make(times, count)
	for i := range took {
		took[i] = s.send(message).took
	}
	return took.median()
}
