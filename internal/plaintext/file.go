package plaintext

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cairn/internal/problem"
)

// ReadFile reads a configuration file of at most limit bytes: UTF-8, or what its byte order mark says.
func ReadFile(path string, limit int64) ([]byte, error) {
	at := problem.Place{File: path}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, at.Errorf("no such file; create it, or correct the path that leads here")
	} else if err != nil {
		return nil, at.Errorf("cannot be read: %v; check its permissions", errors.Unwrap(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	if err != nil {
		return nil, at.Errorf("cannot be read: %v; check that it is a text file", err)
	}
	if int64(len(text)) > limit {
		return nil, at.Errorf("is larger than the limit of %d MB; split it or remove what is not needed", limit>>20)
	}
	for line := range bytes.Lines(text) {
		at.Line++
		if !utf8.Valid(line) {
			return nil, at.Errorf("is not UTF-8 text; save the file as UTF-8")
		}
	}
	return text, nil
}
