// Package cairn serves a company's metrics and product catalog over MCP, with each caller seeing
// only what their role allows. Use it to embed Cairn in a program, or to test a project's roles
// through an in-memory client.
package cairn

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cairn/internal/access"
	"cairn/internal/project"
)

// Principal is who a server answers. The embedding program vouches for it.
type Principal struct {
	// User names the person in the audit log.
	User string
	// Role is one of roles.toml. Empty means the role "public".
	Role string
	// Attributes holds the values that the role's row filter needs, such as its region.
	Attributes map[string][]string
}

// Project is an open project folder. It is safe for concurrent use, and edits to its files take
// effect on the next call.
type Project struct {
	open *project.Project
}

// Open reads the project in dir. Its error lists each problem with file, line and fix. In a project
// that has metrics, a broken product file is only logged, and the catalog's tools are left out.
// Logs go to slog's default logger.
func Open(dir string) (*Project, error) {
	open, err := project.Open(dir, project.Options{})
	if err != nil {
		return nil, err
	}
	return &Project{open}, nil
}

// Server returns an MCP server that answers as the principal, on any of the SDK's transports.
// An unknown role or a missing attribute is refused.
func (p *Project) Server(principal Principal) (*mcp.Server, error) {
	who := access.Principal{User: principal.User, Role: principal.Role, Attributes: principal.Attributes}
	if _, err := p.open.Grant(who); err != nil {
		return nil, err
	}
	return p.open.Server(false).MCP(who), nil
}

// Close releases the project's databases and its audit log.
func (p *Project) Close() error { return p.open.Close() }
