#include "stack/hindsight/settle.h"

#include "base/heap.h"
#include "code/call_site.h"
#include "code/runtimes.h"
#include "stack/hindsight/search.h"

enum {
	// A scheduler may run a few calls deep on top of the stack that it is about to leave.
	WAITING_DEPTH = 16,
	// Times are coarse, so a stack may seem to be resumed before another thread has parked it.
	// The resumption then waits for that, but no longer than this.
	PATIENCE_NS = 1 << 20,
	ROUND_LIMIT = 3,
};

struct process {
	struct parking parking;
	struct owner *waiters; // whose next guess waits for another thread
	uint32_t thread_count; // of those that have guesses
	bool has_begun;
};

/** How far one owner's guesses are settled. */
struct owner {
	struct guess_log *log;
	struct process *process;
	size_t next;
	enum {
		OWNER_READY,
		OWNER_WAITING,
		OWNER_WOKEN
	} state;
	struct owner *next_waiter;
	struct parked just_parked; // since its last switch of stacks; zeroed if none
};

struct settling {
	struct journal *journal;
	struct chains *chains;
	struct settlement *out;
	struct clues clues;
	struct owner *owners;
	struct process *processes; // at the index of their first owner
	struct table process_numbers;
	bool has_times;
	bool failed; // memory ran out

	// Of the guess at hand.
	struct own_stacks own;
	struct finding found;
	caller_list returns, scratch;
};

static void add_address(struct settling *self, struct table *set, uint64_t vaddr)
{
	self->failed |= vaddr && !table_set(set, vaddr, 0, true);
}

static void find_clues(struct settling *self, const struct guess *guess)
{
	const struct guess_site *site = journal_site(self->journal, guess);
	struct clues *clues = &self->clues;
	const struct chains *chains = self->chains;
	const struct caller *top =
		&chain_link(chains, chain_skip_jump_points(chains, guess->frames))->caller;
	bool starts_function = site->kind == GUESS_ENTRY || site->kind == GUESS_ON_TOP;
	if (starts_function || site->kind == GUESS_TRANSFER || site->kind == GUESS_PARK)
		add_address(self, &clues->left_at, top->vaddr);
	if (site->kind == GUESS_TRANSFER || site->kind == GUESS_STRAY_RETURN) {
		add_address(self, &clues->resumed_at, site->to);
		add_address(self, &clues->resumed_at, search_other_address(site, top));
	}
	if (!starts_function)
		return;
	enum routine_role role = routine_role(site->source);
	bool is_on_top = site->kind == GUESS_ON_TOP || role == ROUTINE_RUNS_ON_TOP;
	if (is_on_top)
		add_address(self, &clues->on_top, site->from);
	if (!guess->returns) {
		clues->resumes_anywhere |= is_on_top && role != ROUTINE_SUSPENDS_FIBER;
		return;
	}
	chain first =
		chain_pop(chains, guess->returns, chain_link(chains, guess->returns)->depth - 1);
	uint64_t vaddr = chain_link(chains, first)->caller.vaddr;
	if (call_precedes(space_find(site->space, vaddr), vaddr)) {
		add_address(self, &clues->resumed_at, vaddr);
		add_address(self, &clues->on_top, site->from);
	}
}

/** Sets self->own. False if the guess builds on one that is not settled yet. */
static bool list_own_stacks(struct settling *self, const struct guess *guess)
{
	const struct guess *base = journal_find(self->journal, guess->origin);
	struct candidates below = { .count = 1 };
	if (base && base->candidates)
		candidates_get(&self->out->sets, base->candidates, &below);
	else if (guess->origin != ORIGIN_THREAD_START)
		below.stacks[0] = chain_new_root(self->chains);
	struct own_stacks *own = &self->own;
	own->set.count = 0;
	own->set.is_open = below.is_open;
	own->set.cause = below.cause;
	chain_unfold(self->chains, guess->frames, CHAIN_EMPTY, &self->scratch);
	for (int i = 0; i < below.count; i++) {
		chain stack = chain_pop(self->chains, below.stacks[i], guess->revealed);
		stack = chain_push_all(self->chains, stack, self->scratch.items,
				       self->scratch.count);
		uint8_t count = own->set.count;
		int index = candidates_add(&own->set, stack);
		own->sources[index] = (index < count ? own->sources[index] : 0) | 1ULL << i;
	}
	return !base || base->candidates;
}

