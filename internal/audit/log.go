package audit

import (
	"bytes"
	"io"
	"path/filepath"
	"sync"
)

// FileName is the log's name in the state folder.
const FileName = "audit.jsonl"

// Log appends entries. Many goroutines and many processes may share one.
type Log struct {
	project string

	mu    sync.Mutex
	out   io.Writer
	line  bytes.Buffer
	flood flood
}

// Open returns the log in a state folder. The file is opened by the first entry.
func Open(stateDir, project string) *Log {
	return To(&file{path: filepath.Join(stateDir, FileName), limit: maxFileBytes}, project)
}

// To returns a log that writes each line to w in one call.
func To(w io.Writer, project string) *Log {
	return &Log{project: project, out: w}
}

// Write returns once the operating system has the line, so no kill can lose it.
func (l *Log) Write(e *Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.absorb(e) {
		return nil
	}
	return l.write(*e)
}

func (l *Log) write(e Entry) error {
	e.Project = l.project
	if err := e.encode(&l.line); err != nil {
		return err
	}
	_, err := l.out.Write(l.line.Bytes())
	return err
}

// Close writes the counts that are pending, and closes the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.writeCounts()
	if f, ok := l.out.(*file); ok {
		f.close()
	}
	return err
}
