package oracle

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A law relates the answers to two requests, so it needs no copy of the planner. It reports false when the
// random request does not suit it.
type law func(*trial) bool

var laws = map[string]law{
	"the earlier value is the plain metric for that period": earlierIsPlain,
	"changes by group add up to the total change":           changesAddUp,
	"the order of inputs changes nothing":                   orderOfInputs,
	"where is the same filter":                              whereIsFilter,
	"total is the coarser request":                          totalIsCoarser,
	"rolling is the plain metric over that range":           rollingIsRange,
	"the values per key add up to the metric":               persAddUp,
}

// CAIRN_LAW_REQUESTS sets how many trials are made, and CAIRN_ORACLE_SEED the first world.
func TestAnswersKeepTheLaws(t *testing.T) {
	t.Setenv("CAIRN_TODAY", today.String())
	trials, first := setting(t, "CAIRN_LAW_REQUESTS", 700), setting(t, "CAIRN_ORACLE_SEED", 1)
	names, held := slices.Sorted(maps.Keys(laws)), map[string]*atomic.Int64{}
	for _, name := range names {
		held[name] = &atomic.Int64{}
	}
	t.Cleanup(func() {
		for _, name := range names {
			if t.Logf("%d values: %s", held[name].Load(), name); held[name].Load() < int64(trials/50) {
				t.Errorf("too few values were compared to show that %s", name)
			}
		}
	})
	perWorld := 10 * len(laws)
	for seed := first; seed < first+trials/perWorld; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(uint64(seed))
			p := open(t, w)
			for _, name := range slices.Repeat(names, 10) {
				for tries := 0; tries < 20 && !laws[name](newTrial(p, w, name, held[name])); {
					tries++
				}
			}
		})
	}
}

// trial is a random metric, with groups and filters that choose no dates.
type trial struct {
	*world
	project  *project
	law      string
	compared *atomic.Int64
	metric   *metric
	groups   []string
	filters  object
	asked    []string
	cutsHold bool // the law also holds for a comparison that was cut short
}

func newTrial(p *project, w *world, law string, compared *atomic.Int64) *trial {
	t := &trial{world: w, project: p, law: law, compared: compared, metric: pick(w.random, w.metrics...), filters: object{}}
	all := slices.DeleteFunc(dimensionsOf(tablesOf(t.metric)...), dimension.isTime)
	for _, i := range w.Perm(len(all))[:w.IntN(3)] {
		t.groups = append(t.groups, all[i].name)
	}
	if d := pick(w.random, all...); d.table != "" && w.oneIn(3) {
		t.filters[d.name], _ = w.someTest(func() any { return w.someValue(d) })
	}
	return t
}

// table holds an answer's one metric, by the text of its groups.
type table map[string]any

var unsuited = regexp.MustCompile(`so it needs a period|which a date part does not have|already reads other periods|to compare like with like|complete only up to`)

// ask answers one formula, or gives nil if the request does not suit its metric. Periods are left out of the labels.
func (t *trial) ask(formula string, groups []string, filters ...object) table {
	all := maps.Clone(t.filters)
	for _, more := range filters {
		maps.Copy(all, more)
	}
	arguments := object{"metrics": []string{formula}, "group_by": groups, "filters": all}
	if text, suffix, _ := strings.Cut(formula, " | "); strings.ContainsAny(text, " (") {
		arguments["define"], arguments["metrics"] = object{"x": text}, []string{"x" + suffix}
	}
	t.asked = append(t.asked, encode(arguments))
	result := t.project.call(encode(arguments))
	if unsuited.MatchString(result.Text) && (result.IsError || !t.cutsHold) {
		return nil
	} else if result.IsError {
		t.project.t.Errorf("%s: %s\n%s", t.law, result.Text, encode(arguments))
		return nil
	}
	values := table{}
	for _, row := range answerOf(result).Rows {
		var labels []any
		for i, name := range groups {
			if !strings.HasPrefix(name, "metric_time") || strings.Contains(name, "extract_") {
				labels = append(labels, row[i])
			}
		}
		values[fmt.Sprint(labels)] = row[len(groups)]
	}
	return values
}

// same compares two answers. A row that one of them lacks may have no value in the other, or one of those for no rows.
func (t *trial) same(got, want table, ofNoRows ...any) bool {
	if got == nil || want == nil {
		return false
	}
	for _, label := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		value, isWanted := want[label]
		if !agree(got[label], value) && (isWanted && value != nil || !slices.Contains(ofNoRows, got[label])) {
			t.project.t.Errorf("%s: %s is %v, want %v\n%s\n%s", t.law, label, got[label], value, strings.Join(t.asked, "\n"),
				describe(&request{outputs: []output{{metric: t.metric}}}))
			return true
		} else if value != nil {
			t.compared.Add(1)
		}
	}
	return true
}

func (p period) filter() object {
	return object{"metric_time": object{"gte": p.first.String(), "lte": p.last.String()}}
}

// hasDataBy reports whether the metric has a row on or before a day. Before its data, nothing is compared.
func (t *trial) hasDataBy(d day) bool {
	return slices.ContainsFunc(t.metric.leaves(), func(leaf *metric) bool { return t.covered(leaf.measure).first <= d })
}

// finishedPeriod is a random period near the data that is over.
func (t *trial) finishedPeriod(grain string) (p period, ok bool) {
	p = t.period(t.someDay()+day(t.IntN(40)), grain)
	return p, p.days() > 0 && p.last < today
}

