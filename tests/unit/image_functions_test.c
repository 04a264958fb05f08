// How an image is cut into functions, and what else is read from its ELF file.
#include <inttypes.h>
#include <stdio.h>

#include "base/pool.h"
#include "image/binary.h"
#include "image/symbols/demangle.h"
#include "image/symbols/symbols.h"
#include "image_fixture.h"

static const char shapes_source[] =
	".text\n"
	".macro function name, size\n"
	".type \\name, %function\n"
	"\\name: .cfi_startproc; .skip \\size; .cfi_endproc\n"
	".size \\name, \\size\n"
	".endm\n"
	".globl exported, _start, outer\n"
	"function exported, 16\n"
	".skip 16\n"
	"function hidden, 32\n"
	"_start: .skip 16\n"
	"function after_label, 16\n"
	".type outer, %function; .type inner, %function; .size outer, 48; .size inner, 8\n"
	"outer: .skip 8; loop: .skip 8; inner: .skip 32\n"
	"last_label: .skip 16\n"
	".section .other, \"ax\"; .skip 16\n"
	".data; datum: .skip 16\n";

static struct image *build_shapes(struct image_fixture *fixture)
{
	write_text("shapes.s", shapes_source);
	shell("cc -shared -nostdlib -Wl,--build-id,-e,_start shapes.s -o shapes && strip shapes -o "
	      "stripped");
	return fixture_add_file(fixture, "shapes");
}

static void a_label_reaches_to_the_next_symbol_within_its_section(void **state)
{
	struct image *image = build_shapes(*state);
	uint64_t start = offset_of(image, "shapes", "_start"),
		 last = offset_of(image, "shapes", "last_label");
	assert_string_equal(name_at(image, start + 15), "_start");
	assert_string_equal(name_at(image, start + 16), "after_label");
	assert_string_equal(name_at(image, last + 15), "last_label");
	assert_null(image_function(image, last + 16)->symbol);
	assert_null(image_function(image, offset_of(image, "shapes", "datum"))->symbol);
	assert_true(image_is_entry_point(image, start));
	assert_false(image_is_entry_point(image, last));
}

static void a_function_goes_on_past_what_is_nested_in_it(void **state)
{
	struct image *image = build_shapes(*state);
	uint64_t outer = offset_of(image, "shapes", "outer");
	assert_string_equal(name_at(image, outer + 8), "loop");
	assert_string_equal(name_at(image, outer + 16), "inner");
	const struct function *rest = image_function(image, outer + 24);
	assert_ptr_equal(rest->parent, image_function(image, outer));
	assert_false(rest->is_bounded);
}

static void stripped_code_is_grouped_by_its_fdes(void **state)
{
	build_shapes(*state);
	struct image *image = fixture_add_file(*state, "stripped");
	uint64_t hidden = offset_of(image, "shapes", "hidden");
	const struct function *function = image_function(image, hidden + 31);
	assert_true(function->is_bounded && function->start == hidden &&
		    function->end == hidden + 32);
	char name[64];
	snprintf(name, sizeof(name), "[stripped+0x%" PRIx64 "]", hidden);
	assert_string_equal(function_name(function, true), name);
	assert_false(image_function(image, hidden - 1)->is_bounded);
	assert_string_equal(name_at(image, hidden - 17), "exported");
	// An exported label does not swallow the unnamed function after it.
	assert_null(image_function(image, offset_of(image, "shapes", "after_label"))->symbol);
}

static void symbols_come_from_a_debug_link_or_a_mini_debug_section(void **state)
{
	write_text("shapes.s", shapes_source);
	shell("cc -shared -nostdlib -Wl,--build-id=none shapes.s -o shapes && mkdir .debug && "
	      "objcopy --only-keep-debug shapes .debug/names && "
	      "objcopy -S --add-gnu-debuglink=.debug/names shapes linked && "
	      "gzip <.debug/names >packed && objcopy -S --add-section .gnu_debugdata=packed shapes "
	      "mini");
	struct image *linked = fixture_add_file(*state, "linked");
	uint64_t hidden = offset_of(linked, "shapes", "hidden");
	assert_string_equal(name_at(linked, hidden), "hidden");
	assert_string_equal(name_at(fixture_add_file(*state, "mini"), hidden), "hidden");

	shell("echo >>.debug/names"); // now its checksum is wrong
	fixture_reopen(*state);
	assert_null(image_function(fixture_add_file(*state, "linked"), hidden)->symbol);
}

