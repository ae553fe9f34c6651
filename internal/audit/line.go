package audit

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"

	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
)

// The sizes of a line's parts, in bytes.
const (
	// BriefArguments is all the room that a call's arguments get unless it was answered.
	BriefArguments = 4 << 10
	// maxArguments holds any tool call's arguments, so what was answered is always on record in full.
	maxArguments = 1 << 20
	// maxRest bounds an answered call's other fields, and briefRest those of any other call.
	maxRest   = 64 << 10
	briefRest = 4 << 10
)

// encode replaces the buffer with the entry as one line of JSON, shortened if need be.
func (e Entry) encode(line *bytes.Buffer) error {
	e.Version, e.Time = Version, e.Time.UTC()
	argumentsRoom, restRoom := BriefArguments, briefRest
	if e.Outcome == Answered {
		argumentsRoom, restRoom = maxArguments, maxRest
	}
	if len(e.Arguments) == 0 {
		e.Arguments = nil
	} else if len(e.Arguments) > argumentsRoom || !e.Arguments.IsValid() {
		e.Arguments, e.Cut = shortenArguments(e.Arguments, argumentsRoom), true
	}
	write := func() error {
		line.Reset()
		return json.MarshalWrite(line, &e, jsonopt.Stable)
	}
	err := write()
	if err == nil && line.Len() > restRoom+min(len(e.Arguments), argumentsRoom) {
		e.shortenRest(restRoom)
		err = write()
	}
	line.WriteByte('\n')
	return err
}

// shortenRest cuts every field but the arguments.
func (e *Entry) shortenRest(room int) {
	e.Cut = true
	for _, text := range []*string{&e.Project, &e.User, &e.Role, &e.Client, &e.Address, &e.Tool, &e.TraceID} {
		*text = plaintext.Cut(plaintext.Clean(*text), 200)
	}
	e.Reason, e.SQL = plaintext.Cut(e.Reason, 500), plaintext.Cut(e.SQL, room/16)
	e.Ignored = e.Ignored[:min(len(e.Ignored), 5)]
	if attributes, _ := json.Marshal(e.Attributes, jsonopt.Stable); len(attributes) > room/4 {
		e.Attributes = nil
	}
}

// shortenArguments cuts the long values first, so that the short ones beside them are still there to read.
// What is not JSON becomes a string.
func shortenArguments(arguments jsontext.Value, room int) jsontext.Value {
	var value any
	if json.Unmarshal(arguments, &value, jsonopt.ExactNumbers, jsonopt.Stable) == nil {
		for n := 512; n >= 4; n /= 2 {
			if text, _ := json.Marshal(shorten(value, n), jsonopt.Stable); len(text) <= room {
				return text
			}
		}
	}
	text, _ := jsontext.AppendQuote(nil, plaintext.Cut(plaintext.Clean(string(arguments)), BriefArguments/5))
	return text // the only error is for invalid UTF-8, which has been replaced
}

// shorten keeps at most n items of each list and object, and 8n characters of each text.
func shorten(value any, n int) any {
	switch value := value.(type) {
	case string:
		return plaintext.Cut(value, 8*n)
	case []any:
		kept := make([]any, min(len(value), n))
		for i := range kept {
			kept[i] = shorten(value[i], n)
		}
		if len(value) > n {
			kept = append(kept, fmt.Sprintf("… %d more", len(value)-n))
		}
		return kept
	case map[string]any:
		kept := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(value))[:min(len(value), n)] {
			kept[plaintext.Cut(key, 8*n)] = shorten(value[key], n)
		}
		if len(value) > n {
			kept["…"] = fmt.Sprintf("%d more", len(value)-n)
		}
		return kept
	}
	return value
}
