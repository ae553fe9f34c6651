package main

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"cairn/internal/config"
	"cairn/internal/project"
)

type connectCommand struct {
	Host string `arg:"" enum:"claude-desktop,claude-code,cursor,vscode" help:"One of claude-desktop, claude-code, cursor and vscode."`
	Identity
}

func (*connectCommand) Help() string {
	return "It prints the configuration on stdout and where it goes on stderr, and changes no file."
}

// launch is how a host starts a server on stdio.
type launch struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

func (c *connectCommand) Run(g *Globals) error {
	p, principal, err := c.open(g, project.Options{})
	if err != nil {
		return err
	}
	defer p.Close()
	grant, err := p.Grant(principal)
	if err != nil {
		return err
	}
	// Hosts start servers in a folder and with a PATH of their own, so every path is given in full.
	server := launch{Command: program(), Args: []string{"serve", "--project", p.Config.Dir, "--role", grant.Role}}
	for _, name := range slices.Sorted(maps.Keys(principal.Attributes)) {
		for _, value := range principal.Attributes[name] {
			server.Args = append(server.Args, "--attr", name+"="+value)
		}
	}
	if os.Getenv("CAIRN_STATE_DIR") != "" {
		dir, err := config.StateDir()
		if err != nil {
			return err
		}
		server.Env = map[string]string{"CAIRN_STATE_DIR": dir}
	}
	if principal.Role == "" {
		fmt.Fprintf(os.Stderr, "This connects as the role %s; name another with --role.\n", grant.Role)
	}
	if p.NeedsSecrets() {
		fmt.Fprintln(os.Stderr, "The host must also give Cairn the warehouse's passwords, which are not printed here: add their variables to env.")
	}
	return c.print(serverName(p.Config.Name), server)
}

func (c *connectCommand) print(name string, server launch) error {
	key, where := "mcpServers", ""
	switch c.Host {
	case "claude-code":
		args := []string{"claude", "mcp", "add", name}
		for variable, value := range server.Env {
			args = append(args, "--env", variable+"="+value)
		}
		fmt.Fprintln(os.Stderr, "Run this in the folder where you use Claude Code:")
		_, err := fmt.Println(shellWords(slices.Concat(args, []string{"--", server.Command}, server.Args)))
		return err
	case "claude-desktop":
		where = "claude_desktop_config.json (Settings > Developer > Edit Config), then restart Claude Desktop"
	case "cursor":
		where = filepath.Join("~", ".cursor", "mcp.json") + ", or a workspace's " + filepath.Join(".cursor", "mcp.json")
	case "vscode":
		key = "servers"
		where = "a workspace's " + filepath.Join(".vscode", "mcp.json")
		server.Type = "stdio"
	}
	fmt.Fprintf(os.Stderr, "Add this to %s:\n", where)
	return printJSON(os.Stdout, map[string]map[string]launch{key: {name: server}}, jsontext.WithIndent("  "))
}

// program is the path by which a host finds this binary.
func program() string {
	path, err := os.Executable()
	if err != nil || strings.Contains(path, "go-build") { // go run deletes its binary
		fmt.Fprintln(os.Stderr, "A host needs cairn on its PATH; install it with: go install ./cmd/cairn")
		return "cairn"
	}
	return path
}

// serverName keeps to the characters that every host allows.
func serverName(project string) string {
	words := strings.FieldsFunc(project, func(r rune) bool {
		return r > unicode.MaxASCII || r != '_' && !unicode.In(r, unicode.Letter, unicode.Digit)
	})
	if len(words) == 0 {
		return "cairn"
	}
	return strings.Join(words, "-")
}

// shellWords writes a command's arguments so that a shell passes them on unchanged.
func shellWords(args []string) string {
	escape := `'\''`
	if runtime.GOOS == "windows" {
		escape = "''" // PowerShell's
	}
	words := slices.Clone(args)
	for i, word := range words {
		if word == "" || strings.ContainsFunc(word, func(r rune) bool {
			return !strings.ContainsRune("-_./=:", r) && !unicode.In(r, unicode.Letter, unicode.Digit)
		}) {
			words[i] = "'" + strings.ReplaceAll(word, "'", escape) + "'"
		}
	}
	return strings.Join(words, " ")
}
