package auth

import (
	"context"
	"crypto"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"cairn/internal/config"
)

// maxDocumentBytes bounds an issuer's metadata and its key set.
const maxDocumentBytes = 1 << 20

// metadataURLs returns where an issuer may publish its metadata: as OpenID Connect says, or as RFC 8414 does,
// which puts the well-known part before the issuer's path.
func metadataURLs(issuer string) []string {
	u, _ := url.Parse(issuer) // config has checked it
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	return slices.Compact([]string{
		origin + path + "/.well-known/openid-configuration",
		origin + "/.well-known/openid-configuration" + path,
		origin + "/.well-known/oauth-authorization-server" + path,
		origin + path + "/.well-known/oauth-authorization-server",
	})
}

// discover returns the URL of the issuer's key set.
func (i *issuer) discover(ctx context.Context) (string, error) {
	var failures []error
	for _, address := range metadataURLs(i.url) {
		var metadata struct {
			Issuer string `json:"issuer"`
			Keys   string `json:"jwks_uri"`
		}
		err := i.get(ctx, address, &metadata)
		switch {
		case err != nil:
		case metadata.Issuer != i.url:
			err = fmt.Errorf("%s describes the issuer %q", address, metadata.Issuer)
		case !config.IsProtected(metadata.Keys):
			err = fmt.Errorf("jwks_uri %q is not an https address", metadata.Keys)
		default:
			return metadata.Keys, nil
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

// fetch returns the keys that the issuer signs with now.
func (i *issuer) fetch() ([]crypto.PublicKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	address, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := i.get(ctx, address, &set); err != nil {
		return nil, err
	}
	if set.Keys == nil {
		return nil, fmt.Errorf("%s holds no key set", address)
	}
	var public []crypto.PublicKey
	for _, written := range set.Keys {
		// A key of a kind that we do not know must not spoil the others.
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(written) == nil && key.IsPublic() && key.Use != "enc" {
			public = append(public, key.Key)
		}
	}
	return public, nil
}

func (i *issuer) get(ctx context.Context, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := i.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxDocumentBytes), into); err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	return nil
}
