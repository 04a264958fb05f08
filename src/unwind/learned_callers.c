#include "unwind/learned_callers.h"

#include "unwind/study.h"

#define ANY_CALLEE NULL

/** 0 if the site has no number. */
static uint32_t find_site(const struct unwind_study *study, const struct image *image,
			  uint64_t offset)
{
	return table_get(&study->site_numbers, offset, image_index(image));
}

/** 0 when out of memory. */
static uint32_t add_site(struct unwind_study *study, const struct image *image, uint64_t offset)
{
	uint32_t site = find_site(study, image, offset);
	if (site)
		return site;
	site = study->site_numbers.count + 1;
	return table_set(&study->site_numbers, offset, image_index(image), site) ? site : 0;
}

/** Counts a vote for the function at `call`. One that has a majority always ends in the lead. */
static bool learn(struct unwind_study *study, const struct function *callee,
		  const struct place *call, const struct place *outer)
{
	uint32_t site = add_site(study, outer->mapping->image, outer->offset);
	if (!site)
		return false;
	uint32_t number = table_get(&study->learned_at, (uintptr_t)callee, site);
	if (!number) {
		number = study->learned.count + 1;
		if (!vec_push(&study->learned, (struct learned_call){ 0 }) ||
		    !table_set(&study->learned_at, (uintptr_t)callee, site, number))
			return false;
	}
	struct learned_call *learned = &study->learned.items[number - 1];
	const struct function *caller = place_function(call);
	if (!learned->lead)
		*learned = (struct learned_call){ caller, call->offset, place_vaddr(call), 0,
						  learned->samples };
	learned->lead += learned->caller == caller ? 1 : -1;
	learned->samples++;
	return caller;
}

bool learn_from_frames(struct unwinder *unwinder)
{
	struct place places[3] = { 0 }; // a callee, its caller and the one outside that
	for (uint32_t i = 0; i < unwinder->count; i++) {
		const struct frame *frame = &unwinder->frames[i];
		// An outer frame without the flag was interrupted by a signal, and called nothing.
		if (i && !(frame->flags & FRAME_RETURN_ADDRESS))
			places[2] = (struct place){ 0 };
		places[0] = places[1];
		places[1] = places[2];
		places[2] = frame->flags & ~FRAME_RETURN_ADDRESS
				    ? (struct place){ 0 }
				    : unwinder_locate(unwinder, frame_lookup_vaddr(frame));
		if (places[0].mapping && places[1].mapping && places[2].mapping &&
		    !learn(unwinder->study, place_function(&places[0]), &places[1], &places[2]))
			return false;
	}
	return true;
}

/** `callee` is a function's pointer or a site's number, which cannot be mistaken for each other. */
static bool note_seen_under(struct unwind_study *study, uint64_t callee, const struct place *call)
{
	const struct function *caller = place_function(call);
	uint32_t start = caller ? add_site(study, caller->image, caller->start) : 0;
	return callee && start && table_set(&study->seen_under, callee, start, 1);
}

static bool was_seen_under(const struct unwind_study *study, uint64_t callee,
			   const struct function *caller)
{
	return caller && table_get(&study->seen_under, callee,
				   find_site(study, caller->image, caller->start));
}

bool learn_from_jit_chain(struct unwinder *unwinder, const struct chain *chain)
{
	struct unwind_study *study = unwinder->study;
	const struct mapping *mapping = space_find(unwinder->context->user, chain_entry(chain, 0));
	if (!mapping || !image_is_jit(mapping->image))
		return true;
	const struct abi *abi = machine_arch(unwinder->machine)->abi;
	struct place places[4] = { unwinder_locate(unwinder, chain_entry(chain, 0)) };
	size_t count = 1;
	for (; count < ARRAY_SIZE(places); count++) {
		uint64_t entry = chain_entry(chain, count);
		places[count] = unwinder_locate_call(unwinder, abi, &entry);
		if (!places[count].mapping)
			break;
	}
	// There the frame pointer may lead to a record that is left over from an earlier call.
	if (unwinder_hotspot_prologue(unwinder, abi, &places[0]) == HOTSPOT_RAISES_FP)
		return true;
	struct jit_chains *chains = &study->jit_chains[image_index(mapping->image)];
	chains->all++;
	chains->broken += count == 1;

	bool fits = count == 1 ||
		    note_seen_under(study, add_site(study, mapping->image, places[0].offset),
				    &places[1]);
	for (size_t i = 0; fits && i + 1 < count; i++) {
		const struct function *callee = place_function(&places[i]);
		fits = note_seen_under(study, (uintptr_t)callee, &places[i + 1]) &&
		       (i + 2 >= count ||
			(learn(study, callee, &places[i + 1], &places[i + 2]) &&
			 learn(study, ANY_CALLEE, &places[i + 1], &places[i + 2])));
	}
	return fits;
}

static const struct learned_call *find_learned(const struct unwind_study *study,
					       const struct function *callee,
					       const struct place *outer)
{
	uint32_t site = find_site(study, outer->mapping->image, outer->offset);
	uint32_t number = site ? table_get(&study->learned_at, (uintptr_t)callee, site) : 0;
	return number ? &study->learned.items[number - 1] : NULL;
}

uint64_t learned_caller(const struct unwinder *unwinder, const struct place *callee,
			const struct place *outer)
{
	const struct unwind_study *study = unwinder->study;
	const struct learned_call *call = find_learned(study, place_function(callee), outer);
	// A stub is in no intact chain, but its caller is whatever the outer call leads to.
	bool is_for_any_callee = !call && place_is_jit(callee);
	if (is_for_any_callee)
		call = find_learned(study, ANY_CALLEE, outer);
	// A JIT compiles a function several times over, so a few samples show its earlier forms.
	if (!call || call->lead < (study->learns == LEARNS_JIT_CALLERS ? call->samples / 2.0
								       : call->samples))
		return 0;
	uint64_t offset = is_for_any_callee ? call->caller->start : call->offset;

	// It may have been seen in another process, at another address.
	const struct mapping *nearby[] = { outer->mapping, callee->mapping,
					   space_find(unwinder->context->user, call->vaddr) };
	for (size_t i = 0; i < ARRAY_SIZE(nearby); i++) {
		const struct mapping *mapping = nearby[i];
		if (mapping && mapping->image == call->caller->image &&
		    offset - mapping->offset < mapping->end - mapping->start)
			return mapping->start + (offset - mapping->offset) + 1;
	}
	return 0;
}

bool learned_of_skip(const struct unwinder *unwinder, const struct place *leaf,
		     const struct place *outer)
{
	const struct unwind_study *study = unwinder->study;
	const struct function *function = place_function(leaf);
	if (study->learns != LEARNS_JIT_CALLERS || !function || !function->symbol)
		return false;
	const struct learned_call *between = find_learned(study, function, outer);
	// If this very instruction has been seen under that function, it has its frame linked.
	return between &&
	       !was_seen_under(study, find_site(study, leaf->mapping->image, leaf->offset),
			       between->caller);
}

bool learned_of_call(const struct unwinder *unwinder, const struct place *callee,
		     const struct place *call)
{
	return was_seen_under(unwinder->study, (uintptr_t)place_function(callee),
			      place_function(call));
}

bool learned_to_lack_frame_pointers(const struct unwinder *unwinder, const struct place *place)
{
	const struct jit_chains *chains = unwinder->study->jit_chains;
	if (!chains || !place->mapping)
		return false;
	chains += image_index(place->mapping->image);
	return chains->broken > chains->all / 4;
}
