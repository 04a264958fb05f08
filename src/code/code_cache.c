#include "code/code_cache.h"

#include "code/runtimes.h"
#include "code/switches.h"
#include "code/x86.h"

enum {
	BLOCK_COUNT_LIMIT = 1 << 19,
	BLOCK_SIZE_LIMIT = 1024,
	LONGEST_INSTRUCTION = 15,
	REGION_SIZE = 256,
};

/** The bytes at an address, as they were when they ran. */
struct text {
	const uint8_t *bytes;
	size_t size;
	uint8_t patched[BLOCK_SIZE_LIMIT + LONGEST_INSTRUCTION];
};

struct code_cache *code_cache_create(const struct machine *machine)
{
	struct code_cache *cache = calloc(1, sizeof(*cache));
	if (!cache)
		return NULL;
	cache->machine = machine;
	cache->x86 = x86_decoder_create();
	if (!cache->x86)
		code_cache_destroy(take(cache));
	return cache;
}

void code_cache_destroy(struct code_cache *cache)
{
	if (!cache)
		return;
	x86_decoder_destroy(cache->x86);
	arena_free(&cache->arena);
	vec_free(&cache->blocks);
	table_free(&cache->by_region);
	intern_free(&cache->versions);
	free(cache);
}

void code_cache_trim(struct code_cache *cache)
{
	if (cache->blocks.count < BLOCK_COUNT_LIMIT)
		return;
	arena_free(&cache->arena);
	table_free(&cache->by_region);
	cache->blocks.count = 0;
	memset(cache->recent, 0, sizeof(cache->recent));
	cache->generation++;
}

static uint32_t number_version(struct code_cache *cache, uint64_t what, uint64_t of, uint32_t pokes)
{
	uint64_t key[] = { what, of, (uint64_t)pokes << 8 | cache->isa };
	uint32_t number = intern_bytes(&cache->versions, key, sizeof(key));
	cache->failed |= !number;
	return number;
}

void code_cache_view(struct code_cache *cache, const struct context *context, enum isa isa)
{
	if (cache->view && isa == cache->isa && context->user == cache->context.user &&
	    context->kernel == cache->context.kernel &&
	    context->text_pokes == cache->context.text_pokes)
		return;
	cache->context = *context;
	cache->isa = isa;
	cache->view = number_version(cache, (uintptr_t)context->user, (uintptr_t)context->kernel,
				     context->text_pokes);
	cache->mapping = NULL;
}

/** Sets cache->mapping and cache->mapping_version. */
static bool find_mapping(struct code_cache *cache, uint64_t vaddr)
{
	const struct mapping *mapping = cache->mapping;
	if (mapping && vaddr - mapping->start < mapping->end - mapping->start)
		return true;
	mapping = context_find(&cache->context, vaddr);
	if (!mapping)
		return false;
	cache->mapping = mapping;
	cache->mapping_version = number_version(cache, mapping->placement, UINT64_MAX,
						mapping->is_kernel ? cache->context.text_pokes : 0);
	return true;
}

static bool read_text(struct code_cache *cache, uint64_t vaddr, struct text *text)
{
	if (!find_mapping(cache, vaddr))
		return false;
	const struct mapping *mapping = cache->mapping;
	text->bytes = image_code(mapping->image, mapping_offset(mapping, vaddr), &text->size);
	if (!text->bytes)
		return false;
	text->size = MIN(text->size, sizeof(text->patched));
	if (mapping->is_kernel && cache->context.text_pokes) {
		text->bytes = memcpy(text->patched, text->bytes, text->size);
		machine_patch_text(cache->machine, cache->context.text_pokes, vaddr, text->patched,
				   text->size);
	}
	return true;
}

static bool decode(struct code_cache *cache, const struct text *text, size_t at,
		   struct instruction *instruction)
{
	if (at >= text->size)
		return false;
	if (cache->isa == ISA_A64)
		return a64_decode(text->bytes + at, text->size - at, instruction);
	return x86_decode(cache->x86, cache->isa, text->bytes + at, text->size - at, instruction);
}

