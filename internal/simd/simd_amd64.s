#include "go_asm.h"
#include "textflag.h"

// In every function AX counts the elements done, and CX is where it must stop. DI is the output,
// and SI and DX are the inputs. Y0 to Y5 are scratch, and the higher registers last through a loop.

// BEGIN rounds CX down to a multiple of step, and goes to done if there is nothing to do.
#define BEGIN(step) \
	XORL AX, AX           \
	CMPB ·Enabled(SB), $0 \
	JEQ  off              \
	ANDQ $-step, CX       \
	JEQ  off

// END closes the loop.
#define END(step) \
	ADDQ $step, AX \
	CMPQ AX, CX    \
	JLT  loop      \
done:              \
	VZEROUPPER     \
off:

#define AT_MOST(length) \
	CMPQ    length, CX \
	CMOVQLT length, CX

#define SPLAT(word, x, y) \
	MOVQ         $word, BX \
	VMOVQ        BX, x     \
	VPBROADCASTQ x, y

#define UNARY \
	MOVQ out_base+0(FP), DI \
	MOVQ xs_base+24(FP), SI \
	MOVQ out_len+8(FP), CX  \
	AT_MOST(xs_len+32(FP))

#define BINARY \
	UNARY                   \
	MOVQ ys_base+48(FP), DX \
	AT_MOST(ys_len+56(FP))

#define BOUND \
	VPBROADCASTQ bound+48(FP), Y6 \
	MOVBLZX      accept+56(FP), BX

// An integer of at most 51 bits and a sign, added to the bits of this float, gives the bits of their sum.
// That converts both ways, for which AVX2 has no instruction.
#define MAGIC 0x4338000000000000
#define ONE 0x3ff0000000000000
#define EXPONENT 0x7ff0000000000000

// DIVIDE sets q to x / y, given the reciprocal of y, by correcting a product with its exact remainder.
// That is within 2^-50 of a last place before it is rounded. A quotient by at most 10^12 is further
// than that from a tie, so it is rounded as a division would round it. Y5 is lost.
#define DIVIDE(x, y, reciprocal, q) \
	VMULPD       x, reciprocal, q \
	VMOVAPD      x, Y5            \
	VFNMADD231PD q, y, Y5         \
	VFMADD231PD  Y5, reciprocal, q

DATA lanes<>+0(SB)/8, $0
DATA lanes<>+8(SB)/8, $1
DATA lanes<>+16(SB)/8, $2
DATA lanes<>+24(SB)/8, $3
DATA lanes<>+32(SB)/8, $4
DATA lanes<>+40(SB)/8, $5
DATA lanes<>+48(SB)/8, $6
DATA lanes<>+56(SB)/8, $7
GLOBL lanes<>(SB), RODATA|NOPTR, $64

#define UNPACK(low, high, bytes, shifts, x, y) \
	VMOVDQU     (SI)(low*1), x          \
	VINSERTI128 $1, (SI)(high*1), y, y  \
	VPSHUFB     bytes, y, y             \
	VPSRLVQ     shifts, y, y            \
	VPAND       Y10, y, y               \
	VPADDQ      Y11, y, y

TEXT ·unpack(SB), NOSPLIT, $0-80
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), CX
	BEGIN(1)
	MOVQ         p+64(FP), BX
	VMOVDQU      packing_bytes(BX), Y6
	VMOVDQU      packing_bytes+32(BX), Y7
	VMOVDQU      packing_shifts(BX), Y8
	VMOVDQU      packing_shifts+32(BX), Y9
	MOVQ         packing_loads(BX), R8
	MOVQ         packing_loads+8(BX), R9
	MOVQ         packing_loads+16(BX), R10
	MOVQ         packing_loads+24(BX), R11
	MOVQ         width+48(FP), DX
	VMOVQ        DX, X0
	VPCMPEQQ     Y1, Y1, Y1
	VPSLLQ       X0, Y1, Y10
	VPXOR        Y1, Y10, Y10
	VPBROADCASTQ base+56(FP), Y11
	MOVQ         packed_base+24(FP), SI
	MOVQ         packed_len+32(FP), R12
	LEAQ         -16(SI)(R12*1), R12
	SUBQ         R11, R12               // the last SI from which all four loads stay inside

