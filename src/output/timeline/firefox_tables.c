#include "output/timeline/firefox_tables.h"

#include <ctype.h>

#include "image/binary.h"
#include "output/escape.h"

/** A frame has the first whose flags it has. The profiler takes the grey one as its default. */
static const struct {
	const char *name, *color;
	uint32_t flags;
} categories[] = {
	{ "Unknown", "grey", FRAME_MARKERS },
	{ "Inferred", "magenta", FRAME_INFERRED },
	{ "Kernel", "orange", FRAME_KERNEL },
	{ "Inlined", "lightblue", FRAME_INLINED },
	{ "User", "yellow", 0 },
};

/** What a frame has beside the profile's facts. Each counts from 1, with 0 for none. */
struct frame_row {
	uint64_t address;
	uint32_t line, symbol;
};

/** A function of a binary, which the profiler's assembly view shows. */
struct symbol_row {
	uint64_t address, size;
	uint32_t module, name;
};

struct tables {
	struct json *json;
	const struct timeline *timeline;
	struct intern_set strings;
	struct frame_row *frames;   // by the profile's frame
	uint32_t *function_sources; // by the profile's function: a number in `sources`
	struct intern_set sources;  // the files' names
	VEC(struct symbol_row) symbols;
	struct table symbol_numbers; // by address and module
};

static void tables_free(struct tables *tables)
{
	intern_free(&tables->strings);
	free(tables->frames);
	free(tables->function_sources);
	intern_free(&tables->sources);
	vec_free(&tables->symbols);
	table_free(&tables->symbol_numbers);
}

static uint32_t number_in(struct tables *tables, struct intern_set *set, const char *text)
{
	uint32_t number = intern_bytes(set, text, strlen(text));
	tables->json->out.failed |= !number;
	return number;
}

static void put_string_index(struct tables *tables, const char *text)
{
	put_index(tables->json, number_in(tables, &tables->strings, text), "0");
}

/** The profiler counts addresses from where the binary's first byte is loaded. */
static bool relative_address(struct image *image, uint64_t offset, uint64_t *address)
{
	uint64_t base;
	if (image_is_jit(image) || !binary_link_vaddr(image, 0, &base) ||
	    !binary_link_vaddr(image, offset, address) || *address < base)
		return false;
	*address -= base;
	return true;
}

static uint32_t symbol_number(struct tables *tables, const struct function *function,
			      uint32_t module)
{
	struct symbol_row row = { .size = function->end - function->start, .module = module };
	if (!function->is_bounded ||
	    !relative_address(function->image, function->start, &row.address))
		return 0;
	uint32_t number = table_get(&tables->symbol_numbers, row.address, module);
	if (number)
		return number;
	row.name = number_in(tables, &tables->strings,
			     function_name(function, tables->timeline->naming & NAME_DEMANGLED));
	tables->json->out.failed |=
		!vec_push(&tables->symbols, row) ||
		!table_set(&tables->symbol_numbers, row.address, module, tables->symbols.count);
	return tables->symbols.count;
}

/** The profiler gives a function one source file, so lines in its other files are left out. */
static struct frame_row describe_frame(struct tables *tables, uint32_t number)
{
	const struct profile *profile = &tables->timeline->profile;
	const struct profile_frame *frame = &profile->frames.items[number];
	const struct function *function = tables->timeline->frames.items[number].function;
	struct frame_row row = { 0 };
	if (*frame->file) {
		uint32_t source = number_in(tables, &tables->sources, frame->file);
		uint32_t *known = &tables->function_sources[frame->function];
		*known = *known ?: source;
		row.line = *known == source ? frame->line : 0;
	}
	uint64_t address;
	if (function && !(frame->flags & FRAME_KERNEL) &&
	    relative_address(function->image, frame->offset, &address)) {
		row.address = address + 1;
		row.symbol = symbol_number(tables, function,
					   profile_function_of(profile, number)->module);
	}
	return row;
}

static size_t category_of(uint32_t flags)
{
	size_t category = 0;
	while (categories[category].flags && !(flags & categories[category].flags))
		category++;
	return category;
}

