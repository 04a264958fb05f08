#include "output/coverage/lcov.h"

#include "output/escape.h"

enum {
	WRITE_BYTES = 1 << 20
};

static int by_line(const void *left, const void *right)
{
	const struct covered_line *a = left, *b = right;
	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static int by_symbol(const void *left, const void *right)
{
	const struct covered_function *a = left, *b = right;
	return COMPARE(a->file, b->file) ?: strcmp(a->symbol, b->symbol) ?: COMPARE(a->line, b->line);
}

static int by_branch(const void *left, const void *right)
{
	const struct covered_branch *a = left, *b = right;
	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line) ?: COMPARE(a->order, b->order);
}

static void add_number(struct buffer *out, const char *before, uint64_t number)
{
	buffer_add_string(out, before);
	buffer_add_decimal(out, number, 0, ' ');
}

static void add_totals(struct buffer *out, const char *kind, uint64_t found, uint64_t hit)
{
	buffer_add_string(out, kind);
	add_number(out, "F:", found);
	buffer_add_char(out, '\n');
	buffer_add_string(out, kind);
	add_number(out, "H:", hit);
	buffer_add_char(out, '\n');
}

static void add_function(struct buffer *out, const char *record, uint64_t number,
			 const char *symbol)
{
	add_number(out, record, number);
	buffer_add_char(out, ',');
	escape_text_reserving(out, symbol, ",");
	buffer_add_char(out, '\n');
}

/** Each of these three writes the entries of one file, from number `*at` on. */
static void add_functions(const struct coverage *coverage, uint32_t file, size_t *at,
			  struct buffer *out)
{
	const struct covered_function *items = coverage->functions.items;
	uint64_t found = 0, hit = 0;
	while (*at < coverage->functions.count && items[*at].file == file) {
		struct covered_function function = items[(*at)++];
		while (*at < coverage->functions.count && items[*at].file == file &&
		       !strcmp(items[*at].symbol, function.symbol))
			function.calls += items[(*at)++].calls;
		add_function(out, "FN:", function.line, function.symbol);
		add_function(out, "FNDA:", function.calls, function.symbol);
		found++;
		hit += !!function.calls;
	}
	add_totals(out, "FN", found, hit);
}

/** A branch of the machine is a block with two ways: 0 goes on, and 1 is taken. */
static void add_branches(const struct coverage *coverage, uint32_t file, size_t *at,
			 struct buffer *out)
{
	uint64_t found = 0, hit = 0, block = 0;
	for (; *at < coverage->branches.count && coverage->branches.items[*at].file == file;
	     ++*at) {
		const struct covered_branch *branch = &coverage->branches.items[*at];
		block = found && branch[-1].line == branch->line ? block + 1 : 0;
		for (unsigned way = 0; way < 2; way++, found++) {
			uint64_t times = way ? branch->taken : branch->runs - branch->taken;
			add_number(out, "BRDA:", branch->line);
			add_number(out, ",", block);
			add_number(out, ",", way);
			if (branch->runs)
				add_number(out, ",", times);
			buffer_add_string(out, branch->runs ? "\n" : ",-\n");
			hit += !!times;
		}
	}
	add_totals(out, "BR", found, hit);
}

static void add_lines(const struct coverage *coverage, uint32_t file, size_t *at,
		      struct buffer *out)
{
	uint64_t found = 0, hit = 0;
	for (; *at < coverage->lines.count && coverage->lines.items[*at].file == file;
	     ++*at, found++) {
		const struct covered_line *line = &coverage->lines.items[*at];
		add_number(out, "DA:", line->line);
		add_number(out, ",", line->runs);
		buffer_add_char(out, '\n');
		hit += !!line->runs;
	}
	add_totals(out, "L", found, hit);
}

struct unspool_error *lcov_write(struct coverage *coverage, struct output_file *file)
{
	vec_sort(&coverage->lines, by_line);
	vec_sort(&coverage->functions, by_symbol);
	vec_sort(&coverage->branches, by_branch);
	CLEANUP(buffer_free) struct buffer out = { 0 };
	for (size_t line = 0, function = 0, branch = 0; line < coverage->lines.count;) {
		uint32_t source = coverage->lines.items[line].file;
		while (function < coverage->functions.count &&
		       coverage->functions.items[function].file < source)
			function++;
		buffer_add_string(&out, "TN:\nSF:");
		escape_text(&out, intern_get(&coverage->files, source)->bytes);
		buffer_add_char(&out, '\n');
		add_functions(coverage, source, &function, &out);
		add_branches(coverage, source, &branch, &out);
		add_lines(coverage, source, &line, &out);
		buffer_add_string(&out, "end_of_record\n");
		struct unspool_error *err =
			out.size > WRITE_BYTES ? output_file_drain(file, &out) : NULL;
		if (err)
			return err;
	}
	return output_file_drain(file, &out);
}