loop:
	CMPQ    SI, R12
	JGT     done
	UNPACK(R8, R9, Y6, Y8, X0, Y0)
	UNPACK(R10, R11, Y7, Y9, X1, Y1)
	LEAQ    8(AX), BX
	CMPQ    BX, CX
	JGT     last
	VMOVDQU Y0, (DI)(AX*8)
	VMOVDQU Y1, 32(DI)(AX*8)
	ADDQ    DX, SI
	END(8)
	MOVQ AX, ret+72(FP)
	RET

last:
	MOVQ         CX, BX
	SUBQ         AX, BX
	VMOVQ        BX, X2
	VPBROADCASTQ X2, Y2
	VPCMPGTQ     lanes<>(SB), Y2, Y3
	VPCMPGTQ     lanes<>+32(SB), Y2, Y4
	VPMASKMOVQ   Y0, Y3, (DI)(AX*8)
	VPMASKMOVQ   Y1, Y4, 32(DI)(AX*8)
	MOVQ         CX, AX
	JMP          done

TEXT ·Accumulate(SB), NOSPLIT, $0-32
	MOVQ values_base+0(FP), DI
	MOVQ values_len+8(FP), CX
	BEGIN(4)
	VPXOR Y6, Y6, Y6 // the sum so far
	VPXOR Y7, Y7, Y7

loop:
	VMOVDQU  (DI)(AX*8), Y0
	VPSLLDQ  $8, Y0, Y1
	VPADDQ   Y1, Y0, Y0        // a, a+b, c, c+d
	VPERMQ   $0x55, Y0, Y1
	VPBLENDD $0x0f, Y7, Y1, Y1 // 0, 0, a+b, a+b
	VPADDQ   Y1, Y0, Y0
	VPERMQ   $0xff, Y0, Y1
	VPADDQ   Y6, Y0, Y0
	VPADDQ   Y1, Y6, Y6
	VMOVDQU  Y0, (DI)(AX*8)
	END(4)
	MOVQ AX, ret+24(FP)
	RET

// SMALL sets up Y6 as MAGIC, and Y7 as the bits that stay the same when a small enough integer is added to it.
#define SMALL \
	SPLAT(MAGIC, X6, Y6) \
	SPLAT(0xfff0000000000000, X7, Y7)

// REQUIRE_SMALL goes to done unless y is such a sum. Y5 is lost.
#define REQUIRE_SMALL(y) \
	VPXOR  Y6, y, Y5 \
	VPTEST Y7, Y5    \
	JNE    done

// TO_FLOATS converts y, or goes to done.
#define TO_FLOATS(y) \
	VPADDQ Y6, y, y  \
	REQUIRE_SMALL(y) \
	VSUBPD Y6, y, y

// POWER sets up Y9 as the reciprocal of Y8.
#define POWER \
	SMALL              \
	SPLAT(ONE, X9, Y9) \
	VDIVPD Y8, Y9, Y9

TEXT ·FromDecimals(SB), NOSPLIT, $0-64
	UNARY
	BEGIN(4)
	VBROADCASTSD power+48(FP), Y8
	POWER

loop:
	VMOVDQU (SI)(AX*8), Y0
	TO_FLOATS(Y0)
	DIVIDE(Y0, Y8, Y9, Y1)
	VMOVUPD Y1, (DI)(AX*8)
	END(4)
	MOVQ AX, ret+56(FP)
	RET

TEXT ·ToDecimals(SB), NOSPLIT, $0-64
	UNARY
	BEGIN(4)
	VBROADCASTSD power+48(FP), Y8
	POWER

