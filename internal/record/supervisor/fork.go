package supervisor

import (
	"encoding/binary"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An execPlan is all that a process does between fork and exec. The standard library cannot start a child that
// ignores SIGCHLD without the parent ignoring it too, and so losing the child's status; nor can it hold a child back.
//
// The child of a fork has no Go runtime, so the functions that it runs neither allocate nor grow their stack.
type execPlan struct {
	path      *byte
	args, env []*byte
	invalid   error // a text holds a NUL
	// streams become stdin, stdout and stderr, unless they are none.
	streams          [3]int
	closed           []int
	ignored, blocked uint64
	ownGroup         bool
	reader           int // a process that may read this one's memory, or 0

	parent      uintptr
	gate, fault [2]int
	action      signalAction
	errno       uint32
}

func (in inheritance) plan(path string, args, env []string) *execPlan {
	p := &execPlan{streams: [3]int{none, none, none}, closed: in.closedStreams, ignored: in.ignored, blocked: in.blocked}
	p.path, p.invalid = syscall.BytePtrFromString(path)
	if p.invalid == nil {
		p.args, p.invalid = syscall.SlicePtrFromStrings(args)
	}
	if p.invalid == nil {
		p.env, p.invalid = syscall.SlicePtrFromStrings(env)
	}
	return p
}

// exec returns only if it fails.
func (p *execPlan) exec() error {
	if p.invalid != nil {
		return p.invalid
	}
	setMask(allSignals)
	return p.becomeProgram()
}

// forkExec calls beforeExec, if there is one, while the child exists and has yet to run anything.
// The calling goroutine must be locked to its thread.
func (p *execPlan) forkExec(beforeExec func()) (pid int, err error) {
	if p.invalid != nil {
		return 0, p.invalid
	}
	if err := unix.Pipe2(p.gate[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer closeAll(p.gate[:]...)
	if err := unix.Pipe2(p.fault[:], unix.O_CLOEXEC); err != nil {
		return 0, err
	}
	defer closeAll(p.fault[0])
	p.parent = uintptr(unix.Getpid())
	mask := setMask(allSignals)
	pid, errno := p.fork()
	setMask(mask)
	closeAll(p.fault[1])
	if errno != 0 {
		return 0, errno
	}
	if beforeExec != nil {
		beforeExec()
	}
	_, _ = unix.Write(p.gate[1], []byte{0})
	var fault [4]byte
	if n, _ := unix.Read(p.fault[0], fault[:]); n < len(fault) {
		return pid, nil // the exec has closed the pipe
	}
	_, _ = unix.Wait4(pid, nil, 0, nil)
	return 0, syscall.Errno(binary.NativeEndian.Uint32(fault[:]))
}

//go:nosplit
//go:norace
func rawFork() (int, syscall.Errno) {
	pid, errno := raw(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0)
	return int(pid), errno
}

// dieWith asks to be killed with the parent, and sees to it itself if that has ended already.
//
//go:nosplit
//go:norace
func dieWith(parent uintptr) {
	_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0)
	if now, _ := raw(unix.SYS_GETPPID, 0, 0, 0, 0); now != parent {
		_, _ = raw(unix.SYS_EXIT_GROUP, 1, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func (p *execPlan) fork() (int, syscall.Errno) {
	pid, errno := rawFork()
	if pid != 0 {
		return pid, errno
	}
	dieWith(p.parent)
	if p.ownGroup {
		_, _ = raw(unix.SYS_SETPGID, 0, 0, 0, 0)
	}
	if p.reader != 0 {
		_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_PTRACER, uintptr(p.reader), 0, 0)
	}
	_, _ = raw(unix.SYS_READ, uintptr(p.gate[0]), uintptr(unsafe.Pointer(&p.errno)), 1, 0)
	p.errno = uint32(p.becomeProgram())
	_, _ = raw(unix.SYS_WRITE, uintptr(p.fault[1]), uintptr(unsafe.Pointer(&p.errno)), unsafe.Sizeof(p.errno), 0)
	for {
		_, _ = raw(unix.SYS_EXIT_GROUP, 127, 0, 0, 0)
	}
}

// becomeProgram is called with all signals blocked.
//
//go:nosplit
//go:norace
func (p *execPlan) becomeProgram() syscall.Errno {
	for stream, fd := range &p.streams {
		if fd != none {
			_, _ = raw(unix.SYS_DUP3, uintptr(fd), uintptr(stream), 0, 0)
		}
	}
	for _, fd := range p.closed {
		_, _ = raw(unix.SYS_FCNTL, uintptr(fd), unix.F_SETFD, unix.FD_CLOEXEC, 0)
	}
	for signal := range uintptr(lastSignal) {
		p.action.handler = uintptr(p.ignored >> signal & 1) // SIG_IGN is 1, and SIG_DFL 0
		_, _ = raw(unix.SYS_RT_SIGACTION, signal+1, uintptr(unsafe.Pointer(&p.action)), 0, sigsetBytes)
	}
	_, _ = raw(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&p.blocked)), 0, sigsetBytes)
	args := unsafe.Pointer(unsafe.SliceData(p.args))
	env := unsafe.Pointer(unsafe.SliceData(p.env))
	_, errno := raw(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.path)), uintptr(args), uintptr(env), 0)
	return errno
}
