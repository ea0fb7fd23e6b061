#include "textflag.h"

TEXT ·raw(SB), NOSPLIT, $0-56
	MOVQ call+0(FP), AX
	MOVQ a+8(FP), DI
	MOVQ b+16(FP), SI
	MOVQ c+24(FP), DX
	MOVQ d+32(FP), R10
	XORL R8, R8
	SYSCALL
	XORL BX, BX
	CMPQ AX, $-4096
	JLS  done
	SUBQ AX, BX
	MOVQ $-1, AX

done:
	MOVQ AX, result+40(FP)
	MOVQ BX, errno+48(FP)
	RET