loop:
	VMULPD  (SI)(AX*8), Y8, Y0
	VADDPD  Y6, Y0, Y0         // rounds to even
	REQUIRE_SMALL(Y0)
	VSUBPD  Y6, Y0, Y1
	DIVIDE(Y1, Y8, Y9, Y2)
	VPXOR   (SI)(AX*8), Y2, Y2
	VPTEST  Y2, Y2
	JNE     done
	VPSUBQ  Y6, Y0, Y0
	VMOVDQU Y0, (DI)(AX*8)
	END(4)
	MOVQ AX, ret+56(FP)
	RET

TEXT ·Fitting(SB), NOSPLIT, $0-40
	MOVQ values_base+0(FP), SI
	MOVQ values_len+8(FP), CX
	BEGIN(8)
	VMOVQ    bits+24(FP), X0
	VPCMPEQQ Y6, Y6, Y6
	VPSLLQ   X0, Y6, Y6      // the bits that must be clear, once the least value is taken away
	VPSRLQ   $1, Y6, Y7
	VPOR     Y6, Y7, Y7      // the least value

loop:
	VMOVDQU (SI)(AX*8), Y0
	VMOVDQU 32(SI)(AX*8), Y1
	VPSUBQ  Y7, Y0, Y0
	VPSUBQ  Y7, Y1, Y1
	VPOR    Y1, Y0, Y0
	VPTEST  Y6, Y0
	JNE     done
	END(8)
	MOVQ AX, ret+32(FP)
	RET

// ORDER leaves the lesser of each pair in low, and the greater in high.
#define ORDER(low, high) \
	VPCMPGTQ high, low, Y4 \
	VPXOR    high, low, Y5 \
	VPAND    Y4, Y5, Y5    \
	VPXOR    Y5, low, low  \
	VPXOR    Y5, high, high

TEXT ·Bounds(SB), NOSPLIT, $0-48
	MOVQ values_base+0(FP), SI
	MOVQ values_len+8(FP), CX
	XORL R8, R8
	XORL R9, R9
	BEGIN(16)
	VMOVDQU (SI), Y6
	VMOVDQU (SI), Y7

loop:
	VMOVDQU (SI)(AX*8), Y0
	VMOVDQU 32(SI)(AX*8), Y1
	VMOVDQU 64(SI)(AX*8), Y2
	VMOVDQU 96(SI)(AX*8), Y3
	ORDER(Y0, Y1)
	ORDER(Y2, Y3)
	ORDER(Y0, Y2)
	ORDER(Y1, Y3)
	ORDER(Y6, Y0)
	ORDER(Y3, Y7)
	ADDQ    $16, AX
	CMPQ    AX, CX
	JLT     loop

	VPERMQ $0x4e, Y6, Y0
	VPERMQ $0x4e, Y7, Y1
	ORDER(Y6, Y0)
	ORDER(Y1, Y7)
	VPERMQ $1, Y6, Y0
	VPERMQ $1, Y7, Y1
	ORDER(Y6, Y0)
	ORDER(Y1, Y7)
	VMOVQ  X6, R8
	VMOVQ  X7, R9
	VZEROUPPER

off:
	MOVQ AX, done+24(FP)
	MOVQ R8, low+32(FP)
	MOVQ R9, high+40(FP)
	RET

// INTS adds or subtracts. That overflows if the result's sign is not x's, and y's is x's or is not, as and says.
#define INTS(op, and) \
	BINARY                   \
	BEGIN(4)                 \
loop:                        \
	VMOVDQU   (SI)(AX*8), Y0 \
	VMOVDQU   (DX)(AX*8), Y1 \
	op        Y1, Y0, Y2     \
	VPXOR     Y0, Y1, Y1     \
	VPXOR     Y0, Y2, Y0     \
	and       Y0, Y1, Y0     \
	VTESTPD   Y0, Y0         \
	JNE       done           \
	VMOVDQU   Y2, (DI)(AX*8) \
	END(4)

TEXT ·AddInts(SB), NOSPLIT, $0-80
	INTS(VPADDQ, VPANDN)
	MOVQ AX, ret+72(FP)
	RET

