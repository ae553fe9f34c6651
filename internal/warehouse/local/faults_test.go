package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/warehouse"
	"cairn/internal/watch"
)

const (
	sumOfIDs = "SELECT sum(id) FROM shop.orders"
	emeaSum  = "1498500" // 3 × (0 + 1 + ... + 999)
	addOrder = "INSERT INTO shop.orders (id, region) VALUES (1000000, 'EMEA')"
	addedSum = "2498500"
)

func TestAWarmStartNeedsOnlyTheRolesFile(t *testing.T) {
	s := newShop(t)
	s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	version := s.source().ID()
	must(t, os.Remove(s.files("*/" + wholeFile)[0]))
	s = s.restart()
	s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	if s.source().ID() != version {
		t.Error("the snapshot was taken again")
	}
	s.expect("lead", "APAC", sumOfIDs, "1499500")
}

func TestChangedDataIsSeenAtOnce(t *testing.T) {
	s := newShop(t)
	before := s.open("lead", "EMEA")
	s.change(addOrder)
	s.expect("lead", "EMEA", sumOfIDs, addedSum)
	if got := show(before.Query(t.Context(), sumOfIDs, 0)); got != emeaSum || before.ID() == s.open("lead", "EMEA").ID() {
		t.Errorf("a request under way got %s", got)
	}
	if len(s.files("*-*")) != 1 || len(s.pool.instances) != 1 {
		t.Errorf("left behind: %v, %v", s.files("*-*"), s.pool.instances)
	}
}

func TestCopiesExpire(t *testing.T) {
	s := newShop(t)
	for _, step := range []struct {
		clock time.Duration
		fresh bool
	}{{59 * time.Minute, false}, {61 * time.Minute, true}, {0, true}} {
		before := s.source().ID()
		s.now = func() time.Time { return time.Now().Add(step.clock) }
		if fresh := s.source().ID() != before; fresh != step.fresh {
			t.Errorf("at %v, a new copy: %v", step.clock, fresh)
		}
	}
}

func TestAWriterHoldsTheSource(t *testing.T) {
	s := newShop(t)
	s.source()
	writer := s.spawn("writer", addOrder)
	if line := writer.line(); line != "holding" {
		t.Fatal(line)
	}
	for _, s = range []*shop{s, openShop(t, s.dir)} {
		s.expect("lead", "EMEA", sumOfIDs, emeaSum)
		if !strings.Contains(s.source().Note(), "copy made at") {
			t.Errorf("note: %q", s.source().Note())
		}
	}
	s.now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	if _, err := s.Current(t.Context(), inUse); !problem.Is(err) {
		t.Errorf("an expired copy gave %v", err)
	}
	writer.kill() // its change is now in the log alone
	s.now = func() time.Time { return time.Now().Add(2 * time.Second) }
	s.expect("lead", "EMEA", sumOfIDs, addedSum)
	if s.source().Note() != "" {
		t.Errorf("note: %q", s.source().Note())
	}
}

// interrupted is a source to which something happens once it has been listed.
type interrupted struct {
	warehouse.Source
	happen func()
}

func (s interrupted) Begin(ctx context.Context, inUse []schema.Name, w warehouse.Workspace) (warehouse.Reading, error) {
	defer s.happen()
	return s.Source.Begin(ctx, inUse, w)
}

func TestASourceReplacedDuringTheCopyIsNotPublished(t *testing.T) {
	s, other := newShop(t), newShop(t)
	other.change(addOrder)
	s.Store.source = interrupted{s.Store.source, sync.OnceFunc(func() {
		must(t, os.Rename(other.config.Warehouse.Path, s.config.Warehouse.Path))
	})}
	if _, err := s.Refresh(t.Context(), inUse, warehouse.RefreshOptions{}); err == nil || len(s.folder.labels()) != 0 {
		t.Error("the old data was published")
	}
	s.expect("lead", "EMEA", sumOfIDs, addedSum)
}

// overwrite changes the bytes that follow a file's headers.
func overwrite(step int, change func(byte) byte) func(string) error {
	return func(path string) error {
		text, err := os.ReadFile(path)
		for i := min(3*4096, len(text)/2); i < len(text); i += step {
			text[i] = change(text[i])
		}
		return errors.Join(err, os.WriteFile(path, text, 0o600))
	}
}

