/*
 * libunspool: exact call stacks out of Linux perf recordings.
 *
 * Errors: a function that can fail returns NULL for success, or an error that the caller frees.
 * The library never prints, exits or handles signals.
 *
 * Threads: use a reader from one thread at a time. Readers share nothing, so different threads may
 * use different readers at once. A reader runs threads of its own, and does not survive fork().
 *
 * Growth: later versions may add members at the end of any struct, and values to any enum. Only
 * the options are made by the caller; the other structs are only ever seen through pointers.
 *
 * Names are the recording's own bytes: they may hold control characters and invalid UTF-8.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef UNSPOOL_H
#define UNSPOOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/** The version of the library that is running, such as "0.1.0". */
const char *unspool_version(void);

struct unspool_error;

/** What failed, where and why. It lasts as long as the error. */
const char *unspool_error_message(const struct unspool_error *error);

enum unspool_error_kind {
	UNSPOOL_ERROR_DATA,  /* the input is not what it should be */
	UNSPOOL_ERROR_IO,    /* the system refused to open or read something */
	UNSPOOL_ERROR_USAGE, /* the options or the order of calls are at fault */
	UNSPOOL_ERROR_NO_MEMORY,
};

/** An enum unspool_error_kind. */
uint32_t unspool_error_get_kind(const struct unspool_error *error);

/** Accepts NULL. */
void unspool_error_free(struct unspool_error *error);

enum unspool_option_flag {
	UNSPOOL_NO_DEMANGLE = 1 << 0,
	UNSPOOL_NO_INLINE = 1 << 1, /* read no debug information: no inlined frames, no lines */
	UNSPOOL_INLINE = 1 << 2, /* inlined frames in the profile of a trace too, which is slower */
	UNSPOOL_STITCH_LBR = 1 << 3, /* infer LBR call stacks deeper than the ring */
	/* For profiles: a function that calls itself is one frame. */
	UNSPOOL_COLLAPSE_RECURSION = 1 << 4,
	/*
	 * For profiles: a node for each call site and each instruction, with its source line and
	 * inlined frames. In a whole trace a leaf's `self` is how often that instruction ran.
	 */
	UNSPOOL_BY_INSTRUCTION = 1 << 5,
};

/** What the profile of a trace weighs. Samples weigh their periods. */
enum unspool_weight {
	UNSPOOL_WEIGHT_INSTRUCTIONS,
	UNSPOOL_WEIGHT_TIME,
	UNSPOOL_WEIGHT_CYCLES,
	/* For samples too, if switches were recorded. Waits end in "[blocked]" or "[preempted]". */
	UNSPOOL_WEIGHT_WALL,
	UNSPOOL_WEIGHT_OFF_CPU,
};

/** Zero is the default for every member but `size`. The reader copies the strings. */
struct unspool_options {
	size_t size;		 /* sizeof(struct unspool_options) */
	const char *symfs;	 /* the folder that stands for the recorded machine's root */
	const char *kallsyms;	 /* a copy of its /proc/kallsyms */
	const char *vmlinux;	 /* its kernel */
	const char *buildid_dir; /* perf's build-ID cache; default: ~/.debug */
	const char *itrace; /* how to sample a trace, as perf's --itrace; default: "i10000ig" */
	uint32_t jobs;	    /* threads to work on; default: one for each core */
	uint32_t flags;	    /* enum unspool_option_flag; unknown ones are refused */

	uint32_t weight;    /* enum unspool_weight */
	uint32_t max_stack; /* keep so many innermost frames; not for calls */
	/* What to keep, each written as for the command's option of the same name. */
	const char *event, *time, *pid, *tid, *cpu, *comms;
	/* For profiles: a name or a /regex/ of functions, and for `dsos` a list of binaries. */
	const char *focus, *ignore, *hide, *dsos;
};

struct unspool_reader;

/**
 * Opens a perf.data file or directory, or "-" for standard input. `options` may be NULL.
 * Sets *reader, to NULL if it fails.
 */
struct unspool_error *unspool_reader_open(const char *path, const struct unspool_options *options,
					  struct unspool_reader **reader);

/** Stops any work and frees all that the reader gave out. Accepts NULL. */
void unspool_reader_close(struct unspool_reader *reader);

/** Whether the recording holds a hardware trace, and so has calls as well as samples. */
int unspool_reader_has_trace(const struct unspool_reader *reader);