TEXT ·SubtractInts(SB), NOSPLIT, $0-80
	INTS(VPSUBQ, VPAND)
	MOVQ AX, ret+72(FP)
	RET

// QUOTIENTS leaves the quotients in Y1, the dividends in Y0 and the divisors in Y9, as floats. A whole quotient comes
// out exact, and any other is two last places or more from a whole number. The divisors are mostly a constant, so
// their reciprocals are kept in Y10 until they differ from those in Y8.
#define QUOTIENTS \
	BINARY                     \
	BEGIN(4)                   \
	SMALL                      \
	SPLAT(ONE, X11, Y11)       \
	VPXOR    Y12, Y12, Y12     \
divisors:                      \
	VMOVDQU  (DX)(AX*8), Y8    \
	VPCMPEQQ Y12, Y8, Y0       \
	VPTEST   Y0, Y0            \
	JNE      done              \
	VMOVDQU  Y8, Y9            \
	TO_FLOATS(Y9)              \
	VDIVPD   Y9, Y11, Y10      \
loop:                          \
	VPXOR    (DX)(AX*8), Y8, Y0 \
	VPTEST   Y0, Y0            \
	JNE      divisors          \
	VMOVDQU  (SI)(AX*8), Y0    \
	TO_FLOATS(Y0)              \
	DIVIDE(Y0, Y9, Y10, Y1)    \
	VROUNDPD $3, Y1, Y1

#define STORE_INTS(y) \
	VADDPD  Y6, y, y \
	VPSUBQ  Y6, y, y \
	VMOVDQU y, (DI)(AX*8)

TEXT ·DivideInts(SB), NOSPLIT, $0-80
	QUOTIENTS
	STORE_INTS(Y1)
	END(4)
	MOVQ AX, ret+72(FP)
	RET

TEXT ·RemainderInts(SB), NOSPLIT, $0-80
	QUOTIENTS
	VFNMADD231PD Y1, Y9, Y0
	STORE_INTS(Y0)
	END(4)
	MOVQ AX, ret+72(FP)
	RET

// FLOATS leaves the operands in Y0 and Y1 and the results in Y2, and marks in Y3 those that are not finite.
#define FLOATS(op) \
	BINARY                  \
	BEGIN(4)                \
	SPLAT(EXPONENT, X6, Y6) \
	VPXOR    Y7, Y7, Y7     \
loop:                       \
	VMOVUPD  (SI)(AX*8), Y0 \
	VMOVUPD  (DX)(AX*8), Y1 \
	op       Y1, Y0, Y2     \
	VPAND    Y6, Y2, Y3     \
	VPCMPEQQ Y6, Y3, Y3

#define MARK_UNDERFLOW \
	VCMPPD  $0, Y7, Y0, Y0 \
	VCMPPD  $0, Y7, Y1, Y1 \
	VCMPPD  $0, Y7, Y2, Y4 \
	VORPD   Y0, Y1, Y0     \
	VANDNPD Y4, Y0, Y4     \
	VORPD   Y4, Y3, Y3

#define STORE_UNMARKED \
	VTESTPD Y3, Y3         \
	JNE     done           \
	VMOVUPD Y2, (DI)(AX*8) \
	END(4)

TEXT ·AddFloats(SB), NOSPLIT, $0-80
	FLOATS(VADDPD)
	STORE_UNMARKED
	MOVQ AX, ret+72(FP)
	RET

TEXT ·SubtractFloats(SB), NOSPLIT, $0-80
	FLOATS(VSUBPD)
	STORE_UNMARKED
	MOVQ AX, ret+72(FP)
	RET

TEXT ·MultiplyFloats(SB), NOSPLIT, $0-80
	FLOATS(VMULPD)
	MARK_UNDERFLOW
	STORE_UNMARKED
	MOVQ AX, ret+72(FP)
	RET

TEXT ·DivideFloats(SB), NOSPLIT, $0-80
	FLOATS(VDIVPD)
	MARK_UNDERFLOW
	STORE_UNMARKED
	MOVQ AX, ret+72(FP)
	RET

