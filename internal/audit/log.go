package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// FileName is the log's name in the state folder.
const FileName = "audit.jsonl"

// rotateAt is the size at which the log is set aside under a dated name.
const rotateAt = 100 << 20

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
	path := filepath.Join(stateDir, FileName)
	return To(&file{path: path, lock: flock.New(path + ".lock"), limit: rotateAt}, project)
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
	l.line.Reset()
	if err := e.appendLine(&l.line); err != nil {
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

// file appends whole lines to a path that other processes append to, rotate or remove.
type file struct {
	path  string
	lock  *flock.Flock
	limit int64

	open     *os.File
	identity fs.FileInfo
	end      int64 // where our last line ended
}

func (f *file) Write(line []byte) (int, error) {
	if err := f.lock.Lock(); err != nil {
		return 0, err
	}
	defer f.lock.Unlock() //nolint:errcheck // closing its descriptor releases the lock in any case
	size, err := f.follow()
	if err != nil {
		return 0, err
	}
	if size != f.end && size > 0 {
		// A writer that was killed may have left half a line, which must not swallow ours.
		var last [1]byte
		if _, err := f.open.ReadAt(last[:], size-1); err != nil || last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	n, err := f.open.Write(line)
	if err != nil {
		_ = f.open.Truncate(size) // failing that, the next writer ends the half line
		f.close()
		return 0, err
	}
	f.end = size + int64(n)
	return n, nil
}

// follow makes sure that the open file is the one now at the path, and returns its size.
func (f *file) follow() (int64, error) {
	info, err := os.Stat(f.path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return 0, err
	case err == nil && info.Size() >= f.limit:
		f.close()
		dated := fmt.Sprintf("audit-%s.jsonl", time.Now().UTC().Format("20060102T150405.000000000"))
		if err := os.Rename(f.path, filepath.Join(filepath.Dir(f.path), dated)); err != nil {
			return 0, err
		}
	case err == nil && f.open != nil && os.SameFile(info, f.identity):
		return info.Size(), nil
	}
	f.close()
	if f.open, err = os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return 0, err
	}
	if f.identity, err = f.open.Stat(); err != nil {
		return 0, err
	}
	return f.identity.Size(), nil
}

func (f *file) close() {
	if f.open != nil {
		f.open.Close()
	}
	f.open, f.end = nil, 0
}
