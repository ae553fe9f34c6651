// Package databricks reads one catalog of a Databricks SQL warehouse or cluster for a copy.
package databricks

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	dbsql "github.com/databricks/databricks-sql-go"
	"github.com/rs/zerolog"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

var lexical = sqlgen.Lexical{Quote: "`", Backslash: true, AlwaysQuote: true}

// Source reads a catalog with a token or an OAuth client.
var Source = &sqlsource.Engine{
	Lexical:        lexical,
	Divisor:        "NULLIF(CAST(%s AS DOUBLE), 0)",
	SumOfWhole:     "CAST(SUM(CAST(%s AS DECIMAL(38, 0))) AS STRING)",
	SumOfDecimal:   "CAST(SUM(%s) AS STRING)",
	LoginVariables: []string{"DATABRICKS_TOKEN", "DATABRICKS_CLIENT_ID"},
	Connect:        connect,
	Type:           copyType,
}

type conn struct{ *sqlsource.SQL }

// silence stops the driver's own log, which nothing would take secrets out of.
var silence = sync.OnceFunc(func() { zerolog.SetGlobalLevel(zerolog.Disabled) })

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	silence()
	address, err := sqlsource.ParseAddress(c, "catalog", "o", "tls", "ca")
	if err != nil {
		return nil, err
	}
	if address.Database() == "" {
		return nil, problem.Errorf("url lacks the warehouse's HTTP path; " +
			"end the host with it, as in /sql/1.0/warehouses/ID")
	}
	transport, scheme, err := address.Transport()
	if err != nil {
		return nil, err
	}
	login, err := signIn(ctx, secrets, scheme+"://"+address.Host, transport)
	if err != nil {
		return nil, err
	}
	path := address.Path
	if workspace := address.Options.Get("o"); workspace != "" {
		path += "?o=" + workspace
	}
	ctx, verified := sqlsource.CancelAtBadCertificate(ctx, withoutTelemetry{transport})
	port, _ := strconv.Atoi(cmp.Or(address.Port(), "443"))
	connector, err := dbsql.NewConnector(login,
		dbsql.WithServerHostname(scheme+"://"+address.Hostname()), dbsql.WithPort(port), dbsql.WithHTTPPath(path),
		dbsql.WithInitialNamespace(address.Options.Get("catalog"), ""), dbsql.WithUserAgentEntry("cairn"),
		dbsql.WithTransport(verified), dbsql.WithMaxDownloadThreads(3),
		dbsql.WithRetries(10, time.Second, 30*time.Second)) // a stopped warehouse takes minutes to start
	if err != nil {
		return nil, err
	}
	db, err := sqlsource.Open(ctx, connector, "SET TIME ZONE "+lexical.Literal(c.Metrics.Location.String()))
	return conn{db}, err
}

func signIn(
	ctx context.Context, secrets *sqlsource.Secrets, origin string, transport http.RoundTripper,
) (dbsql.ConnOption, error) {
	if token := secrets.Get("DATABRICKS_TOKEN"); token != "" {
		return dbsql.WithAccessToken(token), nil
	}
	client := &clientcredentials.Config{
		ClientID: secrets.Path("DATABRICKS_CLIENT_ID"), ClientSecret: secrets.Get("DATABRICKS_CLIENT_SECRET"),
		TokenURL: origin + "/oidc/v1/token", Scopes: []string{"all-apis"}, AuthStyle: oauth2.AuthStyleInHeader,
	}
	if client.ClientID == "" || client.ClientSecret == "" {
		return nil, problem.Errorf("there is no secret to sign in with; " +
			"set DATABRICKS_TOKEN, or DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET")
	}
	tokens := client.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: transport}))
	current := func() (string, error) {
		token, err := tokens.Token()
		if err != nil {
			return "", err
		}
		return token.AccessToken, nil
	}
	_, err := current() // the driver would retry a refusal for minutes
	return dbsql.WithExternalToken(current), err
}

// withoutTelemetry answers the driver's question whether it should send telemetry, which has no option of its own.
type withoutTelemetry struct{ http.RoundTripper }

