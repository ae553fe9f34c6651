package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cairn/internal/problem"
)

// The files of a snapshot's folder. Each role's file lies beside them, named for its scope.
const (
	wholeFile  = "whole.duckdb"
	cloneFile  = "clone.duckdb"
	schemaFile = "schema.json"
)

func isRoleFile(name string) bool { return name != wholeFile && name != cloneFile }

// store is the folder of copies, which many processes and projects share:
//
//	FAMILY-VERSION-EXPIRY/  one snapshot, and the role files cut from it
//	XX.lock                 held by the builder of a family that begins with XX
//	XX.work/                that builder's unfinished files
//
// Families share 256 locks so that no lock file ever has to be removed, which cannot be done safely.
type store struct {
	dir   string
	bytes int64
}

// label names a snapshot. A family is a source with the settings that shape its copies.
type label struct {
	family, version string
	expires         time.Time
}

func (l label) String() string {
	return fmt.Sprintf("%s-%s-%d", l.family, l.version, l.expires.UnixMicro())
}

// labels lists the snapshots, the last to expire first.
func (s store) labels() []label {
	entries, _ := os.ReadDir(s.dir) // a folder that is not there yet holds none
	var labels []label
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "-"); len(parts) == 3 {
			micros, _ := strconv.ParseInt(parts[2], 10, 64)
			labels = append(labels, label{parts[0], parts[1], time.UnixMicro(micros)})
		}
	}
	slices.SortFunc(labels, func(a, b label) int { return b.expires.Compare(a.expires) })
	return labels
}

func (s store) path(l label, file string) string { return filepath.Join(s.dir, l.String(), file) }

// exclusively runs build as the family's only builder, with an empty folder to work in.
func (s store) exclusively(ctx context.Context, family string, build func(work string) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	stem := filepath.Join(s.dir, family[:2])
	lock, work := flock.New(stem+".lock"), stem+".work"
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	defer os.RemoveAll(work)
	s.sweep()
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return err
	}
	return build(work)
}

// sweep removes expired snapshots, and what killed builders left.
func (s store) sweep() {
	for _, l := range s.labels() {
		if time.Now().After(l.expires) {
			s.remove(l)
		}
	}
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(filepath.Join(s.dir, entry.Name()), ".work"); ok {
			lock := flock.New(stem + ".lock")
			if free, _ := lock.TryLock(); free {
				_ = os.RemoveAll(stem + ".work") // the next sweep tries again
			}
			lock.Close()
		}
	}
}

// remove deletes a snapshot. Processes that have its files open go on reading them.
func (s store) remove(l label) {
	_ = os.RemoveAll(s.path(l, "")) // what stays is swept once it expires
}

// makeRoom deletes other copies until some new bytes fit beside the snapshot that they belong to:
// role files first, since they are quick to cut again, and the oldest first.
func (s store) makeRoom(bytes int64, keep label) error {
	type copyFile struct {
		fs.FileInfo
		label label
	}
	var roles, wholes []copyFile
	needed, total := bytes, bytes
	for _, l := range s.labels() {
		entries, _ := os.ReadDir(s.path(l, ""))
		for _, entry := range entries {
			info, err := entry.Info()
			switch {
			case err != nil || filepath.Ext(entry.Name()) != ".duckdb":
				continue
			case isRoleFile(entry.Name()):
				roles = append(roles, copyFile{info, l})
			case l.String() != keep.String():
				wholes = append(wholes, copyFile{info, l})
			default:
				needed += info.Size()
			}
			total += info.Size()
		}
	}
	if needed > s.bytes {
		return problem.Errorf("the copy of the data needs %d MB of disk, more than disk_mb allows; raise disk_mb under [limits]", needed>>20+1)
	}
	byAge := func(a, b copyFile) int { return cmp.Compare(a.ModTime().UnixNano(), b.ModTime().UnixNano()) }
	slices.SortFunc(roles, byAge)
	slices.SortFunc(wholes, byAge)
	for _, file := range append(roles, wholes...) {
		if total <= s.bytes {
			break
		}
		total -= file.Size()
		if isRoleFile(file.Name()) {
			_ = os.Remove(s.path(file.label, file.Name())) // another process may have been first
		} else {
			s.remove(file.label)
		}
	}
	return nil
}
