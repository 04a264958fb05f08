#include "machine/waits.h"

#include <inttypes.h>

#include "perfdata/sample_record.h"
#include "perfdata/sideband.h"
#include "perfdata/stack_kinds.h"
#include "perfdata/tracepoint.h"

// A switch takes time, so a sample this close to its record is no sign that the thread is back.
#define SWITCH_SLACK_NS 100000

/** How far the search has got with one thread. */
struct thread_progress {
	bool is_waiting; // in the last of its waits
	bool has_switch_record, has_ended;
	uint64_t sampled_ns; // when it was first seen to run during that wait; 0 if it was not
};

#define CPU_SLOTS 1024 // CPUs that share one only make a loss seem shorter

/** A time in which a CPU's buffer was full. */
struct loss {
	uint64_t from_ns, until_ns;
};

struct search {
	const struct recording *recording;
	const struct machine *machine;
	struct waits *waits;
	struct thread_progress *progress; // by thread

	bool has_switch_records, flags_preemption;
	const struct perf_event *switch_event; // whose samples start waits, or NULL
	struct sched_switch_layout layout;
	uint64_t first_ns, last_ns; // of the whole recording, so far
	uint64_t estimated;	    // waits whose end was not recorded
	uint64_t last_record_ns[CPU_SLOTS];
	VEC(struct loss) losses; // in the order of their ends
	bool is_out_of_memory;
};

/** A thread at the time of the record in hand. */
struct subject {
	struct thread_waits *history;
	struct thread_progress *progress;
	const struct thread *thread;
	uint64_t time_ns;
};

