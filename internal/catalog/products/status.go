package products

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// A status column says whether a product is published, under any name but visibility. One that is
// not understood stops the file, since to ignore it would publish drafts.
var (
	// shownWords and hiddenWords mean the same as a value, and as the header of a flag.
	shownWords = newVocabulary(`published publish active enabled enable visible online live public listed released
		approved veröffentlicht aktiv aktiviert sichtbar freigegeben publié actif activé en_ligne publicado activo ativo
		visível pubblicato attivo visibile gepubliceerd actief zichtbaar opublikowano aktywny publicerad udgivet
		publisert julkaistu опубликован активен 公開 公開済み 已发布`)
	hiddenWords = newVocabulary(`draft unpublished inactive disabled hidden hide invisible offline private archived
		archive deleted trash pending unlisted unreleased internal confidential embargoed staging future scheduled
		discontinued obsolete retired not_published not_visible not_active
		entwurf inaktiv deaktiviert versteckt verborgen unsichtbar privat archiviert gelöscht intern gesperrt
		brouillon inactif masqué caché privé archivé borrador inactivo oculto privado archivado rascunho inativo
		bozza nascosto privato inactief szkic черновик 下書き 非公開 草稿`)
	statusWords = newVocabulary(`status state stage lifecycle visibility visiblity publication statut état estado stato
		sichtbarkeit visibilité visibilidad visibilità visibilidade zichtbaarheid widoczność freigabe статус 状态 ステータス`)
	// hintWords suggest a status column, and do not tell what its values mean.
	hintWords = newVocabulary(`show shown display displayed web website sellable salable saleable sell sold_online
		for_sale launch launched embargo release unpublish publishing exclude excluded blocked suppress suppressed
		restricted ready secret anzeigen afficher mostrar`)
	// otherStatus names what else has a status.
	otherStatus = newVocabulary(`stock inventory tax availability shipping delivery rohs reach sync lagerstatus
		steuerstatus lieferstatus solid origin`)
	headerFillers = newVocabulary(`is product item post article listing in on the to catalog catalogue store shop site
		flag im katalog ist dans le en el catálogo nel catalogo no`)
	timeWords = newVocabulary(`at date from until since time`)
	// wooKinds and wooPlaces are values that WooCommerce does not translate.
	wooKinds  = newVocabulary(`simple variable variation grouped external`)
	wooPlaces = newVocabulary(`visible catalog search`)
)

// maxStatusValues is how many distinct values of a column are looked at. With more, it holds no plain status.
const maxStatusValues = 30

// statusColumn is a column that might say whether a product is published.
type statusColumn struct {
	index int
	// isNamed says that its header, and not only its values, marks it as a status.
	isNamed bool
	// published holds each value, in lower case, whose meaning is known. Unknown lists the others.
	published map[string]bool
	unknown   []string
}

// statusColumns finds the status columns among those that are not known to hold something else.
func (r *reader) statusColumns(skip func(index int) bool) (columns []statusColumn) {
	for i, header := range r.sheet.Header {
		if skip(i) {
			continue
		}
		_, isSpec := parseTarget(header)
		if c, ok := inferStatus(header, r.distinctValues(i), isSpec); ok {
			c.index = i
			columns = append(columns, c)
		}
	}
	return columns
}