static void a_cold_part_belongs_to_the_function_of_its_own_file(void **state)
{
	// The objects only mark places for the test.
	write_text("unit.s",
		   ".file \"unitN.c\"; .text; .type hotN, %object; .type coldN, %object\n"
		   ".size work, 16; work: hotN: .skip 16\n"
		   ".section .text.unlikely; .size work.cold, 8; work.cold: coldN: .skip 8\n");
	shell("sed s/N/1/g unit.s >1.s && sed s/N/2/g unit.s >2.s && cc -shared -nostdlib 1.s 2.s "
	      "-o both");
	struct image *image = fixture_add_file(*state, "both");
	assert_ptr_equal(image_function(image, offset_of(image, "both", "cold1"))->parent,
			 image_function(image, offset_of(image, "both", "hot1")));
	assert_ptr_equal(image_function(image, offset_of(image, "both", "cold2"))->parent,
			 image_function(image, offset_of(image, "both", "hot2")));
}

static void names_are_demangled_without_parameters(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_ZNSo5flushEv@@GLIBCXX_3.4", "std::ostream::flush" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_ZN3app8caf$ue9$17h0123456789abcdefE", "app::café" },
		{ "_ZN41_$LT$app..$u6587$$u20$as$u20$app..Run$GT$3run17h0123456789abcdefE",
		  "<app::文 as app::Run>::run" },
		{ "camlWork__$2b$7c_270", "Work.+|_270" },
		{ "camlStdlib__List.map_301", "Stdlib.List.map_301" },
		{ "caml_call_gc", "caml_call_gc" },
		{ "camlCase", "camlCase" },
		{ "_D4work4Grid4spinMFlZv", "work.Grid.spin" },
		{ "_D4work4Grid4sizeMxFPFiZvZi", "work.Grid.size" },
		{ "_D4work__T5twiceTiZQjFiZi", "work.twice!(int).twice" },
		{ "_Dmain", "D main" },
		{ "_DYNAMIC", "_DYNAMIC" },
		{ "main", "main" },
		{ "_Z9short", "_Z9short" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(buffer_free) struct buffer name = { 0 };
		demangle_symbol(&name, cases[i][0]);
		assert_string_equal(buffer_string(&name), cases[i][1]);
	}
}

