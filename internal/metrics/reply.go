package metrics

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"cairn/internal/calendar"
	"cairn/internal/metrics/query"
	"cairn/internal/plaintext"
	"cairn/internal/tool"
)

// Reply is what every metric tool returns. Replies are shared between calls, so nobody changes one.
type Reply struct {
	Text   string  `json:"text"`
	Answer *Answer `json:"answer"`

	encoded    []byte
	readsClock bool
	// fingerprints stand for the cells that a blurred answer was computed from.
	fingerprints []fingerprint
}

// Answer is a table with its provenance, or the reason why there is none.
type Answer struct {
	Answered   bool                  `json:"answered"`
	Reason     string                `json:"reason"`
	Truncated  bool                  `json:"truncated"`
	Notes      []string              `json:"notes"`
	Columns    []string              `json:"columns"`
	ColumnInfo map[string]ColumnInfo `json:"column_info"`
	Rows       [][]any               `json:"rows"`
	// Margins is shaped like Rows, and holds the ± of each blurred number.
	Margins    [][]any    `json:"margins,omitempty"`
	Provenance Provenance `json:"provenance"`
}

// ColumnInfo says how to show a column. Rows stay raw.
type ColumnInfo struct {
	Label    string `json:"label"`
	Format   string `json:"format,omitempty"`
	Currency string `json:"currency,omitempty"`
	// Role is "time", "dimension" or "metric".
	Role  string `json:"role"`
	Grain string `json:"grain,omitempty"`
	// FinestGrain is set when the data is coarser than days.
	FinestGrain string `json:"finest_grain,omitempty"`
	// Partial lists the periods that the data or the filters cover only in part.
	Partial []any `json:"partial,omitempty"`
	// NoDataFrom is, for a time, the first day with no data yet, and for a metric the first such period.
	NoDataFrom any `json:"no_data_from,omitempty"`
	// NoData is true when a metric's data covers none of the requested dates, and Incomplete when it covers only some.
	NoData     bool `json:"no_data,omitzero"`
	Incomplete bool `json:"incomplete,omitzero"`
	// MinimumGroupSize is the k of the mark "(under k)", which stands in a metric's withheld cells.
	MinimumGroupSize int `json:"minimum_group_size,omitzero"`
	// Ranked marks a group whose values a metric sorts or picks, and Per one that a top or bottom filter picks within.
	// That metric has an Order: "ascending" or "descending".
	Ranked bool   `json:"ranked,omitzero"`
	Per    bool   `json:"per,omitzero"`
	Order  string `json:"order,omitempty"`
	// Scale names a metric that this one can share an axis with.
	Scale string `json:"scale,omitempty"`
	// Comparison is the suffix that a metric was asked with, and Of the name before it.
	Comparison string `json:"comparison,omitempty"`
	Of         string `json:"of,omitempty"`
}

// Provenance says where an answer came from.
type Provenance struct {
	// Source is "metric", "sql" for a caller's own SQL, or "none" for a decline.
	Source  string         `json:"source"`
	Metric  string         `json:"metric"`
	SQL     string         `json:"sql"`
	Filters map[string]any `json:"filters"`
	Role    string         `json:"role"`
	// Define repeats the caller's formulas, and Comparisons gives the dates on both sides of each comparison.
	Define      map[string]string         `json:"define,omitempty"`
	Comparisons map[string]query.Compared `json:"comparisons,omitempty"`
	// MetricTime names the date columns behind metric_time.
	MetricTime string  `json:"metric_time,omitempty"`
	DataAsOf   *string `json:"data_as_of"`
}

func newAnswer(source, role string) *Answer {
	return &Answer{
		Notes: []string{}, Columns: []string{}, ColumnInfo: map[string]ColumnInfo{}, Rows: [][]any{},
		Provenance: Provenance{Source: source, Role: role, Filters: map[string]any{}},
	}
}

