// Package audit keeps one line for every call, and reads those lines back.
//
// An entry is the record of one call, and a line is its JSON. A refusal is a call that was turned away before any
// work: for its credential, its role or its rate. A flag is a pattern in one principal's entries that deserves a look.
package audit

import (
	"encoding/json/jsontext"
	"strings"
	"time"
)

// Version is that of the line's format.
const Version = 1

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
	MinimumGroupSize int                 `json:"minimum_group_size,omitzero"`
	Client           string              `json:"client,omitempty"`
	Address          string              `json:"address,omitempty"`
	Tool             string              `json:"tool,omitempty"`
	Arguments        jsontext.Value      `json:"arguments,omitzero"`
	Ignored          []string            `json:"ignored_arguments,omitempty"`
	Outcome          Outcome             `json:"outcome"`
	Reason           string              `json:"reason,omitempty"`
	SQL              string              `json:"sql,omitempty"`
	Rows             int                 `json:"rows"`
	Milliseconds     float64             `json:"duration_ms"`
	TraceID          string              `json:"trace_id,omitempty"`
	// Count is set on a line that stands for that many refusals.
	Count int `json:"count,omitzero"`
	// Cut marks a line whose longer fields were shortened. Its arguments may then be a string.
	Cut bool `json:"cut,omitzero"`
	// UnknownTool marks a Tool that the caller made up.
	UnknownTool bool `json:"unknown_tool,omitzero"`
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
