package sources

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAFileThatIsOpenForWritingIsNotRead(t *testing.T) {
	s := newShop(t, onFiles, analyst)
	file := s.startWriting("data/orders.csv")
	_, err := file.WriteString("1,2026-01-05,north,1\n")
	s.must(err)
	s.expect(refused)
	s.expectProblem("another program is writing")
	s.write("data/.~lock.orders.csv#", "") // LibreOffice is only showing it
	s.expect("1")
	s.must(errors.Join(file.Close(), os.Remove(s.path("data/.~lock.orders.csv#"))))

	file = s.startWriting("data/orders.csv")
	if rows, notes := s.rows(`{"metrics": ["revenue"]}`); rows != "[[1]]" || !strings.Contains(notes, "copy made at") {
		t.Errorf("got %s, %s", rows, notes)
	}
	_, err = file.WriteString("1,2026-01-05,north,5\n")
	s.must(errors.Join(err, file.Close()))
	s.expect("5")
}

func TestAFileThatGrowsInBatchesIsReadOnlyWhole(t *testing.T) {
	s := newShop(t, onFiles, analyst)
	s.write("data/orders.csv", regions)
	s.expect("1111")
	done := make(chan error, 1)
	go func() {
		err := os.WriteFile(s.path("data/orders.csv"), []byte(header), 0o600)
		for i := range 8 { // each batch opens the file anew
			time.Sleep(200 * time.Millisecond)
			file, _ := os.OpenFile(s.path("data/orders.csv"), os.O_APPEND|os.O_WRONLY, 0)
			_, failure := fmt.Fprintf(file, "%d,2026-01-05,north,2\n", i)
			err = errors.Join(err, failure, file.Close())
		}
		done <- err
	}()
	for len(done) == 0 {
		if got := s.total(); got != "1111" && got != "16" {
			t.Errorf("got %s", got)
		}
	}
	s.must(<-done)
	s.expect("16")
}

const sixOrders = `(SELECT i AS id, DATE '2026-01-05' + CAST(i % 2 AS INTEGER) AS day,
	['a/b c', '007', NULL][i % 3 + 1] AS region, CAST(10 ** i AS BIGINT) AS amount FROM range(6) AS t(i))`

func TestAPartitionedFolderIsOneTable(t *testing.T) {
	s := newShop(t, `files = "data/region=all"`, analyst) // a folder above the table adds no column
	s.must(os.Mkdir(s.path("data/region=all"), 0o700))
	s.sql("COPY " + sixOrders + " TO '$DIR/data/region=all/orders' (FORMAT parquet, PARTITION_BY (region, day))")
	want := `[["007",10010],["a/b c",1001],[null,100100]]`
	if rows, _ := s.rows(`{"metrics": ["revenue"], "group_by": ["order__region"]}`); rows != want {
		t.Errorf("got %s", rows)
	}
	if rows, _ := s.rows(`{"metrics": ["revenue"], "filters": {"metric_time": "2026-01-06"}}`); rows != "[[101010]]" {
		t.Errorf("got %s", rows)
	}
	s.must(os.RemoveAll(s.path("data/region=all/orders/region=007/day=2026-01-06")))
	s.expect("111101")
}

func TestASparkFolderIsOneTable(t *testing.T) {
	for _, folder := range []string{"orders", "orders.parquet", "main/orders"} {
		s := newShop(t, onFiles, analyst)
		folder = "data/" + folder
		s.write(folder+"/_SUCCESS", "")
		s.write(folder+"/.part-00000-c000.snappy.parquet.crc", "x")
		s.sql(fmt.Sprintf(`COPY (FROM %s WHERE id < 2) TO '$DIR/%s/part-00000-c000.snappy.parquet';
			COPY (SELECT amount, 1 AS added, day, region, id FROM %[1]s WHERE id >= 2) TO '$DIR/%[2]s/part-00001-c000.snappy.parquet'`,
			sixOrders, folder))
		earlier := time.Now().Add(-time.Minute)
		s.must(os.Chtimes(s.path(folder), earlier, earlier))
		s.expect("111111")
		s.write(folder+"/_temporary/0/part-00002.parquet", "half")
		s.must(os.Remove(s.path(folder + "/part-00000-c000.snappy.parquet")))
		s.expect("111111")
		s.must(os.Rename(s.path(folder+"/_temporary"), s.path(folder+"/_delta_log")))
		s.expectProblem("deleted rows")
	}
}

func TestOneTenantsBadCellStopsOnlyThatTenant(t *testing.T) {
	good := header
	for i := range 30 {
		good += fmt.Sprintf("%d,%d/01/2026,north,$1.50\n", i, i+1)
	}
	for name, rows := range map[string]string{
		"text among numbers": "90,05/01/2026,south,secret\n",
		"text among dates":   "90,secret,south,1\n",
		"no such day":        "90,31/02/2026,south,1\n",
		"another order":      "90,01/13/2026,south,1\n",
		"another mark":       "90,05/01/2026,south,\"1.234,56\"\n",
		"another currency":   "90,05/01/2026,south,€3\n",
		"a code":             "90,05/01/2026,south,007\n",
		"mostly text":        strings.Repeat("90,05/01/2026,south,secret\n", 200),
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, onFiles, filtered("region = :a"))
			s.write("data/orders.csv", good+rows)
			request := `{"metrics": ["revenue"], "group_by": ["metric_time__month"]}`
			if got, _ := s.rows(request, "north"); got != `[["2026-01-01",45]]` {
				t.Errorf("the north got %s", got)
			}
			if got, reply := s.rows(request, "south"); got != refused || strings.Contains(reply, "secret") {
				t.Errorf("the south got %s, %s", got, reply)
			}
			s.expect(refused)
			s.expectProblem("orders.csv:32")
		})
	}
}

func TestABadCellThatARuleReadsStopsTheRole(t *testing.T) {
	s := newShop(t, onFiles, filtered("region = :a AND (ends IS NULL OR ends > DATE '2026-01-01')"))
	s.write("data/orders.csv", "id,day,region,amount,ends\n1,2026-01-05,north,1,2026-05-01\n"+
		"2,2026-01-05,north,10,2026-05-01\n3,2026-01-05,north,100,secret\n")
	if got, reply := s.rows(`{"metrics": ["revenue"]}`, "north"); got != refused || strings.Contains(reply+s.log.String(), "secret") {
		t.Errorf("got %s, %s", got, reply)
	}
}

func TestAFileWithNoRowsGivesNoTotal(t *testing.T) {
	s := newShop(t, onFiles, analyst)
	s.write("data/orders.csv", header)
	if got, reply := s.rows(`{"metrics": ["revenue"], "group_by": ["metric_time__month"]}`); got != "[]" {
		t.Errorf("got %s, %s", got, reply)
	}
}

func TestHalfAParquetFileSpoilsNoCopy(t *testing.T) {
	s := newShop(t, onFiles, filtered("region = :a"))
	s.sql("COPY " + sixOrders + " TO '$DIR/data/orders.parquet'")
	s.expect("10010", "007")
	s.startWriting("data/orders.parquet")
	s.expect(refused, "a/b c") // its rows were only pointed to
	s.open = nil
	s.expect("10010", "007")
}
