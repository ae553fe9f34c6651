package products

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"cairn/internal/plaintext"
)

// wooCommerce reads WooCommerce's product export: a row for each product, and one for each variation.
type wooCommerce struct {
	*reader
	native *mapping

	id, kind, sku, name, published, catalogVisibility, parent column
	summary, description, categories, tags, brands, inStock   column
	regularPrice, salePrice, saleStart, saleEnd, images, page column
	attributes                                                []attribute
	measures                                                  []mapped
}

type attribute struct{ name, values, visible column }

func (r *reader) readWooCommerce() {
	r.file.Format = "a WooCommerce export"
	w := &wooCommerce{
		reader: r, id: r.coded("id"), kind: r.exported("type"), sku: r.exported("sku"), name: r.exported("name"), parent: r.exported("parent"),
		published: r.coded("published"), catalogVisibility: r.exported("visibility in catalog",
			"visibility in catalogue"),
		summary: r.exported("short description"), description: r.exported("description"), inStock: r.coded("in stock?"),
		categories: r.exported("categories"), tags: r.exported("tags"), brands: r.exported("brands"),
		regularPrice: r.price(r.take("regular price")), salePrice: r.price(r.take("sale price")),
		images: r.exported("images"), page: r.exported("external url"),
		saleStart: r.exported("date sale price starts"), saleEnd: r.exported("date sale price ends"),
	}
	for n := 1; r.has(fmt.Sprintf("attribute %d name", n)); n++ {
		prefix := fmt.Sprintf("attribute %d ", n)
		w.attributes = append(w.attributes, attribute{r.exported(prefix + "name"), r.exported(prefix + "value(s)"),
			r.coded(prefix + "visible")})
	}
	for i, header := range r.headers {
		if measure, _, hasUnit := strings.Cut(header, " ("); hasUnit &&
			slices.Contains([]string{"weight", "length", "width", "height"}, measure) {
			w.measures = append(w.measures, mapped{target{field: specField(plaintext.Line(r.sheet.Header[i]))},
				r.exported(header)})
		}
	}
	w.native = r.mapping(r.has("published"))
	w.readRows()
}

func (w *wooCommerce) readRows() {
	var variations []int
	parents := map[string][]*Row{}
	for row := range w.sheet.Rows {
		if strings.Contains(strings.ToLower(w.kind(row)), "variation") || w.kind(row) == "" && w.parent(row) != "" {
			variations = append(variations, row)
			continue
		}
		product := w.readRow(row)
		w.native.keep(product, row, w.isPublished(row))
		for _, key := range []string{w.sku(row), "id:" + w.id(row)} {
			parents[key] = append(parents[key], product)
		}
	}
	for _, row := range variations {
		found := parents[w.parent(row)]
		if w.parent(row) == "" || len(found) != 1 {
			w.problems.Addf(w.at(row), "the parent %q is not exactly one product of this file; export variations together with their products", plaintext.Value(w.parent(row)))
			continue
		}
		variant := w.readRow(row)
		if !w.isPublished(row) || !w.native.isPublished(row) {
			variant.Visibility = Internal
		}
		found[0].adopt(variant)
	}
}

func (w *wooCommerce) isPublished(row int) bool {
	return (w.published(row) == "1" || !w.has("published")) &&
		slices.Contains([]string{"", "visible", "catalog", "search"}, strings.ToLower(w.catalogVisibility(row)))
}

func (w *wooCommerce) readRow(row int) *Row {
	product := w.newRow(w.sku(row), "id:"+w.id(row))
	if w.id(row) == "" {
		product.Handle = cmp.Or(w.name(row), w.sku(row), "product")
	}
	product.put(Name, "", plaintext.Line(html.UnescapeString(w.name(row))))
	product.put(Description, "", htmlText(strings.TrimSpace(strings.ReplaceAll(w.summary(row)+" "+w.description(row),
		`\n`, " "))))
	product.put(Category, "", commaList(w.categories(row)))
	product.put(Price, "", w.priceNow(row))
	if stock := w.inStock(row); stock != "" { // the third value is backorder
		product.put(InStock, "", strconv.FormatBool(stock == "1"))
	}
	image, _, _ := strings.Cut(w.images(row), ",")
	product.put(Image, "", link(image))
	product.put(URL, "", link(w.page(row)))
	product.put(Spec+"Tags", "", commaList(w.tags(row)))
	product.put(Spec+"Brand", "", commaList(w.brands(row)))
	for _, measure := range w.measures {
		product.put(measure.field, "", measure.text(row))
	}
	for _, a := range w.attributes {
		var visibility string
		if a.visible(row) != "" && a.visible(row) != "1" && w.parent(row) == "" { // a variation's own are what a buyer chooses by
			visibility = Internal
		}
		if a.name(row) != "" {
			product.put(specField(a.name(row)), visibility, commaList(a.values(row)))
		}
	}
	w.native.fill(product, row)
	return product
}

// commaList reads WooCommerce's lists, in which a backslash guards a comma.
func commaList(text string) string {
	items := strings.Split(strings.ReplaceAll(plaintext.Clean(html.UnescapeString(text)), `\,`, Separator), ",")
	for i := range items {
		items[i] = strings.ReplaceAll(items[i], Separator, ",")
	}
	return list(items)
}

// priceNow is the sale price between the sale's dates, and else the regular one.
func (w *wooCommerce) priceNow(row int) string {
	if w.salePrice(row) != "" && w.isOnSale(row, w.saleStart(row), w.saleEnd(row)) {
		return w.salePrice(row)
	}
	return w.regularPrice(row)
}
