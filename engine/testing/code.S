// A library for scripted processes, which is never run. Each function takes 64 bytes, and its frame
// is one word and the return address. LIBRARY starts the names of all but the first.

#define PASTE(a, b) a##_##b
#define NAMED(library, name) PASTE(library, name)

.macro FUNCTION name, outermost=0
	.balign 64
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	.cfi_def_cfa_offset 16
	.if \outermost
	.cfi_undefined rip
	.endif
	.fill 64, 1, 0x90
	.cfi_endproc
	.size \name, 64
.endm

	.text
	FUNCTION start, outermost=1
	FUNCTION NAMED(LIBRARY, one)
	FUNCTION NAMED(LIBRARY, two)
	FUNCTION NAMED(LIBRARY, three)

	.section .note.GNU-stack, "", @progbits
