package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cairn/internal/problem"
	"cairn/internal/watch"
)

// The files of a snapshot's folder. Each role's file lies beside them, named for its scope.
const (
	wholeFile    = "whole.duckdb"
	cloneFile    = "clone.duckdb"
	manifestFile = "manifest.json"
)

// Each kind of build has its own locks, so that a long copy of a server holds up nothing else.
const (
	localLock  = "local"
	remoteLock = "remote"
	rulesLock  = "rules"
	roleLock   = "role"
)

func isRoleFile(name string) bool { return name != wholeFile && name != cloneFile }

// sizeOf is 0 for a missing file.
func sizeOf(path string) int64 { return watch.StampOf(path).Size }

// folder holds the copies, and many processes and projects share it:
//
//	SOURCE-FAMILY-ID/  one snapshot, and the role files built from it
//	KIND.XX.lock       held by the builder of a family that begins with XX
//	KIND.XX.work/      that builder's unfinished files
//
// Families share 256 locks so that no lock file ever has to be removed, which cannot be done safely.
type folder struct {
	dir      string
	maxBytes int64
}

// label names a snapshot. Its source is a warehouse with the settings that shape its copies.
// Its family is that with the tables in use.
type label struct{ source, family, id string }

func (l label) String() string { return l.source + "-" + l.family + "-" + l.id }

// labels lists the snapshots.
func (s folder) labels() (labels []label) {
	entries, _ := os.ReadDir(s.dir) // a folder that is not there yet holds none
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "-"); len(parts) == 3 {
			labels = append(labels, label{parts[0], parts[1], parts[2]})
		}
	}
	return labels
}

func (s folder) path(l label, file string) string { return filepath.Join(s.dir, l.String(), file) }

// publish moves a finished snapshot into place, and only then removes the others of its family.
func (s folder) publish(draft string, m *manifest, l label) error {
	if err := m.write(filepath.Join(draft, manifestFile)); err != nil {
		return err
	}
	if err := s.makeRoom(sizeOf(filepath.Join(draft, wholeFile))+sizeOf(filepath.Join(draft, cloneFile)), l); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path(l, "")); err != nil {
		return err
	}
	for _, older := range s.labels() {
		if older.family == l.family && older != l {
			s.remove(older)
		}
	}
	return nil
}

// publishRole moves a finished role file into place, and removes the scope's files that it outdates.
func (s folder) publishRole(draft string, l label, file, scope string) error {
	entries, _ := os.ReadDir(s.path(l, ""))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scope+"-") && filepath.Ext(entry.Name()) == ".duckdb" {
			_ = os.Remove(s.path(l, entry.Name())) // another process may have been first
		}
	}
	if err := s.makeRoom(sizeOf(draft), l); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path(l, file)); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err) // the snapshot's folder was removed meanwhile
	}
	return nil
}

// exclusively runs build as the family's only builder of its kind, with an empty folder to work in.
func (s folder) exclusively(ctx context.Context, kind, family string, build func(work string) error) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	stem := filepath.Join(s.dir, kind+"."+family[:2])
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

// sweep removes expired and unreadable snapshots, and what killed builders left.
func (s folder) sweep() {
	for _, l := range s.labels() {
		// Only a manifest that cannot be used is a reason. A failure to open one may pass.
		m, err := readManifest(s.path(l, manifestFile))
		if m != nil && (err != nil || time.Now().After(m.Expires)) || errors.Is(err, fs.ErrNotExist) {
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
func (s folder) remove(l label) {
	_ = os.RemoveAll(s.path(l, "")) // what stays is swept once it expires
}

// makeRoom deletes other copies until some new bytes fit beside the snapshot that they belong to:
// role files first, since they are quick to build again, and the oldest first.
func (s folder) makeRoom(bytes int64, keep label) error {
	type storedFile struct {
		fs.FileInfo
		label label
	}
	var roles, wholes []storedFile
	needed, total := bytes, bytes
	for _, l := range s.labels() {
		if l.family == keep.family && l != keep { // it is about to go
			continue
		}
		entries, _ := os.ReadDir(s.path(l, ""))
		for _, entry := range entries {
			info, err := entry.Info()
			switch {
			case err != nil || filepath.Ext(entry.Name()) != ".duckdb":
				continue
			case isRoleFile(entry.Name()):
				roles = append(roles, storedFile{info, l})
			case l != keep:
				wholes = append(wholes, storedFile{info, l})
			default:
				needed += info.Size()
			}
			total += info.Size()
		}
	}
	if needed > s.maxBytes {
		return problem.Errorf("the copy of the data needs %d MB of disk, more than disk_mb allows; "+
			"raise disk_mb under [limits]", needed>>20+1)
	}
	byAge := func(a, b storedFile) int { return cmp.Compare(a.ModTime().UnixNano(), b.ModTime().UnixNano()) }
	slices.SortFunc(roles, byAge)
	slices.SortFunc(wholes, byAge)
	for _, file := range append(roles, wholes...) {
		if total <= s.maxBytes {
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
