package audit

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// maxFileBytes is the size at which the log is set aside under a dated name.
const maxFileBytes = 100 << 20

// file appends whole lines to a path that other processes append to, rotate or remove.
type file struct {
	path  string
	limit int64

	open     *os.File
	identity fs.FileInfo
	end      int64 // where our last line ended
}

func (f *file) Write(line []byte) (n int, err error) {
	defer func() {
		if err != nil || unlock(f.open) != nil {
			f.close() // which unlocks too
		}
	}()
	size, err := f.lock()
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
	if n, err = f.open.Write(line); err != nil {
		_ = f.open.Truncate(size) // failing that, the next writer ends the half line
		return 0, err
	}
	f.end = size + int64(n)
	return n, nil
}

// lock holds the file that is now at the path, and returns its size.
func (f *file) lock() (size int64, err error) {
	for ; ; f.close() {
		if f.open == nil {
			if f.open, err = os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
				return 0, err
			}
			if f.identity, err = f.open.Stat(); err != nil {
				return 0, err
			}
		}
		if err := lock(f.open); err != nil {
			return 0, err
		}
		now, err := os.Stat(f.path)
		if err != nil || !os.SameFile(now, f.identity) {
			continue // another process set it aside, or removed it
		}
		if now.Size() < f.limit {
			return now.Size(), nil
		}
		if err := f.rotate(); err != nil {
			return now.Size(), nil //nolint:nilerr // a log that cannot be renamed goes on growing
		}
	}
}

// rotate renames the file for the time at which it ends.
func (f *file) rotate() error {
	dated := "audit-" + time.Now().UTC().Format("20060102T150405.000000000") + ".jsonl"
	return os.Rename(f.path, filepath.Join(filepath.Dir(f.path), dated))
}

func (f *file) close() {
	if f.open != nil {
		f.open.Close()
	}
	f.open, f.end = nil, 0
}
