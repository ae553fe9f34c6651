package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/tool"
)

const (
	defaultLimit = 10
	// maxExcerptLength and maxListedVariants keep a page short. A product's spec has the rest.
	maxExcerptLength  = 160
	maxListedVariants = 10
)

var searchSpec = tool.Spec{
	Name: "search_products", Title: "Search products",
	Description: "Finds products by part number or by words, and by filters on their fields and specs. " +
		"Gives a page of products, the total, and facets: the names that can be filtered on, with their values or ranges among the matches.",
}

type searchRequest struct {
	Query   string         `json:"query,omitempty" maxLength:"300" doc:"Words, a model number, or all or part of a SKU. It may limit the price, as in \"helmet under 60\". Without it, every product matches."`
	Filters map[string]any `json:"filters,omitempty" maxItems:"20" doc:"Field or spec name to condition; all must hold. A condition is a value, a list (any of), null (missing), or an object with gt, gte, lt, lte, contains or not. Example: {\"in_stock\": true, \"price\": {\"lte\": 200}}"`
	OrderBy []string       `json:"order_by,omitempty" maxItems:"3" maxLength:"300" doc:"Field or spec names; \"-price\" descends. The default is the best match first."`
	Limit   int            `json:"limit,omitzero" min:"1" max:"50" doc:"Products on a page; 10 by default."`
	Cursor  string         `json:"cursor,omitempty" maxLength:"700" doc:"The next_cursor of the page before, with the same query, filters and order_by."`
}

type searchReply struct {
	searchPage
	encoded
}

type searchPage struct {
	Products     []listing        `json:"products"`
	Total        int              `json:"total"`
	Facets       map[string]facet `json:"facets"`
	NextCursor   *string          `json:"next_cursor"`
	QueryFilters map[string]any   `json:"query_filters,omitempty" doc:"The filters that words of the query were read as."`
	Notes        []string         `json:"notes,omitempty"`
}

// listing is a product on a page. Its price and stock are those of the variants that pass the filters.
type listing struct {
	summary
	Description  string            `json:"description,omitempty"`
	IPRating     string            `json:"ip_rating,omitempty"`
	Protocols    []string          `json:"protocols,omitempty"`
	Specs        map[string]string `json:"specs,omitempty" doc:"Only those that the search filters or orders by."`
	VariantCount int               `json:"variant_count,omitzero" doc:"The variants that pass the filters."`
	VariantSKUs  []string          `json:"variant_skus,omitempty" doc:"The first ten of them."`
	BestVariant  string            `json:"best_variant,omitempty" doc:"The SKU of the variant that best matches the query."`
	MissingWords []string          `json:"missing_words,omitempty" doc:"The words of the query that this product lacks."`
}

// Summary gives the audit log the size of the page.
func (r *searchReply) Summary() tool.Summary { return tool.Summary{Rows: len(r.Products)} }

func (c *Catalog) search(v *view, r searchRequest) (*searchReply, error) {
	r.Query = plaintext.Line(r.Query)
	f, problems := v.fieldsBeside(r.Query != ""), problem.List{}
	selections := f.selections(r.Filters, &problems)
	keys := f.sortKeys(r.OrderBy, &problems)
	reply, words := &searchReply{}, r.Query
	if phrase := v.pricePhraseIn(r.Query); phrase != nil {
		reply.QueryFilters, words = map[string]any{products.Price: phrase.condition}, phrase.rest
		selections = append(selections, f.selections(reply.QueryFilters, &problems)...)
		reply.Notes = append(reply.Notes, phrase.note())
	}
	if len(problems) > 0 {
		return nil, problems
	}
	passing := passingAll(selections)
	found := v.find(words, passing)
	matches := v.matches(found.Hits, passing)
	var named []*column
	for _, s := range selections {
		named = append(named, s.column)
	}
	for k, key := range keys {
		named = append(named, key.column)
		for i := range matches {
			matches[i].keys[k] = key.rank(v, matches[i].product, passing)
		}
	}
	reply.Total = len(matches)
	var omitted []string
	reply.Facets, omitted = f.facets(v, matches, passing)
	if omitted != nil {
		reply.Notes = append(reply.Notes, "These specs can be filtered on too: "+problem.Few(omitted, 50)+".")
	}
	if len(reply.Facets[products.Currency].Values) > 1 {
		reply.Notes = append(reply.Notes, "Prices are in several currencies, and are compared without conversion.")
	}
	if len(matches) == 0 {
		reply.Notes = append(reply.Notes, v.relaxations(words, found.Hits, selections)...)
	}

	matches, err := r.remaining(v, matches)
	if err != nil {
		return nil, err
	}
	page := firstMatches(matches, cmp.Or(r.Limit, defaultLimit))
	reply.Products = make([]listing, len(page))
	for i, m := range page {
		reply.Products[i] = v.listing(found.Hits[m.hit], passing, named)
		reply.Products[i].MissingWords = found.Missing(found.Hits[m.hit])
	}
	reply.Notes = append(wordNotes(found, reply.Products), reply.Notes...)
	return reply, c.fitPage(reply, r, len(matches))
}

