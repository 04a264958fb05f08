#include "stack/hindsight/search.h"

#include "code/call_site.h"
#include "code/runtimes.h"

struct search {
	const struct search_scope *scope;
	struct chains *chains;
	const struct guess_site *site;
	const caller_list *returns;
	caller_list *scratch;
	struct finding *found;

	// Where a stack has to go on: at the branch's target, or else at the first return.
	struct caller goal;
	bool is_on_top; // the goal is the first return, so it is each candidate's innermost caller
	chain fresh_root;
	size_t offers;
	bool may_be_unlisted; // a stack waits at the goal that is not known well enough to be tried
};

/** One function's place on a stack, from the running one outwards. */
struct activation {
	const struct function *function;
	struct caller call; // that it has made; zeroed for the running function
	chain callers;	    // with its own jump points on top
	uint32_t level;
};

static struct activation running_on(const struct search *self, chain stack)
{
	return (struct activation){ .function = self->site->source, .callers = stack };
}

static bool step_out(const struct chains *chains, struct activation *at)
{
	chain frame = chain_skip_jump_points(chains, at->callers);
	const struct link *link = chain_link(chains, frame);
	*at = (struct activation){ link->caller.function, link->caller, link->outer,
				   at->level + 1 };
	return !chain_is_root(chains, frame);
}

static bool follows_call(const struct search *self, const struct caller *place)
{
	return call_precedes(space_find(self->site->space, place->vaddr), place->vaddr);
}

/** The returns from the one at `first` on, as callers below a root for those still unknown. */
static chain callers_from_returns(struct search *self, size_t first)
{
	if (!self->fresh_root)
		self->fresh_root = chain_new_root(self->chains);
	chain stack = self->fresh_root;
	for (size_t i = self->returns->count; i-- > first;)
		stack = chain_push(self->chains, stack, self->returns->items[i]);
	return stack;
}

/** What came of playing the returns on a stack. */
struct trial {
	chain stack; // as it must have been
	chain old_root, new_callers;
	bool is_confirmed;
};

/** False if a return contradicts the stack. */
static bool try_returns(struct search *self, struct trial *trial)
{
	struct chains *chains = self->chains;
	const caller_list *returns = self->returns;
	caller_list *passed = self->scratch;
	chain at = trial->stack;
	size_t fitting = 0;
	for (passed->count = 0; fitting < returns->count && !chain_is_root(chains, at);) {
		struct link link = *chain_link(chains, at);
		at = link.outer;
		bool is_frame = link.caller.role != CALLER_JUMP_POINT;
		if (is_frame && link.caller.vaddr != returns->items[fitting++].vaddr)
			return false;
		trial->is_confirmed |=
			is_frame && routine_role(link.caller.function) == ROUTINE_IS_THREAD_START;
		chains->failed |= !vec_push(passed, link.caller);
	}
	if (fitting < returns->count && at == CHAIN_EMPTY) {
		// A coroutine's first function returns to an address that was put there for it.
		if (fitting + 1 < returns->count || follows_call(self, &returns->items[fitting]))
			return false;
		trial->is_confirmed = true;
	} else if (fitting < returns->count) {
		trial->old_root = at;
		at = trial->new_callers = callers_from_returns(self, fitting);
	}
	while (trial->old_root && passed->count)
		at = chain_push(chains, at, passed->items[--passed->count]);
	if (trial->old_root)
		trial->stack = at;
	return true;
}

/** Where an offered stack comes from. Zeroed if that is not known. */
struct source {
	uint64_t origin, candidates; // as in struct ancestry
	bool is_own;		     // a part of the thread's own stack
};

static struct source own_source(const struct search *self, int index)
{
	return (struct source){ .candidates = self->scope->own->sources[index], .is_own = true };
}

/** Makes it a candidate if the returns allow. */
static bool offer(struct search *self, chain stack, struct source source)
{
	struct finding *found = self->found;
	struct trial trial = { .stack = stack };
	if (self->is_on_top)
		trial.stack = chain_push(self->chains, stack, self->goal);
	self->offers++;
	if (chain_link(self->chains, trial.stack)->depth > STACK_DEPTH_LIMIT ||
	    !try_returns(self, &trial))
		return false;
	if (!found->set.count) {
		found->old_root = trial.old_root;
		found->new_callers = trial.new_callers;
		found->is_confirmed = found->stays = found->has_one_ancestor = true;
		found->ancestry.origin = source.origin;
	}
	found->is_confirmed &= trial.is_confirmed;
	found->stays &= source.is_own;
	found->has_one_ancestor &= source.candidates && source.origin == found->ancestry.origin;
	if (source.is_own && self->scope->own->set.is_open && !found->set.is_open) {
		found->set.is_open = true;
		found->set.cause = self->scope->own->set.cause;
	}
	uint8_t count = found->set.count;
	int index = candidates_add(&found->set, trial.stack);
	if (index >= 0)
		found->ancestry.sources[index] =
			(index < count ? found->ancestry.sources[index] : 0) | source.candidates;
	return true;
}

