package audit

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
)

// Trace places a call in a distributed trace.
type Trace struct {
	TraceID string `json:"trace_id,omitempty"`
	// ParentSpan is the caller's span, if the trace is theirs. Unsampled is their wish to leave it unrecorded.
	ParentSpan string `json:"-"`
	Unsampled  bool   `json:"-"`
}

// Continue reads a W3C traceparent. Without a valid one, it starts a new trace.
func Continue(traceParent string) Trace {
	parts := strings.SplitN(traceParent, "-", 5)
	if len(parts) < 4 || !isHex(parts[0], 2) || parts[0] == "ff" || !isID(parts[1], 32) || !isID(parts[2], 16) || !isHex(parts[3], 2) {
		return Trace{TraceID: NewID(16)}
	}
	return Trace{TraceID: parts[1], ParentSpan: parts[2], Unsampled: strings.ContainsAny(parts[3][1:], "02468ace")}
}

// NewID returns that many random bytes, in hexadecimal.
func NewID(bytes int) string {
	id := make([]byte, bytes)
	rand.Read(id)
	return hex.EncodeToString(id)
}

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

func isID(text string, digits int) bool { return isHex(text, digits) && strings.Trim(text, "0") != "" }
