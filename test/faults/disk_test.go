//go:build linux

package faults

import (
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"cairn/internal/audit"
	"cairn/test/harness"
)

// smallDisk puts a folder on a disk of its own, and returns a function that fills all of it but some bytes.
func smallDisk(t *testing.T, dir string) (leave func(bytes int64)) {
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=16m,mode=700"); err != nil {
		t.Skip("mounting a disk takes root: ", err)
	}
	t.Cleanup(func() { harness.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return func(bytes int64) {
		ballast := filepath.Join(dir, "ballast")
		harness.Must(t, os.RemoveAll(ballast))
		var disk unix.Statfs_t
		harness.Must(t, unix.Statfs(dir, &disk))
		harness.Must(t, os.WriteFile(ballast, make([]byte, max(0, int64(disk.Bavail)*disk.Bsize-bytes)), 0o600))
	}
}

func fullDisk(t *testing.T, binary string) {
	p := harness.Sales(t, binary, 10, "")
	leave, server := smallDisk(t, p.State), p.Stdio(3)
	calls, answers := 0, 0
	// ask reports whether the call was answered. If so the answer must be right, and if not the error must say why.
	ask := func(version int, why string) bool {
		calls++
		reply := query(t, server, marked(calls))
		if strings.Contains(reply, `"isError":true`) {
			expect(t, reply, why)
			return false
		}
		answers++
		expect(t, reply, p.Want(version, 3))
		return true
	}
	if !ask(0, "") {
		t.Fatal("no answer on an empty disk")
	}

	leave(0)
	for ask(0, "audit log") { // the log's last block has room for a few lines
		if calls > 1000 {
			t.Fatal("calls are answered though none can be logged")
		}
	}

	// With more room each time, the disk fills at each step of copying the source and cutting the role's file.
	p.Load(1)
	leave(32 << 10)
	out, _ := p.Command(binary, "check").CombinedOutput()
	expect(t, string(out), "the disk is full")
	for room := int64(32 << 10); !ask(1, "cairn check"); room += 128 << 10 {
		if room > 8<<20 {
			t.Fatal("no answer, though there is room again")
		}
		leave(room)
	}
	if logged, torn := answered(t, p); len(logged) != answers || torn != 0 {
		t.Errorf("after %d answers the audit log has %v, and %d torn lines", answers, logged, torn)
	}
	t.Logf("%d calls, %d answers", calls, answers)
}

// A limit on the size of the server's files fails writes much as a full disk does, and takes no root.
func fileSizeLimit(t *testing.T, binary string) {
	signal.Ignore(syscall.SIGXFSZ) // the server inherits this; a real disk sends no signal
	p := harness.Sales(t, binary, 10, "")
	server := p.Stdio(3)
	limit := func(bytes uint64) {
		harness.Must(t, unix.Prlimit(server.Process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	expect(t, query(t, server, marked(1)), p.Want(0, 3))

	log, err := os.Stat(filepath.Join(p.State, audit.FileName))
	harness.Must(t, err)
	limit(uint64(log.Size()) + 50)
	expect(t, query(t, server, marked(2)), `"isError":true`, "audit log")

	limit(8 << 10)
	p.Load(1)
	expect(t, query(t, server, marked(3)), `"isError":true`)

	limit(unix.RLIM_INFINITY)
	expect(t, query(t, server, marked(4)), p.Want(1, 3))
	if logged, torn := answered(t, p); len(logged) != 2 || logged[marked(4)] != 1 || torn != 0 {
		t.Errorf("the audit log has %v, and %d torn lines", logged, torn)
	}
}

// Every copy is cut in half, under a server that has it open and before another starts.
func truncatedCopies(t *testing.T, binary string) {
	p := harness.Sales(t, binary, 100, "")
	running := p.Stdio(2)
	expect(t, query(t, running, `{"metrics":[],"group_by":["sale__region"]}`), `"rows":[["R2"]]`)
	paths, err := filepath.Glob(filepath.Join(p.State, "copies", "*", "*.duckdb"))
	if err != nil || len(paths) != 2 {
		t.Fatalf("want the snapshot and the role's file, got %v, %v", paths, err)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		harness.Must(t, err)
		harness.Must(t, os.Truncate(path, info.Size()/2))
	}
	expect(t, query(t, running, harness.Revenue), p.Want(0, 2))
	expect(t, query(t, p.Stdio(2), harness.Revenue), p.Want(0, 2))
	expect(t, query(t, p.Stdio(4), harness.Revenue), p.Want(0, 4))
}
