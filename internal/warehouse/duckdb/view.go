package duckdb

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/schema"
	"cairn/internal/sqlgen"
	"cairn/internal/sqltext"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// view is a view's CREATE statement, and what it was found to read.
type view struct {
	sql        string
	isAnalyzed bool
	tokens     sqltext.Expr
	// files are those that it reads itself, with the folders in which a pattern could match more.
	files []warehouse.File
	clock schema.Clock
	// isRelocated is true if it had relative paths, which are absolute in its tokens.
	isRelocated bool
	// err says why it could not be made again with those paths.
	err error
}

// dependencies adds to found an object and all that it may read, through any number of views.
// Any word that is an object's name counts. Relative paths are looked up in dirs.
func (r *reading) dependencies(o *object, dirs []string, found []*object) []*object {
	found = append(found, o)
	if o.view == nil {
		return found
	}
	if !o.view.isAnalyzed {
		o.view.analyze(dirs)
	}
	words := map[string]bool{}
	for _, token := range o.view.tokens {
		words[token.Name()] = true
	}
	for _, other := range r.objects {
		if words[strings.ToLower(other.name.Table)] && !slices.Contains(found, other) {
			found = r.dependencies(other, dirs, found)
		}
	}
	return found
}

var (
	dataFile = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\.(csv|tsv|parquet|json|jsonl|ndjson)(\.gz|\.zst)?$`)
	})
	fileFunction = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(read_.+|parquet_.+|glob|sniff_csv)$`) })
)

// analyze finds the view's files, and makes their paths absolute. DuckDB would look in the working folder first.
func (v *view) analyze(dirs []string) {
	e, _ := sqltext.Scan(strings.TrimSuffix(v.sql, ";")) // a view that cannot be scanned is copied as it is
	v.isAnalyzed, v.tokens, v.clock = true, e, e.Clock()
	argumentEnd := 0 // of the argument that names a function's files
	for i, token := range e {
		if token.Kind == sqltext.Word && e.Is(i+1, "(") && fileFunction().MatchString(token.Name()) {
			for argumentEnd = i + 2; !e.Is(argumentEnd, ",", ")"); {
				argumentEnd = e.Skip(argumentEnd)
			}
		}
		if token.Kind != sqltext.String && token.Kind != sqltext.Quoted || e.Is(i-1, "||") {
			continue
		}
		quote := token.Text[:1]
		path := strings.ReplaceAll(token.Text[1:len(token.Text)-1], quote+quote, quote)
		isArgument := i < argumentEnd && quote == "'"
		if !isArgument && !dataFile().MatchString(path) || strings.Contains(path, "://") {
			continue
		}
		pattern := path
		if e.Is(i+1, "||") { // the rest is computed
			pattern += "*"
		}
		dir, files, exists := locate(pattern, dirs)
		v.files = append(v.files, files...)
		// Elsewhere the text may be a value or a column's name, and is only watched.
		isRead := isArgument || quote == `"` && (e.Is(i-1, "from", "join") || exists && e.Is(i-1, "(", ","))
		if isRead && dir != "" {
			path = escapePattern(dir) + string(filepath.Separator) + path
			e[i].Text, v.isRelocated = quote+strings.ReplaceAll(path, quote, quote+quote)+quote, true
		}
	}
}

// locate returns the first folder in which a relative pattern matches, or else the first of all. The
// folder is empty for an absolute pattern. The files are those to watch for another result.
func locate(pattern string, dirs []string) (dir string, files []warehouse.File, exists bool) {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(pattern, "~/") {
		pattern = filepath.Join(home, pattern[2:])
	}
	if filepath.IsAbs(pattern) {
		files, exists = expand("", pattern)
		return "", files, exists
	}
	for _, dir := range dirs {
		more, exists := expand(dir, pattern)
		if files = append(files, more...); exists {
			return dir, files, true
		}
	}
	return dirs[0], files, false
}

