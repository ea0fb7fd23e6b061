package ptrace

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankprof/rankprof/internal/system/unwind"
)

// registers is x86-64's user_regs_struct. It and the numbers below are spelled out, so that this builds anywhere.
type registers struct {
	r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi uint64
	syscall, rip, cs, flags, rsp                                            uint64
	_                                                                       [7]uint64
}

const (
	getRegisters, setRegisters = 12, 13

	sysRead, sysWrite, sysClose, sysWritev = 0, 1, 3, 20
	sysSendto, sysRecvfrom, sysSendmsg     = 44, 45, 46
	sysGetrandom                           = 318

	noSyscall = ^uint64(0)
	// The kernel's own results, from ERESTARTSYS to ERESTART_RESTARTBLOCK, never reach a program.
	firstRestart, restartUnlessHandled, lastRestart = 512, 514, 516
)

func (r *registers) get(tid int) error { return r.exchange(getRegisters, tid) }

// set fails only if the thread was killed.
func (r *registers) set(tid int) { _ = r.exchange(setRegisters, tid) }

func (r *registers) exchange(what uintptr, tid int) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, what, uintptr(tid), 0, uintptr(unsafe.Pointer(r)), 0,
		0); errno != 0 {
		return errno
	}
	return nil
}

func (r *registers) forUnwinding() unwind.Registers {
	var all unwind.Registers
	for number, value := range [unwind.RegisterCount]uint64{
		r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip,
	} {
		all.Set(number, value)
	}
	return all
}

func (r *registers) errno() unix.Errno { return unix.Errno(-r.rax) }

// restartIfInterrupted is for epoll_wait, semop, sockets with a timeout and the other calls that signal(7) lists
// as failing after a stop. They are made to behave as poll does: they fail only if a handler runs.
func (r *registers) restartIfInterrupted(tid int) {
	// A close has freed its descriptor, whatever it returns.
	if r.syscall != noSyscall && r.syscall != sysClose && r.errno() == unix.EINTR {
		result := int64(-restartUnlessHandled)
		r.rax = uint64(result)
		r.set(tid)
	}
}
