package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"

	"cairn/internal/jsonopt"
)

// printJSON writes a value and a line break.
func printJSON(w io.Writer, value any, options ...json.Options) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, append(options, jsonopt.Stable)...), value)
}

// decodeReply keeps every digit of a reply's numbers.
func decodeReply(result string, into any) error {
	return json.Unmarshal([]byte(result), into, jsonopt.ExactNumbers)
}