// expand lists the files under dir that a pattern may match, and the folders that it looks through.
func expand(dir, pattern string) (files []warehouse.File, exists bool) {
	wild := strings.IndexAny(pattern, "*?[")
	if wild < 0 {
		file := warehouse.FileAt(filepath.Join(dir, pattern))
		return []warehouse.File{file}, file.Stamp.Exists()
	}
	fixed, _ := filepath.Split(pattern[:wild])
	var walk func(path string, parts []string)
	walk = func(path string, parts []string) {
		files = append(files, warehouse.File{Path: path, Stamp: watch.StampOf(path)})
		children, _ := os.ReadDir(path) // the view reports what it cannot read
		for _, child := range children {
			inner := filepath.Join(path, child.Name())
			rest := parts
			if parts[0] == "**" && child.IsDir() {
				walk(inner, parts)
			}
			if parts[0] == "**" && len(parts) > 1 {
				rest = parts[1:]
			}
			if fits, _ := filepath.Match(strings.ReplaceAll(rest[0], "[!", "[^"), child.Name()); !fits {
				continue
			}
			if len(rest) == 1 && !child.IsDir() {
				files, exists = append(files, warehouse.FileAt(inner)), true
			} else if len(rest) > 1 && (child.IsDir() || child.Type() == fs.ModeSymlink) {
				walk(inner, rest[1:])
			}
		}
	}
	walk(filepath.Join(dir, fixed), strings.Split(filepath.ToSlash(pattern[len(fixed):]), "/"))
	return files, exists
}

func escapePattern(path string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}

// relocateViews makes some views again with absolute paths, if any needs that. The database is read-only,
// so one in memory takes its name, and holds those views and a view of each table that they read.
func (r *reading) relocateViews(ctx context.Context, needed []*object) error {
	if !slices.ContainsFunc(needed, func(o *object) bool { return o.view != nil && o.view.isRelocated }) {
		return nil
	}
	r.catalog = "cairn_source"
	name := sqlgen.DuckDB.Ident(r.name)
	var original string
	if err := r.conn.QueryRowContext(ctx, "SELECT current_database()").Scan(&original); err != nil {
		return err
	}
	rows, err := r.conn.QueryContext(ctx, "SELECT schema_name FROM duckdb_schemas() WHERE database_name = $1", r.name)
	if err != nil {
		return err
	}
	schemas, err := warehouse.Texts(rows)
	if err != nil {
		return err
	}
	var setUp strings.Builder
	fmt.Fprintf(&setUp, "ALTER DATABASE %s SET ALIAS TO %s; ATTACH ':memory:' AS %[1]s;", name, r.catalog)
	fallback := []string{name + ".main", r.catalog + ".main"} // the database's macros and types stay where they are
	for _, row := range schemas {
		fmt.Fprintf(&setUp, "CREATE SCHEMA IF NOT EXISTS %s.%s;", name, sqlgen.DuckDB.Ident(row[0]))
		fallback = append(fallback, r.catalog+"."+sqlgen.DuckDB.Ident(row[0]))
	}
	useFirst := func(catalog, schema string) string {
		path := sqlgen.DuckDB.Ident(catalog) + "." + sqlgen.DuckDB.Ident(schema) + "," + strings.Join(fallback, ",")
		return "SET search_path = " + sqlgen.DuckDB.Literal(path) + ";"
	}
	var views []*object
	for _, o := range needed {
		if o.view != nil && o.view.tokens != nil {
			views = append(views, o)
		} else {
			fmt.Fprintf(&setUp, "CREATE VIEW %s.%s AS FROM %s.%[2]s;", name, sqlgen.DuckDB.Table(o.name), r.catalog)
		}
	}
	if _, err := r.conn.ExecContext(ctx, setUp.String()); err != nil {
		return err
	}
	slices.Reverse(views)
	// A view is bound as it is made, so they are made in as many rounds as their order needs.
	for left := -1; len(views) != left; {
		left = len(views)
		views = slices.DeleteFunc(views, func(o *object) bool {
			_, o.view.err = r.conn.ExecContext(ctx, useFirst(r.name, o.name.Schema)+o.view.tokens.String())
			return o.view.err == nil
		})
	}
	for _, o := range views { // a view that reads one of these must not fall back on the original
		for _, reader := range needed {
			if reader.view != nil && reader.view.err == nil && o.view.isRelocated &&
				slices.Contains(r.dependencies(reader, nil, nil), o) {
				reader.view.err = o.view.err
			}
		}
	}
	_, err = r.conn.ExecContext(ctx, useFirst(original, "main"))
	return err
}
