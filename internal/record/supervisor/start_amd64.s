//go:build !cgo

#include "textflag.h"

// The Go runtime calls whatever _cgo_init points to before it does anything else.
DATA _cgo_init(SB)/8, $hook<>(SB)
GLOBL _cgo_init(SB), NOPTR, $8

// In return it expects storage for the first thread, which is one word below the thread pointer.
GLOBL firstThread<>(SB), NOPTR, $16

// The caller keeps argc and argv in the fourth and fifth word of its frame.
TEXT hook<>(SB), NOSPLIT|NOFRAME, $0
	MOVL $0x1002, DI // ARCH_SET_FS
	LEAQ firstThread<>+8(SB), SI
	MOVL $158, AX    // arch_prctl
	SYSCALL
	MOVL 32(SP), AX
	MOVQ 40(SP), BX
	MOVQ AX, ·argumentCount(SB)
	MOVQ BX, ·arguments(SB)
	JMP  ·beforeRuntime(SB)