/** The caller in which a stack that is left will be resumed, or NULL. Leaves its callers. */
static const struct caller *find_waiting_place(const struct settling *self, chain *stack)
{
	chain level_top = *stack;
	for (uint32_t level = 0; level < WAITING_DEPTH && !chain_is_root(self->chains, *stack);) {
		const struct link *link = chain_link(self->chains, *stack);
		bool is_frame = link->caller.role != CALLER_JUMP_POINT;
		*stack = link->outer;
		if (is_frame) {
			level_top = link->outer;
			level++;
		}
		if ((is_frame || level <= SWITCH_DEPTH) &&
		    (table_get(&self->clues.resumed_at, link->caller.vaddr, 0) ||
		     (is_frame && self->clues.resumes_anywhere))) {
			*stack = level_top;
			return &link->caller;
		}
	}
	return NULL;
}

static void park_set(struct settling *self, struct owner *owner, struct parked parked,
		     struct candidates *set)
{
	// An open set is marked whatever it holds, so the others would only cost time.
	if (set->is_open)
		set->count = 1;
	if (set->count == 1 && !set->is_open)
		set->cause = DOUBT_UNSPECIFIED; // so that equal stacks are equal sets
	parked.candidates = candidates_keep(&self->out->sets, set);
	parked.copies = 1;
	parked.thread = owner->log->thread;
	// A scheduler that runs on top of the stack that it has parked does not park it again.
	if (!parked.is_fiber && parked.candidates == owner->just_parked.candidates &&
	    parked.vaddr == owner->just_parked.vaddr)
		return;
	owner->just_parked = parked;
	self->failed |= !parked.candidates || !parking_add(&owner->process->parking, parked);
}

static void park_own(struct settling *self, struct owner *owner, const struct guess *guess)
{
	const struct candidates *own = &self->own.set;
	struct candidates set = { .is_open = own->is_open, .cause = own->cause };
	struct parked parked = { 0 };
	struct ancestry ancestry = { .origin = guess->origin };
	for (int i = 0; i < own->count; i++) {
		chain stack = own->stacks[i];
		const struct caller *place = find_waiting_place(self, &stack);
		if (place && !parked.vaddr)
			parked = (struct parked){ .vaddr = place->vaddr,
						  .function = place->function };
		if (place && place->vaddr == parked.vaddr)
			ancestry.sources[candidates_add(&set, stack)] |= self->own.sources[i];
	}
	if (set.count > 1 && !set.is_open) {
		parked.ancestry = ancestry_keep(&self->out->ancestries, &ancestry, &set);
		self->failed |= !parked.ancestry;
	}
	if (set.count)
		park_set(self, owner, parked, &set);
}

/** A handler that at once suspends its own fiber passes on the one that it was given. */
static void take_inner_fiber(struct settling *self, struct owner *owner, const struct guess *guess,
			     struct candidates *inner)
{
	struct parking *parking = &owner->process->parking;
	if (!owner->just_parked.is_fiber || guess->frames || guess->revealed)
		return;
	for (uint32_t i = 0; i < parking->stacks.count; i++) {
		const struct parked *entry = &parking->stacks.items[i];
		if (entry->is_fiber && entry->candidates == owner->just_parked.candidates) {
			candidates_get(&self->out->sets, entry->candidates, inner);
			self->failed |= !parking_take(parking, &self->out->sets, &i, 1);
			return;
		}
	}
}

