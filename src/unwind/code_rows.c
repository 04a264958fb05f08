#include "unwind/code_rows.h"

#include "base/table.h"
#include "base/vec.h"
#include "unwind/traits.h"

#define INSTRUCTION_LIMIT 8192 // for one walk

// A position is an address on the stack, relative to something that the walk does not know. From
// the start of a function that is the CFA. Ahead to a return it is the first stack pointer, and
// around FP_ORIGIN the first frame pointer.
#define NOWHERE INT64_MIN
#define FP_ORIGIN (INT64_C(1) << 48)
#define NO_SLOT 0xff

/** One way through the code, and the frame as it is at the instruction that comes next. */
struct path {
	uint64_t offset;
	int64_t sp, fp;		      // positions
	int64_t home[SLOT_HIGH_LINK]; // by slot: where the caller's value has been saved
	uint32_t changed;    // a bit for each slot that no longer holds what it did at the start
	uint8_t return_slot; // x86: the register that the return address has been popped into
	bool is_switched;    // the stack pointer was set from something unknown
};

typedef VEC(struct path) path_list;

struct code_walk {
	const struct row_question *question;
	const struct function *function;
	const uint8_t *known_code; // of the whole function, if its image does not hold it
	bool is_ahead;		   // to a return; else from the start of the function
	bool is_out_of_memory;
	unsigned instructions;
	struct table seen; // the offsets at which paths have started
	/** Calls may never return, so the paths that go on after one are followed last. */
	path_list after_branches, after_calls;
};

static void free_walk(struct code_walk *walk)
{
	table_free(&walk->seen);
	vec_free(&walk->after_branches);
	vec_free(&walk->after_calls);
}

/** A perf map gives only the size of CPython's trampolines, but each size has one form. */
static const uint8_t *python_trampoline(const struct abi *abi, uint64_t size)
{
	// endbr64, which some builds leave out; then either sub, call, add or push, mov, call, pop.
	static const uint8_t plain[] =
		"\xf3\x0f\x1e\xfa\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3";
	static const uint8_t linked[] = "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xff\xd1\x5d\xc3";
	static const uint8_t arm64[] =
		"\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x60\x00\x3f\xd6"
		"\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"; // stp, mov, blr, ldp, ret
	if (abi == &abi_x86_64 && (size == 11 || size == 15))
		return plain + 15 - size;
	if (abi == &abi_x86_64 && (size == 8 || size == 12))
		return linked + 12 - size;
	return abi == &abi_arm64 && size == 20 ? arm64 : NULL;
}

static struct frame_effect decode_at(const struct code_walk *walk, uint64_t offset)
{
	const struct function *function = walk->function;
	size_t size = function->end - offset;
	const uint8_t *code = NULL;
	// In a jitdump, what lies around a function is not what lay around it in memory.
	if (!image_is_jit(function->image) || (offset >= function->start && offset < function->end))
		code = walk->known_code ? walk->known_code + (offset - function->start)
					: image_code(function->image, offset, &size);
	if (!code)
		return (struct frame_effect){ .flow = FLOW_STOP };
	const struct abi *abi = walk->question->abi;
	if (size < sizeof(uint64_t))
		return abi->frame_effect(code, size);
	uint64_t bytes = load_u64(code, false);
	struct recent_effect *recent =
		&walk->question->recent->slots[hash_to_slot((uint32_t)bytes, RECENT_EFFECT_BITS)];
	if (recent->abi == abi && !((recent->bytes ^ bytes) << (64 - 8 * recent->effect.length)))
		return recent->effect;
	struct frame_effect effect = abi->frame_effect(code, size);
	// What stops a walk may be invalid for bytes beyond the length that it is given.
	if (effect.flow != FLOW_STOP && effect.length <= sizeof(bytes))
		*recent = (struct recent_effect){ bytes, abi, effect };
	return effect;
}

static int64_t moved(int64_t position, int64_t distance)
{
	return position == NOWHERE ? NOWHERE : position + distance;
}

static bool has_changed(const struct path *path, unsigned slot)
{
	return path->changed >> slot & 1;
}

