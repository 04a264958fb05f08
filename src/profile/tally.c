#include "profile/tally.h"

#include <xxhash.h>

#include "image/source.h"
#include "profile/profile.h"

enum {
	LAST_STACKS = 32,
	LAST_STACK_DEPTH = 254,
};

// In `place_numbers`: a mark on a number, and subkeys that are no image's.
#define FOLDED_PLACE (1U << 31)
#define BY_FUNCTION UINT32_MAX
#define BY_NAME (UINT32_MAX - 1)
#define BY_CALLEE (1U << 31) // plus the distance into it

/** The outer frames of a thread's last stack, with their nodes. Its next mostly shares them. */
struct tally_last_stack {
	const struct space *user, *kernel;
	uint32_t root, depth;
	struct known_frame {
		uint64_t vaddr;
		uint32_t flags, node;
	} frames[LAST_STACK_DEPTH];
};

static bool add_slots(struct tally *tally, size_t count)
{
	if (!vec_reserve(&tally->near_children, count))
		return false;
	memset(tally->near_children.items + tally->near_children.count, 0,
	       count * sizeof(uint32_t));
	tally->near_children.count += count;
	return true;
}

bool tally_init(struct tally *tally, const struct session *session, const struct profile *profile)
{
	*tally = (struct tally){ .keeps_threads = profile->keeps_threads,
				 .keeps_cpus = profile->keeps_cpus,
				 .keeps_offsets = profile->keeps_lines && !profile->drops_offsets,
				 .slot_ns = profile->slot_ns,
				 .window = &session->options.filter.times_ns,
				 .naming = session_naming(session) |
					   (profile->keeps_lines ? NAME_LINES : 0) };
	return add_slots(tally, 1 << TALLY_WINDOW_BITS) &&
	       vec_push(&tally->nodes, (struct tally_node){ .kind = TALLY_LINK });
}

void tally_free(struct tally *tally)
{
	free(take(tally->last_stacks));
	vec_free(&tally->nodes);
	vec_free(&tally->owners);
	vec_free(&tally->places);
	vec_free(&tally->near_children);
	table_free(&tally->far_children);
	table_free(&tally->owner_numbers);
	table_free(&tally->place_numbers);
	intern_free(&tally->place_names);
}

static uint32_t fail(struct tally *tally)
{
	tally->failed = true;
	return 0;
}

uint32_t tally_add_node(struct tally *tally, struct tally_node node)
{
	uint32_t number = tally->nodes.count;
	if (tally->failed || number == UINT32_MAX || !add_slots(tally, TALLY_SLOTS_PER_NODE) ||
	    !vec_push(&tally->nodes, node))
		return fail(tally);
	return number;
}

uint32_t tally_other_child(struct tally *tally, uint32_t parent, enum tally_kind kind, uint64_t key,
			   uint16_t flags)
{
	struct tally_node node = { .key = key, .parent = parent, .kind = kind, .flags = flags };
	// Its neighbours share the slot's cache line, whereas a far child costs a miss of its own.
	for (size_t i = 0; i < TALLY_SLOTS_PER_NODE; i++) {
		size_t slot = tally_near_slot(parent, key) ^ i;
		uint32_t number = tally->near_children.items[slot];
		if (!number) {
			number = tally_add_node(tally, node);
			return tally->near_children.items[slot] = number;
		}
		if (tally_node_is(&tally->nodes.items[number], parent, kind, key, flags))
			return number;
	}
	uint64_t far_key =
		key | (uint64_t)kind << TALLY_KIND_SHIFT | (uint64_t)flags << TALLY_FLAGS_SHIFT;
	uint32_t number = table_get(&tally->far_children, far_key, parent);
	if (number)
		return number;
	number = tally_add_node(tally, node);
	return number && table_set(&tally->far_children, far_key, parent, number) ? number
										  : fail(tally);
}

static bool same_owner(const struct tally_owner *a, const struct tally_owner *b)
{
	return !strcmp(a->comm, b->comm) && a->event == b->event && a->is_exact == b->is_exact &&
	       a->sample_kind == b->sample_kind && a->cpu == b->cpu &&
	       a->slot_start_ns == b->slot_start_ns;
}

