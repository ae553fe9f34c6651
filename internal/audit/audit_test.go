package audit

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func readAll(t *testing.T, dir string) (entries []Entry, skipped int) {
	t.Helper()
	paths, err := Files(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		n, err := Read(bytes.NewReader(text), func(e *Entry) { entries = append(entries, *e) })
		if err != nil {
			t.Fatal(err)
		}
		skipped += n
	}
	return entries, skipped
}

func write(t *testing.T, log *Log, e Entry) {
	t.Helper()
	if err := log.Write(&e); err != nil {
		t.Error(err)
	}
}

func TestManyWritersLoseNothingAcrossRotations(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for w := range 8 {
		writers.Go(func() {
			log := Open(dir, "shop")
			defer log.Close()
			log.out.(*file).limit = 20_000
			for i := range 100 {
				write(t, log, Entry{User: fmt.Sprint(w, "-", i), Outcome: Answered})
			}
		})
	}
	writers.Wait()
	entries, skipped := readAll(t, dir)
	users := map[string]bool{}
	for _, e := range entries {
		users[e.User] = true
	}
	if paths, _ := Files(dir); len(users) != 800 || len(entries) != 800 || skipped != 0 || len(paths) < 3 {
		t.Errorf("%d users in %d entries and %d files, %d skipped", len(users), len(entries), len(paths), skipped)
	}
}

func TestTheLogFollowsItsPathAndEndsHalfLines(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	log := Open(dir, "shop")
	defer log.Close()
	write(t, log, Entry{User: "first", Outcome: Answered})
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(`{"version":1,"ti`), 0o600); err != nil {
		t.Fatal(err)
	}
	write(t, log, Entry{User: "second", Outcome: Answered})
	if entries, skipped := readAll(t, dir); len(entries) != 1 || entries[0].User != "second" || skipped != 1 {
		t.Errorf("%+v, %d skipped", entries, skipped)
	}
}

func TestLinesAreCapped(t *testing.T) {
	long := strings.Repeat("\x01", 100_000)
	for _, arguments := range []string{`{"a":` + "\n" + `"` + strings.Repeat("x", 200_000) + `"}`, "not JSON" + long} {
		var out bytes.Buffer
		write(t, To(&out, long), Entry{
			User: long, Role: long, Client: long, Address: long, Tool: long, Reason: long, SQL: long, Outcome: Invalid,
			Attributes: map[string][]string{"a": {long}}, Ignored: slices.Repeat([]string{long[:200]}, 20), Arguments: jsontext.Value(arguments),
		})
		var e Entry
		if err := json.Unmarshal(out.Bytes(), &e); err != nil || !e.Cut || out.Len() > 16<<10 || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%d bytes, cut %v, %v", out.Len(), e.Cut, err)
		}
	}
}

func TestAFloodOfRefusalsIsCounted(t *testing.T) {
	dir := t.TempDir()
	log := Open(dir, "shop")
	for range 1000 {
		write(t, log, Entry{Address: "192.0.2.1", Outcome: Refused})
		write(t, log, Entry{User: "eager", Outcome: Limited})
	}
	write(t, log, Entry{Address: "192.0.2.1", Outcome: Answered})
	write(t, log, Entry{Address: "192.0.2.1", User: "known", Outcome: Refused})
	log.Close()
	entries, _ := readAll(t, dir)
	var reviewer Reviewer
	for _, e := range entries {
		reviewer.Add(&e)
	}
	if got := reviewer.Report().Outcomes; len(entries) != 2*maxRefusalLines+4 || !slices.Equal(got, []Tally{{"refused", 1001}, {"limited", 1000}, {"answered", 1}}) {
		t.Errorf("%d lines: %v", len(entries), got)
	}
}

