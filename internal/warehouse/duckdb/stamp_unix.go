//go:build unix

package duckdb

import "golang.org/x/sys/unix"

// stampOf includes the inode and its change time, which a copy that keeps dates cannot forge.
func stampOf(path string) stamp {
	var info unix.Stat_t
	if unix.Stat(path, &info) != nil {
		return stamp{}
	}
	return stamp{info.Size, info.Mtim.Nano(), info.Ctim.Nano(), int64(info.Ino)}
}
