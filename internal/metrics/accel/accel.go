// Package accel runs a plan faster, by rewriting it into one that gives the same rows.
//
// Each rule is a named rewrite in a file of its own, and can be turned off. A rule that cannot apply, or whose
// probe fails, leaves the plan as it is. Provenance always shows the plan before any rule.
package accel

import (
	"context"
	"maps"
	"slices"
	"strings"

	"cairn/internal/metrics/plan"
	"cairn/internal/metrics/stats"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
)

// rule rewrites one scan. It returns nil where it does not apply.
type rule struct {
	name string
	// isPortable is false for a rule that needs the embedded engine.
	isPortable bool
	rewrite    func(*run, *plan.Scan) *sqlgen.Select
	// isFinal is true when no other rule can be applied to the result.
	isFinal bool
}

// rules are tried in this order on each scan. Shortcuts are taken before them.
var rules = []rule{
	{name: "rollup", rewrite: (*run).rollup, isFinal: true},
	{name: "joinside", rewrite: (*run).chooseBuildSide},
	{name: "preaggregate", rewrite: (*run).preAggregate, isPortable: true, isFinal: true},
	{name: "bitmap", rewrite: (*run).bitmap},
}

// Names lists every rule.
var Names = []string{"conversion", "sketch", "rollup", "joinside", "preaggregate", "bitmap"}

// Runner runs plans on one role's database.
type Runner struct {
	Stats *stats.Stats
	// Off names the rules not to apply, separated by commas, or is "all".
	Off string
	// Applied, if set, is told of each rule that is applied.
	Applied func(rule string)
}

// run is one attempt at a plan.
type run struct {
	Runner
	ctx context.Context
	// rollups is nil unless the engine is the embedded one.
	rollups   warehouse.RollupStore
	statement *sqlgen.Statement
	// sketched is true when the statement fails on purpose if a cell may be small.
	sketched bool
}

// Run gives at most limit of a plan's rows (0 means all). Its keys must have been checked.
func (r Runner) Run(ctx context.Context, p *plan.Plan, limit int) (*warehouse.Rows, error) {
	attempt := &run{Runner: r, ctx: ctx}
	attempt.rollups, _ = r.Stats.DB.(warehouse.RollupStore)
	attempt.rewrite(p)
	rows, err := attempt.query(limit)
	if err != nil && attempt.sketched && strings.Contains(err.Error(), smallCell) {
		r.Off += ",sketch"
		return r.Run(ctx, p, limit)
	}
	return rows, err
}

func (r *run) allows(name string, isPortable bool) bool {
	return (isPortable || r.rollups != nil) && r.Off != "all" && !slices.Contains(strings.Split(r.Off, ","), name)
}

func (r *run) applied(name string) {
	if r.Applied != nil {
		r.Applied(name)
	}
}

func (r *run) rewrite(p *plan.Plan) {
	r.statement = &sqlgen.Statement{Steps: maps.Clone(p.Statement.Steps), Select: p.Statement.Select}
	scans := slices.Clip(p.Scans)
	for _, shortcut := range p.Shortcuts {
		if scan := r.takeShortcut(shortcut); scan != nil {
			r.statement.Steps[shortcut.Step], scans = scan.Select, append(scans, scan)
		}
	}
	rewritten := func(sel *sqlgen.Select) *sqlgen.Select {
		i := slices.IndexFunc(scans, func(scan *plan.Scan) bool { return scan.Select == sel })
		if i < 0 {
			return sel
		}
		scan := *scans[i]
		for _, rule := range rules {
			if !r.allows(rule.name, rule.isPortable) {
				continue
			}
			if faster := rule.rewrite(r, &scan); faster != nil {
				if r.applied(rule.name); rule.isFinal {
					return faster
				}
				scan.Select = faster
			}
		}
		return scan.Select
	}
	for _, name := range r.statement.StepsInOrder() {
		r.statement.Steps[name] = rewritten(r.statement.Steps[name])
	}
	r.statement.Select = rewritten(r.statement.Select)
}

func (r *run) query(limit int) (*warehouse.Rows, error) {
	if r.rollups != nil && r.readsOnlyRollups() {
		sql, params := r.Stats.Target().RenderWithParams(r.statement)
		return stats.Traced(r.ctx, r.Stats.Dialect, func(ctx context.Context) (*warehouse.Rows, error) {
			return r.rollups.QueryRollups(ctx, sql, params, limit, func() string { return r.Stats.Target().Render(r.statement) })
		})
	}
	if last := *r.statement.Select; limit > 0 && last.OrderBy != nil && (last.Limit == 0 || last.Limit > limit) {
		last.Limit, r.statement.Select = limit+1, &last // the engine then keeps only the leading rows as it sorts
	}
	return r.Stats.Query(r.ctx, r.statement, limit)
}
