#include "code/code_cache.h"

#include "code/runtimes.h"
#include "code/switches.h"
#include "code/x86.h"

static struct code_cache *create(const struct machine *machine, const struct code_cache *sibling)
{
	struct code_cache *cache = calloc(1, sizeof(*cache));
	if (!cache)
		return NULL;
	cache->machine = machine;
	cache->x86 = sibling ? x86_decoder_share(sibling->x86) : x86_decoder_create();
	if (!cache->x86 || !block_store_open(&cache->store, sibling ? &sibling->store : NULL))
		code_cache_destroy(take(cache));
	return cache;
}

struct code_cache *code_cache_create(const struct machine *machine)
{
	return create(machine, NULL);
}

struct code_cache *code_cache_create_sibling(const struct code_cache *sibling)
{
	return create(sibling->machine, sibling);
}

void code_cache_destroy(struct code_cache *cache)
{
	if (!cache)
		return;
	x86_decoder_destroy(cache->x86);
	block_store_close(&cache->store);
	intern_free(&cache->views);
	free(cache);
}

void code_cache_renew(struct code_cache *cache)
{
	cache->failed |= !block_store_renew(&cache->store);
	memset(cache->recent, 0, sizeof(cache->recent));
	cache->generation++;
}

void code_cache_view(struct code_cache *cache, const struct context *context, enum isa isa)
{
	if (cache->view && isa == cache->isa && context->user == cache->context.user &&
	    context->kernel == cache->context.kernel &&
	    context->text_pokes == cache->context.text_pokes)
		return;
	uint64_t key[] = { (uintptr_t)context->user, (uintptr_t)context->kernel,
			   (uint64_t)context->text_pokes << 8 | isa };
	cache->context = *context;
	cache->isa = isa;
	cache->view = intern_bytes(&cache->views, key, sizeof(key));
	cache->failed |= !cache->view;
	cache->mapping = NULL;
}

const struct code_version *code_cache_version(struct code_cache *cache, uint64_t vaddr)
{
	const struct mapping *mapping = cache->mapping;
	if (mapping && vaddr - mapping->start < mapping->end - mapping->start)
		return cache->version;
	mapping = context_find(&cache->context, vaddr);
	if (!mapping)
		return NULL;
	struct code_version wanted = code_version_of(mapping, &cache->context, cache->isa);
	const struct code_version **recent =
		&cache->recent_versions[mapping->placement % ARRAY_SIZE(cache->recent_versions)];
	if (!*recent || memcmp(*recent, &wanted, sizeof(wanted)) != 0)
		*recent = block_store_version(&cache->store, &wanted);
	cache->failed |= !*recent;
	cache->mapping = *recent ? mapping : NULL;
	return cache->version = *recent;
}

static bool read_text(struct code_cache *cache, uint64_t vaddr, struct text *text)
{
	const struct code_version *version = code_cache_version(cache, vaddr);
	return version && text_read(text, cache->machine, version, vaddr);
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

/** New code mostly lies in the same function as the last. NULL when out of memory. */
static const struct function *find_function(struct code_cache *cache, uint64_t offset)
{
	const struct function *last = cache->function;
	struct image *image = cache->mapping->image;
	if (!last || last->image != image || offset - last->start >= last->end - last->start)
		cache->function = image_function(image, offset);
	return cache->function;
}

static bool decode_block(struct code_cache *cache, uint64_t vaddr, struct block *block)
{
	struct text text;
	if (!read_text(cache, vaddr, &text))
		return false;
	const struct mapping *mapping = cache->mapping;
	uint64_t offset = mapping_offset(mapping, vaddr);
	const struct function *function = find_function(cache, offset);
	if (!function) {
		cache->failed = true;
		return false;
	}
	*block = (struct block){ .vaddr = vaddr,
				 .function = function->parent,
				 .version = cache->version,
				 .entry_flags = entry_flags(cache, function, offset, &text) };
	size_t limit = MIN(function->end - offset, BLOCK_SIZE_LIMIT);
	bool sets_sp = false;
	struct instruction last = { 0 };
	size_t size = 0, count = 0;
	for (; !last.ends_block && size < limit && text_decode(&text, cache->x86, size, &last);
	     count++) {
		size += last.length;
		block->exit_flags |= last.flags;
		sets_sp |= last.sp_source;
	}
	block->size = size;
	block->instructions = count;
	block->displacement = last.displacement - last.length;
	block->kind = last.kind;
	block->last_length = last.length;
	block->is_cut = !last.ends_block;
	block->waits = last.waits;
	if (mapping->is_kernel && block->kind == BRANCH_CALL && cache->isa == ISA_X86_64 &&
	    x86_is_decoy(text.bytes + block->size, text.size - block->size, block->displacement))
		block->exit_flags |= BRANCH_DECOY;
	if (!mapping->is_kernel && block->kind >= BRANCH_JUMP && block->kind <= BRANCH_RETURN)
		block->exit_flags |= switch_flags(cache, function, block, &text, sets_sp);
	return block->instructions;
}

static struct block *find_block(struct code_cache *cache, uint64_t vaddr)
{
	const struct code_version *version = code_cache_version(cache, vaddr);
	if (!version)
		return NULL;
	struct block *block = block_store_find(&cache->store, version, vaddr), decoded;
	if (block || !decode_block(cache, vaddr, &decoded))
		return block;
	block = block_store_add(&cache->store, &decoded);
	cache->failed |= !block;
	return block;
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
	if (next && next->version == block->version)
		atomic_store_explicit(&block->next[taken], next, memory_order_release);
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
	for (struct instruction next; at < distance && text_decode(&text, cache->x86, at, &next);
	     count++)
		at += next.length;
	return at == distance ? count : -1;
}

uint64_t code_cache_step(struct code_cache *cache, uint64_t vaddr, uint64_t count)
{
	struct text text;
	while (count && read_text(cache, vaddr, &text)) {
		size_t at = 0;
		for (struct instruction next; count && text_decode(&text, cache->x86, at, &next);
		     count--)
			at += next.length;
		if (!at)
			break;
		vaddr += at;
	}
	return vaddr;
}