func earlierIsPlain(t *trial) bool {
	grain, suffix := t.someGrain(), pick(t.random, "__prior_period", "__prior_year")
	now, ok := t.finishedPeriod(grain)
	then := t.period(now.first-1, grain)
	if suffix == "__prior_year" {
		switch now, ok = t.finishedPeriod(grain); {
		case grain == "week":
			then = period{now.first - 364, now.last - 364}
		case isFiscal(grain):
			then = t.fiscalPeriod(t.fiscalIndex(now.first, grain)-12/fiscalMonths(grain), grain)
		default:
			then = t.period(now.first.plusMonths(-12), grain)
		}
	}
	if !ok || then.days() <= 0 || !t.hasDataBy(then.last) {
		return false
	}
	groups := t.groups
	if isFiscal(grain) || grain == "week" || t.oneIn(2) {
		groups = append(groups, "metric_time__"+grain)
	}
	if t.oneIn(4) {
		groups = append(groups, pick(t.random, "metric_time__extract_dow", "metric_time__extract_day"))
	} else if t.oneIn(4) {
		t.filters["metric_time__extract_dow"] = []any{6, 7}
	}
	want := t.ask(t.metric.name, groups, then.filter())
	var fill any
	if t.metric.measure != nil {
		fill = t.metric.measure.fill
	}
	return t.same(t.ask(t.metric.name+suffix, groups, now.filter()), want, nil, fill)
}

func sum(values table) table {
	total := 0.0
	for _, value := range values {
		total += or(value, 0.0).(float64)
	}
	if values == nil {
		return nil
	}
	return table{"[]": total}
}

func changesAddUp(t *trial) bool {
	now, ok := t.finishedPeriod(pick(t.random, "week", "month", "quarter"))
	if !ok || !t.metric.isSum() || t.groups == nil {
		return false
	}
	change := t.metric.name + pick(t.random, "__change_pop", "__change_yoy")
	return t.same(sum(t.ask(change, t.groups, now.filter())), sum(t.ask(change, nil, now.filter())))
}

func orderOfInputs(t *trial) bool {
	sums := slices.DeleteFunc(slices.Clone(t.metrics), func(m *metric) bool { return !m.isSum() })
	if len(sums) == 0 {
		return false
	}
	other := pick(t.random, sums...)
	t.metric, t.cutsHold = pick(t.random, sums...), true
	t.filters, t.groups = object{"metric_time": object{"gte": min(t.someDay(), today-5).String()}}, nil
	suffix := " | " + pick(t.random, "__prior_period", "__prior_year", "__change_pop")
	return t.same(t.ask("coalesce("+t.metric.name+", 0) - coalesce("+other.name+", 0)"+suffix, nil),
		t.ask("-coalesce("+other.name+", 0) + coalesce("+t.metric.name+", 0)"+suffix, nil))
}

// isPlain reports whether a metric is one aggregate of the rows that pass its filters.
func (m *metric) isPlain() bool {
	return m.kind == "simple" && m.measure.snapshot == "" && !m.measure.fillsPeriods
}

func whereIsFilter(t *trial) bool {
	d := pick(t.random, slices.DeleteFunc(dimensionsOf(tablesOf(t.metric)...), dimension.isTime)...)
	if _, isFiltered := t.filters[d.name]; isFiltered || d.table == "" || t.metric.kind != "simple" {
		return false
	}
	value, isNot := t.someValue(d), t.oneIn(3)
	literal, operator := fmt.Sprint(value), " = "
	if text, isText := value.(string); isText {
		literal = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	} else if value == nil {
		literal = "null"
	}
	if isNot {
		value, operator = object{"not": value}, " != "
	}
	return t.same(t.ask(t.metric.name+" where "+d.name+operator+literal, t.groups),
		t.ask(t.metric.name, t.groups, object{d.name: value}), nil, 0.0, t.metric.measure.fill)
}

func totalIsCoarser(t *trial) bool {
	if len(t.groups) < 2 || t.metric.kind == "cumulative" {
		return false
	}
	fine, coarse := t.ask("total("+t.metric.name+", "+t.groups[0]+")", t.groups), t.ask(t.metric.name, t.groups[:1])
	if fine == nil || coarse == nil {
		return false
	}
	want := table{}
	for label := range fine {
		first, _, _ := strings.Cut(label, " ")
		want[label] = coarse[first+"]"]
	}
	return t.same(fine, want)
}

func rollingIsRange(t *trial) bool {
	grain, count := t.someGrain(), 1+t.IntN(4)
	now, ok := t.finishedPeriod(grain)
	window := now
	for range count - 1 {
		window.first = min(window.first, t.period(window.first-1, grain).first)
	}
	if !ok || !t.metric.isPlain() || t.covered(t.metric.measure).days() <= 0 {
		return false
	}
	if len(t.groups) == 0 && t.metric.measure.fill != nil {
		return false // with no rows, an ungrouped count is 0 where a period's is the fill value
	}
	rolling := t.ask(fmt.Sprintf("rolling(%s, %d)", t.metric.name, count), append(t.groups, "metric_time__"+grain), now.filter())
	return t.same(rolling, t.ask(t.metric.name, t.groups, window.filter()), nil, 0.0, t.metric.measure.fill)
}

func persAddUp(t *trial) bool {
	isEntity := func(name string) bool { return !strings.Contains(name, "__") }
	if !t.metric.isSum() || len(t.groups) < 2 || slices.ContainsFunc(t.groups, isEntity) {
		return false
	}
	return t.same(t.ask("sum(per("+t.metric.name+", "+strings.Join(t.groups, ", ")+"))", t.groups[:1]), t.ask(t.metric.name, t.groups[:1]))
}
