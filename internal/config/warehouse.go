package config

import (
	"cairn/internal/problem"
	"cairn/internal/tomlfile"
)

// Warehouse says where the data is. The keys that an engine needs are checked when its store is opened.
type Warehouse struct {
	Engine string `toml:"engine"`
	Files  string `toml:"files"`
	Path   string `toml:"path"`
	URL    string `toml:"url"`
	// DBTProject is the folder of a dbt project whose profile holds the secret of the url's login.
	DBTProject string `toml:"dbt_project"`
	// Copy has a server's tables copied, where its engine could also run the queries.
	Copy bool `toml:"copy"`
	// CacheSeconds is how long a database server's answers may be used again; 0, the default, is never.
	CacheSeconds int `toml:"cache_seconds"`
	// BypassRowSecurity lists the PostgreSQL tables whose own row-level security gives way to roles.toml.
	BypassRowSecurity []string `toml:"bypass_row_security"`
	// PlainPasswords has cairn grants print passwords, for a PostgreSQL service that refuses their verifiers.
	PlainPasswords bool `toml:"plain_passwords"`
	// LoadedAt is one column name or a list of them; read it with LoadedAtColumns.
	LoadedAt any `toml:"loaded_at"`
	Reading
	// Tables declares the tables that are more than one plain file, by name.
	Tables map[string]Table `toml:"tables"`
}

var defaultWarehouse = Warehouse{Engine: "duckdb"}

// LoadedAtColumns lists the columns to try for the time at which a row was loaded.
func (w Warehouse) LoadedAtColumns() []string {
	columns, _ := tomlfile.Strings(w.LoadedAt)
	return columns
}

func (c *Config) validateWarehouse(problems *problem.List) {
	w := &c.Warehouse
	at := func(key string) problem.Place { return c.File.At("warehouse", key) }
	if _, ok := tomlfile.Strings(w.LoadedAt); !ok {
		problems.Addf(at("loaded_at"), "loaded_at is not a column name; give one name, or a list of names to try")
	}
	c.validateReading(&w.Reading, problems, "warehouse")
	c.validateTables(problems)
	if w.CacheSeconds < 0 {
		problems.Addf(at("cache_seconds"), "cache_seconds is negative; give how long an answer may be used again, or remove it")
	}
	if c.HasMetrics() {
		c.locate(&w.Files, problems, "warehouse", "files")
		c.locate(&w.Path, problems, "warehouse", "path")
		c.locate(&w.DBTProject, problems, "warehouse", "dbt_project")
	}
}
