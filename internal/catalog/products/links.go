package products

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/problem"
)

// maxLinkLength is what browsers and chat hosts reliably open.
const maxLinkLength = 2000

// link returns the address if a buyer can safely open it, and else "".
func link(address string) string {
	if address == "" {
		return ""
	}
	page, err := url.Parse(strings.ReplaceAll(address, " ", "%20"))
	if err != nil || page.Scheme != "http" && page.Scheme != "https" || page.Host == "" || page.User != nil {
		return ""
	}
	if address = page.String(); len(address) > maxLinkLength || strings.ContainsAny(page.Host, `<>"`) {
		return ""
	}
	return unsafeInLink.Replace(address)
}

// unsafeInLink escapes what url.URL leaves as written in a query.
var unsafeInLink = strings.NewReplacer(`"`, "%22", "<", "%3C", ">", "%3E")

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{[^{}]*\}`) })

// pattern returns the addresses that a setting such as "https://shop.example.com/p/{sku}" gives. A name
// in braces is sku or a header. A row that leaves one of them empty has no address.
func (r *reader) pattern(key, text string) func(row int, sku string) string {
	columns := map[string]column{}
	for _, name := range placeholder().FindAllString(text, -1) {
		header := headerKey(strings.Trim(name, "{}"))
		index := slices.IndexFunc(r.headers, func(h string) bool { return h == header || header == "handle" && h == "url handle" })
		switch {
		case header == SKU:
		case index >= 0:
			columns[name] = r.text(index)
		default:
			r.problems.Addf(r.config.File.At("catalog", key), "%s has %s, and the product file has no such column; %s",
				key, name, problem.Suggest(header, append([]string{SKU}, r.sheet.Header...)))
		}
	}
	return func(row int, sku string) string {
		isWhole := true
		address := placeholder().ReplaceAllStringFunc(text, func(name string) string {
			value := escape(sku)
			if cell := columns[name]; cell != nil { // it may hold a path, as Magento's images do
				value = strings.ReplaceAll(escape(strings.TrimPrefix(cell(row), "/")), "%2F", "/")
			}
			isWhole = isWhole && value != ""
			return value
		})
		if !isWhole {
			return ""
		}
		return link(address)
	}
}

// escape writes text so that it stays one value, in a path or in a query.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// addLinks gives a page and an image, by the patterns in cairn.toml, to the products whose rows have none.
func (r *reader) addLinks() {
	for _, p := range []struct{ field, key, text string }{
		{URL, "url_pattern", r.config.Catalog.URLPattern}, {Image, "image_pattern", r.config.Catalog.ImagePattern},
	} {
		if p.text == "" {
			continue
		}
		address := r.pattern(p.key, p.text)
		fill := func(row *Row) {
			if row.Cells.Get(p.field) == "" {
				row.put(p.field, "", address(row.source, cmp.Or(row.SKU, row.Handle)))
			}
		}
		for _, product := range r.file.Rows {
			fill(product)
			for _, variant := range product.Variants {
				if p.field == Image { // a variant is sold on its product's page
					fill(variant)
				}
			}
		}
	}
}
