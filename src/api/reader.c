#include "api/options.h"
#include "api/pass.h"
#include "api/public_frame.h"
#include "api/public_profile.h"
#include "pipeline/open.h"
#include "pipeline/pipeline.h"

struct unspool_reader {
	struct reader_options options;
	struct session *session;
	enum pass_kind kind; // once the pass has started

	struct pass *pass; // over samples or calls
	struct batch unread;
	size_t calls_read; // of the first batch of calls in `unread`
	struct profile profile;
	uint32_t event; // whose profile comes next

	// What was last given out.
	struct unspool_sample sample;
	struct unspool_call call;
	struct unspool_frame call_frame;
	VEC(struct unspool_frame) frames;
	VEC(const struct unspool_frame *) frame_pointers;
	struct public_profile public_profile;
};

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

const char *unspool_error_message(const struct unspool_error *error)
{
	return error->message;
}

uint32_t unspool_error_get_kind(const struct unspool_error *error)
{
	// Only closing a reader cancels its run, so no caller sees ERROR_CANCELLED.
	switch (error->kind) {
	case ERROR_IO:
		return UNSPOOL_ERROR_IO;
	case ERROR_USAGE:
		return UNSPOOL_ERROR_USAGE;
	case ERROR_NO_MEMORY:
		return UNSPOOL_ERROR_NO_MEMORY;
	default:
		return UNSPOOL_ERROR_DATA;
	}
}

void unspool_error_free(struct unspool_error *error)
{
	error_free(error);
}

static struct unspool_error *open_session(struct unspool_reader *reader, const char *path,
					  const struct unspool_options *given)
{
	struct reader_options *options = &reader->options;
	struct unspool_error *err = reader_options_read(options, path, given);
	return err ?: pipeline_open(options->path, &options->session, &reader->session);
}

struct unspool_error *unspool_reader_open(const char *path, const struct unspool_options *options,
					  struct unspool_reader **reader)
{
	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return error_no_memory();
	struct unspool_error *err = open_session(*reader, path, options);
	if (err)
		unspool_reader_close(take(*reader));
	return err;
}

void unspool_reader_close(struct unspool_reader *reader)
{
	if (!reader)
		return;
	pass_destroy(reader->pass);
	session_close(reader->session);
	reader_options_free(&reader->options);
	public_profile_free(&reader->public_profile);
	profile_free(&reader->profile);
	vec_free(&reader->frames);
	vec_free(&reader->frame_pointers);
	free(reader);
}

int unspool_reader_has_trace(const struct unspool_reader *reader)
{
	return session_has_trace(reader->session);
}

static struct unspool_frame public_frame_at(struct named_frame frame, uint64_t address,
					    uint64_t file_offset)
{
	return (struct unspool_frame){ .function = frame.function,
				       .binary = frame.image ? image_path(frame.image) : NULL,
				       .file = frame.file,
				       .address = address,
				       .line = frame.line,
				       .flags = public_frame_flags(frame.flags),
				       .file_offset =
					       frame.flags & FRAME_KERNEL ? 0 : file_offset };
}

static bool publish_frames(struct unspool_reader *reader, const struct named_sample *sample)
{
	reader->frames.count = reader->frame_pointers.count = 0;
	for (uint32_t i = 0; i < sample->address_count; i++) {
		const struct named_address *address = &sample->addresses[i];
		for (uint32_t depth = address->site->frame_count; depth--;)
			if (!vec_push(&reader->frames,
				      public_frame_at(
					      site_frame(address->site, depth, address->flags),
					      address->vaddr, address->site->offset)))
				return false;
	}
	vec_for_each(frame, &reader->frames)
		if (!vec_push(&reader->frame_pointers, frame))
			return false;
	return true;
}

/** Unlike a profile of a trace, its samples have inlined frames by default. */
static struct unspool_error *read_samples(void *source, named_consumer *consume, void *arg)
{
	struct unspool_reader *reader = source;
	struct session *session = reader->session;
	unsigned naming = session_naming(session);
	if (session->options.inlining != INLINE_OFF)
		naming |= NAME_INLINED | NAME_LINES;
	struct request request = request_stacks(session, &reader->options.itrace);
	return named_samples(&request, naming, consume, arg);
}

static struct unspool_error *read_calls(void *source, named_consumer *consume, void *arg)
{
	return named_calls(((struct unspool_reader *)source)->session, consume, arg);
}

static struct unspool_error *read_profiles(struct unspool_reader *reader)
{
	struct session *session = reader->session;
	reader->profile.keeps_lines = reader->options.by_instruction;
	struct unspool_error *err =
		session_check(session, pipeline_profile(session, &reader->profile));
	reader->profile.summary = session->summary;
	if (!err)
		err = profile_shape(&reader->profile, &reader->options.shaping);
	reader->event = err ? 0 : profile_next_event(&reader->profile, 0);
	return err;
}

