package bigquery

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"time"
	"uuid"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	api "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

type conn struct {
	service *api.Service
	// project holds the data, and billing pays for the queries.
	project, billing        string
	dataset, location, zone string
	// stored holds the tables in use that keep a history, and asOf is the clause that reads one as of the listing.
	stored map[schema.Name]bool
	asOf   string
}

func connect(ctx context.Context, c *config.Config, secrets *sqlsource.Secrets) (sqlsource.Conn, error) {
	address, err := sqlsource.ParseAddress(c, "location", "billing_project", "endpoint")
	if err != nil {
		return nil, err
	}
	options := []option.ClientOption{option.WithUserAgent("cairn"), option.WithTelemetryDisabled()}
	if address.Options.Has("endpoint") {
		endpoint, err := url.Parse(address.Options.Get("endpoint"))
		if err != nil || endpoint.Scheme != "https" && !warehouse.IsLocal(endpoint.Hostname()) {
			return nil, problem.Errorf("the endpoint in url is not an https address; correct it, or leave it out")
		}
		options = append(options, option.WithEndpoint(endpoint.JoinPath("bigquery/v2/").String()))
	}
	login, err := signIn(address, secrets)
	if err != nil {
		return nil, err
	}
	service, err := api.NewService(ctx, append(options, option.WithAuthCredentials(login))...)
	return &conn{
		service: service, project: address.Host, billing: cmp.Or(address.Options.Get("billing_project"), address.Host),
		dataset: address.Database(), location: address.Options.Get("location"), zone: c.Metrics.Location.String(),
		stored: map[schema.Name]bool{},
	}, err
}

func signIn(address *sqlsource.Address, secrets *sqlsource.Secrets) (_ *auth.Credentials, err error) {
	options := &credentials.DetectOptions{Scopes: []string{api.BigqueryScope}}
	key := []byte(secrets.Get("BIGQUERY_KEYFILE_JSON"))
	if path := secrets.Path("BIGQUERY_KEYFILE"); path != "" {
		if key, err = address.ReadFile(path); err != nil {
			return nil, err
		}
	}
	if len(key) == 0 {
		return credentials.DetectDefault(options)
	}
	return credentials.NewCredentialsFromJSON(credentials.ServiceAccount, key, options)
}

func (c *conn) Close() error { return nil }

// Query gives each value as the API's text.
func (c *conn) Query(ctx context.Context, query string, each func([]driver.Value) error) error {
	var values []driver.Value
	return c.run(ctx, query, func(page *api.GetQueryResultsResponse) error {
		for _, row := range page.Rows {
			values = values[:0]
			for _, cell := range row.F {
				values = append(values, cell.V)
			}
			if err := each(values); err != nil {
				return err
			}
		}
		return nil
	})
}

// pageRows bounds the memory that a page takes.
const pageRows = 50_000

// run starts a job, waits for it, and passes on each page of its result.
func (c *conn) run(ctx context.Context, query string, each func(*api.GetQueryResultsResponse) error) error {
	request := &api.QueryRequest{
		Query: query, UseLegacySql: new(false), Location: c.location, MaxResults: pageRows,
		RequestId: uuid.New().String(), TimeoutMs: 2000, // soon, since only a job whose name is known can be cancelled
		Labels:               map[string]string{"application": "cairn"},
		ConnectionProperties: []*api.ConnectionProperty{{Key: "time_zone", Value: c.zone}},
	}
	var first *api.QueryResponse
	err := retry(ctx, func() (err error) {
		first, err = c.service.Jobs.Query(c.billing, request).Context(ctx).Do()
		return err
	})
	if err != nil {
		return err
	}
	job := cmp.Or(first.JobReference, &api.JobReference{})
	page := &api.GetQueryResultsResponse{
		JobComplete: first.JobComplete, Schema: first.Schema, Rows: first.Rows,
		PageToken: first.PageToken, TotalRows: first.TotalRows,
	}
	for read := uint64(0); ; {
		if page.JobComplete {
			if err := each(page); err != nil {
				return err
			}
			if read += uint64(len(page.Rows)); page.PageToken == "" && read != page.TotalRows {
				return fmt.Errorf("the result ended after %d of its %d rows", read, page.TotalRows)
			} else if page.PageToken == "" {
				return nil
			}
		}
		next := c.service.Jobs.GetQueryResults(job.ProjectId, job.JobId).Location(job.Location).MaxResults(pageRows)
		if page.PageToken != "" {
			next.PageToken(page.PageToken)
		}
		err := retry(ctx, func() (err error) {
			page, err = next.Context(ctx).Do()
			return err
		})
		if err != nil {
			c.cancel(ctx, job)
			return err
		}
	}
}

// cancel stops a job that nobody waits for any more.
func (c *conn) cancel(ctx context.Context, job *api.JobReference) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer stop()
	_, _ = c.service.Jobs.Cancel(job.ProjectId, job.JobId).Location(job.Location).Context(ctx).Do()
}

// retry repeats a call that was throttled or met a passing fault, for half a minute at most.
func retry(ctx context.Context, call func() error) error {
	for wait := 250 * time.Millisecond; ; wait *= 2 {
		if err := call(); !isPassing(err) || wait > 16*time.Second {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
