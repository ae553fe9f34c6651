package project

import (
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/bigquery"
	"cairn/internal/warehouse/clickhouse"
	"cairn/internal/warehouse/databricks"
	"cairn/internal/warehouse/duckdb"
	"cairn/internal/warehouse/files"
	"cairn/internal/warehouse/local"
	"cairn/internal/warehouse/mysql"
	"cairn/internal/warehouse/postgres"
	"cairn/internal/warehouse/snowflake"
	"cairn/internal/warehouse/sqlsource"
	"cairn/internal/warehouse/trino"
)

// driver is one value of engine under [warehouse]. Its functions do no I/O.
type driver struct {
	// source returns what the local store copies.
	source func(*config.Config, *slog.Logger) warehouse.Source
	// live returns a store that runs each role's queries on the server. It is nil for an engine that is always copied.
	live func(*config.Config, *slog.Logger) warehouse.Store

	// schemes are those that its url may have. An engine with none reads files.
	schemes []string
	// example is a url, and secrets says where its password or key goes.
	example, secrets string
}

var drivers = map[string]driver{
	"duckdb": {source: func(c *config.Config, _ *slog.Logger) warehouse.Source {
		if c.Warehouse.Files != "" {
			return files.New(c)
		}
		return duckdb.New(c)
	}},
	"postgres": {
		source:  serverSource(postgres.Source),
		live:    func(c *config.Config, log *slog.Logger) warehouse.Store { return postgres.New(c, log) },
		schemes: []string{"postgres", "postgresql"},
		example: "postgres://cairn@db.example.com/shop",
		secrets: "PGPASSWORD or ~/.pgpass",
	},
	"trino": {
		source:  serverSource(trino.Source),
		live:    func(c *config.Config, log *slog.Logger) warehouse.Store { return trino.New(c, log) },
		schemes: []string{"https", "http"},
		example: "https://cairn@trino.example.com:8443?catalog=lake",
		secrets: "TRINO_PASSWORD",
	},
	"mysql": {
		source:  serverSource(mysql.Source),
		schemes: []string{"mysql"},
		example: "mysql://cairn@db.example.com/shop",
		secrets: "MYSQL_PWD",
	},
	"clickhouse": {
		source:  serverSource(clickhouse.Source),
		schemes: []string{"clickhouse"},
		example: "clickhouse://cairn@db.example.com/shop",
		secrets: "CLICKHOUSE_PASSWORD",
	},
	"snowflake": {
		source:  serverSource(snowflake.Source),
		schemes: []string{"snowflake"},
		example: "snowflake://cairn@ORGANIZATION-ACCOUNT/analytics?warehouse=small",
		secrets: "SNOWFLAKE_PRIVATE_KEY_FILE or SNOWFLAKE_TOKEN",
	},
	"bigquery": {
		source:  serverSource(bigquery.Source),
		schemes: []string{"bigquery"},
		example: "bigquery://PROJECT/DATASET",
		secrets: "BIGQUERY_KEYFILE or Google's default credentials",
	},
	"databricks": {
		source:  serverSource(databricks.Source),
		schemes: []string{"databricks"},
		example: "databricks://HOST/sql/1.0/warehouses/ID?catalog=main",
		secrets: "DATABRICKS_TOKEN, or DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET",
	},
}

// serverSource returns the source of a database server.
func serverSource(engine *sqlsource.Engine) func(*config.Config, *slog.Logger) warehouse.Source {
	return func(c *config.Config, _ *slog.Logger) warehouse.Source {
		return sqlsource.New(engine, c, secretLookup(c))
	}
}

// OpenStore returns the store that [warehouse] describes, with its copies under stateDir. It does no I/O.
func OpenStore(c *config.Config, stateDir string, log *slog.Logger) (warehouse.Store, error) {
	d, err := driverOf(c)
	switch {
	case err != nil:
		return nil, err
	case d.live != nil && !c.Warehouse.Copy:
		return d.live(c, log), nil
	}
	return local.New(d.source(c, log), c, stateDir, log), nil
}

// EngineOf returns the engine whose url has this scheme, or "".
func EngineOf(scheme string) string {
	for name, d := range drivers {
		if slices.Contains(d.schemes, scheme) {
			return name
		}
	}
	return ""
}

// NeedsSecrets reports whether the warehouse may take a password or a key from the environment.
func (p *Project) NeedsSecrets() bool { return drivers[p.Config.Warehouse.Engine].secrets != "" }

// driverOf finds the engine's driver, and checks that [warehouse] has the keys that it needs.
func driverOf(c *config.Config) (driver, error) {
	w := c.Warehouse
	at := func(key string) problem.Place { return c.File.At("warehouse", key) }
	d, known := drivers[w.Engine]
	readsFiles := d.schemes == nil
	switch {
	case !known:
		engines := slices.Sorted(maps.Keys(drivers))
		return d, at("engine").Errorf("unknown engine %q; %s", w.Engine, problem.Suggest(w.Engine, engines))
	case readsFiles && w.URL != "":
		return d, at("url").Errorf(`url is for database servers; set engine, as in engine = "postgres", or remove url`)
	case readsFiles && (w.Files == "") == (w.Path == ""):
		return d, at("path").Errorf("[warehouse] needs one source; " +
			"set either files (a folder of tables) or path (a DuckDB file)")
	case readsFiles:
		return d, nil
	case w.URL == "" || w.Files != "" || w.Path != "":
		return d, at("engine").Errorf("the %s engine is reached by its address; set url, and neither files nor path", w.Engine)
	}
	// No message quotes the url, in case it holds a secret.
	address, err := url.Parse(w.URL)
	switch {
	case err != nil || !slices.Contains(d.schemes, address.Scheme):
		return d, at("url").Errorf("url is not an address of %s; write it as %q", w.Engine, d.example)
	case HoldsSecret(address):
		return d, at("url").Errorf("url holds a secret, which all who read the project would see; remove it, and use %s", d.secrets)
	}
	return d, nil
}

// SecretsOf says where an engine takes its password or key from.
func SecretsOf(engine string) string { return drivers[engine].secrets }

// HoldsSecret reports whether a url has a password or a token in it.
func HoldsSecret(address *url.URL) bool {
	_, found := address.User.Password()
	for key := range address.Query() {
		for _, word := range []string{"password", "token", "secret", "passcode", "passphrase"} {
			found = found || strings.Contains(strings.ToLower(key), word)
		}
	}
	return found
}
