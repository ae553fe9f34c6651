// Package problem holds errors that their reader can mend: a place, a cause and a fix.
package problem

import (
	"errors"
	"fmt"
	"strings"
)

// Place is a line of a user's file. The zero Place is nowhere in particular, as for a request.
type Place struct {
	File string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns a problem at p. Word it as "cause; fix".
func (p Place) Errorf(format string, args ...any) error {
	return List{{p, fmt.Sprintf(format, args...)}}
}

// Errorf returns a problem with a request. Word it as "cause; fix".
func Errorf(format string, args ...any) error {
	return Place{}.Errorf(format, args...)
}

// Problem is one thing to mend.
type Problem struct {
	Place   Place
	Message string
}

func (p Problem) String() string {
	if p.Place.File == "" {
		return p.Message
	}
	return p.Place.String() + ": " + p.Message
}

// List gathers problems, so that one run reports them all. Its text is safe to show to whoever
// sent the input; any other error is an internal failure and belongs in the log.
type List []Problem

// Addf adds a problem at a place.
func (l *List) Addf(at Place, format string, args ...any) {
	*l = append(*l, Problem{at, fmt.Sprintf(format, args...)})
}

// Add adds the problems of err, if any. Those that have no place yet get this one.
func (l *List) Add(at Place, err error) {
	if err == nil {
		return
	}
	more, ok := errors.AsType[List](err)
	if !ok {
		more = List{{Message: err.Error()}}
	}
	for _, p := range more {
		if p.Place.File == "" {
			p.Place = at
		}
		*l = append(*l, p)
	}
}

// Err returns the list without repeats as an error, or nil when it is empty.
func (l List) Err() error {
	var distinct List
	seen := map[Problem]bool{}
	for _, p := range l {
		if !seen[p] {
			seen[p] = true
			distinct = append(distinct, p)
		}
	}
	if distinct == nil {
		return nil
	}
	return distinct
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Is reports whether err is a problem, as opposed to an internal failure.
func Is(err error) bool {
	_, ok := errors.AsType[List](err)
	return ok
}
