package project

import (
	"cmp"
	"encoding/json/v2"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/metrics/dbt"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

// profileSecrets holds, for each variable that an engine reads, the keys that dbt's adapter has for it.
var profileSecrets = map[string][]string{
	"PGPASSWORD":                 {"password", "pass"},
	"TRINO_PASSWORD":             {"password"},
	"TRINO_TOKEN":                {"jwt_token"},
	"MYSQL_PWD":                  {"password"},
	"CLICKHOUSE_PASSWORD":        {"password"},
	"SNOWFLAKE_PASSWORD":         {"password"},
	"SNOWFLAKE_TOKEN":            {"token"},
	"SNOWFLAKE_PRIVATE_KEY_RAW":  {"private_key"},
	"SNOWFLAKE_PRIVATE_KEY_PATH": {"private_key_path"},
	"PRIVATE_KEY_PASSPHRASE":     {"private_key_passphrase"},
	"BIGQUERY_KEYFILE":           {"keyfile"},
	"BIGQUERY_KEYFILE_JSON":      {"keyfile_json"},
	"DATABRICKS_TOKEN":           {"token"},
	"DATABRICKS_CLIENT_ID":       {"client_id"},
	"DATABRICKS_CLIENT_SECRET":   {"client_secret"},
}

// secretLookup looks a secret up in the environment, and then in the profile of [warehouse] dbt_project.
// The profile is read each time, so a changed password needs no restart.
func secretLookup(c *config.Config) sqlsource.Lookup {
	return func(variable string) (string, error) {
		keys := profileSecrets[variable]
		if value := os.Getenv(variable); value != "" || keys == nil || c.Warehouse.DBTProject == "" {
			return value, nil
		}
		target, err := dbt.ReadTarget(c.Warehouse.DBTProject)
		if target == nil {
			return "", cmp.Or(err, problem.Errorf("dbt_project has no profile in any profiles.yml"))
		}
		theirs, err := URLOf(target)
		if err != nil {
			return "", err
		}
		// Another target's secret must not be sent to this server.
		ours, _ := url.Parse(c.Warehouse.URL)
		if ours == nil || strings.Replace(ours.Scheme, "postgresql", "postgres", 1) != theirs.Scheme ||
			!strings.EqualFold(ours.Host, theirs.Host) || ours.User.Username() != theirs.User.Username() {
			return "", problem.Errorf("dbt's target %s has another host or user than url, so its secret is not used",
				target.Name)
		}
		if fields, ok := target.Output[keys[0]].(map[string]any); ok {
			text, err := json.Marshal(fields, json.Deterministic(true))
			return string(text), err
		}
		return target.Text(keys...)
	}
}

// URLOf returns the url of the server that a dbt target builds in. It holds no secret.
func URLOf(target *dbt.Target) (*url.URL, error) {
	var unknown error
	get := func(keys ...string) string {
		value, err := target.Text(keys...)
		unknown = cmp.Or(unknown, err)
		return value
	}
	address, options := &url.URL{Scheme: get("type"), Host: get("host", "server")}, url.Values{}
	option := func(name, value string) {
		if value != "" {
			options.Set(name, value)
		}
	}
	user, port, path, isPlain := get("user", "username"), get("port"), "", false
	switch address.Scheme {
	case "postgres":
		path = get("dbname", "database")
		for _, name := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey"} {
			option(name, get(name))
		}
	case "trino":
		isPlain = get("http_scheme") != "https" && slices.Contains([]string{"", "none"}, get("method"))
		if address.Scheme = "https"; isPlain {
			address.Scheme = "http"
		}
		option("catalog", get("database", "catalog"))
		if authority := get("cert"); !slices.Contains([]string{"true", "false"}, strings.ToLower(authority)) {
			option("ca", authority)
		}
	case "mysql":
		path, isPlain = get("schema", "database"), strings.EqualFold(get("ssl_disabled"), "true")
	case "clickhouse":
		path, isPlain = get("schema"), !strings.EqualFold(get("secure"), "true") &&
			port != "8443" && port != "443" && port != "9440"
		if get("driver") == "native" || port == "9000" || port == "9440" { // Cairn uses the HTTP port
			port = ""
		}
	case "snowflake":
		if address.Host != "" {
			option("account", get("account"))
		}
		address.Host, path = cmp.Or(address.Host, get("account")), get("database")
		option("warehouse", get("warehouse"))
		option("role", get("role"))
		if get("authenticator") == "oauth" {
			option("authenticator", "oauth")
		}
	case "bigquery":
		address.Host, path = get("project", "database"), get("dataset", "schema")
		option("location", get("location"))
		option("billing_project", get("execution_project"))
		option("endpoint", get("api_endpoint"))
	case "databricks":
		var query string
		address.Host = strings.Trim(strings.TrimPrefix(address.Host, "https://"), "/")
		path, query, _ = strings.Cut(get("http_path"), "?")
		options, _ = url.ParseQuery(query)
		option("catalog", get("catalog", "database"))
	default:
		return nil, cmp.Or(unknown, target.At.Errorf("the target %s has the type %s, which Cairn does not read; "+
			"choose another target with DBT_TARGET, or name a warehouse after the project", target.Name, address.Scheme))
	}
	if address.Host == "" {
		return nil, cmp.Or(unknown,
			target.At.Errorf("the target %s names no host, account or project; add it", target.Name))
	}
	if isPlain && !warehouse.IsLocal(address.Host) {
		option("tls", "off")
	}
	if strings.HasPrefix(address.Host, "/") { // the folder of a socket
		option("host", address.Host)
		option("port", port)
		address.Host = ""
	} else if port != "" {
		address.Host = net.JoinHostPort(address.Host, port)
	}
	if user != "" {
		address.User = url.User(user)
	}
	if path != "" {
		address.Path = "/" + strings.TrimPrefix(path, "/")
	}
	address.RawQuery = options.Encode()
	return address, unknown
}