static bool set_jump_point(const struct search *self, const struct activation *at)
{
	for (const struct link *link = chain_link(self->chains, at->callers);
	     link->caller.role == CALLER_JUMP_POINT; link = chain_link(self->chains, link->outer))
		// A tail call may have replaced the function that called setjmp.
		if (link->caller.vaddr == self->goal.vaddr &&
		    (!at->level || link->caller.function == at->function))
			return true;
	return false;
}

static bool catches(const struct search *self, const struct activation *at)
{
	const struct mapping *mapping = space_find(self->site->space, self->goal.vaddr);
	return mapping && caller_catches_at(&at->call, mapping, self->goal.vaddr);
}

static bool waits_at_goal(const struct search *self, const struct activation *at)
{
	uint8_t restarted = at->call.role == CALLER_SIGNALLED ? at->call.call_length : 0;
	return at->level && (at->call.vaddr == self->goal.vaddr ||
			     at->call.vaddr - restarted == self->goal.vaddr);
}

static bool was_signalled_at_goal(const struct search *self, const struct activation *at)
{
	return at->call.role >= CALLER_SIGNALLED && waits_at_goal(self, at);
}

static bool runs_goal_function(const struct search *self, const struct activation *at)
{
	return at->function == self->goal.function;
}

static bool is_running(UNUSED const struct search *self, const struct activation *at)
{
	return !at->level;
}

static bool is_running_goal_function(const struct search *self, const struct activation *at)
{
	return !at->level && runs_goal_function(self, at);
}

typedef bool activation_test(const struct search *self, const struct activation *at);

enum reach {
	NEAREST, // the first activation that passes is the only one that can be meant
	ALL,
};

/** Offers the thread's own stacks, cut at the activations that pass. Whether any fits. */
static bool offer_own(struct search *self, activation_test *passes, enum reach reach)
{
	const struct own_stacks *own = self->scope->own;
	bool fits = false;
	for (int i = 0; i < own->set.count; i++) {
		struct activation at = running_on(self, own->set.stacks[i]);
		bool has_passed = false;
		do {
			if (!passes(self, &at))
				continue;
			has_passed = true;
			if (!offer(self, at.callers, own_source(self, i)))
				continue;
			fits = true;
			// Unknown callers may hold another activation that would pass.
			self->found->set.is_open |=
				reach == ALL && chain_link(self->chains, at.callers)->root;
		} while (!(has_passed && reach == NEAREST) && step_out(self->chains, &at));
	}
	return fits;
}

static void note_entry(struct search *self, const struct parked *entry,
		       const struct candidates *set, bool fits)
{
	struct finding *found = self->found;
	found->set.is_open |= set->is_open;
	self->may_be_unlisted |= set->is_open;
	if (!fits)
		return;
	found->set.is_open |= found->taken_count == CANDIDATE_LIMIT ||
			      parking_is_open_at(self->scope->parking, entry->vaddr);
	// With one stack to resume, all doubt is what it was parked with.
	bool inherits = !found->taken_count && (set->count > 1 || set->is_open);
	found->set.cause = inherits ? set->cause : DOUBT_STACK_SWITCH;
	found->stays = false;
	if (found->taken_count < CANDIDATE_LIMIT)
		found->taken[found->taken_count++] = entry - self->scope->parking->stacks.items;
}

static bool offer_entry(struct search *self, const struct parked *entry)
{
	const struct search_scope *scope = self->scope;
	if (self->site->kind == GUESS_ON_TOP && entry->candidates == scope->just_parked &&
	    entry->copies == 1)
		return false; // nobody switches to the stack that they are on
	struct candidates set;
	candidates_get(scope->sets, entry->candidates, &set);
	struct ancestry ancestry = { 0 };
	if (entry->ancestry)
		ancestry_get(scope->ancestries, entry->ancestry, &ancestry);
	bool fits = false;
	for (int i = 0; i < set.count; i++)
		fits |= offer(self, set.stacks[i],
			      (struct source){ ancestry.origin, ancestry.sources[i], false });
	note_entry(self, entry, &set, fits);
	return fits;
}

/** Those that wait at an address; if `candidates` is not 0, only those that were parked as that. */
static bool offer_parked(struct search *self, uint64_t vaddr, uint32_t candidates)
{
	bool fits = false;
	vec_for_each(entry, &self->scope->parking->stacks)
		if (entry->vaddr == vaddr && !entry->is_fiber &&
		    (!candidates || entry->candidates == candidates))
			fits |= offer_entry(self, entry);
	return fits;
}

