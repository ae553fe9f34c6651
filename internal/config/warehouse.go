package config

import (
	"net/url"
	"slices"
	"strings"

	"cairn/internal/problem"
	"cairn/internal/tomlfile"
)

// Warehouse says where the data is.
type Warehouse struct {
	Engine string `toml:"engine"`
	Files  string `toml:"files"`
	Path   string `toml:"path"`
	URL    string `toml:"url"`
	// CacheSeconds is how long a database server's answers may be used again; 0, the default, is never.
	CacheSeconds int `toml:"cache_seconds"`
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

// IsServer reports whether the data is on a database server, where it can change without a sign.
func (w Warehouse) IsServer() bool { return w.Engine != "duckdb" }

// checkURL never quotes the address, in case it holds a secret.
func (w Warehouse) checkURL() error {
	schemes := []string{"postgres", "postgresql"}
	example := "postgres://cairn@db.example.com/shop"
	variable := "PGPASSWORD or ~/.pgpass"
	if w.Engine == "trino" {
		schemes = []string{"https", "http"}
		example = "https://cairn@trino.example.com:8443?catalog=lake"
		variable = "TRINO_PASSWORD"
	}
	address, err := url.Parse(w.URL)
	if err != nil || !slices.Contains(schemes, address.Scheme) {
		return problem.Errorf("url is not an address of %s; write it as %q", w.Engine, example)
	}
	_, secret := address.User.Password()
	for key := range address.Query() {
		key = strings.ToLower(key)
		secret = secret || strings.Contains(key, "password") || strings.Contains(key, "token")
	}
	if secret {
		return problem.Errorf("url holds a secret, which all who read the project would see; remove it, and use %s", variable)
	}
	return nil
}

func (c *Config) settleWarehouse(problems *problem.List) {
	w, engines := &c.Warehouse, []string{"duckdb", "postgres", "trino"}
	at := func(key string) problem.Place { return c.File.At("warehouse", key) }
	if _, ok := tomlfile.Strings(w.LoadedAt); !ok {
		problems.Addf(at("loaded_at"), "loaded_at is not a column name; give one name, or a list of names to try")
	}
	c.settleReading(&w.Reading, problems, "warehouse")
	if w.CacheSeconds < 0 {
		problems.Addf(at("cache_seconds"), "cache_seconds is negative; give how long an answer may be used again, or remove it")
	}
	switch {
	case !c.HasMetrics():
	case !slices.Contains(engines, w.Engine):
		problems.Addf(at("engine"), "unknown engine %q; %s", w.Engine, problem.Suggest(w.Engine, engines))
	case w.Engine != "duckdb":
		if w.URL == "" || w.Files != "" || w.Path != "" {
			problems.Addf(at("engine"), "the %s engine is reached by its address; set url, and neither files nor path", w.Engine)
		} else {
			problems.Add(at("url"), w.checkURL())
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
