// Package audit keeps one line for every call, and reads those lines back.
package audit

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"cairn/internal/plaintext"
)

// Version is that of the line's format.
const Version = 1

// longestLine bounds a line in bytes.
const longestLine = 64 << 10

// Outcome says how a call ended.
type Outcome string

// The outcomes.
const (
	Answered  Outcome = "answered"
	Declined  Outcome = "declined"  // forbidden, or the model itself declined
	Invalid   Outcome = "error"     // the caller can repair it
	Limited   Outcome = "limited"   // over the rate limit
	Cancelled Outcome = "cancelled" // by the caller, or by the time limit
	Refused   Outcome = "refused"   // a bad token, or no usable role
	Failed    Outcome = "failed"    // an internal failure
)

// Entry is one line of the log. It never holds a token or a result's values.
type Entry struct {
	Version          int                 `json:"version"`
	Time             time.Time           `json:"time"`
	Project          string              `json:"project,omitempty"`
	User             string              `json:"principal"`
	Role             string              `json:"role"`
	Attributes       map[string][]string `json:"attributes,omitempty"`
	MinimumGroupSize int                 `json:"minimum_group_size,omitempty"`
	Client           string              `json:"client,omitempty"`
	Address          string              `json:"address,omitempty"`
	Tool             string              `json:"tool,omitempty"`
	Arguments        json.RawMessage     `json:"arguments,omitempty"`
	Ignored          []string            `json:"ignored_arguments,omitempty"`
	Outcome          Outcome             `json:"outcome"`
	Reason           string              `json:"reason,omitempty"`
	SQL              string              `json:"sql,omitempty"`
	Rows             int                 `json:"rows"`
	Milliseconds     float64             `json:"duration_ms"`
	Trace
	// Count is set on a line that stands for that many refusals.
	Count int `json:"count,omitempty"`
	// Cut marks a line whose longer fields were shortened. Its arguments may then be a string.
	Cut bool `json:"cut,omitempty"`
	// UnknownTool marks a Tool that the caller made up.
	UnknownTool bool `json:"unknown_tool,omitempty"`
}

// KnownTool returns the tool's name, unless that is only the caller's own text.
func (e *Entry) KnownTool() string {
	if e.UnknownTool {
		return ""
	}
	return e.Tool
}

// Forbidden reports whether the call was declined because the role may not see what it asked for.
func (e *Entry) Forbidden() bool {
	return e.Outcome == Declined && strings.HasPrefix(e.Reason, "forbidden")
}

// ClaimsRole reports whether an argument's name is an attempt to choose a role.
func ClaimsRole(argument string) bool { return strings.EqualFold(argument, "role") }

// encode replaces the buffer with the entry as one line of JSON, shortened if need be.
func (e Entry) encode(line *bytes.Buffer) error {
	e.Version, e.Time = Version, e.Time.UTC()
	encoder := json.NewEncoder(line)
	encoder.SetEscapeHTML(false)
	line.Reset()
	if err := encoder.Encode(&e); err == nil && line.Len() <= longestLine && utf8.Valid(e.Arguments) {
		return nil
	}
	line.Reset()
	return encoder.Encode(e.shortened())
}

// shortened fits in a line even if every character takes six bytes.
func (e Entry) shortened() Entry {
	e.Cut = true
	for _, text := range []*string{&e.Project, &e.User, &e.Role, &e.Client, &e.Address, &e.Tool} {
		*text = plaintext.Cut(*text, 200)
	}
	e.Reason, e.SQL = plaintext.Cut(e.Reason, 500), plaintext.Cut(e.SQL, 3000)
	e.Ignored = e.Ignored[:min(len(e.Ignored), 5)]
	if len(e.Arguments) > 2000 || !json.Valid(e.Arguments) || !utf8.Valid(e.Arguments) {
		e.Arguments, _ = json.Marshal(plaintext.Cut(string(e.Arguments), 2000)) // a string always encodes
	}
	if attributes, _ := json.Marshal(e.Attributes); len(attributes) > 4000 {
		e.Attributes = nil
	}
	return e
}