// SPLAT_BIT fills y with a bit of BX.
#define SPLAT_BIT(bit, x, y) \
	BTL          $bit, BX \
	SBBQ         R9, R9   \
	VMOVQ        R9, x    \
	VPBROADCASTQ x, y

// MATCH starts a loop over the values, with the bound in Y6, the position in X10 and the hits in R8. Y9 is whether
// greater values are accepted, and Y7 and Y8 whether lesser and equal ones fare otherwise.
#define MATCH \
	UNARY                                 \
	XORL         R8, R8                   \
	BEGIN(4)                              \
	BOUND                                 \
	SPLAT_BIT(0, X7, Y7)                  \
	SPLAT_BIT(1, X8, Y8)                  \
	SPLAT_BIT(2, X9, Y9)                  \
	VPXOR        Y9, Y7, Y7               \
	VPXOR        Y9, Y8, Y8               \
	VPXOR        X10, X10, X10            \
	SPLAT(0x400000004, X11, X11)          \
	LEAQ         ·setBits(SB), DX         \
loop:                                     \
	VMOVDQU      (SI)(AX*8), Y0

// LIST takes the lesser values' marks in Y1 and the equal ones' in Y2. It always writes four positions.
#define LIST \
	VPAND     Y7, Y1, Y1          \
	VPAND     Y8, Y2, Y2          \
	VPXOR     Y9, Y1, Y1          \
	VPXOR     Y2, Y1, Y1          \
	VMOVMSKPD Y1, BX              \
	SHLL      $4, BX              \
	VPADDD    (DX)(BX*1), X10, X0 \
	VMOVDQU   X0, (DI)(R8*4)      \
	POPCNTL   BX, BX              \
	ADDQ      BX, R8              \
	VPADDD    X11, X10, X10       \
	END(4)

TEXT ·MatchInts(SB), NOSPLIT, $0-80
	MATCH
	VPCMPGTQ Y0, Y6, Y1
	VPCMPEQQ Y0, Y6, Y2
	LIST
	MOVQ AX, done+64(FP)
	MOVQ R8, hits+72(FP)
	RET

TEXT ·MatchFloats(SB), NOSPLIT, $0-80
	MATCH
	VCMPPD $0x11, Y6, Y0, Y1
	VCMPPD $0, Y6, Y0, Y2
	LIST
	MOVQ AX, done+64(FP)
	MOVQ R8, hits+72(FP)
	RET

#define LIST_BIT(at) \
	TZCNTL BX, R9 \
	BLSRL  BX, BX \
	ADDL   AX, R9 \
	MOVL   R9, at(R10)

TEXT ·MatchBytes(SB), NOSPLIT, $0-64
	MOVQ positions_base+0(FP), DI
	MOVQ positions_len+8(FP), DX
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	SUBQ $32, DX
	XORL R8, R8
	BEGIN(32)
	VPBROADCASTB a+40(FP), Y6
	VPBROADCASTB b+41(FP), Y7

loop:
	CMPQ      R8, DX
	JGT       done
	VPCMPEQB  (SI)(AX*1), Y6, Y0
	VPCMPEQB  (SI)(AX*1), Y7, Y1
	VPOR      Y1, Y0, Y0
	VPMOVMSKB Y0, BX
	LEAQ      (DI)(R8*4), R10
	POPCNTL   BX, R9
	ADDQ      R9, R8

eight: // Writing too many costs less than a branch that cannot be predicted.
	LIST_BIT(0)
	LIST_BIT(4)
	LIST_BIT(8)
	LIST_BIT(12)
	LIST_BIT(16)
	LIST_BIT(20)
	LIST_BIT(24)
	LIST_BIT(28)
	ADDQ  $32, R10
	TESTL BX, BX
	JNE   eight
	END(32)
	MOVQ AX, done+48(FP)
	MOVQ R8, hits+56(FP)
	RET
