package watch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// HasWriter reports whether some process has a file open for writing, if the system can tell.
// Linux can for the file's owner on a local disk: it grants no read lease on such a file.
func HasWriter(path string) (open, known bool) {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(file) //nolint:errcheck // it was only read, and closing it ends the lease
	// Network file systems refuse a lease for reasons of their own.
	var system unix.Statfs_t
	if unix.Fstatfs(file, &system) != nil {
		return false, false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC:
		return false, false
	}
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	open = errors.Is(err, unix.EAGAIN)
	return open, open || err == nil
}
