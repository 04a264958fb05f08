#include "cli/option.h"

#include <float.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>

#include "base/arena.h"
#include "base/words.h"
#include "output/data.h"

#define FIRST_LONG_CODE 256
#define HELP_COLUMN 28

struct unspool_error *option_true(void *field, UNUSED const char *text)
{
	*(bool *)field = true;
	return NULL;
}

struct unspool_error *option_false(void *field, UNUSED const char *text)
{
	*(bool *)field = false;
	return NULL;
}

struct unspool_error *option_string(void *field, const char *text)
{
	if (!*text)
		return error_usage("the value is empty");
	*(const char **)field = text;
	return NULL;
}

struct unspool_error *option_number(const char *text, uint64_t least, uint64_t most,
				    uint64_t *number)
{
	if (!word_number(word_of(text), number) || *number < least || *number > most)
		return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				   least, most);
	return NULL;
}

static bool read_percent(const char *text, double most, double *percent)
{
	char *end;
	*percent = strtod(text, &end);
	struct word unit = word_of(end);
	return end != text && (!unit.size || word_is(unit, "%")) && *percent >= 0 &&
	       *percent <= most;
}

struct unspool_error *option_percent(void *field, const char *text)
{
	return read_percent(text, 100, field)
		       ? NULL
		       : error_usage("'%s' is not a percentage from 0 to 100", text);
}

struct unspool_error *option_growth(void *field, const char *text)
{
	return read_percent(text, DBL_MAX, field)
		       ? NULL
		       : error_usage("'%s' is not a percentage of 0 or more", text);
}

struct unspool_error *option_data_format(void *field, const char *text)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_CSV] = "csv", NULL
	};
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, names, &index);
	*(enum data_format *)field = index;
	return err;
}

struct unspool_error *option_duration(void *field, const char *text)
{
	char *end;
	double value = strtod(text, &end);
	struct word unit = word_of(end);
	int power = !unit.size && value == 0 ? 0 : word_time_unit(unit);
	double ns = value * pow(10, power);
	if (end != text && power >= 0 && ns >= 0 && ns < 0x1p63) {
		*(uint64_t *)field = llround(ns);
		return NULL;
	}
	return error_usage("'%s' is not a duration with its unit: ns, us, ms or s", text);
}

struct unspool_error *option_choose(const char *text, const char *const *choices, unsigned *index)
{
	for (unsigned i = 0; choices[i]; i++) {
		if (word_is(word_of(text), choices[i])) {
			*index = i;
			return NULL;
		}
	}
	CLEANUP(buffer_free) struct buffer list = { 0 };
	for (unsigned i = 0; choices[i]; i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
	return error_usage("'%s' is not one of: %s", text, buffer_string(&list));
}

static int argument_kind(const struct command_option *option)
{
	if (!option->argument)
		return no_argument;
	return option->argument[0] == '[' ? optional_argument : required_argument;
}

/** The tables as getopt_long wants them. An entry of `longs` has its index in `bound` as code. */
struct parser {
	VEC(struct bound_option {
		const struct command_option *option;
		void *field;
	}) bound;
	VEC(struct option) longs;
	struct buffer letters;
	struct arena abbreviations;
};

static void parser_free(struct parser *parser)
{
	vec_free(&parser->bound);
	vec_free(&parser->longs);
	buffer_free(&parser->letters);
	arena_free(&parser->abbreviations);
}

static const char *released_names(const char *command)
{
#define RELEASED(name, names)                                                                      \
	if (strcmp(command, name) == 0)                                                            \
		return names;
#include "cli/released_options.def"
#undef RELEASED
	return "";
}

/** How many letters told `name` from the other released names. 0 if it is none of them. */
static size_t shortest_abbreviation(const char *name, const char *released)
{
	size_t longest_shared = 0;
	bool is_released = false;
	for (const char *other = released; *other; other = strchr(other, ' ') + 1) {
		size_t shared = 0;
		while (other[shared] == name[shared])
			shared++;
		if (!name[shared] && other[shared] == ' ')
			is_released = true;
		else
			longest_shared = MAX(longest_shared, shared);
	}
	return is_released ? longest_shared + 1 : 0;
}

/** getopt_long takes the first whole name that matches, so each abbreviation becomes one. */
static bool parser_reserve_abbreviations(struct parser *parser, const char *released)
{
	for (size_t i = 0; i < parser->bound.count; i++) {
		const struct command_option *option = parser->bound.items[i].option;
		size_t size = shortest_abbreviation(option->name, released);
		for (; size && size < strlen(option->name); size++) {
			struct option entry = { arena_string(&parser->abbreviations, option->name,
							     size),
						argument_kind(option), NULL, FIRST_LONG_CODE + i };
			if (!entry.name || !vec_push(&parser->longs, entry))
				return false;
		}
	}
	return true;
}

static bool parser_list_names(struct parser *parser)
{
	for (size_t i = 0; i < parser->bound.count; i++) {
		const struct command_option *option = parser->bound.items[i].option;
		struct option entry = { option->name, argument_kind(option), NULL,
					FIRST_LONG_CODE + i };
		if (!vec_push(&parser->longs, entry))
			return false;
	}
	return vec_push(&parser->longs, (struct option){ 0 });
}

static bool parser_add(struct parser *parser, const struct command_option *option, void *settings)
{
	if (option->letter) {
		buffer_add_char(&parser->letters, option->letter);
		buffer_add_repeated(&parser->letters, ':', argument_kind(option));
	}
	return vec_push(&parser->bound,
			(struct bound_option){ option, (char *)settings + option->offset });
}

static const struct bound_option *parser_find(const struct parser *parser, int code)
{
	if (code >= FIRST_LONG_CODE)
		return &parser->bound.items[code - FIRST_LONG_CODE];
	vec_for_each(bound, &parser->bound) {
		if (code && bound->option->letter == code)
			return bound;
	}
	return NULL;
}

static struct unspool_error *explain_refusal(const struct parser *parser, int code, char **argv)
{
	const struct bound_option *bound = parser_find(parser, optopt);
	if (bound && code == ':')
		return error_usage("--%s needs a value: %s", bound->option->name,
				   bound->option->argument);
	if (bound)
		return error_usage("--%s takes no value", bound->option->name);
	if (optopt)
		return error_usage("the option -%c is not supported", optopt);

