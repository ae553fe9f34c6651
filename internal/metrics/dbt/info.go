package dbt

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"cairn/internal/metrics/model"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

var (
	docCall  = pattern(`\{\{-?\s*doc\(\s*(?:['"][^'"]*['"]\s*,\s*)?['"]([^'"]*)['"]\s*\)\s*-?\}\}`)
	docBlock = pattern(`(?s)\{%-?\s*docs\s+(\w+)\s*-?%\}(.*?)\{%-?\s*enddocs\s*-?%\}`)
)

// readInfo reads what any definition says about itself. The column or model that it is written
// in, if there is one, fills in what it leaves out.
func (l *loader) readInfo(f *fields, outer *node) model.Info {
	f.accept("tags", "metadata", "docs", "group", "tests", "data_tests")
	info := model.Info{At: f.at, Label: f.text(f.get("label"))}
	name := cmp.Or(f.get("name"), outer.find("name"))
	if name == nil {
		f.need("name")
	}
	info.Name = f.name(name)
	if info.Name != "" {
		f.what += " " + info.Name
	}
	info.Description = l.withDocs(f.at, f.text(cmp.Or(f.get("description"), outer.find("description"))))
	config := f.open(f.get("config"), "the config of "+f.what)
	config.accept("tags", "group", "docs", "cache", "export_as", "schema", "treat_null_values_as_zero")
	f.flag(config.get("enabled"))
	for _, meta := range []*node{outer.find("meta"), outer.find("config", "meta"), f.get("meta"), config.get("meta")} {
		readMeta(&info.Meta, meta)
	}
	config.done()
	return info
}

// name returns a name that requests can spell.
func (r *report) name(n *node) string {
	name := r.word(n)
	isOdd := func(c rune) bool { return c != '_' && !unicode.In(c, unicode.Letter, unicode.Digit, unicode.Mark) }
	if strings.ContainsFunc(name, isOdd) || strings.Contains(name, "__") || strings.HasSuffix(name, "_") {
		r.problems.Addf(n.place(), "%s cannot be a name; use letters and digits, with single underscores between them",
			quote(name))
	}
	return name
}

// readMeta refuses nothing, since meta is shared with every other tool that reads the project.
func readMeta(meta *model.Meta, n *node) {
	meta.Format = cmp.Or(strings.ToLower(n.find("format").String()), meta.Format)
	meta.Currency = cmp.Or(n.find("currency").String(), meta.Currency)
	meta.Caveat = cmp.Or(strings.TrimSpace(n.find("caveat").String()), meta.Caveat)
	meta.Synonyms = append(meta.Synonyms, words(n.find("synonyms"))...)
	for _, values := range []*node{n.find("synonyms"), n.find("value_synonyms")} {
		if !values.is(mapping) {
			continue
		}
		if meta.ValueSynonyms == nil {
			meta.ValueSynonyms = map[string][]string{}
		}
		for _, value := range values.children {
			meta.ValueSynonyms[value.key] = append(meta.ValueSynonyms[value.key], words(value)...)
		}
	}
}

func words(n *node) []string {
	var words []string
	for _, item := range n.items() {
		if item.is(scalar) {
			words = append(words, item.text)
		}
	}
	return words
}

// withDocs replaces each doc() call by its block. One from a package, which we do not read, leaves nothing.
func (l *loader) withDocs(at problem.Place, text string) string {
	if !strings.Contains(text, "doc(") {
		return text
	}
	if l.docs == nil {
		l.docs = map[string]string{}
		for _, file := range l.markdown {
			content, err := plaintext.ReadFile(file, maxFileBytes)
			l.problems.Add(problem.Place{}, err)
			for _, block := range docBlock().FindAllStringSubmatch(string(content), -1) {
				l.docs[block[1]] = strings.TrimSpace(block[2])
			}
		}
	}
	block := func(call string) string { return l.docs[docCall().FindStringSubmatch(call)[1]] }
	before := l.docBytes
	for _, call := range docCall().FindAllString(text, -1) {
		l.docBytes += len(block(call))
	}
	if l.docBytes <= maxFileBytes {
		return docCall().ReplaceAllStringFunc(text, block)
	}
	if before <= maxFileBytes { // once is enough, and no exclusion drops it
		l.problems.Addf(at, "doc() calls add more than the limit of %d MB to the project's descriptions; shorten their blocks", maxFileBytes>>20)
	}
	return ""
}

// addFilters adds the conditions of a string, a list, or a manifest's where_filters. A manifest
// may give a condition both to a metric and to its measure, so repeats are left out.
func (r *report) addFilters(filters []model.Filter, n *node) []model.Filter {
	if n.find("where_filters") != nil {
		f := r.open(n, "a filter")
		n = f.get("where_filters")
		f.done()
	}
	filters = slices.Clip(filters)
	seen := map[string]bool{"": true}
	for _, filter := range filters {
		seen[filter.SQL] = true
	}
	for _, item := range n.items() {
		if item.find("where_sql_template") != nil {
			f := r.open(item, "a filter")
			item = f.get("where_sql_template")
			f.done()
		}
		if sql := r.text(item); !seen[sql] {
			seen[sql] = true
			filters = append(filters, model.Filter{SQL: sql, At: item.place()})
		}
	}
	return filters
}