static void park_fiber(struct settling *self, struct owner *owner, const struct guess *guess)
{
	struct chains *chains = self->chains;
	const struct candidates *own = &self->own.set;
	struct candidates inner = { .count = 1 };
	take_inner_fiber(self, owner, guess, &inner);
	struct candidates set = { .is_open = own->is_open || inner.is_open, .cause = own->cause };
	caller_list *frames = &self->scratch;
	for (int i = 0; i < own->count; i++) {
		chain boundary = search_fiber_boundary(chains, own->stacks[i]);
		if (!boundary)
			continue;
		chain_unfold(chains, own->stacks[i], chain_link(chains, boundary)->outer, frames);
		chain fiber = chain_push_all(chains, CHAIN_EMPTY, frames->items, frames->count);
		for (int j = 0; j < inner.count; j++) {
			chain_unfold(chains, inner.stacks[j], CHAIN_EMPTY, frames);
			candidates_add(&set,
				       chain_push_all(chains, fiber, frames->items, frames->count));
		}
	}
	if (set.count)
		park_set(self, owner, (struct parked){ .is_fiber = true }, &set);
	else
		owner->process->parking.is_open = true;
}

static void learn_from_refutation(struct settling *self, const struct owner *owner,
				  const struct guess *guess)
{
	struct clues *clues = &self->clues;
	const struct guess_site *site = journal_site(self->journal, guess);
	const struct guess *base = journal_find(self->journal, guess->origin);
	const struct guess_site *base_site = base ? journal_site(self->journal, base) : site;
	clues->has_pauses |= site->kind == GUESS_PAUSE || base_site->kind == GUESS_PAUSE;
	if (site->kind != GUESS_TRANSFER || owner->process->parking.is_open)
		return;
	add_address(self, &clues->refuted_at, site->to);
	// What we took for a new stack may have had the callers that this guess was looking for.
	if (base_site->kind == GUESS_ENTRY)
		add_address(self, &clues->on_top, base_site->from);
}

static void take_from_parking(struct settling *self, struct owner *owner)
{
	struct finding *found = &self->found;
	struct parking *parking = &owner->process->parking;
	// Without times, another thread may have parked it only later.
	for (size_t i = 0; !self->has_times && i < found->taken_count; i++)
		found->set.is_open |=
			parking->stacks.items[found->taken[i]].thread != owner->log->thread;
	self->failed |= !parking_take(parking, &self->out->sets, found->taken, found->taken_count);
}

static void draw_conclusions(struct settling *self, struct owner *owner, struct guess *guess)
{
	const struct guess_site *site = journal_site(self->journal, guess);
	struct finding *found = &self->found;
	struct settlement *out = self->out;
	struct parking *parking = &owner->process->parking;
	if (found->taken_count)
		take_from_parking(self, owner);
	if (routine_role(site->source) == ROUTINE_SUSPENDS_FIBER) {
		park_fiber(self, owner, guess);
	} else if (site->kind != GUESS_PAUSE) {
		if (!found->stays && site->kind >= GUESS_TRANSFER)
			park_own(self, owner, guess);
		owner->just_parked = (struct parked){ 0 };
	}
	if (found->is_refuted)
		learn_from_refutation(self, owner, guess);
	self->clues.has_pauses |= site->kind == GUESS_RESUMPTION && found->set.is_open;
	// The thread may have run unseen, and left stacks waiting.
	parking->is_open |=
		site->kind <= GUESS_RESUMPTION && (!found->stays || self->clues.has_pauses);
	if (found->old_root && !table_get(&out->extensions, found->old_root, 0)) {
		self->failed |=
			!table_set(&out->extensions, found->old_root, 0, found->new_callers);
		if (found->set.is_open || found->set.count > 1)
			add_address(self, &out->uncertain, found->old_root);
	}
	guess->candidates = candidates_keep(&out->sets, &found->set);
	guess->possible = candidates_all(&found->set);
	guess->is_confirmed = found->is_confirmed;
	if (found->has_one_ancestor)
		guess->ancestry = ancestry_keep(&out->ancestries, &found->ancestry, &found->set);
	self->failed |= !guess->candidates || (found->has_one_ancestor && !guess->ancestry) ||
			!vec_push(&out->order, guess);
}