static void a_long_name_is_demangled_and_a_boundless_one_is_left(UNUSED void **state)
{
	CLEANUP(buffer_free) struct buffer symbol = { 0 }, expected = { 0 }, name = { 0 };
	buffer_add_string(&symbol, "_Z4spinI");
	for (int i = 100; i < 600; i++) {
		buffer_printf(&symbol, "21a_policy_numbered_%d", i);
		buffer_printf(&expected, "%sa_policy_numbered_%d", i == 100 ? "spin<" : ", ", i);
	}
	buffer_add_string(&symbol, "Evv");
	buffer_add_char(&expected, '>');
	demangle_symbol(&name, buffer_string(&symbol));
	assert_string_equal(buffer_string(&name), buffer_string(&expected));

	// Each argument is a pair of the one before it.
	symbol.size = name.size = 0;
	buffer_add_string(&symbol, "_Z1fI1PIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		buffer_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_add_string(&symbol, "Evv");
	demangle_symbol(&name, buffer_string(&symbol));
	assert_string_equal(buffer_string(&name), buffer_string(&symbol));

	symbol.size = name.size = 0;
	buffer_add_string(&symbol, "_Z1fI");
	buffer_add_repeated(&symbol, 'P', 65000);
	buffer_add_string(&symbol, "iEvv");
	demangle_symbol(&name, buffer_string(&symbol));
	assert_string_equal(buffer_string(&name), buffer_string(&symbol));
}

static void check_landing_pads(struct image_fixture *fixture, const char *compiler)
{
	write_text(
		"pads.c",
		"void work(int), undo(int *);\n"
		"void nested(void) { work(0); int a __attribute__((cleanup(undo))) = 1; work(1);\n"
		"  { int b __attribute__((cleanup(undo))) = 2; work(2); } work(3); }\n"
		"void plain(void) { work(4); work(5); }\n");
	shell("%s -O2 -fPIC -fexceptions -S pads.c && %s -shared -nostdlib -Wa,-L "
	      "-Wl,--discard-none pads.s -o pads && "
	      "awk -F '[ \\t-]+' '$2 == \".uleb128\" { if ($3 ~ /LEHB/) n = 3; if (n-- > 0) print "
	      "$3 }' pads.s >sites",
	      compiler, compiler);
	struct image *image = fixture_add_file(fixture, "pads");
	FILE *sites = fopen("sites", "r");
	char first[32], end[32], label[32];
	size_t pads = 0;
	uint64_t pad;
	while (fscanf(sites, "%31s %31s %31s", first, end, label) == 3) {
		bool has_pad = strcmp(label, "0") != 0;
		uint64_t inside[] = { offset_of(image, "pads", first),
				      offset_of(image, "pads", end) - 1 };
		for (size_t i = 0; i < ARRAY_SIZE(inside); i++) {
			assert_int_equal(image_landing_pad(image, inside[i], &pad), has_pad);
			if (has_pad)
				assert_int_equal(pad, offset_of(image, "pads", label));
		}
		pads += has_pad;
	}
	fclose(sites);
	assert_true(pads >= 2);
	assert_false(image_landing_pad(image, offset_of(image, "pads", "plain") + 8, &pad));
}

static void landing_pads_are_those_that_the_compiler_listed(void **state)
{
	check_landing_pads(*state, "gcc");
}

static void landing_pads_on_arm64(void **state)
{
	if (system("command -v aarch64-linux-gnu-gcc >/dev/null"))
		skip();
	check_landing_pads(*state, "aarch64-linux-gnu-gcc");
}

static void sorting_is_stable(UNUSED void **state)
{
	uint64_t seed = 1;
	for (unsigned round = 0; round < 200; round++) {
		struct {
			uint64_t start, place;
		} items[300];
		size_t count = random_below(&seed, ARRAY_SIZE(items));
		uint64_t mask = random_below(&seed, UINT64_MAX) & UINT64_MAX >> round % 64;
		for (size_t i = 0; i < count; i++) {
			items[i].start = random_below(&seed, UINT64_MAX) & mask;
			items[i].place = i;
		}
		assert_true(sort_by_start(items, count, sizeof(items[0])));
		for (size_t i = 1; i < count; i++)
			assert_true(items[i - 1].start < items[i].start ||
				    (items[i - 1].start == items[i].start &&
				     items[i - 1].place < items[i].place));
	}
}

/** Asks everything of each function, and checks that they leave no gap. Returns their number. */
static size_t walk(struct image *image)
{
	size_t count = 0;
	for (uint64_t offset = 0; offset != UINT64_MAX; count++) {
		const struct function *function = image_function(image, offset);
		if (function->start != offset || function->end <= offset ||
		    !*function_name(function->parent, true) ||
		    image_function(image, function->end - 1) != function)
			return 0;
		const struct source_frame *frames;
		uint64_t pad;
		image_source(image, offset, true, &frames);
		image_landing_pad(image, offset + 20, &pad);
		offset = function->end;
	}
	return count;
}

static void build_program(void)
{
	write_text("program.c",
		   "#include <stdio.h>\nstatic void done(int *n) { printf(\"%d\", *n); }\n"
		   "int main(int n) { int m __attribute__((cleanup(done))) = n; puts(\"\"); }\n");
	shell("cc -w -O2 -g -fexceptions -Wl,-z,max-page-size=4096 program.c -o program");
}

static struct unspool_error *walk_step(void *image, UNUSED size_t item, UNUSED unsigned worker)
{
	return walk(image) > 5 ? NULL : error_format("too few functions");
}

static void threads_may_load_one_image_together(void **state)
{
	build_program();
	for (unsigned round = 0; round < 20; round++) {
		fixture_reopen(*state);
		assert_ok(
			pool_for_each(4, 4, walk_step, NULL, fixture_add_file(*state, "program")));
	}
}

static void a_damaged_binary_is_still_tiled(void **state)
{
	build_program();
	static uint8_t whole[128 << 10], bytes[sizeof(whole)];
	FILE *file = fopen("program", "r");
	size_t size = fread(whole, 1, sizeof(whole), file);
	fclose(file);
	uint64_t seed = 2;
	for (unsigned round = 0; round < 1000; round++) {
		memcpy(bytes, whole, size);
		for (unsigned changes = 0; changes < 12;) {
			size_t at = random_below(&seed, size);
			if (whole[at] || (at && whole[at - 1])) { // not in the padding
				bytes[at] = random_below(&seed, 255) + 1;
				changes++;
			}
		}
		file = fopen("damaged", "w");
		fwrite(bytes, 1, round % 10 ? size : random_below(&seed, size), file);
		fclose(file);
		fixture_reopen(*state);
		assert_true(walk(fixture_add_file(*state, "damaged")));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		image_test(a_label_reaches_to_the_next_symbol_within_its_section),
		image_test(a_function_goes_on_past_what_is_nested_in_it),
		image_test(stripped_code_is_grouped_by_its_fdes),
		image_test(symbols_come_from_a_debug_link_or_a_mini_debug_section),
		image_test(a_cold_part_belongs_to_the_function_of_its_own_file),
		cmocka_unit_test(names_are_demangled_without_parameters),
		cmocka_unit_test(a_long_name_is_demangled_and_a_boundless_one_is_left),
		image_test(landing_pads_are_those_that_the_compiler_listed),
		image_test(landing_pads_on_arm64),
		cmocka_unit_test(sorting_is_stable),
		image_test(threads_may_load_one_image_together),
		image_test(a_damaged_binary_is_still_tiled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
