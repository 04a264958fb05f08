#include "latency/ranking.h"

#include "symbolize/site.h"

/** One function's calls in one band of durations. */
struct function_band {
	const struct function *function;
	uint64_t calls, weight, max;
	uint32_t band;
};

struct ranker {
	struct timer timer;
	VEC(struct function_band) bands;
	struct table numbers;
};

static void enter(UNUSED struct timer *timer, UNUSED struct timed_thread *thread)
{
}

static void leave(struct timer *timer, struct timed_thread *thread, const struct timed_call *call,
		  bool is_whole)
{
	struct ranker *self = container_of(timer, struct ranker, timer);
	const struct function *function = vec_last(&thread->calls)->function;
	if (!is_whole || !function)
		return;
	uint64_t value = timer_value(timer, call);
	uint32_t band = band_of(value),
		 number = table_get(&self->numbers, (uintptr_t)function, band);
	if (!number) {
		timer->failed |=
			!vec_push(&self->bands,
				  (struct function_band){ function, 1, value, value, band }) ||
			!table_set(&self->numbers, (uintptr_t)function, band, self->bands.count);
		return;
	}
	struct function_band *entry = &self->bands.items[number - 1];
	entry->calls++;
	entry->weight += value;
	entry->max = MAX(entry->max, value);
}

static int by_function_and_band(const void *left, const void *right)
{
	const struct function_band *a = left, *b = right;
	return COMPARE((uintptr_t)a->function, (uintptr_t)b->function) ?: COMPARE(a->band, b->band);
}

/** From one function's bands, in rising order. */
static struct function_latency sum_up(const struct function_band *first,
				      const struct function_band *end)
{
	struct function_latency sum = { .function = first->function, .max = end[-1].max };
	for (const struct function_band *band = first; band < end; band++)
		sum.calls += band->calls;
	const struct function_band *median = first;
	for (uint64_t rank = rank_at(sum.calls, 0.5); rank > median->calls; median++)
		rank -= median->calls;
	sum.median = median->weight / median->calls;
	// Of calls that are shorter than the clock's tick, one that meets a tick is not slow.
	for (const struct function_band *band = median; sum.median && band < end; band++) {
		if (band->band < first_slow_band(median->band))
			continue;
		sum.slow_calls += band->calls;
		sum.lost += band->weight - band->calls * sum.median;
	}
	return sum;
}

static int most_lost_first(const void *left, const void *right)
{
	const struct function_latency *a = left, *b = right;
	return COMPARE(b->lost, a->lost) ?: strcmp(a->name, b->name) ?: strcmp(image_path(a->function->image), image_path(b->function->image)) ?: COMPARE(a->function->start, b->function->start);
}

static void ranker_free(struct ranker *self)
{
	vec_free(&self->bands);
	table_free(&self->numbers);
}

struct unspool_error *latency_rank(struct session *session, bool by_instructions,
				   struct latency_ranking *ranking)
{
	CLEANUP(ranker_free)
	struct ranker self = {
		.timer = { .enter = enter, .leave = leave, .by_instructions = by_instructions }
	};
	struct unspool_error *err = timer_run(&self.timer, session);
	if (err)
		return err;
	ranking->by_instructions = self.timer.by_instructions;
	vec_sort(&self.bands, by_function_and_band);
	const struct function_band *bands = self.bands.items;
	for (size_t first = 0, end = 0; first < self.bands.count; first = end) {
		while (end < self.bands.count && bands[end].function == bands[first].function)
			end++;
		struct function_latency sum = sum_up(bands + first, bands + end);
		ranking->calls += sum.calls;
		if (!sum.slow_calls)
			continue;
		sum.name = site_of_function(sum.function, session_naming(session)).name;
		if (!vec_push(&ranking->functions, sum))
			return error_no_memory();
	}
	vec_sort(&ranking->functions, most_lost_first);
	return NULL;
}

void latency_ranking_free(struct latency_ranking *ranking)
{
	vec_free(&ranking->functions);
}
