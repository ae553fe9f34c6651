package servertest

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"cairn/internal/config"
	"cairn/internal/project"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
)

// IsOn reports whether there is a server under test.
func IsOn() bool { return engine != "" }

// IsCopied reports whether that server is served from a copy.
func IsCopied() bool { return IsOn() && isCopied }

// Move points a project that is on DuckDB at the server under test, with its data loaded and its
// grants applied. Without a server it does nothing.
func Move(t testing.TB, dir string) {
	if IsOn() {
		s := newServer(t)
		s.loadProject(dir)
		s.apply(s.point(dir))
	}
}

func (s *server) loadProject(dir string) {
	c, err := config.Load(dir)
	must(s, err)
	state := s.TempDir()
	w, err := project.OpenStore(c, state, slog.Default())
	must(s, err)
	defer w.Close()
	source, err := w.Current(s.Context(), schema.UseAll(schema.Name{Table: "*"}))
	must(s, err)
	whole, err := source.Whole(s.Context())
	must(s, err)
	defer whole.Close()
	s.load("ATTACH " + sqlgen.Standard.Literal(filepath.Join(state, "copies", whole.ID())) + " AS whole (READ_ONLY); COPY FROM DATABASE whole TO memory")
}

// point changes a project's [warehouse], and nothing else. It returns the output of cairn grants.
func (s *server) point(dir string) string {
	path := filepath.Join(dir, config.FileName)
	text, err := os.ReadFile(path)
	must(s, err)
	must(s, os.WriteFile(path, regexp.MustCompile(`(?m)^(files|path) *=.*\n`).ReplaceAllLiteral(text, []byte(s.section())), 0o600))
	if isCopied {
		return ""
	}
	p, err := project.Open(dir, project.Options{Log: slog.New(slog.DiscardHandler)})
	must(s, err)
	defer p.Close()
	grants, err := p.Grants(s.Context())
	must(s, err)
	return grants
}