// The last two harms are those of a power cut, since copies are not flushed to the disk.
var harms = map[string]func(string) error{
	"emptied":   func(path string) error { return os.Truncate(path, 0) },
	"truncated": func(path string) error { return os.Truncate(path, min(watch.StampOf(path).Size/2, 300_000)) },
	"scrambled": overwrite(100, func(b byte) byte { return ^b }),
	"removed":   os.Remove,
	"zeroed":    overwrite(1, func(byte) byte { return 0 }),
	"as new": func(path string) error {
		removed := os.Remove(path)
		db, err := writer(path)
		return errors.Join(removed, err, db.Close())
	},
}

func TestDamagedCopiesAreRebuilt(t *testing.T) {
	s := newShop(t)
	for name, harm := range harms {
		for _, restart := range []bool{true, false} {
			t.Log(name, "with a restart:", restart)
			s = s.restart()
			s.open("lead", "EMEA").Close()
			s.open("analyst", "").Close()
			for _, path := range s.files("*/*.duckdb") {
				must(t, harm(path))
			}
			if restart {
				s = s.restart()
			}
			s.expect("lead", "EMEA", sumOfIDs, emeaSum)
			s.expect("analyst", "", sumOfIDs, "4498500")
		}
	}
	must(t, os.Truncate(s.files("*/" + manifestFile)[0], 10))
	s = s.restart()
	s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	must(t, os.RemoveAll(filepath.Dir(s.folder.dir)))
	s.expect("lead", "APAC", sumOfIDs, "1499500")
}

