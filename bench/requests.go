package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

func (b *bench) runRequests() {
	for _, orders := range sizes(b.orders, 1_000_000, 10_000_000) {
		for _, r := range roles {
			b.steadyRequests(b.shop(orders), r)
			b.firstRequests(b.shop(orders), r)
		}
	}
}

func (b *bench) steadyRequests(s *shop, r role) {
	cairn := b.connect(s.serve(r))
	defer cairn.stop()
	python := b.connect(b.python(s))
	defer python.stop()
	malloy := b.pipe(b.malloy(s))
	defer malloy.stop()
	forPeer := func(q question) string { return q.forPeer(r) }

	t := newTable(fmt.Sprintf("%d orders, %s: p50 of new requests", s.orders, r.name), "", "Cairn", "Python", "Malloy", "vs Python", "vs Malloy", "target")
	var overPython, overMalloy, overRepeated []float64
	for _, shape := range shapes {
		b.warm(cairn, shape, question.forCairn)
		ours, answers := b.ask(cairn, shape, question.forCairn)
		cairn.settle()
		var theirs [2]time.Duration
		for i, peer := range []*stdio{python, malloy} {
			var others []answer
			b.warm(peer, shape, forPeer)
			theirs[i], others = b.ask(peer, shape, forPeer)
			for n := range answers {
				agree(shape.name, answers[n].Rows, others[n].Rows)
			}
		}
		theirsAgain, _ := b.ask(python, shape, forPeer)
		oursAgain, _ := b.ask(cairn, shape, question.forCairn)
		overRepeated = append(overRepeated, ratio(theirsAgain, oursAgain))
		overPython = append(overPython, ratio(theirs[0], ours))
		overMalloy = append(overMalloy, ratio(theirs[1], ours))
		t.add(shape.name, ms(ours), ms(theirs[0]), ms(theirs[1]), factor(ratio(theirs[0], ours)), factor(ratio(theirs[1], ours)), atLeast(0.95, ratio(theirs[0], ours)))
	}
	t.add("geometric mean", "", "", "", factor(geometricMean(overPython)), factor(geometricMean(overMalloy)), atLeast(5, geometricMean(overPython)))
	t.add("the same, repeated", "", "", "", factor(geometricMean(overRepeated)), "", atLeast(30, geometricMean(overRepeated)))
	t.add("peak memory", mb(cairn.peakMB()), mb(python.peakMB()), mb(malloy.peakMB()), "", "", target("no more", cairn.peakMB() <= python.peakMB()))
	t.print()
}

// firstRequests gives each shape new processes, so that none finds what another left in memory.
func (b *bench) firstRequests(s *shop, r role) {
	first := func(command *exec.Cmd, message string) reply {
		server := b.connect(command)
		defer server.stop()
		server.listTools()
		server.settle()
		return server.send(message)
	}
	t := newTable(fmt.Sprintf("%d orders, %s: the first request of a process", s.orders, r.name), "", "Cairn", "Python", "Cairn/Python", "target")
	for _, shape := range shapes {
		var ours, theirs times
		for n := range b.trials {
			q := b.question(shape, n)
			cairn := first(s.serve(r), q.forCairn())
			python := first(b.python(s), q.forPeer(r))
			agree(shape.name, cairn.answer().Rows, python.answer().Rows)
			ours, theirs = append(ours, cairn.took), append(theirs, python.took)
		}
		slower := ratio(ours.median(), theirs.median())
		t.add(shape.name, ms(ours.median()), ms(theirs.median()), factor(slower), atMost(1.2, slower))
	}
	t.print()
}

// startTimes are medians from exec: to the list of tools, and to the first answer.
type startTimes struct{ listed, answered time.Duration }

func (b *bench) timeStart(command func() *exec.Cmd, message string) (startTimes, answer) {
	var listed, answered times
	var last reply
	for range b.trials {
		server := b.connect(command())
		server.listTools()
		listed = append(listed, time.Since(server.began))
		last = server.send(message)
		answered = append(answered, time.Since(server.began))
		server.stop()
	}
	return startTimes{listed.median(), answered.median()}, last.answer()
}

