package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"cairn/internal/plaintext"
)

// Report is what a run of entries comes to. Its text is clean enough for a terminal.
type Report struct {
	Calls      int       `json:"calls"`
	First      time.Time `json:"first,omitzero"`
	Last       time.Time `json:"last,omitzero"`
	Outcomes   []Tally   `json:"outcomes"`
	Tools      []Tally   `json:"tools"`
	Roles      []Tally   `json:"roles"`
	Principals []Tally   `json:"principals"`
	// Unanswered is what people asked for that no metric answers.
	Unanswered []Tally `json:"unanswered"`
	Flags      []Flag  `json:"flags"`
}

// Tally is how often something was seen.
type Tally struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// Reviewer builds a Report from entries in the order of the log. The zero value is ready.
type Reviewer struct {
	report                                         Report
	outcomes, tools, roles, principals, unanswered counts
	watches                                        map[string]*watch
}

// Add takes the next entry.
func (r *Reviewer) Add(e *Entry) {
	n := max(e.Count, 1)
	r.report.Calls += n
	if r.report.First.IsZero() || e.Time.Before(r.report.First) {
		r.report.First = e.Time
	}
	if e.Time.After(r.report.Last) {
		r.report.Last = e.Time
	}
	who := plaintext.Value(cmp.Or(e.User, strings.TrimSpace("anonymous "+e.Address)))
	r.outcomes.add(string(e.Outcome), n)
	r.tools.add(e.Tool, n)
	r.roles.add(e.Role, n)
	r.principals.add(who, n)
	for want := range strings.Lines(wanted(e)) {
		r.unanswered.add(strings.TrimSpace(want), n)
	}
	if r.watches == nil {
		r.watches = map[string]*watch{}
	}
	if r.watches[who] == nil {
		r.watches[who] = &watch{who: who, clients: map[string]time.Time{}}
	}
	r.watches[who].see(e)
}

// Report returns what the entries so far come to.
func (r *Reviewer) Report() Report {
	report := r.report
	report.Outcomes, report.Tools, report.Roles = r.outcomes.ranked(), r.tools.ranked(), r.roles.ranked()
	report.Principals, report.Unanswered, report.Flags = r.principals.ranked(), r.unanswered.ranked(), []Flag{}
	for _, who := range slices.Sorted(maps.Keys(r.watches)) {
		report.Flags = append(report.Flags, r.watches[who].flags...)
	}
	return report
}

// wanted returns, a line each, what a call shows to be missing from the model.
func wanted(e *Entry) string {
	switch {
	case e.Outcome == Declined && strings.HasSuffix(e.Tool, "cannot_answer"):
		return plaintext.Line(e.Reason)
	case e.Outcome == Answered && strings.HasSuffix(e.Tool, "run_sql"):
		return "answered by SQL: " + plaintext.Line(e.SQL)
	case e.Outcome == Invalid:
		causes := slices.Collect(strings.Lines(e.Reason))
		return strings.Join(slices.DeleteFunc(causes, func(cause string) bool {
			return !strings.HasPrefix(cause, "unknown metric") && !strings.HasPrefix(cause, "unknown dimension")
		}), "")
	}
	return ""
}

type counts map[string]int

func (c *counts) add(name string, n int) {
	if *c == nil {
		*c = counts{}
	}
	if name != "" {
		(*c)[plaintext.Value(name)] += n
	}
}

func (c counts) ranked() []Tally {
	ranked := []Tally{}
	for name, count := range c {
		ranked = append(ranked, Tally{name, count})
	}
	slices.SortFunc(ranked, func(a, b Tally) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Name, b.Name)) })
	return ranked
}
