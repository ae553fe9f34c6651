package access

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cairn"
	"cairn/internal/demo"
	"cairn/test/harness"
)

const (
	blurredRoles = everyTable + "[roles.analyst]\n[roles.marketing]\nminimum_group_size = 10\n"
	blurKey      = "a key that only these tests use"
	byChannel    = `"group_by": ["order__channel"]`
	// Each channel's target joined on targetDay, and everyone else in the 200 days up to lastDay.
	targetDay, lastDay = "2025-12-31", "2025-12-30"
)

// randomShop has a channel for each size, with that many people. Each has one to three orders, of lognormal
// amounts, in January. All but the targets repeat them in February. It returns what each target spent in January.
func randomShop(t *testing.T, seed uint64, sizes []int) (*shop, map[string]float64) {
	t.Setenv("CAIRN_BLUR_KEY", fmt.Sprint(blurKey, seed))
	random, spent := rand.New(rand.NewPCG(seed, 0)), map[string]float64{}
	typical, skew := math.Pow(10, 3*random.Float64()), 0.4+0.3*random.Float64()
	var csv strings.Builder
	customer := 0
	for i, size := range sizes {
		channel := fmt.Sprintf("c%03d", i)
		for person := range size {
			customer++
			daysEarlier := min(person, 1) * (1 + (person-1)%200)
			for range 1 + random.IntN(3) {
				amount := math.Ceil(100*typical*math.Exp(skew*random.NormFloat64())) / 100
				if fmt.Fprintf(&csv, "%d,%d,%s,%.2f\n", customer, daysEarlier, channel, amount); person == 0 {
					spent[channel] += amount
				}
			}
		}
	}
	path := filepath.Join(t.TempDir(), "sales.csv")
	harness.Must(t, os.WriteFile(path, []byte("customer,earlier,channel,amount\n"+csv.String()), 0o600))
	return newShop(t, blurredRoles, `CREATE TEMP TABLE sales AS FROM '`+path+`';
		INSERT INTO customers (customer_id, day) SELECT DISTINCT customer, DATE '`+targetDay+`' - earlier::INTEGER FROM sales;
		INSERT INTO orders (order_id, customer_id, channel, amount, day)
		  SELECT row_number() OVER (), customer, channel, amount, make_date(2026, month, 28)
		  FROM sales, range(1, 3) AS t(month) WHERE month = 1 OR earlier > 0`), spent
}

func (s *shop) marketer(name string) host {
	return s.asPrincipal(cairn.Principal{User: name, Role: "marketing"})
}

// numbers reads the last column of a reply, and its margins, by the first.
func numbers(t *testing.T, r reply) (values, margins map[string]float64) {
	t.Helper()
	a := r.answer()
	if a == nil || !a.Answered {
		t.Fatal(r)
	}
	values, margins = map[string]float64{}, map[string]float64{}
	for i, row := range a.Rows {
		if number, ok := row[len(row)-1].(json.Number); ok {
			values[fmt.Sprint(row[0])], _ = number.Float64()
			if a.Margins != nil {
				margins[fmt.Sprint(row[0])], _ = a.Margins[i][len(row)-1].(json.Number).Float64()
			}
		}
	}
	return values, margins
}

func minus(a, b map[string]float64) map[string]float64 {
	differences := map[string]float64{}
	for key := range a {
		if _, ok := b[key]; ok {
			differences[key] = a[key] - b[key]
		}
	}
	return differences
}

func correlation(a, b map[string]float64) float64 {
	var n, x, y, xx, yy, xy float64
	for key, u := range a {
		v := b[key]
		n, x, y, xx, yy, xy = n+1, x+u, y+v, xx+u*u, yy+v*v, xy+u*v
	}
	return (n*xy - x*y) / math.Sqrt((n*xx-x*x)*(n*yy-y*y))
}

func revenueWhereJoined(filter string) string {
	return `{"metrics": ["revenue"], ` + byChannel + `, "filters": {"customer__joined": ` + filter + `}}`
}

