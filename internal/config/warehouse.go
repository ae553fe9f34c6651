package config

import (
	"slices"

	"cairn/internal/problem"
	"cairn/internal/tomlfile"
)

// Warehouse says where the data is.
type Warehouse struct {
	Engine string `toml:"engine"`
	Files  string `toml:"files"`
	Path   string `toml:"path"`
	URL    string `toml:"url"`
	// LoadedAt is one column name or a list of them; read it with LoadedAtColumns.
	LoadedAt any `toml:"loaded_at"`
	Reading
}

var defaultWarehouse = Warehouse{Engine: "duckdb"}

// LoadedAtColumns lists the columns to try for the time at which a row was loaded.
func (w Warehouse) LoadedAtColumns() []string {
	columns, _ := tomlfile.Strings(w.LoadedAt)
	return columns
}

func (c *Config) settleWarehouse(problems *problem.List) {
	w, engines := &c.Warehouse, []string{"duckdb", "postgres", "trino"}
	at := func(key string) problem.Place { return c.File.At("warehouse", key) }
	if _, ok := tomlfile.Strings(w.LoadedAt); !ok {
		problems.Addf(at("loaded_at"), "loaded_at is not a column name; give one name, or a list of names to try")
	}
	c.settleReading(&w.Reading, problems, "warehouse")
	switch {
	case !c.HasMetrics():
	case !slices.Contains(engines, w.Engine):
		problems.Addf(at("engine"), "unknown engine %q; %s", w.Engine, problem.Suggest(w.Engine, engines))
	case w.Engine != "duckdb":
		if w.URL == "" || w.Files != "" || w.Path != "" {
			problems.Addf(at("engine"), "the %s engine is reached by its address; set url, and neither files nor path", w.Engine)
		}
	case w.URL != "":
		problems.Addf(at("url"), `url is for database servers; set engine to "postgres" or "trino", or remove url`)
	case (w.Files == "") == (w.Path == ""):
		problems.Addf(at("path"), "[warehouse] needs one source; set either files (a folder of tables) or path (a DuckDB file)")
	default:
		c.locate(&w.Files, problems, "warehouse", "files")
		c.locate(&w.Path, problems, "warehouse", "path")
	}
}
