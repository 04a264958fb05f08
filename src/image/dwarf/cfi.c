#include "image/dwarf/cfi.h"

#include <dwarf.h>
#include <errno.h>
#include <setjmp.h>

#include "base/intern.h"
#include "base/lock.h"
#include "image/dwarf/jit_frames.h"
#include "image/state.h"

#define SPAN_BLOCK_BITS 9

/**
 * Addresses of .eh_frame that share a row. A span starts at the address that was asked about, since
 * libdw gives the wrong start for a row after DW_CFA_restore_state.
 */
struct row_span {
	uint64_t start, end;
	uint32_t row;  // its number in `rows`
	uint32_t next; // the span found before it in its block, plus 1
};

struct image_cfi {
	Dwarf_CFI *eh_frame;
	Dwarf *debug; // that has a .debug_frame
	Dwarf_CFI *debug_frame;
	bool debug_sought;
	bool is_go;
	VEC(struct jit_frames) jit_frames;
	struct table jit_frames_at; // by the offset of a jitdump's function: a number in those
	struct intern_set rows;
	VEC(struct row_span) spans;
	struct table last_span_in; // by block of link addresses: an index in `spans` plus 1
	struct table
		row_at; // for other offsets: the number in `rows` plus 1, so 1 if there is none
};

static void destroy_cfi(void *state)
{
	struct image_cfi *cfi = state;
	dwarf_cfi_end(cfi->eh_frame);
	dwarf_end(cfi->debug);
	vec_for_each(frames, &cfi->jit_frames)
		jit_frames_close(frames);
	vec_free(&cfi->jit_frames);
	table_free(&cfi->jit_frames_at);
	intern_free(&cfi->rows);
	vec_free(&cfi->spans);
	table_free(&cfi->last_span_in);
	table_free(&cfi->row_at);
	free(cfi);
}

