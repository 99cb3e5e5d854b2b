// Passes for jemalloc, but its malloc has no instruction that is safe to replace by itself. A jump
// made of its first byte would land in its own data.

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
	bt $0, %eax
	add %al, %al
	jmp *__libc_malloc@GOTPCREL(%rip)
	.byte 0x90, 0x90, 0x90, 0x90
	.size malloc, . - malloc

	FORWARD free, __libc_free
	FORWARD mallocx, __libc_malloc
	FORWARD mallctl, abort

	.bss
	.zero 1 << 17

	.section .note.GNU-stack, "", @progbits
