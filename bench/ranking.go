package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// labelledSet is a catalog, as the rows of a native product file, and queries whose right answers are known.
type labelledSet struct {
	name    string
	rows    [][]string
	queries []labelledQuery
}

type labelledQuery struct {
	text string
	skus []string
}

// readLabelledSet reads products.csv, and queries.csv with a row of query and sku for each right answer.
func readLabelledSet(dir string) labelledSet {
	rows := func(name string) [][]string {
		return must(csv.NewReader(strings.NewReader(string(must(os.ReadFile(filepath.Join(dir, name)))))).ReadAll())
	}
	set, answers := labelledSet{name: filepath.Base(dir), rows: rows("products.csv")}, map[string][]string{}
	for _, row := range rows("queries.csv")[1:] {
		answers[row[0]] = append(answers[row[0]], row[1])
	}
	for _, text := range slices.Sorted(maps.Keys(answers)) {
		set.queries = append(set.queries, labelledQuery{text, answers[text]})
	}
	return set
}

// ranker returns the SKUs of the first products that a query finds.
type ranker func(query string) []string

func (b *bench) runRanking() {
	sets := []labelledSet{generateListings(rand.New(rand.NewPCG(b.seed, 0)), 5000, 1000)}
	for dir := range strings.FieldsFuncSeq(b.labelled, func(r rune) bool { return r == ',' }) {
		sets = append(sets, readLabelledSet(dir))
	}
	for _, set := range sets {
		b.rank(set)
	}
}

func (b *bench) rank(set labelledSet) {
	var file strings.Builder
	check(csv.NewWriter(&file).WriteAll(set.rows))
	cairn := b.connect(b.catalogWorkspace(file.String()).command("serve"))
	defer cairn.stop()
	var documents []map[string]string
	var texts []string
	for _, row := range set.rows[1:] {
		document, text := map[string]string{}, ""
		for i, header := range set.rows[0] {
			document[strings.TrimPrefix(header, "spec:")] = row[i]
			if header != "sku" && header != "price" {
				text += " " + row[i]
			}
		}
		documents, texts = append(documents, document), append(texts, text)
	}
	meilisearch := b.meilisearch(`{"searchableAttributes":["name","Brand","description"]}`, "sku",
		must(json.Marshal(documents)))
	defer meilisearch.stop()
	skus := func(items []item) (skus []string) {
		for _, p := range items {
			skus = append(skus, p.SKU)
		}
		return skus
	}
	textbook := newBM25(texts)

	t := newTable(fmt.Sprintf("%s: %d queries on %d products", set.name, len(set.queries), len(texts)),
		"", "first", "in the top 3", "nothing found")
	measure := func(name string, find ranker) (first, top3 float64) {
		var none float64
		share := 100 / float64(len(set.queries))
		for _, q := range set.queries {
			found := find(q.text)
			switch place := slices.IndexFunc(found, func(sku string) bool { return slices.Contains(q.skus, sku) }); {
			case len(found) == 0:
				none += share
			case place == 0:
				first, top3 = first+share, top3+share
			case place > 0 && place < 3:
				top3 += share
			}
		}
		t.add(name, fmt.Sprintf("%.1f%%", first), fmt.Sprintf("%.1f%%", top3), fmt.Sprintf("%.1f%%", none))
		return first, top3
	}
	first, top3 := measure("Cairn", func(query string) []string {
		r := cairn.call("search_products", fmt.Sprintf(`{"query":%s,"limit":3}`, must(json.Marshal(query))))
		return skus(content[struct{ Products []item }](r).Products)
	})
	theirFirst, theirTop3 := measure("BM25", func(query string) (found []string) {
		for _, document := range textbook.best(query, 3) {
			found = append(found, documents[document]["sku"])
		}
		return found
	})
	measure("Meilisearch", func(query string) []string {
		request := fmt.Sprintf(`{"q":%s,"limit":3,"attributesToRetrieve":["sku"]}`, must(json.Marshal(query)))
		var found struct{ Hits []item }
		check(json.Unmarshal(must(meilisearch.fetch("POST", "/indexes/products/search", "", request)).text, &found))
		return skus(found.Hits)
	})
	t.add("against BM25", target("3 points more", first >= theirFirst+3), target("as often", top3 >= theirTop3))
	t.print()
}

// bm25 is Okapi BM25 as textbooks give it, with k1 = 1.2 and b = 0.75, over runs of letters and digits.
type bm25 struct {
	// counts holds how often each document has a word.
	counts  map[string]map[int]float64
	lengths []float64
	average float64
}

func plainWords(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func newBM25(texts []string) *bm25 {
	x := &bm25{counts: map[string]map[int]float64{}}
	for document, text := range texts {
		words := plainWords(text)
		for _, word := range words {
			if x.counts[word] == nil {
				x.counts[word] = map[int]float64{}
			}
			x.counts[word][document]++
		}
		x.lengths = append(x.lengths, float64(len(words)))
		x.average += float64(len(words)) / float64(len(texts))
	}
	return x
}

func (x *bm25) best(query string, n int) []int {
	const k1, b = 1.2, 0.75
	scores := map[int]float64{}
	for _, word := range plainWords(query) {
		holders := float64(len(x.counts[word]))
		idf := math.Log(1 + (float64(len(x.lengths))-holders+0.5)/(holders+0.5))
		for document, count := range x.counts[word] {
			scores[document] += idf * count * (k1 + 1) / (count + k1*(1-b+b*x.lengths[document]/x.average))
		}
	}
	best := slices.SortedFunc(maps.Keys(scores), func(i, j int) int { return cmp.Or(cmp.Compare(scores[j], scores[i]), i-j) })
	return best[:min(n, len(best))]
}
