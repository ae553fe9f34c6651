package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// These sections are Go benchmarks, which stand beside the code and the fixtures that they need.

func (b *bench) runModel() {
	b.goBenchmark(nil, "Load$", "10x", "./internal/metrics/dbt")
	b.goBenchmark(nil, "ResolveAndRender$", "1s", "./internal/metrics")
	fmt.Println("  Targets at 200 models: a load in under 300 ms, and a request in under 1 ms. Ten times the models: about ten times the load.")
}

func (b *bench) runReplay() {
	b.goBenchmark(nil, "Replay$", fmt.Sprint(b.trials, "x"), "./internal/golden")
	fmt.Println("  Target: under 2 s.")
}

func (b *bench) runCallers() {
	b.goBenchmark(nil, "HTTP", b.duration.String(), "./bench")
}

func (b *bench) runPostgres() {
	b.goBenchmark([]string{"scripts/test-postgres"}, "Server$", fmt.Sprint(b.requests, "x"), "./internal/warehouse/servertest")
	fmt.Println("  Target: ms-cairn is at most 1.1 times ms-sql, plus 1.")
}

// goBenchmark runs a package's benchmarks, inside the script that starts their server if they need one.
func (b *bench) goBenchmark(script []string, name, length, path string) {
	args := append(script, "go", "test", "-run", "^$", "-bench", "^Benchmark"+name, "-benchtime", length, "-timeout", "60m", path)
	command := exec.Command(args[0], args[1:]...)
	command.Env = append(os.Environ(), "CAIRN_BINARY="+b.binary)
	t := newTable(path, "", "time of one", "")
	for line := range strings.Lines(output(command)) {
		cells := strings.Split(strings.TrimSpace(line), "\t")
		if len(cells) < 3 || !strings.HasPrefix(line, "Benchmark") {
			continue
		}
		var each string
		var nanoseconds float64
		if _, err := fmt.Sscanf(cells[2], "%f ns/op", &nanoseconds); err == nil {
			each, cells[2] = ms(time.Duration(nanoseconds)), ""
		}
		t.add(strings.TrimSpace(strings.TrimPrefix(cells[0], "Benchmark")), each, strings.Join(strings.Fields(strings.Join(cells[2:], " ")), " "))
	}
	if len(t.rows) == 1 {
		check(fmt.Errorf("%s ran no benchmark", command))
	}
	t.print()
}
