// Package golden scores answers against questions whose right answers are known.
package golden

import (
	"cmp"
	"encoding/json/v2"
	"slices"
	"strconv"

	"cairn/internal/access"
	"cairn/internal/jsonopt"
	"cairn/internal/problem"
	"cairn/internal/tomlfile"
)

// FileName is where a project keeps its questions.
const FileName = "questions.toml"

// The kinds of question: one that has an answer, one that has none, and one that the role may not ask.
const (
	KindAnswer    = "answer"
	KindDecline   = "decline"
	KindForbidden = "forbidden"
)

// Question is one entry of questions.toml.
type Question struct {
	ID    string `toml:"question_id"`
	Text  string `toml:"question"`
	Kind  string `toml:"kind"`
	Split string `toml:"split"`
	Role  string `toml:"role"`
	// Attributes maps a name to one value or a list. Region is short for the attribute of that name.
	Attributes map[string]any `toml:"attributes"`
	Region     any            `toml:"region"`

	GoldenSQL    string   `toml:"golden_sql"`
	CheckSQL     string   `toml:"check_sql"`
	OrderMatters bool     `toml:"order_matters"`
	Absolute     *float64 `toml:"absolute"`
	Relative     *float64 `toml:"relative"`
	// Request is the verified arguments of Tool, as a table or as JSON text, which can also say null.
	Request any    `toml:"request"`
	Tool    string `toml:"tool"`

	DeclineType string   `toml:"decline_type"`
	Traps       []string `toml:"traps"`
	Note        string   `toml:"note"`

	at         func(key string) problem.Place
	attributes map[string][]string
	arguments  string
}

// VerifiedCall returns who asks the question, and the arguments of its request, which are empty if it has none.
func (q *Question) VerifiedCall() (access.Principal, string) {
	return access.Principal{Role: q.Role, Attributes: q.attributes}, q.arguments
}

// File is a set of questions.
type File struct {
	// Today fixes the date for questions such as "last month".
	Today     string      `toml:"today"`
	Questions []*Question `toml:"questions"`
}

// Read reads a questions.toml, and reports all its problems at once.
func Read(path string) (*File, error) {
	var file File
	lines, err := tomlfile.Read(path, &file)
	if err != nil {
		return nil, err
	}
	var problems problem.List
	seen := map[string]bool{}
	for i, q := range file.Questions {
		q.at = func(key string) problem.Place { return lines.At("questions", strconv.Itoa(i), key) }
		if seen[q.ID] {
			problems.Addf(q.at("question_id"), "two questions have the id %q; give each its own", q.ID)
		}
		seen[q.ID] = true
		q.check(&problems)
		q.settleAttributes(&problems)
		q.resolveRequest(&problems)
	}
	if len(file.Questions) == 0 {
		problems.Addf(lines.At(), "holds no question; start each with [[questions]]")
	}
	return &file, problems.Err()
}

// Split returns the questions of one split, or all of them for "".
func (f *File) Split(name string) ([]*Question, error) {
	var chosen []*Question
	var splits []string
	for _, q := range f.Questions {
		splits = append(splits, q.Split)
		if name == "" || name == q.Split {
			chosen = append(chosen, q)
		}
	}
	if chosen == nil {
		return nil, problem.Errorf("no question is in the split %q; %s", name, problem.Suggest(name, splits))
	}
	return chosen, nil
}

func (q *Question) check(problems *problem.List) {
	q.Kind, q.Split = cmp.Or(q.Kind, KindAnswer), cmp.Or(q.Split, "dev")
	for _, required := range [][2]string{{"question_id", q.ID}, {"question", q.Text}, {"role", q.Role}} {
		if key := required[0]; required[1] == "" {
			problems.Addf(q.at(key), "this question has no %s; add it", key)
		}
	}
	oneOf := func(key, value string, options ...string) {
		if !slices.Contains(options, value) {
			problems.Addf(q.at(key), "unknown %s %q; %s", key, value, problem.Suggest(value, options))
		}
	}
	oneOf("kind", q.Kind, KindAnswer, KindDecline, KindForbidden)
	oneOf("split", q.Split, "dev", "test")
	if q.Kind == KindAnswer && q.GoldenSQL == "" {
		problems.Addf(q.at("kind"), "a question of the kind answer needs golden_sql; add the SELECT that gives its rows")
	}
	if q.Absolute != nil && !(*q.Absolute >= 0) || q.Relative != nil && !(*q.Relative >= 0) {
		problems.Addf(q.at("absolute"), "a tolerance cannot be negative; use 0 for an exact match")
	}
}

func (q *Question) settleAttributes(problems *problem.List) {
	q.attributes = map[string][]string{}
	add := func(key, name string, value any) {
		values, ok := tomlfile.Strings(value)
		if !ok {
			problems.Addf(q.at(key), "the attribute %s is not text; give it one value in quotes, or a list of them", name)
		}
		q.attributes[name] = append(q.attributes[name], values...)
	}
	for name, value := range q.Attributes {
		add("attributes", name, value)
	}
	if q.Region != nil {
		add("region", "region", q.Region)
	}
}

func (q *Question) resolveRequest(problems *problem.List) {
	q.Tool = cmp.Or(q.Tool, "query_metric")
	if q.Request == nil {
		return
	}
	text, isText := q.Request.(string)
	if !isText {
		encoded, _ := json.Marshal(q.Request, jsonopt.Stable) // what fails here fails below
		text = string(encoded)
	}
	if json.Unmarshal([]byte(text), new(map[string]any)) != nil {
		problems.Addf(q.at("request"), `request is not a tool's arguments; write a table, such as { metrics = ["orders"] }, or a JSON object in quotes`)
	}
	q.arguments = text
}