func TestSubtractionDoesNotGiveAPerson(t *testing.T) {
	for seed, size := range []int{15, 40, 100} {
		s, spent := randomShop(t, uint64(seed), slices.Repeat([]int{size}, 300))
		check := func(name string, estimates map[string]float64) {
			r := correlation(estimates, spent)
			if t.Logf("%d people, %s: %.2f", size, name, r); len(estimates) < 250 || !(math.Abs(r) < 0.5) {
				t.Errorf("%s: %d estimates correlate %.2f with the truth", name, len(estimates), r)
			}
		}
		const everyone = `{"metrics": ["revenue"], ` + byChannel + `, "filters": {"metric_time": "2026-01"}}`
		january := func(h host, joined string) (values, margins map[string]float64) {
			return numbers(t, h.query(strings.Replace(everyone, `"filters": {`, `"filters": {"customer__joined": `+joined+`, `, 1)))
		}
		all, allMargins := numbers(t, s.marketer("first").query(everyone))
		exactAll, _ := numbers(t, s.as("analyst").query(everyone))
		exactOthers, _ := january(s.as("analyst"), `{"lt": "`+targetDay+`"}`)
		if r := correlation(minus(exactAll, exactOthers), spent); r < 0.999 {
			t.Fatalf("with no blur the subtraction should work, but correlates %.2f", r)
		}

		day := func(earlier int) string {
			return time.Date(2025, 12, 31-earlier, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		}
		var days []string
		for i := range 200 {
			days = append(days, day(i+1))
		}
		others, otherMargins := january(s.marketer("range"), `{"lte": "`+lastDay+`"}`)
		check("a range", minus(all, others))
		check("margins", minus(allMargins, otherMargins))
		for _, spelling := range []string{`{"not": "` + targetDay + `"}`, encode(days)} {
			if again, _ := january(s.marketer("range"), spelling); encode(again) != encode(others) {
				t.Errorf("the same cells have other numbers under %.40s", spelling)
			}
		}
		for name, request := range map[string]string{
			"a comparison": `{"define": {"x": "-revenue__change_pop"}, "metrics": ["x"], ` + byChannel + `, "filters": {"metric_time": "2026-02"}}`,
			"a formula": `{"define": {"x": "1000 * (revenue - (revenue where customer__joined < '` + targetDay + `'))"}, "metrics": ["x"], ` +
				byChannel + `, "filters": {"metric_time": "2026-01"}}`,
		} {
			estimates, _ := numbers(t, s.marketer(name).query(request))
			check(name, estimates)
		}
		total, _ := numbers(t, s.marketer("drill").query(`{"metrics": ["revenue"], `+byChannel+`}`))
		february, _ := numbers(t, s.marketer("drill").query(strings.Replace(everyone, "2026-01", "2026-02", 1)))
		check("three calls", minus(minus(total, february), others))

		// Each pair has a crowd of its own around the target, so that its noise is new. The caller takes their mean.
		h, sums, pairs := s.marketer("patient"), map[string]float64{}, 0
		for ; pairs < 100; pairs++ {
			from := `{"gte": "` + day(size-1-pairs*(size/10)) + `"`
			with, without := h.query(revenueWhereJoined(from+`}`)), h.query(revenueWhereJoined(from+`, "lte": "`+lastDay+`"}`))
			if with.is("declined…") || without.is("declined…") {
				break
			}
			a, _ := numbers(t, with)
			b, _ := numbers(t, without)
			for channel, difference := range minus(a, b) {
				sums[channel] += difference
			}
		}
		check(fmt.Sprintf("the mean of %d pairs", pairs), sums)
		is(t, h.query(everyone), "declined…")
		numbers(t, s.marketer("someone else").query(everyone))

		s.change(`INSERT INTO orders (order_id, customer_id, channel, amount, day)
			SELECT -customer_id, customer_id, min(channel), min(amount), '2026-01-28' FROM orders
			WHERE customer_id IN (SELECT customer_id FROM customers WHERE day = '` + targetDay + `') GROUP BY customer_id`)
		exactAfter, _ := numbers(t, s.as("analyst").query(everyone))
		after, _ := numbers(t, s.marketer("first").query(everyone))
		spent = minus(exactAfter, exactAll)
		check("before and after a sale", minus(after, all))
	}
}

func TestBlurredNumbersAreNearTheTruth(t *testing.T) {
	for _, c := range []struct {
		people, groups int
		maxError       float64
	}{{100, 200, 0.02}, {1000, 30, 0.005}} {
		errors, covered := map[string][]float64{}, map[string]int{}
		for seed := range uint64(3) {
			s, _ := randomShop(t, 10+seed, slices.Repeat([]int{c.people}, c.groups))
			for _, metric := range []string{"revenue", "orders", "buyers", "average_order", "revenue__share"} {
				request := `{"metrics": ["` + metric + `"], ` + byChannel + `}`
				truth, _ := numbers(t, s.as("analyst").query(request))
				values, margins := numbers(t, s.as("marketing").query(request))
				for channel, want := range truth {
					errors[metric] = append(errors[metric], math.Abs(values[channel]/want-1))
					if math.Abs(values[channel]-want) <= margins[channel] {
						covered[metric]++
					}
				}
			}
		}
		for metric, all := range errors {
			slices.Sort(all)
			median, coverage, limit := all[len(all)/2], float64(covered[metric])/float64(len(all)), c.maxError
			if metric == "average_order" { // it divides one blurred number by another
				limit *= math.Sqrt2
			}
			t.Logf("%d people, %s: median error %.2f%%, %.1f%% within the margin", c.people, metric, 100*median, 100*coverage)
			if median == 0 || median >= limit || coverage < 0.95 {
				t.Errorf("%s of %d people is off", metric, c.people)
			}
		}
	}
}

func TestALargeCustomerDoesNotShow(t *testing.T) {
	s, _ := randomShop(t, 20, slices.Repeat([]int{30}, 200))
	s.change(`UPDATE orders SET amount = 1e5 + customer_id * 7919 % 1000 * 1000
		WHERE customer_id IN (SELECT customer_id FROM customers WHERE day = '` + targetDay + `')`)
	spent, _ := numbers(t, s.as("analyst").query(revenueWhereJoined(`"`+targetDay+`"`)))
	values, margins := numbers(t, s.as("marketing").query(`{"metrics": ["revenue"], `+byChannel+`}`))
	if a, b := correlation(values, spent), correlation(margins, spent); !(math.Abs(a) < 0.2 && math.Abs(b) < 0.2) {
		t.Errorf("values correlate %.2f with the large customer's, and margins %.2f", a, b)
	}
}

// The second shop is on the database server under test, if there is one.
func TestTheBlurIsTheSameEverywhere(t *testing.T) {
	const rows = crowd + "; UPDATE orders SET amount = 5 + order_id * 37 % 101 / 4"
	t.Setenv("CAIRN_BLUR_KEY", blurKey)
	here, there := newShop(t, blurredRoles, rows).as("marketing"), newShop(t, blurredRoles, rows).onAnyEngine().as("marketing")
	const all = `"orders", "revenue", "buyers", "returns", "average_order", "closing_amount", "conversion", "refund_rate", "revenue_kept"`
	requests := []string{
		`{"metrics": [` + all + `]}`,
		`{"metrics": ["revenue", "revenue_before", "filled_orders", "buyers__growth_pop"], "group_by": ["metric_time__month"]}`,
		`{"metrics": ["revenue", "revenue__share", "buyers"], "group_by": ["order__region", "order__channel"], "order_by": ["-orders"]}`,
		`{"define": {"place": "rank(revenue)", "each": "round(revenue / orders, 1)", "large": "revenue > 500",
		  "word": "case when revenue > 500 then 'large' else 'small' end"}, "metrics": ["place", "each", "large", "word"], ` + byChannel + `}`,
	}
	for _, request := range requests {
		want, got := here.query(request), there.query(request)
		shows(t, want, `"margins"`, "approximate")
		shows(t, got, `"margins"`)
		if is(t, got, want.String()); !t.Failed() && gist(got.answer().Margins) != gist(want.answer().Margins) {
			t.Errorf("margins %v, and %v", got.answer().Margins, want.answer().Margins)
		}
		t.Log(want, want.answer().Margins)
	}

	t.Setenv("CAIRN_BLUR_KEY", blurKey+" too")
	other := newShop(t, blurredRoles, rows).as("marketing").query(requests[0])
	if first := here.query(requests[0]); other.String() == first.String() {
		t.Error("another key gives the same numbers")
	} else if other.answer().Provenance.SQL != first.answer().Provenance.SQL {
		t.Error("provenance depends on the key")
	}
}

func TestTheBlurKey(t *testing.T) {
	const request = `{"metrics": ["revenue", "orders", "buyers"], "group_by": ["order__channel", "metric_time__month"]}`
	ask := func() reply { return newShop(t, blurredRoles, crowd).as("marketing").query(request) }
	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	first := ask()
	is(t, ask(), first.String())
	key, err := os.ReadFile(filepath.Join(os.Getenv("CAIRN_STATE_DIR"), "blur.key"))
	harness.Must(t, err)

	t.Setenv("CAIRN_STATE_DIR", t.TempDir())
	if ask().String() == first.String() {
		t.Error("two state folders have the same key")
	}
	t.Setenv("CAIRN_BLUR_KEY", string(key))
	is(t, ask(), first.String())
	t.Setenv("CAIRN_BLUR_KEY", "short")
	is(t, ask(), "error: CAIRN_BLUR_KEY has fewer than 24 characters…")
}

func TestOrderAndThresholdsSeeBlurredNumbers(t *testing.T) {
	s, _ := randomShop(t, 30, slices.Repeat([]int{20}, 50))
	h := s.as("marketing")
	const buyers = `{"metrics": ["buyers"], ` + byChannel
	all, _ := numbers(t, h.query(buyers+`}`))
	above, _ := numbers(t, h.query(buyers+`, "filters": {"buyers": {"gt": 20}}}`))
	top, _ := numbers(t, h.query(buyers+`, "order_by": ["-buyers"], "limit": 1}`))
	for channel, value := range all {
		if _, isKept := above[channel]; isKept != (value > 20) {
			t.Errorf("%s reads %v, and kept is %v", channel, value, isKept)
		}
		for _, first := range top {
			if value > first {
				t.Errorf("%v sorts before %v", first, value)
			}
		}
	}
	if len(above) == 0 || len(top) != 1 {
		t.Errorf("above %v, top %v", above, top)
	}
}

func TestASlidingBoundIsDeclined(t *testing.T) {
	s := newShop(t, blurredRoles, `INSERT INTO customers (customer_id, day) SELECT i, DATE '2025-01-01' + i::INTEGER FROM range(300) AS t(i)`)
	h, answered := s.as("marketing"), 0
	for ; answered < 200; answered++ {
		day := time.Date(2025, 3, answered, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		request := `{"metrics": ["signups"], "filters": {"metric_time": {"lte": "` + day + `"}}}`
		if answered%2 == 1 {
			request = `{"define": {"x": "signups where customer__joined <= '` + day + `'"}, "metrics": ["x"]}`
		}
		got := h.query(request)
		if got.is("declined…") {
			break
		}
		numbers(t, got)
	}
	if answered < 4 || answered > 31 {
		t.Errorf("%d requests were answered", answered)
	}
}

// Each step changes one thing about the last request: its metric, groups, period or filter.
func TestExploringIsNotDeclined(t *testing.T) {
	t.Setenv("CAIRN_TODAY", "2026-06-30")
	t.Setenv("CAIRN_BLUR_KEY", blurKey)
	s := &shop{t: t, dir: t.TempDir()}
	harness.Must(t, demo.Write(t.Context(), s.dir, demo.Options{Orders: 20_000}))
	choices := [][]string{
		{`"net_revenue"`, `"orders"`, `"buying_customers"`, `"net_revenue", "orders"`},
		{``, `"order__country"`, `"order__region"`, `"order__channel"`, `"customer__segment"`, `"metric_time__month"`,
			`"metric_time__week"`, `"metric_time__quarter", "order__region"`, `"order__country", "order__channel"`},
		{`2025`, `2026`, `"2026-Q2"`, `"2026-Q1"`, `"last month"`, `"this month"`, `"last 30 days"`, `"last 90 days"`, `"year to date"`},
		{``, `, "order__region": "EMEA"`, `, "order__channel": "web"`, `, "order__country": "US"`, `, "order__country": ["DE", "GB"]`,
			`, "order__channel": {"not": "app"}`, `, "order__country": {"not": "NZ"}`},
	}
	for seed := range uint64(3) {
		h, random, now := s.marketer(fmt.Sprint(seed)), rand.New(rand.NewPCG(seed, 1)), []any{`"orders"`, "", "2025", ""}
		for step := range 100 {
			i := random.IntN(len(choices))
			now[i] = choices[i][random.IntN(len(choices[i]))]
			request := fmt.Sprintf(`{"metrics": [%s], "group_by": [%s], "filters": {"metric_time": %s%s}}`, now...)
			if got := h.query(request); got.answer() == nil || !got.answer().Answered {
				t.Errorf("hour %d, step %d, %s: %s", seed, step, request, got)
				break
			}
		}
	}
}