static uint16_t flags_by_name(const char *symbol, bool is_kernel)
{
	if (is_kernel)
		return strcmp(symbol, "__switch_to") ? 0 : BRANCH_TO_SWITCH;
	symbol += strspn(symbol, "_");
	bool saves_context = !strcmp(symbol, "setjmp") || !strcmp(symbol, "sigsetjmp") ||
			     !strcmp(symbol, "getcontext");
	return saves_context ? BRANCH_TO_SETJMP : 0;
}

/**
 * arm64's swapcontext() resumes a context at a thunk of its own. Where it calls setcontext(), its
 * frame shows which stack that is. From glibc 2.41 on it jumps, and only the thunk's return does.
 */
static bool thunk_ends_switch(const struct function *function)
{
	struct routine routine = { .isa = ISA_A64 };
	routine.code = image_code(function->image, function->start, &routine.size);
	routine.size =
		MIN(MIN(routine.size, function->end - function->start), SWITCH_ROUTINE_SIZE_LIMIT);
	return routine.code && !routine_makes_calls(&routine);
}

static uint16_t entry_flags(struct code_cache *cache, const struct function *function,
			    uint64_t offset, const struct text *text)
{
	bool is_kernel = cache->mapping->is_kernel;
	uint16_t flags = cache->isa == ISA_A64 ? a64_recognise(text->bytes, text->size)
					       : x86_recognise(text->bytes, text->size);
	if (cache->isa == ISA_A64 && flags & BRANCH_TO_THUNK &&
	    (is_kernel || !thunk_ends_switch(function)))
		flags = 0;
	if (is_kernel)
		flags = (flags & BRANCH_TO_THUNK) | BRANCH_TO_KERNEL;
	else if (image_is_entry_point(function->image, offset))
		flags |= BRANCH_TO_START;
	if (offset != function->start || !function->is_bounded || function->parent != function)
		return flags;
	return flags | BRANCH_TO_ENTRY |
	       (function->symbol ? flags_by_name(function->symbol, is_kernel) : 0);
}

/** For the block's last instruction. `sets_sp` says whether an earlier one sets the stack pointer.
 */
static uint16_t switch_flags(struct code_cache *cache, const struct function *function,
			     const struct block *block, const struct text *text, bool sets_sp)
{
	struct routine routine = { .isa = cache->isa, .x86 = cache->x86 };
	size_t last = block->size - block->last_length, size = function->end - function->start;
	if (cache->isa == ISA_A64 && block->entry_flags & BRANCH_TO_THUNK)
		return BRANCH_LOADS_SP; // see thunk_ends_switch()
	if (block->kind != BRANCH_CALL && block->exit_flags & BRANCH_INDIRECT) {
		// These may go to a function's start, which would pass for a tail call.
		enum routine_role role = routine_role(function);
		if (role == ROUTINE_ENDS_PREEMPTION || role_replaces_code(role))
			return BRANCH_LOADS_SP;
	}
	if (!function->is_bounded || size > SWITCH_ROUTINE_SIZE_LIMIT) {
		routine.code = text->bytes;
		routine.size = block->size;
		return sets_sp && block->kind != BRANCH_CALL && block->exit_flags & BRANCH_INDIRECT
			       ? routine_switch_flags(&routine, last)
			       : 0;
	}
	const struct function **plain =
		&cache->plain_functions[hash_to_slot((uintptr_t)function, PLAIN_FUNCTION_BITS)];
	if (*plain == function ||
	    !(routine.code = image_code(function->image, function->start, &routine.size)))
		return 0;
	routine.size = MIN(routine.size, size);
	if (!routine_may_switch(&routine)) {
		*plain = function;
		return 0;
	}
	uint64_t offset = mapping_offset(cache->mapping, block->vaddr) - function->start;
	return routine_switch_flags(&routine, offset + last);
}

