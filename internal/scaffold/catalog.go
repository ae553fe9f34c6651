package scaffold

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cairn/internal/catalog/products"
	"cairn/internal/config"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
	"cairn/internal/table"
)

// isCatalog reports whether a file holds products. A catalog is open to the public, so a
// plain table of products that comes with other tables is taken for one of them.
func (d *draft) isCatalog(ctx context.Context, path string) bool {
	if slices.Contains([]string{".json", ".jsonl", ".ndjson", ".xml"}, strings.ToLower(filepath.Ext(path))) {
		return true
	}
	header, err := table.Header(ctx, path, table.Options{Reading: d.options.Reading, Workbooks: d.workbooks})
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
	isNative := named(products.SKU) && named(products.Name)
	isLedger := has("date", "datum", "order", "customer", "kunde", "invoice", "sold") ||
		!isNative && (!has("price", "preis", "listenpreis", "verkaufspreis", "prix", "precio", "msrp") ||
			has("day", "month", "year", "time", "amount", "total", "revenue", "quantity"))
	return products.IsExport(header) || isNative && has("visibility", "protocols", "spec") ||
		len(d.options.Sources) == 1 && products.NamesProducts(header) && !isLedger
}

// finishCatalog adds a column mapping to cairn.toml where the product file needs one, and says what the public will see.
func (d *draft) finishCatalog(ctx context.Context) error {
	c, err := config.Load(d.dir)
	if err != nil {
		return err
	}
	proposal, err := products.Propose(ctx, c)
	if err != nil {
		return err
	}
	if proposal != nil {
		if err := d.proposeColumns(proposal); err != nil || !proposal.IsWhole {
			return err // the check that follows says which column is still to be named
		}
		if c, err = config.Load(d.dir); err != nil {
			return err
		}
	}
	file, err := products.Read(ctx, c, time.Now())
	switch {
	case file != nil && file.Unclear != nil:
		return d.askWhatIsPublished(file.Unclear)
	case err != nil && d.options.Catalog != "":
		return nil // the project is kept, to mend the file's settings in
	case err != nil:
		return err
	}
	d.describeCatalog(file)
	return nil
}

func (d *draft) proposeColumns(p *products.Proposal) error {
	if p.Columns == nil && p.Others == nil && p.IsWhole {
		return nil
	}
	lines := []string{"# A first guess. Only native columns and these are served.", "[catalog.columns]"}
	var served []string
	for _, m := range p.Columns {
		lines = append(lines, tomlKey(m.Name)+" = "+quote(m.Header))
		served = append(served, m.Header+" as "+m.Name)
	}
	for _, header := range p.Others {
		lines = append(lines, "# "+quote(products.Spec+header)+" = "+quote(header))
	}
	if served != nil {
		d.findf("%s serves %s. Check that buyers may see them.", config.FileName, problem.Few(served, 12))
	}
	return d.appendToConfig(lines)
}

// askWhatIsPublished leaves the question in cairn.toml. The file is refused until it is answered.
func (d *draft) askWhatIsPublished(columns []products.Unclear) error {
	lines := []string{
		"# Uncomment each line, and keep only the values of products that the public may see.",
		`# Write ["*"] for a column that says nothing of that.`, "[catalog.published_when]",
	}
	for _, c := range columns {
		values := make([]string, len(c.Values))
		for i, value := range c.Values {
			values[i] = quote(plaintext.Cut(value, 60))
		}
		lines = append(lines, fmt.Sprintf("# %s = [%s]", tomlKey(c.Header), strings.Join(values, ", ")))
	}
	return d.appendToConfig(lines)
}

func tomlKey(name string) string {
	if name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_") == "" {
		return name
	}
	return quote(name)
}

func (d *draft) appendToConfig(lines []string) error {
	written, err := os.ReadFile(filepath.Join(d.dir, config.FileName))
	if err != nil {
		return err
	}
	return d.fill(config.FileName, string(written)+"\n"+strings.Join(lines, "\n")+"\n")
}

func (d *draft) describeCatalog(file *products.File) {
	var public, linked int
	for _, row := range file.Rows {
		if row.Visibility == products.Public {
			public++
		}
		if row.Cells.Get(products.URL) != "" {
			linked++
		}
	}
	d.findf("%s is read as %s, with %s. Anyone may search the %d that are public.",
		d.relative(d.products), file.Format, counted(int64(len(file.Rows)), "product"), public)
	switch public {
	case len(file.Rows):
		d.findf("Every product is public. To hide some, such as drafts, give them internal in a column named visibility.")
	case 0:
		d.findf("No product is public. Check the file's status or visibility column.")
	}
	if linked == 0 {
		d.findf(`No product has a link. Under [catalog], set url_pattern, as in "https://shop.example.com/products/{sku}".`)
	}
	if file.Unserved != nil {
		d.findf("These columns are never served: %s.", problem.Few(file.Unserved, 10))
	}
}
