#include "output/coverage/coverage.h"

#include <elf.h>

#include "code/x86.h"

struct adder {
	struct coverage *coverage;
	const struct image_counts *counts;
	struct x86_decoder *x86;
	uint16_t machine;
	const struct function *function; // that holds the last span
	size_t next; // the first instruction that ran and is not before that span
};

/** A jump to the first instruction from within is a loop, and no call. */
static uint64_t count_calls(const struct adder *self)
{
	const struct image_counts *counts = self->counts;
	const struct function *function = self->function;
	if (self->next == counts->instructions.count ||
	    counts->instructions.items[self->next].offset != function->start)
		return 0;
	uint64_t calls = counts->instructions.items[self->next].runs;
	for (size_t i = image_counts_branch_from(counts, function->start);
	     i < counts->branches.count && counts->branches.items[i].from < function->end; i++) {
		const struct branch_count *branch = &counts->branches.items[i];
		if (branch->kind != BRANCH_CALL && branch->to_image == counts->image &&
		    branch->to == function->start)
			calls -= MIN(calls, branch->times);
	}
	return calls;
}

static bool enter_function(struct adder *self, const struct line_span *span, uint32_t file)
{
	const struct function *function = self->function =
		image_function(self->counts->image, span->offset);
	if (!function)
		return false;
	self->next = image_counts_instruction_from(self->counts, span->offset);
	if (!file || !function->symbol || function->parent != function ||
	    function->start != span->offset)
		return true;
	return vec_push(
		&self->coverage->functions,
		(struct covered_function){ file, span->line, function->symbol, count_calls(self) });
}

static bool add_line(struct adder *self, uint32_t file, uint32_t line, uint64_t runs)
{
	struct coverage *coverage = self->coverage;
	uint32_t number = table_get(&coverage->line_numbers, line, file);
	if (!number &&
	    (!vec_push(&coverage->lines, (struct covered_line){ .file = file, .line = line }) ||
	     !table_set(&coverage->line_numbers, line, file, number = coverage->lines.count)))
		return false;
	struct covered_line *covered = &coverage->lines.items[number - 1];
	if (covered->function != self->function->parent)
		covered->runs_in_function = 0;
	covered->function = self->function->parent;
	if (runs > covered->runs_in_function) {
		covered->runs += runs - covered->runs_in_function;
		covered->runs_in_function = runs;
	}
	return true;
}

/** Of code that did not run. Its length is 0 if it cannot be read. */
static struct instruction decode(const struct adder *self, uint64_t offset)
{
	size_t size = 0;
	const uint8_t *bytes = image_code(self->counts->image, offset, &size);
	struct instruction decoded;
	bool is_read =
		bytes &&
		(self->machine == EM_AARCH64
			 ? a64_decode(bytes, size, &decoded)
			 : (self->machine == EM_X86_64 || self->machine == EM_386) &&
				   x86_decode(self->x86,
					      self->machine == EM_386 ? ISA_X86_32 : ISA_X86_64,
					      bytes, size, &decoded));
	return is_read ? decoded : (struct instruction){ 0 };
}

static bool add_span(struct adder *self, const struct line_span *span, uint32_t file)
{
	const struct image_counts *counts = self->counts;
	uint64_t runs = 0, end = span->offset + span->size;
	for (uint64_t offset = span->offset; offset < end;) {
		while (self->next < counts->instructions.count &&
		       counts->instructions.items[self->next].offset < offset)
			self->next++;
		struct instruction_count item = { .offset = end };
		if (self->next < counts->instructions.count)
			item = counts->instructions.items[self->next];
		if (item.offset != offset) {
			struct instruction decoded = decode(self, offset);
			uint64_t next = decoded.length ? MIN(offset + decoded.length, item.offset)
						       : item.offset;
			item = (struct instruction_count){ .kind = decoded.kind };
			offset = next;
		} else {
			offset += MAX(item.length, 1);
		}
		runs = MAX(runs, item.runs);
		if (item.kind == BRANCH_CONDITIONAL &&
		    !vec_push(&self->coverage->branches,
			      (struct covered_branch){ file, span->line, item.runs, item.taken,
						       self->coverage->branches.count }))
			return false;
	}
	return !span->size || add_line(self, file, span->line, runs);
}

bool coverage_add(struct coverage *coverage, const struct image_counts *counts,
		  const struct line_spans *spans, const uint32_t *files)
{
	const struct arch *arch = image_arch(counts->image);
	struct adder self = { coverage, counts, x86_decoder_create(),
			      .machine = arch ? arch->elf_machine : EM_NONE };
	bool fits = self.x86;
	for (size_t i = 0; fits && i < spans->all.count; i++) {
		const struct line_span *span = &spans->all.items[i];
		if (!i || span->offset >= self.function->end || span->offset < span[-1].offset)
			fits = enter_function(&self, span, files[span->file]);
		fits = fits && (!files[span->file] || add_span(&self, span, files[span->file]));
	}
	x86_decoder_destroy(self.x86);
	return fits;
}

void coverage_free(struct coverage *coverage)
{
	intern_free(&coverage->files);
	vec_free(&coverage->lines);
	vec_free(&coverage->functions);
	vec_free(&coverage->branches);
	table_free(&coverage->line_numbers);
}
