package local

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"slices"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// format changes whenever this package would build another copy from the same source.
const format = 4

// manifest is what a snapshot says of itself, so that a start need not open it.
type manifest struct {
	// CopiedAt is when the source was last seen to be as the snapshot has it.
	CopiedAt time.Time
	// Expires is when any process may remove the snapshot.
	Expires time.Time
	// Day is the date, in the project's zone, on which it was taken.
	Day string

	// Tables lists the tables in use, and Others the rest.
	Tables []*copiedTable
	Others []schema.Name
	// Files is that of the source's listing.
	Files []warehouse.File
	// Macros are those among Functions. HasMacros is false if the source can have none.
	HasMacros bool
	Functions []schema.Name
	Macros    []warehouse.Macro
	// HasClone is true if the links are to a clone of the source's file. Otherwise they are to the source's own files.
	HasClone bool
}

// copiedTable is a table in use.
type copiedTable struct {
	// Source is the table as its source listed it.
	Source warehouse.SourceTable
	// Asked holds the columns and expressions that were asked of the source, and Refused those that it cannot compute.
	Asked   []warehouse.SourceColumn
	Refused []schema.Computed
	// Held lists the columns that the snapshot has.
	Held []schema.Column
	// IsLink is true if the snapshot has only a view of it.
	IsLink bool
	// HasNoRows is true if the rows were left out, since only the columns are in use.
	HasNoRows bool
	// Rows counts the rows of a remote table.
	Rows int64
	// Checksum stands for the rows of a rule table whose source cannot show when they change.
	Checksum string
	// BadCells holds the problem of each column in which some cells could not be read.
	BadCells map[string]problem.List
}

func readManifest(path string) (*manifest, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m := &manifest{}
	return m, json.Unmarshal(text, m)
}

func (m *manifest) write(path string) error {
	text, err := json.Marshal(m, jsontext.AllowInvalidUTF8(true), json.OmitZeroStructFields(true))
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// table returns a table in use, or nil. A nil manifest has none.
func (m *manifest) table(name schema.Name) *copiedTable {
	if m != nil {
		for _, t := range m.Tables {
			if t.Source.Name == name {
				return t
			}
		}
	}
	return nil
}

// listing returns the source's tables as they were listed.
func (m *manifest) listing() (tables []warehouse.SourceTable) {
	for _, t := range m.Tables {
		tables = append(tables, t.Source)
	}
	for _, name := range m.Others {
		tables = append(tables, warehouse.SourceTable{Name: name})
	}
	return tables
}

// covers reports whether the snapshot has the columns, expressions and macros that a usage needs.
func (m *manifest) covers(usage *schema.Usage) bool {
	needs := needsOf(usage, m.listing())
	return m.hasFunctions(usage) && !slices.ContainsFunc(m.Tables, func(t *copiedTable) bool {
		return !t.has(needs[t.Source.Name])
	})
}

func (m *manifest) hasFunctions(usage *schema.Usage) bool {
	isNew := func(name schema.Name) bool { return !slices.Contains(m.Functions, name) }
	return !m.HasMacros || !slices.ContainsFunc(functionsOf(usage), isNew)
}

// filesHold reports whether a local source's files are still as they were.
func (m *manifest) filesHold() bool {
	return hold(m.Files) && !slices.ContainsFunc(m.Tables, func(t *copiedTable) bool { return !hold(t.Source.Files) })
}

// linksHold reports whether the files that the snapshot only points to are still as they were.
func (m *manifest) linksHold() bool {
	return m.HasClone || !slices.ContainsFunc(m.Tables, func(t *copiedTable) bool {
		return t.IsLink && !hold(t.Source.Files)
	})
}

func (m *manifest) hasLinks() bool {
	return slices.ContainsFunc(m.Tables, func(t *copiedTable) bool { return t.IsLink })
}

func hold(files []warehouse.File) bool {
	return !slices.ContainsFunc(files, func(file warehouse.File) bool { return watch.StampOf(file.Path) != file.Stamp })
}

// has reports whether the table was copied with all that is needed of it.
func (t *copiedTable) has(n *need) bool {
	for _, column := range n.columns {
		// A preferred type changes nothing in a column that was read whole as numbers or dates.
		held, _ := (&schema.Table{Columns: t.Held}).Column(column.Name)
		isTyped := t.Source.InfersTypes && t.BadCells == nil && held.Type != "" && held.Kind() != schema.Text
		if !isTyped && !slices.Contains(t.Asked, column) {
			return false
		}
	}
	for _, expr := range n.exprs {
		if !slices.ContainsFunc(t.Asked, func(c warehouse.SourceColumn) bool { return c.Expr == expr }) &&
			!slices.ContainsFunc(t.Refused, func(c schema.Computed) bool { return c.Expr == expr }) {
			return false
		}
	}
	return n.problems == nil && (n.hasNoRows || !t.HasNoRows)
}

// version is equal for two copies of a table only if their rows are. It is empty if that is not known.
func (t *copiedTable) version() string {
	switch {
	case t.Checksum != "":
		return t.Checksum
	case len(t.Source.Files) > 0:
		return digest(t.Source.Files)
	}
	return t.Source.Version
}

// held finds a column that the snapshot has.
func (t *copiedTable) held(name string) (schema.Column, bool) {
	i := slices.IndexFunc(t.Held, func(c schema.Column) bool { return c.Name == name })
	if i < 0 {
		return schema.Column{}, false
	}
	return t.Held[i], true
}

// schemaTable returns all the table's columns, those that were not copied too, since rules may name them.
func (t *copiedTable) schemaTable() *schema.Table {
	table := &schema.Table{Name: t.Source.Name, Computed: slices.Clone(t.Refused)}
	if len(t.Source.Columns) == 0 {
		table.Columns = t.Held
	}
	for _, listed := range t.Source.Columns {
		column, ok := t.held(listed.Name)
		if !ok {
			column = schema.Column{Name: listed.Name, Type: listed.Type}
		}
		table.Columns = append(table.Columns, column)
	}
	for _, asked := range t.Asked {
		if column, ok := t.held(asked.Name); ok && asked.Expr != "" {
			table.Computed = append(table.Computed, schema.Computed{Column: column, Expr: asked.Expr})
		}
	}
	return table
}

// digest names some values, which hold no pointers, in a way that fits a file name.
func digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return hex.EncodeToString(sum[:12])
}
