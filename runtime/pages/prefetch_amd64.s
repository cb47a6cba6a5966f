#include "textflag.h"

// func Prefetch(f Filter, his []uint64)
TEXT ·Prefetch(SB), NOSPLIT, $0-48
	MOVQ f_base+0(FP), DI
	MOVQ f_len+8(FP), BX
	SHRQ $6, BX // the number of blocks
	MOVQ his_base+24(FP), SI
	MOVQ his_len+32(FP), CX
	JMP  test

next:
	MOVQ       (SI), AX
	MULQ       BX // DX is Scale(hi, blocks)
	SHLQ       $6, DX
	PREFETCHT0 (DI)(DX*1)
	ADDQ       $8, SI

test:
	DECQ CX
	JGE  next
	RET
