package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pelletier/go-toml/v2"

	"cairn/internal/access"
	"cairn/internal/problem"
	"cairn/internal/tomlfile"
	"cairn/internal/watch"
)

// keyPrefix tells an API key from a token, for us and for secret scanners.
const keyPrefix = "cairn_"

// idLength is how much of its hash names a key.
const idLength = 12

// Key is what is stored of an API key.
type Key struct {
	Person string `toml:"person"`
	// Role may be empty, and Attributes incomplete: [people] supplies the rest at each request.
	Role       string              `toml:"role,omitempty"`
	Attributes map[string][]string `toml:"attributes,inline,omitempty"`
	// Expires is the last day, in UTC, on which the key works. Empty means never.
	Expires string `toml:"expires,omitempty"`
	// SHA256 needs no salt or stretching, since a key is 130 random bits.
	SHA256 string `toml:"sha256"`
}

// ID names the key without giving it away.
func (k Key) ID() string { return k.SHA256[:idLength] }

// Principal returns whom the key stands for under the rules, whether or not they would be let in.
func (k Key) Principal(rules *access.Rules) access.Principal { return k.identity().withPerson(rules) }

func (k Key) identity() identity {
	return identity{names: []string{k.Person}, User: k.Person, Role: k.Role, Attributes: lowered(k.Attributes)}
}

func (k Key) check() error {
	if _, err := time.Parse(time.DateOnly, k.Expires); err != nil && k.Expires != "" {
		return problem.Errorf(`the expiry %q is not a date; write it as "2030-12-31"`, k.Expires)
	}
	if strings.TrimSpace(k.Person) == "" || len(k.SHA256) != 2*sha256.Size {
		return problem.Errorf("a key needs a person and a sha256; make it with cairn key add PERSON")
	}
	return nil
}

type keyFile struct {
	Keys []Key `toml:"keys"`
}

func hash(secret string) string {
	digest := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(digest[:])
}

// ReadKeys returns the keys in a file. A missing file has none.
func ReadKeys(path string) ([]Key, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var stored keyFile
	file, err := tomlfile.Read(path, &stored)
	if err != nil {
		return nil, err
	}
	var problems problem.List
	for i, key := range stored.Keys {
		problems.Add(file.At("keys", strconv.Itoa(i)), key.check())
	}
	return stored.Keys, problems.Err()
}

// AddKey stores a new key that would be let in under the rules, and returns its secret.
func AddKey(path string, rules *access.Rules, key *Key) (secret string, err error) {
	secret = keyPrefix + rand.Text()
	key.SHA256 = hash(secret)
	if err := key.check(); err != nil {
		return "", err
	}
	p := key.Principal(rules)
	if p.Role == "" {
		return "", problem.Errorf("%s has no role under [people] in %s; add them there, or pass --role", key.Person, access.FileName)
	}
	if _, err := rules.Grant(p); err != nil {
		return "", err
	}
	return secret, editKeys(path, func(keys []Key) []Key { return append(keys, *key) })
}

// RevokeKeys removes the key with an id, or every key of a person, and returns how many went.
func RevokeKeys(path, idOrPerson string) (removed int, err error) {
	err = editKeys(path, func(keys []Key) []Key {
		kept := slices.DeleteFunc(keys, func(k Key) bool { return k.ID() == idOrPerson || strings.EqualFold(k.Person, idOrPerson) })
		removed = len(keys) - len(kept)
		return kept
	})
	if err == nil && removed == 0 {
		err = problem.Errorf("no key has the id or person %q; see cairn key list", idOrPerson)
	}
	return removed, err
}

// editKeys replaces the file in one step, and one editor at a time, so no revocation is undone.
func editKeys(path string, edit func([]Key) []Key) error {
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return problem.Place{File: path}.Errorf("cannot be written: %v; set api_keys under [http] to a file in a writable folder", err)
	}
	defer lock.Close()
	keys, err := ReadKeys(path)
	if err != nil {
		return err
	}
	text, err := toml.Marshal(keyFile{edit(keys)})
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append([]byte("# Written by cairn key. It holds hashes, not keys.\n\n"), text...), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// keyring follows a key file, so that a revoked key fails at its next request.
type keyring struct {
	watch.Value[map[string]Key] // by hash
}

func newKeyring(path string, log *slog.Logger) *keyring {
	r := new(keyring)
	r.Paths = watch.Files(path)
	r.Load = func() (map[string]Key, error) {
		keys, err := ReadKeys(path)
		if err != nil {
			log.Error("cannot load the API keys", "error", err)
		}
		byHash := map[string]Key{}
		for _, key := range keys {
			byHash[key.SHA256] = key
		}
		return byHash, err
	}
	return r
}

func (r *keyring) verify(secret string) (identity, *Refusal) {
	keys, err := r.Get()
	key, ok := keys[hash(secret)]
	switch {
	case err != nil:
		return identity{}, unavailable("the file of API keys cannot be loaded; keys are refused until it is mended")
	case !ok:
		return identity{}, badToken("the API key is unknown or revoked")
	case key.Expires != "" && key.Expires < time.Now().UTC().Format(time.DateOnly):
		return identity{User: key.Person}, badToken("the API key has expired")
	}
	return key.identity(), nil
}