uint64_t search_other_address(const struct guess_site *site, const struct caller *top)
{
	// arm64's swapcontext() calls setcontext(), which goes on at a label in another
	// swapcontext(). The stack to resume then waits at the same call as this one.
	if (site->kind != GUESS_TRANSFER || !site->target || top->function != site->target)
		return 0;
	return !site->target->symbol || strstr(site->target->symbol, "swapcontext") ? top->vaddr
										    : 0;
}

static bool has_near_jump_point(const struct search *self)
{
	struct activation at = running_on(self, self->scope->own->set.stacks[0]);
	while (step_out(self->chains, &at) && at.level <= SWITCH_DEPTH)
		if (set_jump_point(self, &at))
			return true;
	return false;
}

static bool offer_saved_contexts(struct search *self)
{
	const struct chains *chains = self->chains;
	const struct link *top =
		chain_link(chains, chain_skip_jump_points(chains, self->scope->own->set.stacks[0]));
	uint64_t other = self->is_on_top ? 0 : search_other_address(self->site, &top->caller);
	if (routine_role(top->caller.function) == ROUTINE_RESUMES_ITS_OWN &&
	    offer_parked(self, self->goal.vaddr, self->scope->just_parked))
		return true;
	// A jump point just below a longjmp is rather where this stack will be resumed one day.
	bool is_switch = has_near_jump_point(self);
	if (!is_switch)
		offer_own(self, set_jump_point, ALL);
	if (!offer_parked(self, self->goal.vaddr, 0) && other && other != self->goal.vaddr)
		offer_parked(self, other, 0);
	if (is_switch)
		offer_own(self, set_jump_point, ALL);
	return self->found->set.count;
}

/** Tries the kinds of evidence from the strongest on. */
static bool find_goal(struct search *self)
{
	const struct search_scope *scope = self->scope;
	struct finding *found = self->found;
	self->offers = 0;
	if (offer_saved_contexts(self) || offer_own(self, catches, NEAREST))
		return true;
	found->must_wait =
		scope->may_wait && table_get(&scope->clues->left_at, self->goal.vaddr, 0);
	if (found->must_wait)
		return true;
	bool was_contradicted = self->offers;
	if (self->may_be_unlisted ||
	    (!offer_own(self, waits_at_goal, ALL) && !offer_own(self, runs_goal_function, ALL)))
		return false;
	self->may_be_unlisted =
		was_contradicted || (parking_is_open_at(scope->parking, self->goal.vaddr) &&
				     follows_call(self, &self->goal));
	found->set.is_open |= self->may_be_unlisted;
	return true;
}

/** The code at the target runs on top of a stack, which its first return tells. */
static bool find_first_return(struct search *self)
{
	if (!self->returns->count || self->may_be_unlisted)
		return false;
	self->goal = self->returns->items[0];
	self->is_on_top = true;
	bool is_found = find_goal(self);
	self->is_on_top = false;
	return is_found;
}

chain search_fiber_boundary(const struct chains *chains, chain stack)
{
	for (; !chain_is_root(chains, stack); stack = chain_link(chains, stack)->outer)
		if (routine_role(chain_link(chains, stack)->caller.function) ==
		    ROUTINE_STARTS_FIBER)
			return stack;
	return CHAIN_EMPTY;
}

/** Code that throws an exception there never returns, and only later guesses can tell. */
static bool find_any_parked(struct search *self)
{
	vec_for_each(entry, &self->scope->parking->stacks) {
		self->goal = (struct caller){ entry->vaddr, entry->function, .call_length = 1 };
		self->is_on_top = true;
		if (!entry->is_fiber)
			offer_entry(self, entry);
	}
	self->is_on_top = false;
	return self->found->set.count;
}

static bool find_fiber_parent(struct search *self)
{
	const struct own_stacks *own = self->scope->own;
	for (int i = 0; i < own->set.count; i++) {
		chain boundary = search_fiber_boundary(self->chains, own->set.stacks[i]);
		if (boundary)
			offer(self, chain_link(self->chains, boundary)->outer, own_source(self, i));
	}
	return self->found->set.count;
}

static bool find_fiber(struct search *self)
{
	const struct search_scope *scope = self->scope;
	CLEANUP(free_pointee) caller_list frames = { 0 };
	vec_for_each(entry, &scope->parking->stacks) {
		struct candidates set;
		candidates_get(scope->sets, entry->candidates, &set);
		bool fits = false;
		for (int i = 0; entry->is_fiber && i < set.count; i++) {
			chain_unfold(self->chains, set.stacks[i], CHAIN_EMPTY, &frames);
			for (int j = 0; j < scope->own->set.count; j++)
				fits |= offer(self,
					      chain_push_all(self->chains,
							     scope->own->set.stacks[j],
							     frames.items, frames.count),
					      own_source(self, j));
		}
		if (entry->is_fiber)
			note_entry(self, entry, &set, fits);
	}
	// The resumer stays below the fiber, so what is learned of one holds for the other.
	self->found->stays = self->found->set.count;
	return self->found->set.count;
}

