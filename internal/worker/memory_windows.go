package worker

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var getProcessMemoryInfo = windows.NewLazySystemDLL("kernel32.dll").NewProc("K32GetProcessMemoryInfo")

// residentBytes returns the working set.
func residentBytes() int64 {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		size, pageFaults           uint32
		peakWorkingSet, workingSet uintptr
		_                          [6]uintptr
	}
	size := unsafe.Sizeof(counters)
	ok, _, err := getProcessMemoryInfo.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&counters)), size)
	if ok == 0 {
		panic(err) // a worker that cannot measure itself must not run
	}
	return int64(counters.workingSet)
}

func volunteerForOOMKiller() {}
