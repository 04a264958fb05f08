#include <inttypes.h>

#include "api/pass.h"
#include "unspool.h"

#define KNOWN_FLAGS (UNSPOOL_NO_DEMANGLE | UNSPOOL_NO_INLINE)
#define FIRST_OPTIONS_SIZE (offsetof(struct unspool_options, flags) + sizeof(uint32_t))
#define DEFAULT_ITRACE "i10000ig"

struct unspool_reader {
	struct arena strings; // of the options
	struct session *session;
	struct itrace itrace; // for a pass over samples
	pass_source *source;  // of the pass, once it has started
	struct pass *pass;
	struct batch unread;

	// What was last given out.
	struct unspool_sample sample;
	struct unspool_call call;
	struct unspool_frame call_frame;
	VEC(struct unspool_frame) frames;
	VEC(const struct unspool_frame *) frame_pointers;
};

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

const char *unspool_error_message(const struct unspool_error *error)
{
	return error->message;
}

void unspool_error_free(struct unspool_error *error)
{
	error_free(error);
}

/** A caller that was built with a later header is fine, while it leaves the new options alone. */
static struct unspool_error *read_options(const struct unspool_options *given,
					  struct unspool_options *options)
{
	if (given->size < FIRST_OPTIONS_SIZE)
		return error_usage("options.size is %zu: set it to sizeof(struct unspool_options)",
				   given->size);
	for (size_t i = sizeof(*options); i < given->size; i++)
		if (((const char *)given)[i])
			return error_usage("an option is set that libunspool " UNSPOOL_VERSION
					   " does not have");
	memcpy(options, given, MIN(given->size, sizeof(*options)));
	if (options->flags & ~KNOWN_FLAGS)
		return error_usage("options.flags has bits that libunspool " UNSPOOL_VERSION
				   " does not know: %#x",
				   options->flags & ~KNOWN_FLAGS);
	if (options->jobs > JOBS_LIMIT)
		return error_usage("options.jobs is %" PRIu32 ", and the limit is %d",
				   options->jobs, JOBS_LIMIT);
	return NULL;
}

static bool keep_string(struct unspool_reader *reader, const char *text, const char **copy)
{
	*copy = text ? arena_string(&reader->strings, text, strlen(text)) : NULL;
	return *copy || !text;
}

static struct unspool_error *open_session(struct unspool_reader *reader, const char *path,
					  const struct unspool_options *given)
{
	struct session_options options = {
		.inlining = given->flags & UNSPOOL_NO_INLINE ? INLINE_OFF : INLINE_ON,
		.no_demangle = given->flags & UNSPOOL_NO_DEMANGLE,
		.jobs = given->jobs,
	};
	if (!keep_string(reader, path, &path) ||
	    !keep_string(reader, given->symfs, &options.search.symfs) ||
	    !keep_string(reader, given->kallsyms, &options.search.kallsyms) ||
	    !keep_string(reader, given->vmlinux, &options.search.vmlinux) ||
	    !keep_string(reader, given->buildid_dir, &options.search.buildid_dir))
		return error_no_memory();
	struct itrace itrace = { 0 };
	struct unspool_error *err = itrace_parse(given->itrace ?: DEFAULT_ITRACE, &itrace);
	if (err)
		return error_wrap(err, "options.itrace");
	if (!itrace.instructions && !itrace.branches && !itrace.transactions && !itrace.late_stacks)
		return error_usage(
			"options.itrace asks for no samples: it needs i, b, c, r, x or G");
	reader->itrace = itrace;
	return session_open(path, &options, &reader->session);
}

struct unspool_error *unspool_reader_open(const char *path, const struct unspool_options *options,
					  struct unspool_reader **reader)
{
	*reader = NULL;
	struct unspool_options known = { 0 };
	struct unspool_error *err = options ? read_options(options, &known) : NULL;
	if (err)
		return err;
	*reader = calloc(1, sizeof(**reader));
	if (!*reader)
		return error_no_memory();
	err = open_session(*reader, path, &known);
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
	arena_free(&reader->strings);
	vec_free(&reader->frames);
	vec_free(&reader->frame_pointers);
	free(reader);
}

