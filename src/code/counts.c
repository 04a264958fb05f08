#include "code/counts.h"

#include <elf.h>

#include "code/x86.h"

/** A key of a counter, with what it is sorted by. */
struct entry {
	uint64_t offset;
	uint32_t image;
	uint32_t index; // in the counter
	const void *key;
};

struct maker {
	struct code_counts *counts;
	const struct counter *counter;
	const struct machine *machine;
	struct x86_decoder *x86;
	VEC(struct entry) entries;
};

size_t image_counts_instruction_from(const struct image_counts *counts, uint64_t offset)
{
	const struct instruction_count *items = counts->instructions.items;
	return offset ? count_up_to(items, counts->instructions.count, offset, offset - 1) : 0;
}

size_t image_counts_branch_from(const struct image_counts *counts, uint64_t offset)
{
	const struct branch_count *items = counts->branches.items;
	return offset ? count_up_to(items, counts->branches.count, from, offset - 1) : 0;
}

static int compare_image(const void *image, const void *counts)
{
	return COMPARE(image_index(image),
		       image_index(((const struct image_counts *)counts)->image));
}

const struct image_counts *code_counts_of(const struct code_counts *counts,
					  const struct image *image)
{
	return counts->images.count ? bsearch(image, counts->images.items, counts->images.count,
					      sizeof(*counts->images.items), compare_image)
				    : NULL;
}

static int compare_places(const struct entry *a, const struct entry *b)
{
	return COMPARE(a->image, b->image) ?: COMPARE(a->offset, b->offset);
}

static int compare_stretches(const void *a, const void *b)
{
	const struct counted_stretch *x = ((const struct entry *)a)->key;
	const struct counted_stretch *y = ((const struct entry *)b)->key;
	return compare_places(a, b)
		       ?: COMPARE(x->version.text_pokes, y->version.text_pokes)
		       ?: COMPARE(x->version.isa, y->version.isa);
}

static int64_t target_image(const struct counted_branch *branch)
{
	return branch->to_image ? (int64_t)image_index(branch->to_image) : -1;
}

static int compare_branches(const void *a, const void *b)
{
	const struct counted_branch *x = ((const struct entry *)a)->key;
	const struct counted_branch *y = ((const struct entry *)b)->key;
	return compare_places(a, b)
		       ?: COMPARE(target_image(x), target_image(y))
		       ?: COMPARE(x->to, y->to) ?: COMPARE(x->kind, y->kind);
}

/** Lists the instruction at index `at`, unless that is where it is already. */
static bool list_instruction(struct image_counts *counts, size_t at, uint64_t offset)
{
	size_t later = counts->instructions.count - at;
	if (later && counts->instructions.items[at].offset == offset)
		return true;
	if (!vec_reserve(&counts->instructions, 1))
		return false;
	struct instruction_count *item = &counts->instructions.items[at];
	if (later)
		memmove(item + 1, item, later * sizeof(*item));
	*item = (struct instruction_count){ .offset = offset };
	counts->instructions.count++;
	return true;
}

/** Text pokes may have put several instructions at one place. A branch then stands for them. */
static void describe(struct instruction_count *item, const struct instruction *decoded,
		     enum isa isa)
{
	if (item->runs && decoded->kind <= item->kind)
		return;
	item->length = decoded->length;
	item->kind = decoded->kind;
	item->isa = isa;
	item->is_indirect = decoded->flags & BRANCH_INDIRECT;
}

