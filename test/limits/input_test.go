//go:build linux

package limits

import (
	"archive/zip"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"cairn/internal/sqlgen"
	"cairn/internal/warehouse/local"
	"cairn/test/harness"
)

// input is a command, and the changes that it finds in a small project with metrics and products.
type input struct {
	args    []string
	stdin   string
	changes []change
}

type change func(*testing.T, *harness.Project)

func (in input) run(t *testing.T, binary string) (string, *os.ProcessState) {
	p := harness.Sales(t, binary, 1, "")
	file("products.csv", "sku,name\nA,a\n")(t, p)
	for _, change := range in.changes {
		change(t, p)
	}
	command := p.Command(binary, in.args...)
	command.Stdin = strings.NewReader(in.stdin)
	// A child's peak memory starts at its parent's, so that is reset to as little as can be.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // without it the figure is only higher
	out, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), command.ProcessState
}

func check(changes ...change) input { return input{args: []string{"check"}, changes: changes} }

func serve(line string) input {
	return input{args: []string{"serve", "--role", "analyst"}, stdin: line + "\n"}
}

func call(tool, arguments string, changes ...change) input {
	return input{[]string{"call", "--role", "analyst", tool, "-"}, arguments, changes}
}

func query(arguments string, changes ...change) input {
	return call("query_metric", arguments, changes...)
}

func filtered(condition string) input {
	return query(`{"metrics": ["revenue"], "filters": {"sale__region": ` + condition + `}}`)
}

// numbered repeats a pattern, with # as each number from 1, and @ as the one before.
func numbered(pattern string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(strings.ReplaceAll(pattern, "#", strconv.Itoa(i+1)), "@", strconv.Itoa(i)))
	}
	return text.String()
}

func nested(opening, closing string, depth int) string {
	return strings.Repeat(opening, depth) + "1" + strings.Repeat(closing, depth)
}

// file writes a file. One called products becomes the catalog.
func file(name, text string) change {
	return func(_ *testing.T, p *harness.Project) {
		p.Write(name, text)
		if strings.HasPrefix(name, "products.") {
			p.Write("cairn.toml", "warehouse.files = 'data'\nmetrics = { models = 'models', sql = true }\ncatalog.products = '"+name+"'\n")
		}
	}
}

// gigabyte makes a file of zeros, which takes no room on disk.
func gigabyte(name string) change {
	return func(t *testing.T, p *harness.Project) {
		file(name, "")(t, p)
		harness.Must(t, os.Truncate(filepath.Join(p.Dir, name), 1<<30))
	}
}

func metrics(list string) change { return file("models/more.yml", "metrics: ["+list+"]") }

func summing(expr string) change {
	return file("models/sales.yaml", strings.Replace(harness.Model, "expr: amount", "expr: '"+expr+"'", 1))
}

// chainOfJoins leads from sales through n semantic models, of which the last has the dimension dN.
func chainOfJoins(n int) change {
	first := strings.Replace(harness.Model, "entities: [", "entities: [{name: e0, type: foreign, expr: id}, ", 1)
	return file("models/sales.yaml", first+numbered(`---
semantic_model:
  name: s#
  node_relation: {schema_name: main, alias: sales}
  entities: [{name: e@, type: primary, expr: id}, {name: e#, type: foreign, expr: id}]
  dimensions: [{name: d#, type: categorical, expr: region}]
`, n))
}

// workbook makes the catalog an xlsx file with one shared string and one sheet.
func workbook(shared, rows string) change {
	const (
		schemas   = "http://schemas.openxmlformats.org/"
		relations = schemas + "officeDocument/2006/relationships"
		main      = `xmlns="` + schemas + `spreadsheetml/2006/main"`
	)
	return func(t *testing.T, p *harness.Project) {
		var content strings.Builder
		archive := zip.NewWriter(&content)
		for name, text := range map[string]string{
			"_rels/.rels": `<Relationships xmlns="` + schemas + `package/2006/relationships">` +
				`<Relationship Id="1" Type="` + relations + `/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
			"xl/workbook.xml": `<workbook ` + main + ` xmlns:r="` + relations + `">` +
				`<sheets><sheet name="S" sheetId="1" r:id="1"/></sheets></workbook>`,
			"xl/_rels/workbook.xml.rels": `<Relationships xmlns="` + schemas + `package/2006/relationships">` +
				`<Relationship Id="1" Type="` + relations + `/worksheet" Target="worksheets/sheet1.xml"/>` +
				`<Relationship Id="2" Type="` + relations + `/sharedStrings" Target="sharedStrings.xml"/></Relationships>`,
			"xl/sharedStrings.xml":     "<sst " + main + "><si><t>" + shared + "</t></si></sst>",
			"xl/worksheets/sheet1.xml": "<worksheet " + main + "><sheetData>" + rows + "</sheetData></worksheet>",
		} {
			part, err := archive.Create(name)
			harness.Must(t, err)
			_, err = io.WriteString(part, text)
			harness.Must(t, err)
		}
		harness.Must(t, archive.Close())
		file("products.xlsx", content.String())(t, p)
	}
}

// parquet makes the catalog the result of a query.
func parquet(query string) change {
	return func(t *testing.T, p *harness.Project) {
		file("products.parquet", "")(t, p)
		db, err := local.Memory()
		harness.Must(t, err)
		defer db.Close()
		_, err = db.Exec("COPY (" + query + ") TO " + sqlgen.Standard.Literal(filepath.Join(p.Dir, "products.parquet")))
		harness.Must(t, err)
	}
}
