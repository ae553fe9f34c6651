package files

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cairn/internal/problem"
	"cairn/internal/table"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

// partName matches the names that Spark, Arrow, Dask, Polars and DuckDB give the files of a dataset.
var partName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(part[-._]\d.*|data_\d+|0000\d{4}|[0-9a-f]{32}(-\d+)?)\.parquet$`)
})

// isDataset tells a dataset from other folders. Where it could be a schema, its names must show that it is none.
func isDataset(dir string, mayBeSchema bool) bool {
	children, _ := os.ReadDir(dir) // a folder that cannot be read is reported when it is listed
	var parts, others int
	for _, child := range children {
		switch name := child.Name(); {
		case name == "_SUCCESS", name == "_temporary", name == "_delta_log":
			return true
		case isHidden(name):
		case child.IsDir() && strings.Contains(name, "="), partName().MatchString(name):
			parts++
		case table.IsParquet(name) && !child.IsDir() && (!mayBeSchema || table.IsParquet(dir)):
			parts++
		case child.IsDir(), table.Supported(name):
			others++
		}
	}
	return parts > 0 && others == 0
}

// isHidden reports whether a name is one that the writers of datasets keep for themselves.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// listDataset returns a dataset's Parquet files, and those with its folders as the files to watch.
func listDataset(root string) (parts []string, files []warehouse.File, err error) {
	const maxDepth = 16 // a link can make a cycle
	at := problem.Place{File: root}
	var walk func(dir string, depth int) error
	walk = func(dir string, depth int) error {
		// A folder is half written while only some of its files are there.
		files = append(files, warehouse.File{Path: dir, Stamp: watch.StampOf(dir), MayBePartial: true})
		children, err := os.ReadDir(dir)
		if err != nil {
			return unreadable(dir, err)
		}
		for _, child := range children {
			path := filepath.Join(dir, child.Name())
			switch info, unknown := os.Stat(path); {
			case child.Name() == "_temporary":
				err = fmt.Errorf("%s: %w", root, warehouse.ErrBusy)
			case child.Name() == "_delta_log", child.Name() == ".hoodie", isIcebergMetadata(path):
				err = at.Errorf("is a Delta, Hudi or Iceberg table, whose files also hold deleted rows; export it as plain Parquet")
			case unknown != nil, isHidden(child.Name()):
			case info.IsDir() && depth == maxDepth:
				err = at.Errorf("has folders nested deeper than the limit of %d; remove any link that leads back into it", maxDepth)
			case info.IsDir():
				err = walk(path, depth+1)
			case table.IsParquet(path):
				parts, files = append(parts, path), append(files, warehouse.FileAt(path))
			case table.Supported(path):
				err = at.Errorf("holds %s, but only Parquet files make one table; write it all as Parquet", child.Name())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err = walk(root, 0); err == nil && parts == nil {
		err = at.Errorf("holds no Parquet file; write the table again")
	}
	return parts, files, err
}

func isIcebergMetadata(path string) bool {
	if filepath.Base(path) != "metadata" {
		return false
	}
	children, _ := os.ReadDir(path)
	return slices.ContainsFunc(children, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".metadata.json") })
}