/** `at` is the index of the first instruction that is not before the stretch. */
static bool add_stretch(struct maker *maker, struct image_counts *counts, size_t at,
			const struct counted_stretch *stretch, uint64_t times)
{
	const struct code_version *version = &stretch->version;
	const struct arch *arch = image_arch(version->image);
	// Only OpenCSD reads 32-bit Arm code, and it ends a stretch at each short instruction.
	bool is_opaque = version->isa == ISA_A64 && arch && arch->elf_machine != EM_AARCH64;
	struct text text;
	text.size = 0;
	uint64_t text_vaddr = stretch->vaddr, vaddr = stretch->vaddr;
	for (uint64_t left = stretch->instructions; left; left--) {
		struct instruction decoded = { .length = 4 };
		if (!is_opaque && !text_decode(&text, maker->x86, vaddr - text_vaddr, &decoded) &&
		    !(text_read(&text, maker->machine, version, text_vaddr = vaddr) &&
		      text_decode(&text, maker->x86, 0, &decoded)))
			return true;
		uint64_t offset = vaddr - version->bias;
		while (at < counts->instructions.count &&
		       counts->instructions.items[at].offset < offset)
			at++;
		if (!list_instruction(counts, at, offset))
			return false;
		describe(&counts->instructions.items[at], &decoded, version->isa);
		counts->instructions.items[at].runs += times;
		vaddr += decoded.length;
	}
	return true;
}

static bool add_stretches(struct maker *maker)
{
	const struct key_counts *stretches = &maker->counter->stretches;
	for (uint32_t i = 0; i < stretches->times.count; i++) {
		const struct counted_stretch *key =
			(const void *)intern_get(&stretches->keys, i + 1)->bytes;
		struct entry entry = { key->vaddr - key->version.bias,
				       image_index(key->version.image), i, key };
		if (!vec_push(&maker->entries, entry))
			return false;
	}
	vec_sort(&maker->entries, compare_stretches);
	size_t at = 0;
	vec_for_each(entry, &maker->entries) {
		const struct counted_stretch *key = entry->key;
		if (entry == maker->entries.items || entry[-1].image != entry->image) {
			at = 0;
			if (!vec_push(&maker->counts->images,
				      (struct image_counts){ .image = key->version.image }))
				return false;
		}
		struct image_counts *counts = vec_last(&maker->counts->images);
		while (at < counts->instructions.count &&
		       counts->instructions.items[at].offset < entry->offset)
			at++;
		if (!add_stretch(maker, counts, at, key, stretches->times.items[entry->index]))
			return false;
	}
	return true;
}

static bool add_branches(struct maker *maker)
{
	const struct key_counts *branches = &maker->counter->branches;
	maker->entries.count = 0;
	for (uint32_t i = 0; i < branches->times.count; i++) {
		const struct counted_branch *key =
			(const void *)intern_get(&branches->keys, i + 1)->bytes;
		if (!vec_push(&maker->entries,
			      (struct entry){ key->from, image_index(key->image), i, key }))
			return false;
	}
	vec_sort(&maker->entries, compare_branches);
	// Each branch ends a stretch, so its image is listed.
	struct image_counts *counts = maker->counts->images.items;
	vec_for_each(entry, &maker->entries) {
		const struct counted_branch *key = entry->key;
		uint64_t times = branches->times.items[entry->index];
		while (counts->image != key->image)
			counts++;
		if (!vec_push(&counts->branches,
			      (struct branch_count){ key->from, key->to_image, key->to, times,
						     key->kind }))
			return false;
	}
	return true;
}

static void sum_up_taken(struct image_counts *counts)
{
	size_t at = 0;
	vec_for_each(instruction, &counts->instructions) {
		for (; at < counts->branches.count; at++) {
			const struct branch_count *branch = &counts->branches.items[at];
			if (branch->from > instruction->offset)
				break;
			instruction->taken +=
				branch->from == instruction->offset ? branch->times : 0;
		}
	}
}

bool code_counts_make(struct code_counts *counts, const struct counter *counter,
		      const struct machine *machine)
{
	struct maker maker = { counts, counter, machine, .x86 = x86_decoder_create() };
	bool fits = maker.x86 && !counter->failed && add_stretches(&maker) && add_branches(&maker);
	vec_for_each(image, &counts->images)
		sum_up_taken(image);
	x86_decoder_destroy(maker.x86);
	vec_free(&maker.entries);
	return fits;
}

void code_counts_free(struct code_counts *counts)
{
	vec_for_each(image, &counts->images) {
		vec_free(&image->instructions);
		vec_free(&image->branches);
	}
	vec_free(&counts->images);
}
