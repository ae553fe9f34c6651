package config

import (
	"cmp"
	"maps"
	"slices"

	"cairn/internal/problem"
	"cairn/internal/schema"
)

// Table is a section such as [warehouse.tables.sales]. It says which files make a table, and how they are read.
// Its columns are named as SQL sees them: order_date for "Order Date".
type Table struct {
	// Files and Sheets are patterns, in which * is any text and {period} any date or number.
	// Files are relative to the warehouse's folder.
	Files  []string `toml:"files"`
	Sheets []string `toml:"sheets"`
	// Part counts from 1 among the tables that stand one below another in a file.
	Part int `toml:"part"`
	// Reading overrides that of the warehouse.
	Reading
	// DateColumns hold months, quarters, or dates that are written as numbers.
	DateColumns []string `toml:"date_columns"`
	// LocalTimes keeps a time that has an offset on its own clock.
	LocalTimes bool `toml:"local_times"`
	// HeadingColumn names a new column for the headings that stand between the rows.
	HeadingColumn string `toml:"heading_column"`
	// FillDown lists the columns that a row takes from the one above, when it leaves the first of them empty.
	FillDown []string `toml:"fill_down"`
	Unpivot  *Unpivot `toml:"unpivot"`
	// FileColumn names a new column for the file or sheet that a row came from.
	FileColumn string `toml:"file_column"`
	// Key identifies a record that several files hold, so that it counts once. ["*"] is the whole row.
	Key []string `toml:"key"`
	// SingleCurrency lists columns that may have only one value, since the model adds amounts across them.
	SingleCurrency []string `toml:"single_currency"`
	Parent         *Parent  `toml:"parent"`
	Lookups        []Lookup `toml:"lookups"`
}

// Unpivot turns the columns that are named after periods into rows.
type Unpivot struct {
	// Keep lists the columns that describe a row. Any other that is no period, such as Total, is left out.
	Keep []string `toml:"keep"`
	// Period and Value name the new columns.
	Period string `toml:"period"`
	Value  string `toml:"value"`
	// Year is that of the first month, where the header gives none. Without it, each file must name its own.
	Year int `toml:"year"`
}

// Parent is a second table, with one row for each order of a file that has a row for each line.
type Parent struct {
	Table string `toml:"table"`
	Key   string `toml:"key"`
	// Columns describe the order. They are filled in on each of its lines too.
	Columns []string `toml:"columns"`
	// Amounts are in the parent alone, so that they count once.
	Amounts []string `toml:"amounts"`
}

// Lookup copies columns from the row of another table whose Key equals this table's From.
type Lookup struct {
	From    string   `toml:"from"`
	Table   string   `toml:"table"`
	Key     string   `toml:"key"`
	Columns []string `toml:"columns"`
}

// TableName reads the name of a declared table, which is in the schema main unless it names another.
func TableName(text string) schema.Name {
	name := schema.ParseName(text)
	name.Schema = cmp.Or(name.Schema, "main")
	return name
}

func (c *Config) validateTables(problems *problem.List) {
	w := c.Warehouse
	var taken []schema.Name
	for _, name := range slices.Sorted(maps.Keys(w.Tables)) {
		t, names := w.Tables[name], []string{name}
		at := func(key string) problem.Place { return c.File.At("warehouse", "tables", name, key) }
		need := func(ok bool, key, fix string) {
			if !ok {
				problems.Addf(at(key), "%s of the table %s is not complete; %s", key, name, fix)
			}
		}
		if w.Files == "" {
			problems.Addf(at(""), "the table %s is made of files; set files under [warehouse] to their folder", name)
		}
		problems.Add(at(""), t.Check(at))
		need(len(t.Files) > 0, "files", `list its files, as in files = ["sales{period}.csv"]`)
		need(t.Part >= 0, "part", "count the file's tables from 1")
		need(t.Unpivot == nil || t.Unpivot.Period != "" && t.Unpivot.Value != "", "unpivot", "give it a period and a value")
		if t.Parent != nil {
			need(t.Parent.Table != "" && t.Parent.Key != "", "parent", "give it a table and a key")
			names = append(names, t.Parent.Table)
		}
		for _, l := range t.Lookups {
			need(l.From != "" && l.Table != "" && l.Key != "" && len(l.Columns) > 0, "lookups",
				"give each one from, table, key and columns")
		}
		for _, name := range names {
			if slices.ContainsFunc(taken, TableName(name).Matches) {
				problems.Addf(at(""), "two tables are named %s; rename one", name)
			}
			taken = append(taken, TableName(name))
		}
	}
}