/** Starts the reader's one pass, or checks that it is of this kind. */
static struct unspool_error *enter_pass(struct unspool_reader *reader, enum pass_kind kind)
{
	if (reader->kind == kind)
		return NULL;
	if (reader->kind != PASS_NONE)
		return error_usage("a reader gives %s or %s, not both: open another",
				   pass_kind_name(MIN(kind, reader->kind)),
				   pass_kind_name(MAX(kind, reader->kind)));
	struct unspool_error *err = reader_options_check(&reader->options, kind, reader->session);
	if (!err && kind != PASS_PROFILES)
		err = pass_start(reader->session, kind == PASS_CALLS ? read_calls : read_samples,
				 reader, &reader->pass);
	if (err)
		return err;
	reader->kind = kind;
	return kind == PASS_PROFILES ? read_profiles(reader) : NULL;
}

/** Afterwards reader->unread starts with the next sample or call, or with NULL if there is none. */
static struct unspool_error *read_on(struct unspool_reader *reader, enum pass_kind kind)
{
	struct unspool_error *err = enter_pass(reader, kind);
	if (err)
		return err;
	return reader->unread.first == reader->unread.end ? pass_next(reader->pass, &reader->unread)
							  : NULL;
}

struct unspool_error *unspool_reader_next_sample(struct unspool_reader *reader,
						 const struct unspool_sample **sample)
{
	*sample = NULL;
	struct unspool_error *err = read_on(reader, PASS_SAMPLES);
	const struct named_sample *next = reader->unread.first;
	if (err || !next)
		return err;
	reader->unread.first = named_sample_after(next);
	if (!publish_frames(reader, next))
		return error_no_memory();
	reader->sample = (struct unspool_sample){ .event = next->event_name,
						  .command = next->origin.comm,
						  .time_ns = next->origin.time_ns,
						  .period = next->period,
						  .pid = next->origin.thread->pid,
						  .tid = next->origin.thread->tid,
						  .cpu = next->origin.cpu,
						  .frame_count = reader->frames.count,
						  .frames = reader->frame_pointers.items };
	*sample = &reader->sample;
	return NULL;
}

struct unspool_error *unspool_reader_next_call(struct unspool_reader *reader,
					       const struct unspool_call **call)
{
	static const uint32_t kinds[] = { [CALL_ENTER] = UNSPOOL_CALL_ENTER,
					  [CALL_LEAVE] = UNSPOOL_CALL_LEAVE,
					  [CALL_GAP] = UNSPOOL_CALL_GAP };
	*call = NULL;
	const struct named_calls *batch;
	const struct call_event *next;
	do {
		struct unspool_error *err = read_on(reader, PASS_CALLS);
		batch = reader->unread.first;
		if (err || !batch)
			return err;
		next = &batch->events[reader->calls_read++];
		if (reader->calls_read == batch->count) {
			reader->unread.first = named_calls_after(batch);
			reader->calls_read = 0;
		}
	} while (next->kind == CALL_STOP || next->kind == CALL_RESUME);
	struct site site = site_of_function(next->function, session_naming(reader->session));
	reader->call_frame = public_frame_at(site_frame(&site, 0, next->flags), 0, 0);
	reader->call = (struct unspool_call){
		.frame = next->kind == CALL_GAP ? NULL : &reader->call_frame,
		.command = batch->origin.comm,
		.time_ns = batch->origin.time_ns,
		.instructions = next->instructions,
		.pid = batch->origin.thread->pid,
		.tid = batch->origin.thread->tid,
		.cpu = batch->origin.cpu,
		.kind = kinds[next->kind],
		.depth = next->depth,
		.observed = next->observed,
	};
	*call = &reader->call;
	return NULL;
}

struct unspool_error *unspool_reader_next_profile(struct unspool_reader *reader,
						  const struct unspool_profile **profile)
{
	*profile = NULL;
	public_profile_free(&reader->public_profile);
	struct unspool_error *err = enter_pass(reader, PASS_PROFILES);
	if (err || !reader->event)
		return err;
	if (!public_profile_make(&reader->public_profile, &reader->profile, reader->event))
		return error_no_memory();
	reader->event = profile_next_event(&reader->profile, reader->event);
	*profile = &reader->public_profile.profile;
	return NULL;
}

const char *unspool_reader_warning(struct unspool_reader *reader, size_t index)
{
	struct notices *notices = &reader->session->notices;
	LOCK_SCOPE(&notices->mutex);
	return index < notices_count(notices) ? notices_get(notices, index) : NULL;
}

const char *unspool_reader_damage(const struct unspool_reader *reader)
{
	return reader->session->recording->damage;
}
