package duckdb

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/table"
	"cairn/internal/watch"
)

// sizeOf is 0 for a missing file.
func sizeOf(path string) int64 { return watch.StampOf(path).Size }

// survey is the source's files at one moment, learnt without opening any.
type survey struct {
	inUse []schema.Name
	// files lists the tables of a folder of files.
	files []tableFile
	// version changes with the tables' names and with the content of those in use.
	version string
	stamps  map[string]watch.Stamp
}

type tableFile struct {
	name schema.Name
	path string
}

func takeSurvey(c config.Warehouse, inUse []schema.Name) (*survey, error) {
	s := &survey{inUse: slices.Clone(inUse), stamps: map[string]watch.Stamp{}}
	if c.Path != "" {
		path, err := filepath.EvalSymlinks(c.Path)
		if err != nil {
			return nil, unreadable(c.Path, err)
		}
		s.version = digest(s.watch(c.Path), s.watch(path+".wal"), s.watch(walOf(path)))
		return s, nil
	}
	if err := s.list(c.Files, ""); err != nil {
		return nil, err
	}
	var facts []any
	paths := map[string]string{}
	for _, file := range s.files {
		facts = append(facts, file)
		if !s.uses(file.name) {
			continue
		}
		facts = append(facts, s.watch(file.path))
		key := strings.ToLower(sqlgen.DuckDB.Table(file.name))
		if other, taken := paths[key]; taken {
			return nil, problem.Place{File: file.path}.Errorf("is the table %s, and so is %s; remove or rename one", file.name, other)
		}
		paths[key] = file.path
	}
	s.version = digest(facts...)
	return s, nil
}

// walOf is where the engine looks for a database's log. It takes a "?" to begin options, as in a URL.
func walOf(path string) string {
	before, _, _ := strings.Cut(path, "?")
	return before + ".wal" + path[len(before):]
}

// list finds the tables of a folder. The top one has no schema, and its folders are schemas.
func (s *survey) list(dir, schemaName string) error {
	s.watch(dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(dir, err)
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil, strings.HasPrefix(name, "."):
		case info.IsDir() && schemaName == "":
			if err := s.list(path, name); err != nil {
				return err
			}
		case info.Mode().IsRegular() && table.Supported(path):
			s.files = append(s.files, tableFile{schema.Name{Schema: cmp.Or(schemaName, "main"), Table: strings.TrimSuffix(name, filepath.Ext(name))}, path})
		}
	}
	return nil
}

func (s *survey) watch(path string) watch.Stamp {
	s.stamps[path] = watch.StampOf(path)
	return s.stamps[path]
}

func (s *survey) uses(name schema.Name) bool { return slices.ContainsFunc(s.inUse, name.Matches) }

// hasParquet reports whether a snapshot would still read some of the files.
func (s *survey) hasParquet() bool {
	return slices.ContainsFunc(s.files, func(file tableFile) bool { return s.uses(file.name) && table.IsParquet(file.path) })
}

// isOutdated reports whether the source is now of another version, or gone.
func (s *survey) isOutdated(c config.Warehouse) bool {
	now, err := takeSurvey(c, s.inUse)
	return err != nil || now.version != s.version
}

// holds reports whether the files are still as they were.
func (s *survey) holds() bool {
	for path, then := range s.stamps {
		if watch.StampOf(path) != then {
			return false
		}
	}
	return true
}

func unreadable(path string, err error) error {
	return problem.Place{File: path}.Errorf("cannot be read: %v; restore it, or correct [warehouse] in %s", cmp.Or(errors.Unwrap(err), err), config.FileName)
}

// digest names some values in a way that fits a file name.
func digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return hex.EncodeToString(sum[:12])
}
