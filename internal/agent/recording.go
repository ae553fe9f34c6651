package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const (
	recordingVersion  = 2
	maxRecordingBytes = 256 << 20
)

// Recording is a Model that repeats what a model once said to exactly the same prompt.
type Recording struct {
	Version int    `json:"version"`
	Model   string `json:"model"`
	// Today is the date that the prompts were made on, and must be made on again.
	Today string `json:"today"`
	// Replies maps a prompt, as the hashes of its parts with spaces between them, to the reply.
	Replies map[string]Message `json:"replies"`
	// Parts holds the text behind each hash, once, so that a miss can say what differs.
	Parts map[string]string `json:"parts"`

	// Live, if it is set, answers the prompts that are not recorded, and its replies are added.
	Live Model `json:"-"`
	// Added counts those replies.
	Added int `json:"-"`
	// Inexact counts the replies of a version 1 recording that were given to a prompt in other words.
	Inexact int `json:"-"`
}

// NewRecording returns an empty recording of a model on a date.
func NewRecording(model, today string) *Recording {
	return &Recording{Version: recordingVersion, Model: model, Today: today, Replies: map[string]Message{}, Parts: map[string]string{}}
}

// ReadRecording reads what Save wrote.
func ReadRecording(path string) (*Recording, error) {
	text, err := plaintext.ReadFile(path, maxRecordingBytes)
	if err != nil {
		return nil, err
	}
	var r Recording
	err = json.Unmarshal(text, &r)
	switch at := (problem.Place{File: path}); {
	case r.Version > recordingVersion:
		return nil, at.Errorf("is a recording of version %d, and this Cairn reads version %d; upgrade Cairn, or record again", r.Version, recordingVersion)
	case err != nil || r.Version < 1 || r.Replies == nil || r.Parts == nil:
		return nil, at.Errorf("is not a recording; make one with --record FILE --model MODEL")
	}
	return &r, nil
}

// Save replaces the file at path, whole or not at all. Only its owner may read it, since prompts hold data.
func (r *Recording) Save(path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".recording-")
	if err == nil {
		defer os.Remove(file.Name())
		encoder := jsontext.NewEncoder(file, jsonopt.Stable, jsontext.WithIndent(" "))
		if err = cmp.Or(json.MarshalEncode(encoder, r), file.Close()); err == nil {
			err = os.Rename(file.Name(), path)
		}
	}
	if err != nil {
		return problem.Place{File: path}.Errorf("cannot be written: %v; record to another file", err)
	}
	return nil
}

// Reply returns the recorded reply. A new prompt goes to Live or, with none, is an error.
func (r *Recording) Reply(ctx context.Context, prompt Prompt) (Message, error) {
	parts := partsOf(prompt)
	hashes := make([]string, len(parts))
	for i, part := range parts {
		sum := sha256.Sum256([]byte(part))
		hashes[i] = hex.EncodeToString(sum[:12])
	}
	key := strings.Join(hashes, " ")
	if said, ok := r.Replies[key]; ok {
		return said, nil
	}
	if r.Live == nil {
		if said, ok := r.replyFromVersion1(parts, hashes); ok {
			return said, nil
		}
		return Message{}, problem.Errorf("this prompt was never recorded: %s; add --model %s to record it afresh", r.difference(parts, hashes), r.Model)
	}
	said, err := r.Live.Reply(ctx, prompt)
	if err != nil {
		return Message{}, err
	}
	r.Replies[key] = said
	r.Added++
	for i, part := range parts {
		r.Parts[hashes[i]] = part
	}
	return said, nil
}

// A prompt's parts are its tools, then its messages, of which the second is the question.
const questionPart = 2

func partsOf(prompt Prompt) []string {
	var tools strings.Builder
	for _, t := range prompt.Tools {
		parameters, _ := json.Marshal(t.Parameters, jsonopt.Stable) // it came from JSON, or goes out as JSON
		fmt.Fprintf(&tools, "%s: %s\n%s\n", t.Name, t.Description, parameters)
	}
	parts := []string{tools.String()}
	for _, m := range prompt.Messages {
		var part strings.Builder
		fmt.Fprintf(&part, "%s %s\n%s", m.Role, m.CallID, m.Text)
		for _, call := range m.Calls {
			fmt.Fprintf(&part, "\n%q %q %q", call.ID, call.Tool, call.Arguments)
		}
		parts = append(parts, part.String())
	}
	return parts
}

// difference finds the recorded prompt for this question that agrees longest, and says where it stops.
func (r *Recording) difference(parts, hashes []string) string {
	agreed, nearest := -1, []string(nil)
	for _, key := range slices.Sorted(maps.Keys(r.Replies)) {
		recorded := strings.Fields(key)
		if len(recorded) <= questionPart || recorded[questionPart] != hashes[questionPart] {
			continue
		}
		if n := commonLength(recorded, hashes); n > agreed || n == agreed && len(recorded) > len(nearest) {
			agreed, nearest = n, recorded
		}
	}
	switch {
	case nearest == nil:
		return "the question is new"
	case agreed == len(nearest) || agreed == len(hashes):
		return "the recorded conversation ended sooner"
	}
	was, now := []rune(r.Parts[nearest[agreed]]), []rune(parts[agreed])
	from := max(0, commonLength(was, now)-40)
	excerpt := func(text []rune) string { return plaintext.Cut(plaintext.Line(string(text[from:])), 120) }
	what := []string{"the tools differ", "the instructions or the metric list differ", "a tool's reply differs"}[min(agreed, 2)]
	return fmt.Sprintf("%s, which read %q and now %q", what, excerpt(was), excerpt(now))
}

func commonLength[T comparable](a, b []T) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