static void store_register(const struct abi *abi, struct path *path, unsigned slot, int64_t at)
{
	// V8 takes the return address off the stack, moves the arguments, and puts it back.
	if (slot == path->return_slot) {
		path->return_slot = NO_SLOT;
		path->sp = 0;
		path->fp = NOWHERE;
		path->changed = 0;
	} else if (slot != abi->sp && path->return_slot == NO_SLOT && !has_changed(path, slot) &&
		   path->home[slot] == NOWHERE) {
		path->home[slot] = at;
	}
}

static void load_register(const struct code_walk *walk, struct path *path, unsigned slot,
			  int64_t at, bool pops)
{
	const struct abi *abi = walk->question->abi;
	if (slot == abi->sp)
		return;
	if (slot == abi->fp)
		path->fp = NOWHERE;
	if (at != NOWHERE && at == path->home[slot]) {
		path->changed &= ~(1U << slot);
		path->home[slot] = NOWHERE;
		return;
	}
	path->changed |= 1U << slot;
	if (walk->is_ahead)
		path->home[slot] = at; // what is loaded last is the caller's
	else if (pops && !abi->has_link_register && at == -abi->word_size)
		path->return_slot = slot;
}

static void apply(const struct code_walk *walk, struct path *path,
		  const struct frame_effect *effect)
{
	const struct abi *abi = walk->question->abi;
	if (effect->sp_source) {
		path->sp = effect->sp_source == POINTER_OTHER ? path->fp : NOWHERE;
		path->is_switched = path->sp == NOWHERE;
	}
	for (int i = 0; i < effect->transfer_count; i++) {
		int64_t at = moved(path->sp, effect->transfer_offset + (int64_t)i * abi->word_size);
		if (effect->loads)
			load_register(walk, path, effect->transfer_slots[i], at,
				      effect->sp_change > 0);
		else
			store_register(abi, path, effect->transfer_slots[i], at);
	}
	if (effect->fp_source || effect->fp_change) {
		int64_t source = effect->fp_source == POINTER_OTHER ? path->sp : path->fp;
		path->fp = effect->fp_source == POINTER_UNKNOWN ? NOWHERE
								: moved(source, effect->fp_change);
		path->changed |= 1U << abi->fp;
	}
	path->sp = moved(path->sp, effect->sp_change);
	if (effect->flow == FLOW_CALL && abi->has_link_register)
		path->changed |= 1U << abi->ra;
	if (effect->flow == FLOW_CALL && (walk->question->traits & TRAIT_V8_BASELINE) &&
	    !walk->is_ahead && !has_changed(path, abi->fp) && !abi->has_link_register) {
		path->fp = path->home[abi->fp] = -2 * abi->word_size;
		path->changed |= 1U << abi->fp;
		path->sp = NOWHERE;
	}
}

static bool may_go_to(const struct code_walk *walk, uint64_t offset, bool after_call)
{
	bool is_inside = offset >= walk->function->start && offset < walk->function->end;
	// Ahead, a tail call leads to a return as well as any other way.
	if (is_inside || (walk->is_ahead && !after_call))
		return true;
	const struct function *reached = image_function(walk->function->image, offset);
	return reached && reached->parent == walk->function;
}

/** Leaves a way for later. */
static void add_path(struct code_walk *walk, const struct path *path, uint64_t offset,
		     bool after_call)
{
	if (!may_go_to(walk, offset, after_call) || table_get(&walk->seen, offset, 0))
		return;
	path_list *list = after_call ? &walk->after_calls : &walk->after_branches;
	if (vec_push(list, *path))
		vec_last(list)->offset = offset;
	else
		walk->is_out_of_memory = true;
}

/** False if a path has started there before. */
static bool mark_seen(struct code_walk *walk, uint64_t offset)
{
	if (table_get(&walk->seen, offset, 0))
		return false;
	walk->is_out_of_memory |= !table_set(&walk->seen, offset, 0, 1);
	return true;
}