static bool decode_block(struct code_cache *cache, uint64_t vaddr, struct block *block)
{
	struct text text;
	if (!read_text(cache, vaddr, &text))
		return false;
	const struct mapping *mapping = cache->mapping;
	uint64_t offset = mapping_offset(mapping, vaddr);
	const struct function *function = image_function(mapping->image, offset);
	if (!function) {
		cache->failed = true;
		return false;
	}
	*block = (struct block){ .vaddr = vaddr,
				 .function = function->parent,
				 .placement = mapping->placement,
				 .entry_flags = entry_flags(cache, function, offset, &text),
				 .is_cut = true };
	size_t limit = MIN(function->end - offset, BLOCK_SIZE_LIMIT);
	bool sets_sp = false;
	struct instruction last;
	while (block->is_cut && block->size < limit && decode(cache, &text, block->size, &last)) {
		block->displacement = block->size + last.displacement;
		block->size += last.length;
		block->instructions++;
		block->exit_flags |= last.flags;
		block->kind = last.kind;
		block->last_length = last.length;
		block->is_cut = !last.ends_block;
		block->waits = last.waits;
		sets_sp |= last.sp_source;
	}
	if (mapping->is_kernel && block->kind == BRANCH_CALL && cache->isa == ISA_X86_64 &&
	    x86_is_decoy(text.bytes + block->size, text.size - block->size,
			 block->displacement - block->size))
		block->exit_flags |= BRANCH_DECOY;
	if (!mapping->is_kernel && block->kind >= BRANCH_JUMP && block->kind <= BRANCH_RETURN)
		block->exit_flags |= switch_flags(cache, function, block, &text, sets_sp);
	return block->instructions;
}

static struct block *add_block(struct code_cache *cache, uint64_t vaddr, uint32_t older)
{
	struct block decoded;
	if (!decode_block(cache, vaddr, &decoded))
		return NULL;
	struct block *block = arena_allocate(&cache->arena, sizeof(*block), sizeof(*block));
	if (!block ||
	    !vec_push(&cache->blocks, (struct listed_block){ block, older, vaddr % REGION_SIZE }) ||
	    !table_set(&cache->by_region, vaddr / REGION_SIZE, cache->mapping_version,
		       cache->blocks.count)) {
		cache->failed = true;
		return NULL;
	}
	*block = decoded;
	return block;
}

static struct block *find_block(struct code_cache *cache, uint64_t vaddr)
{
	if (!find_mapping(cache, vaddr))
		return NULL;
	uint32_t newest = table_get(&cache->by_region, vaddr / REGION_SIZE, cache->mapping_version);
	for (uint32_t number = newest; number;) {
		const struct listed_block *listed = &cache->blocks.items[number - 1];
		if (listed->offset == vaddr % REGION_SIZE)
			return listed->block;
		number = listed->older;
	}
	return add_block(cache, vaddr, newest);
}

struct block *code_cache_block(struct code_cache *cache, uint64_t vaddr)
{
	struct block *block = find_block(cache, vaddr);
	*code_cache_slot(cache, vaddr) = (struct recent_block){ vaddr, block, cache->view };
	return block;
}

struct block *code_cache_link(struct code_cache *cache, struct block *block, bool taken)
{
	struct block *next = find_block(cache, taken ? block_target(block) : block_end(block));
	// What lies outside its placement differs between the processes that share the block.
	if (next && next->placement == block->placement)
		block->next[taken] = next;
	return next;
}

int code_cache_count_before(struct code_cache *cache, const struct block *block, uint64_t vaddr)
{
	uint64_t distance = vaddr - block->vaddr;
	struct text text;
	if (distance >= block->size || !read_text(cache, block->vaddr, &text))
		return -1;
	int count = 0;
	size_t at = 0;
	for (struct instruction next; at < distance && decode(cache, &text, at, &next); count++)
		at += next.length;
	return at == distance ? count : -1;
}

uint64_t code_cache_step(struct code_cache *cache, uint64_t vaddr, uint64_t count)
{
	struct text text;
	while (count && read_text(cache, vaddr, &text)) {
		size_t at = 0;
		for (struct instruction next; count && decode(cache, &text, at, &next); count--)
			at += next.length;
		if (!at)
			break;
		vaddr += at;
	}
	return vaddr;
}