func (b *bench) runStart() {
	for _, orders := range sizes(b.orders, 1_000_000, 10_000_000) {
		s, q := b.shop(orders), b.question(shapes[1], 0)
		onDatabase := b.newWorkspace(b.folder())
		check(os.CopyFS(filepath.Join(onDatabase.dir, "models"), os.DirFS(filepath.Join(s.dir, "models"))))
		for _, name := range []string{"roles.toml", "products.csv"} {
			check(os.Link(filepath.Join(s.dir, name), filepath.Join(onDatabase.dir, name)))
		}
		write(onDatabase.dir, "cairn.toml", strings.Replace(s.settings(), `files = "data"`, fmt.Sprintf("path = %q", b.database(s)), 1))

		t := newTable(fmt.Sprintf("%d orders: from exec", orders), "", "tools/list", "first answer", "Python's", "Python/Cairn", "target")
		for _, r := range roles {
			python, want := b.timeStart(func() *exec.Cmd { return b.python(s) }, q.forPeer(r))
			row := func(name string, bound float64, command func() *exec.Cmd) {
				cairn, got := b.timeStart(command, q.forCairn())
				agree(q.name, got.Rows, want.Rows)
				faster := ratio(python.answered, cairn.answered)
				t.add(r.name+", "+name, ms(cairn.listed), ms(cairn.answered), ms(python.answered), factor(faster), atLeast(bound, faster))
			}
			row("database built", 4, func() *exec.Cmd { return s.serve(r) })
			if orders <= 1_000_000 {
				row("very first start, on Parquet", 0.5, func() *exec.Cmd { return b.newWorkspace(s.dir).serve(r) })
				row("very first start, on the peer's file", 0.5, func() *exec.Cmd { return b.newWorkspace(onDatabase.dir).serve(r) })
			}
		}
		t.print()
	}
}

const callers = 32

func (b *bench) runHTTP() {
	for _, orders := range sizes(b.orders, 1_000_000, 10_000_000) {
		t := newTable(fmt.Sprintf("%d orders: %d callers, new requests of mixed shapes", orders, callers), "", "Cairn", "Python", "ratio", "target")
		for _, r := range roles {
			s := b.shop(orders)
			var keys [callers]string
			for i := range keys {
				keys[i] = strings.TrimSpace(output(s.command(append([]string{"key", "add", fmt.Sprint(r.name, i)}, r.flags()...)...)))
			}
			cairn := b.load(func(address string) *exec.Cmd { return s.command("serve", "--http", address) }, keys, question.forCairn)
			python := b.load(func(address string) *exec.Cmd { return b.python(s, "--http", address) }, [callers]string{}, func(q question) string { return q.forPeer(r) })
			for n := range min(len(cairn.answers), len(python.answers)) {
				agree("a request under load", cairn.answers[n].Rows, python.answers[n].Rows)
			}
			more := cairn.perSecond / python.perSecond
			t.add(r.name+", requests a second", fmt.Sprintf("%.0f", cairn.perSecond), fmt.Sprintf("%.0f", python.perSecond), factor(more), atLeast(5, more))
			t.add(r.name+", p50", ms(cairn.median), ms(python.median))
			t.add(r.name+", peak memory", mb(cairn.peakMB), mb(python.peakMB), "", target("no more", cairn.peakMB <= python.peakMB))
		}
		t.print()
	}
}

type loadResult struct {
	perSecond, peakMB float64
	median            time.Duration
	// answers are in the order of the questions.
	answers []answer
}

func (b *bench) load(command func(address string) *exec.Cmd, keys [callers]string, message func(question) string) loadResult {
	server := b.listen(command)
	defer server.stop()
	ask := func(key string, n int) (reply, error) {
		return server.fetch("POST", "/mcp", key, message(b.question(shapes[n%len(shapes)], n/len(shapes))))
	}
	first := warmUps * len(shapes)
	for n := range first {
		must(ask(keys[0], n)).answer()
	}
	server.settle()

	var group errgroup.Group
	var sent atomic.Int64
	var replies sync.Map
	began := time.Now()
	for _, key := range keys {
		group.Go(func() error {
			for time.Since(began) < b.duration {
				n := int(sent.Add(1)) - 1
				r, err := ask(key, first+n)
				if err != nil {
					return err
				}
				replies.Store(n, r)
			}
			return nil
		})
	}
	check(group.Wait())
	result := loadResult{perSecond: float64(sent.Load()) / time.Since(began).Seconds(), peakMB: server.peakMB()}
	var took times
	for n := range int(sent.Load()) {
		r, _ := replies.Load(n)
		took = append(took, r.(reply).took)
		result.answers = append(result.answers, r.(reply).answer())
	}
	result.median = took.median()
	return result
}
