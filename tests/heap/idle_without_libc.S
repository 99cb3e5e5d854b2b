// A program that has a dynamic loader and no library. It waits.

	.globl _start
_start:
	mov $34, %eax  // pause
	syscall

	.section .note.GNU-stack, "", @progbits