func (t withoutTelemetry) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.URL.Path, "/feature-flags/") {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}")), Request: request}, nil
	}
	return t.RoundTripper.RoundTrip(request)
}

// Tables asks with SHOW and DESCRIBE, which the Hive metastore answers as well as Unity Catalog.
func (c conn) Tables(ctx context.Context, inUse []schema.Name) (tables []warehouse.SourceTable, err error) {
	schemas, err := sqlsource.Texts(ctx, c, "SHOW SCHEMAS")
	if err != nil {
		return nil, err
	}
	for _, row := range schemas {
		name := strings.Trim(row[0], "`")
		if name == "information_schema" {
			continue
		}
		listed, err := sqlsource.Texts(ctx, c, "SHOW TABLES IN "+lexical.Ident(name))
		if err != nil && !strings.Contains(err.Error(), "PERMISSION") { // a schema can be listed, and not open to the login
			return nil, err
		}
		for _, row := range listed {
			table := warehouse.SourceTable{Name: schema.Name{Schema: name, Table: row[1]}}
			if slices.ContainsFunc(inUse, table.Name.Matches) {
				if err := c.describe(ctx, &table); err != nil {
					return nil, err
				}
			}
			tables = append(tables, table)
		}
	}
	return tables, nil
}

func (c conn) describe(ctx context.Context, table *warehouse.SourceTable) error {
	from := lexical.Table(table.Name)
	columns, err := sqlsource.Texts(ctx, c, "DESCRIBE QUERY SELECT * FROM "+from)
	for _, row := range columns {
		table.Columns = append(table.Columns, warehouse.SourceColumn{Name: row[0], SourceType: row[1]})
	}
	// Only a Delta table has a history, whose newest entry starts with its number and time, and a size.
	if history, err := sqlsource.FirstRow(ctx, c, "DESCRIBE HISTORY "+from+" LIMIT 1"); err == nil {
		table.Version = strings.Join(history[:2], " ")
		const sizeInBytes = 10
		if detail, err := sqlsource.FirstRow(ctx, c, "DESCRIBE DETAIL "+from); err == nil && len(detail) > sizeInBytes {
			table.Bytes = sqlsource.Estimate(detail[sizeInBytes])
		}
	}
	return err
}

func (c conn) From(table schema.Name) (string, error) { return lexical.Table(table), nil }

func (c conn) TypeOf(ctx context.Context, expr, from string) (string, error) {
	row, err := sqlsource.FirstRow(ctx, c, "DESCRIBE QUERY SELECT "+expr+" FROM "+from)
	if err != nil {
		return "", err
	}
	return row[1], nil
}

func copyType(sourceType string) (t sqlsource.Type) {
	const text = "CAST(%s AS STRING)"
	sourceType, collation, _ := strings.Cut(sourceType, " collate ")
	switch name, precision, scale := sqlsource.ParseType(sourceType); name {
	case "boolean", "bigint", "double":
		t.Copy = strings.ToUpper(name)
	case "tinyint", "smallint", "int":
		t.Copy, t.Format = "INTEGER", "CAST(%s AS BIGINT)"
	case "float":
		t.Copy, t.Single = "DOUBLE", true
	case "decimal":
		t.Copy, t.Format = sqlsource.Decimal(precision, scale), text
	case "date":
		t.Copy, t.Format = "DATE", text
	case "timestamp_ntz":
		t.Copy, t.Format = "TIMESTAMP", text
	case "timestamp": // by way of its number, since an hour of the session's zone can come twice
		t.Copy, t.Format = "TIMESTAMPTZ", "unix_micros(%s)"
	case "binary":
		t.Copy, t.Format = "BLOB", "hex(%s)"
	case "string", "varchar", "char", "variant", "void":
		t.Copy, t.Format = "VARCHAR", text
		options := strings.Split(strings.ToUpper(collation), "_")
		t.IgnoresCase = slices.Contains(options, "LCASE") || slices.Contains(options, "CI")
		t.IgnoresAccents = slices.Contains(options, "AI")
		if slices.Contains(options, "RTRIM") {
			t.Format = "rtrim(" + text + ")"
		}
	}
	return t
}
