package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"cairn": main}) }

// TestScripts runs the files in testdata against the real command, each in a copy of the minimal example.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("CAIRN_STATE_DIR", filepath.Join(env.WorkDir, "state"))
			env.Setenv("CAIRN_PROJECT", "minimal")
			return os.CopyFS(filepath.Join(env.WorkDir, "minimal"), os.DirFS("../../examples/minimal"))
		},
	})
}

// exits runs a command, and wants its exit status: exits 3 cairn query ...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}