static struct process *find_process(const struct settling *self, const struct thread *thread)
{
	uint32_t number = thread ? table_get(&self->process_numbers, (uint32_t)thread->pid, 0) : 0;
	return number ? &self->processes[number - 1] : NULL;
}

/** A forked process has copies of the stacks that waited in its parent, and we do not list them. */
static void begin_process(struct settling *self, const struct owner *owner)
{
	const struct process *parent = find_process(self, owner->log->thread->parent);
	owner->process->has_begun = true;
	owner->process->parking.is_open =
		parent && (parent->parking.is_open || parent->parking.stacks.count);
}

/** False if it has to wait for another thread. */
static bool settle(struct settling *self, struct owner *owner, struct guess *guess, bool may_wait)
{
	const struct guess_site *site = journal_site(self->journal, guess);
	if (!list_own_stacks(self, guess) && may_wait)
		return false;
	if (!owner->process->has_begun)
		begin_process(self, owner);
	if (site->kind == GUESS_EXEC) {
		parking_free(&owner->process->parking);
		return true;
	}
	if (site->kind == GUESS_PARK) {
		owner->just_parked = (struct parked){ 0 };
		park_own(self, owner, guess);
		return true;
	}
	struct search_scope scope = { .chains = self->chains,
				      .sets = &self->out->sets,
				      .ancestries = &self->out->ancestries,
				      .clues = &self->clues,
				      .parking = &owner->process->parking,
				      .own = &self->own,
				      .just_parked = owner->just_parked.candidates,
				      .may_wait = may_wait && owner->process->thread_count > 1 };
	chain_unfold(self->chains, guess->returns, CHAIN_EMPTY, &self->returns);
	search_candidates(&scope, site, &self->returns, &self->scratch, &self->found);
	if (!self->found.must_wait)
		draw_conclusions(self, owner, guess);
	return !self->found.must_wait;
}

/** An owner's turn is at its next guess. One that waits has a last turn PATIENCE_NS later too. */
static struct heap_entry turn_of(const struct settling *self, struct owner *owner, bool is_last)
{
	uint64_t time_ns = self->has_times ? owner->log->guesses.items[owner->next].time_ns : 0;
	return (struct heap_entry){ time_ns + is_last * PATIENCE_NS,
				    2 * (owner - self->owners) + is_last, owner };
}

static void queue_owner(struct settling *self, heap *turns, struct owner *owner)
{
	const struct guess_log *log = owner->log;
	while (owner->next < log->guesses.count && !log->guesses.items[owner->next].site)
		owner->next++;
	if (owner->next < log->guesses.count)
		self->failed |= !heap_push(turns, turn_of(self, owner, false));
}

/** They go before any later guess, which might take the stack that they wait for. */
static void wake_waiters(struct settling *self, heap *turns, struct process *process)
{
	for (struct owner *owner = take(process->waiters); owner; owner = owner->next_waiter) {
		if (owner->state == OWNER_READY)
			continue;
		owner->state = OWNER_WOKEN;
		queue_owner(self, turns, owner);
	}
}

static void settle_in_order(struct settling *self)
{
	CLEANUP(free_pointee) heap turns = { 0 };
	for (size_t i = 0; i < self->journal->logs.count; i++)
		queue_owner(self, &turns, &self->owners[i]);
	while (turns.count && !self->failed && !self->chains->failed) {
		struct heap_entry turn = heap_pop(&turns);
		struct owner *owner = turn.item;
		bool is_last = turn.tie & 1;
		if (is_last &&
		    (owner->state != OWNER_WAITING || turn.key != turn_of(self, owner, true).key))
			continue; // that wait is over
		if (settle(self, owner, &owner->log->guesses.items[owner->next], !is_last)) {
			owner->next++;
			owner->state = OWNER_READY;
			wake_waiters(self, &turns, owner->process);
			queue_owner(self, &turns, owner);
			continue;
		}
		if (owner->state == OWNER_READY)
			self->failed |= !heap_push(&turns, turn_of(self, owner, true));
		owner->state = OWNER_WAITING;
		owner->next_waiter = owner->process->waiters;
		owner->process->waiters = owner;
	}
}

