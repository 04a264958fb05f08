/* The stand-in kernel's instructions for arm64. */

	.macro	func name
	.globl	\name
	.type	\name, %function
\name:
	.endm

	.macro	done name
	.size	\name, . - \name
	.endm

	/* A loop with a branch in it. */
	.macro	work
	mov	w2, #8
1:	ldr	x1, [x0], #8
	tbz	x1, #0, 2f
	eor	x3, x3, x1
	ror	x3, x3, #5
2:	subs	w2, w2, #1
	b.ne	1b
	.endm

	/* A function that works, then calls each callee and works again. */
	.macro	plain name, callees:vararg
	func	\name
	stp	x29, x30, [sp, #-16]!
	work
	.irp	callee, \callees
	.ifnb	\callee
	bl	\callee
	work
	.endif
	.endr
	ldp	x29, x30, [sp], #16
	ret
	done	\name
	.endm

	.macro	vector name, handler
	func	\name
	stp	x29, x30, [sp, #-16]!
	isb
	bl	\handler
	ldp	x29, x30, [sp], #16
	eret
	done	\name
	.endm

	.text
	.globl	_text, _stext
_text:
_stext:
	.skip	64

	vector	syscall_entry, el0_svc

	func	el0_svc
	stp	x29, x30, [sp, #-16]!
	work
	blr	x8
	ldp	x29, x30, [sp], #16
	b	syscall_exit_to_user_mode
	done	el0_svc

	func	ret_from_exec
	work
	bl	syscall_exit_to_user_mode
	eret
	done	ret_from_exec

	func	do_exit
	work
	wfi
	done	do_exit

#include "kernel.inc"