/** Follows a path as far as it leads to new code. True if it reaches the goal. */
static bool follow(struct code_walk *walk, struct path *path)
{
	uint64_t goal = walk->question->place->offset;
	while (walk->instructions++ < INSTRUCTION_LIMIT) {
		if (!walk->is_ahead && path->offset == goal)
			return true;
		struct frame_effect effect = decode_at(walk, path->offset);
		if (walk->is_ahead && effect.flow == FLOW_RETURN)
			return path->sp != NOWHERE;
		apply(walk, path, &effect);
		uint64_t next = path->offset + effect.length;
		if (!walk->is_ahead && effect.flow == FLOW_CALL && next - 1 == goal)
			return true;
		uint64_t target = path->offset + effect.target;
		if (effect.flow == FLOW_BRANCH) {
			// First comes the way that ends nearer below the goal.
			bool is_nearer = !walk->is_ahead && goal - target < goal - next;
			add_path(walk, path, is_nearer ? next : target, false);
			next = is_nearer ? target : next;
		} else if (effect.flow == FLOW_JUMP) {
			next = target;
		} else if (effect.flow != FLOW_NEXT) {
			if (effect.flow == FLOW_CALL)
				add_path(walk, path, next, true);
			break;
		}
		if (effect.flow != FLOW_NEXT &&
		    !(may_go_to(walk, next, false) && mark_seen(walk, next)))
			break;
		path->offset = next;
	}
	return false;
}

/** Tries every path from the one given, and leaves there the first that reaches the goal. */
static enum row_answer search(const struct code_walk *start, struct path *path)
{
	CLEANUP(free_walk) struct code_walk walk = *start;
	for (unsigned slot = 0; slot < ARRAY_SIZE(path->home); slot++)
		path->home[slot] = NOWHERE;
	path->return_slot = NO_SLOT;
	for (size_t calls_taken = 0; walk.instructions < INSTRUCTION_LIMIT;) {
		if (mark_seen(&walk, path->offset) && follow(&walk, path))
			return ROW_FOUND;
		if (walk.is_out_of_memory)
			return ROW_NO_MEMORY;
		if (walk.after_branches.count)
			*path = walk.after_branches.items[--walk.after_branches.count];
		else if (calls_taken < walk.after_calls.count)
			*path = walk.after_calls.items[calls_taken++];
		else
			break;
	}
	return ROW_UNKNOWN;
}

static bool fits_a_rule(int64_t offset)
{
	return offset > INT32_MIN && offset < INT32_MAX;
}

/** The rule for a register, given the position of the CFA. */
static struct cfi_rule rule_for(const struct path *path, unsigned slot, int64_t cfa, bool is_ahead)
{
	int64_t home = path->home[slot];
	// Ahead, a home that was not loaded from is one that the register has yet to be stored in.
	if (home != NOWHERE && (has_changed(path, slot) || !is_ahead) && fits_a_rule(home - cfa))
		return cfi_saved_at(slot, home - cfa);
	return (struct cfi_rule){ .kind = has_changed(path, slot) ? CFI_UNKNOWN_REGISTER
								  : CFI_UNCHANGED,
				  .slot = slot };
}

static void add_rules(struct cfi_row *row, const struct path *path, int64_t cfa, bool is_ahead)
{
	const struct abi *abi = row->abi;
	row->return_address = abi->has_link_register ? rule_for(path, abi->ra, cfa, is_ahead)
						     : cfi_saved_at(abi->ra, -abi->word_size);
	for (unsigned slot = 0; slot < MIN(abi->slot_count, ARRAY_SIZE(path->home)); slot++) {
		struct cfi_rule rule = rule_for(path, slot, cfa, is_ahead);
		if (slot != abi->ra && rule.kind != CFI_UNCHANGED)
			row->rules[row->rule_count++] = rule;
	}
}

/** Whether `fp` is the position of the caller's frame pointer, with the return address next. */
static bool is_linked(const struct cfi_row *row, const struct path *path, int64_t fp, int64_t cfa)
{
	return fp != NOWHERE && fp == path->home[row->abi->fp] &&
	       row->return_address.kind == CFI_AT_CFA &&
	       cfa + row->return_address.offset == fp + row->abi->word_size;
}

