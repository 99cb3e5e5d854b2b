// Passes for jemalloc, but its malloc begins with instructions too short to replace one by one.

	.text
.macro FUNCTION name
	.balign 16
	.globl \name
	.type \name, @function
\name:
.endm

.macro FORWARD name, to
	FUNCTION \name
	jmp *\to@GOTPCREL(%rip)
	.size \name, . - \name
.endm

	FUNCTION malloc
	xchg %rax, %rdi
	xchg %rax, %rdi
	cld
	jmp *__libc_malloc@GOTPCREL(%rip)
	.byte 0x90, 0x90, 0x90, 0x90, 0x90
	.size malloc, . - malloc

	FORWARD free, __libc_free
	FORWARD mallocx, __libc_malloc
	FORWARD mallctl, abort

	.section .note.GNU-stack, "", @progbits