int unspool_reader_has_trace(const struct unspool_reader *reader)
{
	return session_has_trace(reader->session);
}

static struct unspool_frame public_frame(struct named_frame frame, uint64_t address)
{
	uint32_t flags = (frame.flags & FRAME_KERNEL ? UNSPOOL_FRAME_KERNEL : 0) |
			 (frame.flags & FRAME_INLINED ? UNSPOOL_FRAME_INLINED : 0) |
			 (frame.flags & FRAME_INFERRED ? UNSPOOL_FRAME_INFERRED : 0) |
			 (frame.flags & FRAME_TRUNCATED ? UNSPOOL_FRAME_TRUNCATED : 0) |
			 (frame.flags & FRAME_LOST ? UNSPOOL_FRAME_LOST : 0);
	return (struct unspool_frame){ .function = frame.function,
				       .binary = frame.image ? image_path(frame.image) : NULL,
				       .file = frame.file,
				       .address = address,
				       .line = frame.line,
				       .flags = flags };
}

static bool publish_frames(struct unspool_reader *reader, const struct named_sample *sample)
{
	reader->frames.count = reader->frame_pointers.count = 0;
	for (uint32_t i = 0; i < sample->address_count; i++) {
		const struct named_address *address = &sample->addresses[i];
		for (uint32_t depth = address->site->frame_count; depth--;)
			if (!vec_push(&reader->frames,
				      public_frame(site_frame(address->site, depth, address->flags),
						   address->vaddr)))
				return false;
	}
	vec_for_each(frame, &reader->frames)
		if (!vec_push(&reader->frame_pointers, frame))
			return false;
	return true;
}

static struct unspool_error *read_samples(struct session *session, named_consumer *consume,
					  void *arg)
{
	unsigned naming = session_naming(session);
	return named_samples(session, naming & NAME_INLINED ? naming | NAME_LINES : naming, consume,
			     arg);
}

static struct unspool_error *start_pass(struct unspool_reader *reader, pass_source *source)
{
	struct session *session = reader->session;
	if (source == named_calls && !session_has_trace(session))
		return error_usage("%s has no calls: it holds samples, not a trace",
				   session->recording->path);
	session->options.has_itrace = source == read_samples && session_has_trace(session);
	session->options.itrace =
		session->options.has_itrace ? reader->itrace : (struct itrace){ 0 };
	reader->source = source;
	return pass_start(session, source, &reader->pass);
}

/** Afterwards reader->unread starts with the next sample or call, or with NULL if there is none. */
static struct unspool_error *read_on(struct unspool_reader *reader, pass_source *source)
{
	struct unspool_error *err = reader->pass ? NULL : start_pass(reader, source);
	if (err)
		return err;
	if (reader->source != source)
		return error_usage("a reader gives samples or calls, not both: open another");
	return reader->unread.first == reader->unread.end ? pass_next(reader->pass, &reader->unread)
							  : NULL;
}

struct unspool_error *unspool_reader_next_sample(struct unspool_reader *reader,
						 const struct unspool_sample **sample)
{
	*sample = NULL;
	struct unspool_error *err = read_on(reader, read_samples);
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
	const struct named_call *next;
	do {
		struct unspool_error *err = read_on(reader, named_calls);
		next = reader->unread.first;
		if (err || !next)
			return err;
		reader->unread.first = next + 1;
	} while (next->kind == CALL_REMARK);
	struct site site = site_of_function(next->function, session_naming(reader->session));
	reader->call_frame = public_frame(site_frame(&site, 0, next->flags), 0);
	reader->call = (struct unspool_call){
		.frame = next->kind == CALL_GAP ? NULL : &reader->call_frame,
		.command = next->origin.comm,
		.time_ns = next->origin.time_ns,
		.instructions = next->instructions,
		.pid = next->origin.thread->pid,
		.tid = next->origin.thread->tid,
		.cpu = next->origin.cpu,
		.kind = kinds[next->kind],
		.depth = next->depth,
		.observed = next->observed,
	};
	*call = &reader->call;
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
