package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cairn/internal/problem"
	"cairn/internal/schema"
	"cairn/internal/table"
)

// decideOverlap finds what makes two rows of different files the same record, if anything does.
// Files that share no record get a column that tells them apart. The column file is nil for a single file.
func (d *draft) decideOverlap(ctx context.Context, m *semanticModel, document, file *column) error {
	p := m.plan
	key, isWholeRow := m.recordKey(document, file)
	isShared := key != nil && d.options.Overlap != "all"
	if isShared && file != nil && d.options.Overlap == "" {
		var err error
		if isShared, err = d.sharesRecords(ctx, m, key, file); err != nil {
			return err
		}
	}
	switch grain := m.grainOfNames(); {
	case isShared && isWholeRow:
		p.Key = []string{"*"}
	case isShared:
		p.Key = namesOf(key)
	case p.old != nil:
	case grain != "":
		p.FileColumn = m.unusedName(grain)
		p.DateColumns = append(p.DateColumns, p.FileColumn)
		p.summary.Columns[p.FileColumn] = table.ColumnInfo{Grain: grain}
	case file == nil: // nothing would tell a second download from new rows
		p.Files = []string{d.inFiles(p.parts[0].Path)}
	}
	if file != nil && p.FileColumn == "" && p.old == nil && (!isShared || !p.isSeries && p.repeated == 0) {
		p.FileColumn = m.unusedName("source")
	}
	return nil
}

func (m *semanticModel) unusedName(name string) string {
	for m.column(name) != nil {
		name = "file_" + name
	}
	return name
}

// grainOfNames is the length of the periods in the names of an undated table's files, if each names another.
func (m *semanticModel) grainOfNames() (grain string) {
	p, seen := m.plan, map[string]bool{}
	if m.time != nil || m.mainAmount() == nil {
		return ""
	}
	for _, part := range p.parts {
		name := table.Stem(part.Path)
		if p.Sheets != nil && len(p.parts) > 1 && p.parts[0].Path == p.parts[1].Path {
			name = part.Sheet
		}
		date, own := table.PeriodIn(name)
		if date == "" || seen[date] || own != cmp.Or(grain, own) {
			return ""
		}
		seen[date], grain = true, own
	}
	return grain
}

// recordKey finds the columns that identify a record, or nil. An id goes with its date, since ids may start again
// in each file. A report's row is told by its date and its labels, since its numbers may be restated.
func (m *semanticModel) recordKey(document, file *column) (key []*column, isWholeRow bool) {
	isFull := func(c *column) bool { return c != nil && c.filled == m.sampled }
	id := cmp.Or(m.key, document)
	isRecordID := id != nil && (id == document || id.isDocumentNumber() || id.id == "id" || id.names(m.entity))
	// An undated list of products and their sales may be of any period, so its next file is no correction.
	isPeriodic := m.time == nil && m.mainAmount() != nil && file == nil || m.grainOfNames() != ""
	if id != nil && (isRecordID || !isPeriodic) {
		key = []*column{id}
		if isFull(m.time) {
			key = append(key, m.time)
		}
		if product := m.productColumn(); id != m.key && product != nil && m.distinctRows(id, file) < id.filled {
			key = append(key, product)
		}
		return key, false
	}
	if m.time == nil {
		return nil, false
	}
	labels := slices.DeleteFunc(slices.Clone(m.columns), func(c *column) bool {
		return c == m.time || c.Kind().IsTime() || c.numbers != nil && !c.isLabel() ||
			c.is(statusWords) && !c.says("type") || c.isRate() || c.says("duration", "time")
	})
	slices.SortStableFunc(labels, func(a, b *column) int { return cmp.Compare(b.distinct, a.distinct) })
	key = []*column{m.time}
	for _, c := range labels {
		if m.distinctRows(append(key, c, file)...) > m.distinctRows(append(key, file)...) {
			key = append(key, c)
		}
	}
	isGrid := 2*m.sampled >= m.time.distinct*m.distinctRows(key[1:]...) && m.time.distinct >= 3
	if isGrid && m.distinctRows(append(key, file)...) == m.sampled && (m.plan.Unpivot != nil || m.isReport()) {
		return key, false
	}
	return m.columns, true
}

