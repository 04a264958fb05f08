#include "output/script/fields.h"

#include "base/buffer.h"
#include "base/words.h"

// In the order of their bits.
static const char *const field_names[] = {
	"comm",	      "pid",	    "tid",     "cpu",	"misc",	      "time",  "period",
	"event",      "flags",	    "trace",   "synth", "callindent", "addr",  "ip",
	"sym",	      "symoff",	    "dso",     "dsoff", "srcline",    "uregs", "brstack",
	"brstacksym", "brstackoff", "insnlen", "insn",	"disasm",     "ipc",
};

static const char *const type_names[SCRIPT_TYPE_COUNT] = { "hw",  "sw",	   "trace",
							   "raw", "break", "synth" };

const char *script_field_name(enum script_field field)
{
	return field_names[__builtin_ctz(field)];
}

static struct unspool_error *find_field(struct word name, uint32_t *field)
{
	for (size_t i = 0; i < ARRAY_SIZE(field_names); i++) {
		if (word_is(name, field_names[i])) {
			*field = 1U << i;
			return NULL;
		}
	}
	CLEANUP(buffer_free) struct buffer known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(field_names); i++)
		buffer_printf(&known, " %s", field_names[i]);
	return error_usage("the field '%.*s' is not supported; the fields are%s", name.size,
			   name.text, buffer_string(&known));
}

static struct unspool_error *parse_list(const char *text, struct field_choice *change)
{
	bool has_signs = false;
	for (struct word word; word_next(&text, ", \t\r\n", &word);) {
		if (!word.size)
			continue;
		bool removes = *word.text == '-', is_signed = removes || *word.text == '+';
		uint32_t field = 0;
		struct unspool_error *err = find_field(
			(struct word){ word.text + is_signed, word.size - is_signed }, &field);
		if (err)
			return err;
		change->added = removes ? change->added & ~field : change->added | field;
		change->removed = removes ? change->removed | field : change->removed & ~field;
		change->replaces_default |= !is_signed;
		has_signs |= is_signed;
	}
	if (has_signs && change->replaces_default)
		return error_usage("give every field a + or a -, or none of them");
	change->replaces_default = !has_signs;
	return NULL;
}

static void apply(struct field_choice *choice, const struct field_choice *change)
{
	if (change->replaces_default) {
		*choice = *change;
		return;
	}
	choice->added = (choice->added | change->added) & ~change->removed;
	choice->removed = (choice->removed | change->removed) & ~change->added;
}

struct unspool_error *script_fields_parse(const char *text,
					  struct field_choice choices[SCRIPT_TYPE_COUNT])
{
	struct word type, list;
	bool has_type = word_split(word_of(text), ':', &type, &list);
	struct field_choice change = { 0 };
	struct unspool_error *err = parse_list(has_type ? list.text : text, &change);
	if (err)
		return err;
	if (!has_type && change.replaces_default && !change.added)
		return error_usage("the list is empty");

	bool applied = false;
	for (size_t i = 0; i < SCRIPT_TYPE_COUNT; i++) {
		if (!has_type || word_is(type, type_names[i])) {
			apply(&choices[i], &change);
			applied = true;
		}
	}
	if (!applied)
		return error_usage(
			"'%.*s' is not one of the types hw, sw, trace, raw, break, synth",
			type.size, type.text);
	return NULL;
}
