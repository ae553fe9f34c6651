package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestAValueFollowsItsFileAndKeepsTheLastGoodOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	v := Value[[]byte]{Paths: Files(path), Load: func() ([]byte, error) { return os.ReadFile(path) }}
	for _, text := range []string{"one", "two"} { // of one size, and perhaps of one time
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := v.Get(); string(got) != text || err != nil {
			t.Errorf("want %s, got %s, %v", text, got, err)
		}
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if got, err := v.Get(); string(got) != "two" || err == nil {
		t.Errorf("with no file, got %s, %v", got, err)
	}
}

func TestHalfOfAnEditIsNeverRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "file")
		save := func(text string) {
			if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, time.Now(), time.Now())); err != nil {
				t.Error(err)
			}
		}
		v := Value[[]byte]{Paths: Files(path), Load: func() ([]byte, error) { return os.ReadFile(path) }, Still: time.Second}
		save("old")
		if got, _ := v.Get(); string(got) != "old" {
			t.Errorf("got %s", got)
		}
		save("allow")
		time.AfterFunc(900*time.Millisecond, func() { save("allow, but deny") })
		if got, _ := v.Get(); string(got) != "allow, but deny" {
			t.Errorf("got %s", got)
		}
	})
}

func TestOnlyAFailureIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loads := 0
		v := Value[int]{Paths: Files(), Load: func() (int, error) {
			loads++
			if loads == 1 {
				return 0, errors.New("too many open files")
			}
			return loads, nil
		}}
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{0, 0}, {retryAfter / 2, 0}, {retryAfter, 2}, {time.Hour, 2}} {
			time.Sleep(step.wait)
			if got, err := v.Get(); got != step.want {
				t.Errorf("after another %v, want %d, got %d, %v", step.wait, step.want, got, err)
			}
		}
	})
}

func TestAnEditThatKeepsSizeAndTimeIsNoticed(t *testing.T) {
	path, built := filepath.Join(t.TempDir(), "file"), time.Unix(1_700_000_000, 0)
	v := Value[[]byte]{Paths: Files(path), Load: func() ([]byte, error) { return os.ReadFile(path) }}
	for _, text := range []string{"north", "south"} {
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, built, built)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * clockTick) // so that the stamp is trusted
		if got, err := v.Get(); string(got) != text || err != nil {
			t.Errorf("want %s, got %s, %v", text, got, err)
		}
	}
}
