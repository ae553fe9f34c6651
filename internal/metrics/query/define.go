package query

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"cairn/internal/filter"
	"cairn/internal/metrics/formula"
	"cairn/internal/problem"
)

// definitions are the caller's own names.
type definitions struct {
	nodes map[string]*formula.Node
	texts map[string]string
	// isSound is false when a formula does not parse or is part of a cycle. Nothing is bound then.
	isSound bool

	levels map[*formula.Node]level
	depths map[depthKey]int
	tests  map[*formula.Node]*filter.Condition
}

var definedName = regexp.MustCompile(`^[\pL_][\pL\pN_]{0,99}$`)

func (r *Resolver) parseDefinitions(texts map[string]string) (definitions, error) {
	d := definitions{
		nodes: map[string]*formula.Node{}, texts: map[string]string{}, levels: map[*formula.Node]level{},
		depths: map[depthKey]int{}, tests: map[*formula.Node]*filter.Condition{},
	}
	var problems problem.List
	for _, written := range slices.Sorted(maps.Keys(texts)) {
		name := normal(written)
		var err error
		switch {
		case !definedName.MatchString(name) || strings.Contains(name, "__") || formula.IsKeyword(name):
			err = problem.Errorf("define cannot have the name %q; use letters, digits and single underscores, as in late_rate", echo(written))
		case d.texts[name] != "":
			err = problem.Errorf("define has %s twice, in different letter case; give one of them another name", name)
		case r.isModelName(name):
			err = problem.Errorf("define has %s, which is already a name in the model; call yours my_%[1]s, or use the model's", name)
		default:
			d.texts[name] = texts[written]
			if d.nodes[name], err = formula.Parse(name, texts[written]); err != nil {
				delete(d.nodes, name)
			}
		}
		problems.Add(problem.Place{}, err)
	}
	done := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(d.nodes)) {
		problems.Add(problem.Place{}, r.findCycle(d, []string{name}, done))
	}
	if len(problems) == 0 {
		problems.Add(problem.Place{}, d.checkHeights())
	}
	if d.isSound = len(problems) == 0; !d.isSound {
		for name := range d.nodes { // so that nothing follows a cycle
			d.levels[d.nodes[name]] = eitherLevel
		}
	}
	return d, problems.Err()
}

// maxHeight bounds how deeply a formula nests with its defined names written out. Engines refuse a deeper expression.
const maxHeight = 200

func (d definitions) checkHeights() error {
	heights := map[*formula.Node]int{}
	var height func(*formula.Node) int
	height = func(n *formula.Node) int {
		if used, _, _ := strings.Cut(n.Text, "__"); n.Kind <= formula.Quoted && d.nodes[used] != nil {
			return height(d.nodes[used])
		}
		if heights[n] == 0 {
			heights[n] = 1
			for _, arg := range n.Args {
				heights[n] = max(heights[n], 1+height(arg))
			}
		}
		return heights[n]
	}
	for _, name := range slices.Sorted(maps.Keys(d.nodes)) {
		if root := d.nodes[name]; height(root) > maxHeight {
			return root.Errorf("it nests deeper than the limit of %d when each defined name is written out; simplify it", maxHeight)
		}
	}
	return nil
}

// isModelName reports whether the model has a metric, dimension or entity of just this name.
func (r *Resolver) isModelName(name string) bool {
	return name == MetricTime || r.Metric(name) != nil && !r.Metric(name).Private || r.NamesElement(name)
}

func (r *Resolver) findCycle(d definitions, trail []string, done map[string]bool) error {
	name := trail[len(trail)-1]
	if done[name] {
		return nil
	}
	defer func() { done[name] = true }()
	for n := range d.nodes[name].All() {
		used, _, _ := strings.Cut(n.Text, "__")
		if n.Kind > formula.Quoted || d.nodes[used] == nil {
			continue
		}
		if i := slices.Index(trail, used); i >= 0 {
			return n.Errorf("%s is defined through itself (%s); break the cycle", used, strings.Join(append(trail[i:], used), " reads "))
		}
		if err := r.findCycle(d, append(slices.Clip(trail), used), done); err != nil {
			return err
		}
	}
	return nil
}

// definition returns the formula that a name refers to, and the suffix that follows the defined name.
func (b *binder) definition(n *formula.Node) (root *formula.Node, suffix string) {
	if n.Kind > formula.Quoted {
		return nil, ""
	}
	name, suffix, _ := strings.Cut(n.Text, "__")
	return b.defined.nodes[name], suffix
}

// unalias follows defined names to the formula behind them.
func (b *binder) unalias(n *formula.Node) *formula.Node {
	for {
		root, suffix := b.definition(n)
		if root == nil || suffix != "" {
			return n
		}
		n = root
	}
}

// level says what a formula has a value for.
type level int

const (
	// eitherLevel is that of a constant, a total, or a name that the model uses for both.
	eitherLevel level = iota
	// dimensionLevel has a value for each row, and metricLevel for each group.
	dimensionLevel
	metricLevel
)

func (b *binder) level(n *formula.Node) level {
	known, ok := b.defined.levels[n]
	if ok {
		return known
	}
	root, suffix := b.definition(n)
	switch {
	case root != nil && slices.Contains(Comparisons, suffix), n.Is(formula.Aggregates...), n.Is("rolling", "running"):
		known = metricLevel
	case root != nil && suffix != "", n.Is("per", "any"):
		known = dimensionLevel
	case root != nil:
		known = b.level(root)
	case n.Kind <= formula.Quoted:
		return b.levelOfName(n.Text)
	case n.Is("where", "rank", "ntile", "pareto"):
		known = b.level(n.Args[0])
	case !n.Is("total"):
		for _, arg := range n.Args {
			known = max(known, b.level(arg))
		}
	}
	if b.defined.levels != nil {
		b.defined.levels[n] = known
	}
	return known
}

