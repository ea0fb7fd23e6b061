//go:build !cgo

#include "go_asm.h"
#include "textflag.h"

// The Go runtime calls whatever _cgo_init points to before it does anything else, and so before it changes
// what this process has inherited.
DATA _cgo_init(SB)/8, $noteStartState<>(SB)
GLOBL _cgo_init(SB), NOPTR, $8

// In return the runtime expects storage for the first thread, which is one word below its thread pointer.
GLOBL firstThread<>(SB), NOPTR, $16

GLOBL action<>(SB), NOPTR, $signalAction__size

TEXT noteStartState<>(SB), NOSPLIT|NOFRAME, $0
	LEAQ ·noted(SB), R8
	XORL DI, DI

nextStream:
	MOVL  $1, SI  // F_GETFD
	MOVL  $72, AX // fcntl
	SYSCALL
	TESTQ AX, AX
	JPL   2(PC)
	BTSQ  DI, startState_closedStreams(R8)
	INCL  DI
	CMPL  DI, $3
	JLT   nextStream

	XORL SI, SI
	LEAQ startState_blocked(R8), DX
	MOVL $const_sigsetBytes, R10
	MOVL $14, AX // rt_sigprocmask
	SYSCALL

	LEAQ action<>(SB), DX
	XORL R9, R9

nextSignal:
	LEAL 1(R9), DI
	MOVL $13, AX // rt_sigaction
	SYSCALL
	CMPQ signalAction_handler(DX), $const_ignoreSignal
	JNE  2(PC)
	BTSQ R9, startState_ignored(R8)
	INCL R9
	CMPL R9, $const_lastSignal
	JLT  nextSignal

	MOVL $0x1002, DI // ARCH_SET_FS
	LEAQ firstThread<>+8(SB), SI
	MOVL $158, AX    // arch_prctl
	SYSCALL
	RET
