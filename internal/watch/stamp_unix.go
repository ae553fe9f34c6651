//go:build unix

package watch

import "golang.org/x/sys/unix"

// StampOf returns the stamp of a file or folder. It follows links.
func StampOf(path string) Stamp {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return Stamp{}
	}
	return Stamp{Size: info.Size, Modified: info.Mtim.Nano(), Changed: info.Ctim.Nano(), Inode: info.Ino}
}
