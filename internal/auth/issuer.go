package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"

	"cairn/internal/config"
	"cairn/internal/jsonopt"
)

const (
	// Keys are fetched again at this age, so that one which the issuer withdrew stops working.
	keyRefreshAge = 5 * time.Minute
	// While the issuer is away, its last keys serve until this age.
	maxKeyAge = 24 * time.Hour
	// Anyone can send a token that no key fits, so fetches are at least this far apart.
	fetchGap          = 500 * time.Millisecond
	fetchTimeout      = 5 * time.Second
	maxVerifiedTokens = 10_000
)

var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// issuer verifies the tokens of one authorization server.
type issuer struct {
	url, audience string
	client        *http.Client
	log           *slog.Logger

	keys     atomic.Pointer[keySet]
	fetching singleflight.Group
	fetched  time.Time // guarded by fetching
}

// keySet is one fetch of the issuer's keys. The tokens that they verified are forgotten with them.
type keySet struct {
	oidc.StaticKeySet
	fetched time.Time

	mu       sync.Mutex
	verified map[[sha256.Size]byte]verified
}

type verified struct {
	claims claims
	expiry time.Time
}

func newIssuer(url, audience string, log *slog.Logger) *issuer {
	client := &http.Client{CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) > 5 || !config.IsProtected(next.URL.String()) {
			return errors.New("redirected too often, or away from https")
		}
		return nil
	}}
	return &issuer{url: url, audience: audience, client: client, log: log}
}

func (i *issuer) verify(ctx context.Context, token string) (claims, *Refusal) {
	digest := sha256.Sum256([]byte(token))
	keys := i.held()
	if known := keys.recall(digest); time.Now().Before(known.expiry) {
		return known.claims, nil
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, badToken("the token is not a JWT signed with a public key")
	}
	payload := keys.open(ctx, token)
	if payload == nil { // the issuer may have a new key
		keys = i.await(ctx)
		if keys == nil {
			return nil, unavailable("the token cannot be checked while its issuer is out of reach; try again shortly")
		}
		payload = keys.open(ctx, token)
		if payload == nil {
			return nil, badToken("the token's signature is not the issuer's")
		}
	}
	headerType, _ := signed.Signatures[0].Protected.ExtraHeaders[jose.HeaderType].(string)
	known, refusal := i.read(ctx, token, headerType, payload)
	if refusal == nil {
		keys.remember(digest, known)
	}
	return known.claims, refusal
}

// read checks the claims of a token whose signature is good.
func (i *issuer) read(ctx context.Context, token, headerType string, payload []byte) (verified, *Refusal) {
	settings := &oidc.Config{SkipClientIDCheck: true} // checked below, for a reason that the caller can use
	for _, algorithm := range algorithms {
		settings.SupportedSigningAlgs = append(settings.SupportedSigningAlgs, string(algorithm))
	}
	checked, err := oidc.NewVerifier(i.url, opened(payload), settings).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return verified{}, badToken("the token has expired")
	}
	var all claims
	switch {
	case err != nil || json.Unmarshal(payload, &all, jsonopt.ExactNumbers) != nil || !inEffect(all):
		return verified{}, badToken("the token is malformed, is from another issuer, or is not valid yet")
	case !slices.Contains(all.audiences(), i.audience):
		return verified{}, badToken("the token is for another audience")
	case !all.isAccessToken(headerType):
		return verified{}, badToken("the token is not an access token; send the access token, not the ID token")
	}
	return verified{all, checked.Expiry}, nil
}

// inEffect allows a minute for clocks to differ, where the library allows five.
func inEffect(c claims) bool {
	notBefore, _ := strconv.ParseFloat(fmt.Sprint(c["nbf"]), 64) // 0 when there is none
	return notBefore <= float64(time.Now().Add(time.Minute).Unix())
}

// opened is the payload of a token whose signature has been verified already.
type opened []byte

func (payload opened) VerifySignature(context.Context, string) ([]byte, error) { return payload, nil }

// held returns the keys in hand, or nil, and has them fetched again when they are no longer fresh.
func (i *issuer) held() *keySet {
	keys := i.keys.Load()
	if keys == nil || time.Since(keys.fetched) > maxKeyAge {
		return nil
	}
	if time.Since(keys.fetched) > keyRefreshAge {
		i.refresh()
	}
	return keys
}

// current returns the keys in hand or else new ones, and nil when there are none to be had.
func (i *issuer) current(ctx context.Context) *keySet {
	if keys := i.held(); keys != nil {
		return keys
	}
	return i.await(ctx)
}

// await returns newly fetched keys, or nil.
func (i *issuer) await(ctx context.Context) *keySet {
	select {
	case result := <-i.refresh():
		return result.Val.(*keySet)
	case <-ctx.Done():
		return nil
	}
}

func (i *issuer) refresh() <-chan singleflight.Result {
	return i.fetching.DoChan("", func() (any, error) {
		time.Sleep(time.Until(i.fetched.Add(fetchGap)))
		public, err := i.fetch()
		i.fetched = time.Now()
		if err != nil {
			i.log.Warn("cannot fetch the issuer's keys", "issuer", i.url, "error", err)
			return (*keySet)(nil), err
		}
		keys := &keySet{PublicKeys: public, fetched: i.fetched}
		i.keys.Store(keys)
		return keys, nil
	})
}

// open returns the payload of a token that one of the keys signed, or else nil.
func (k *keySet) open(ctx context.Context, token string) []byte {
	if k == nil {
		return nil
	}
	payload, _ := k.VerifySignature(ctx, token)
	return payload
}

func (k *keySet) recall(digest [sha256.Size]byte) verified {
	if k == nil {
		return verified{}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.verified[digest]
}

func (k *keySet) remember(digest [sha256.Size]byte, token verified) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.verified == nil || len(k.verified) >= maxVerifiedTokens {
		k.verified = map[[sha256.Size]byte]verified{}
	}
	k.verified[digest] = token
}
