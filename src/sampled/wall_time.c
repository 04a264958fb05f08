#include "sampled/wall_time.h"

#include "perfdata/sample_record.h"
#include "session/event_choice.h"
#include "session/waiting.h"

/** A thread's running time, as it is shared out among its samples. */
struct account {
	uint64_t until_ns; // what has been added so far; 0 before the first sample
	uint64_t owed_ns;  // and not yet given to a sample
	size_t next_wait;
};

struct weighing {
	struct session *session;
	const range_list *window;
	struct waits waits;
	struct wall_time *wall;
};

static bool add_stackless(struct weighing *weighing, struct stackless_time time)
{
	return !time.weight_ns || vec_push(&weighing->wall->stackless, time);
}

static struct unspool_error *weigh_waits(struct weighing *weighing)
{
	struct session *session = weighing->session;
	uint64_t all_ns = 0, stackless_ns = 0;
	for (size_t i = 0; i < weighing->waits.thread_count; i++) {
		vec_for_each(wait, &weighing->waits.threads[i].waits) {
			uint64_t weight =
				ranges_overlap(weighing->window, wait->from_ns, wait->until_ns);
			all_ns += weight;
			if (wait->sample) {
				weighing->wall->weights_ns[wait->sample - 1] = weight;
				weighing->wall->labels[wait->sample - 1] = wait->label;
				continue;
			}
			stackless_ns += wait->precedes_recording ? 0 : weight;
			enum unwind_stop cause = wait->precedes_recording ? UNWIND_EARLIER_WAIT
									  : UNWIND_UNSAMPLED_WAIT;
			struct stackless_time time = { wait->from_ns,
						       weight,
						       machine_thread(session->machine, i)->tid,
						       wait->cpu,
						       wait->label,
						       cause };
			if (!add_stackless(weighing, time))
				return error_no_memory();
		}
	}
	if (stackless_ns > all_ns / 100)
		notices_add(&session->notices, "%s: for %.0f%% of the time off the CPU, %s; %s",
			    session->recording->path, 100.0 * stackless_ns / all_ns,
			    unwind_stop_text(UNWIND_UNSAMPLED_WAIT),
			    unwind_stop_remedy(UNWIND_UNSAMPLED_WAIT));
	return NULL;
}

/** Adds the time that the thread ran up to `time_ns`. */
static void advance(const struct weighing *weighing, const struct thread_waits *history,
		    struct account *account, uint64_t time_ns)
{
	uint64_t from_ns = account->until_ns ?: history->first_ns;
	for (; account->next_wait < history->waits.count; account->next_wait++) {
		const struct wait *wait = &history->waits.items[account->next_wait];
		if (wait->from_ns >= time_ns)
			break;
		account->owed_ns += ranges_overlap(weighing->window, from_ns, wait->from_ns);
		from_ns = wait->until_ns;
	}
	account->owed_ns += ranges_overlap(weighing->window, from_ns, time_ns);
	account->until_ns = MAX(from_ns, time_ns);
}

/** A clock is best, and else a hardware counter: other events come at no steady pace. */
static const char *choose_running_event(const struct session *session,
					const struct event_choice *choice)
{
	const char *chosen = NULL;
	vec_for_each(event, &session->recording->events) {
		const char *name = choice->names[event->index];
		if (!name || !event->sample_count || event_samples_switches(event))
			continue;
		if (event_is_clock(event) || session->options.event)
			return name;
		if (event->attr.type != PERF_TYPE_SOFTWARE &&
		    event->attr.type != PERF_TYPE_TRACEPOINT)
			chosen = chosen ?: name;
	}
	return chosen;
}

static void weigh_sample(struct weighing *weighing, struct account *accounts, size_t index,
			 const struct perf_sample *sample)
{
	const struct thread *thread =
		machine_context(weighing->session->machine, sample->tid, sample->time_ns).thread;
	const struct thread_waits *history = &weighing->waits.threads[thread->index];
	struct account *account = &accounts[thread->index];
	advance(weighing, history, account, MIN(sample->time_ns, history->last_ns));
	// A clock that skips the kernel has missed the rest, which is no time of this stack's.
	uint64_t weight = event_is_clock(sample->event) ? MIN(sample->period, account->owed_ns)
							: account->owed_ns;
	weighing->wall->weights_ns[index] = weight;
	account->owed_ns -= weight;
}

static struct unspool_error *weigh_running(struct weighing *weighing)
{
	const struct session *session = weighing->session;
	const struct recording *recording = session->recording;
	AUTO_FREE struct account *accounts =
		calloc(weighing->waits.thread_count, sizeof(*accounts));
	CLEANUP(event_choice_free) struct event_choice choice = { 0 };
	struct unspool_error *err =
		accounts ? event_choose_recorded(recording, session->options.event, &choice)
			 : error_no_memory();
	if (err)
		return err;
	const char *name = choose_running_event(session, &choice);
	for (size_t i = 0; name && i < recording->samples.count; i++) {
		struct perf_sample sample;
		if (weighing->wall->labels[i].state)
			continue;
		perf_sample_read(recording, &recording->samples.items[i], &sample);
		if (choice.names[sample.event->index] == name &&
		    ranges_keep(weighing->window, sample.time_ns))
			weigh_sample(weighing, accounts, i, &sample);
	}
	for (size_t i = 0; i < weighing->waits.thread_count; i++) {
		const struct thread_waits *history = &weighing->waits.threads[i];
		advance(weighing, history, &accounts[i], history->last_ns);
		struct stackless_time rest = { history->last_ns,
					       accounts[i].owed_ns,
					       machine_thread(session->machine, i)->tid,
					       -1,
					       { .state = WAIT_NONE },
					       UNWIND_UNSAMPLED_RUN };
		if (!add_stackless(weighing, rest))
			return error_no_memory();
	}
	return NULL;
}

struct unspool_error *wall_time_find(struct session *session, struct wall_time *wall)
{
	size_t count = session->recording->samples.count;
	wall->weights_ns = calloc(count + 1, sizeof(*wall->weights_ns));
	wall->labels = calloc(count + 1, sizeof(*wall->labels));
	if (!wall->weights_ns || !wall->labels)
		return error_no_memory();
	struct weighing weighing = { session, &session->options.filter.times_ns, .wall = wall };
	struct unspool_error *err =
		session_find_waits(session, &weighing.waits) ?: weigh_waits(&weighing);
	if (!err && session->options.weight == WEIGHT_WALL)
		err = weigh_running(&weighing);
	waits_free(&weighing.waits);
	return err;
}

void wall_time_free(struct wall_time *wall)
{
	free(wall->weights_ns);
	free(wall->labels);
	vec_free(&wall->stackless);
}
