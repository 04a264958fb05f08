/* The stand-in kernel's instructions for x86-64. */

	.macro	func name
	.globl	\name
	.type	\name, @function
	.p2align 4
\name:
	.endm

	.macro	done name
	.size	\name, . - \name
	.endm

	/* A loop with a branch in it. */
	.macro	work
	mov	$8, %ecx
1:	add	(%rdi), %rax
	test	$1, %al
	jz	2f
	xor	%rdx, %rax
	rol	$5, %rax
2:	add	$8, %rdi
	dec	%ecx
	jnz	1b
	.endm

	/* A function that works, then calls each callee and works again. */
	.macro	plain name, callees:vararg
	func	\name
	push	%rbx
	work
	.irp	callee, \callees
	.ifnb	\callee
	call	\callee
	work
	.endif
	.endr
	pop	%rbx
	ret
	done	\name
	.endm

	.macro	vector name, handler
	func	\name
	push	%rax
	cld
	call	\handler
	pop	%rax
	iretq
	done	\name
	.endm

	.text
	.globl	_text, _stext
_text:
_stext:
	.skip	64, 0xcc

	func	syscall_entry
	swapgs
	push	%rcx
	call	do_syscall_64
	pop	%rcx
	swapgs
	sysretq
	done	syscall_entry

	func	do_syscall_64
	push	%rbx
	work
	call	*%rax
	call	syscall_exit_to_user_mode
	pop	%rbx
	ret
	done	do_syscall_64

	func	ret_from_exec
	work
	call	syscall_exit_to_user_mode
	swapgs
	sysretq
	done	ret_from_exec

	func	do_exit
	work
	hlt
	done	do_exit

#include "kernel.inc"