// fitPage encodes the reply, with a shorter page if need be, and a cursor to the rest.
func (c *Catalog) fitPage(reply *searchReply, r searchRequest, remaining int) error {
	notes := slices.Clip(reply.Notes)
	for {
		shown := len(reply.Products)
		if shown < remaining {
			reply.NextCursor = new(r.cursor(reply.Products[shown-1].SKU))
		}
		err := reply.encode(&reply.searchPage)
		if err != nil || len(reply.text) <= c.config.Limits.ReplyBytes || shown <= 1 {
			return err
		}
		reply.Products = reply.Products[:shown/2]
		reply.Notes = append(notes, fmt.Sprintf("The page was cut to %d products to keep the reply short; next_cursor leads to the rest.", shown/2))
	}
}

// fieldsBeside returns the index of fields. The first search by words builds both indexes at once.
func (v *view) fieldsBeside(words bool) *fields {
	if words {
		v.startWords.Do(func() { go v.words() })
	}
	return v.fields()
}

// find returns what a query matches, which for an empty one is every product.
func (v *view) find(query string, passing bitset) search.Result {
	if query != "" {
		return v.words().Find(query, func(product, variant int32) bool {
			if variant >= 0 {
				return passing.has(v.firstOffer[product] + variant)
			}
			return v.passes(product, passing)
		})
	}
	all := make([]search.Hit, len(v.products))
	for i := range all {
		all[i] = search.Hit{Product: int32(i), Variant: -1}
	}
	return search.Result{Hits: all}
}

// matches keeps the hits that have a passing offer.
func (v *view) matches(hits []search.Hit, passing bitset) []match {
	matches := make([]match, 0, len(hits))
	for i, hit := range hits {
		if v.passes(hit.Product, passing) {
			matches = append(matches, match{product: hit.Product, score: hit.Score, hit: int32(i)})
		}
	}
	return matches
}

func (v *view) passes(product int32, passing bitset) bool {
	for offer := v.firstOffer[product]; offer < v.firstOffer[product+1]; offer++ {
		if passing.has(offer) {
			return true
		}
	}
	return false
}

func (v *view) listing(hit search.Hit, passing bitset, named []*column) listing {
	p := &v.products[hit.Product]
	l := listing{
		summary:     v.summarise(p, passing),
		Description: plaintext.Cut(p.cells.Get(products.Description), maxExcerptLength),
		IPRating:    shown(p.cells.Get(products.IPRating)),
		Protocols:   shownItems(p.cells.Get(products.Protocols)),
	}
	cells := p.cells
	for variant := range v.passingVariants(p, passing) {
		l.VariantCount++
		if l.VariantCount == 1 {
			cells = variant.cells
		}
		if l.VariantCount <= maxListedVariants {
			l.VariantSKUs = append(l.VariantSKUs, variant.sku)
		}
	}
	if hit.Variant >= 0 {
		best := v.offers[v.firstOffer[hit.Product]+hit.Variant]
		l.BestVariant, cells = best.sku, best.cells
	}
	for _, c := range named {
		if name, isSpec := strings.CutPrefix(c.field, products.Spec); isSpec && cells.Get(c.field) != "" {
			if l.Specs == nil {
				l.Specs = map[string]string{}
			}
			l.Specs[name] = shown(cells.Get(c.field))
		}
	}
	return l
}
