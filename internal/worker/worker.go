// Package worker runs requests in a child process that ends itself when its memory passes a limit.
//
// A worker is this same program, started again. The package that owns the work calls Serve from an init function,
// so a worker never reaches main. That holds for the command, for a program that embeds Cairn, and for a test binary.
package worker

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// limitVariable marks a worker, and holds the bytes by which it may grow.
	limitVariable = "CAIRN_WORKER_BYTES"
	// greeting ends whatever other packages printed as the worker started.
	greeting = "cairn worker ready\n"
	// exitMemory is a worker's status when it has passed its limit.
	exitMemory = 77
	// checkInterval is short enough that a worker writes only a few megabytes between two checks.
	checkInterval = 2 * time.Millisecond
)

// ErrMemory means that the worker passed its limit, and has ended.
var ErrMemory = errors.New("the worker ran out of memory")

// Serve returns at once unless this process is a worker. A worker answers requests until its parent goes, and exits.
func Serve[Request, Reply any](handle func(Request) Reply) {
	limit, err := strconv.ParseInt(os.Getenv(limitVariable), 10, 64)
	if err != nil {
		return
	}
	signal.Ignore(os.Interrupt, syscall.SIGTERM) // the parent finishes its calls first
	volunteerForOOMKiller()
	debug.SetMemoryLimit(limit / 2) // so that Go collects its garbage before the check counts it
	ceiling := residentBytes() + limit

	// Reading goes on during a request, so that a worker never outlives its parent.
	requests := make(chan Request)
	go func() {
		for in := gob.NewDecoder(os.Stdin); ; {
			var request Request
			if in.Decode(&request) != nil {
				os.Exit(0)
			}
			requests <- request
		}
	}()
	fmt.Print(greeting)
	for out := gob.NewEncoder(os.Stdout); ; {
		request := <-requests
		stop := watchMemory(ceiling)
		if err := out.Encode(handle(request)); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		stop()
	}
}

// watchMemory measures the whole process, so it sees memory that no allocator's own limit counts.
func watchMemory(ceiling int64) (stop func()) {
	ticker, done := time.NewTicker(checkInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				if residentBytes() > ceiling {
					os.Exit(exitMemory)
				}
			case <-done:
				return
			}
		}
	}()
	return func() { ticker.Stop(); close(done) }
}

// Process is a running worker. One goroutine at a time may use it.
type Process struct {
	command *exec.Cmd
	stderr  firstBytes
	stdout  *bufio.Reader
	out     *gob.Encoder
	in      *gob.Decoder // nil until the greeting has come
}

// Start starts a worker that may grow by maxBytes.
func Start(maxBytes int64) (*Process, error) {
	program, err := self()
	if err != nil {
		return nil, err
	}
	p := &Process{command: exec.Command(program)}
	p.command.Args[0] = os.Args[0]
	p.command.Env = append(os.Environ(), fmt.Sprint(limitVariable, "=", maxBytes))
	p.command.Stderr, p.command.WaitDelay = &p.stderr, time.Second
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.out, p.stdout = gob.NewEncoder(stdin), bufio.NewReader(stdout)
	return p, p.command.Start()
}

// self returns the path that starts this program again.
func self() (string, error) {
	isLibrary := func(s debug.BuildSetting) bool { return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie" }
	if info, ok := debug.ReadBuildInfo(); ok && slices.ContainsFunc(info.Settings, isLibrary) {
		return "", errors.New("a worker needs Cairn to be linked into a Go program, not into a plugin or a C library")
	}
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil // which is still this build after an upgrade replaces the file
	}
	return os.Executable()
}

// Call sends a request and waits for its reply. After an error the worker has been stopped.
func (p *Process) Call[Reply any](ctx context.Context, request any) (reply Reply, err error) {
	keep := context.AfterFunc(ctx, func() { _ = p.command.Process.Kill() }) // it may have ended already
	if err = p.awaitGreeting(); err == nil {
		if err = p.out.Encode(request); err == nil {
			err = p.in.Decode(&reply)
		}
	}
	if keep() && err == nil {
		return reply, nil
	}
	p.Stop()
	switch state := p.command.ProcessState; {
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case state.ExitCode() == exitMemory:
		return reply, ErrMemory
	default:
		return reply, fmt.Errorf("the worker failed (%w, %v): %s", err, state, p.stderr)
	}
}

func (p *Process) awaitGreeting() error {
	for p.in == nil {
		line, err := p.stdout.ReadString('\n')
		if err != nil {
			return err
		}
		if strings.HasSuffix(line, greeting) {
			p.in = gob.NewDecoder(p.stdout)
		}
	}
	return nil
}

// Stop ends the worker, and waits until its memory is free.
func (p *Process) Stop() {
	_ = p.command.Process.Kill() // it may have ended already
	_ = p.command.Wait()
}

// firstBytes keeps the start of a worker's error output, which is where a crash names its cause.
type firstBytes []byte

func (b *firstBytes) Write(text []byte) (int, error) {
	*b = append(*b, text[:min(len(text), 2000-len(*b))]...)
	return len(text), nil
}
