package cairn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn"
)

// A role can be tested through an in-memory client, exactly as a host would use it.
func ExampleProject_Server() {
	project, err := cairn.Open("examples/minimal")
	if err != nil {
		panic(err)
	}
	defer project.Close()
	server, err := project.Server(cairn.Principal{Role: "regional_lead", Attributes: map[string][]string{"region": {"EMEA"}}})
	if err != nil {
		panic(err)
	}

	ctx := context.Background()
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, serverEnd, nil); err != nil {
		panic(err)
	}
	client, err := mcp.NewClient(&mcp.Implementation{Name: "example"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		panic(err)
	}
	defer client.Close()

	for _, arguments := range []string{
		`{"metrics": ["revenue"], "group_by": ["order__country"]}`,
		`{"metrics": ["revenue"], "filters": {"order__region": "APAC"}}`,
	} {
		result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "query_metric", Arguments: json.RawMessage(arguments)})
		if err != nil {
			panic(err)
		}
		answer := result.StructuredContent.(map[string]any)["answer"].(map[string]any)
		fmt.Println(answer["answered"], answer["rows"])
	}
	// Output:
	// true [[DE 200.5] [FR 45]]
	// false []
}

func TestMain(m *testing.M) {
	state, err := os.MkdirTemp("", "cairn-state")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	os.Setenv("CAIRN_STATE_DIR", state)
	m.Run()
}
