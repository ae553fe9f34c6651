package catalog

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/tool"
)

const (
	maxQuantity = 1_000_000
	// maxLinkLength is what common web servers take in a request line.
	maxLinkLength = 8000
)

var quoteSpec = tool.Spec{
	Name: "prepare_quote_request", Title: "Prepare a request for a quote",
	Description: "Checks SKUs and quantities, and gives a link to the seller's own page, where a person can review the request and send it. " +
		"The tool itself sends, orders and reserves nothing.",
}

type quoteRequest struct {
	Items []struct {
		skuArgument
		Quantity int `json:"quantity" min:"1" max:"1000000"`
	} `json:"items" maxItems:"50"`
}

type quoteReply struct {
	URL   string      `json:"url"`
	Items []quoteLine `json:"items"`
}

type quoteLine struct {
	SKU      string       `json:"sku"`
	Name     string       `json:"name"`
	Quantity int          `json:"quantity"`
	Price    *json.Number `json:"price" doc:"The catalog's price for one, which is not a quote."`
	Currency *string      `json:"currency"`
	InStock  *bool        `json:"in_stock"`
}

func (c *Catalog) quote(v *view, r quoteRequest) (*quoteReply, error) {
	var problems problem.List
	if len(r.Items) == 0 {
		problems.Addf(problem.Place{}, `items is empty; send at least one, as in [{"sku": "...", "quantity": 1}]`)
	}
	reply := &quoteReply{}
	for _, item := range r.Items {
		o, err := v.orderable(item.SKU)
		if err != nil {
			problems.Add(problem.Place{}, err)
			continue
		}
		i := slices.IndexFunc(reply.Items, func(line quoteLine) bool { return line.SKU == o.sku })
		if i < 0 {
			s := v.summarise(o, nil)
			i = len(reply.Items)
			reply.Items = append(reply.Items, quoteLine{s.SKU, s.Name, 0, s.Price, s.Currency, s.InStock})
		}
		reply.Items[i].Quantity += item.Quantity
		if reply.Items[i].Quantity > maxQuantity {
			problems.Addf(problem.Place{}, "the quantities of %s add up to more than %d; ask for fewer", o.sku,
				maxQuantity)
		}
	}
	page, err := url.Parse(c.config.Catalog.QuoteURL)
	if err != nil {
		return nil, err
	}
	parameters := []string{page.RawQuery}
	for _, line := range reply.Items {
		parameters = append(parameters, "sku="+url.QueryEscape(line.SKU), "quantity="+strconv.Itoa(line.Quantity))
	}
	page.RawQuery = strings.TrimPrefix(strings.Join(parameters, "&"), "&")
	reply.URL = page.String()
	if len(reply.URL) > maxLinkLength {
		problems.Addf(problem.Place{}, "the link would be over %d characters; split the items over several requests",
			maxLinkLength)
	}
	return reply, problems.Err()
}

// orderable returns what a SKU names, unless that still leaves a choice of variants.
func (v *view) orderable(sku string) (*offer, error) {
	o, err := v.lookup(sku)
	if err != nil {
		return nil, err
	}
	if p := &v.products[o.product]; p.hasVariants && p.sku == o.sku {
		var variants []string
		for variant := range v.passingVariants(p, nil) {
			variants = append(variants, variant.sku)
		}
		return nil, problem.Errorf("%s comes in variants; name one of: %s", o.sku, problem.Few(variants, 20))
	}
	return o, nil
}
