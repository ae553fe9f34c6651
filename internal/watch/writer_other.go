//go:build !linux

package watch

// HasWriter reports whether some process has a file open for writing, if the system can tell. This one cannot.
func HasWriter(string) (open, known bool) { return false, false }
