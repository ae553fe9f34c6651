package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func (b *bench) runSearch() {
	for _, count := range sizes(b.products) {
		random := rand.New(rand.NewPCG(b.seed, 0))
		items := generateProducts(random, count)
		p := b.catalogWorkspace(productsCSV(items))
		b.search(p, items, random)
		b.lookups(p, items, random)
	}
}

// catalogWorkspace serves a product file to the public.
func (b *bench) catalogWorkspace(products string) workspace {
	p := b.newWorkspace(b.folder())
	write(p.dir, "products.csv", products)
	write(p.dir, "roles.toml", "[roles.public]\n")
	write(p.dir, "cairn.toml", "[catalog]\nproducts = 'products.csv'\n[http]\nanonymous_role = 'public'\n"+noRateLimit)
	return p
}

// searcher sends one query, and returns the products found.
type searcher func(kind queryKind, wanted item) ([]item, time.Duration)

func cairnSearcher(send func(message string) reply) searcher {
	return func(kind queryKind, wanted item) ([]item, time.Duration) {
		filters := "{}"
		if kind.filtered {
			filters = fmt.Sprintf(`{"in_stock":%t,"price":{"lte":%.2f}}`, wanted.InStock, wanted.Price)
		}
		r := send(toolCall("search_products", fmt.Sprintf(`{"query":%q,"filters":%s}`, kind.text(wanted), filters)))
		return content[struct{ Products []item }](r).Products, r.took
	}
}

const facetNames = `["category","price","in_stock","Brand","Material","Colour","Length"]`

// meilisearchSearcher asks for the facets that Cairn always gives, or for none.
func meilisearchSearcher(s *site, facets string) searcher {
	return func(kind queryKind, wanted item) ([]item, time.Duration) {
		var filter string
		if kind.filtered {
			filter = fmt.Sprintf("in_stock = %t AND price <= %.2f", wanted.InStock, wanted.Price)
		}
		r := must(s.fetch("POST", "/indexes/products/search", "", fmt.Sprintf(`{"q":%q,"filter":%q,"limit":10,"facets":%s}`, kind.text(wanted), filter, facets)))
		var found struct{ Hits []item }
		check(json.Unmarshal(r.text, &found))
		return found.Hits, r.took
	}
}

// meilisearch starts one, and returns when it has indexed the documents, each of which has the key.
func (b *bench) meilisearch(settings, key string, documents []byte) *site {
	s := b.listen(func(address string) *exec.Cmd {
		command := exec.Command(filepath.Join(b.peers, "bin", "meilisearch"), "--no-analytics", "--log-level", "ERROR", "--http-addr", address)
		command.Dir = b.folder()
		return command
	})
	must(s.fetch("PATCH", "/indexes/products/settings", "", settings))
	must(s.fetch("POST", "/indexes/products/documents?primaryKey="+key, "", string(documents)))
	for ; ; time.Sleep(20 * time.Millisecond) {
		var task struct{ Status string }
		r := must(s.fetch("GET", "/tasks/1", "", ""))
		check(json.Unmarshal(r.text, &task))
		switch task.Status {
		case "succeeded":
			return s
		case "failed":
			s.stop()
			check(fmt.Errorf("indexing failed: %s", r.text))
		}
	}
}

// score is how one server did on some queries.
type score struct {
	took  times
	found int
}

func (s score) cells() []string {
	return []string{ms(s.took.median()), fmt.Sprintf("%d%%", 100*s.found/len(s.took))}
}

