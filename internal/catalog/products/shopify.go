package products

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// shopify reads Shopify's product export, under its older headers or its newer ones. A product is
// all the rows with one handle: the first describes it, and each that has a price or an option is a variant.
type shopify struct {
	*reader
	native *mapping

	handle, title, body, kind, taxonomy, vendor, tags, published, status column
	sku, amount, stock, grams, barcode                                   column
	tracker, policy, image, variantImage                                 column
	optionNames, optionValues                                            [3]column
}

func (r *reader) readShopify() {
	r.file.Format = "a Shopify export"
	s := &shopify{
		reader: r, handle: r.exported("handle",
			"url handle"), title: r.exported("title"), body: r.exported("body (html)", "description"),
		kind: r.exported("type"), taxonomy: r.exported("product category"), vendor: r.exported("vendor"), tags: r.exported("tags"),
		published: r.exported("published", "published on online store"), status: r.exported("status"),
		sku: r.exported("variant sku", "sku"), amount: r.price(r.take("variant price", "price")),
		stock:   r.exported("variant inventory qty", "inventory quantity"),
		tracker: r.exported("variant inventory tracker", "inventory tracker"),
		policy:  r.exported("variant inventory policy", "continue selling when out of stock", "inventory policy"),
		image:   r.exported("image src", "product image url"), variantImage: r.exported("variant image",
			"variant image url"),
		grams: r.exported("variant grams", "weight value (grams)"), barcode: r.exported("variant barcode", "barcode"),
	}
	for i := range s.optionNames {
		s.optionNames[i], s.optionValues[i] = r.exported(fmt.Sprintf("option%d name",
			i+1)), r.exported(fmt.Sprintf("option%d value", i+1))
	}
	s.native = r.mapping(r.has("published", "published on online store", "status"))
	var handles []string
	rowsOf := map[string][]int{}
	for row := range r.sheet.Rows {
		handle := s.handle(row)
		if handle == "" {
			r.problems.Addf(r.at(row), "the handle is empty; give each row that of its product")
			continue
		}
		if rowsOf[handle] == nil {
			handles = append(handles, handle)
		}
		rowsOf[handle] = append(rowsOf[handle], row)
	}
	for _, handle := range handles {
		s.readProduct(handle, rowsOf[handle])
	}
}

func (s *shopify) readProduct(handle string, rows []int) {
	titled := slices.IndexFunc(rows, func(row int) bool { return s.title(row) != "" })
	if titled < 0 {
		s.problems.Addf(s.at(rows[0]), "no row with this handle has a title; export the whole product")
		return
	}
	first, product := rows[titled], s.newRow("", handle)
	product.put(Name, "", s.title(first))
	product.put(Description, "", htmlText(s.body(first)))
	product.put(Category, "", cmp.Or(s.kind(first), s.taxonomy(first)))
	product.put(Spec+"Vendor", "", s.vendor(first))
	product.put(Spec+"Tags", "", list(strings.Split(s.tags(first), ",")))
	if i := slices.IndexFunc(rows, func(row int) bool { return s.image(row) != "" }); i >= 0 {
		product.put(Image, "", link(s.image(rows[i])))
	}
	isPublished := s.isPublished(first, rows)

	rows = slices.DeleteFunc(rows, func(row int) bool { return s.amount(row)+s.sku(row)+s.optionValues[0](row) == "" }) // only an image
	if len(rows) == 1 {
		s.fillVariant(product, rows[0], first)
	}
	s.native.fill(product, first)
	s.native.keep(product, first, isPublished)
	if len(rows) <= 1 {
		return
	}
	product.SKU = ""
	product.drop(Price, InStock) // the first row's are those of its own variant
	for _, row := range rows {
		variant := s.newRow("", handle)
		for _, value := range s.optionValues {
			variant.Handle = strings.TrimSuffix(variant.Handle+"-"+strings.ToLower(strings.Join(strings.Fields(value(row)), "-")), "-")
		}
		s.fillVariant(variant, row, first)
		s.native.fill(variant, row)
		if !isPublished || !s.native.isPublished(row) {
			variant.Visibility = Internal
		}
		product.adopt(variant)
	}
}

// isPublished wants the product's own row to say so, where the export can, and no row to say otherwise.
func (s *shopify) isPublished(first int, rows []int) bool {
	denies := func(row int) bool {
		return !slices.Contains([]string{"", "true"}, strings.ToLower(s.published(row))) ||
			!slices.Contains([]string{"", "active"}, strings.ToLower(s.status(row)))
	}
	isSilent := s.published(first)+s.status(first) == "" && s.has("published", "published on online store", "status")
	return !isSilent && !slices.ContainsFunc(rows, denies)
}

// neverSellsOut reports whether the shop sells a variant whatever its quantity.
func (s *shopify) neverSellsOut(row int) bool {
	goesOn, _ := parseFlag(s.policy(row))
	isTracked := s.tracker(row) != "" || !s.has("variant inventory tracker", "inventory tracker")
	return !isTracked || goesOn || strings.EqualFold(s.policy(row), "continue")
}

func (s *shopify) fillVariant(variant *Row, row, first int) {
	variant.SKU = strings.Clone(s.sku(row))
	variant.put(Price, "", s.amount(row))
	variant.put(Image, "", link(s.variantImage(row)))
	if s.neverSellsOut(row) {
		variant.put(InStock, "", "true")
	} else if count, err := strconv.ParseFloat(s.stock(row), 64); err == nil {
		variant.put(InStock, "", strconv.FormatBool(count > 0))
	} else if s.stock(row) != "" {
		s.problems.Addf(s.at(row), "the inventory quantity is not a number; write one, or leave the cell empty")
	}
	for i, value := range s.optionValues {
		if name := s.optionNames[i](first); name != "" && value(row) != "Default Title" {
			variant.put(specField(name), "", value(row))
		}
	}
	if strings.Trim(s.grams(row), "0.") != "" {
		variant.put(Spec+"Weight (g)", "", s.grams(row))
	}
	variant.put(Spec+"Barcode", "", s.barcode(row))
}
