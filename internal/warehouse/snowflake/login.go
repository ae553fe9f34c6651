package snowflake

import (
	"cmp"
	"crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/snowflakedb/gosnowflake/v2"
	"github.com/youmark/pkcs8"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/warehouse"
	"cairn/internal/warehouse/sqlsource"
)

// confine keeps the driver from probing the clouds' metadata addresses, from loading a native library, and
// from writing a log of its own. It reads the first two settings only from the environment.
var confine = sync.OnceFunc(func() {
	_ = os.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
	_ = os.Setenv("SF_DISABLE_MINICORE", "true")
	gosnowflake.GetLogger().SetOutput(io.Discard)
})

func settings(c *config.Config, secrets *sqlsource.Secrets) (*gosnowflake.Config, error) {
	address, err := sqlsource.ParseAddress(c, "warehouse", "role", "authenticator", "account", "tls", "ca")
	if err != nil {
		return nil, err
	}
	database, _, _ := strings.Cut(address.Database(), "/") // a schema may follow
	if address.User.Username() == "" || database == "" {
		return nil, problem.Errorf("url needs a user and a database; write it as snowflake://USER@ACCOUNT/DATABASE")
	}
	host := address.Hostname()
	account, _, _ := strings.Cut(host, ".")
	if !address.Options.Has("account") && !strings.Contains(host, ".snowflakecomputing.") && !warehouse.IsLocal(host) {
		host += ".snowflakecomputing.com"
	}
	s := &gosnowflake.Config{
		Account: cmp.Or(address.Options.Get("account"), account), Host: host, User: address.User.Username(),
		Database: database, Warehouse: address.Options.Get("warehouse"), Role: address.Options.Get("role"),
		Application: "cairn", CleanupTimeout: 5 * time.Second,
		Params: map[string]*string{
			"timezone": new(c.Metrics.Location.String()), "query_tag": new("cairn"), "client_telemetry_enabled": new("false"),
			// An account's own settings could cut a table short.
			"rows_per_resultset": new("0"),
			// These two bound the memory that a result takes.
			"client_prefetch_threads": new("2"), "client_result_chunk_size": new("48"),
		},
	}
	s.Port, _ = strconv.Atoi(cmp.Or(address.Port(), "443"))
	if s.Transporter, s.Protocol, err = address.Transport(); err != nil {
		return nil, err
	}
	return s, signIn(s, address, secrets)
}

func signIn(s *gosnowflake.Config, address *sqlsource.Address, secrets *sqlsource.Secrets) (err error) {
	key := []byte(secrets.Get("SNOWFLAKE_PRIVATE_KEY_RAW"))
	if path := secrets.Path("SNOWFLAKE_PRIVATE_KEY_FILE", "SNOWFLAKE_PRIVATE_KEY_PATH"); path != "" {
		if key, err = address.ReadFile(path); err != nil {
			return err
		}
	}
	s.Token, s.Password = secrets.Get("SNOWFLAKE_TOKEN"), secrets.Get("SNOWFLAKE_PASSWORD")
	switch authenticator := address.Options.Get("authenticator"); {
	case authenticator != "" && authenticator != "oauth":
		return problem.Errorf("url has authenticator=%s; write oauth for an OAuth token, or else leave it out",
			authenticator)
	case authenticator == "oauth":
		s.Authenticator, s.Password = gosnowflake.AuthTypeOAuth, ""
	case len(key) > 0:
		s.Authenticator, s.Token, s.Password = gosnowflake.AuthTypeJwt, "", ""
		s.PrivateKey, err = parseKey(key, secrets.Get("PRIVATE_KEY_PASSPHRASE"))
	case s.Token != "":
		s.Authenticator, s.Password = gosnowflake.AuthTypePat, ""
	case s.Password == "":
		return problem.Errorf("there is no secret to sign in with; " +
			"set SNOWFLAKE_PRIVATE_KEY_FILE, SNOWFLAKE_TOKEN or SNOWFLAKE_PASSWORD")
	}
	return err
}

// parseKey reads a PKCS #8 key, as PEM or, as dbt allows, as bare base64.
func parseKey(text []byte, passphrase string) (*rsa.PrivateKey, error) {
	der, _ := base64.StdEncoding.DecodeString(string(text))
	if block, _ := pem.Decode(text); block != nil {
		der = block.Bytes
	}
	key, err := pkcs8.ParsePKCS8PrivateKeyRSA(der, []byte(passphrase))
	if err != nil {
		return nil, problem.Errorf("the private key cannot be read; give an RSA key in PKCS #8, " +
			"and set PRIVATE_KEY_PASSPHRASE if, and only if, it is encrypted")
	}
	return key, nil
}