func (b *bench) search(p workspace, items []item, random *rand.Rand) {
	cairn := b.connect(p.command("serve"))
	defer cairn.stop()
	overStdio := cairnSearcher(cairn.send)
	overStdio(queryKinds[0], items[0])
	ready := time.Since(cairn.began)
	meilisearch := b.meilisearch(`{"searchableAttributes":["sku","name","category","Brand","Material","Colour","description"],`+
		`"filterableAttributes":`+facetNames+`,"faceting":{"maxValuesPerFacet":8}}`, "id", must(json.Marshal(items)))
	defer meilisearch.stop()
	indexed := time.Since(meilisearch.began)
	site := b.listen(func(address string) *exec.Cmd { return p.command("serve", "--http", address) })
	defer site.stop()
	overHTTP := cairnSearcher(func(message string) reply { return must(site.fetch("POST", "/mcp", "", message)) })
	overHTTP(queryKinds[0], items[0])
	meilisearch.settle()

	searchers := []searcher{overStdio, overHTTP, meilisearchSearcher(meilisearch, facetNames), meilisearchSearcher(meilisearch, "null")}
	t := newTable(fmt.Sprintf("%d products: p50, and how often the wanted product is in the top 3", len(items)),
		"", "Cairn, stdio", "top 3", "Cairn, HTTP", "top 3", "Meilisearch", "top 3", "without facets", "top 3")
	totals, last := make([]score, len(searchers)), []string{"all"}
	for _, kind := range queryKinds {
		wanted, row := make([]item, 3*b.requests), []string{kind.name}
		for i := range wanted {
			wanted[i] = items[random.IntN(len(items))]
		}
		for i, find := range searchers {
			s := try(find, kind, wanted)
			row = append(row, s.cells()...)
			totals[i] = score{append(totals[i].took, s.took...), totals[i].found + s.found}
		}
		t.add(row...)
	}
	for _, total := range totals {
		last = append(last, total.cells()...)
	}
	t.add(last...)
	t.print()

	t = newTable(fmt.Sprintf("%d products: against Meilisearch", len(items)), "", "Cairn", "Meilisearch", "ratio", "target")
	for i, transport := range []string{"stdio", "HTTP"} {
		for j, facets := range []string{"with", "without"} {
			ours, theirs := totals[i].took.median(), totals[2+j].took.median()
			t.add(fmt.Sprintf("p50 over %s, Meilisearch %s facets", transport, facets), ms(ours), ms(theirs), factor(ratio(ours, theirs)), atMost(0.5, ratio(ours, theirs)))
		}
	}
	t.add("in the top 3", fmt.Sprint(totals[0].found), fmt.Sprint(totals[2].found), "", target("as often", totals[0].found >= totals[2].found))
	t.add("exec to first search", ms(ready), ms(indexed), "", target("< 5 s", ready < 5*time.Second))
	t.add("peak memory", mb(cairn.peakMB()), mb(meilisearch.peakMB()), "", target("< 500 MB", cairn.peakMB() < 500))
	t.print()
}

func try(find searcher, kind queryKind, wanted []item) (s score) {
	for _, want := range wanted {
		found, took := find(kind, want)
		s.took = append(s.took, took)
		if slices.ContainsFunc(found[:min(3, len(found))], func(p item) bool {
			return p.SKU == want.SKU || kind.broad && strings.Contains(p.Name, want.kind)
		}) {
			s.found++
		}
	}
	return s
}

// lookups adds the example's metrics to the catalog, since cannot_answer is the tool that does nothing.
func (b *bench) lookups(catalog workspace, items []item, random *rand.Rand) {
	p := b.newWorkspace(b.folder())
	check(os.CopyFS(p.dir, os.DirFS("examples/minimal")))
	write(p.dir, "cairn.toml", p.settings()+fmt.Sprintf("\n[catalog]\nproducts = %q\n", filepath.Join(catalog.dir, "products.csv"))+noRateLimit)
	cairn := b.connect(p.serve(analyst))
	defer cairn.stop()
	cairn.settle()
	var lookup, empty times
	for range 30 * b.requests {
		want := items[random.IntN(len(items))]
		r := cairn.call("get_product_spec", fmt.Sprintf(`{"sku":%q}`, want.SKU))
		if content[item](r).Name != want.Name {
			check(fmt.Errorf("the lookup of %s gave %s", want.SKU, r.text))
		}
		lookup = append(lookup, r.took)
		r = cairn.call("cannot_answer", `{"reason":"none"}`)
		if !strings.Contains(string(r.text), `"structuredContent"`) {
			check(fmt.Errorf("cannot_answer gave %s", r.text))
		}
		empty = append(empty, r.took)
	}
	t := newTable(fmt.Sprintf("%d products: a lookup", len(items)), "get_product_spec", "cannot_answer", "ratio", "target")
	slower := ratio(lookup.median(), empty.median())
	t.add(ms(lookup.median()), ms(empty.median()), factor(slower), atMost(1.5, slower))
	t.print()
}
