package table

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cairn/internal/config"
	"cairn/internal/schema"
)

// Declared is a table that a section of cairn.toml makes, with its files as they are now.
type Declared struct {
	Name schema.Name
	// Files are its own, and Sources also those of the tables that it looks up.
	Files, Sources []string
	// Folders are where a new file could join it.
	Folders []string
}

// List returns a warehouse's declared tables, parents included. It opens no file.
func List(w config.Warehouse) []Declared {
	var tables []Declared
	for _, name := range slices.Sorted(maps.Keys(w.Tables)) {
		d := w.Tables[name]
		t := Declared{Name: config.TableName(name)}
		t.Files, t.Folders = FindFiles(w.Files, d.Files)
		t.Sources = slices.Clone(t.Files)
		if d.Parent != nil {
			parent := t
			parent.Name = config.TableName(d.Parent.Table)
			tables = append(tables, parent)
		}
		for _, l := range d.Lookups {
			if other, _, ok := sectionOf(w, config.TableName(l.Table)); ok {
				files, folders := FindFiles(w.Files, w.Tables[other].Files)
				t.Sources, t.Folders = slices.Concat(t.Sources, files), slices.Concat(t.Folders, folders)
			}
		}
		tables = append(tables, t)
	}
	return tables
}

// sectionOf names the section that declares a table.
func sectionOf(w config.Warehouse, name schema.Name) (section string, isParent, ok bool) {
	for section, d := range w.Tables {
		if name.Matches(config.TableName(section)) {
			return section, false, true
		} else if d.Parent != nil && name.Matches(config.TableName(d.Parent.Table)) {
			return section, true, true
		}
	}
	return "", false, false
}

// FindFiles returns the files that fit some patterns, in the order of their names, and the folders that it looked in.
// A pattern is relative to dir, and only its last part may have wildcards. The folder before that may be PeriodMark.
func FindFiles(dir string, patterns []string) (files, folders []string) {
	for _, pattern := range patterns {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		within := []string{filepath.Dir(pattern)}
		if filepath.Base(within[0]) == PeriodMark {
			folders = append(folders, filepath.Dir(within[0]))
			within = matching(within[0], true)
		}
		for _, folder := range within {
			files = append(files, matching(filepath.Join(folder, filepath.Base(pattern)), false)...)
		}
		folders = append(folders, within...)
	}
	slices.SortFunc(files, func(a, b string) int {
		return cmp.Or(cmp.Compare(Stem(a), Stem(b)), cmp.Compare(a, b))
	})
	return slices.Compact(files), folders
}

// matching lists the files, or the folders, whose names fit the last part of a pattern.
func matching(pattern string, isDir bool) (paths []string) {
	folder, fits := filepath.Dir(pattern), Matcher(filepath.Base(pattern))
	entries, _ := os.ReadDir(folder) // Load reports a table that has no file
	for _, entry := range entries {
		if (fits(entry.Name()) || entry.Name() == filepath.Base(pattern)) && entry.IsDir() == isDir &&
			!isHidden(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// Stem is a file's name without its folder and its extension.
func Stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