void firefox_put_categories(struct json *json)
{
	COLUMN(json, "categories", ARRAY_SIZE(categories),
	       buffer_printf(&json->out,
			     "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			     categories[i].name, categories[i].color));
}

/** The build ID's first 16 bytes as a little-endian GUID, and an age of 0. */
static void put_breakpad_id(struct json *json, const char *hex)
{
	static const uint8_t order[] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	for (size_t i = 0; *hex && i <= 2 * sizeof(order); i++) {
		size_t digit = i / 2 < sizeof(order) ? order[i / 2] * 2 + i % 2 : SIZE_MAX;
		buffer_add_char(&json->out, digit < strlen(hex) ? toupper(hex[digit]) : '0');
	}
}

static void put_lib(struct json *json, const struct profile_module *module)
{
	static const char *const keys[] = { "{\"name\":", ",\"path\":", ",\"debugName\":",
					    ",\"debugPath\":" };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put(json, keys[i]);
		escape_json(&json->out, i % 2 ? module->path : basename(module->path));
	}
	put(json, ",\"arch\":\"\",\"breakpadId\":\"");
	put_breakpad_id(json, module->build_id);
	put(json, "\",\"codeId\":");
	if (*module->build_id)
		escape_json(&json->out, module->build_id);
	else
		put(json, "null");
	put(json, "}");
}

/** The entries of a list whose entry 0 is blank, if it has any. */
#define ROWS(vec) ((vec).count ? (vec).count - 1 : 0)

static void put_stacks(struct json *json, const struct call_tree *stacks)
{
	size_t count = ROWS(stacks->nodes);
	put(json, "\"stackTable\":{");
	COLUMN(json, "frame", count, put_number(json, stacks->nodes.items[i + 1].label - 1));
	COLUMN(json, "prefix", count, put_index(json, stacks->nodes.items[i + 1].parent, "null"));
	put_length(json, count);
}

static void put_frames(struct tables *tables)
{
	struct json *json = tables->json;
	const struct timeline *timeline = tables->timeline;
	const struct profile_frame *frames = timeline->profile.frames.items;
	const struct frame_row *rows = tables->frames + 1;
	size_t count = ROWS(timeline->profile.frames);
	put(json, "\"frameTable\":{");
	COLUMN(json, "func", count, put_number(json, frames[i + 1].function - 1));
	COLUMN(json, "category", count, put_number(json, category_of(frames[i + 1].flags)));
	COLUMN(json, "subcategory", count, put(json, "0"));
	COLUMN(json, "address", count, put_index(json, rows[i].address, "-1"));
	COLUMN(json, "inlineDepth", count,
	       put_number(json, timeline->frames.items[i + 1].inline_depth));
	COLUMN(json, "nativeSymbol", count, put_index(json, rows[i].symbol, "null"));
	COLUMN(json, "innerWindowID", count, put(json, "null"));
	COLUMN(json, "line", count,
	       rows[i].line ? put_number(json, rows[i].line) : put(json, "null"));
	COLUMN(json, "column", count, put(json, "null"));
	put_length(json, count);
}

static void put_functions(struct tables *tables)
{
	struct json *json = tables->json;
	const struct profile *profile = &tables->timeline->profile;
	const struct profile_function *functions = profile->functions.items;
	size_t count = ROWS(profile->functions);
	put(json, "\"funcTable\":{");
	COLUMN(json, "name", count, put_string_index(tables, functions[i + 1].name));
	COLUMN(json, "resource", count, put_index(json, functions[i + 1].module, "-1"));
	COLUMN(json, "isJS", count, put(json, "false"));
	COLUMN(json, "relevantForJS", count, put(json, "false"));
	COLUMN(json, "source", count, put_index(json, tables->function_sources[i + 1], "null"));
	COLUMN(json, "lineNumber", count, put(json, "null"));
	COLUMN(json, "columnNumber", count, put(json, "null"));
	put_length(json, count);

	count = ROWS(profile->modules);
	put(json, "\"resourceTable\":{");
	COLUMN(json, "lib", count, put_number(json, i));
	COLUMN(json, "name", count, put_string_index(tables, profile_module_name(profile, i + 1)));
	COLUMN(json, "host", count, put(json, "null"));
	COLUMN(json, "type", count, put(json, "1")); // a library
	put_length(json, count);
}

static void put_symbols_and_sources(struct tables *tables)
{
	struct json *json = tables->json;
	const struct symbol_row *symbols = tables->symbols.items;
	size_t count = tables->symbols.count;
	put(json, "\"nativeSymbols\":{");
	COLUMN(json, "libIndex", count, put_number(json, symbols[i].module - 1));
	COLUMN(json, "address", count, put_number(json, symbols[i].address));
	COLUMN(json, "name", count, put_number(json, symbols[i].name - 1));
	COLUMN(json, "functionSize", count, put_number(json, symbols[i].size));
	put_length(json, count);

	count = tables->sources.entries.count;
	put(json, "\"sources\":{");
	COLUMN(json, "uuid", count, put(json, "null"));
	COLUMN(json, "filename", count,
	       put_string_index(tables, intern_get(&tables->sources, i + 1)->bytes));
	put_length(json, count);
}

void firefox_put_tables(struct json *json, const struct timeline *timeline)
{
	const struct profile *profile = &timeline->profile;
	CLEANUP(tables_free)
	struct tables tables = {
		.json = json,
		.timeline = timeline,
		.frames = calloc(profile->frames.count + 1, sizeof(*tables.frames)),
		.function_sources = calloc(profile->functions.count + 1, sizeof(uint32_t)),
	};
	if (!tables.frames || !tables.function_sources) {
		json->out.failed = true;
		return;
	}
	number_in(&tables, &tables.strings, "[gap]");
	for (size_t i = 1; profile->keeps_lines && i < profile->frames.count; i++)
		tables.frames[i] = describe_frame(&tables, i);

	COLUMN(json, "libs", ROWS(profile->modules), put_lib(json, &profile->modules.items[i + 1]));
	put(json, "\n\"shared\":{");
	put_stacks(json, &timeline->stacks);
	put_frames(&tables);
	put_functions(&tables);
	put_symbols_and_sources(&tables);
	put(json, "\"stringArray\":[");
	vec_for_each(string, &tables.strings.entries) {
		put(json, string == tables.strings.entries.items ? "" : ",");
		escape_json(&json->out, string->bytes);
	}
	put(json, "]},\n");
}
