package local

import (
	"encoding/binary"
	"errors"
	"strings"
	"unsafe"

	engine "github.com/duckdb/duckdb-go/v2"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"cairn/internal/schema"
)

const (
	// batchRows is the size of DuckDB's chunks, and maxBatchText the text at which a batch is sent sooner.
	batchRows    = 2048
	maxBatchText = 1 << 20
	// queuedBatches lets rows come in while DuckDB compresses a group of them.
	queuedBatches = 48
)

// vector is one column of a batch of rows, in Go's memory.
type vector struct {
	// data holds the values as DuckDB lays them out or, for text, one after another up to each of ends.
	data  []byte
	ends  []int
	nulls []int
}

// batch is some rows, by column.
type batch struct {
	rows    int
	vectors []vector
}

// appender hands batches to DuckDB's appender on a goroutine of its own. The driver's AppendRow takes
// twice as long, and leaves the server waiting whenever DuckDB writes.
type appender struct {
	native mapping.Appender
	types  []mapping.LogicalType
	// filling is the caller's. Batches go round through full and empty.
	filling     *batch
	full, empty chan *batch
	// done is closed when the goroutine has ended, with err.
	done chan struct{}
	err  error
}

// newAppender starts appending to a table of the draft. Nothing else may use the connection until close returns.
func newAppender(conn mapping.Connection, table schema.Name) (*appender, error) {
	a := &appender{full: make(chan *batch, queuedBatches), empty: make(chan *batch, queuedBatches+2),
		done: make(chan struct{})}
	if mapping.AppenderCreateExt(conn, writeCatalog, table.Schema, table.Table, &a.native) == mapping.StateError {
		defer mapping.AppenderDestroy(&a.native)
		return nil, a.failure()
	}
	for i := range mapping.AppenderColumnCount(a.native) {
		a.types = append(a.types, mapping.AppenderColumnType(a.native, i))
	}
	a.filling = &batch{vectors: make([]vector, len(a.types))}
	go a.drain()
	return a, nil
}

// endRow counts a row whose values are in the vectors, and sends the batch if it is full.
func (a *appender) endRow() error {
	b, text := a.filling, 0
	for i := range b.vectors {
		text += len(b.vectors[i].data)
	}
	if b.rows++; b.rows < batchRows && text < maxBatchText {
		return nil
	}
	select {
	case a.full <- b:
	case <-a.done:
		return a.err
	}
	select {
	case a.filling = <-a.empty:
	default:
		a.filling = &batch{vectors: make([]vector, len(a.types))}
	}
	return nil
}

// close sends the last rows, unless the table is being given up, and frees the appender.
func (a *appender) close(isWhole bool) error {
	if isWhole && a.filling.rows > 0 {
		select {
		case a.full <- a.filling:
		case <-a.done:
		}
	}
	close(a.full)
	if <-a.done; !isWhole || a.err != nil {
		mapping.AppenderClear(a.native)
	} else if mapping.AppenderClose(a.native) == mapping.StateError {
		a.err = a.failure()
	}
	for i := range a.types {
		mapping.DestroyLogicalType(&a.types[i])
	}
	mapping.AppenderDestroy(&a.native)
	return a.err
}

func (a *appender) drain() {
	defer close(a.done)
	chunk := mapping.CreateDataChunk(a.types)
	defer mapping.DestroyDataChunk(&chunk)
	for b := range a.full {
		for i := range b.vectors {
			b.vectors[i].moveTo(mapping.DataChunkGetVector(chunk, mapping.IdxT(i)))
		}
		mapping.DataChunkSetSize(chunk, mapping.IdxT(b.rows))
		if mapping.AppendDataChunk(a.native, chunk) == mapping.StateError {
			a.err = a.failure()
			return
		}
		mapping.DataChunkReset(chunk)
		b.rows = 0
		a.empty <- b
	}
}

// moveTo writes the values to one of DuckDB's vectors, and empties v.
func (v *vector) moveTo(to mapping.Vector) {
	// A string of up to 12 bytes lies in the vector itself, after its length (duckdb_string_t).
	const stringSize, inlineSize = 16, 12
	if v.ends == nil {
		copy(unsafe.Slice((*byte)(mapping.VectorGetData(to)), len(v.data)), v.data)
	} else {
		slots, start := unsafe.Slice((*byte)(mapping.VectorGetData(to)), stringSize*len(v.ends)), 0
		clear(slots)
		for row, end := range v.ends {
			if text := v.data[start:end]; len(text) > inlineSize {
				mapping.UnsafeVectorAssignStringElementLen(to, mapping.IdxT(row), text)
			} else {
				binary.NativeEndian.PutUint32(slots[row*stringSize:], uint32(len(text)))
				copy(slots[(row+1)*stringSize-inlineSize:], text)
			}
			start = end
		}
	}
	if len(v.nulls) > 0 {
		mapping.VectorEnsureValidityWritable(to)
		valid := unsafe.Slice((*uint64)(mapping.VectorGetValidity(to)), batchRows/64)
		for _, row := range v.nulls {
			valid[row/64] &^= 1 << (row % 64)
		}
	}
	v.data, v.ends, v.nulls = v.data[:0], v.ends[:0], v.nulls[:0]
}

// failure returns the appender's error as the driver would.
func (a *appender) failure() error {
	message := mapping.AppenderError(a.native)
	if strings.Contains(strings.ToLower(message), "memory") {
		return &engine.Error{Type: engine.ErrorTypeOutOfMemory, Msg: message}
	}
	return errors.New("cannot append to the copy: " + message)
}