	const char *word = argv[optind - 1];
	int size = strcspn(word, "=");
	vec_for_each(other, &parser->bound) {
		if (size > 2 && strncmp(other->option->name, word + 2, size - 2) == 0)
			return error_usage("%.*s is short for several options, such as --%s", size,
					   word, other->option->name);
	}
	return error_usage("the option %.*s is not supported", size, word);
}

struct unspool_error *options_parse(const struct option_group *groups, size_t group_count,
				    enum option_operands operands, int argc, char **argv,
				    int *first_operand, given_options *given)
{
	CLEANUP(parser_free) struct parser parser = { 0 };
	buffer_add_string(&parser.letters, operands == OPERANDS_ANYWHERE ? ":" : "+:");
	for (const struct option_group *group = groups; group < groups + group_count; group++) {
		for (const struct command_option *at = group->options; at && at->name; at++) {
			if (!parser_add(&parser, at, group->settings))
				return error_no_memory();
		}
	}
	const char *letters = buffer_string(&parser.letters);
	if (!parser_reserve_abbreviations(&parser, released_names(argv[0])) ||
	    !parser_list_names(&parser) || parser.letters.failed)
		return error_no_memory();

	for (int code; (code = getopt_long(argc, argv, letters, parser.longs.items, NULL)) != -1;) {
		if (code == '?' || code == ':')
			return explain_refusal(&parser, code, argv);
		const struct bound_option *bound = parser_find(&parser, code);
		const char *text = optarg;
		// Where no operand can follow, "--itrace b" can only mean "--itrace=b".
		if (!text && bound->option->argument && operands == OPERANDS_NONE &&
		    optind < argc && argv[optind][0] != '-')
			text = argv[optind++];
		if (!vec_push(given, (struct given_option){ bound->option->name, text }))
			return error_no_memory();
		struct unspool_error *err = bound->option->set(bound->field, text);
		if (err)
			return error_wrap(err, "--%s", bound->option->name);
	}
	*first_operand = optind;
	return NULL;
}

static void describe_option(const struct command_option *option, struct buffer *out)
{
	size_t start = out->size;
	if (option->letter)
		buffer_printf(out, "  -%c, --%s", option->letter, option->name);
	else
		buffer_printf(out, "      --%s", option->name);
	if (option->argument)
		buffer_printf(out, "%s%s", argument_kind(option) == required_argument ? " " : "",
			      option->argument);
	if (out->size - start + 2 > HELP_COLUMN) {
		buffer_add_char(out, '\n');
		start = out->size;
	}
	buffer_add_repeated(out, ' ', HELP_COLUMN - (out->size - start));
	buffer_printf(out, "%s\n", option->help);
}

void options_describe(const struct option_group *groups, size_t group_count, struct buffer *out)
{
	for (const struct option_group *group = groups; group < groups + group_count; group++) {
		if (group->title)
			buffer_printf(out, "\n%s:\n", group->title);
		for (const struct command_option *at = group->options; at && at->name; at++) {
			if (at->help)
				describe_option(at, out);
		}
	}
}