func TestTwentyProcessesShareOneSnapshot(t *testing.T) {
	s := newShop(t)
	regions, sums := []string{"EMEA", "APAC"}, []string{emeaSum, "1499500"}
	var callers []*process
	for i := range 20 {
		callers = append(callers, s.spawn("caller", regions[i%2]))
	}
	for i, caller := range callers {
		caller.line()
		if got, want := caller.line(), s.source().ID()+" "+sums[i%2]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if files := s.files("*/*.duckdb"); len(files) != 3 {
		t.Errorf("copies: %v", files)
	}
}

// TestKilledBuildersLeaveNothingToClean kills as many times as CAIRN_KILLS says, or a few.
func TestKilledBuildersLeaveNothingToClean(t *testing.T) {
	s, random, kills := newShop(t), rand.New(rand.NewPCG(1, 2)), 5
	_, _ = fmt.Sscan(os.Getenv("CAIRN_KILLS"), &kills)
	began := time.Now()
	s.open("lead", "EMEA").Close()
	build := time.Since(began)
	for i := range kills {
		s.change(addOrder)
		caller := s.spawn("caller", "EMEA")
		caller.line()
		time.Sleep(time.Duration(random.Int64N(int64(build))))
		caller.kill()
		s.expect("lead", "EMEA", sumOfIDs, fmt.Sprint(1498500+1000000*(i+1)))
	}
	must(t, os.MkdirAll(filepath.Join(s.folder.dir, "zz.work", "snapshot"), 0o700))
	s.expect("lead", "APAC", sumOfIDs, "1499500")
	if left := s.files("*.work"); len(left) > 0 || len(s.files("*-*")) != 1 {
		t.Errorf("left behind: %v", s.files("*"))
	}
}

func TestMemoryAndDiskAreTotals(t *testing.T) {
	s := newShop(t).restart(func(c *config.Config) { c.Limits.MemoryMB, c.Limits.DiskMB = 96, 4 })
	var requests sync.WaitGroup
	for i := range 8 {
		requests.Go(func() {
			s.expect("lead", fmt.Sprint("nowhere", i), sumOfIDs, "<nil>")
			s.expect("lead", "EMEA", sumOfIDs, emeaSum)
		})
	}
	requests.Wait()
	var memory, disk int64
	for _, in := range s.pool.instances {
		memory += in.memory
	}
	for _, path := range s.files("*/*.duckdb") {
		disk += watch.StampOf(path).Size
	}
	if len(s.pool.instances) > 3 || memory > 48<<20 || disk > 4<<20 {
		t.Errorf("%d instances, %d bytes of memory, %d of disk", len(s.pool.instances), memory, disk)
	}
	// A list cannot spill: this one outgrows an instance's share but not the reserve, and the next outgrows both.
	s.expect("lead", "EMEA", "SELECT len(list(i)) FROM range(1000000) AS t(i)", "1000000")
	if _, err := s.open("lead", "EMEA").Query(t.Context(), "SELECT len(list(i)) FROM range(50000000) AS t(i)", 0); !problem.Is(err) {
		t.Errorf("got %v", err)
	}
	s.change("INSERT INTO shop.order_lines SELECT hash(i) >> 2, hash(-i) >> 2 FROM range(400000) AS t(i)")
	if _, err := s.Current(t.Context(), inUse); !problem.Is(err) || !strings.Contains(err.Error(), "disk_mb") {
		t.Errorf("got %v", err)
	}
}

// newShopOfFiles returns the shop as Parquet files, and the SQL that writes them again.
func newShopOfFiles(t *testing.T) (s *shop, export string) {
	s = newShop(t)
	data := filepath.Join(s.dir, "data")
	must(t, os.MkdirAll(filepath.Join(data, "shop"), 0o700))
	export = fmt.Sprintf("COPY shop.orders TO '%s/shop/orders.parquet'; COPY shop.lines TO '%[1]s/shop/lines.parquet'", data)
	s.change(export)
	return s.restart(func(c *config.Config) { c.Warehouse = config.Warehouse{Files: data} }), export
}

func TestNoRoleReadsTheSourcesFiles(t *testing.T) {
	s, export := newShopOfFiles(t)
	before := s.source()
	analyst := s.open("analyst", "")
	scope := s.scope("lead", "EMEA")
	s.change(addOrder + ";" + export)
	if got := show(analyst.Query(t.Context(), "SELECT sum(id), (SELECT count(*) FROM duckdb_views() WHERE NOT internal) FROM shop.orders", 0)); got != "4498500 0" {
		t.Errorf("a request under way got %s", got)
	}
	lead, err := before.Open(t.Context(), scope)
	must(t, err)
	defer lead.Close()
	if got := show(lead.Query(t.Context(), sumOfIDs, 0)); got != addedSum || strings.HasPrefix(lead.ID(), before.ID()) {
		t.Errorf("got %s, from %s", got, lead.ID())
	}
	s.expect("lead", "APAC", "SELECT list(id) = list(id ORDER BY id) FROM shop.lines", "true")
}

func TestADamagedParquetFileIsNamed(t *testing.T) {
	s, _ := newShopOfFiles(t)
	file, err := os.OpenFile(filepath.Join(s.config.Warehouse.Files, "shop", "lines.parquet"), os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte(strings.Repeat("\xff", 200)), 4)
	must(t, errors.Join(err, file.Close()))
	if _, err := s.source().Whole(t.Context()); !problem.Is(err) || !strings.Contains(err.Error(), "shop.lines") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderOfFiles(t *testing.T) {
	s, export := newShopOfFiles(t)
	data := s.config.Warehouse.Files
	s.expect("lead", "EMEA", sumOfIDs, emeaSum)
	s.change(addOrder + ";" + export)
	s.expect("lead", "EMEA", sumOfIDs, addedSum)

	unused := filepath.Join(data, "notes.parquet")
	must(t, os.WriteFile(unused, []byte("not a table"), 0o600))
	source := s.source()
	if got := strings.Join(source.Schema().Names(), " "); got != "main.notes shop.lines shop.orders" {
		t.Errorf("tables: %s", got)
	}
	must(t, os.WriteFile(unused, []byte("nor this"), 0o600))
	if s.source().ID() != source.ID() {
		t.Error("a table that is not in use made a new copy")
	}
	must(t, os.Rename(unused, filepath.Join(data, "shop", "lines.parquet")))
	if _, err := s.Current(t.Context(), inUse); !problem.Is(err) || !strings.Contains(err.Error(), "lines.parquet") {
		t.Errorf("got %v", err)
	}
}

func TestReloadsLeakNothing(t *testing.T) {
	s := newShop(t)
	reload := func() string {
		s.change(addOrder)
		s.summarize("EMEA", sumOfIDs)
		_, err := s.source().Open(t.Context(), s.scope("broken", ""))
		descriptors, _ := os.ReadDir("/dev/fd")
		return fmt.Sprint(err != nil, len(descriptors), len(s.pool.instances), len(s.rollups.byKey), len(s.files("*/*")))
	}
	first := reload()
	for range 3 {
		if next := reload(); next != first {
			t.Errorf("refusal, descriptors, instances, rollups and files went from %s to %s", first, next)
		}
	}
}
