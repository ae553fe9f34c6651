package calendar

import (
	"testing"
	"time"
)

func day(text string) time.Time {
	t, _ := time.Parse(time.DateOnly, text)
	return t
}

func TestPeriods(t *testing.T) {
	for text, want := range map[string]string{
		"2024": "2024-01-01 to 2024-12-31", "2026-Q2": "2026-04-01 to 2026-06-30", "q4 2025": "2025-10-01 to 2025-12-31",
		"2024-02": "2024-02-01 to 2024-02-29", "March 2026": "2026-03-01 to 2026-03-31", "2026-06-01": "2026-06-01",
		"2026-06-01 10:30": "2026-06-01T10:30:00 to 2026-06-01T10:30:59",
		"113432":           "", "2026-13": "", "2026-02-30": "", "2026-Q5": "", "0999-Q2": "", "01/02/2026": "",
	} {
		got := ""
		if start, grain := ParsePeriod(text); grain != 0 {
			got = grain.Period(start, time.Monday).String()
		}
		if got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}

func TestRelativeDates(t *testing.T) {
	today := day("2024-03-31") // a Sunday
	for text, want := range map[string]string{
		"yesterday": "2024-03-30", "Last Month": "2024-02-01 to 2024-02-29", "this week": "2024-03-25 to 2024-03-31",
		"last 30 days": "2024-03-01 to 2024-03-30", "last 2 quarters": "2023-07-01 to 2023-12-31",
		"year to date": "2024-01-01 to 2024-03-31", "MTD": "2024-03-01 to 2024-03-31", "next year": "2025-01-01 to 2025-12-31",
		"last 0 days": "", "this 3 days": "", "soon": "",
	} {
		got := ""
		if r, ok := ParseRelative(text); ok {
			got = r.In(ParseGrain(r.Unit), today, time.Monday).String()
		}
		if got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}

func TestMonthsAreClampedToTheirEnd(t *testing.T) {
	for _, c := range []struct {
		from string
		span Span
		want string
	}{
		{"2024-03-31", Span{Count: -1, Grain: Month}, "2024-02-29"},
		{"2024-02-29", Span{Count: 1, Grain: Year}, "2025-02-28"},
		{"2025-11-30", Span{Count: 1, Grain: Quarter}, "2026-02-28"},
	} {
		if got := c.span.After(day(c.from)); !got.Equal(day(c.want)) {
			t.Errorf("%s after %s is %s, want %s", c.span, c.from, got, c.want)
		}
	}
}

func FuzzPeriod(f *testing.F) {
	for _, seed := range []string{"2026", "2026-Q2", "2026-06-01T10:00:00.125", "last 3 fiscal_quarters", "year to date"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if start, grain := ParsePeriod(text); grain != 0 {
			period := grain.Period(start, time.Monday)
			if set := NewSet(period); !period.From.Equal(start) || !set.Holds(start) || set.Complement().Holds(start) {
				t.Errorf("%q starts at %s, but is %s", text, start, period)
			}
		}
		if r, ok := ParseRelative(text); ok && ParseGrain(r.Unit) != 0 && r.In(ParseGrain(r.Unit), day("2026-03-31"), time.Sunday).IsEmpty() {
			t.Errorf("%q holds no time", text)
		}
	})
}
