package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"cairn/internal/project"
)

// open opens the project for a command that a person is watching.
func (g *Globals) open(o project.Options) (*project.Project, error) {
	o.Log, o.ShortLived = slog.New(plainLog{}), true
	return project.Open(g.Project, o)
}

// plainLog prints warnings and errors for a person to read.
type plainLog struct{}

func (plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (l plainLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l plainLog) WithGroup(string) slog.Handler                  { return l }

func (plainLog) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "error" {
			text += ":\n" + attr.Value.String() + "\n"
		} else {
			text += " " + attr.String()
		}
		return true
	})
	_, err := fmt.Fprintln(os.Stderr, nearby(strings.TrimSpace(text)))
	return err
}

// nearby shortens the paths that start lines and lie under the working folder.
func nearby(text string) string {
	dir, err := os.Getwd()
	if err != nil {
		return text
	}
	return strings.ReplaceAll("\n"+text, "\n"+dir+string(os.PathSeparator), "\n")[1:]
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// styled wraps text in an ANSI style, when it goes to a terminal that wants them.
func styled(style, text string) string {
	if !isTerminal(os.Stdout) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func bold(text string) string  { return styled("1", text) }
func faint(text string) string { return styled("2", text) }

// progress shows on a terminal that long work is going on, until stop is called.
func progress(what string) (stop func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	done, cleared, start := make(chan struct{}), make(chan struct{}), time.Now()
	go func() {
		defer close(cleared)
		ticks := time.NewTicker(500 * time.Millisecond)
		defer ticks.Stop()
		for {
			select {
			case <-ticks.C:
				fmt.Fprintf(os.Stderr, "%s… %.0f s\x1b[K\r", what, time.Since(start).Seconds())
			case <-done:
				fmt.Fprint(os.Stderr, "\x1b[K")
				return
			}
		}
	}()
	return func() { close(done); <-cleared }
}
