// Package oracle compares Cairn's answers on random projects with those of a naive evaluator, which
// looks at every row for every day and shares no code with the planner.
package oracle

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/metrics"
	"cairn/internal/metrics/accel"
	"cairn/internal/metrics/query"
	"cairn/internal/sqlgen"
	"cairn/internal/tool"
	"cairn/internal/warehouse/duckdb"
	"cairn/internal/warehouse/local"
	"cairn/test/harness"
)

const requestsPerWorld = 50

// needsPeriod matches the errors for requests that have no meaning without a time group or range.
var needsPeriod = regexp.MustCompile(`so it needs a period|which a date part does not have`)

// CAIRN_ORACLE_REQUESTS sets how many answers are compared, and CAIRN_ORACLE_SEED the first world.
func TestAnswersMatchANaiveEvaluator(t *testing.T) {
	t.Setenv("CAIRN_TODAY", today.String())
	requests := setting(t, "CAIRN_ORACLE_REQUESTS", 600)
	first := setting(t, "CAIRN_ORACLE_SEED", 1)
	t.Cleanup(func() {
		for _, rule := range accel.Names {
			t.Logf("%s was applied %d times in %d requests", rule, applied[rule].Load(), requests)
			if rule != "sketch" && applied[rule].Load() < int64(requests/200) { // sketches are for minimum group sizes
				t.Errorf("%s was applied too seldom to show that it is right", rule)
			}
		}
	})
	for seed := first; seed < first+requests/requestsPerWorld; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			compareWorld(t, newWorld(uint64(seed)))
		})
	}
}

func setting(t *testing.T, name string, otherwise int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(otherwise)))
	harness.Must(t, err)
	return n
}

// compareWorld puts each request five ways: new, as its provenance's SQL on a stock DuckDB, with one rule alone,
// on rollups, and from the cache.
func compareWorld(t *testing.T, w *world) {
	p, stock := open(t, w), stockDuckDB(t, w)
	var again []func()
	for refused := 0; len(again) < requestsPerWorld; {
		q := w.newRequest()
		arguments := encode(q.arguments)
		first := p.call(arguments)
		if first.IsError && needsPeriod.MatchString(first.Text) && (evaluator{w, q}).periodGrain() != "day" && refused < requestsPerWorld {
			refused++
			continue
		}
		want := evaluator{w, q}.answer()
		agrees := func(how string, result tool.Result) bool {
			difference := differ(answerOf(result), want)
			if difference != "" {
				t.Errorf("%s: %s\n%s\n%s%s", how, difference, arguments, describe(q), explain(result))
			}
			return difference == ""
		}
		ok := agrees("new", first) && agrees("provenance", runOn(t, stock, answerOf(first).Provenance.SQL))
		again = append(again, func() {
			rule := pick(w.random, accel.Names...)
			if ok && agrees(rule+" alone", p.withOnly(rule, arguments)) && agrees("on rollups", p.uncached(arguments)) && p.call(arguments) != first {
				t.Errorf("the cache changed the reply to %s", arguments)
			}
		})
	}
	p.warehouse.WaitForRollups()
	for _, ask := range again {
		ask()
	}
}

// differ names the first row that is not as wanted.
func differ(got *metrics.Answer, want [][]any) string {
	if got == nil || !got.Answered || got.Truncated {
		return "no whole answer"
	}
	for i := range max(len(got.Rows), len(want)) {
		if i >= min(len(got.Rows), len(want)) || !slices.EqualFunc(got.Rows[i], want[i], agree) {
			from := func(rows [][]any) [][]any { return rows[i:min(i+3, len(rows))] }
			return fmt.Sprintf("%d rows for %d; from row %d\n got %v\nwant %v", len(got.Rows), len(want), i+1, from(got.Rows), from(want))
		}
	}
	return ""
}

