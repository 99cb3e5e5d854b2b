// The agent's entry points. A hook arrives with the registers and stack of a call to the hooked
// function, and with %r11 pointing at code that runs that function unhooked. %rax and %r10 are free.
//
// An unsampled malloc, calloc or free leaves by a jump, so no frame of the agent is on the stack
// while the allocator runs. Every frame that the agent does make keeps a frame pointer.

#include "agent/heap/offsets.h"

// Goes to the original in a forked child.
.macro REQUIRE_ALIVE
	cmpb $0, profd_image + PROFD_HEAP_ALIVE(%rip)
	je pass
.endm

// Leaves this thread's ThreadSlot in %rax, if it is the first one that the thread would look at.
.macro FIND_SLOT otherwise
	REQUIRE_ALIVE
	mov %fs:0, %rax
	imul hash(%rip), %rax
	shr $(64 - PROFD_HEAP_THREAD_BITS), %rax
	shl $6, %rax
	lea profd_image + PROFD_HEAP_THREADS(%rip), %r10
	add %r10, %rax
	mov %fs:0, %r10
	cmp %r10, (%rax)
	jne \otherwise
.endm

.macro COUNT_DOWN size, otherwise
	mov 8(%rax), %r10
	sub \size, %r10
	jbe \otherwise
	mov %r10, 8(%rax)
.endm

	.section .text.start, "ax"
	.globl profd_image
	.hidden profd_image
profd_image:
	.zero PROFD_HEAP_SETTINGS_SIZE
	.irp entry, on_malloc, on_calloc, on_free, on_new, slow_4, slow_5, slow_6, slow_7, slow_8, \
		slow_9, slow_10, slow_11, on_syscall
	.short \entry - profd_image
	.endr

	.balign 8
hash:
	.quad PROFD_HEAP_HASH

	.balign 64
on_malloc:
	FIND_SLOT slow_0
	COUNT_DOWN %rdi, slow_0
pass:
	jmp *%r11

	.balign 16
on_free:
	REQUIRE_ALIVE
	mov %rdi, %rax
	imul hash(%rip), %rax
	shr $(64 - PROFD_HEAP_FILTER_BITS), %rax
	lea profd_image + PROFD_HEAP_FILTER(%rip), %r10
	cmpb $0, (%r10, %rax)
	jne slow_2
	jmp *%r11

// If the product overflows the call fails, and what was counted does not matter.
on_calloc:
	FIND_SLOT slow_1
	mov %rdi, %rdx
	imul %rsi, %rdx
	COUNT_DOWN %rdx, slow_1
	jmp *%r11

// Tries malloc, which cannot throw. Only if that fails does operator new run, without this frame.
on_new:
	FIND_SLOT slow_3
	COUNT_DOWN %rdi, slow_3
	push %rbp
	mov %rsp, %rbp
	push %rdi
	push %rsi
	push %r11
	push %r11
	call *profd_image + PROFD_HEAP_SETTINGS_MALLOC(%rip)
	test %rax, %rax
	jz 1f
	leave
	ret
1:	mov -8(%rbp), %rdi
	mov -16(%rbp), %rsi
	mov -24(%rbp), %r11
	leave
	jmp *%r11

on_syscall:
	cmp $317, %edi  // seccomp
	je slow_12
	cmp $157, %edi  // prctl
	je slow_12
	jmp *%r11

	.irp role, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
slow_\role:
	mov $\role, %al
	jmp slow
	.endr

// Builds a Call for ProfdIntercept.
slow:
	REQUIRE_ALIVE
	movzbl %al, %eax
	push %rbp
	mov %rsp, %rbp
	.irp register, r15, r14, r13, r12, rbx, r11, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.endr
	mov %rsp, %rdi
	and $-16, %rsp
	call ProfdIntercept
	test %rdx, %rdx
	jz 1f
	leave
	ret
1:	lea -13 * 8(%rbp), %rsp
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r11
	pop %\register
	.endr
	leave
	jmp *%r11

	.section .note.GNU-stack, "", @progbits
