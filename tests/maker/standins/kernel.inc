/* The functions of the stand-in kernel, for every target. It is never run: the replay walks it,
 * tossing a coin at each conditional branch, to give the kernel some control flow and symbols.
 * The file that includes this one defines the macros vector and plain. */

	vector	asm_exc_page_fault, exc_page_fault
	vector	asm_timer_interrupt, hrtimer_interrupt
	vector	asm_exc_nmi, exc_nmi

	plain	sys_read, vfs_read
	plain	sys_write, vfs_write
	plain	sys_mmap, do_mmap
	plain	sys_other, spin_lock, kmem_cache_alloc, copy_user
	plain	sys_exit, do_exit
	plain	vfs_read, filemap_read, copy_user
	plain	vfs_write, copy_user, filemap_write
	plain	filemap_read, spin_lock, copy_user, copy_user
	plain	filemap_write, spin_lock, alloc_pages, copy_user
	plain	do_mmap, kmem_cache_alloc, spin_lock, alloc_pages
	plain	exc_page_fault, handle_mm_fault
	plain	handle_mm_fault, spin_lock, alloc_pages
	plain	hrtimer_interrupt, scheduler_tick
	plain	scheduler_tick, spin_lock
	plain	exc_nmi, nmi_handle
	plain	nmi_handle, pmu_handle_irq
	plain	pmu_handle_irq, read_counters, perf_event_overflow, read_counters
	plain	perf_event_overflow, perf_prepare_sample, copy_user
	plain	alloc_pages, spin_lock, clear_page
	plain	kmem_cache_alloc, spin_lock
	plain	syscall_exit_to_user_mode
	plain	perf_prepare_sample
	plain	read_counters
	plain	spin_lock
	plain	copy_user
	plain	clear_page

	.globl	_etext
_etext:
