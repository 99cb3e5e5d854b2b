// What the awkward program cannot say in C.

#define GENERAL rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
#define SIXTEEN 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

	.text
// bool RegistersHold(void)
	.globl RegistersHold
	.type RegistersHold, @function
RegistersHold:
	.irp register, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	push $10000
	.irp n, SIXTEEN
	movq $1000 + \n, -128 + 8 * \n(%rsp)
	movq -128 + 8 * \n(%rsp), %xmm\n
	.endr
	.set value, 2000
	.irp register, GENERAL
	.set value, value + 1
	mov $value, %\register
	.endr

	stc
1:	decq (%rsp)  // It leaves the carry alone.
	jnz 1b
	jnc 2f

	.set value, 2000
	.irp register, GENERAL
	.set value, value + 1
	cmp $value, %\register
	jne 2f
	.endr
	.irp n, SIXTEEN
	movq %xmm\n, %rax
	cmp $1000 + \n, %rax
	jne 2f
	cmp -128 + 8 * \n(%rsp), %rax
	jne 2f
	.endr
	incq (%rsp)
2:	pop %rax
	.irp register, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	ret
	.size RegistersHold, . - RegistersHold

// uintptr_t CallOnStack(uintptr_t first, uintptr_t second, uintptr_t third, void* function, char* top)
	.globl CallOnStack
	.type CallOnStack, @function
CallOnStack:
	push %rbp
	mov %rsp, %rbp
	mov %r8, %rsp
	call *%rcx
	leave
	ret
	.size CallOnStack, . - CallOnStack

	.section .note.GNU-stack, "", @progbits