func agree(got, want any) bool {
	a, isNumber := got.(float64)
	b, wantsNumber := want.(float64)
	return got == want || isNumber && wantsNumber && math.Abs(a-b) <= 1e-9*max(1, math.Abs(b))
}

var unset = regexp.MustCompile(`"\w+":(null|false),?|"`)

// describe gives the definitions behind a request.
func describe(q *request) string {
	var text strings.Builder
	var walk func(*metric)
	walk = func(m *metric) {
		fmt.Fprintln(&text, unset.ReplaceAllString(encode(m.definition), ""))
		for _, of := range m.parts {
			walk(of)
		}
	}
	for _, o := range q.outputs {
		walk(o.metric)
	}
	return text.String()
}

// project is a world, served to its one role. It is wired here so that the test can wait for rollups.
type project struct {
	t         *testing.T
	warehouse *local.Store
	service   *metrics.Service
	registry  *tool.Registry
}

var analyst = access.Principal{Role: "analyst"}

func open(t *testing.T, w *world) *project {
	return openFiles(t, w.settings(), w.roles(), w.model(), w.sql())
}

func openFiles(t *testing.T, settings, roles, model, data string) *project {
	dir := t.TempDir()
	for name, text := range map[string]string{config.FileName: settings, access.FileName: roles, "model.yml": model} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	db, err := local.Memory()
	harness.Must(t, err)
	_, err = db.Exec("ATTACH " + sqlgen.Standard.Literal(filepath.Join(dir, "world.duckdb")) + "; USE world; BEGIN;" + data + "COMMIT")
	harness.Must(t, cmp.Or(err, db.Close()))

	c, err := config.Load(dir)
	harness.Must(t, err)
	rules, err := access.Load(filepath.Join(dir, access.FileName))
	harness.Must(t, err)
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	p := &project{t: t, warehouse: local.New(duckdb.New(c), c, t.TempDir(), log)}
	t.Cleanup(func() { harness.Must(t, p.warehouse.Close()) })
	p.service, err = metrics.Open(c, p.warehouse, log)
	harness.Must(t, err)
	p.service.RuleApplied = func(rule string) { applied[rule].Add(1) }
	p.registry, err = tool.NewRegistry(tool.Options{Limits: c.Limits, Grant: rules.Grant, Log: log}, p.service.Tools()...)
	harness.Must(t, err)
	return p
}

func (p *project) call(arguments string) tool.Result {
	result, err := p.registry.Call(p.t.Context(), tool.Call{Principal: analyst, Tool: "query_metric", Arguments: json.RawMessage(arguments)})
	harness.Must(p.t, err)
	return result
}

// uncached asks as the command line does, which is never from the cache.
func (p *project) uncached(arguments string) tool.Result {
	var request query.Request
	decoder := json.NewDecoder(strings.NewReader(strings.NewReplacer(`"group_by"`, `"GroupBy"`, `"order_by"`, `"OrderBy"`).Replace(arguments)))
	decoder.UseNumber()
	harness.Must(p.t, decoder.Decode(&request))
	reply, err := p.registry.Run(p.t.Context(), tool.Call{Principal: analyst, Tool: "query"}, func(ctx context.Context, grant *access.Grant) (any, error) {
		return p.service.Query(ctx, grant, metrics.Request{Request: request})
	})
	if err != nil {
		return tool.Result{Text: err.Error(), IsError: true}
	}
	return tool.Result{Text: encode(reply)}
}

// answerOf is nil for an error.
func answerOf(result tool.Result) *metrics.Answer {
	var reply metrics.Reply
	if result.IsError || json.Unmarshal([]byte(result.Text), &reply) != nil {
		return nil
	}
	return reply.Answer
}

// explain gives an error's text, a decline's reason, or under -v the SQL.
func explain(result tool.Result) string {
	switch a := answerOf(result); {
	case a == nil:
		return result.Text
	case testing.Verbose():
		return a.Reason + a.Provenance.SQL
	default:
		return a.Reason
	}
}
