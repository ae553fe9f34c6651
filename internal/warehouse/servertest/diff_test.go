package servertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cairn/internal/diff"
)

// A pull request is reviewed before its grants are applied.
func TestDiffCountsRowsOnTheServer(t *testing.T) {
	s := newServer(t)
	s.load(batchesSQL)
	const roles = "tables = ['shop.batches']\nrow_filters.own = { 'shop.batches' = 'region = :region' }\n" +
		"people.ana = { role = 'lead', region = 'EMEA' }\n[roles.analyst]\n[roles.lead]\nrow_filter = 'own'\n"
	const model = `semantic_model:
  name: sales
  node_relation: {schema_name: shop, alias: batches}
  defaults: {agg_time_dimension: sold}
  entities: [{name: sale, type: primary, expr: id}]
  dimensions: [{name: sold, type: time, type_params: {time_granularity: day}}]
  measures: [{name: total, agg: sum, expr: batch, create_metric: true}]`
	old, now := s.write("", map[string]string{"roles.toml": roles, "sales.yml": model}), t.TempDir()
	s.apply(s.point(old))
	must(t, os.CopyFS(now, os.DirFS(old)))
	must(t, os.WriteFile(filepath.Join(now, "roles.toml"), []byte(strings.Replace(roles, ":region", ":region OR batch = 1", 1)), 0o600))
	must(t, os.WriteFile(filepath.Join(now, "sales.yml"), []byte(strings.Replace(model, "expr: batch", "expr: 2 * batch", 1)), 0o600))

	report, err := diff.Compare(t.Context(), diff.Options{Dir: now, Old: old})
	must(t, err)
	// Batch 1 has two sales outside EMEA. The three batches of four sales add up to 24.
	text := report.Text()
	if !report.Widened || !strings.Contains(text, "region=EMEA, rows that enter: 2; that leave: 0") ||
		!strings.Contains(text, "total, as analyst: 24 to 48") {
		t.Error(text)
	}
}
