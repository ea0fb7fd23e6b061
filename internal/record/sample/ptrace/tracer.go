// Package ptrace copies a running thread's registers and stack by stopping it for a moment; see ptrace(2).
//
// A thread is traced only for that moment. If the stop catches it in a system call, the call is mended,
// so that it neither fails with EINTR nor moves fewer bytes than it would have.
package ptrace

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/system/remote"
	"github.com/rankprof/rankprof/internal/system/unwind"
)

// Tracer must be used by one goroutine, which is locked to a thread that has no children.
type Tracer struct {
	// traced has the threads that are held. A transfer is nil unless it is being completed.
	traced map[int]*transfer
	stack  []byte
	// abandon lets every thread go at its next stop.
	abandon bool
}

// New makes a tracer.
func New() *Tracer {
	return &Tracer{traced: map[int]*transfer{}, stack: make([]byte, 64<<10)}
}

// ErrMissed says that a thread ended, or is still busy with an earlier stop.
var ErrMissed = errors.New("the thread could not be stopped")

// Look returns a thread's registers and innermost stack, which is valid until the next Look.
func (t *Tracer) Look(tid int) (unwind.Registers, unwind.Copy, error) {
	if _, held := t.traced[tid]; held {
		return unwind.Registers{}, unwind.Copy{}, ErrMissed
	}
	// A main thread that exits before the others would otherwise never be heard of again.
	if err := request(unix.PTRACE_SEIZE, tid, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACEEXIT); err != nil {
		return unwind.Registers{}, unwind.Copy{}, err
	}
	t.traced[tid] = nil
	_ = request(unix.PTRACE_INTERRUPT, tid, 0) // if it has died, the wait tells
	for {
		s, ok := t.wait(0)
		if !ok {
			return unwind.Registers{}, unwind.Copy{}, ErrMissed
		}
		var r registers
		if s.tid == tid && s.stopped && r.get(tid) == nil {
			n, _ := remote.Memory(tid).ReadAt(t.stack, int64(r.rsp)) // most stacks end sooner
			t.handle(s)
			return r.forUnwinding(), unwind.Copy{Address: r.rsp, Bytes: t.stack[:n]}, nil
		}
		t.handle(s)
		if transfer, held := t.traced[tid]; !held || transfer != nil {
			return unwind.Registers{}, unwind.Copy{}, ErrMissed
		}
	}
}

// Serve carries on the transfers that are being completed, and reports whether any are left.
func (t *Tracer) Serve() bool {
	for len(t.traced) > 0 {
		s, ok := t.wait(unix.WNOHANG)
		if !ok {
			break
		}
		t.handle(s)
	}
	return len(t.traced) > 0
}

// Close lets all threads go.
func (t *Tracer) Close() {
	t.abandon = true
	for tid := range t.traced {
		_ = request(unix.PTRACE_INTERRUPT, tid, 0)
	}
	for len(t.traced) > 0 {
		if s, ok := t.wait(0); ok {
			t.handle(s)
		}
	}
}

type stop struct {
	tid     int
	stopped bool // else it has died
	signal  unix.Signal
	event   int
}

// childInfo is siginfo_t as waitid fills it.
type childInfo struct {
	_, _, code, _  int32
	pid, _, status int32
	_              [100]byte
}

// wait takes nothing away, which is left to handle.
func (t *Tracer) wait(options int) (stop, bool) {
	const trapped, stopped = 4, 5 // CLD_TRAPPED and CLD_STOPPED
	var info childInfo
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)),
			options|unix.WEXITED|unix.WNOWAIT|unix.WALL|unix.WNOTHREAD, nil)
	}
	s := stop{
		int(info.pid), info.code == trapped || info.code == stopped, unix.Signal(info.status & 0xff), int(info.status >> 8),
	}
	if err != nil {
		clear(t.traced)
	}
	return s, err == nil && s.tid != 0
}

func (t *Tracer) handle(s stop) {
	const syscallStop = unix.SIGTRAP | 0x80
	pending := t.traced[s.tid]
	delete(t.traced, s.tid)
	if !s.stopped {
		_, _ = unix.Wait4(s.tid, nil, unix.WALL|unix.WNOTHREAD|unix.WNOHANG, nil) // passes it on to its parent
		return
	}
	var deliver unix.Signal
	if s.event == 0 && s.signal != syscallStop {
		deliver = s.signal
	}
	var r registers
	if r.get(s.tid) != nil {
		t.traced[s.tid] = pending // killed meanwhile, which it will report
		return
	}
	switch {
	case s.event == unix.PTRACE_EVENT_EXIT:
		pending = nil
	case pending == nil:
		r.restartIfInterrupted(s.tid)
		pending = cutTransfer(s.tid, r)
	case s.signal == syscallStop:
		pending.passed(r)
	}
	// A handler, or job control, would have cut the transfer short without us too.
	isJobControl := s.event == unix.PTRACE_EVENT_STOP && s.signal != unix.SIGTRAP
	next := unix.PTRACE_DETACH
	if pending != nil && pending.proceed(s.tid, t.abandon || isJobControl || deliver != 0 && hasHandler(s.tid, deliver)) {
		next = unix.PTRACE_SYSCALL
	}
	if err := request(next, s.tid, uintptr(deliver)); err != nil || next != unix.PTRACE_DETACH {
		t.traced[s.tid] = pending
	}
}

func request(what, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(what), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func hasHandler(tid int, signal unix.Signal) bool {
	caught, err := strconv.ParseUint(procField(tid, "status", "SigCgt:"), 16, 64)
	return err != nil || caught&(1<<(signal-1)) != 0
}

func procField(tid int, file, key string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", tid, file))
	_, rest, _ := strings.Cut(string(text), "\n"+key)
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
