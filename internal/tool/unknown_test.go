package tool

import (
	"context"
	"strings"
	"testing"

	"cairn/internal/access"
)

func TestNearMissesByMeaning(t *testing.T) {
	arguments := []string{"metrics", "group_by", "filters", "order_by", "limit", "offset", "define"}
	for want, names := range map[string]string{
		"filters":  "filter where having exclude startDate end_date date_from since year metric_time sale__shop min_price time_range",
		"group_by": "dimensions groupBy granularity time_grain",
		"order_by": "sort sort_by descending",
		"limit":    "top top_n maxResults page_size",
		"offset":   "skip page",
		"":         "role toolCallId sessionId chatInput action a_comment intent timestamp max_tokens __proto__ _meta user_id",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := meant(name, arguments); got != want {
				t.Errorf("%s means %q, want %q", name, got, want)
			}
		}
	}
	if _, _, err := decoded(`{"metrics":[],"having":{},"exclude":[],"where":"","start_date":null}`); err != nil {
		t.Errorf("empty values narrow nothing: %v", err)
	}
}

func TestIgnoredArgumentsAreNamedInANote(t *testing.T) {
	const note = `"Ignored, since this tool has no such argument: a, b."`
	for reply, want := range map[string]string{
		`{}`:                             `{"notes":[` + note + `]}`,
		`{"text":"notes","answer":null}`: `{"text":"notes","answer":null,"notes":[` + note + `]}`,
		`{"notes":["x"],"total":1}`:      `{"notes":["x",` + note + `],"total":1}`,
		`{"answer":{"notes":[],"rows":[[1.10]]}}`:  `{"answer":{"notes":[` + note + `],"rows":[[1.10]]}}`,
		`{"specs":{"notes":"x"}, "notes" : null }`: `{"specs":{"notes":"x"}, "notes" : [` + note + `] }`,
	} {
		if got := string(withIgnoredNote([]byte(reply), []string{"a", "b"})); got != want {
			t.Errorf("%s became %s", reply, got)
		}
	}
}

func TestAToolSeesUnknownArguments(t *testing.T) {
	f := newFixture(t, func(*Options) {})
	registry, err := NewRegistry(f.options, New(Spec{Name: "list"}, func(ctx context.Context, _ *access.Grant, _ struct{}) (reply, error) {
		return reply{strings.Join(Unknown(ctx), " ")}, nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := registry.Call(t.Context(), Call{Tool: "list", Arguments: []byte(`{"region":"north","role":"boss"}`)})
	if !strings.HasPrefix(got.Text, `{"text":"region","notes":`) {
		t.Error(got)
	}
}

func TestTheAuditLogContinuesOnlyAValidTrace(t *testing.T) {
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	f := newFixture(t, func(*Options) {})
	for parent, continued := range map[string]bool{
		"00-" + trace + "-" + span + "-01": true, "00-" + trace + "-" + span + "-00": true,
		"": false, "00-" + trace: false, "00-" + trace + "-0000000000000000-01": false, "ff-" + trace + "-" + span + "-01": false,
	} {
		_, _ = f.Call(t.Context(), Call{Tool: "obey", TraceParent: parent})
		if got := f.last.Load().TraceID; len(got) != 32 || (got == trace) != continued {
			t.Errorf("%q: %s", parent, got)
		}
	}
}
