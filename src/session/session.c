#include "session/session.h"

#include <dirent.h>
#include <errno.h>

#include "base/cpu_count.h"
#include "session/time_filter.h"

/** No error, since the binaries may be found elsewhere, and perf makes the folder on first use. */
static void check_build_id_cache(struct session *session)
{
	const char *path = session->options.search.buildid_dir;
	DIR *folder = path ? opendir(path) : NULL;
	if (folder)
		closedir(folder);
	else if (path && notices_allocated(&session->notices, errno != ENOMEM))
		notices_add(&session->notices, "cannot use --buildid-dir %s: %m", path);
}

/** Only opening a session sets its options. */
static void set_options(struct session *session, const struct session_options *options)
{
	memcpy((char *)session + offsetof(struct session, options), options, sizeof(*options));
}

void session_narrow(struct session *session, range_list times, const struct thread *thread,
		    int32_t cpu, struct call_extent call)
{
	struct session_options options = session->options;
	vec_free(&session->narrowed_times);
	options.filter.times_ns = session->narrowed_times = times;
	options.filter.call = call;
	if (thread && thread->tid > 0) {
		session->narrowed_tid = (struct range){ thread->tid, thread->tid };
		options.filter.tids = (range_list){ &session->narrowed_tid, 1, 1 };
	} else if (thread) {
		session->narrowed_cpu = (struct range){ cpu, cpu };
		options.filter.cpus = (range_list){ &session->narrowed_cpu, 1, 1 };
	}
	set_options(session, &options);
}

static struct unspool_error *load(struct session *session, const char *path)
{
	struct unspool_error *err =
		recording_open(path, session->options.jobs, &session->notices, &session->recording);
	if (err)
		return err;
	check_build_id_cache(session);
	const struct recording *recording = session->recording;
	struct image_origin origin = { .kcore_dir = recording->kcore_dir,
				       .hostname = recording->hostname,
				       .kernel_release = recording->kernel_release,
				       .finished_at = recording->finished_at,
				       .finished_at_ns = recording->finished_at_ns,
				       .started_at_ns = recording->started_at_ns,
				       .knows_start = recording->knows_start,
				       .fingerprint = recording->fingerprint };
	err = image_set_create(&session->options.search, &origin, &session->notices,
			       &session->images);
	if (err)
		return err;
	return machine_create(recording, session->images, &session->notices, &session->machine);
}

struct unspool_error *session_open(const char *path, const struct session_options *options,
				   struct session **session)
{
	struct session *opened = calloc(1, sizeof(*opened));
	if (!opened)
		return error_no_memory();
	struct session_options filled = *options;
	filled.jobs = MIN(options->jobs ?: cpu_count(), JOBS_LIMIT);
	set_options(opened, &filled);
	opened->notices = NOTICES_INIT;
	struct unspool_error *err = notices_check(&opened->notices, load(opened, path));
	if (err)
		session_close(take(opened));
	*session = opened;
	return err;
}

struct unspool_error *session_check(const struct session *session, struct unspool_error *err)
{
	struct unspool_error *change = notices_check_files(&session->notices);
	if (change)
		error_free(err);
	return notices_check(&session->notices, change ?: err);
}

void session_close(struct session *session)
{
	if (!session)
		return;
	if (session->machine)
		machine_destroy(session->machine);
	if (session->images)
		image_set_destroy(session->images);
	if (session->recording)
		recording_close(session->recording);
	notices_free(&session->notices);
	vec_free(&session->narrowed_times);
	free(session);
}

struct range session_span(const struct session *session)
{
	return recorded_span(session->recording, weight_counts_waits(session->options.weight));
}

bool session_has_trace(const struct session *session)
{
	return session->recording->aux.buffers.count && !session->options.no_itrace;
}

bool session_inlines(const struct session *session)
{
	if (session->options.inlining == INLINE_DEFAULT)
		return !session_has_trace(session);
	return session->options.inlining == INLINE_ON;
}
