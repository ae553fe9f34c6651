package catalog

import (
	"cmp"
	"slices"

	"cairn/internal/catalog/products"
	"cairn/internal/catalog/search"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/tool"
)

// maxBridges keeps the reply within its limit, even with the longest SKUs.
const maxBridges = 300

var compatibilitySpec = tool.Spec{
	Name: "check_compatibility", Title: "Check a product's compatibility",
	Description: "Says whether a product speaks a protocol. When it does not, via lists the bridges, such as gateways, " +
		"that speak both that protocol and one of the product's.",
}

type compatibilityRequest struct {
	skuArgument
	Protocol string `json:"protocol" maxLength:"100" doc:"Such as \"OPC UA\". Case and punctuation do not matter."`
}

type compatibilityReply struct {
	SKU       string   `json:"sku"`
	Protocol  string   `json:"protocol"`
	Supported bool     `json:"supported" doc:"Whether the product speaks the protocol itself."`
	Via       []string `json:"via" doc:"The SKUs of the bridges, in order; at most 300."`
}

// protocol is one that some visible product speaks, spelled as the first of them spells it.
type protocol struct {
	name string
	// bridges are in SKU order.
	bridges []bridge
}

type bridge struct {
	sku    string
	speaks []string
}

// indexProtocols returns the protocols by their squashed names.
func indexProtocols(v *view) map[string]*protocol {
	index := map[string]*protocol{}
	for _, o := range v.offers {
		speaks := spokenBy(o.cells)
		for i, name := range products.Items(o.cells.Get(products.Protocols)) {
			p := index[speaks[i]]
			if p == nil {
				p = &protocol{name: name}
				index[speaks[i]] = p
			}
			if o.cells.Get(products.Bridge) == "true" {
				p.bridges = append(p.bridges, bridge{o.sku, speaks})
			}
		}
	}
	for _, p := range index {
		slices.SortFunc(p.bridges, func(a, b bridge) int { return cmp.Compare(a.sku, b.sku) })
		p.bridges = slices.CompactFunc(p.bridges, func(a, b bridge) bool { return a.sku == b.sku })
	}
	return index
}

func spokenBy(cells *products.Cells) []string {
	names := products.Items(cells.Get(products.Protocols))
	for i := range names {
		names[i] = search.Squash(names[i])
	}
	return names
}

func checkCompatibility(v *view, r compatibilityRequest) (*compatibilityReply, error) {
	var problems problem.List
	o, err := v.lookup(r.SKU)
	problems.Add(problem.Place{}, err)
	wanted := search.Squash(r.Protocol)
	if wanted == "" {
		problems.Addf(problem.Place{}, `protocol is blank; name one, as in "OPC UA"`)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	own := spokenBy(o.cells)
	p := cmp.Or(v.protocols()[wanted], &protocol{name: plaintext.Line(r.Protocol)})
	reply := &compatibilityReply{SKU: o.sku, Protocol: shown(p.name), Supported: slices.Contains(own, wanted),
		Via: []string{}}
	for _, b := range p.bridges {
		if !reply.Supported && len(reply.Via) < maxBridges && slices.ContainsFunc(b.speaks, func(name string) bool { return slices.Contains(own, name) }) {
			reply.Via = append(reply.Via, b.sku)
		}
	}
	return reply, nil
}
