package scaffold

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/metrics/model"
	"cairn/internal/schema"
)

// maxLabelLength is the length past which most values of a column must not be, or it is prose.
const maxLabelLength = 120

// semanticModel is what init makes of one table.
type semanticModel struct {
	*profile
	// plan is nil for a table that init did not declare. A parent has the plan and the declaration of its lines.
	plan     *plan
	declared config.Table
	isParent bool
	// source is set for a model that the project had before.
	source *model.Source

	id, entity string
	// key is nil when no column identifies a row, and time when none is behind metric_time.
	key, time *column
	joins     []join
	// currencies has a guard for each column of currencies. One with a single currency has no what.
	currencies []*guard
	statement  *guard

	entities, dimensions []element
	metrics              []*metric
	// paid is the headline without the rows that failed, if some did.
	paid *metric
	// omitted lists the columns that are left out, by the reason.
	omitted map[string][]string
}

// element is an entity or a dimension.
type element struct {
	name   string
	kind   model.ElementType
	column *column
}

func (d *draft) newModel(p *profile) *semanticModel {
	m := &semanticModel{profile: p, time: p.mainTime(), omitted: map[string][]string{}}
	if m.plan, m.isParent = d.planOf(p.name); m.plan != nil {
		m.declared = m.plan.Table
	}
	return m
}

// isParents reports whether a column of an order's lines is the order's own.
func (m *semanticModel) isParents(c *column) bool {
	return m.declared.Parent != nil && !m.isParent && slices.Contains(m.declared.Parent.Columns, c.Name)
}

// writeModels writes a model for each table. Those that the project has already only lend their keys and names.
func (d *draft) writeModels(ctx context.Context, profiles []*profile) error {
	ids, entities, metrics := namer{}, namer{"metric_time": true}, namer{}
	var all, old []*semanticModel
	for _, p := range profiles {
		if m := d.newModel(p); d.adopt(m) {
			old = append(old, m)
		} else {
			all = append(all, m)
		}
	}
	d.reserveNames(ids, entities, metrics)
	// The largest table is the likeliest subject of questions, so it gets the plainest names.
	slices.SortStableFunc(all, func(a, b *semanticModel) int {
		return cmp.Or(a.sideRank()-b.sideRank(), cmp.Compare(b.rows, a.rows))
	})
	if err := putWholeFirst(ctx, all); err != nil {
		return err
	}
	for _, m := range all {
		id, entity, schema := identifier(m.name.Table), entityName(m.name.Table), identifier(m.name.Schema)
		m.id, m.entity = ids.take(id, schema+"_"+id), entities.take(entity, id, schema+"_"+entity)
		var err error
		if m.isParent {
			m.key = m.column(m.declared.Parent.Key)
		} else if m.key, err = m.findKey(ctx, m.entity, nil); err != nil {
			return err
		}
		if err := m.findGuards(ctx); err != nil {
			return err
		}
	}
	for _, m := range old {
		if err := d.joinOld(ctx, m, all, entities); err != nil {
			return err
		}
	}
	for _, m := range all {
		if err := d.findJoins(ctx, m, slices.Concat(all, old), entities); err != nil {
			return err
		}
		m.assign(entities, metrics)
		if err := d.create(filepath.Join(d.relative(d.models), m.id+".yml"), m.text()); err != nil {
			return err
		}
		if err := d.report(ctx, m); err != nil {
			return err
		}
	}
	d.suggestQuery(all)
	return nil
}

// sideRank is 1 for a table that is named as a budget, as refunds or the like, and otherwise 0.
func (m *semanticModel) sideRank() int {
	if words := wordsIn(m.name.Table); contrastWords.any(words) && !slices.Contains(words, "actual") &&
		!slices.Contains(words, "actuals") {
		return 1
	}
	return 0
}

func (m *semanticModel) datedRank() int {
	if m.time == nil || m.time.says("publish", "published") { // views do not fall on the day of publishing
		return 0
	}
	return 1
}

// putWholeFirst orders the tables whose main amounts have one name by their sums. An export often comes as several
// views of the same figure, and some list only its largest parts.
func putWholeFirst(ctx context.Context, all []*semanticModel) error {
	places := map[string][]int{}
	for i, m := range all {
		if c := m.mainAmount(); c != nil && m.plan != nil && m.sideRank() == 0 {
			places[c.id] = append(places[c.id], i)
		}
	}
	for _, alike := range places {
		if len(alike) == 1 {
			continue
		}
		var models []*semanticModel
		sums := map[*semanticModel]int64{}
		for _, i := range alike {
			sum, err := all[i].counts(ctx, "SELECT TRY_CAST(sum(%s) AS BIGINT) FROM %s", all[i].mainAmount().sql(),
				all[i].relation)
			if err != nil {
				return err
			}
			models, sums[all[i]] = append(models, all[i]), sum[0]
		}
		slices.SortStableFunc(models, func(a, b *semanticModel) int {
			return cmp.Or(cmp.Compare(sums[b], sums[a]), b.datedRank()-a.datedRank())
		})
		for n, m := range models {
			all[alike[n]] = m
		}
	}
	return nil
}

