package project

import (
	"cmp"
	"runtime/debug"
)

// Version is set when a release is built.
var Version = ""

// CurrentVersion names this build.
func CurrentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "dev")
	}
	return cmp.Or(Version, "dev")
}