bool event_samples_switches(const struct perf_event *event)
{
	return event_is_sched_switch(event) ||
	       (event->attr.type == PERF_TYPE_SOFTWARE &&
		event->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static bool has_switch_records(const struct recording *recording)
{
	vec_for_each(record, &recording->sideband) {
		uint32_t type = record_header_at(record->bytes, recording->big_endian).type;
		if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
			return true;
	}
	vec_for_each(event, &recording->events)
		if (event->attr.context_switch)
			return true;
	return false;
}

static const struct perf_event *choose_switch_event(const struct recording *recording)
{
	const struct perf_event *chosen = NULL;
	vec_for_each(event, &recording->events)
		if (event_samples_switches(event) && event->sample_count &&
		    (!chosen || (event_has_stacks(event) && !event_has_stacks(chosen))))
			chosen = event;
	return chosen;
}

bool recording_has_waits(const struct recording *recording)
{
	return has_switch_records(recording) || choose_switch_event(recording);
}

/** False for the idle task, and for a thread that is unknown. */
static bool find_subject(struct search *search, int32_t tid, uint64_t time_ns,
			 struct subject *subject)
{
	if (!time_ns)
		return false;
	search->first_ns = search->first_ns ?: time_ns;
	search->last_ns = MAX(search->last_ns, time_ns);
	const struct thread *thread = machine_context(search->machine, tid, time_ns).thread;
	*subject = (struct subject){ &search->waits->threads[thread->index],
				     &search->progress[thread->index], thread, search->last_ns };
	return thread->tid > 0;
}

static void note_alive(const struct subject *subject)
{
	subject->history->first_ns = subject->history->first_ns ?: subject->time_ns;
	subject->history->last_ns = subject->time_ns;
}

/** `is_recorded` says that the thread came back just now; else it did so at some time before. */
static void end_wait(struct search *search, const struct subject *subject, bool is_recorded)
{
	struct thread_progress *progress = subject->progress;
	note_alive(subject);
	if (!progress->is_waiting)
		return;
	struct wait *wait = vec_last(&subject->history->waits);
	wait->until_ns = progress->sampled_ns ?: subject->time_ns;
	bool is_estimate = !is_recorded || subject->time_ns - wait->until_ns > SWITCH_SLACK_NS;
	search->estimated += is_estimate;
	wait->label.spans_loss = is_estimate && search->has_switch_records;
	*progress = (struct thread_progress){ 0 };
}

/** NULL when out of memory. */
static struct wait *start_wait(struct search *search, const struct subject *subject, int32_t cpu)
{
	end_wait(search, subject, false);
	struct wait wait = { subject->time_ns, .cpu = cpu, .label.state = WAIT_UNKNOWN };
	if (!vec_push(&subject->history->waits, wait)) {
		search->is_out_of_memory = true;
		return NULL;
	}
	subject->progress->is_waiting = true;
	return vec_last(&subject->history->waits);
}

static void switch_in(struct search *search, const struct subject *subject)
{
	if (!subject->history->first_ns && !subject->thread->parent &&
	    subject->time_ns > search->first_ns) {
		struct subject at_start = *subject;
		at_start.time_ns = search->first_ns;
		struct wait *wait = start_wait(search, &at_start, -1);
		if (wait)
			wait->precedes_recording = true;
	}
	end_wait(search, subject, true);
}

static void switch_out(struct search *search, const struct subject *subject,
		       const struct sideband *record)
{
	struct thread_progress *progress = subject->progress;
	bool follows_sample =
		progress->is_waiting && !progress->has_switch_record && !progress->sampled_ns;
	struct wait *wait = follows_sample ? vec_last(&subject->history->waits)
					   : start_wait(search, subject, record->cpu);
	if (!wait)
		return;
	progress->has_switch_record = true;
	wait->from_ns = subject->time_ns;
	if (record->context_switch.is_preempted)
		wait->label.state = WAIT_PREEMPTED;
	else if (search->flags_preemption)
		wait->label.state = WAIT_BLOCKED;
}

static void end_thread(struct search *search, const struct subject *subject)
{
	end_wait(search, subject, false);
	subject->progress->has_ended = true;
}

/** The kernel reports a loss once there is room again, so it began after the record before. */
static void note_record(struct search *search, int32_t cpu, uint64_t time_ns, bool reports_loss)
{
	uint64_t *last_ns = &search->last_record_ns[(uint32_t)cpu % CPU_SLOTS];
	if (reports_loss && !vec_push(&search->losses, (struct loss){ *last_ns, time_ns }))
		search->is_out_of_memory = true;
	*last_ns = time_ns;
}

static void take_sideband(struct search *search, const struct record *source)
{
	struct sideband record;
	struct subject subject;
	if (!sideband_parse(search->recording, source, &record))
		return;
	note_record(search, record.cpu, record.time_ns, record.type == PERF_RECORD_LOST);
	bool is_exit = record.type == PERF_RECORD_EXIT;
	if (!find_subject(search, is_exit ? record.task.tid : record.tid, record.time_ns, &subject))
		return;
	// A thread that calls exec takes over the ID of its process's first one, which has ended.
	if (record.type == PERF_RECORD_COMM && record.comm.is_exec) {
		subject.progress->has_ended = false;
		end_wait(search, &subject, false);
	}
	if (subject.progress->has_ended)
		return;
	if (is_exit)
		end_thread(search, &subject);
	if (record.type != PERF_RECORD_SWITCH && record.type != PERF_RECORD_SWITCH_CPU_WIDE)
		return;
	if (record.context_switch.is_out)
		switch_out(search, &subject, &record);
	else
		switch_in(search, &subject);
}

static void take_switch_sample(struct search *search, const struct subject *subject,
			       const struct perf_sample *sample, const struct sched_switch *fields)
{
	if (fields && fields->has_ended)
		return end_thread(search, subject);
	// With a coarse clock, the switch record has the same time and has been taken first.
	struct wait *wait =
		subject->progress->is_waiting ? vec_last(&subject->history->waits) : NULL;
	if (!wait || wait->sample || wait->from_ns != subject->time_ns)
		wait = start_wait(search, subject, sample->cpu);
	if (!wait)
		return;
	if (event_has_stacks(sample->event))
		wait->sample = sample->record - search->recording->samples.items + 1;
	if (fields && wait->label.state == WAIT_UNKNOWN)
		wait->label.state = fields->is_runnable ? WAIT_PREEMPTED : WAIT_BLOCKED;
}

/** The time that a thread runs from one sample to the next; 0 if that is not fixed. */
static uint64_t sampling_interval_ns(const struct perf_sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	if (event_is_clock(sample->event))
		return sample->period;
	return attr->freq && attr->sample_freq ? 1000000000 / attr->sample_freq : 0;
}

static void take_running_sample(struct search *search, const struct subject *subject,
				const struct perf_sample *sample)
{
	struct thread_progress *progress = subject->progress;
	note_alive(subject);
	if (!progress->is_waiting || progress->sampled_ns)
		return;
	uint64_t waited_ns = subject->time_ns - vec_last(&subject->history->waits)->from_ns;
	// Without switch records, the likeliest is that it came back half an interval ago.
	if (!search->has_switch_records)
		progress->sampled_ns =
			subject->time_ns - MIN(waited_ns, sampling_interval_ns(sample)) / 2;
	else if (waited_ns > SWITCH_SLACK_NS)
		progress->sampled_ns = subject->time_ns;
}

static void take_sample(struct search *search, const struct record *record)
{
	struct perf_sample sample;
	struct subject subject;
	struct sched_switch fields;
	perf_sample_read(search->recording, record, &sample);
	note_record(search, sample.cpu, sample.time_ns, false);
	bool is_switch = sample.event == search->switch_event;
	bool has_fields = is_switch && search->layout.state_size &&
			  sched_switch_read(&search->layout, &sample, &fields);
	if (find_subject(search, sample.tid, sample.time_ns, &subject) &&
	    !subject.progress->has_ended) {
		if (is_switch)
			take_switch_sample(search, &subject, &sample, has_fields ? &fields : NULL);
		else if (!event_samples_switches(sample.event))
			take_running_sample(search, &subject, &sample);
	}
	// The next thread may be none of those recorded, so this only ends a wait.
	if (has_fields && !search->has_switch_records &&
	    find_subject(search, fields.next_tid, sample.time_ns, &subject) &&
	    subject.progress->is_waiting)
		end_wait(search, &subject, true);
}

static void take_records(struct search *search)
{
	const struct recording *recording = search->recording;
	size_t next = 0;
	vec_for_each(record, &recording->sideband) {
		for (; next < recording->samples.count &&
		       recording->samples.items[next].time_ns < record->time_ns;
		     next++)
			take_sample(search, &recording->samples.items[next]);
		take_sideband(search, record);
	}
	for (; next < recording->samples.count; next++)
		take_sample(search, &recording->samples.items[next]);

	for (size_t i = 0; i < search->waits->thread_count; i++) {
		struct subject subject = { &search->waits->threads[i], &search->progress[i],
					   .time_ns = search->last_ns };
		if (!subject.progress->is_waiting)
			continue;
		if (subject.progress->sampled_ns)
			subject.time_ns = subject.history->last_ns;
		end_wait(search, &subject, !subject.progress->sampled_ns);
	}
}

static void mark_waits_that_span_losses(struct search *search)
{
	// From here on, a loss's start is the earliest of its own and those of all later ones.
	struct loss *losses = search->losses.items;
	size_t count = search->losses.count;
	for (size_t i = count; i > 1; i--)
		losses[i - 2].from_ns = MIN(losses[i - 2].from_ns, losses[i - 1].from_ns);
	for (size_t i = 0; count && i < search->waits->thread_count; i++) {
		vec_for_each(wait, &search->waits->threads[i].waits) {
			size_t next = count_up_to(losses, count, until_ns, wait->from_ns);
			wait->label.spans_loss |=
				next < count && losses[next].from_ns < wait->until_ns;
		}
	}
}

static bool covers_only_some_cpus(const struct recording *recording)
{
	vec_for_each(word, &recording->command_line) {
		if (!strcmp(*word, "--"))
			break;
		if (!strcmp(*word, "--cpu") || starts_with(*word, "--cpu=") ||
		    (starts_with(*word, "-C") && !(*word)[2 + strspn(*word + 2, "0123456789,-")]))
			return true;
	}
	return false;
}

static void add_notices(const struct search *search, struct notices *notices)
{
	const struct recording *recording = search->recording;
	if (search->estimated && !search->has_switch_records)
		notices_add(notices,
			    "%s does not say when its threads came back to the CPU, so %" PRIu64
			    " waits end near the thread's next sample; add --switch-events to perf "
			    "record, or use unspool record --off-cpu",
			    recording->path, search->estimated);
	else if (search->estimated || recording->lost_records)
		notices_add(notices,
			    "%s has lost records, so some waits are missing, and those that may be "
			    "too long count as inferred",
			    recording->path);
	if (covers_only_some_cpus(recording))
		notices_add(notices,
			    "%s was recorded with -C, so time on the other CPUs counts as waiting; "
			    "record without it, or pin the threads to those CPUs",
			    recording->path);
}

struct unspool_error *waits_find(const struct recording *recording, const struct machine *machine,
				 struct notices *notices, struct waits *waits)
{
	size_t count = machine_thread_count(machine);
	AUTO_FREE struct thread_progress *progress = calloc(count, sizeof(*progress));
	waits->threads = calloc(count, sizeof(*waits->threads));
	if (!progress || !waits->threads)
		return error_no_memory();
	waits->thread_count = count;
	if (recording->samples.count >= UINT32_MAX)
		return error_format("%s has too many samples to look for waits", recording->path);
	const char *release = recording->kernel_release;
	struct search search = { recording,
				 machine,
				 waits,
				 progress,
				 .has_switch_records = has_switch_records(recording),
				 .flags_preemption = !*release || strverscmp(release, "4.17") >= 0,
				 .switch_event = choose_switch_event(recording) };
	if (search.switch_event)
		search.layout = sched_switch_layout(search.switch_event);
	take_records(&search);
	mark_waits_that_span_losses(&search);
	vec_free(&search.losses);
	if (search.is_out_of_memory)
		return error_no_memory();
	if (!search.last_ns && recording->samples.count)
		return error_format("%s has no times, and so no lengths of waits; record it with "
				    "perf record -T, or with unspool record --off-cpu",
				    recording->path);
	add_notices(&search, notices);
	return NULL;
}

void waits_free(struct waits *waits)
{
	for (size_t i = 0; i < waits->thread_count; i++)
		vec_free(&waits->threads[i].waits);
	free(waits->threads);
}