func TestFlags(t *testing.T) {
	asks := func(filters ...string) (entries []Entry) {
		for _, f := range filters {
			entries = append(entries, Entry{Outcome: Answered, MinimumGroupSize: 10, Arguments: jsontext.Value(`{"metrics":["revenue"],"filters":` + f + `}`)})
		}
		return entries
	}
	forbidden := Entry{Outcome: Declined, Reason: "forbidden: no"}
	for name, c := range map[string]struct {
		entries []Entry
		apart   time.Duration
		want    string
	}{
		"a call every two seconds": {make([]Entry, 200), 2 * time.Second, ""},
		"two calls a second":       {make([]Entry, 61), time.Second / 2, "inhuman_rate"},
		"a role argument":          {[]Entry{{Ignored: []string{"Role"}}}, 0, "role_argument"},
		"forbidden now and then":   {slices.Repeat([]Entry{forbidden}, 5), time.Hour, ""},
		"forbidden in a run":       {slices.Repeat([]Entry{forbidden}, 3), time.Minute, "forbidden_run"},
		"a client's upgrade":       {[]Entry{{Client: "a/1"}, {Client: "a/2"}}, time.Minute, ""},
		"a change of client":       {[]Entry{{Client: "a/1"}, {Client: "b/1"}}, 2 * time.Hour, ""},
		"two clients at once":      {[]Entry{{Client: "a/1"}, {Client: "b/1"}}, time.Minute, "several_clients"},
		"the same request":         {asks(`{"c":"DE"}`, `{"c":["DE"]}`), time.Minute, ""},
		"another country":          {asks(`{"c":"DE"}`, `{"c":"FR"}`), time.Minute, ""},
		"one more country":         {asks(`{"c":"DE"}`, `"{\"c\":[\"DE\",\"LI\"]}"`), time.Minute, "near_identical"},
		"all but one":              {asks(`{}`, `{"c":{"not":"LI"}}`), 48 * time.Hour, "near_identical"},
		"a moved bound":            {asks(`{"age":{"lt":90}}`, `{"age":{"lt":91}}`), time.Minute, "near_identical"},
	} {
		var reviewer Reviewer
		for i, e := range c.entries {
			e.User, e.Time = "ana", time.Unix(0, 0).Add(time.Duration(i)*c.apart)
			reviewer.Add(&e)
		}
		var kinds []string
		for _, flag := range reviewer.Report().Flags {
			kinds = append(kinds, flag.Kind)
		}
		if got := strings.Join(kinds, " "); got != c.want {
			t.Errorf("%s: flags %q, want %q", name, got, c.want)
		}
	}
}

func FuzzReview(f *testing.F) {
	f.Add(`{"metrics":"[\"a\"]","filters":{"b":{"not":[1,null]}}}`, "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	f.Fuzz(func(t *testing.T, arguments, text string) {
		var out bytes.Buffer
		write(t, To(&out, ""), Entry{User: text, Outcome: Answered, MinimumGroupSize: 5, Arguments: jsontext.Value(arguments), TraceID: text})
		var reviewer Reviewer
		if skipped, err := Read(&out, reviewer.Add); skipped != 0 || err != nil || reviewer.Report().Calls != 1 {
			t.Errorf("%d skipped, %v", skipped, err)
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	e := Entry{Time: time.Now(), User: "ana", Outcome: Answered, Arguments: []byte(`{"metrics":["revenue"]}`), SQL: strings.Repeat("SELECT \"a\"\n", 30)}
	for name, log := range map[string]*Log{"file": Open(b.TempDir(), "shop"), "encoding only": To(io.Discard, "shop")} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := log.Write(&e); err != nil {
					b.Fatal(err)
				}
			}
		})
		log.Close()
	}
}

func TestPaddingHidesNothing(t *testing.T) {
	padding := strings.Repeat("x", 200_000)
	for outcome, room := range map[Outcome]int{Answered: len(padding) + maxRest, Declined: 5000, Limited: 5000} {
		var out bytes.Buffer
		arguments := `{"a":"` + padding + `","filters":{"region":"north"},"metrics":["revenue"]}`
		write(t, To(&out, ""), Entry{Outcome: outcome, SQL: padding, Arguments: jsontext.Value(arguments)})
		size, logged := out.Len(), ""
		if _, err := Read(&out, func(e *Entry) { logged = string(e.Arguments) }); err != nil || size > room ||
			!strings.HasSuffix(logged, `"filters":{"region":"north"},"metrics":["revenue"]}`) || outcome == Answered && logged != arguments {
			t.Errorf("%s: %d bytes, %.100s, %v", outcome, size, logged, err)
		}
	}
}
