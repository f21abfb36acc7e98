// Package harness starts the real servers that the integration tests run on, and
// injects their faults. Everything listens on loopback, and ends with its test.
package harness

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because only a failing test uses it up.
const Patience = 60 * time.Second

// Await polls until ready returns nil, and fails the test with its last error if
// that takes longer than Patience.
func Await(t testing.TB, what string, ready func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := ready(); err != nil; err = ready() {
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Process is a child that ends with its test, and on Linux even if the test
// process crashes.
type Process struct {
	t      testing.TB
	os     *os.Process
	exited chan struct{}
}

// Spawn starts cmd.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	dieWithParent(cmd)
	p := &Process{t: t, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so that one must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the outcome stays in cmd.ProcessState
	}()
	if err := <-started; err != nil {
		t.Fatalf("starting %s: %v", cmd.Path, err)
	}
	p.os = cmd.Process
	t.Cleanup(p.Kill)
	return p
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Kill ends the process as kill -9 does, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.os.Kill() // fails only if it has already ended
	<-p.exited
}

// Freeze stops the process with SIGSTOP. Its sockets stay open and silent.
func (p *Process) Freeze() { p.signal(freezeSignal) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.signal(thawSignal) }

func (p *Process) signal(sig os.Signal) {
	if sig == nil {
		p.t.Skipf("%s cannot freeze a process", runtime.GOOS)
	}
	if err := p.os.Signal(sig); err != nil {
		p.t.Fatalf("signalling process %d: %v", p.os.Pid, err)
	}
}