static enum row_answer row_from_start(struct code_walk *walk, struct cfi_row *row)
{
	const struct abi *abi = row->abi;
	int64_t at_entry = abi->has_link_register ? 0 : -abi->word_size;
	struct path path = { .offset = walk->function->start, .sp = at_entry, .fp = NOWHERE };
	enum row_answer answer = walk->function->is_bounded ? search(walk, &path) : ROW_UNKNOWN;
	if (answer != ROW_FOUND)
		return answer;
	if (path.return_slot != NO_SLOT) {
		row->cfa = cfi_in_register(abi->sp, 0);
		row->return_address = cfi_in_register(path.return_slot, 0);
		return ROW_FOUND;
	}
	add_rules(row, &path, 0, false);
	row->keeps_frame_pointer = is_linked(row, &path, path.fp, 0);
	if (path.is_switched && (walk->question->traits & TRAIT_SWITCHES_STACK))
		row->cfa.kind = CFI_ON_OTHER_STACK;
	else if (fits_a_rule(path.fp) && (row->keeps_frame_pointer || path.sp == NOWHERE))
		row->cfa = cfi_in_register(abi->fp, -path.fp);
	else if (fits_a_rule(path.sp) && path.sp <= at_entry)
		row->cfa = cfi_in_register(abi->sp, -path.sp);
	else
		row->cfa.kind = CFI_UNKNOWN_REGISTER;
	return ROW_FOUND;
}

static enum row_answer row_from_return(struct code_walk *walk, struct cfi_row *row)
{
	const struct row_question *question = walk->question;
	const struct abi *abi = row->abi;
	struct path path = { .offset = question->place->offset + question->is_call,
			     .fp = FP_ORIGIN };
	// After a call that ends its function comes another function.
	if (question->is_call && path.offset == walk->function->end)
		return ROW_UNKNOWN;
	if (question->is_call && abi->has_link_register)
		path.changed = 1U << abi->ra;
	walk->is_ahead = true;
	enum row_answer answer = search(walk, &path);
	if (answer != ROW_FOUND)
		return answer;
	int64_t cfa = path.sp + (abi->has_link_register ? 0 : abi->word_size);
	bool is_from_fp = cfa > FP_ORIGIN / 2;
	int64_t offset = is_from_fp ? cfa - FP_ORIGIN : cfa;
	if (!fits_a_rule(offset) || offset < (abi->has_link_register ? 0 : abi->word_size))
		return ROW_UNKNOWN;
	row->cfa = cfi_in_register(is_from_fp ? abi->fp : abi->sp, offset);
	add_rules(row, &path, cfa, true);
	row->keeps_frame_pointer = is_linked(row, &path, FP_ORIGIN, cfa);
	return ROW_FOUND;
}

static struct cfi_row *clear_row(union cfi_row_room *room, const struct abi *abi)
{
	memset(room, 0, sizeof(*room));
	room->row.abi = abi;
	room->row.needs_check = true;
	return &room->row;
}

enum row_answer row_from_code(const struct row_question *question, union cfi_row_room *row)
{
	const struct abi *abi = question->abi;
	struct code_walk walk = { .question = question,
				  .function = place_function(question->place) };
	if (!abi->frame_effect || !walk.function)
		return ROW_UNKNOWN;
	if (!place_code(question->place, 0, 1)) {
		if (question->traits & TRAIT_PYTHON_TRAMPOLINE)
			walk.known_code =
				python_trampoline(abi, walk.function->end - walk.function->start);
		if (!walk.known_code)
			return ROW_UNKNOWN;
	}
	enum row_answer from_start = row_from_start(&walk, clear_row(row, abi));
	const struct cfi_row *found = &row->row;
	if (from_start == ROW_NO_MEMORY || found->keeps_frame_pointer ||
	    found->return_address.kind == CFI_IS_REGISTER || found->cfa.kind == CFI_ON_OTHER_STACK)
		return from_start;

	// In assembly a symbol may be only a label, where the frame has been made already.
	union cfi_row_room ahead;
	enum row_answer from_return = row_from_return(&walk, clear_row(&ahead, abi));
	if (from_return == ROW_FOUND)
		memcpy(row, &ahead, sizeof(ahead));
	return from_return == ROW_UNKNOWN ? from_start : from_return;
}
