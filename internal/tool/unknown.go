package tool

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cairn/internal/audit"
	"cairn/internal/jsonopt"
	"cairn/internal/plaintext"
	"cairn/internal/problem"
)

// maxIgnoredNames bounds the names in a log line and in a note.
const maxIgnoredNames = 20

// meanings recognises what other tools call the arguments that shape an answer. Each pattern matches a whole name,
// in snake case. The first of its arguments that a tool has is the one that was meant.
var meanings = []struct {
	names     func() *regexp.Regexp
	arguments []string
}{
	{
		wholeName(`top(_?[nk])?|bottom(_?n)?|first|take|n|count|size|per_page|page_size|row_(limit|count)|` +
			`(max|num)_(rows|results|items|products)`),
		[]string{"limit", "sql"},
	},
	{wholeName(`skip|offset|page(_(number|token))?|next_cursor`), []string{"offset", "cursor", "limit", "sql"}},
	{wholeName(`sort(_\w+)?|order(ing)?|order_by|direction|(asc|desc)(ending)?`), []string{"order_by", "sql"}},
	{
		wholeName(`by|dimensions?|groups?|grouping|(breakdown|split|segment)(_by)?|time_dimensions?|interval|` +
			`(\w+_)?(grain|granularity)`),
		[]string{"group_by", "dimensions"},
	},
	{wholeName(`measures?|metric_names?`), []string{"metrics", "metric"}},
	{wholeName(`compare(_\w+)?|comparison(_\w+)?|baseline|versus|vs`), []string{"against", "metrics"}},
	{wholeName(`formulas?|calculations?|expressions?|definitions?`), []string{"define"}},
	{wholeName(`q|query|search(_\w+)?|keywords?|terms?`), []string{"query", "search", "filters"}},
	{
		wholeName(`(\w+_)?(where|having|filters?|conditions?|constraints?)(_\w+)?|exclu(de|ded|ding|sions?)(_\w+)?|` +
			`include|only|except|not|criteria|segments|threshold|[a-z]\w*__\w+|(min|max)_\w+|\w+_(min|max)|` +
			`(start|end|from|to)(_(time|period|month|year|at))?|since|until|before|after|between|as_of(_\w+)?|` +
			`dates?(_\w+)?|\w+_dates?|(metric_)?time|time_?(range|frame|period|window|start|end)|period(_\w+)?|range|` +
			`(last_)?(day|week|month|quarter|year)s?|fiscal_\w+`),
		[]string{"filters", "sql", "search"},
	},
}

// hostsOwn matches what hosts add to calls that a pattern above would take for a request.
var hostsOwn = wholeName(`max_(tokens|retries|steps)|(current|request)_date`)

// wholeName compiles a pattern when it is first needed, which keeps it out of the program's start.
func wholeName(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) })
}

// meant returns the argument that an unknown name is a near miss of, by spelling or by meaning, or else "".
// To ignore such a name would answer another question.
func meant(given string, arguments []string) string {
	if len(given) > 100 {
		return ""
	}
	if i := slices.IndexFunc(arguments, func(name string) bool { return misspells(given, name) }); i >= 0 {
		return arguments[i]
	}
	given = snakeCase(given)
	for _, meaning := range meanings {
		i := slices.IndexFunc(meaning.arguments, func(name string) bool { return slices.Contains(arguments, name) })
		if i >= 0 && meaning.names().MatchString(given) && !hostsOwn().MatchString(given) {
			return meaning.arguments[i]
		}
	}
	return ""
}

func misspells(given, name string) bool {
	if len(given) > 2*len(name) {
		return false
	}
	given, name = strings.ToLower(strings.ReplaceAll(given, "_", "")), strings.ReplaceAll(name, "_", "")
	slips := 1
	if len(name) > 5 {
		slips = 2
	}
	return problem.Distance(given, name) <= slips
}

// snakeCase turns startDate and start-date into start_date.
func snakeCase(name string) string {
	var snake strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			snake.WriteByte('_')
		}
		if previous = r; strings.ContainsRune("-. ", r) {
			r = '_'
		}
		snake.WriteRune(unicode.ToLower(r))
	}
	return snake.String()
}

type unknownKey struct{}

// Unknown returns the names of the call's arguments that the tool does not have. A tool must
// refuse any that names something in the project, such as a dimension, since the caller meant it to narrow the
// answer. The rest are ignored, and named in a note. An attempt to send a role is never among them.
func Unknown(ctx context.Context) []string {
	names, _ := ctx.Value(unknownKey{}).([]string)
	return names
}

// recordIgnored logs the ignored names, and returns a context from which Unknown reads them.
func (r *Registry) recordIgnored(ctx context.Context, entry *audit.Entry, ignored []string) context.Context {
	if len(ignored) == 0 {
		return ctx
	}
	level := slog.LevelInfo
	if i := slices.IndexFunc(ignored, audit.ClaimsRole); i >= 0 {
		level = slog.LevelWarn
		ignored[0], ignored[i] = ignored[i], ignored[0] // so that no cut can hide it
	}
	entry.Ignored = ignored[:min(len(ignored), maxIgnoredNames)]
	r.options.Log.Log(ctx, level, "ignored arguments", "tool", entry.Tool, "user", entry.User, "arguments", entry.Ignored)
	return context.WithValue(ctx, unknownKey{}, slices.DeleteFunc(slices.Clone(ignored), audit.ClaimsRole))
}

// withIgnoredNote returns a reply's JSON with a note that names the ignored arguments. The note joins the notes of
// the reply's answer if it has one, and else the reply's own. Editing the JSON leaves cached replies unchanged.
func withIgnoredNote(reply []byte, ignored []string) []byte {
	names := plaintext.Cut(plaintext.Clean(strings.Join(ignored, ", ")), 300)
	note, _ := jsontext.AppendQuote(nil, "Ignored, since this tool has no such argument: "+names+".") // it is valid UTF-8
	return withNote(reply, note)
}

func withNote(object, note []byte) []byte {
	in := jsontext.NewDecoder(bytes.NewBuffer(object), jsonopt.Stable)
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() == '"' {
		var name, value jsontext.Value
		name, _ = in.ReadValue() // the next read repeats any error
		member := string(name)
		value, err = in.ReadValue()
		end := int(in.InputOffset())
		switch start := end - len(value); {
		case member == `"answer"` && value.Kind() == '{':
			return slices.Concat(object[:start], withNote(object[start:end], note), object[end:])
		case member == `"notes"` && value.Kind() == '[':
			return slices.Concat(object[:start], appendItem(object[start:end], note), object[end:])
		case member == `"notes"`:
			return slices.Concat(object[:start], appendItem([]byte("[]"), note), object[end:])
		}
	}
	return appendItem(object, slices.Concat([]byte(`"notes":[`), note, []byte("]")))
}

// appendItem adds an item at the end of a JSON list or object.
func appendItem(container, item []byte) []byte {
	container = bytes.TrimSpace(container)
	opening, closing := bytes.TrimSpace(container[:len(container)-1]), container[len(container)-1:]
	if len(opening) > 1 {
		return slices.Concat(opening, []byte(","), item, closing)
	}
	return slices.Concat(opening, item, closing)
}