// isReport reports whether the main date runs through whole periods, and a row is not one person's or one sale's.
func (m *semanticModel) isReport() bool {
	dates := slices.Sorted(maps.Keys(m.time.frequency))
	first, _ := time.Parse(time.DateOnly, dates[0]) // a timestamp gives the zero time
	last, _ := time.Parse(time.DateOnly, dates[len(dates)-1])
	days := last.Sub(first).Hours()/24 + 1
	return m.find(func(c *column) bool { return c.personal }) == nil &&
		(m.time.Grain != "" || m.time.says("week", "month") ||
			m.time.Kind() == schema.Date && len(dates) >= 5 && float64(len(dates)) >= 0.9*days)
}

// distinctRows counts the different combinations of some columns in the sample. It passes over nil.
func (p *profile) distinctRows(columns ...*column) int64 {
	seen := map[string]bool{}
	var row strings.Builder
	for i := range p.sampled {
		row.Reset()
		for _, c := range columns {
			if c != nil {
				row.WriteString(c.values[i] + "\x00")
			}
		}
		seen[row.String()] = true
	}
	return int64(len(seen))
}

// sharesRecords looks at the rows on the dates that several files cover. In overlapping downloads they are the same
// rows, and in the files of different shops they are not.
func (d *draft) sharesRecords(ctx context.Context, m *semanticModel, key []*column, file *column) (bool, error) {
	p := m.plan
	date := "0"
	if m.time != nil {
		date = m.time.sql()
	}
	found, err := m.counts(ctx, `WITH spans AS (SELECT %[1]s AS file, min(%[2]s) AS first, max(%[2]s) AS last FROM %[3]s GROUP BY 1),
		common AS (SELECT %[1]s AS file, hash(%[4]s) AS record, hash(%[5]s) AS content FROM %[3]s AS own
			WHERE EXISTS (FROM spans WHERE spans.file <> own.%[1]s AND own.%[2]s BETWEEN spans.first AND spans.last))
		SELECT count(*), count(*) FILTER (shared), count(*) FILTER (same) FROM (SELECT
			min(file) OVER (PARTITION BY record) <> max(file) OVER (PARTITION BY record) AS shared,
			min(file) OVER (PARTITION BY content) <> max(file) OVER (PARTITION BY content) AS same FROM common)`,
		file.sql(), "cairn_date", "(SELECT *, "+date+" AS cairn_date FROM "+m.relation+")", sqlOf(key...),
		sqlOf(append(slices.Clone(key), m.mainAmount())...))
	if err != nil {
		return false, err
	}
	common, shared, same := found[0], found[1], found[2]
	hasID := len(key) < len(m.columns) && key[0] != m.time
	switch {
	case shared == 0:
		return hasID || p.isSeries && 10*common <= m.rows, nil
	case 2*same >= common, hasID && 2*same >= shared:
		p.repeated = shared
		return true, nil
	case !p.isSeries || 4*shared < common && 2*same < shared || len(key) == len(m.columns):
		return false, nil
	case same > 0 && 4*same >= shared, 4*common <= m.rows && !hasID: // a report's last days were restated
		p.repeated = shared
		return true, nil
	}
	return false, d.ask(problem.Place{File: p.parts[len(p.parts)-1].Path},
		fmt.Sprintf("has rows with the same %s as another file of %s, but with other numbers",
			strings.Join(namesOf(key), " and "), p.name.Table),
		table.Choice{Meaning: "if the newest file corrects the others", Key: "overlap", Value: "newest"},
		table.Choice{Meaning: "if all of them count", Key: "overlap", Value: "all"})
}
