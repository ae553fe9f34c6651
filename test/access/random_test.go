package access

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cairn/internal/access"
)

// setting reads a number from the environment. CAIRN_LEAK_CALLS raises the length of the random
// tests, and CAIRN_LEAK_SEED gives the seed of the first role.
func setting(name string, usual int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, usual)
}

// eachRole runs a test for one random role after another, until they have made enough calls.
func eachRole(t *testing.T, usual int, test func(t *testing.T, d dice, calls int) (made int)) {
	wanted, made := setting("CAIRN_LEAK_CALLS", usual), 0
	first, each := setting("CAIRN_LEAK_SEED", 1), min(400, max(wanted/10, 60))
	seed := first
	for ran := true; made < wanted && ran && !t.Failed(); seed++ {
		ran = false
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			ran, made = true, made+test(t, seeded(seed), each)
		})
	}
	t.Logf("%d calls for %d roles", made, seed-first)
}

// twins is two projects that differ only in what a random role may not see.
type twins struct {
	role
	a, b *shop
}

func newTwins(t *testing.T, d dice) twins {
	r, w := d.role(), d.world()
	return twins{r, newShop(t, r.toml(), w.sql()), newShop(t, r.toml(), d.twin(w, r).sql())}
}

// failureID is the random part of an internal failure's message.
var failureID = regexp.MustCompile(`under the id \w+`)

// compare makes the same random calls to both, and describes those whose replies differ in any byte.
func (w twins) compare(d dice, on layers, calls int, outcomes map[string]int) (differences []string) {
	a, b := w.a.through(on, w.who()), w.b.through(on, w.who())
	d.offered = a("list_metrics", "{}").text
	for range calls {
		tool, arguments := d.call(on.database)
		first, second := a(tool, arguments), b(tool, arguments)
		if first.isError && on == databaseOnly { // the model asks for columns that the database lacks
			first.text, second.text = failureID.ReplaceAllString(first.text, ""), failureID.ReplaceAllString(second.text, "")
		}
		if first != second {
			differences = append(differences, fmt.Sprintf("with %+v, for %s under\n%s\n%s %s\n%s\n%s", on, w.who(), w.toml(), tool, arguments, first.text, second.text))
		}
		switch answer := first.answer(); {
		case first.isError:
			outcomes["errors"]++
		case answer != nil && !answer.Answered:
			outcomes["declined"]++
		default:
			outcomes["answered"]++
		}
	}
	return differences
}

// leftToTheDatabase reports whether the model cannot carry one of the role's conditions, as cairn check would say.
func (w twins) leftToTheDatabase() bool {
	_, scope := w.a.database(w.who())
	return slices.ContainsFunc(scope.Tables, func(table *access.Table) bool { return table.Condition != "" && table.Recheck == nil })
}

func TestHiddenDataChangesNoReply(t *testing.T) {
	outcomes := map[layers]map[string]int{bothLayers: {}, databaseOnly: {}, modelOnly: {}}
	eachRole(t, 420, func(t *testing.T, d dice, calls int) int {
		d.poisons = d.oneIn(3)
		w := newTwins(t, d)
		differences := slices.Concat(w.compare(d, bothLayers, calls, outcomes[bothLayers]), w.compare(d, databaseOnly, calls/5, outcomes[databaseOnly]))
		if !d.poisons && !w.leftToTheDatabase() { // the engine may cast a row before it applies the row's condition
			differences = append(differences, w.compare(d, modelOnly, calls/2, outcomes[modelOnly])...)
		}
		if differences != nil {
			t.Errorf("%d replies differ, such as this one %s", len(differences), differences[0])
		}
		return calls
	})
	for on, counts := range outcomes {
		t.Logf("with %+v: %v", on, counts)
		if counts["answered"] <= (counts["errors"]+counts["declined"])/10 {
			t.Error("too few calls were answered to show anything")
		}
	}
}

func TestALeakWouldBeNoticed(t *testing.T) {
	d := seeded(1)
	differences := newTwins(t, d).compare(d, noLayer, 40, map[string]int{})
	t.Logf("with no layer, %d of 40 replies differ", len(differences))
	if len(differences) < 10 {
		t.Error("the twins are too alike to show a leak")
	}
}

func TestNothingShownRestsOnTooFewPeople(t *testing.T) {
	var counted int
	eachRole(t, 360, func(t *testing.T, d dice, calls int) int {
		r, w := d.role(), d.world()
		r.minimum = pick(d, 2, 3, 5, 10)
		h := newShop(t, r.toml(), w.sql()).through(bothLayers, r.who())
		census := takeCensus(w, r)
		rare := slices.DeleteFunc(census.rareValues(), func(value string) bool { return slices.Contains(r.regions, value) })
		d.offered = h("list_metrics", "{}").text
		for range calls {
			request := d.plainRequest()
			tool, arguments := "query_metric", encode(request)
			plain := !d.oneIn(4)
			if !plain {
				tool, arguments = d.call(true)
			}
			var faults []string
			got := h(tool, arguments)
			if a := got.answer(); plain && a != nil && a.Answered {
				var n int
				n, faults = census.check(request, a)
				counted += n
			}
			for _, value := range rare {
				if strings.Contains(got.text, value) && !strings.Contains(strings.ToLower(arguments), strings.ToLower(value)) {
					faults = append(faults, "too few people hold "+value)
				}
			}
			if faults != nil {
				t.Fatalf("%q for %s under\n%s\n%s %s\n%s", faults, r.who(), r.toml(), tool, arguments, got.text)
			}
		}
		return calls
	})
	t.Logf("counted the people behind %d cells and labels", counted)
	if counted == 0 {
		t.Error("nothing was shown")
	}
}

// With this seed, DuckDB's optimizer fails on a query that groups by one column twice.
func TestOneDimensionUnderTwoNamesWithARowCondition(t *testing.T) {
	d := seeded(593)
	d.poisons = d.oneIn(3)
	w := newTwins(t, d)
	shows(t, w.a.as(w.who()).query(`{"metrics": ["refunds"], "group_by": ["customer__segment", "segment"], "filters": {"customer": 7}}`), `"answered":true`)
}