func (r *Resolver) levelOfName(name string) level {
	metric, _ := r.splitComparison(name)
	dimension, _ := r.splitPeriod(name)
	isMetric, isDimension := len(r.MetricsCalled(metric)) > 0, dimension == MetricTime || r.HasElement(dimension) || r.HasElement(name)
	switch {
	case isMetric && (!isDimension || metric != name):
		return metricLevel
	case isDimension && !isMetric:
		return dimensionLevel
	}
	return eitherLevel
}

type depthKey struct {
	node *formula.Node
	at   level
}

// depth counts how many per forms and ranks of rows a formula nests, when it is read at a level.
func (b *binder) depth(n *formula.Node, at level) (depth int) {
	if known, ok := b.defined.depths[depthKey{n, at}]; ok || !b.defined.isSound {
		return known
	}
	if root, _ := b.definition(n); root != nil {
		return b.depth(root, at)
	}
	for i, arg := range n.Args {
		depth = max(depth, b.depth(arg, levelOfArg(n, i, at)))
	}
	if n.Is("per") || at == dimensionLevel && n.Is("total", "rank", "ntile", "pareto") {
		depth++
	}
	b.defined.depths[depthKey{n, at}] = depth
	return depth
}

// levelOfArg is the level at which an operand is read, when its operator is read at a level.
func levelOfArg(n *formula.Node, i int, at level) level {
	switch {
	case i == 0 && n.Is("per", "total"):
		return metricLevel
	case n.Is(formula.Aggregates...), i > 0 && n.Is("per", "total", "where", "rank", "ntile", "pareto"):
		return dimensionLevel
	}
	return at
}

// reading is what a dimension reads of its own row: the model's names, and the per forms that it looks up.
type reading struct {
	names []*formula.Node
	pers  []*formula.Node
}

// reads collects what some dimensions read, through the names that the caller defined.
func (b *binder) reads(nodes ...*formula.Node) (r reading) {
	seen := map[*formula.Node]bool{}
	var visit func(*formula.Node)
	visit = func(n *formula.Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		root, _ := b.definition(n)
		switch {
		case root != nil:
			visit(root)
		case n.Kind == formula.Name, n.Kind == formula.Quoted && !b.isText(n):
			r.names = append(r.names, n)
		case n.Is("per", "total"):
			r.pers = append(r.pers, n)
		case n.Is("rank", "ntile", "pareto") && b.reads(n.Args[0]).isKeyed():
			visit(n.Args[0])
		case !n.Is("any"):
			for _, arg := range n.Args {
				visit(arg)
			}
		}
	}
	for _, n := range nodes {
		visit(n)
	}
	return r
}

// isKeyed reports whether only per values are read, so that the rows are keys rather than a table's.
func (r reading) isKeyed() bool {
	return len(r.names) == 0 && slices.ContainsFunc(r.pers, func(per *formula.Node) bool { return len(per.Args) > 1 })
}

// needs lists the model's names that a table must reach to read all of this, the keys of each per among them.
func (b *binder) needs(r reading) []*formula.Node {
	names := slices.Clone(r.names)
	for _, per := range r.pers {
		names = append(names, b.needs(b.reads(per.Args[1:]...))...)
	}
	return names
}

// isText reports whether something in double quotes is text rather than a name.
func (b *binder) isText(n *formula.Node) bool {
	root, _ := b.definition(n)
	return n.Kind == formula.Quoted && root == nil && b.levelOfName(n.Text) == eitherLevel && len(b.MetricsCalled(n.Text)) == 0
}

// literal gives the value of a constant.
func (b *binder) literal(n *formula.Node) (value any, ok bool) {
	n = b.unalias(n)
	return n.Value, n.Kind == formula.Literal || b.isText(n)
}

// asFilter reads a comparison with literals as the filter that means the same. The test is nil for any other node.
func (b *binder) asFilter(n *formula.Node) (subject *formula.Node, test *filter.Condition) {
	if !n.Is("=", "!=", "<", "<=", ">", ">=", "in", "between", "is-null", "contains") || !b.defined.isSound {
		return nil, nil
	}
	subject, others, operator := n.Args[0], n.Args[1:], n.Text
	if _, ok := b.literal(subject); ok && len(others) == 1 && !n.Is("in", "contains") {
		subject, others = others[0], n.Args[:1]
		operator = strings.NewReplacer("<", ">", ">", "<").Replace(operator)
	}
	values := make([]any, len(others))
	for i, other := range others {
		value, ok := b.literal(other)
		if !ok || value == nil && !n.Is("=", "!=", "in") {
			return nil, nil
		}
		values[i] = value
	}
	if test = b.defined.tests[n]; test != nil {
		return subject, test
	}
	switch operator {
	case "=", "in":
		test = &filter.Condition{Values: values}
	case "!=":
		test = &filter.Condition{Not: &filter.Condition{Values: values}}
	case "is-null":
		test = &filter.Condition{Values: []any{nil}}
	case "between":
		test = &filter.Condition{Bounds: []filter.Bound{{Op: ">=", Value: values[0]}, {Op: "<=", Value: values[1]}}}
	case "contains":
		test = &filter.Condition{Contains: filter.Text(values[0])}
	default:
		test = &filter.Condition{Bounds: []filter.Bound{{Op: operator, Value: values[0]}}}
	}
	b.defined.tests[n] = test
	return subject, test
}
