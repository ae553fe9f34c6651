//go:build !unix

package watch

import "os"

// StampOf returns the stamp of a file or folder. It follows links.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
}
