	.text
	.globl	switch_stack
	.type	switch_stack, @function
switch_stack:
	sub	$40, %rsp
	.irp	register, rbx, rbp, r12, r13, r14, r15
	push	%\register
	.endr
	mov	%rsp, (%rdi)
	mov	%rsi, %rsp
	.irp	register, r15, r14, r13, r12, rbp, rbx
	pop	%\register
	.endr
	add	$40, %rsp
	ret
	.size	switch_stack, . - switch_stack

	.section .note.GNU-stack, "", @progbits
