// Tables of options, from which both parsing and --help come.
//
// Long options may be abbreviated. An abbreviation that worked in a release keeps its meaning
// (released_options.def), so a new option needs no care, unless its whole name is such an
// abbreviation, as --hide is in script. It could never be reached then, and a test says so.
// Commands and values are never abbreviated.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/** Stores `text`, which is NULL without an argument and lasts as long as the program. */
typedef struct unspool_error *option_setter(void *field, const char *text);

/** For example: { "sort", 's', "KEY", "order by KEY", option_string, offsetof(struct s, sort) } */
struct command_option {
	const char *name;
	char letter;	      // 0 if it has no short form
	const char *argument; // such as "FILE"; "[=SPEC]" if it is optional; NULL if there is none
	const char *help;     // one short line; NULL hides the option
	option_setter *set;   // an error is put after the option's name, as wrong usage
	size_t offset;	      // of the field in the settings; 0 also serves to get at all of them
};

option_setter option_true, option_false; // bool
option_setter option_string;		 // const char *
option_setter option_percent;		 // double, from 0 to 100
option_setter option_growth;		 // double, a percentage from 0 up
option_setter option_data_format;	 // enum data_format: text, json or csv
option_setter option_duration;		 // uint64_t nanoseconds, from "10us", "1.5ms" and so on

/** For setters: the index of `text` among `choices`, which end with NULL, in any letter case. */
struct unspool_error *option_choose(const char *text, const char *const *choices, unsigned *index);

/** For setters: a whole number from `least` to `most`. */
struct unspool_error *option_number(const char *text, uint64_t least, uint64_t most,
				    uint64_t *number);

/** An option of the command line, by its whole name. `text` is NULL without an argument. */
struct given_option {
	const char *name, *text;
};
typedef VEC(struct given_option) given_options;

/** A table, which ends with a zeroed entry, and the struct that it fills in. */
struct option_group {
	const char *title;
	const struct command_option *options;
	void *settings;
};

enum option_operands {
	OPERANDS_NONE,
	OPERANDS_ANYWHERE,
	OPERANDS_LAST,
};

/**
 * argv[0] is the command's name. Leaves the operands in argv from *first_operand on, and lists the
 * options in `given`. Of two equal names the earlier counts.
 */
struct unspool_error *options_parse(const struct option_group *groups, size_t group_count,
				    enum option_operands operands, int argc, char **argv,
				    int *first_operand, given_options *given);

void options_describe(const struct option_group *groups, size_t group_count, struct buffer *out);
