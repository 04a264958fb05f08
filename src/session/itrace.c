#include "session/itrace.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/words.h"
#include "model/sample.h"

#define DEFAULT_PERIOD_NS 100000
#define DEFAULT_LAST_BRANCHES 64
#define LAST_BRANCH_LIMIT 1024

static const struct {
	char letter;
	const char *meaning;
} unsupported[] = {
	{ 'y', "cycle samples" },
	{ 'o', "PEBS events in the trace" },
	{ 'd', "the decoder's debug log" },
	{ 'f', "first-level cache events" },
	{ 'm', "last-level cache events" },
	{ 'M', "memory events" },
	{ 't', "TLB events" },
	{ 'a', "remote access events" },
	{ 'q', "quicker, partial decoding" },
	{ 'A', "approximate IPC" },
	{ 'Z', "ignoring timestamps" },
	{ 'T', "taking the trace's timestamps as kernel time" },
};

static void skip_separators(const char **at)
{
	while (**at == ',' || isspace((unsigned char)**at))
		(*at)++;
}

/** Leaves *number alone if none follows the letter. */
static struct unspool_error *parse_number(const char **at, char letter, uint64_t most,
					  uint64_t *number)
{
	skip_separators(at);
	struct word digits = { *at, strspn(*at, "0123456789") };
	*at += digits.size;
	if (digits.size && (!word_number(digits, number) || *number > most))
		return error_usage("the number after '%c' is over the limit of %" PRIu64, letter,
				   most);
	return NULL;
}

static struct unspool_error *parse_period(const char **at, struct itrace *itrace)
{
	static const struct {
		const char *name;
		enum itrace_unit unit;
		uint64_t factor;
	} units[] = {
		{ "i", ITRACE_INSTRUCTIONS, 1 },       { "t", ITRACE_TICKS, 1 },
		{ "ms", ITRACE_NANOSECONDS, 1000000 }, { "us", ITRACE_NANOSECONDS, 1000 },
		{ "ns", ITRACE_NANOSECONDS, 1 },
	};
	skip_separators(at);
	if (!isdigit((unsigned char)**at))
		return NULL;
	struct unspool_error *err = parse_number(at, 'i', INT64_MAX / 1000000, &itrace->period);
	skip_separators(at);
	if (err || !**at)
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		size_t size = strlen(units[i].name);
		if (strncmp(*at, units[i].name, size) == 0) {
			*at += size;
			itrace->unit = units[i].unit;
			itrace->period *= units[i].factor;
			return NULL;
		}
	}
	return error_usage("the period needs its unit before '%s': i, t, ms, us or ns", *at);
}

static struct unspool_error *parse_error_flags(const char **at, struct itrace *itrace)
{
	for (; **at == '+' || **at == '-'; *at += 2) {
		bool hide = **at == '-';
		if ((*at)[1] == 'o')
			itrace->hide_overflow_errors = hide;
		else if ((*at)[1] == 'l')
			itrace->hide_lost_errors = hide;
		else
			return error_usage("'e' takes the flags -o and -l, not '%.2s'", *at);
	}
	return NULL;
}

static struct unspool_error *parse_size(const char **at, char letter, uint32_t most, uint32_t *size)
{
	uint64_t number = *size;
	struct unspool_error *err = parse_number(at, letter, most, &number);
	*size = number;
	return err;
}

static struct unspool_error *refuse_letter(const char *at)
{
	for (size_t i = 0; i < ARRAY_SIZE(unsupported); i++) {
		if (unsupported[i].letter == *at)
			return error_usage("'%c' (%s) is not supported", *at,
					   unsupported[i].meaning);
	}
	return error_usage("unknown letter at '%s'; the letters are i b c r x w p I e g G l L s",
			   at);
}

static struct unspool_error *parse_letter(const char **at, struct itrace *itrace)
{
	char letter = *(*at)++;
	switch (letter) {
	case 'i':
		itrace->instructions = true;
		return parse_period(at, itrace);
	case 'b':
	case 'c':
	case 'r':
		itrace->branches = true;
		itrace->calls |= letter == 'c';
		itrace->returns |= letter == 'r';
		return NULL;
	case 'x':
		itrace->transactions = true;
		return NULL;
	case 'w':
		itrace->ptwrites = true;
		return NULL;
	case 'p':
		itrace->power = true;
		return NULL;
	case 'I':
		itrace->events = true;
		return NULL;
	case 'e':
		itrace->errors = true;
		return parse_error_flags(at, itrace);
	case 'g':
	case 'G':
		*(letter == 'g' ? &itrace->stacks : &itrace->late_stacks) = true;
		return parse_size(at, letter, STACK_DEPTH_LIMIT, &itrace->stack_size);
	case 'l':
	case 'L':
		*(letter == 'l' ? &itrace->last_branches : &itrace->late_last_branches) = true;
		return parse_size(at, letter, LAST_BRANCH_LIMIT, &itrace->last_branch_count);
	case 's':
		skip_separators(at);
		if (!isdigit((unsigned char)**at))
			return error_usage("'s' needs the number of samples to skip");
		return parse_number(at, letter, UINT64_MAX, &itrace->skip);
	default:
		return refuse_letter(*at - 1);
	}
}

struct unspool_error *itrace_parse(const char *spec, struct itrace *itrace)
{
	*itrace = (struct itrace){ .unit = ITRACE_NANOSECONDS,
				   .period = DEFAULT_PERIOD_NS,
				   .stack_size = UINT32_MAX,
				   .last_branch_count = DEFAULT_LAST_BRANCHES };
	for (skip_separators(&spec); *spec; skip_separators(&spec)) {
		struct unspool_error *err = parse_letter(&spec, itrace);
		if (err)
			return err;
	}
	if (!itrace->last_branch_count)
		return error_usage("a branch stack needs at least one entry");
	return NULL;
}
