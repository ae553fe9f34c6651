package diff

// compareNames lists what a caller could ask for by name, and no longer can.
func (c *comparison) compareNames() { c.report.LostNames = missing(c.old.names(), c.now.names()) }

func (s *side) names() (names []string) {
	add := func(kind string, items ...string) {
		for _, item := range items {
			names = append(names, kind+" "+item)
		}
	}
	add("role", s.rules.Roles()...)
	for _, t := range s.Registry.Tools() {
		add("tool", t.Name)
	}
	if s.model == nil {
		return names
	}
	// A synonym serves as a name, so a metric that keeps its old name as one loses nothing.
	for _, metric := range s.model.Metrics {
		if !metric.Private {
			add("metric", metric.Name)
			add("metric", metric.Synonyms...)
		}
	}
	for _, source := range s.model.Sources {
		for _, element := range source.Elements() {
			add("dimension", elementName(source, element))
		}
	}
	for _, saved := range s.model.SavedQueries {
		add("saved query", saved.Name)
	}
	return names
}