static uint32_t root_of(struct tally *tally, struct tally_owner owner, uint64_t time_ns)
{
	owner.cpu = tally->keeps_cpus ? owner.cpu : -1;
	owner.slot_start_ns = tally_slot_start(tally, time_ns);
	// Owners that share a thread and a name collide, and move on to the next key.
	uint64_t key = XXH3_64bits(owner.comm, strlen(owner.comm)) + owner.slot_start_ns +
		       ((uint64_t)owner.cpu << 36);
	// Samples of threads that the profile will not tell apart share one tree.
	uint32_t thread = owner.is_exact || tally->keeps_threads ? owner.thread->index : 0, number;
	while ((number = table_get(&tally->owner_numbers, key, thread)) &&
	       !same_owner(&tally->owners.items[number - 1], &owner))
		key += (uint64_t)1 << 48;
	if (!number) {
		number = tally->owners.count + 1;
		if (!vec_push(&tally->owners, owner) ||
		    !table_set(&tally->owner_numbers, key, thread, number))
			return fail(tally);
	}
	return tally_child(tally, 0, TALLY_ROOT, number - 1, 0);
}

uint32_t tally_root(struct tally *tally, const struct context *context,
		    const struct perf_event *event, int32_t cpu, uint64_t time_ns)
{
	return root_of(tally,
		       (struct tally_owner){ context->thread, context->comm, event,
					     .is_exact = true, .cpu = cpu },
		       time_ns);
}

/** The number that the key leads to, or else a new one for the place. 0 when out of memory. */
static uint32_t number_place(struct tally *tally, struct tally_place place, uint64_t key,
			     uint32_t subkey)
{
	uint32_t number = table_get(&tally->place_numbers, key, subkey);
	if (number)
		return number;
	number = tally->places.count + 1;
	return number < FOLDED_PLACE && vec_push(&tally->places, place) &&
			       table_set(&tally->place_numbers, key, subkey, number)
		       ? number
		       : 0;
}

/** Places that will get the same name share a number, which keeps the tree small. */
static NOINLINE uint32_t add_place(struct tally *tally, struct tally_place place, uint32_t image)
{
	struct site site;
	unsigned naming = tally->keeps_offsets ? tally->naming & ~NAME_LINES : tally->naming;
	if (!site_look_up(place.image, place.offset, naming, &site))
		return 0;
	uint32_t number;
	if (!site.function || tally->keeps_offsets) {
		number = number_place(tally, place, place.offset, image);
	} else if (site.frame_count == 1 && !(naming & NAME_LINES)) {
		number = number_place(tally, place, (uintptr_t)site.function, BY_FUNCTION);
	} else {
		// Equal chains of inlined functions and lines have equal pointers.
		const uintptr_t name[] = { (uintptr_t)site.function, (uintptr_t)site.source };
		uint32_t key = intern_bytes(&tally->place_names, name, sizeof(name));
		number = key ? number_place(tally, place, key, BY_NAME) : 0;
	}
	if (number && site_is_folded(&site, tally->naming))
		number |= FOLDED_PLACE;
	return number && table_set(&tally->place_numbers, place.offset, image, number) ? number : 0;
}

/** The number of a place in folded code, as its caller names it. */
static NOINLINE uint32_t add_callee(struct tally *tally, struct tally_place place, uint32_t number,
				    const struct context *context, const struct frame *caller)
{
	place.callee = site_find_callee(image_function(place.image, place.offset), context, caller);
	if (!place.callee)
		return number & ~FOLDED_PLACE;
	return number_place(tally, place, (uintptr_t)place.callee,
			    BY_CALLEE | (place.offset - place.callee->start));
}

/** `*mapping` is that of the frame before, which most often holds this one too. */
static ALWAYS_INLINE uint32_t find_place(struct tally *tally, const struct context *context,
					 uint64_t vaddr, const struct frame *caller,
					 const struct mapping **mapping)
{
	if (!*mapping || vaddr < (*mapping)->start || vaddr >= (*mapping)->end)
		*mapping = context_find(context, vaddr);
	struct tally_place place = { 0 };
	if (*mapping)
		place = (struct tally_place){ (*mapping)->image, mapping_offset(*mapping, vaddr),
					      NULL };
	uint32_t image = place.image ? image_index(place.image) + 1 : 0;
	uint32_t number = table_get(&tally->place_numbers, place.offset, image);
	if (unlikely(!number))
		number = add_place(tally, place, image);
	if (unlikely(number & FOLDED_PLACE))
		number = add_callee(tally, place, number, context, caller);
	return number;
}

