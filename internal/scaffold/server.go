package scaffold

import (
	"net/url"
	"strings"

	"cairn/internal/metrics/dbt"
	"cairn/internal/problem"
	"cairn/internal/project"
	"cairn/internal/schema"
)

// classifyURL keeps a secret out of the project, and out of messages.
func classifyURL(source string) (kind, place string, err error) {
	address, err := url.Parse(source)
	if err != nil || project.EngineOf(address.Scheme) == "" ||
		strings.HasPrefix(address.Scheme, "http") && !address.Query().Has("catalog") { // without which it is not Trino's
		return "", "", problem.Errorf("the URL is not a warehouse's; write it as postgres://user@host/database, " +
			"or likewise for mysql, clickhouse, snowflake, bigquery or databricks, or download the file and name that")
	}
	if project.HoldsSecret(address) {
		return "", "", problem.Errorf("the URL holds a secret, which all who read the project would see; "+
			"remove it, and set %s",
			project.SecretsOf(project.EngineOf(address.Scheme)))
	}
	return "url", source, nil
}

// findServer takes the warehouse from the profile of the dbt project in a folder, if that names a server.
func (d *draft) findServer(dir string) error {
	target, err := dbt.ReadTarget(dir)
	if target == nil || target.Output["type"] == "duckdb" {
		return err
	}
	address, err := project.URLOf(target)
	if err != nil {
		return err
	}
	d.url, d.dbtProject = address.String(), dir
	d.findf("The warehouse is that of dbt's target %s. Its secret stays in profiles.yml.", target.Name)
	if name, err := target.Schema(); err == nil {
		d.wanted = []schema.Name{{Schema: name, Table: "*"}}
	}
	return nil
}

// narrowToURL leaves out the other databases of a server on which each database is a schema.
func (d *draft) narrowToURL() {
	address, _ := url.Parse(d.url) // classifyURL has parsed it
	name := strings.Trim(address.Path, "/")
	switch address.Scheme {
	case "snowflake":
		_, name, _ = strings.Cut(name, "/")
	case "mysql", "clickhouse", "bigquery":
	default:
		return
	}
	if name != "" {
		d.wanted = []schema.Name{{Schema: name, Table: "*"}}
	}
}

// addServer writes the lines of [warehouse] for a server.
func (d *draft) addServer(l *lines) {
	address, _ := url.Parse(d.url)
	engine := project.EngineOf(address.Scheme)
	l.set("engine", engine)
	if d.dbtProject == "" {
		l.addf("url = %s  # the secret comes from %s", quote(d.url), project.SecretsOf(engine))
	} else {
		l.set("url", d.url)
		l.addf("dbt_project = %s  # whose profile has the secret", quote(d.relative(d.dbtProject)))
	}
	if engine == "postgres" || engine == "trino" {
		l.addf("copy = true  # without this, queries run on the server, which needs cairn grants")
	}
}
