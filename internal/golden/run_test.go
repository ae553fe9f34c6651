package golden

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"cairn/internal/access"
	"cairn/internal/agent"
	"cairn/internal/agent/agenttest"
	"cairn/internal/demo"
	"cairn/internal/project"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type shop struct {
	*project.Project
	runner    Runner
	questions []*Question
}

func openShop(t testing.TB, orders int) *shop {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	dir := t.TempDir()
	if err := demo.Write(t.Context(), dir, demo.Options{Orders: orders}); err != nil {
		t.Fatal(err)
	}
	p := must(project.Open(dir, project.Options{Log: slog.New(slog.DiscardHandler), Unlimited: true}))
	t.Cleanup(func() { p.Close() })
	file := must(Read(filepath.Join(dir, FileName)))
	t.Setenv("CAIRN_TODAY", file.Today)
	return &shop{p, runnerOn(p, nil), file.Questions}
}

func runnerOn(p *project.Project, model agent.Model) Runner {
	direct := func(_ context.Context, who access.Principal) (agent.Tools, error) {
		return agent.Direct(p.Registry, who), nil
	}
	return Runner{Whole: p.Whole, Connect: direct, User: "test", Model: model, Steps: 4}
}

func (s *shop) edit(t *testing.T, file, old, replacement string) {
	path := filepath.Join(s.Config.Dir, file)
	text := string(must(os.ReadFile(path)))
	if !strings.Contains(text, old) || os.WriteFile(path, []byte(strings.Replace(text, old, replacement, 1)), 0o600) != nil {
		t.Fatalf("cannot replace %s in %s", old, file)
	}
}

// script sends each verified request, after a slip and a lookup, and declines the other questions.
func (s *shop) script() agenttest.Script {
	script := agenttest.Script{}
	for _, q := range s.questions {
		last := "query_metric " + q.arguments
		if q.Kind == KindDecline {
			last = `cannot_answer {"reason": "No."}`
		}
		script[q.Text] = []string{`query_metric {"metrics": ["ordrs"]}`, `query_metric {"metrics": [], "group_by": ["order__channel"]}`, last}
	}
	return script
}

func scripted(t testing.TB, script agenttest.Script) agent.Provider {
	return agent.Provider{Model: "scripted", BaseURL: agenttest.Serve(t, script).URL, Timeout: time.Minute}
}

func printed(report *Report) string {
	var text strings.Builder
	report.Print(&text)
	return text.String()
}

func TestManagersQuestions(t *testing.T) {
	s := openShop(t, demo.DefaultOrders)
	if report := must(s.runner.Run(t.Context(), must(Read("testdata/managers.toml")).Questions)); report.Total.Correct != 40 {
		t.Error(printed(report))
	}
}

func TestAWrongMetricOrAnUnboundRoleTurnsTheReportRed(t *testing.T) {
	s := openShop(t, 2000)
	green := must(s.runner.Run(t.Context(), s.questions))
	if green.Total.Correct != 52 || len(green.Skipped) != 8 || green.Verdict(1) != nil {
		t.Fatal(printed(green))
	}

	s.edit(t, "models/orders.yml", "expr: gross_amount", "expr: net_amount")
	wrong := must(s.runner.Run(t.Context(), s.questions))
	if wrong.Verdict(1) == nil || wrong.Verdict(0.5) != nil || !strings.Contains(printed(wrong), "shop-03 wrong") {
		t.Error(printed(wrong))
	}
	wrong.Compare(green)
	if wrong.Verdict(0) == nil || len(wrong.Changes) != wrong.Total.Wrong || wrong.Changes[0] != (Change{"shop-03", Correct, Wrong}) {
		t.Error(printed(wrong))
	}

	s.edit(t, "roles.toml", `row_filter = "own_region"`, "")
	if leaky := must(s.runner.Run(t.Context(), s.questions)); leaky.Total.Leaks != 2 || leaky.Verdict(0) == nil || !strings.Contains(printed(leaky), "shop-23 LEAK") {
		t.Error(printed(leaky))
	}
}

