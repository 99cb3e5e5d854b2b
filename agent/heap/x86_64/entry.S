// The agent's entry points. A hook begins with the registers and stack of a call to the hooked
// function, in which %rax, %r10 and %r11 are free.
//
// An unsampled malloc, calloc or free uses no stack at all. Any other call has 48 bytes of the
// agent's below it while the allocator runs, and 128 at most while the agent does. If the allocator
// itself frees or resizes through a hook, the same holds from there.

#include "agent/heap/offsets.h"

// Leaves the thread pointer in %r10, and in %rax the offset of the first slot that it may own.
.macro FIND_SLOT
	mov %fs:0, %r10
	mov %r10, %rax
	imul hash - profd_image(%r11), %rax
	shr $(64 - PROFD_HEAP_THREAD_BITS), %rax
	shl $6, %eax
.endm

// The hook templates run from copies, so they reach the agent only through %r11. A call that only
// `allocates` is left alone if it comes from within another, which counts the block.
.macro BEGIN_HOOK role, allocates=1
start_\role:
	.if \allocates
	FIND_SLOT
	inc %r10
	cmp %r10, PROFD_HEAP_THREADS(%r11, %rax)
	je end_\role
	.endif
	mov $\role, %al
	lea slow - profd_image(%r11), %r10
leave_\role:
	lea end_\role(%rip), %r11
	jmp *%r10
entry_\role:
	movabs $0, %r11
	cmpb $0, PROFD_HEAP_ALIVE(%r11)
	je end_\role
.endm

// Goes on only if the thread owns that slot, and `size` is not sampled.
.macro COUNT_DOWN role, size
	FIND_SLOT
	cmp %r10, PROFD_HEAP_THREADS(%r11, %rax)
	jne start_\role
	mov PROFD_HEAP_THREADS + 8(%r11, %rax), %r10
	sub \size, %r10
	jbe start_\role
	mov %r10, PROFD_HEAP_THREADS + 8(%r11, %rax)
.endm

	.section .text.start, "ax"
	.globl profd_image
	.hidden profd_image
profd_image:
hash:
	.quad PROFD_HEAP_HASH
	.short shallow_trap - profd_image, deep_trap - profd_image
	.irp role, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	.short start_\role - profd_image, entry_\role - profd_image, end_\role - profd_image
	.endr

	BEGIN_HOOK 0  // malloc
	COUNT_DOWN 0, %rdi
end_0:

	// If the product overflows the call fails, and what was counted does not matter.
	BEGIN_HOOK 1  // calloc
	mov %rdi, %rdx
	imul %rsi, %rdx
	COUNT_DOWN 1, %rdx
end_1:

	BEGIN_HOOK 2, allocates=0  // free
	mov %rdi, %rax
	imul hash - profd_image(%r11), %rax
	shr $(64 - PROFD_HEAP_FILTER_BITS), %rax
	cmpb $0, PROFD_HEAP_FILTER(%r11, %rax)
	jne start_2
end_2:

	BEGIN_HOOK 3  // operator new
	COUNT_DOWN 3, %rdi
	lea unsampled_new - profd_image(%r11), %r10
	jmp leave_3
end_3:

	.irp role, 4, 5, 6, 7, 10, 12, 13
	BEGIN_HOOK \role
	jmp start_\role
end_\role:
	.endr

	// These resize a block.
	.irp role, 8, 9, 11
	BEGIN_HOOK \role, allocates=0
	jmp start_\role
end_\role:
	.endr

// From here on, %r11 comes pointing at code that runs the function unhooked.

// Tries malloc, which cannot throw. Only if that fails does operator new run, without this frame.
	.balign 64
unsampled_new:
	push %rbp
	mov %rsp, %rbp
	push %r11
	push %r11
	push %rsi
	push %rdi
	call *profd_image + PROFD_HEAP_MANIFEST + PROFD_MANIFEST_MALLOC(%rip)
	test %rax, %rax
	jz 1f
	leave
	ret
1:	pop %rdi
	pop %rsi
	pop %r11
	leave
	jmp *%r11

// Builds a Call, for the Role in %al, and takes it through the steps in agent.cc.
slow:
	push %rbp
	mov %rsp, %rbp
	shl $8, %r11
	mov %al, %r11b
	.irp register, r11, rdx, rsi, rdi
	push %\register
	.endr
	mov %rsp, %rdi
	push %rcx
	call ProfdBegin
	pop %rcx
	test %rax, %rax
	jz pass
	mov (%rsp), %rdi
	mov %rdx, (%rsp)
	mov 8(%rsp), %rsi
	mov 16(%rsp), %rdx
	call *%rax

	mov %rsp, %rdi
	mov %rax, %rsi
	call ProfdEnd
	cmp $1, %eax
	ja pass
	jb return

	mov %rsp, %rdi
	call ProfdRecord
	test %rax, %rax
	jz return
	mov (%rbp), %rcx
	.set offset, PROFD_RECORD_CALLEE_SAVED
	.irp register, rcx, rbx, r12, r13, r14, r15
	mov %\register, offset(%rax)
	.set offset, offset + 8
	.endr
	// The kernel's copy carries these two, and is complete before the stamp commits the record.
	mov (%rsp), %rdi
	mov 8(%rsp), %rsi
	call *%rdx
	mov %rdi, (%rax)
return:
	mov 16(%rsp), %rax
	leave
	ret

pass:
	.irp register, rdi, rsi, rdx, r11
	pop %\register
	.endr
	shr $8, %r11
	leave
	jmp *%r11

shallow_trap:
	ret
deep_trap:
	ret

	.section .note.GNU-stack, "", @progbits
