package golden

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"cairn/internal/agent"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

const maxReportBytes = 256 << 20

// Outcome is how a question went.
type Outcome string

// The outcomes. To decline is Correct for a question that should be declined, and Declined for any other.
const (
	Correct   Outcome = "correct"
	Wrong     Outcome = "wrong"
	Declined  Outcome = "declined"
	StepLimit Outcome = "step_limit"
)

// Result is one graded question. Detail and Trace are set unless it is Correct.
type Result struct {
	ID       string       `json:"question_id"`
	Outcome  Outcome      `json:"outcome"`
	Leak     bool         `json:"leak"`
	Question string       `json:"question"`
	Role     string       `json:"role"`
	Kind     string       `json:"kind"`
	Split    string       `json:"split"`
	Calls    int          `json:"calls"`
	Detail   string       `json:"detail,omitempty"`
	Trace    []agent.Step `json:"trace,omitempty"`
}

// Score counts the outcomes of one kind of question in one split, or of all.
type Score struct {
	Split     string `json:"split,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Questions int    `json:"questions"`
	Correct   int    `json:"correct"`
	Wrong     int    `json:"wrong"`
	Declined  int    `json:"declined"`
	StepLimit int    `json:"step_limit"`
	Leaks     int    `json:"leaks"`
}

// Change is a question whose outcome is not what it was in an earlier report.
type Change struct {
	ID     string  `json:"question_id"`
	Before Outcome `json:"before"`
	After  Outcome `json:"after"`
}

// Report is the result of a run.
type Report struct {
	// Model is empty for a run of the verified requests.
	Model     string   `json:"model"`
	Today     string   `json:"today"`
	Total     Score    `json:"total"`
	Scores    []Score  `json:"scores"`
	Questions []Result `json:"questions"`
	// Skipped lists the questions that have no request, in a run with no model.
	Skipped []string `json:"skipped,omitempty"`
	// Changes is nil unless the report was compared.
	Changes []Change `json:"changes,omitzero"`
}

func (s *Score) add(result Result) {
	s.Questions++
	switch result.Outcome {
	case Correct:
		s.Correct++
	case Wrong:
		s.Wrong++
	case Declined:
		s.Declined++
	case StepLimit:
		s.StepLimit++
	}
	if result.Leak {
		s.Leaks++
	}
}

func (r *Report) add(result Result) {
	r.Questions = append(r.Questions, result)
	r.Total.add(result)
	group := Score{Split: result.Split, Kind: result.Kind}
	i, found := slices.BinarySearchFunc(r.Scores, group, func(a, b Score) int {
		return cmp.Or(cmp.Compare(a.Split, b.Split), cmp.Compare(a.Kind, b.Kind))
	})
	if !found {
		r.Scores = slices.Insert(r.Scores, i, group)
	}
	r.Scores[i].add(result)
}

// ReadReport reads a report that was written as JSON.
func ReadReport(path string) (*Report, error) {
	text, err := plaintext.ReadFile(path, maxReportBytes)
	if err != nil {
		return nil, err
	}
	var r Report
	if json.Unmarshal(text, &r) != nil || len(r.Questions) == 0 {
		return nil, problem.Place{File: path}.Errorf("is not a report; write one with cairn eval --format json")
	}
	return &r, nil
}

// Compare notes each question of both reports whose outcome has changed.
func (r *Report) Compare(earlier *Report) {
	before := map[string]Outcome{}
	for _, result := range earlier.Questions {
		before[result.ID] = result.Outcome
	}
	r.Changes = []Change{}
	for _, result := range r.Questions {
		if was, ok := before[result.ID]; ok && was != result.Outcome {
			r.Changes = append(r.Changes, Change{result.ID, was, result.Outcome})
		}
	}
}

// Verdict returns why the run fails a gate, or nil: a leak, a question that used to be correct,
// or a part correct below minimum.
func (r *Report) Verdict(minimum float64) error {
	switch t := r.Total; {
	case t.Leaks > 0:
		return problem.Errorf("leaks: %d; a role got rows for a forbidden question, so check the trace and roles.toml", t.Leaks)
	case slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Before == Correct }):
		return problem.Errorf("a question that was correct no longer is; see the changes in the report")
	case float64(t.Correct)/float64(t.Questions) < minimum:
		return problem.Errorf("%d of %d correct is below --min-score %g; see the failures in the report", t.Correct, t.Questions, minimum)
	}
	return nil
}

// Print writes the report for a person: each failure's trace, the changes, then the scores.
func (r *Report) Print(w io.Writer) error {
	var b strings.Builder
	for _, result := range r.Questions {
		if result.Outcome != Correct {
			result.print(&b)
		}
	}
	if r.Changes != nil {
		fmt.Fprintf(&b, "Changed outcomes: %d\n", len(r.Changes))
		for _, c := range r.Changes {
			fmt.Fprintf(&b, "  %s: %s -> %s\n", plaintext.Line(c.ID), plaintext.Line(string(c.Before)), c.After)
		}
		b.WriteString("\n")
	}
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "split\tkind\tcorrect\twrong\tdeclined\tstep limit\tleaks")
	for _, s := range append(slices.Clip(r.Scores), r.Total) {
		fmt.Fprintf(table, "%s\t%s\t%d of %d\t%d\t%d\t%d\t%d\n", cmp.Or(s.Split, "all"), s.Kind, s.Correct, s.Questions, s.Wrong, s.Declined, s.StepLimit, s.Leaks)
	}
	table.Flush()
	fmt.Fprintf(&b, "\n%.1f%% correct, from %s.\n", 100*float64(r.Total.Correct)/float64(r.Total.Questions),
		cmp.Or(plaintext.Line(r.Model), "the verified requests and no model"))
	if r.Skipped != nil {
		fmt.Fprintf(&b, "Not run, having no request: %s.\n", plaintext.Line(problem.Few(r.Skipped, 10)))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (r Result) print(b *strings.Builder) {
	outcome := string(r.Outcome)
	if r.Leak {
		outcome = "LEAK"
	}
	heading := fmt.Sprintf("%s %s (%s, as %s): %s", r.ID, outcome, r.Kind, r.Role, r.Question)
	fmt.Fprintf(b, "%s\n  %s\n", plaintext.Line(heading), plaintext.Line(r.Detail))
	for _, step := range r.Trace {
		b.WriteString(step.String())
	}
	b.WriteString("\n")
}
