// Each program is the kernel's struct bpf_prog_info, followed by the arrays that it points to. The
// pointers are stored as offsets among those arrays.
#include "perfdata/bpf.h"

#include <linux/bpf.h>
#include <stdio.h>

#include "base/cursor.h"

// The bits that say which arrays were stored.
enum {
	HAS_CODE = 1 << 0,
	HAS_ADDRESSES = 1 << 3,
	HAS_SIZES = 1 << 4,
	HAS_TAGS = 1 << 8,
};

struct program {
	uint64_t stored;
	struct cursor info, arrays;
};

/** An array that is missing, or that does not fit, is empty. */
static struct cursor find_array(const struct program *program, uint64_t bit, size_t pointer_at,
				size_t count_at, size_t item_size)
{
	struct cursor pointer = program->info, count = program->info, arrays = program->arrays;
	cursor_take(&pointer, pointer_at);
	cursor_take(&count, count_at);
	cursor_take(&arrays, cursor_u64(&pointer));
	struct cursor array = cursor_part(&arrays, (uint64_t)cursor_u32(&count) * item_size);
	if (!(program->stored & bit) || pointer.overrun || count.overrun || arrays.overrun)
		array.end = array.at;
	return array;
}

#define FIND_ARRAY(program, bit, pointer, count, item_size)                                        \
	find_array(program, bit, offsetof(struct bpf_prog_info, pointer),                          \
		   offsetof(struct bpf_prog_info, count), item_size)

static bool add_functions(const struct program *program, struct bpf_functions *functions)
{
	struct cursor code = FIND_ARRAY(program, HAS_CODE, jited_prog_insns, jited_prog_len, 1);
	struct cursor addresses =
		FIND_ARRAY(program, HAS_ADDRESSES, jited_ksyms, nr_jited_ksyms, 8);
	struct cursor sizes =
		FIND_ARRAY(program, HAS_SIZES, jited_func_lens, nr_jited_func_lens, 4);
	struct cursor tags = FIND_ARRAY(program, HAS_TAGS, prog_tags, nr_prog_tags, BPF_TAG_SIZE);
	while (cursor_left(&addresses) && cursor_left(&sizes)) {
		struct bpf_function function = { .start = cursor_u64(&addresses) };
		function.size = cursor_u32(&sizes);
		function.code = cursor_take(&code, function.size);
		function.tag = cursor_left(&tags) ? cursor_take(&tags, BPF_TAG_SIZE) : NULL;
		if (code.overrun)
			break;
		if (!vec_push(&functions->all, function))
			return false;
	}
	return true;
}

static int compare_functions(const void *left, const void *right)
{
	const struct bpf_function *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->code, b->code);
}

bool bpf_read_functions(const struct recording *recording, struct bpf_functions *functions)
{
	struct feature feature = recording->features[FEATURE_BPF_PROGRAMS];
	if (!feature.size)
		return true;
	struct cursor in = cursor_over(feature.bytes, feature.size, recording->big_endian);
	for (uint32_t count = cursor_u32(&in); count && !in.overrun; count--) {
		uint32_t info_size = cursor_u32(&in), arrays_size = cursor_u32(&in);
		struct program program = { .stored = cursor_u64(&in) };
		program.info = cursor_part(&in, info_size);
		program.arrays = cursor_part(&in, arrays_size);
		if (!in.overrun && !add_functions(&program, functions))
			return false;
	}
	vec_sort(&functions->all, compare_functions);
	return true;
}

/** Programs that follow each other at one address differ in their tags. */
static bool has_name(const struct bpf_function *function, const char *name)
{
	char prefix[32] = "bpf_prog_";
	if (function->tag)
		snprintf(prefix, sizeof(prefix), "bpf_prog_%016llx",
			 (unsigned long long)load_u64(function->tag, true));
	return starts_with(name, prefix);
}

const uint8_t *bpf_find_code(const struct bpf_functions *functions, const char *name,
			     uint64_t start, uint64_t size)
{
	const struct bpf_function *all = functions->all.items;
	for (size_t i = count_up_to(all, functions->all.count, start, start);
	     i-- > 0 && all[i].start == start;)
		if (all[i].size == size && has_name(&all[i], name))
			return all[i].code;
	return NULL;
}