enum unspool_frame_flag {
	UNSPOOL_FRAME_KERNEL = 1 << 0,
	UNSPOOL_FRAME_INLINED = 1 << 1,	  /* into the next frame outwards */
	UNSPOOL_FRAME_INFERRED = 1 << 2,  /* worked out, not observed */
	UNSPOOL_FRAME_TRUNCATED = 1 << 3, /* "[truncated]": the outer callers are unknown */
	UNSPOOL_FRAME_LOST = 1 << 4,	  /* "[lost]": a caller that is unknown */
};

struct unspool_frame {
	const char *function; /* never NULL; in square brackets where there is no symbol */
	const char *binary;   /* its path on the recorded machine, or NULL */
	const char *file;     /* the source file, or NULL */
	uint64_t address;     /* for a caller, within its call instruction; 0 if there is none */
	uint32_t line;	      /* 0 if unknown */
	uint32_t flags;	      /* enum unspool_frame_flag */
	uint64_t file_offset; /* of that place in the binary; 0 for none, and the kernel */
};

struct unspool_sample {
	const char *event;   /* such as "cycles:u" */
	const char *command; /* the thread's name */
	uint64_t time_ns;    /* 0 if it was not recorded */
	uint64_t period;     /* how much of the event the sample stands for */
	int32_t pid, tid;    /* -1 if unknown, as for the CPU */
	int32_t cpu;
	uint32_t frame_count;			   /* at least 1 */
	const struct unspool_frame *const *frames; /* innermost first */
};

enum unspool_call_kind {
	UNSPOOL_CALL_ENTER,
	UNSPOOL_CALL_LEAVE,
	UNSPOOL_CALL_GAP, /* trace is missing here; the thread's open calls have all been left */
};

/**
 * Within a thread, every entry has its leaving and they nest. The idle task nests by CPU.
 * A call that becomes inferred, or stops being so, is left and entered again, both unobserved.
 */
struct unspool_call {
	const struct unspool_frame *frame; /* without address or source; NULL for a gap */
	const char *command;
	uint64_t time_ns;      /* 0 in a trace without timestamps */
	uint64_t instructions; /* that the thread has run so far */
	int32_t pid, tid, cpu;
	uint32_t kind;	   /* enum unspool_call_kind */
	uint32_t depth;	   /* 0 is outermost */
	uint32_t observed; /* 0 where the trace begins or ends inside the call */
};

/** A stack, and through its children all that it called. */
struct unspool_node {
	/* NULL for a root. It has no address, and a place only with UNSPOOL_BY_INSTRUCTION. */
	const struct unspool_frame *frame;
	const char *command;
	const struct unspool_node *parent, *first_child, *next_sibling; /* or NULL; in name order */
	uint64_t self, total; /* the weight of this very stack, and with that of its children */
	uint64_t count;	      /* of calls to here in a whole trace; else of samples that end here */
};

/** The inferred stacks whose innermost inferred frame is of one function, for one cause. */
struct unspool_doubt {
	const char *function;
	const char *binary; /* or NULL */
	const char *cause, *remedy;
	uint64_t weight;
};

/** All stacks of one event, added up. */
struct unspool_profile {
	const char *event;
	const char *unit;		       /* of all weights: "count" or "nanoseconds" */
	const struct unspool_node *first_root; /* one for each command */
	uint64_t total;
	uint64_t exact, inferred, truncated, lost; /* parts of it, by each stack's worst mark */
	const struct unspool_doubt *const *doubts; /* parts of `inferred`, the heaviest first */
	size_t doubt_count;
	uint64_t gaps; /* places in the recording where trace is missing */
};

/*
 * A reader makes one pass: over samples or calls in the order of time, or over the profiles of its
 * events. Each function sets its result, to NULL at the end and if it fails. The result is valid
 * until the next of these calls; the strings that it points to last until the reader is closed.
 *
 * A trace's profile counts every instruction and call, unless options.itrace or options.event is
 * set.
 */
struct unspool_error *unspool_reader_next_sample(struct unspool_reader *reader,
						 const struct unspool_sample **sample);
struct unspool_error *unspool_reader_next_call(struct unspool_reader *reader,
					       const struct unspool_call **call);
struct unspool_error *unspool_reader_next_profile(struct unspool_reader *reader,
						  const struct unspool_profile **profile);

/**
 * The warning of this index, or NULL past the last: missing binaries, lost trace and the like, each
 * with its remedy. The list is complete at the end of the pass. Valid until the reader is closed.
 */
const char *unspool_reader_warning(struct unspool_reader *reader, size_t index);

/**
 * NULL if the file is whole. Otherwise where it is damaged and what is lost: the pass gives all
 * that is left. Valid until the reader is closed.
 */
const char *unspool_reader_damage(const struct unspool_reader *reader);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
