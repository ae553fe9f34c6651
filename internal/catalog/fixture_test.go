package catalog

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"cairn/internal/access"
	"cairn/internal/config"
	"cairn/internal/tool"
)

const quoting = `quote_url = "https://shop.example.com/quote?from=mcp#top"` + "\n"

// shop is a catalog behind a registry. A role's name is its visibilities, joined by "+".
type shop struct {
	t        testing.TB
	catalog  *Catalog
	registry *tool.Registry
	path     string
	role     string
	log      *strings.Builder
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func demo(t testing.TB) shop { return open(t, read(t, "../demo/shop/products.csv"), quoting) }

func open(t testing.TB, csv, settings string) shop {
	t.Helper()
	s, err := try(t, "products.csv", csv, settings)
	must(t, err)
	return s
}

func try(t testing.TB, name, content, settings string) (shop, error) {
	dir := t.TempDir()
	s := shop{t: t, path: filepath.Join(dir, name), role: "public", log: &strings.Builder{}}
	must(t, os.WriteFile(s.path, []byte(content), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, config.FileName), []byte("[catalog]\nproducts = '"+name+"'\n"+settings), 0o600))
	c, err := config.Load(dir)
	if err != nil {
		return s, err
	}
	log := slog.New(slog.NewTextHandler(s.log, nil))
	if s.catalog, err = Open(c, log); err != nil {
		return s, err
	}
	c.Limits.CallsPerMinute = 0
	s.registry, err = tool.NewRegistry(tool.Options{Limits: c.Limits, Log: log, Grant: func(p access.Principal) (*access.Grant, error) {
		return &access.Grant{Catalog: strings.Split(p.Role, "+")}, nil
	}}, s.catalog.Tools()...)
	return s, err
}

func (s shop) as(role string) shop {
	s.role = role
	return s
}

func (s shop) raw(name, arguments string) tool.Result {
	s.t.Helper()
	result, err := s.registry.Call(s.t.Context(), tool.Call{Principal: access.Principal{Role: s.role}, Tool: name, Arguments: []byte(arguments)})
	must(s.t, err)
	return result
}

// call returns a reply, having checked it against the tool's output schema.
func (s shop) call(name, arguments string) string {
	s.t.Helper()
	result := s.raw(name, arguments)
	if result.IsError {
		s.t.Fatalf("%s %s: %s\n%s", name, arguments, result.Text, s.log)
	}
	tools := s.registry.Tools()
	written, err := json.Marshal(tools[slices.IndexFunc(tools, func(t *tool.Tool) bool { return t.Name == name })].OutputSchema())
	must(s.t, err)
	var schema jsonschema.Schema
	var reply any
	must(s.t, json.Unmarshal(written, &schema))
	must(s.t, json.Unmarshal([]byte(result.Text), &reply))
	resolved, err := schema.Resolve(nil)
	must(s.t, err)
	must(s.t, resolved.Validate(reply))
	return result.Text
}

func (s shop) search(arguments string) (page searchPage) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.call("search_products", arguments)), &page))
	return page
}

func (p searchPage) skus() (skus []string) {
	for _, product := range p.Products {
		skus = append(skus, product.SKU)
	}
	return skus
}

// finds checks a search's SKUs, in order and separated by spaces.
func (s shop) finds(arguments, want string) {
	s.t.Helper()
	if got := strings.Join(s.search(arguments).skus(), " "); got != want {
		s.t.Errorf("%s found %q, want %q", arguments, got, want)
	}
}

func (s shop) spec(sku string) string {
	s.t.Helper()
	return s.call("get_product_spec", `{"sku": "`+sku+`"}`)
}

func (s shop) refuses(name, arguments string, parts ...string) {
	s.t.Helper()
	result := s.raw(name, arguments)
	if !result.IsError {
		s.t.Errorf("%s %s was answered: %s", name, arguments, result.Text)
	}
	holds(s.t, result.Text, parts...)
}

func holds(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in %s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s is in %s", part, text)
		}
	}
}
