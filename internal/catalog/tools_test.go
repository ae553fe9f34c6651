package catalog

import (
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/access"
	"cairn/internal/server"
	"cairn/internal/tool"
)

func TestToolsThroughAClient(t *testing.T) {
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	_, err := server.New(server.Options{Name: "shop"}, demo(t).registry).MCP(access.Principal{Role: "public"}).Connect(t.Context(), serverEnd, nil)
	must(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientEnd, nil)
	must(t, err)
	defer session.Close()

	listed, err := session.ListTools(t.Context(), nil)
	must(t, err)
	var names []string
	var offered string
	for _, tool := range listed.Tools {
		schema, _ := json.Marshal(tool.InputSchema)
		names = append(names, tool.Name)
		offered = offered + tool.Description + string(schema)
		if !tool.Annotations.ReadOnlyHint || tool.OutputSchema == nil {
			t.Errorf("%s is not read-only with an output schema", tool.Name)
		}
	}
	if got := strings.Join(names, " "); got != "check_compatibility get_product_spec prepare_quote_request search_products" || len(offered) >= 6000 {
		t.Errorf("the tools are %s, in %d characters", got, len(offered))
	}
	holds(t, offered, `"maxLength":128,"pattern":`, `"maximum":50`)

	for name, arguments := range map[string]string{
		"search_products": `{"query": "sensor"}`, "get_product_spec": `{"sku": "TS-100"}`,
		"check_compatibility": `{"sku": "TS-100", "protocol": "MQTT"}`, "prepare_quote_request": `{"items": [{"sku": "TS-100", "quantity": 2}]}`,
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
		must(t, err)
		structured, _ := json.Marshal(result.StructuredContent)
		var fromText, fromStructure any
		must(t, json.Unmarshal([]byte(result.Content[0].(*mcp.TextContent).Text), &fromText))
		must(t, json.Unmarshal(structured, &fromStructure))
		if len(result.Content) != 1 || !reflect.DeepEqual(fromText, fromStructure) {
			t.Errorf("%s has the text %v, but the structure %v", name, fromText, fromStructure)
		}
	}

	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "place_order"})
	if failure, ok := errors.AsType[*jsonrpc.Error](err); !ok || failure.Code != jsonrpc.CodeInvalidParams {
		t.Errorf("an unknown tool gave %v", err)
	}
	for _, sku := range []any{nil, "", "a\nb", strings.Repeat("x", 129)} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_product_spec", Arguments: map[string]any{"sku": sku}})
		if err != nil || !result.IsError || result.StructuredContent != nil {
			t.Errorf("the SKU %q gave %v, %v", sku, result, err)
		}
	}
}

func TestOnlyToolsThatApplyAndDoNotActAreServed(t *testing.T) {
	c := open(t, "sku,name\nA,a\n", "").catalog
	if tools := c.Tools(); len(tools) != 2 {
		t.Errorf("a plain catalog has %d tools", len(tools))
	}
	if _, err := tool.NewRegistry(tool.Options{}, append(c.Tools(), newTool(c, tool.Spec{Name: "place_order", Acts: true}, c.quote))...); err == nil {
		t.Error("a tool that acts was registered")
	}
}

func TestWhichProductsBridgeASensorToOPCUA(t *testing.T) {
	s := demo(t)
	for _, c := range [][3]string{
		{"public", `{"sku": "ps-0100", "protocol": "opc-ua"}`, `{"sku":"PS-0100","protocol":"OPC UA","supported":false,"via":["GW-100","GW-300"]}`},
		{"public+partner", `{"sku": "PS-0100", "protocol": "OPCUA"}`, `{"sku":"PS-0100","protocol":"OPC UA","supported":false,"via":["GW-100","GW-300","GW-900"]}`},
		{"public", `{"sku": "PS-0100", "protocol": "io link"}`, `{"sku":"PS-0100","protocol":"IO-Link","supported":true,"via":[]}`},
		{"public", `{"sku": "IN-360", "protocol": "OPC UA"}`, `{"sku":"IN-360","protocol":"OPC UA","supported":false,"via":[]}`},
		{"public", `{"sku": "TS-100", "protocol": "4-20mA"}`, `{"sku":"TS-100","protocol":"4-20 mA","supported":false,"via":[]}`}, // sensors speak both, but bridge nothing
		{"public", `{"sku": "TS-100", "protocol": "Zigbee"}`, `{"sku":"TS-100","protocol":"Zigbee","supported":false,"via":[]}`},
	} {
		if got := s.as(c[0]).call("check_compatibility", c[1]); got != c[2] {
			t.Errorf("%s %s gave %s", c[0], c[1], got)
		}
	}
	s.refuses("check_compatibility", `{"sku": "GW-900", "protocol": "--"}`, "no product has the SKU", "protocol is blank")
}

func TestQuoteLink(t *testing.T) {
	s := open(t, "sku,name,variant_of,visibility\nA&quantity=9 #<b>,a,,public\nB,b,,public\nB1,,B,public\nH,h,,partner\n", quoting)
	var reply quoteReply
	must(t, json.Unmarshal([]byte(s.call("prepare_quote_request",
		`{"items": [{"sku": "A&quantity=9 #<b>", "quantity": 2}, {"sku": "b1", "quantity": 3}, {"sku": "B1", "quantity": "4"}]}`)), &reply))
	link, err := url.Parse(reply.URL)
	must(t, err)
	if query := link.Query(); link.Host != "shop.example.com" || link.Fragment != "top" || query.Get("from") != "mcp" ||
		!slices.Equal(query["sku"], []string{"A&quantity=9 #<b>", "B1"}) || !slices.Equal(query["quantity"], []string{"2", "7"}) {
		t.Errorf("the link is %s", link)
	}
	s.refuses("prepare_quote_request", `{"items": [{"sku": "B", "quantity": 1}, {"sku": "H", "quantity": 1}]}`, "name one of: B1", `no product has the SKU "H"`)
	s.refuses("prepare_quote_request", `{"items": [{"sku": "B1", "quantity": 0}, {"sku": "B1", "quantity": 1.5}]}`, "at least 1", "a whole number")
	s.refuses("prepare_quote_request", `{"items": []}`, "items is empty")
}

func TestAFieldSentAsAnArgumentIsRefused(t *testing.T) {
	s := demo(t).as("public")
	s.refuses("search_products", `{"query": "sensor", "inStock": true}`, "send in_stock as a key of filters")
	holds(t, s.call("search_products", `{"query": "sensor", "toolCallId": "1"}`), "no such argument: toolCallId")
}
