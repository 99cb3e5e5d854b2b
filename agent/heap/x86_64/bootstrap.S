// Every hook passes through here, with the offset of its entry in the agent in %r10 and the way to
// the unhooked function in %r11. profd copies this into unused space beside the target's code.
//
// The first thread to find the Anchor armed runs its script of system calls, which maps the agent.
// Other threads do not wait for it: they run unhooked meanwhile, as all do if the script fails.

#include "agent/heap/offsets.h"

	.section .text.start, "ax"
dispatch:
	mov anchor(%rip), %rax
	mov PROFD_ANCHOR_AGENT(%rax), %rax
	test %rax, %rax
	jz 1f
	add %r10, %rax
	jmp *%rax

1:	mov anchor(%rip), %rax
	cmpb $0, PROFD_ANCHOR_ARMED(%rax)
	je 2f
	lock btsl $0, PROFD_ANCHOR_CLAIM(%rax)
	jnc claimed
2:	jmp *%r11

claimed:
	.irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rbx, r12, r13
	push %\register
	.endr
	mov %rax, %r13
	// profd disarms and then reads the claim, so one of the two sees the other.
	xor %eax, %eax
	cmp %al, PROFD_ANCHOR_ARMED(%r13)
	je release
	mov PROFD_ANCHOR_SCRIPT(%r13), %rbx
	or $-1, %r12  // The file that the script opens.

step:
	mov (%rbx), %eax
	mov %ax, PROFD_ANCHOR_LAST_CALL(%r13)
	mov 8(%rbx), %rdi
	mov 16(%rbx), %rsi
	mov 24(%rbx), %rdx
	mov 32(%rbx), %r10
	mov 40(%rbx), %r8
	mov 48(%rbx), %r9
	testb $PROFD_STEP_FILE_IS_ARGUMENT_0, 4(%rbx)
	cmovnz %r12, %rdi
	testb $PROFD_STEP_FILE_IS_ARGUMENT_4, 4(%rbx)
	cmovnz %r12, %r8
	syscall
	mov %rax, PROFD_ANCHOR_RESULT(%r13)
	test %rax, %rax
	js finish
	mov 4(%rbx), %ecx
	test $PROFD_STEP_OPENS_FILE, %cl
	cmovnz %rax, %r12
	test $PROFD_STEP_ANY_RESULT, %cl
	jnz 1f
	cmp 56(%rbx), %rax
	jne finish
1:	add $64, %rbx
	test $PROFD_STEP_LAST, %cl
	jz step

	mov PROFD_ANCHOR_PLANNED_AGENT(%r13), %rax
	mov PROFD_ANCHOR_RING_ORDER(%r13), %cl
	mov %cl, PROFD_HEAP_SHARED(%rax)
	movb $1, PROFD_HEAP_ALIVE(%rax)
	mov %rax, PROFD_ANCHOR_AGENT(%r13)
finish:
	mov %r12, %rdi
	test %rdi, %rdi
	js 1f
	mov $3, %eax  // close
	syscall
1:	movb $0, PROFD_ANCHOR_ARMED(%r13)
	mov $3, %eax  // Anchor::kFinished
release:
	mov %eax, PROFD_ANCHOR_CLAIM(%r13)
	.irp register, r13, r12, rbx, r11, r10, r9, r8, rcx, rdx, rsi, rdi
	pop %\register
	.endr
	jmp dispatch

// profd fills this in.
	.balign 8
anchor:
	.quad 0

	.section .note.GNU-stack, "", @progbits
