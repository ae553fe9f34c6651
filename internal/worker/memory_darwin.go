package worker

import "syscall"

// residentBytes returns the peak, which is all that macOS tells without cgo.
func residentBytes() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err) // a worker that cannot measure itself must not run
	}
	return usage.Maxrss
}

func volunteerForOOMKiller() {}
