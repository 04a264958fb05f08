// The log of a run, which the qemu plugin writes into a folder and the replay reads.
//
//   blocks   a struct log_block for each translated block
//   objects  the path of every file that was run or mapped executable, one to a line
//   first    the ID of the first thread
//   tTID     64-bit words: (block ID << 32 | low half of the stack pointer on entry),
//            or (a log_tag << 32 | n) and then a record of n words
#ifndef MAKER_LOG_H
#define MAKER_LOG_H

#include <stdint.h>

#define LOG_MAX_BLOCK 512
#define LOG_FIRST_TAG 0xffffff00U
// Stands in the list of objects for the code through which an arm64 signal handler returns.
#define LOG_VDSO "vdso"

enum log_tag {
	LOG_NO_TAG,
	LOG_EXEC,
	LOG_SYSCALL,
	LOG_RETURN,
	LOG_SIGNAL
};

// The system calls that the model tells apart, numbered alike for every target.
enum log_call {
	CALL_OTHER,
	CALL_READ,
	CALL_WRITE,
	CALL_MMAP,
	CALL_MUNMAP,
	CALL_CLONE,
	CALL_FORK,
	CALL_EXEC,
	CALL_EXIT_GROUP,
	CALL_PRCTL,
	CALL_SIGACTION,
	CALL_SIGRETURN,
	CALL_WAIT, // any other that can block
};

struct log_exec {
	uint64_t code_start;
	char path[];
};

// Tickets put the system calls of all threads in one order.
struct log_syscall {
	uint64_t ticket, call, argument[6];
};

struct log_return {
	uint64_t tickets_issued;
	int64_t result;
	char text[]; // the file mapped, or the name set
};

// The handler's first block follows.
struct log_signal {
	uint64_t ip, sp; // where the thread was
	uint64_t trampoline;
};

// The lengths of its instructions follow, padded to a multiple of 8 bytes.
struct log_block {
	uint64_t ip;
	int64_t displacement; // this and the kind are the last instruction's
	uint32_t id;
	uint16_t count, kind;
};

#endif
