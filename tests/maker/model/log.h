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
#define LOG_STACK_WINDOW 32768 // bytes above the stack pointer that a switch looks at
#define LOG_FIRST_TAG 0xffffff00U
// Stands in the list of objects for the code through which an arm64 signal handler returns.
#define LOG_VDSO "vdso"

enum log_tag {
	LOG_NO_TAG,
	LOG_EXEC,
	LOG_SYSCALL,
	LOG_RETURN,
	LOG_SIGNAL,
	LOG_SWITCH
};

// The system calls that the model tells apart, numbered alike for every target.
enum log_call {
	CALL_OTHER,
	CALL_READ,
	CALL_WRITE,
	CALL_MMAP,
	CALL_MPROTECT,
	CALL_MUNMAP,
	CALL_CLONE,
	CALL_FORK,
	CALL_EXEC,
	CALL_EXIT_GROUP,
	CALL_PRCTL,
	CALL_SIGACTION,
	CALL_SIGRETURN,
	CALL_CLOCK,
	CALL_WAIT, // any other that can block
};

struct log_exec {
	uint64_t code_start;
	char path[];
};

// Tickets put the system calls of all threads in one order.
struct log_syscall {
	uint64_t ticket, call, argument[6];
	uint64_t switches_made;
	uint64_t time; // the host's CLOCK_MONOTONIC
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
	uint64_t link; // as in struct log_switch
};

// A word of stack memory that holds the address after some call.
struct log_slot {
	int64_t offset; // from the stack pointer
	uint64_t address;
};

// Follows a block that loads the stack pointer, and the block by which that function is left.
struct log_switch {
	uint64_t number; // puts the switches of all threads in one order
	uint64_t link;	 // where a function that was entered now would return to
	uint32_t is_landing, count;
	struct log_slot slots[]; // in a landing, by offset
};

// The lengths of its instructions follow, padded to a multiple of 8 bytes.
struct log_block {
	uint64_t ip;
	uint64_t time;	      // of its translation, in the host's CLOCK_MONOTONIC
	int64_t displacement; // this and the kind are the last instruction's
	uint32_t id;
	uint16_t count;
	uint8_t kind, loads_sp;
};

static inline enum log_tag log_tag_of(uint64_t word)
{
	return word >> 32 > LOG_FIRST_TAG ? (word >> 32) - LOG_FIRST_TAG : LOG_NO_TAG;
}

#endif
