package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

var held [][]byte

func init() {
	if os.Getenv(limitVariable) != "" {
		fmt.Print("another package's banner, with no line break")
	}
	Serve(func(request string) int {
		switch request {
		case "grow":
			for range 1000 {
				held = append(held, bytes.Repeat([]byte{1}, 1<<20))
			}
		case "wait":
			time.Sleep(time.Hour)
		case "crash":
			panic("on purpose")
		}
		return os.Getpid()
	})
}

func start(t *testing.T) *Process {
	p, err := Start(50 << 20)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

func TestAWorkerAnswersUntilItPassesItsLimit(t *testing.T) {
	p := start(t)
	for range 2 {
		if pid, err := p.Call[int](t.Context(), "pid"); err != nil || pid != p.command.Process.Pid {
			t.Fatal(pid, err)
		}
	}
	if _, err := p.Call[int](t.Context(), "grow"); !errors.Is(err, ErrMemory) {
		t.Error(err)
	}
}

func TestACrashOrACancellationEndsOnlyTheWorker(t *testing.T) {
	if _, err := start(t).Call[int](t.Context(), "crash"); err == nil || !strings.Contains(err.Error(), "panic: on purpose") {
		t.Error(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	p := start(t)
	if _, err := p.Call[int](ctx, "wait"); !errors.Is(err, context.DeadlineExceeded) || p.command.ProcessState == nil {
		t.Error(err)
	}
}
