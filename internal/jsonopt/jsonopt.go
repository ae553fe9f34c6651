// Package jsonopt holds the options that Cairn passes to encoding/json/v2.
package jsonopt

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
)

// Stable writes the same bytes for the same value: maps are sorted by key. Invalid UTF-8, which users' data
// may hold, becomes U+FFFD instead of an error.
var Stable = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// ExactNumbers reads a number into an any as a json.Number, which keeps every digit. The default is a float64.
var ExactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, value *any) error {
	if in.PeekKind() != '0' {
		return errors.ErrUnsupported // the usual decoding applies
	}
	digits, err := in.ReadValue()
	*value = jsonv1.Number(digits)
	return err
}))