static Dwarf *open_debug_frame(const struct elf_file *file)
{
	bool has_one =
		elf_has_section(file, ".debug_frame") || elf_has_section(file, ".zdebug_frame");
	return has_one ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

static bool allocated(const struct image *image, bool succeeded)
{
	return notices_allocated(image->set->notices, succeeded);
}

/** libdw has no public code for a lack of memory, but malloc() leaves one in errno. */
#define CALL_LIBDW(image, call)                                                                    \
	({                                                                                         \
		errno = 0;                                                                         \
		__auto_type result_ = (call);                                                      \
		allocated(image, errno != ENOMEM);                                                 \
		result_;                                                                           \
	})

static struct image_cfi *open_cfi(struct image *image)
{
	struct binary_slot *slot = binary_cfi_slot(image);
	if (slot->state)
		return slot->state;
	struct image_cfi *cfi = calloc(1, sizeof(*cfi));
	if (!allocated(image, cfi))
		return NULL;
	if (binary_elf(image)) {
		cfi->eh_frame = CALL_LIBDW(image, dwarf_getcfi_elf(image->file.elf));
		cfi->is_go = elf_has_section(&image->file, ".go.buildinfo");
	}
	slot->destroy = destroy_cfi;
	slot->state = cfi;
	return cfi;
}

// libdw's own handler for a lack of memory ends the program. Ours must not return either, and it
// gets no argument that could say where to go instead.
static _Thread_local jmp_buf *out_of_libdw;

__attribute__((noreturn)) static void leave_libdw(void)
{
	longjmp(*out_of_libdw, 1);
}

static Dwarf_CFI *get_debug_frame(Dwarf *dwarf)
{
	jmp_buf here;
	out_of_libdw = &here;
	dwarf_new_oom_handler(dwarf, leave_libdw);
	Dwarf_CFI *volatile found = NULL;
	if (!setjmp(here))
		found = dwarf_getcfi(dwarf);
	out_of_libdw = NULL;
	return found;
}

static Dwarf_CFI *debug_frame(struct image *image, struct image_cfi *cfi)
{
	if (cfi->debug_sought)
		return cfi->debug_frame;
	cfi->debug_sought = true;
	cfi->debug = CALL_LIBDW(image, open_debug_frame(&image->file));
	if (!cfi->debug && binary_debug_elf(image))
		cfi->debug = CALL_LIBDW(image, open_debug_frame(&image->debug));
	if (cfi->debug)
		cfi->debug_frame = CALL_LIBDW(image, get_debug_frame(cfi->debug));
	return cfi->debug_frame;
}

static struct cfi_rule register_rule(const struct abi *abi, uint64_t dwarf_number, int64_t offset)
{
	int base = abi_slot(abi, dwarf_number);
	if (base < 0)
		return (struct cfi_rule){ .kind = CFI_UNKNOWN_REGISTER };
	return cfi_in_register(base, offset);
}

static struct cfi_rule read_cfa(const struct abi *abi, Dwarf_Frame *frame)
{
	Dwarf_Op *operations;
	size_t count;
	if (dwarf_frame_cfa(frame, &operations, &count) || !count)
		return (struct cfi_rule){ .kind = CFI_UNDEFINED };
	// This one lives in the frame. Real expressions last as long as the CFI.
	if (count == 1 && operations->atom == DW_OP_bregx)
		return register_rule(abi, operations->number, operations->number2);
	return (struct cfi_rule){ operations, count, .kind = CFI_IS_EXPRESSION };
}

static struct cfi_rule read_rule(const struct abi *abi, Dwarf_Frame *frame, int column)
{
	Dwarf_Op simple[3], *operations;
	size_t count;
	if (dwarf_frame_register(frame, column, simple, &operations, &count))
		return (struct cfi_rule){ .kind = CFI_UNKNOWN_REGISTER };
	if (!count)
		return (struct cfi_rule){ .kind = operations ? CFI_UNDEFINED : CFI_UNCHANGED };
	bool is_value = operations[count - 1].atom == DW_OP_stack_value;
	count -= is_value;
	if (operations != simple)
		return (struct cfi_rule){ operations, count,
					  .kind = is_value ? CFI_IS_EXPRESSION
							   : CFI_AT_EXPRESSION };
	if (simple[0].atom == DW_OP_regx)
		return register_rule(abi, simple[0].number, 0);
	return (struct cfi_rule){ .kind = is_value ? CFI_IS_CFA : CFI_AT_CFA,
				  .offset = count > 1 ? simple[1].number : 0 };
}

static bool is_worth_keeping(const struct cfi_row *row, const struct cfi_rule *rule)
{
	// libdw calls a register undefined when nothing mentions it.
	if (rule->kind == CFI_UNCHANGED || rule->kind == CFI_UNDEFINED)
		return false;
	if (rule->slot != row->abi->sp || row->is_signal_frame)
		return true;
	// The CFA gives the stack pointer, except in code like longjmp. s390x also saves it.
	return rule->kind != CFI_IS_CFA && !row->abi->cfa_bias;
}

static bool keeps_frame_pointer(const struct cfi_row *row)
{
	const struct abi *abi = row->abi;
	const struct cfi_rule *cfa = &row->cfa, *ra = &row->return_address;
	bool from_sp = cfa->kind == CFI_IS_REGISTER && cfa->base == abi->sp;
	if (abi->chain == CHAIN_BACK_CHAIN)
		return !from_sp || cfa->offset;
	// Go links every frame that it makes, and its tables do not say so.
	if (row->is_go)
		return cfa->offset > (abi->has_link_register ? 0 : abi->word_size);

	const struct cfi_rule *fp = NULL;
	for (unsigned i = 0; i < row->rule_count; i++)
		if (row->rules[i].slot == abi->fp)
			fp = &row->rules[i];
	if (!fp || row->is_signal_frame)
		return false;
	if (fp->kind == CFI_AT_EXPRESSION) // a realigned stack, where it is saved at itself
		return true;
	bool is_pair = fp->kind == CFI_AT_CFA && ra->kind == CFI_AT_CFA &&
		       ra->offset - (int64_t)fp->offset == abi->word_size;
	if (abi->chain == CHAIN_FRAME_RECORD)
		return is_pair;
	return is_pair && cfa->kind == CFI_IS_REGISTER && cfa->base == abi->fp;
}

/** Its number in `rows`, or 0. */
static uint32_t read_row(struct image *image, struct image_cfi *cfi, Dwarf_CFI *table,
			 uint64_t link_vaddr, Dwarf_Addr *end)
{
	const struct abi *abi = image->arch->abi;
	AUTO_FREE Dwarf_Frame *frame = NULL;
	if (!table || dwarf_cfi_addrframe(table, link_vaddr, &frame))
		return 0;
	union cfi_row_room made;
	memset(&made, 0, sizeof(made));
	struct cfi_row *row = &made.row;
	int return_column = dwarf_frame_info(frame, NULL, end, &row->is_signal_frame);
	if (return_column < 0)
		return 0;
	row->abi = abi;
	row->is_go = cfi->is_go && table == cfi->debug_frame;
	row->needs_check = image_is_jit(image);
	row->cfa = read_cfa(abi, frame);
	row->return_address = read_rule(abi, frame, return_column);
	if (row->return_address.kind == CFI_UNCHANGED && return_column != abi->ra_column)
		row->return_address = register_rule(abi, return_column, 0);
	for (unsigned slot = 0; slot < abi->slot_count; slot++) {
		int column = slot == abi->ra ? abi->ra_column : (int)slot;
		struct cfi_rule rule = read_rule(abi, frame, column);
		rule.slot = slot;
		if (column != return_column && is_worth_keeping(row, &rule))
			row->rules[row->rule_count++] = rule;
	}
	row->keeps_frame_pointer = keeps_frame_pointer(row);
	return intern_bytes(&cfi->rows, row, cfi_row_size(row));
}

/** NULL if the function has no unwinding record. */
static Dwarf_CFI *jit_table(struct image *image, struct image_cfi *cfi,
			    const struct jit_function *function)
{
	uint32_t number = table_get(&cfi->jit_frames_at, function->offset, 0);
	if (number)
		return cfi->jit_frames.items[number - 1].cfi;
	if (!function->unwinding.eh_frame || !allocated(image, vec_reserve(&cfi->jit_frames, 1)))
		return NULL;
	struct jit_frames *frames = &cfi->jit_frames.items[cfi->jit_frames.count++];
	allocated(image, CALL_LIBDW(image, jit_frames_open(frames, &image->jitdump, function)) &&
				 table_set(&cfi->jit_frames_at, function->offset, 0,
					   cfi->jit_frames.count));
	return frames->cfi;
}

static uint32_t find_jit_row(struct image *image, struct image_cfi *cfi, uint64_t offset)
{
	const struct jit_function *functions = image->jitdump.functions.items;
	size_t count = count_up_to(functions, image->jitdump.functions.count, offset, offset);
	if (!count)
		return 0;
	const struct jit_function *function = &functions[count - 1];
	Dwarf_CFI *table = jit_table(image, cfi, function);
	return CALL_LIBDW(image, read_row(image, cfi, table, offset - function->offset, NULL));
}

static uint32_t find_elf_row(struct image *image, struct image_cfi *cfi, uint64_t link_vaddr)
{
	Dwarf_Addr end = 0;
	uint32_t number = CALL_LIBDW(image, read_row(image, cfi, cfi->eh_frame, link_vaddr, &end));
	uint64_t block = link_vaddr >> SPAN_BLOCK_BITS;
	struct row_span span = { link_vaddr, end, number, table_get(&cfi->last_span_in, block, 0) };
	if (number && vec_push(&cfi->spans, span))
		table_set(&cfi->last_span_in, block, 0, cfi->spans.count);
	if (number || !image->file.elf)
		return number;
	Dwarf_CFI *table = debug_frame(image, cfi);
	return CALL_LIBDW(image, read_row(image, cfi, table, link_vaddr, NULL));
}

/** 0 if no span holds the address. */
static uint32_t row_in_spans(const struct image_cfi *cfi, uint64_t link_vaddr)
{
	uint32_t number = table_get(&cfi->last_span_in, link_vaddr >> SPAN_BLOCK_BITS, 0);
	for (; number; number = cfi->spans.items[number - 1].next) {
		const struct row_span *span = &cfi->spans.items[number - 1];
		if (link_vaddr >= span->start && link_vaddr < span->end)
			return span->row;
	}
	return 0;
}

const struct cfi_row *image_cfi_row(struct image *image, uint64_t offset)
{
	const struct arch *arch = image_arch(image);
	uint64_t link_vaddr;
	if (!arch || !arch->abi || !binary_link_vaddr(image, offset, &link_vaddr))
		return NULL;
	BRIEF_LOCK_SCOPE(binary_lock(image));
	struct image_cfi *cfi = open_cfi(image);
	// After a failed allocation, libdw may be in no state to go on.
	if (!cfi || image->set->notices->is_out_of_memory)
		return NULL;
	uint32_t found = row_in_spans(cfi, link_vaddr);
	found = found ? found + 1 : table_get(&cfi->row_at, offset, 0);
	if (!found) {
		size_t spans = cfi->spans.count;
		found = 1 + (image_is_jit(image) ? find_jit_row(image, cfi, offset)
						 : find_elf_row(image, cfi, link_vaddr));
		if (cfi->spans.count == spans)
			table_set(&cfi->row_at, offset, 0, found);
	}
	return found > 1 ? (const struct cfi_row *)intern_get(&cfi->rows, found - 1)->bytes : NULL;
}
