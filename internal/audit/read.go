package audit

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Files returns the logs of a state folder, the oldest first.
func Files(stateDir string) ([]string, error) {
	all, err := os.ReadDir(stateDir)
	var paths []string
	for _, file := range all {
		if name := file.Name(); name == FileName || strings.HasPrefix(name, "audit-") && strings.HasSuffix(name, ".jsonl") {
			paths = append(paths, filepath.Join(stateDir, name))
		}
	}
	return paths, err
}

// Read visits each entry, and counts the lines that are none: one that a kill cut short, or
// another program's, where the log went to stderr.
func Read(r io.Reader, visit func(*Entry)) (skipped int, err error) {
	lines := bufio.NewReaderSize(r, 2*maxArguments)
	for err == nil {
		var line []byte
		line, err = lines.ReadSlice('\n')
		var e Entry
		// Arguments are as the caller sent them, and may repeat a key.
		if json.Unmarshal(line, &e, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) == nil &&
			e.Version == Version && e.Outcome != "" {
			visit(&e)
		} else if len(bytes.TrimSpace(line)) > 0 {
			skipped++
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return skipped, err
}

// Filter selects entries. A field left empty selects all.
type Filter struct {
	Project, User, Role, Tool, TraceID string
	Outcome                            Outcome
	Since, Until                       time.Time
}

// Keeps reports whether the entry is selected.
func (f Filter) Keeps(e *Entry) bool {
	fits := func(wanted, got string) bool { return wanted == "" || strings.EqualFold(wanted, got) }
	return fits(f.Project, e.Project) && fits(f.User, e.User) && fits(f.Role, e.Role) && fits(f.Tool, e.Tool) &&
		fits(f.TraceID, e.TraceID) && fits(string(f.Outcome), string(e.Outcome)) &&
		!e.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Before(f.Until))
}
