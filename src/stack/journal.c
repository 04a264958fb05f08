#include "stack/journal.h"

bool journal_init(struct journal *journal)
{
	*journal = (struct journal){ 0 };
	return chains_init(&journal->chains);
}

void journal_free(struct journal *journal)
{
	chains_free(&journal->chains);
	intern_free(&journal->sites);
	vec_for_each(log, &journal->logs)
		vec_free(&log->guesses);
	vec_free(&journal->logs);
}

static size_t owner_of(uint64_t origin)
{
	return (origin >> 32) - 1;
}

static size_t index_of(uint64_t origin)
{
	return (uint32_t)origin - 1;
}

struct guess *journal_find(const struct journal *journal, uint64_t origin)
{
	if (origin <= ORIGIN_UNKNOWABLE || owner_of(origin) >= journal->logs.count)
		return NULL;
	const struct guess_log *log = &journal->logs.items[owner_of(origin)];
	struct guess *guess = index_of(origin) < log->guesses.count
				      ? &log->guesses.items[index_of(origin)]
				      : NULL;
	return guess && guess->site ? guess : NULL;
}

static chain chain_of(struct chains *chains, const struct callers *callers)
{
	chain stack = CHAIN_EMPTY;
	size_t point = 0;
	for (size_t depth = 0; depth <= callers->frames.count; depth++) {
		for (; point < callers->jump_points.count &&
		       callers->jump_points.items[point].depth == depth;
		     point++) {
			const struct jump_point *at = &callers->jump_points.items[point];
			stack = chain_push(chains, stack,
					   (struct caller){ at->vaddr, at->function,
							    .role = CALLER_JUMP_POINT });
		}
		if (depth < callers->frames.count)
			stack = chain_push(chains, stack, callers->frames.items[depth]);
	}
	return stack;
}

/** NULL when out of memory. */
static struct guess *make_room(struct journal *journal, uint64_t origin)
{
	while (journal->logs.count <= owner_of(origin))
		if (!vec_push(&journal->logs, (struct guess_log){ 0 }))
			return NULL;
	struct guess_log *log = &journal->logs.items[owner_of(origin)];
	while (log->guesses.count <= index_of(origin))
		if (!vec_push(&log->guesses, (struct guess){ 0 }))
			return NULL;
	return &log->guesses.items[index_of(origin)];
}

void journal_add(struct journal *journal, uint64_t origin, const struct guess_site *site,
		 const struct callers *before, const struct thread *thread, uint64_t time_ns)
{
	uint32_t number = intern_bytes(&journal->sites, site, sizeof(*site));
	struct guess *guess = number ? make_room(journal, origin) : NULL;
	if (!guess) {
		journal->failed = true;
		return;
	}
	journal->logs.items[owner_of(origin)].thread = thread;
	journal->guess_count++;
	*guess = (struct guess){ .time_ns = time_ns,
				 .origin = before->base.origin,
				 .revealed = before->base.revealed,
				 .frames = chain_of(&journal->chains, before),
				 .site = number };
}

void journal_add_return(struct journal *journal, const struct base *base, struct caller caller)
{
	struct guess *guess = journal_find(journal, base->origin);
	// A forked child returns through the same callers as its parent.
	if (guess && base->revealed < STACK_DEPTH_LIMIT &&
	    base->revealed == chain_link(&journal->chains, guess->returns)->depth)
		guess->returns = chain_push(&journal->chains, guess->returns, caller);
}
