package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// process is a server that the benchmark started. Its stderr goes to a file, for when it fails.
type process struct {
	*exec.Cmd
	began time.Time
	log   string
}

func (b *bench) launch(command *exec.Cmd) *process {
	log := must(os.CreateTemp(b.work, "log"))
	defer log.Close()
	command.Stderr = log
	p := &process{command, time.Now(), log.Name()}
	check(command.Start())
	return p
}

func (p *process) stop() {
	_ = p.Process.Kill() // it may have ended already
	_ = p.Wait()
}

// failure adds the end of the process's log to an error.
func (p *process) failure(err error) error {
	log, _ := os.ReadFile(p.log)
	return fmt.Errorf("%s: %w\n%s", strings.Join(p.Args, " "), err, log[max(0, len(log)-2000):])
}

func procField(path, name string) string {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (p *process) megabytes(field string) float64 {
	return must(strconv.ParseFloat(strings.TrimSuffix(procField(fmt.Sprintf("/proc/%d/status", p.Process.Pid), field), " kB"), 64)) / 1024
}

func (p *process) residentMB() float64 { return p.megabytes("VmRSS") }

func (p *process) peakMB() float64 { return p.megabytes("VmHWM") }

// settle waits until the process has stopped working, so that its background work slows no other.
func (p *process) settle() {
	ticks := func() int {
		_, stat, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid)))), ") ")
		fields := strings.Fields(stat)
		return must(strconv.Atoi(fields[11])) + must(strconv.Atoi(fields[12]))
	}
	for before, deadline := ticks(), time.Now().Add(time.Minute); time.Now().Before(deadline); {
		time.Sleep(200 * time.Millisecond)
		after := ticks()
		if after-before <= 1 {
			return
		}
		before = after
	}
}

// output runs a command to its end.
func output(command *exec.Cmd) string {
	var stderr strings.Builder
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s%s", command, err, out, &stderr))
	}
	return string(out)
}

// freeAddress returns a port of this machine that nothing listens on.
func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// await waits until the process listens on its address.
func (p *process) await(address string) {
	for {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			check(connection.Close())
			return
		}
		if time.Since(p.began) > time.Minute {
			p.stop()
			check(p.failure(err))
		}
		time.Sleep(5 * time.Millisecond)
	}
}