func decline(role, reason string) *Reply {
	answer := newAnswer("none", role)
	answer.Reason = plaintext.Cut(plaintext.Clean(reason), 4000)
	return &Reply{Text: answer.Reason, Answer: answer}
}

func forbidden(role string, what query.Forbidden) *Reply {
	return decline(role, fmt.Sprintf("forbidden: the %s role %s", role, what.Error()))
}

// Summary gives the audit log all but the values.
func (r *Reply) Summary() tool.Summary {
	if r.Answer == nil {
		return tool.Summary{}
	}
	return tool.Summary{Declined: !r.Answer.Answered, Reason: r.Answer.Reason, SQL: r.Answer.Provenance.SQL, Rows: len(r.Answer.Rows)}
}

// MarshalJSON costs nothing for a reply that was fitted.
func (r *Reply) MarshalJSON() ([]byte, error) {
	if r.encoded != nil {
		return r.encoded, nil
	}
	type plain Reply
	return encode((*plain)(r))
}

// encode gives the same bytes for the same value, since they are also keys of the cache.
func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// fit cuts a reply to a size in bytes, says where, and keeps its JSON. Subject starts its text.
// The note on the cut comes last, where the chart expects it.
// Offset is the request's, or nil for a tool that takes none.
func (r *Reply) fit(subject string, limit int, offset *int) (err error) {
	a := r.Answer
	notes := a.Notes
	if len(a.Provenance.SQL) > limit/2 {
		a.Provenance.SQL = plaintext.Cut(a.Provenance.SQL, limit/8)
		notes = append(notes, "The SQL in provenance was cut for length; cairn query --explain prints all of it.")
		if filters, _ := encode(a.Provenance.Filters); len(filters) > limit/8 {
			for name, value := range a.Provenance.Filters {
				text, _ := encode(value)
				a.Provenance.Filters[name] = plaintext.Cut(string(text), 100)
			}
		}
	}
	if formulas, _ := encode(a.Provenance.Define); len(formulas) > limit/4 {
		a.Provenance.Define = maps.Clone(a.Provenance.Define)
		for name, text := range a.Provenance.Define {
			a.Provenance.Define[name] = plaintext.Cut(text, limit/200)
		}
	}
	for {
		r.Text = fmt.Sprintf("%s: %s", subject, count(len(a.Rows), "row"))
		a.Notes = notes
		r.encoded = nil
		if a.Truncated {
			r.Text += ", cut short"
			a.Notes = append(slices.Clip(notes), cutNote(len(a.Rows), offset))
		}
		if r.encoded, err = r.MarshalJSON(); err != nil || len(r.encoded) <= limit || len(a.Rows) == 0 {
			return err
		}
		excess := len(r.encoded) - limit + 200
		for ; excess > 0 && len(a.Rows) > 0; a.Rows = a.Rows[:len(a.Rows)-1] {
			row, _ := encode(a.Rows[len(a.Rows)-1])
			excess -= len(row) + 1
			if last := len(a.Margins) - 1; last >= 0 {
				margins, _ := encode(a.Margins[last])
				excess, a.Margins = excess-len(margins)-1, a.Margins[:last]
			}
		}
		a.Truncated = true
	}
}

func cutNote(rows int, offset *int) string {
	if offset == nil {
		return fmt.Sprintf("The answer was cut after row %d; there are more. Filter, group more coarsely, or sort and set a limit.", rows)
	}
	return fmt.Sprintf("The answer was cut after row %d; send offset %[1]d for the next rows. "+
		"Or filter, group more coarsely, or sort and set a limit.", *offset+rows)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// cell is a value as an answer holds it. A period is its first day, or for a finer grain its first moment.
func cell(value any, grain calendar.Grain) any {
	switch v := value.(type) {
	case time.Time:
		if grain != 0 && grain < calendar.Day {
			return v.Format("2006-01-02T15:04:05.999999999")
		}
		return query.ValueText(v)
	case string:
		return plaintext.Value(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		}
	}
	return value
}
