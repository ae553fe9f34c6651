package table

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"
	"testing"

	"cairn/internal/config"
)

const (
	mainNamespace    = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
	officeNamespace  = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	packageNamespace = "http://schemas.openxmlformats.org/package/2006/relationships"
)

// xlsx writes a workbook whose styles are: 1 a date, 2 a date and time, 3 five digits, 4 money, 5 and 6 durations.
func xlsx(t *testing.T, properties string, sheets ...string) string {
	parts := map[string]string{
		"xl/styles.xml": `<styleSheet xmlns="` + mainNamespace + `"><numFmts><numFmt numFmtId="164" formatCode="dd/mm/yyyy\ hh:mm"/><numFmt numFmtId="165" formatCode="00000"/>
			<numFmt numFmtId="166" formatCode="#,##0.00 &quot;days&quot;;[Red]-0"/>
			<numFmt numFmtId="167" formatCode="[H]:mm"/><numFmt numFmtId="168" formatCode="[mm]:ss"/></numFmts>
			<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/><xf numFmtId="167"/><xf numFmtId="168"/></cellXfs></styleSheet>`,
		"xl/sharedStrings.xml": `<sst xmlns="` + mainNamespace + `"><si><r><t>Order</t></r><r><t xml:space="preserve"> Date_x000D_</t></r><rPh><t>x</t></rPh></si></sst>`,
	}
	list, links := "", `<Relationship Id="a" Type="x/styles" Target="styles.xml"/><Relationship Id="b" Type="x/sharedStrings" Target="/xl/sharedStrings.xml"/>`
	for i, sheet := range sheets {
		list += fmt.Sprintf(`<sheet name="S%d" r:id="r%[1]d"/>`, i)
		links += fmt.Sprintf(`<Relationship Id="r%d" Type="x/worksheet" Target="s%[1]d.xml"/>`, i)
		parts[fmt.Sprintf("xl/s%d.xml", i)] = `<worksheet xmlns="` + mainNamespace + `"><sheetData>` + sheet + "</sheetData></worksheet>"
	}
	parts["xl/workbook.xml"] = `<workbook xmlns="` + mainNamespace + `" xmlns:r="` + officeNamespace + `">` + properties + "<sheets>" + list + "</sheets></workbook>"
	parts["xl/_rels/workbook.xml.rels"] = `<Relationships xmlns="` + packageNamespace + `">` + links + "</Relationships>"
	parts["_rels/.rels"] = `<Relationships xmlns="` + packageNamespace + `"><Relationship Id="w" Type="` + officeNamespace +
		`/officeDocument" Target="xl/workbook.xml"/></Relationships>`
	var content strings.Builder
	archive := zip.NewWriter(&content)
	for name, text := range parts {
		must(io.WriteString(must(archive.Create(name)), text))
	}
	must(0, archive.Close())
	return write(t, "t.xlsx", content.String())
}

func labels(texts ...string) string {
	return `<c t="inlineStr"><is><t>` + strings.Join(texts, `</t></is></c><c t="inlineStr"><is><t>`) + `</t></is></c>`
}

var ledger = `<row>` + labels("Ledger") + `</row>
	<row r="3"><c t="s"><v>0</v></c>` + labels("seen", "zip", "amount", "paid", "region") + `</row>
	<row><c s="1"><v>46053</v></c><c s="2"><v>46053.604166666664</v></c><c s="3"><v>501</v></c><c s="4"><f>A1</f><v>1.2339999999999999</v></c><c t="b"><v>1</v></c>` + labels("EMEA") + `</row>
	<row><c r="D5"><v>1.5E3</v></c></row>
	<mergeCells><mergeCell ref="F4:F5"/></mergeCells>`

func TestWorkbook(t *testing.T) {
	const table = "order_date DATE, seen TIMESTAMP, zip VARCHAR, amount DECIMAL(18,3), paid BOOLEAN, region VARCHAR\n" +
		"2026-01-31|2026-01-31 14:30:00|00501|1.234|true|EMEA\nNULL|NULL|NULL|1500.000|NULL|EMEA"
	for _, c := range []struct {
		path    string
		reading config.Reading
		want    string
	}{
		{xlsx(t, "", ledger), config.Reading{DecimalMark: ","}, table},
		{xlsx(t, "", "<row>"+labels("Cover")+"</row>", ledger, ""), config.Reading{}, table},
		{xlsx(t, `<workbookPr date1904="1"/>`, strings.ReplaceAll(ledger, "46053", "44591")), config.Reading{}, table},
		{xlsx(t, "", ledger, ledger), config.Reading{}, `has a table on each of the sheets S0, S1; save each as a file of its own, or set sheet = "S0"`},
		{xlsx(t, "", strings.ReplaceAll(ledger, "EMEA", "APAC"), ledger), config.Reading{Sheet: "S1"}, table},
		{xlsx(t, "", ledger+"<row><c><f>A1</f></c></row>"), config.Reading{}, "t.xlsx:6: has a formula that was never calculated"},
		{xlsx(t, "", strings.Repeat(" ", 20<<20)), config.Reading{}, "expands past the limits"},
		{xlsx(t, "", `<row><c r="XFD1"><v>1</v></c></row>`+strings.Repeat("<row><c><v>1</v></c></row>", 2000)), config.Reading{}, "expands past the limits"},
		{xlsx(t, "", "<row>"+labels("shift", "lap")+`</row><row><c s="5"><v>1.5</v></c><c s="6"><v>0.25</v></c></row>`), config.Reading{},
			"shift DECIMAL(18,1), lap DECIMAL(18,2)\n1.5|0.25"},
		{xlsx(t, "", ledger+"<row>"+labels("R&D")+"</row>"), config.Reading{}, "is not a whole xlsx workbook"},
		{xlsx(t, "", ""), config.Reading{}, "t.xlsx: is empty"},
		{write(t, "t.xlsx", sales), config.Reading{}, "is not a whole xlsx workbook"},
	} {
		if got := loaded(t, c.path, c.reading); !strings.Contains(got, c.want) {
			t.Errorf("got %s\nwant %s", got, c.want)
		}
	}
}

func FuzzWorksheet(f *testing.F) {
	f.Add(ledger, "[h]:mm")
	f.Fuzz(func(t *testing.T, sheet, format string) {
		parseFormat(format)
		checkRead(t, xlsx(t, "", sheet))
	})
}