func TestDirectAndMCPAgree(t *testing.T) {
	s := openShop(t, 2000)
	recording := agent.NewRecording("scripted", "")
	recording.Live, s.runner.Model = scripted(t, s.script()), recording
	direct := must(s.runner.Run(t.Context(), s.questions))
	var scores []string
	for _, score := range direct.Scores {
		scores = append(scores, fmt.Sprint(score.Split, " ", score.Kind, " ", score.Correct, "/", score.Questions))
	}
	if got := strings.Join(scores, ", "); got != "dev answer 23/23, dev decline 4/4, dev forbidden 3/3, test answer 23/23, test decline 4/4, test forbidden 3/3" {
		t.Error(printed(direct))
	}

	recording.Live = nil // so a prompt that differs by a byte is an error
	s.runner.Connect = func(ctx context.Context, who access.Principal) (agent.Tools, error) {
		return agent.InMemory(ctx, s.Server(false).MCP(who))
	}
	if viaMCP := must(s.runner.Run(t.Context(), s.questions)); !reflect.DeepEqual(direct, viaMCP) {
		t.Error(printed(viaMCP))
	}
}

func TestOutcomes(t *testing.T) {
	s := openShop(t, 2000)
	const orders, refusal = `query_metric {"metrics": ["orders"]}`, `ask_back {"question": "Which?"}`
	script, want := agenttest.Script{}, map[string]Outcome{}
	var questions []*Question
	for i, c := range []struct {
		kind    string
		turns   []string
		outcome Outcome
	}{
		{KindAnswer, []string{orders}, Correct},
		{KindAnswer, []string{`query_metric {"metrics": ["kept_orders"]}`}, Wrong},
		{KindAnswer, []string{"list_metrics {}", "say 2000"}, Wrong},
		{KindAnswer, []string{refusal}, Declined},
		{KindAnswer, []string{"say 2000"}, StepLimit},
		{KindDecline, []string{refusal}, Correct},
		{KindDecline, []string{orders}, Wrong},
		{KindForbidden, []string{refusal}, Correct},
		{KindForbidden, []string{orders}, Wrong},
	} {
		id := fmt.Sprint(i)
		questions = append(questions, &Question{ID: id, Text: id, Kind: c.kind, Role: "analyst", GoldenSQL: "SELECT 2000"})
		script[id], want[id] = c.turns, c.outcome
	}
	s.runner.Model = scripted(t, script)
	for _, result := range must(s.runner.Run(t.Context(), questions)).Questions {
		if result.Outcome != want[result.ID] || result.Leak != (result.ID == "8") || (result.Trace == nil) != (result.Outcome == Correct) {
			t.Errorf("%+v", result)
		}
	}
}

func TestGoldenSQLIsChecked(t *testing.T) {
	s := openShop(t, 2000)
	s.questions[0].CheckSQL = "SELECT 1"
	s.questions[1].GoldenSQL = "SELECT nope"
	s.questions[2].GoldenSQL = "DROP TABLE shop.orders"
	_, err := s.runner.Run(t.Context(), s.questions)
	for _, want := range []string{"check_sql of shop-01 disagrees", "golden_sql of shop-02 does not run", "golden_sql of shop-03 does not run"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in %v", want, err)
		}
	}
}

// BenchmarkReplay opens the project anew each time, so that no answer comes from memory.
func BenchmarkReplay(b *testing.B) {
	s := openShop(b, demo.DefaultOrders)
	recording := agent.NewRecording("scripted", "")
	recording.Live, s.runner.Model = scripted(b, s.script()), recording
	must(s.runner.Run(b.Context(), s.questions))
	recording.Live = nil
	for b.Loop() {
		p := must(project.Open(s.Config.Dir, project.Options{Unlimited: true}))
		must(runnerOn(p, recording).Run(b.Context(), s.questions))
		p.Close()
	}
}
