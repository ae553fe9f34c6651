package watch

import "time"

// Stamp changes whenever its file or folder does. A missing file has the zero Stamp.
type Stamp struct {
	Size int64
	// Modified is the file's modification time, in Unix nanoseconds.
	Modified int64
	// Changed is when its inode last changed. A copy that keeps dates cannot set that back.
	Changed int64
	Inode   uint64
}

// Exists reports whether there was such a file.
func (s Stamp) Exists() bool { return s != Stamp{} }

// isYounger reports whether the file changed less than age before now.
func (s Stamp) isYounger(age time.Duration, now time.Time) bool {
	isNear := func(nanoseconds int64) bool { return now.Sub(time.Unix(0, nanoseconds)).Abs() < age }
	return isNear(s.Modified) || isNear(s.Changed)
}