static bool find_new_stack(struct search *self)
{
	const struct search_scope *scope = self->scope;
	// A trampoline with no symbol, unless it is a handler on a stack that we have not seen.
	struct caller target = { .vaddr = self->site->to };
	return !self->may_be_unlisted && !follows_call(self, &target) && !scope->parking->is_open &&
	       !chain_link(self->chains, scope->own->set.stacks[0])->root &&
	       offer(self, CHAIN_EMPTY, (struct source){ 0 });
}

static bool find_after_switch(struct search *self)
{
	switch (routine_role(self->site->source)) {
	case ROUTINE_SUSPENDS_FIBER:
		return find_fiber_parent(self);
	case ROUTINE_RESUMES_FIBER:
		return find_fiber(self);
	default:
		if (self->site->kind == GUESS_ENTRY &&
		    !table_get(&self->scope->clues->on_top, self->site->from, 0))
			return offer(self, CHAIN_EMPTY, (struct source){ 0 });
		if (self->returns->count)
			return find_first_return(self);
		// A routine that is not known by name may start new stacks as well.
		return (self->site->kind == GUESS_ON_TOP ||
			routine_role(self->site->source) == ROUTINE_RUNS_ON_TOP) &&
		       find_any_parked(self);
	}
}

static bool find(struct search *self)
{
	struct candidates *set = &self->found->set;
	switch ((enum guess_kind)self->site->kind) {
	case GUESS_PAUSE:
		set->is_open = self->scope->clues->has_pauses;
		set->cause = set->is_open ? DOUBT_PAUSE : self->scope->own->set.cause;
		return offer_own(self, is_running, NEAREST);
	case GUESS_RESUMPTION:
		set->cause = DOUBT_PAUSE;
		if (offer_own(self, was_signalled_at_goal, NEAREST))
			return true;
		set->is_open = true;
		return offer_own(self, is_running_goal_function, NEAREST);
	case GUESS_JUMP:
		if (offer_own(self, waits_at_goal, ALL) || offer_own(self, set_jump_point, ALL))
			return true;
		offer_own(self, runs_goal_function, ALL);
		offer_own(self, is_running, NEAREST);
		return set->count;
	case GUESS_TRANSFER:
		set->is_open = table_get(&self->scope->clues->refuted_at, self->site->to, 0);
		return find_goal(self) || find_first_return(self) || find_new_stack(self);
	case GUESS_STRAY_RETURN:
		set->cause = DOUBT_STRAY_RETURN;
		if (!find_goal(self))
			offer_own(self, is_running, NEAREST); // the return was only a jump
		set->is_open = true;
		self->found->taken_count = 0; // it may not have been a switch at all
		return set->count || self->found->must_wait;
	case GUESS_ENTRY:
	case GUESS_ON_TOP:
		set->cause = DOUBT_STACK_SWITCH;
		return find_after_switch(self);
	default:
		return false;
	}
}

void search_candidates(const struct search_scope *scope, const struct guess_site *site,
		       const caller_list *returns, caller_list *scratch, struct finding *finding)
{
	struct search self = { .scope = scope,
			       .chains = scope->chains,
			       .site = site,
			       .returns = returns,
			       .scratch = scratch,
			       .found = finding,
			       .goal = { .vaddr = site->to, .function = site->target } };
	finding->set = (struct candidates){ .cause = DOUBT_NONLOCAL_JUMP };
	finding->taken_count = 0;
	finding->old_root = finding->new_callers = CHAIN_EMPTY;
	finding->has_one_ancestor = false;
	finding->stays = finding->is_confirmed = finding->is_refuted = finding->must_wait = false;
	if (find(&self)) {
		finding->set.is_open &= !finding->is_confirmed;
		finding->stays &= !self.may_be_unlisted ||
				  routine_role(site->source) == ROUTINE_RESUMES_FIBER;
		finding->has_one_ancestor &=
			finding->ancestry.origin
				? finding->taken_count == 1 && !self.may_be_unlisted
				: finding->stays;
		return;
	}
	finding->is_refuted = site->kind != GUESS_RESTART && !finding->set.is_open;
	// Nothing but the returns is left, and what they show is certain.
	finding->set =
		(struct candidates){ .count = 1, .stacks = { callers_from_returns(&self, 0) } };
	finding->stays = finding->has_one_ancestor = false;
}
