package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"cairn/internal/config"
	"cairn/internal/tomlfile"
)

var (
	fenced   = regexp.MustCompile("(?ms)^ *```(\\w+)\n(.*?)^ *```")
	link     = regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	command  = regexp.MustCompile(`^(?:[A-Z_]+=\S+ )*(?:cairn|go run \./cmd/cairn) (.*?)(?: +[#>|][^"]*)?$`)
	settings = regexp.MustCompile(`(?m)^ *\[(warehouse|metrics|privacy|catalog|http|limits)[\].]`)
	// needsMore finds the commands that need a model, a server or the reader's own files.
	needsMore = regexp.MustCompile(`^(serve|grants|ask|init) |^(serve|grants)$|--model|--replay|--project`)
)

// TestTheManual runs each page's commands in the demo shop, loads its settings, and follows its links.
// A command that cannot run here must still have flags that exist.
func TestTheManual(t *testing.T) {
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	shop := filepath.Join(t.TempDir(), "shop")
	dir := shop
	sh := func(line string) {
		cmd := exec.Command("sh", "-c", "cairn "+line)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != exitDeclined) {
			t.Errorf("cairn %s: %v\n%s", line, err, out)
		}
	}
	if err := os.Mkdir(shop, 0o700); err != nil {
		t.Fatal(err)
	}
	sh("demo .")
	sh("call list_metrics --role analyst && cp $CAIRN_STATE_DIR/audit.jsonl replica-1.log && cp replica-1.log replica-2.log")
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, target := range link.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), target[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		dir = shop
		table := ""
		for _, block := range fenced.FindAllStringSubmatch(string(text), -1) {
			switch block[1] {
			case "toml":
				checkSettings(t, page, block[2])
			case "csv":
				table = block[2]
			}
			for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
				found := command.FindStringSubmatch(strings.TrimSpace(line))
				switch {
				case found == nil || block[1] != "sh":
				case table != "" && strings.HasPrefix(found[1], "init "): // the page goes on in a project of its own
					dir = t.TempDir()
					if err := os.WriteFile(filepath.Join(dir, strings.Fields(found[1])[1]), []byte(table), 0o600); err != nil {
						t.Fatal(err)
					}
					sh(found[1])
				case needsMore.MatchString(found[1]):
					sh(found[1] + " --help")
				default:
					sh(found[1])
				}
			}
		}
	}
}

func checkSettings(t *testing.T, page, text string) {
	path := filepath.Join(t.TempDir(), "example.toml")
	err := errors.Join(toml.Unmarshal([]byte(text), &map[string]any{}), os.WriteFile(path, []byte(text), 0o600))
	if err == nil && settings.MatchString(text) {
		_, err = tomlfile.Read(path, &config.Config{})
	}
	if err != nil {
		t.Errorf("%s: %v\n%s", page, err, text)
	}
}
