#include "stack/hindsight/hindsight.h"

#include "stack/hindsight/settle.h"

/** All that a verdict depends on. It has no padding, since it is compared as bytes. */
struct case_file {
	uint64_t possible;
	uint32_t candidates;
	uint32_t proved; // how many of the inner callers were returned to
	uint32_t likeliest;
	uint16_t is_open, cause;
};

struct judge {
	struct journal *journal;
	struct chains *chains;
	struct settlement settlement;
	struct intern_set cases;
	VEC(chain) verdicts; // by case
	chain unknown;
	caller_list frames, other; // innermost first
};

bool hindsight_needs_times(const struct journal *journal)
{
	return settle_needs_times(journal);
}

/**
 * A jump within a stack keeps its outer part, and a stack that waits keeps all of it. So what is
 * learned afterwards holds for the guess that it was built on too.
 */
static void pass_back(struct judge *self, const struct guess *guess)
{
	if (!guess->ancestry)
		return;
	struct ancestry ancestry;
	ancestry_get(&self->settlement.ancestries, guess->ancestry, &ancestry);
	struct guess *base = journal_find(self->journal, ancestry.origin ?: guess->origin);
	if (!base || !base->candidates)
		return;
	struct candidates set;
	candidates_get(&self->settlement.sets, guess->candidates, &set);
	uint64_t sources = 0;
	for (int i = 0; i < set.count; i++)
		sources |= guess->possible >> i & 1 ? ancestry.sources[i] : 0;
	if (!set.is_open && base->possible & sources)
		base->possible &= sources;
	uint64_t likely = ancestry.sources[guess->likeliest] & base->possible;
	base->likeliest = __builtin_ctzll(likely ? likely : base->possible);
	base->is_confirmed |= guess->is_confirmed && !self->settlement.has_pauses &&
			      journal_site(self->journal, guess)->kind == GUESS_PAUSE;
}

/** Lists a stack's frames with those that later guesses found above it. Whether more are unknown.
 */
static bool list_frames(struct judge *self, chain stack, caller_list *frames)
{
	const struct settlement *settlement = &self->settlement;
	uint16_t marks = 0;
	for (frames->count = 0; stack && frames->count < STACK_DEPTH_LIMIT;) {
		struct link link = *chain_link(self->chains, stack);
		if (link.root == stack) {
			if (table_get(&settlement->uncertain, stack, 0))
				marks = frame_inferred(DOUBT_NONLOCAL_JUMP);
			if (!(stack = table_get(&settlement->extensions, stack, 0)))
				return true;
			continue;
		}
		link.caller.marks = link.caller.marks ? link.caller.marks : marks;
		if (link.caller.role != CALLER_JUMP_POINT)
			self->chains->failed |= !vec_push(frames, link.caller);
		stack = link.outer;
	}
	return stack;
}

/** The frames from `first` up to `end` are in doubt. */
struct doubted {
	bool has_any;
	size_t first, end;
};

/** Widens the doubt to all in which self->other differs from self->frames. */
static void compare_frames(const struct judge *self, bool share_root, struct doubted *doubted)
{
	const caller_list *a = &self->frames, *b = &self->other;
	size_t shorter = MIN(a->count, b->count), inner = 0, outer = 0;
	while (inner < shorter && a->items[inner].vaddr == b->items[inner].vaddr)
		inner++;
	if (share_root && inner == a->count && inner == b->count)
		return;
	while (share_root && outer < shorter &&
	       a->items[a->count - 1 - outer].vaddr == b->items[b->count - 1 - outer].vaddr)
		outer++;
	doubted->has_any = true;
	doubted->first = MIN(doubted->first, inner);
	doubted->end = MAX(doubted->end, a->count - outer);
}

static chain give_verdict(struct judge *self, const struct case_file *file)
{
	struct candidates set;
	candidates_get(&self->settlement.sets, file->candidates, &set);
	caller_list *frames = &self->frames;
	bool is_truncated = list_frames(self, set.stacks[file->likeliest], frames);
	struct doubted doubted = { .first = SIZE_MAX };
	if (file->is_open)
		doubted = (struct doubted){ true, file->proved, frames->count };
	for (uint32_t i = 0; !file->is_open && i < set.count; i++) {
		if (i == file->likeliest || !(file->possible >> i & 1))
			continue;
		bool is_whole = !list_frames(self, set.stacks[i], &self->other);
		compare_frames(self, is_whole && !is_truncated, &doubted);
	}
	// The others may only have more frames. The mark then goes where those would be, and
	// outside the frames that returns will take off.
	if (doubted.has_any && frames->count > file->proved) {
		doubted.first = MAX(MIN(doubted.first, frames->count - 1), file->proved);
		doubted.end = MAX(doubted.end, doubted.first + 1);
	} else if (doubted.has_any) {
		doubted.end = 0;
		is_truncated = true;
	}
	chain verdict = is_truncated ? self->unknown : CHAIN_EMPTY;
	for (size_t i = frames->count; i--;) {
		struct caller caller = frames->items[i];
		if (i >= doubted.first && i < doubted.end)
			caller.marks = frame_inferred(file->cause);
		verdict = chain_push(self->chains, verdict, caller);
	}
	return verdict;
}

static bool judge_guess(struct judge *self, struct guess *guess)
{
	struct candidates set;
	candidates_get(&self->settlement.sets, guess->candidates, &set);
	struct case_file file = {
		.possible = guess->possible,
		.candidates = guess->candidates,
		.proved = chain_link(self->chains, guess->returns)->depth,
		.likeliest = guess->likeliest,
		.is_open = set.is_open && !guess->is_confirmed,
		.cause = set.cause,
	};
	uint32_t number = intern_bytes(&self->cases, &file, sizeof(file));
	if (!number || (number > self->verdicts.count &&
			!vec_push(&self->verdicts, give_verdict(self, &file))))
		return false;
	guess->verdict = self->verdicts.items[number - 1];
	return true;
}

static void judge_free(struct judge *self)
{
	settlement_free(&self->settlement);
	intern_free(&self->cases);
	vec_free(&self->verdicts);
	vec_free(&self->frames);
	vec_free(&self->other);
}

bool hindsight_judge(struct journal *journal)
{
	CLEANUP(judge_free)
	struct judge self = { .journal = journal,
			      .chains = &journal->chains,
			      .unknown = chain_new_root(&journal->chains) };
	if (journal_failed(journal) || !settle_guesses(journal, &self.settlement))
		return false;
	for (size_t i = self.settlement.order.count; i--;)
		pass_back(&self, self.settlement.order.items[i]);
	vec_for_each(guess, &self.settlement.order)
		if (!judge_guess(&self, *guess))
			return false;
	return !journal_failed(journal);
}

struct verdict hindsight_verdict(const struct journal *journal, const struct base *base)
{
	const struct guess *guess =
		base_is_guess(base) ? journal_find(journal, base->origin) : NULL;
	if (!guess || !guess->candidates)
		return (struct verdict){ .is_truncated = base->origin != ORIGIN_THREAD_START };
	const struct chains *chains = &journal->chains;
	chain callers = chain_pop(chains, guess->verdict, base->revealed);
	return (struct verdict){ chains, callers, chain_link(chains, callers)->root };
}
