package scaffold

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/catalog/products"
	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/table"
)

// isCatalog reports whether a file holds products. A catalog is open to the public, so a
// plain table of products that comes with other tables is taken for one of them.
func (d *draft) isCatalog(ctx context.Context, path string) bool {
	if slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(path))) {
		return true
	}
	header, err := table.Header(ctx, path, table.Options{Reading: d.options.Reading})
	if err != nil || d.options.Catalog != "" {
		return false
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(header, func(name string) bool {
			return slices.ContainsFunc(table.Words(name), func(word string) bool { return slices.Contains(words, word) })
		})
	}
	named := func(want string) bool {
		return slices.ContainsFunc(header, func(name string) bool { return strings.EqualFold(name, want) })
	}
	alone := len(d.options.Sources) == 1
	return products.IsExport(header) || named(products.SKU) && named(products.Name) &&
		(has("visibility", "protocols", "spec") || alone && !has("date", "order", "customer", "invoice", "sold"))
}

// finishCatalog says what the public will see of the product file. It runs once cairn.toml is written.
func (d *draft) finishCatalog(ctx context.Context) error {
	if d.options.Catalog != "" {
		return nil // the file may need its columns mapped, so it needs a project to do that in
	}
	c, err := config.Load(d.dir)
	if err != nil {
		return err
	}
	file, err := products.Read(ctx, c, time.Now())
	if err != nil {
		return err
	}
	d.findf("%s is read as %s, with %s. Anyone may search those that are public.", d.relative(d.products), file.Format, counted(int64(len(file.Rows)), "product"))
	if !slices.ContainsFunc(file.Rows, func(row *products.Row) bool { return row.Visibility != products.Public }) {
		d.findf("Every product is public. To hide some, such as drafts, give them internal in a column named visibility.")
	}
	if file.Unserved != nil {
		d.findf("These columns are never served: %s.", problem.Few(file.Unserved, 10))
	}
	return nil
}
