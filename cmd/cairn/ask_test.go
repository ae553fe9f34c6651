package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/agent/agenttest"
)

func TestDemoAskAndEval(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	const question = "What was net revenue in fiscal year 2026?"
	provider := agenttest.Serve(t, agenttest.Script{
		question:          {`query_metric {"metrics": ["net_revenue"], "filters": {"metric_time__fiscal_year": 2026}}`},
		"How many?":       {`query_metric {"metrics": ["orders"]}`},
		"What can I ask?": {"list_metrics {}", "say Anything."},
		"Any tents?":      {`search_products {"query": "tent"}`, "say Yes."},
		"Ramble":          {"say Well."},
	})
	for name, value := range map[string]string{
		"CAIRN_STATE_DIR": t.TempDir(), "CAIRN_PROJECT": "shop", "CAIRN_ROLE": "analyst", "OPENAI_BASE_URL": provider.URL, "OPENAI_API_KEY": "",
	} {
		t.Setenv(name, value)
	}
	one := "[[questions]]\nquestion_id = 'a'\nquestion = 'How many?'\nrole = 'support'\ngolden_sql = 'SELECT count(*) FROM shop.orders'\n"
	for name, text := range map[string]string{"one.toml": one, "before.json": `{"questions": [{"question_id": "a", "outcome": "wrong"}]}`} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"demo|shop|--orders|1000", 0, "role regional_lead (EMEA only)"},
		{"demo|shop", 0, "already in shop"},
		{"demo|shop|--seed|2", exitFailed, "name a new folder"},
		{"ask|How many?|--model|m", 0, "1,000"},
		{"ask|How many?|--model|m|--via|mcp|--format|json", 0, `"rows":[[1000]]`},
		{"ask|" + question + "|--model|m|--role|support", exitDeclined, "forbidden"},
		{"ask|What can I ask?|--model|m", 0, "\n- orders: "},
		{"ask|Any tents?|--model|m", 0, " products\n"},
		{"ask|Ramble|--model|m|--steps|2", exitFailed, "no answer in 2 steps"},
		{"ask|How many?", exitUsage, "--model"},
		{"eval|--split|test", 0, "26 of 26"},
		{"eval|--split|tset", exitFailed, "did you mean test?"},
		{"eval|--questions|one.toml|--model|m|--record|r.json|--format|json", 0, `{"question_id":"a","outcome":"correct"`},
		{"eval|--questions|one.toml|--replay|r.json|--compare|before.json", 0, "a: wrong -> correct"},
		{"eval|--replay|r.json", exitFailed, "shop-01: this prompt was never recorded"},
		{"eval|--replay|r.json|--model|other", exitUsage, "holds the replies of m"},
	} {
		t.Setenv("CAIRN_TODAY", "")
		if strings.Contains(c.args, "--record") {
			t.Setenv("CAIRN_TODAY", "2026-03-04") // the replay has to find this date in the recording
		}
		output, err := os.Create(filepath.Join(dir, "output"))
		if err != nil {
			t.Fatal(err)
		}
		stdout, stderr := os.Stdout, os.Stderr
		os.Stdout, os.Stderr = output, output
		status := run(strings.Split(c.args, "|"))
		os.Stdout, os.Stderr = stdout, stderr
		output.Close()
		if text, _ := os.ReadFile(output.Name()); status != c.status || !strings.Contains(string(text), c.want) {
			t.Errorf("%s: want %d and %q, got %d:\n%s", c.args, c.status, c.want, status, text)
		}
	}
}
