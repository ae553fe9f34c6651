package metrics

import (
	"testing"
	"time"

	"cairn/internal/sqlgen"
)

func TestAPauseEnds(t *testing.T) {
	var guard probingGuard
	start := time.Now()
	// ask sends a cell of some crowd, with or without one more person.
	ask := func(crowd, person int64, after time.Duration) bool {
		cell := fingerprint{request: sqlgen.KeyOf(crowd, person)}
		for i := range cell.buckets {
			cell.buckets[i] = 1000 * crowd
		}
		cell.buckets[0] += person
		return guard.admit("ana", []fingerprint{cell}, start.Add(after))
	}
	for crowd := int64(1); crowd <= 4; crowd++ {
		if !ask(crowd, 0, 0) || ask(crowd, 7, 0) != (crowd <= 3) {
			t.Fatalf("pair %d", crowd)
		}
	}
	if ask(5, 0, 14*time.Minute) || !ask(5, 0, 16*time.Minute) {
		t.Error("the pause is not 15 minutes")
	}
	if ask(5, 7, 17*time.Minute) {
		t.Error("the same person is singled out again within the hour")
	}
	if !ask(6, 0, 61*time.Minute) || !ask(6, 7, 61*time.Minute) {
		t.Error("the hour did not end")
	}
}