static void prepare(struct settling *self)
{
	bool needs_times = settle_needs_times(self->journal);
	for (size_t i = 0; i < self->journal->logs.count; i++) {
		struct guess_log *log = &self->journal->logs.items[i];
		struct process *process = find_process(self, log->thread);
		if (log->thread && !process) {
			process = &self->processes[i];
			self->failed |= !table_set(&self->process_numbers,
						   (uint32_t)log->thread->pid, 0, i + 1);
		}
		if (process)
			process->thread_count++;
		self->owners[i] = (struct owner){ .log = log, .process = process };
		vec_for_each(guess, &log->guesses) {
			self->has_times |= needs_times && guess->time_ns;
			if (guess->site)
				find_clues(self, guess);
		}
	}
}

static void start_round(struct settling *self)
{
	settlement_free(self->out);
	for (size_t i = 0; i < self->journal->logs.count; i++) {
		struct owner *owner = &self->owners[i];
		*owner = (struct owner){ .log = owner->log, .process = owner->process };
		parking_free(&self->processes[i].parking);
		self->processes[i].has_begun = false;
		vec_for_each(guess, &owner->log->guesses)
			guess->candidates = guess->ancestry = 0;
	}
}

static size_t count_lessons(const struct clues *clues)
{
	return clues->refuted_at.count + clues->on_top.count + clues->has_pauses;
}

bool settle_guesses(struct journal *journal, struct settlement *settlement)
{
	size_t count = journal->logs.count;
	AUTO_FREE struct owner *owners = calloc(count + 1, sizeof(*owners));
	AUTO_FREE struct process *processes = calloc(count + 1, sizeof(*processes));
	if (!owners || !processes)
		return false;
	struct settling self = { .journal = journal,
				 .chains = &journal->chains,
				 .out = settlement,
				 .owners = owners,
				 .processes = processes };
	prepare(&self);
	// A refutation casts doubt on like guesses before it too, so it takes another round.
	for (size_t round = 0, lessons = SIZE_MAX;
	     round < ROUND_LIMIT && lessons != count_lessons(&self.clues); round++) {
		lessons = count_lessons(&self.clues);
		start_round(&self);
		settle_in_order(&self);
	}
	settlement->has_pauses = self.clues.has_pauses;
	for (size_t i = 0; i < count; i++)
		parking_free(&processes[i].parking);
	table_free(&self.clues.resumed_at);
	table_free(&self.clues.left_at);
	table_free(&self.clues.on_top);
	table_free(&self.clues.refuted_at);
	table_free(&self.process_numbers);
	vec_free(&self.returns);
	vec_free(&self.scratch);
	return !self.failed && !journal_failed(journal);
}

void settlement_free(struct settlement *settlement)
{
	intern_free(&settlement->sets);
	intern_free(&settlement->ancestries);
	vec_free(&settlement->order);
	table_free(&settlement->extensions);
	table_free(&settlement->uncertain);
}

static bool may_switch_stacks(const struct journal *journal, const struct guess_log *log)
{
	vec_for_each(guess, &log->guesses) {
		uint64_t kind = guess->site ? journal_site(journal, guess)->kind : GUESS_NONE;
		if (kind >= GUESS_TRANSFER && kind != GUESS_EXEC)
			return true;
	}
	return false;
}

bool settle_needs_times(const struct journal *journal)
{
	enum {
		HAS_THREAD = 1,
		HAS_THREADS = 2,
		SWITCHES = 4
	};
	CLEANUP(table_free) struct table processes = { 0 };
	vec_for_each(log, &journal->logs) {
		if (!log->thread)
			continue;
		uint32_t known = table_get(&processes, (uint32_t)log->thread->pid, 0);
		known |= (known ? HAS_THREADS : HAS_THREAD) |
			 (may_switch_stacks(journal, log) ? SWITCHES : 0);
		if ((known & HAS_THREADS && known & SWITCHES) ||
		    !table_set(&processes, (uint32_t)log->thread->pid, 0, known))
			return true;
	}
	return false;
}
