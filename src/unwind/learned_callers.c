// Learns from intact chains which function stands between a callee and an outer call.
#include "unwind/history.h"

static bool learn(struct unwind_history *history, const struct function *callee,
		  const struct place *call, const struct place *outer)
{
	uint32_t image = image_index(outer->mapping->image);
	uint32_t site = table_get(&history->site_numbers, outer->offset, image);
	if (!site) {
		site = history->site_numbers.count + 1;
		if (!table_set(&history->site_numbers, outer->offset, image, site))
			return false;
	}
	const struct function *caller = place_function(call);
	uint32_t number = table_get(&history->learned_at, (uintptr_t)callee, site);
	if (!number)
		return vec_push(&history->learned,
				(struct learned_call){ caller, call->offset, place_vaddr(call) }) &&
		       table_set(&history->learned_at, (uintptr_t)callee, site,
				 history->learned.count);
	if (history->learned.items[number - 1].caller != caller)
		history->learned.items[number - 1].caller = NULL;
	return true;
}

bool history_learn_callers(struct unwinder *unwinder)
{
	if (!unwinder->history->learns_callers)
		return true;
	struct place places[3] = { 0 }; // a callee, its caller and the one outside that
	for (uint32_t i = 0; i < unwinder->count; i++) {
		const struct frame *frame = &unwinder->frames[i];
		places[0] = places[1];
		places[1] = places[2];
		places[2] = frame->flags & ~FRAME_RETURN_ADDRESS
				    ? (struct place){ 0 }
				    : unwinder_locate(unwinder, frame_lookup_vaddr(frame));
		if (places[0].mapping && places[1].mapping && places[2].mapping &&
		    !learn(unwinder->history, place_function(&places[0]), &places[1], &places[2]))
			return false;
	}
	return true;
}

uint64_t history_caller(const struct unwinder *unwinder, const struct place *callee,
			const struct place *outer)
{
	const struct unwind_history *history = unwinder->history;
	uint32_t site = table_get(&history->site_numbers, outer->offset,
				  image_index(outer->mapping->image));
	uint32_t number =
		site ? table_get(&history->learned_at, (uintptr_t)place_function(callee), site) : 0;
	if (!number || !history->learned.items[number - 1].caller)
		return 0;
	const struct learned_call *call = &history->learned.items[number - 1];

	// It may have been seen in another process, at another address.
	const struct mapping *nearby[] = { outer->mapping, callee->mapping,
					   space_find(unwinder->context->user, call->vaddr) };
	for (size_t i = 0; i < ARRAY_SIZE(nearby); i++) {
		const struct mapping *mapping = nearby[i];
		if (mapping && mapping->image == call->caller->image &&
		    call->offset - mapping->offset < mapping->end - mapping->start)
			return mapping->start + (call->offset - mapping->offset) + 1;
	}
	return 0;
}