uint32_t tally_place_at(struct tally *tally, const struct context *context, uint64_t vaddr,
			uint64_t *reach)
{
	const struct mapping *mapping = NULL;
	uint32_t number = find_place(tally, context, vaddr, NULL, &mapping);
	*reach = 1;
	if (!mapping || !mapping->image || tally->keeps_offsets || tally->naming & NAME_LINES)
		return number;
	uint64_t offset = mapping_offset(mapping, vaddr);
	const struct function *function = image_function(mapping->image, offset);
	if (function && offset < function->end)
		*reach = MIN(MIN(function->end - offset, mapping->end - vaddr),
			     image_inlined_reach(mapping->image, offset));
	return number;
}

static ALWAYS_INLINE uint32_t add_frame(struct tally *tally, uint32_t parent,
					const struct context *context, const struct frame *frame,
					const struct frame *caller, const struct mapping **mapping)
{
	if (frame_is_marker(frame))
		return tally_child(tally, parent, TALLY_MARKER, 0, frame->flags & FRAME_MARKERS);
	uint32_t number = find_place(tally, context, frame_lookup_vaddr(frame), caller, mapping);
	if (unlikely(!number))
		return fail(tally);
	return tally_child(tally, parent, TALLY_ADDRESS, number - 1, frame->flags & FRAME_MARKS);
}

uint32_t tally_frame(struct tally *tally, uint32_t parent, const struct context *context,
		     const struct frame *frame)
{
	const struct mapping *mapping = NULL;
	return add_frame(tally, parent, context, frame, NULL, &mapping);
}

static uint32_t add_stack(struct tally *tally, uint32_t root, const struct context *context,
			  const struct frame *frames, uint32_t count)
{
	if (unlikely(!tally->last_stacks))
		tally->last_stacks = calloc(LAST_STACKS, sizeof(*tally->last_stacks));
	if (unlikely(!tally->last_stacks))
		return fail(tally);
	struct tally_last_stack *last = &tally->last_stacks[context->thread->index % LAST_STACKS];
	if (last->root != root || last->user != context->user || last->kernel != context->kernel)
		last->depth = 0;
	uint32_t depth = 0, node = root;
	for (uint32_t shared = MIN(count, last->depth); depth < shared; depth++) {
		const struct frame *frame = &frames[count - 1 - depth];
		if (frame->vaddr != last->frames[depth].vaddr ||
		    frame->flags != last->frames[depth].flags)
			break;
		node = last->frames[depth].node;
	}
	const struct mapping *mapping = NULL;
	for (; depth < count; depth++) {
		const struct frame *frame = &frames[count - 1 - depth];
		node = add_frame(tally, node, context, frame, depth ? frame + 1 : NULL, &mapping);
		if (depth < LAST_STACK_DEPTH)
			last->frames[depth] =
				(struct known_frame){ frame->vaddr, frame->flags, node };
	}
	last->user = context->user;
	last->kernel = context->kernel;
	last->root = root;
	last->depth = MIN(count, LAST_STACK_DEPTH);
	return node;
}

static ALWAYS_INLINE void add_sample(struct tally *tally, const struct sample *sample, bool counts)
{
	const struct context *context = sample->context;
	struct tally_owner owner = { context->thread, context->comm, sample->event,
				     .sample_kind = sample->kind, .cpu = sample->cpu };
	uint32_t node = root_of(tally, owner, sample->time_ns);
	struct frame own;
	const struct frame *frames;
	uint32_t count = sample_stack(sample, &own, &frames);
	node = add_stack(tally, node, context, frames, count);
	if (unlikely(sample->wait.state))
		node = tally_wait(tally, node, sample->wait);
	tally->nodes.items[node].weight += sample->period;
	tally->nodes.items[node].count += counts;
}

/** Each slot of time gets the part of a wait that lies in it. It counts once. */
static NOINLINE void spread_wait(struct tally *tally, struct sample part)
{
	for (uint64_t whole = part.period, left = whole; left && !tally->failed;
	     left -= part.period) {
		part.time_ns = ranges_next(tally->window, part.time_ns);
		uint64_t slot_end_ns = tally_slot_start(tally, part.time_ns) + tally->slot_ns;
		part.period =
			MIN(left, ranges_overlap(tally->window, part.time_ns, slot_end_ns)) ?: left;
		add_sample(tally, &part, left == whole);
		part.time_ns = slot_end_ns;
	}
}

void tally_sample(struct tally *tally, const struct sample *sample)
{
	if (unlikely(sample->wait.state) && tally->slot_ns)
		spread_wait(tally, *sample);
	else if (sample->kind != SAMPLE_NOTE)
		add_sample(tally, sample, true);
}