// assign makes each column an entity, a dimension, a measure or nothing.
func (m *semanticModel) assign(entities, metrics namer) {
	names := namer{"metric_time": true, m.entity: true}
	used := map[*column]bool{}
	addEntity := func(name string, kind model.ElementType, c *column) {
		names[name], used[c] = true, true
		m.entities = append(m.entities, element{name, kind, c})
	}
	if m.key != nil {
		addEntity(m.entity, model.Primary, m.key)
	}
	for _, j := range m.joins {
		addEntity(j.to.entity, model.Foreign, j.from)
	}
	m.add(metrics, "", m.entity+"_count",
		&metric{agg: model.Count, expr: "1", description: "The number of rows in " + m.name.Table + "."})
	var numbers []*column
	for _, c := range m.columns {
		addDimension := func(kind model.ElementType) {
			name := c.id
			if name == "column_1" && kind == model.Categorical { // a statement leaves that header empty
				name = "label"
			}
			m.dimensions = append(m.dimensions, element{names.take(name, c.id+"_value"), kind, c})
		}
		switch kind, reason := c.Kind(), m.reasonToOmit(c); {
		case m.isParents(c) && c != m.time: // the join leads to it
		case reason != "" && !used[c]:
			m.omitted[reason] = append(m.omitted[reason], c.Name)
		case used[c]:
			isOwn := c == m.key || m.declared.Parent == nil || c.Name != m.declared.Parent.Key
			if isOwn && kind == schema.Text && c.subject() == "" && !names[c.id] && c.id != "id" { // a SKU is worth reading too
				addDimension(model.Categorical)
			}
		case kind.IsTime():
			addDimension(model.Time)
		case c.subject() != "" && c.canBeKey():
			addDimension(model.Categorical)
			if !entities[c.subject()] || c.subject() == m.entity {
				m.addCount(metrics, map[bool]string{true: "distinct_"}[c.subject() == m.entity]+c.subject(), c)
			}
		case !kind.IsNumber() || c.isLabel():
			addDimension(model.Categorical)
		default:
			numbers = append(numbers, c)
		}
	}
	m.addMeasures(metrics, numbers)
	for _, e := range m.metrics {
		if g := e.guard; g != nil && g.count == nil {
			g.count = m.addCount(metrics, g.column.id, g.column)
		}
	}
}

// reasonToOmit says why a column is neither a dimension nor a measure, or returns "".
func (m *semanticModel) reasonToOmit(c *column) string {
	isText := c.Kind() == schema.Text
	switch {
	case m.isEmpty(c):
		return "empty"
	case c.personal, c.says("lat", "latitude", "lon", "lng", "longitude"):
		return "personal"
	case c.isLoadTime():
		return "the time of loading"
	case c.Kind() == schema.Other && c.subject() == "":
		return "of a type that cannot be grouped"
	case strings.HasPrefix(c.id, "column_") && c == m.columns[0] && c.Kind() == schema.Integer:
		return "row numbers"
	case isText && !c.is(productWords) && !c.says("name") &&
		c.share(func(value string) bool { return len([]rune(value)) > maxLabelLength }) > 0.5:
		return "long text"
	case isText && (c.isRate() || c.says("duration", "time")) &&
		c.share(func(value string) bool { return strings.Trim(value, "0123456789:.,%<> -") == "" }) > 0.8:
		return "text, as not all its values are numbers"
	}
	return ""
}

func (m *semanticModel) dimensionOf(c *column) string {
	for _, e := range m.dimensions {
		if e.column == c {
			return e.name
		}
	}
	return ""
}

// suggestQuery offers what the owner would ask first: the main amount, month by month.
func (d *draft) suggestQuery(all []*semanticModel) {
	if len(all) == 0 {
		return
	}
	score := func(m *semanticModel) (score int) {
		if e := m.headline(); e != nil {
			score = 8 * (e.rank + 2)
		}
		score += 12 * m.datedRank()
		if m.isParent {
			score++
		}
		return score - 20*m.sideRank()
	}
	m := slices.MaxFunc(all, func(a, b *semanticModel) int { return cmp.Compare(score(a), score(b)) })
	e := cmp.Or(m.headline(), m.metrics[0])
	if d.Metric = e.name; m.paid != nil {
		d.Metric += "," + m.paid.name
	}
	few := m.find(func(c *column) bool {
		return c.Kind() == schema.Text && c.distinct > 1 && c.distinct <= 12 && !c.isCode && m.dimensionOf(c) != ""
	})
	switch {
	case e.guard != nil && m.dimensionOf(e.guard.column) != "":
		d.GroupBy = m.entity + "__" + m.dimensionOf(e.guard.column)
	case e.guard != nil:
		d.GroupBy = e.guard.column.id
	case m.time != nil && (m.time.Grain == "quarter" || m.time.Grain == "year"):
		d.GroupBy = "metric_time__" + m.time.Grain
	case m.datedRank() > 0:
		d.GroupBy = "metric_time__month"
	case few != nil:
		d.GroupBy = m.entity + "__" + m.dimensionOf(few)
	}
}
