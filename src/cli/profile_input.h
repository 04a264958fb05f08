// Reading a command's inputs, be they recordings or pprof profiles, into one profile.
#pragma once

#include "cli/command.h"
#include "profile/profile.h"

/** Adds up the inputs and shapes them. `base` names what to compare them with, and may be NULL. */
struct unspool_error *profile_input_load(struct invocation *invocation, const char *base,
					 struct profile *profile);

/** Has the profile keep a line for each frame, and a trace be weighed instruction by instruction.
 */
void profile_input_keep_lines(struct invocation *invocation, struct profile *profile);

/** Takes the text of --base-time, or NULL. */
struct unspool_error *profile_input_set_base_time(struct invocation *invocation, const char *text);

/** As invocation_output(), and it refuses to replace the base too. */
struct unspool_error *profile_input_open_output(struct invocation *invocation, const char *base,
						struct output_file **file);

/** A heading for the inputs, such as "perf.data" or "a.data and 2 more". */
void profile_input_describe(const struct invocation *invocation, struct buffer *out);

/** The options that left something out of the profile, such as "--time=1,2 --hide=f". */
void profile_input_describe_filters(const struct invocation *invocation, struct buffer *out);
