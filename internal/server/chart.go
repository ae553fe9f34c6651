package server

import (
	"context"
	"embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io/fs"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The chart is an MCP Apps view: a page that hosts which support it show beside an answer.
// It draws what the host hands it, so it is the same for every role and holds no data.
const (
	chartTool   = "query_metric"
	explainTool = "explain_change"
	chartURI    = "ui://cairn/chart.html"
	chartType   = "text/html;profile=mcp-app"
)

//go:embed chart
var chartFiles embed.FS

// offerChart serves the view. It returns the _meta that ties a tool to it, by the tool's name.
func (s *Server) offerChart(sdk *mcp.Server) map[string]mcp.Meta {
	ties, names := map[string]mcp.Meta{}, map[string]string{}
	for _, tool := range []string{chartTool, explainTool} {
		if name := s.registry.Prefixed(tool); s.serves(name) {
			ties[name], names[tool] = mcp.Meta{"ui": map[string]any{"resourceUri": chartURI}}, name
		}
	}
	if len(ties) == 0 {
		return nil
	}
	meta := mcp.Meta{"ui": map[string]any{"prefersBorder": true}}
	sdk.AddResource(&mcp.Resource{
		URI: chartURI, Name: "chart", Title: "Chart", MIMEType: chartType, Meta: meta,
		Description: "Shows an answer as a chart and a table, with where it came from.",
	}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		page := &mcp.ResourceContents{URI: chartURI, MIMEType: chartType, Text: chartPage(names), Meta: meta}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{page}}, nil
	})
	return ties
}

// chartPage joins the view's files into one page, since a view has no network.
// Names gives the tools that the view may call, as they are served.
func chartPage(names map[string]string) string {
	join := func(files ...string) string {
		var text strings.Builder
		for _, file := range files {
			content, _ := fs.ReadFile(chartFiles, "chart/"+file) // embedded above
			text.Write(content)
		}
		return text.String()
	}
	tools, _ := json.Marshal(names, json.Deterministic(true), jsontext.EscapeForHTML(true)) // strings always encode
	script := "const tools = " + string(tools) + ";\n" + join(
		"format.js", "answer.js", "plot.js", "bars.js", "lines.js", "copy.js", "explore.js", "view.js", "host.js")
	return strings.NewReplacer("/* style */", join("style.css"), "/* script */", script).Replace(join("page.html"))
}