func (r *reader) distinctValues(index int) []string {
	text, seen := r.text(index), map[string]bool{}
	for row := 0; row < len(r.sheet.Rows) && len(seen) <= maxStatusValues; row++ {
		seen[strings.ToLower(text(row))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

// inferStatus reads a column by its header and its values, and reports whether it might be a status.
// A spec, such as "spec:Status LED", is one only when it is understood.
func inferStatus(header string, values []string, isSpec bool) (c statusColumn, ok bool) {
	if isSpec {
		header = header[strings.IndexAny(header, ":.")+1:]
	}
	words := wordsOf(header)
	core := slices.DeleteFunc(slices.Clone(words), headerFillers.has)
	name := strings.Join(core, "_")
	isNegated := len(words) > 0 && words[0] == "no"
	shows, hides := shownWords.has(name) && !isNegated, hiddenWords.has(name) && !isNegated
	isStatus := slices.ContainsFunc(core, func(w string) bool { return statusWords.has(w) || strings.HasSuffix(w, "status") }) &&
		!otherStatus.hasAny(core)

	c.published, c.isNamed = map[string]bool{}, shows || hides || isStatus
	onlyFlags, namesHidden := true, false
	for _, value := range values {
		flag, isFlag := parseFlag(value)
		isDraftCode := value == "-1" || value == "'-1" || value == "-1.0"
		onlyFlags = onlyFlags && (isFlag || isDraftCode || value == "")
		switch {
		case isFlag && (shows || hides):
			c.published[value] = flag == shows
		case isDraftCode && shows, value == "" && hides:
			c.published[value] = hides
		case hiddenWords.hasPhrase(value):
			c.published[value], namesHidden = false, true
		case shownWords.hasPhrase(value), wooPlaces.has(value), inStockWords.hasPhrase(value), soldOutWords.hasPhrase(value):
			c.published[value] = true
		default:
			c.unknown = append(c.unknown, value)
		}
	}
	isUnderstood := c.unknown == nil || len(c.unknown) == 1 && c.unknown[0] == ""
	if isSpec {
		return c, isUnderstood && (isStatus && namesHidden || name == "published" || slices.Contains(values, "draft"))
	}
	hints := shownWords.hasAny(core) || hiddenWords.hasAny(core) || hintWords.hasAny(core) || hintWords.has(name)
	isForeign := strings.ContainsFunc(header, func(r rune) bool { return unicode.IsLetter(r) && !unicode.Is(unicode.Latin, r) })
	hasValues := slices.ContainsFunc(values, func(value string) bool { return value != "" })
	return c, c.isNamed || namesHidden && len(values) <= maxStatusValues ||
		hasValues && (hints && timeWords.hasAny(words) ||
			onlyFlags && (hints || isForeign || slices.Contains(values, "-1")))
}

// readStatus returns a test of whether a row's status columns let it be published.
// In a file with a visibility column, a value that is not understood leaves the row to that column.
func (r *reader) readStatus(m *mapping, hasStatus bool) func(row int) bool {
	var tests []func(row int) bool
	configured := map[int]bool{}
	for _, header := range slices.Sorted(maps.Keys(r.config.Catalog.PublishedWhen)) {
		index := slices.Index(r.headers, headerKey(header))
		if index < 0 {
			r.problems.Addf(r.config.File.At("catalog", "published_when", header),
				"the product file has no column %q; %s",
				header, problem.Suggest(header, r.sheet.Header))
			continue
		}
		configured[index] = true
		text, wanted := r.text(index), lowered(r.config.Catalog.PublishedWhen[header])
		if !slices.Contains(wanted, "*") {
			tests = append(tests, func(row int) bool {
				return slices.Contains(wanted, headerKey(text(row))) || text(row) == "" && m.isVariant(row)
			})
		}
	}
	// A shop's export has many flags of its own, such as Magento's map_enabled, that hide nothing.
	columns := r.statusColumns(func(i int) bool { return hasStatus || configured[i] || r.used[i] && !m.served[i] })
	hasOwn := hasStatus || m.visibility != nil
	for _, c := range columns {
		text := r.text(c.index)
		if !c.isNamed && (hasOwn || r.used[c.index] && !m.specs[c.index]) {
			continue
		}
		tests = append(tests, func(row int) bool {
			published, isKnown := c.published[strings.ToLower(text(row))]
			return published || !isKnown
		})
		if !hasOwn {
			r.requireKnown(c, m)
		}
	}
	if !hasOwn && r.format() == nil && m.variantOf == nil {
		r.checkTranslatedExport(len(configured) > 0 || slices.ContainsFunc(columns, func(c statusColumn) bool { return c.published["1"] }))
	}
	return func(row int) bool {
		return !slices.ContainsFunc(tests, func(test func(int) bool) bool { return !test(row) })
	}
}

// requireKnown reports the first row whose status is not understood. A variant may leave it to its product.
func (r *reader) requireKnown(c statusColumn, m *mapping) {
	text, header := r.text(c.index), plaintext.Value(r.sheet.Header[c.index])
	for row := range r.sheet.Rows {
		value := strings.ToLower(text(row))
		if _, isKnown := c.published[value]; isKnown || value == "" && m.isVariant(row) {
			continue
		}
		r.file.Unclear = append(r.file.Unclear, Unclear{r.sheet.Header[c.index], r.distinctValues(c.index)})
		r.problems.Addf(r.at(row), `the column %q may say which products are published, and Cairn cannot tell what %q means; `+
			`in cairn.toml, under [catalog.published_when], write %[1]q = ["..."] with the values that may be shown, `+
			`or %[1]q = ["*"] if the column means something else`, header, plaintext.Cut(text(row), 60))
		return
	}
}

// checkTranslatedExport refuses a WooCommerce export with translated headers, unless it reads safely as a plain
// table. A variation does not, since it is marked as published even when its product is private.
func (r *reader) checkTranslatedExport(hasPublished bool) {
	var hasKinds, hasVariations, hasCodes bool
	for i := range r.headers {
		values := slices.DeleteFunc(r.distinctValues(i), func(value string) bool { return value == "" })
		all := func(is func(string) bool) bool {
			return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return !is(value) })
		}
		if all(func(value string) bool { return wooKinds.hasAny(wordsOf(value)) }) {
			hasKinds = true
			hasVariations = hasVariations || slices.ContainsFunc(values, func(v string) bool { return strings.Contains(v, "variation") })
		}
		hasCodes = hasCodes || !r.used[i] && all(func(v string) bool { return v == "1" || v == "0" || v == "-1" })
	}
	const fix = "set the language of your WordPress profile to English, and export again"
	switch {
	case hasVariations:
		r.problems.Addf(r.atHeader(), "looks like a WooCommerce export with translated headers, in which Cairn cannot tell "+
			"whose variations are whose; %s", fix)
	case hasKinds && hasCodes && !hasPublished:
		r.problems.Addf(r.atHeader(), "looks like a WooCommerce export with translated headers, in which Cairn cannot tell "+
			`drafts; %s, or name its Published column under [catalog.published_when], as in "Publicat" = ["1"]`, fix)
	}
}
