#include "textflag.h"

// The kernel calls a handler with the signal's number in DI, its siginfo_t in SI and a ucontext_t in DX.
// Afterwards it restores the registers and the blocked signals from the last.
#define ucontext_sigmask 296

TEXT onSignal<>(SB), NOSPLIT|NOFRAME, $0
	CMPQ ·onlyThread(SB), $0
	JEQ  note
	CMPL DI, $32
	JLE  thread
	MOVL $-1, ucontext_sigmask+4(DX) // the real-time signals

thread:
	MOVL $186, AX // gettid
	SYSCALL
	CMPQ AX, ·onlyThread(SB)
	JEQ  note
	MOVQ $-1, ucontext_sigmask(DX)

note:
	MOVQ ·signalDescriptor(SB), DI
	MOVL $32, DX // the size of a signalInfo
	MOVL $1, AX  // write
	SYSCALL
	RET

// A code above 0 says that this process has really made the fault, and that nobody sent it.
TEXT onFault<>(SB), NOSPLIT|NOFRAME, $0
	CMPL 8(SI), $0
	JGT  real
	JMP  onSignal<>(SB)

real:
	MOVQ ·runtimeHandler(SB), AX
	JMP  AX

TEXT afterHandler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL $15, AX // rt_sigreturn
	SYSCALL
	INT  $3

// func handlers() (signal, fault, restorer uintptr)
TEXT ·handlers(SB), NOSPLIT, $0-24
	LEAQ onSignal<>(SB), AX
	MOVQ AX, signal+0(FP)
	LEAQ onFault<>(SB), AX
	MOVQ AX, fault+8(FP)
	LEAQ afterHandler<>(SB), AX
	MOVQ AX, restorer+16(FP)
	RET
