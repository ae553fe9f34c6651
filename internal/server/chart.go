package server

import (
	"context"
	"embed"
	"io/fs"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The chart is an MCP Apps view: a page that hosts which support it show beside an answer.
// It draws what the host hands it, so it is the same for every role and holds no data.
const (
	chartTool = "query_metric"
	chartURI  = "ui://cairn/chart.html"
	chartType = "text/html;profile=mcp-app"
)

//go:embed chart
var chartFiles embed.FS

// offerChart serves the view, and returns the _meta that ties a tool to it.
func offerChart(sdk *mcp.Server) mcp.Meta {
	meta := mcp.Meta{"ui": map[string]any{"prefersBorder": true}}
	sdk.AddResource(&mcp.Resource{
		URI: chartURI, Name: "chart", Title: "Chart", MIMEType: chartType, Meta: meta,
		Description: "Shows an answer as a chart and a table, with where it came from.",
	}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: chartURI, MIMEType: chartType, Text: chartPage(), Meta: meta}}}, nil
	})
	return mcp.Meta{"ui": map[string]any{"resourceUri": chartURI}}
}

// chartPage joins the view's files into one page, since a view has no network.
func chartPage() string {
	join := func(names ...string) string {
		var text strings.Builder
		for _, name := range names {
			content, _ := fs.ReadFile(chartFiles, "chart/"+name) // embedded above
			text.Write(content)
		}
		return text.String()
	}
	return strings.NewReplacer("/* style */", join("style.css"), "/* script */", join("format.js", "plot.js", "view.js")).Replace(join("page.html"))
}
