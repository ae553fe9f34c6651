//go:build unix

package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

// These lock a descriptor that stays open. A library that opens a lock file each time doubles the cost of a line.

func lock(f *os.File) error {
	for {
		if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != unix.EINTR { //nolint:errorlint // a bare errno
			return err
		}
	}
}

func unlock(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_UN) }
