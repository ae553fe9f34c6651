package tool

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cairn/internal/access"
	"cairn/internal/audit"
	"cairn/internal/config"
	"cairn/internal/problem"
)

type order struct {
	Do string `json:"do"`
}

type reply struct {
	Text string `json:"text"`
}

func (r reply) Summary() Summary {
	return Summary{Declined: r.Text == "decline", SQL: "SELECT 1", Rows: 1}
}

type fixture struct {
	*Registry
	log     bytes.Buffer
	last    atomic.Pointer[audit.Entry]
	running atomic.Int32
}

func newFixture(t *testing.T, change func(*Options)) *fixture {
	f := new(fixture)
	o := Options{
		Limits: config.DefaultLimits, Log: slog.New(slog.NewTextHandler(&f.log, nil)),
		Grant: func(p access.Principal) (*access.Grant, error) { return &access.Grant{Role: p.Role}, nil },
		Audit: func(e *audit.Entry) error { f.last.Store(e); return nil },
	}
	change(&o)
	obey := New(Spec{Name: "obey", Description: "Call obey."}, func(ctx context.Context, _ *access.Grant, in order) (reply, error) {
		switch in.Do {
		case "panic":
			panic("secret")
		case "fail":
			return reply{}, errors.New("secret")
		case "complain":
			var problems problem.List
			for range 30 {
				problems.Addf(problem.Place{}, "unknown\u202e value; use %s", strings.Repeat("secret ", 200))
			}
			return reply{}, problems
		case "wait":
			f.running.Add(1)
			<-ctx.Done()
			return reply{}, errors.New("interrupted")
		}
		return reply{in.Do}, nil
	})
	var err error
	if f.Registry, err = NewRegistry(o, obey); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) do(ctx context.Context, user, what string) Result {
	arguments := jsontext.Value(`{"do":"` + what + `","role":"boss"}`)
	result, _ := f.Call(ctx, Call{Principal: access.Principal{User: user, Role: "clerk"}, Tool: "obey", Arguments: arguments})
	return result
}

func TestOutcomes(t *testing.T) {
	f := newFixture(t, func(*Options) {})
	if got := f.do(t.Context(), "ana", "a<b"); got != (Result{Text: `{"text":"a<b","notes":["Ignored, since this tool has no such argument: role."]}`, Outcome: audit.Answered}) {
		t.Error(got)
	}
	if e := f.last.Load(); e.User != "ana" || e.Role != "clerk" || e.SQL != "SELECT 1" || e.Rows != 1 || e.Ignored[0] != "role" || !strings.Contains(f.log.String(), "WARN") {
		t.Errorf("%+v\n%s", e, &f.log)
	}
	if got := f.do(t.Context(), "ana", "decline"); got.IsError || got.Outcome != audit.Declined {
		t.Error(got)
	}
	got := f.do(t.Context(), "ana", "complain")
	if !got.IsError || len([]rune(got.Text)) >= 4000 || strings.Count(got.Text, "unknown value; use") != 10 || strings.Contains(f.last.Load().Reason, "secret") {
		t.Error(got, f.last.Load().Reason)
	}
	for _, what := range []string{"panic", "fail"} {
		got := f.do(t.Context(), "ana", what)
		_, id, _ := strings.Cut(got.Text, " id ")
		if got.Outcome != audit.Failed || strings.Contains(got.Text, "secret") || id == "" || !strings.Contains(f.log.String(), "id="+id) {
			t.Error(got)
		}
	}
	if _, err := f.Call(t.Context(), Call{Tool: "other"}); !errors.Is(err, ErrUnknownTool) || !f.last.Load().UnknownTool {
		t.Error(err)
	}
}

func TestNoAnswerWithoutAuditOrRules(t *testing.T) {
	for _, change := range []func(*Options){
		func(o *Options) { o.Audit = func(*audit.Entry) error { return errors.New("secret") } },
		func(o *Options) {
			o.Grant = func(access.Principal) (*access.Grant, error) {
				return nil, problem.Place{File: "roles.toml"}.Errorf("secret")
			}
		},
	} {
		f := newFixture(t, change)
		if got := f.do(t.Context(), "ana", "secret"); !got.IsError || strings.Contains(got.Text, "secret") {
			t.Error(got)
		}
		if out, err := f.Run(t.Context(), Call{}, func(context.Context, *access.Grant) (any, error) { return 1, nil }); out != nil || err == nil {
			t.Error(out, err)
		}
	}
}

func TestTheRegistryPrefixesAndRefuses(t *testing.T) {
	tool := newFixture(t, func(o *Options) { o.Prefix = "shop_" }).Tools()[0]
	if tool.Name != "shop_obey" || tool.Description != "Call shop_obey." {
		t.Error(tool.Spec)
	}
	for _, tools := range [][]*Tool{{{Name: "buy", Acts: true}}, {{Name: "a-b"}}, {tool, tool}} {
		if _, err := NewRegistry(Options{}, tools...); err == nil {
			t.Errorf("%v was accepted", tools[0].Spec)
		}
	}
}

func TestTheRateIsPerCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(o *Options) { o.Limits.CallsPerMinute = 3 })
		for range 3 {
			if got := f.do(t.Context(), "ana", "x"); got.IsError {
				t.Fatal(got)
			}
		}
		if got := f.do(t.Context(), "ana", "x"); got.Outcome != audit.Limited || !strings.Contains(got.Text, "wait 20 seconds") {
			t.Error(got)
		}
		if got := f.do(t.Context(), "ben", "x"); got.IsError {
			t.Error(got)
		}
		time.Sleep(20 * time.Second)
		if got := f.do(t.Context(), "ana", "x"); got.IsError {
			t.Error(got)
		}
		time.Sleep(time.Hour)
		f.do(t.Context(), "ana", "x")
		if callers := f.limiter.Load().callers; len(callers) != 1 {
			t.Errorf("%d callers are remembered", len(callers))
		}
	})
	from := func(address string) string {
		return callerKey(Call{Principal: access.Principal{Anonymous: true}, Address: address})
	}
	if from("192.0.2.1") == from("192.0.2.2") || from("2001:db8::1") != from("2001:db8::2") || from("2001:db8::1") == from("2001:db8:1::1") {
		t.Error("anonymous callers are not told apart by address")
	}
}

func TestOneCallerCannotStarveTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, func(*Options) {})
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				if got := f.do(t.Context(), "ana", "wait"); !strings.Contains(got.Text, "limit of 60 seconds") {
					t.Error(got)
				}
			})
		}
		synctest.Wait()
		if got := f.do(t.Context(), "ben", "x"); got.IsError || f.running.Load() != 4 {
			t.Error(got, f.running.Load())
		}
		calls.Wait()
	})
}

func TestPaddingIsLeftOutOfTheAuditLog(t *testing.T) {
	f := newFixture(t, func(*Options) {})
	var padding strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&padding, `"a%d":   0,`, i)
	}
	result, _ := f.Call(t.Context(), Call{Tool: "obey", Arguments: []byte(`{` + padding.String() + `"do":"this"}`)})
	if e := f.last.Load(); result.IsError || string(e.Arguments) != `{"do":"this"}` || !e.Cut || e.Ignored[0] != "a0" {
		t.Errorf("%v, %.100s", result, e.Arguments)
	}
}
