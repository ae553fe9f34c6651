package oracle

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cairn/internal/metrics/accel"
	"cairn/internal/tool"
)

// mostRows is the project's limit on rows, which no answer reaches.
const mostRows = 1_000_000

// applied counts the uses of each rule that makes a plan faster, in all worlds.
var applied = map[string]*atomic.Int64{}

func TestMain(m *testing.M) {
	for _, rule := range accel.Names {
		applied[rule] = &atomic.Int64{}
	}
	accel.ManyRows = 1 // so that the small tables count as large
	os.Exit(m.Run())
}

// withOnly asks with every other rule turned off.
func (p *project) withOnly(rule, arguments string) tool.Result {
	p.service.RulesOff = strings.Join(slices.DeleteFunc(slices.Clone(accel.Names), func(other string) bool { return other == rule }), ",")
	defer func() { p.service.RulesOff = "" }()
	return p.uncached(arguments)
}
