#include "guest.h"

#include <string.h>

// Places in qemu's CPU state and in the kernel's signal frames, in 64-bit words.
enum {
	X86_STATE_SP = 4,
	X86_FRAME_SP = 21,
	X86_FRAME_IP = 22
};
enum {
	A64_STATE_LR = 38,
	A64_STATE_SP = 39,
	A64_FRAME_LR = 69,
	A64_FRAME_SP = 70,
	A64_FRAME_IP = 71
};

static bool read_x86_frame(struct registers registers, const char *memory, uint64_t restorer,
			   struct log_signal *signal)
{
	const uint64_t *frame = (const void *)(memory + registers.sp);
	if (frame[0] != restorer)
		return false;
	*signal = (struct log_signal){ frame[X86_FRAME_IP], frame[X86_FRAME_SP], 0, 0 };
	return true;
}

static bool read_a64_frame(struct registers registers, const char *memory, uint64_t restorer,
			   struct log_signal *signal)
{
	static const uint32_t sigreturn[] = { 0xd2801168, 0xd4000001 }; // mov x8, #139; svc #0
	(void)restorer;
	if (memcmp(memory + registers.lr, sigreturn, sizeof(sigreturn)) != 0)
		return false;
	const uint64_t *frame = (const void *)(memory + registers.sp);
	*signal = (struct log_signal){ frame[A64_FRAME_IP], frame[A64_FRAME_SP], registers.lr,
				       frame[A64_FRAME_LR] };
	return true;
}

// The calls that wait are poll, select and epoll, pause and sigsuspend, the sleeps, wait and futex.
static const struct guest x86_64 = {
	.name = "x86_64",
	.target = TARGET_X86_64,
	.sp_name = "rsp",
	.sp_index = X86_STATE_SP,
	.calls = { [0] = CALL_READ,	    [1] = CALL_WRITE,	   [7] = CALL_WAIT,
		   [9] = CALL_MMAP,	    [10] = CALL_MPROTECT,  [11] = CALL_MUNMAP,
		   [13] = CALL_SIGACTION,   [15] = CALL_SIGRETURN, [23] = CALL_WAIT,
		   [34] = CALL_WAIT,	    [35] = CALL_WAIT,	   [56] = CALL_CLONE,
		   [57] = CALL_FORK,	    [58] = CALL_FORK,	   [59] = CALL_EXEC,
		   [61] = CALL_WAIT,	    [130] = CALL_WAIT,	   [157] = CALL_PRCTL,
		   [202] = CALL_WAIT,	    [228] = CALL_CLOCK,	   [230] = CALL_WAIT,
		   [231] = CALL_EXIT_GROUP, [232] = CALL_WAIT,	   [247] = CALL_WAIT,
		   [270] = CALL_WAIT,	    [271] = CALL_WAIT },
	.read_signal_frame = read_x86_frame,
};

static const struct guest aarch64 = {
	.name = "aarch64",
	.target = TARGET_AARCH64,
	.sp_name = "sp",
	.lr_name = "x30",
	.sp_index = A64_STATE_SP,
	.lr_index = A64_STATE_LR,
	.calls = { [22] = CALL_WAIT,	   [63] = CALL_READ,	   [64] = CALL_WRITE,
		   [72] = CALL_WAIT,	   [73] = CALL_WAIT,	   [94] = CALL_EXIT_GROUP,
		   [95] = CALL_WAIT,	   [98] = CALL_WAIT,	   [101] = CALL_WAIT,
		   [113] = CALL_CLOCK,	   [115] = CALL_WAIT,	   [133] = CALL_WAIT,
		   [134] = CALL_SIGACTION, [139] = CALL_SIGRETURN, [167] = CALL_PRCTL,
		   [215] = CALL_MUNMAP,	   [220] = CALL_CLONE,	   [221] = CALL_EXEC,
		   [222] = CALL_MMAP,	   [226] = CALL_MPROTECT,  [260] = CALL_WAIT },
	.read_signal_frame = read_a64_frame,
};

const struct guest *guest_named(const char *name)
{
	return !strcmp(name, x86_64.name) ? &x86_64 : !strcmp(name, aarch64.name) ? &aarch64 : NULL;
}
