package trino

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	client "github.com/trinodb/trino-go-client/trino"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
)

// The variables that may hold the secret of the url's user.
const (
	passwordVariable = "TRINO_PASSWORD"
	tokenVariable    = "TRINO_TOKEN"
)

// cluster is the coordinator, and how to sign in to it.
type cluster struct {
	address, catalog      string
	user, password, token string
	transport             *http.Transport
}

// newCluster takes the function that returns a secret by its variable.
func newCluster(c *config.Config, secret func(string) string) (*cluster, error) {
	address, err := url.Parse(c.Warehouse.URL)
	if err != nil {
		return nil, err
	}
	options, known := address.Query(), []string{"catalog", "ca", "tls"}
	for key := range options {
		if !slices.Contains(known, key) {
			return nil, problem.Errorf("url has the unknown option %q; %s", key, problem.Suggest(key, known))
		}
	}
	cl := &cluster{
		address: address.Scheme + "://" + address.Host, catalog: cmp.Or(options.Get("catalog"), strings.Trim(address.Path, "/")),
		user: address.User.Username(), password: secret(passwordVariable), token: secret(tokenVariable),
		transport: http.DefaultTransport.(*http.Transport).Clone(),
	}
	cl.transport.MaxIdleConnsPerHost = c.Limits.ConcurrentQueries
	switch plain := address.Scheme == "http"; {
	case cl.user == "" || cl.catalog == "":
		return nil, problem.Errorf(`url needs a user and a catalog; write it as "https://cairn@trino.example.com:8443?catalog=lake"`)
	case plain && cl.password+cl.token != "":
		return nil, problem.Errorf("a secret is never sent over plain http; use https, or unset %s and %s", passwordVariable, tokenVariable)
	case plain && !warehouse.IsLocal(address.Hostname()) && options.Get("tls") != "off":
		return nil, problem.Errorf("over plain http Trino believes any user name, and rows cross the network unencrypted; use https, or accept that with &tls=off")
	}
	if path := options.Get("ca"); path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(c.Dir, path)
		}
		roots := x509.NewCertPool()
		if text, err := os.ReadFile(path); err != nil || !roots.AppendCertsFromPEM(text) {
			return nil, problem.Errorf("%s holds no certificate that can be read; set ca to a PEM file", path)
		}
		cl.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return cl, nil
}

func (c *cluster) settings(login, zone string) *client.Config {
	return &client.Config{
		ServerURI: c.address, Source: "cairn", Catalog: c.catalog, TimeZone: zone,
		HTTPClient: c.clientFor(login), RequestRetryTimeout: new(2 * time.Second),
	}
}

// clientFor returns a client whose queries run as a login. The driver never sees the secret, so it cannot quote it.
func (c *cluster) clientFor(login string) *http.Client {
	return &http.Client{Transport: signer{c, cmp.Or(login, c.user)}}
}

type signer struct {
	*cluster
	login string
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("X-Trino-User", s.login)
	switch {
	case !s.isCoordinator(request.URL): // results can be fetched from storage elsewhere
	case s.token != "":
		request.Header.Set("Authorization", "Bearer "+s.token)
	case s.password != "":
		request.SetBasicAuth(s.user, s.password)
	}
	return s.transport.RoundTrip(request)
}

func (c *cluster) isCoordinator(target *url.URL) bool {
	return strings.EqualFold(strings.TrimSuffix(target.Scheme+"://"+target.Host, ":443"), strings.TrimSuffix(c.address, ":443"))
}

// fetch sends one request as a login, and decodes the reply.
func (c *cluster) fetch(ctx context.Context, login, method, address, body string, reply any) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Trino-Catalog", c.catalog)
	request.Header.Set("X-Trino-Source", "cairn")
	response, err := c.clientFor(login).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, &client.ErrQueryFailed{StatusCode: response.StatusCode, Reason: fmt.Errorf("%s %s", method, request.URL.Path)}
	}
	return response.Header, json.UnmarshalRead(response.Body, reply, json.MatchCaseInsensitiveNames(true))
}

// run runs a statement for what the driver does not pass on: the query's id, and what it prepared.
func (c *cluster) run(ctx context.Context, login, statement string) (id, prepared string, err error) {
	for method, next := http.MethodPost, c.address+"/v1/statement"; next != ""; method, statement = http.MethodGet, "" {
		var page struct {
			ID, NextURI string
			Error       *client.ErrTrino
		}
		header, err := c.fetch(ctx, login, method, next, statement, &page)
		if err != nil {
			return "", "", err
		}
		if page.Error != nil {
			return "", "", page.Error
		}
		id = page.ID
		next = page.NextURI
		prepared = cmp.Or(header.Get("X-Trino-Added-Prepare"), prepared)
	}
	prepared, err = url.QueryUnescape(prepared)
	return id, prepared, err
}
