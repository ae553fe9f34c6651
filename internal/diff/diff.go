// Package diff compares two versions of a project on the same data, for the reviewer of a change.
//
// A side is one version, opened as a project. A sight is all that one caller sees on one side. A change is one
// difference between two sights. Access is widened when somebody sees more, or when we cannot show that nobody does.
// Numbers come from ordinary query_metric calls, so they are what a caller would get.
package diff

import (
	"context"
	"fmt"
	"slices"

	"cairn/internal/access"
)

// Options say what to compare, and which numbers may be shown.
type Options struct {
	// Dir is the project's folder. Old is another folder, or a git revision of this one.
	Dir, Old string
	// Caller is the person for the audit log. If it has a role, all numbers are from that role's view.
	Caller access.Principal
	// NoNumbers leaves out every value from the data, and still names what changed.
	NoNumbers bool
}

// Report is what a change does.
type Report struct {
	// Widened is true when anyone may see more than before.
	Widened   bool       `json:"widened"`
	Access    []Access   `json:"access"`
	Numbers   []Number   `json:"numbers"`
	Questions []Question `json:"questions"`
	// LostNames lists what callers can no longer ask for, as in "metric revenue".
	LostNames []string `json:"lost_names"`
	Notes     []string `json:"notes"`
}

// Access lists the changes for a role or, with Person, for someone whose role or attributes changed.
// The role "*" stands for every role.
type Access struct {
	Role   string `json:"role"`
	Person string `json:"person,omitempty"`
	// People lists those who hold the role under [people] or by an API key.
	People  []string `json:"people,omitempty"`
	Widened bool     `json:"widened"`
	Changes []Change `json:"changes"`
}

// Effect says which way a change goes.
type Effect string

// The effects. MayGain is for a change that is not shown to be harmless.
const (
	Gains   Effect = "gains"
	MayGain Effect = "may gain"
	Loses   Effect = "loses"
	Changes Effect = "changes"
)

// Change is one difference in what a caller sees.
type Change struct {
	Effect Effect `json:"effect"`
	// Kind is what Names are: tables, columns, rows (of the tables named), metrics, products and so on.
	Kind   string   `json:"kind"`
	Names  []string `json:"names,omitempty"`
	Before string   `json:"before,omitempty"`
	After  string   `json:"after,omitempty"`
	Rows   []Rows   `json:"rows,omitempty"`
}

// Rows counts what a changed row condition does for a caller with some attributes.
type Rows struct {
	Attributes map[string][]string `json:"attributes,omitempty"`
	Enter      int64               `json:"enter"`
	Leave      int64               `json:"leave"`
}

// Number is a metric whose definition or inputs changed. Before and After are its totals.
type Number struct {
	Metric string `json:"metric"`
	// Role is the one whose view gave the numbers.
	Role   string `json:"role"`
	Before any    `json:"before"`
	After  any    `json:"after"`
	// Periods and Groups are those that moved most.
	Periods []Move `json:"periods"`
	Groups  []Move `json:"groups"`
	Note    string `json:"note,omitempty"`
}

// Move is a metric's value for one period or group, on both sides.
type Move struct {
	By     string `json:"by"`
	Value  any    `json:"value"`
	Before any    `json:"before"`
	After  any    `json:"after"`
}

// Question is a golden question whose verified request has another answer.
type Question struct {
	ID     string `json:"question_id"`
	Text   string `json:"question"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// comparison is one run.
type comparison struct {
	Options
	old, now *side
	report   Report
}

// Compare opens both versions, and reports what differs.
func Compare(ctx context.Context, o Options) (*Report, error) {
	c := &comparison{Options: o}
	release, err := c.open(ctx)
	defer release()
	if err != nil {
		return nil, err
	}
	if o.Caller.Role != "" {
		if _, err := c.now.Grant(o.Caller); err != nil {
			return nil, err
		}
	}
	if err := c.compareAccess(ctx); err != nil {
		return nil, err
	}
	c.compareNames()
	if c.old.model != nil && c.now.model != nil {
		if err := c.compareNumbers(ctx); err != nil {
			return nil, err
		}
	}
	c.report.Widened = slices.ContainsFunc(c.report.Access, func(a Access) bool { return a.Widened })
	return &c.report, ctx.Err()
}

func (c *comparison) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.report.Notes, note) {
		c.report.Notes = append(c.report.Notes, note)
	}
}

// missing returns the items of a that b lacks, in order and once each.
func missing(a, b []string) []string {
	inB := make(map[string]bool, len(b))
	for _, item := range b {
		inB[item] = true
	}
	return sortedSet(slices.DeleteFunc(slices.Clone(a), func(item string) bool { return inB[item] }))
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
