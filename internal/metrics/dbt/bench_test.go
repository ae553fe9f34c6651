package dbt

import (
	"fmt"
	"strings"
	"testing"
)

// generated is one file for each semantic model, with five metrics and four joins in each.
func generated(models int) map[string]string {
	files := map[string]string{}
	for i := range models {
		var b strings.Builder
		fmt.Fprintf(&b, "semantic_models:\n  - name: s%d\n    model: ref('t%[1]d')\n    defaults:\n      agg_time_dimension: day\n    entities:\n      - name: e%[1]d\n        type: primary\n", i)
		for j := 1; j <= 4; j++ {
			fmt.Fprintf(&b, "      - name: e%d\n        type: foreign\n", (i+j)%models)
		}
		b.WriteString("    dimensions:\n      - name: day\n        type: time\n        type_params:\n          time_granularity: day\n")
		for j := range 8 {
			fmt.Fprintf(&b, "      - name: d%d\n        type: categorical\n        description: One of the ways to split this table.\n", j)
		}
		b.WriteString("    measures:\n")
		for j := range 4 {
			fmt.Fprintf(&b, "      - name: m%d_%d\n        agg: sum\n        expr: c%[2]d\n", i, j)
		}
		b.WriteString("metrics:\n")
		for j := range 4 {
			fmt.Fprintf(&b, "  - name: m%d_%d\n    type: simple\n    description: A total.\n    type_params:\n      measure: m%[1]d_%[2]d\n", i, j)
		}
		fmt.Fprintf(&b, "  - name: r%d\n    type: ratio\n    type_params:\n      numerator: m%[1]d_0\n      denominator: m%d_1\n", i, (i+1)%models)
		files[fmt.Sprintf("s%d.yml", i)] = b.String()
	}
	return files
}

func BenchmarkLoad(b *testing.B) {
	for _, models := range []int{200, 2000} {
		b.Run(fmt.Sprintf("%d models, %d metrics", models, 5*models), func(b *testing.B) {
			dir := folder(b, generated(models))
			for b.Loop() {
				mustLoad(b, dir)
			}
		})
	}
}
