package worker

import (
	"fmt"
	"os"
)

// residentBytes leaves out mapped files, such as the program itself, which the parent shares.
func residentBytes() int64 {
	var size, resident, shared int64
	text, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(text), &size, &resident, &shared)
	}
	if err != nil {
		panic(err) // a worker that cannot measure itself must not run
	}
	return (resident - shared) * int64(os.Getpagesize())
}

// volunteerForOOMKiller has the kernel end a worker before its parent, if the machine runs out of memory first.
func volunteerForOOMKiller() {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // some sandboxes forbid it
}
