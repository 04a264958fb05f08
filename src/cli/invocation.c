#include "cli/invocation.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "output/escape.h"
#include "pipeline/open.h"
#include "profile/pprof_input.h"

bool print_message(const char *format, ...)
{
	AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
	CLEANUP(buffer_free) struct buffer line = { 0 };
	if (text)
		escape_text(&line, text);
	const char *escaped = buffer_string(&line);
	bool is_whole = text && !line.failed;
	fprintf(stderr, "unspool: %s\n", is_whole ? escaped : error_no_memory()->message);
	return is_whole;
}

/** Whether it is new: the same file may be read twice, as the input and as its base. */
static bool keep_warning(struct invocation *invocation, const char *text)
{
	size_t known = invocation->warnings.entries.count;
	uint32_t number = text ? intern_bytes(&invocation->warnings, text, strlen(text)) : 0;
	if (!number)
		invocation->distrust = invocation->distrust ?: error_no_memory();
	return number > known;
}

void invocation_warn(struct invocation *invocation, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
	if (keep_warning(invocation, text) && !invocation->watch &&
	    !print_message("warning: %s", text))
		invocation->distrust = invocation->distrust ?: error_no_memory();
}

int print_result(const char *text)
{
	if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
		return STATUS_DONE;
	print_message("cannot write to standard output: %m");
	return STATUS_FAILED;
}

static void show_download(const struct download_progress *progress)
{
	if (!progress->received)
		print_message("waiting for debuginfod to send the %s for %s", progress->kind,
			      progress->path);
	else if (progress->size)
		print_message("downloading the %s for %s: %.1f of %.1f MB", progress->kind,
			      progress->path, progress->received / 1e6, progress->size / 1e6);
	else
		print_message("downloading the %s for %s: %.1f MB", progress->kind, progress->path,
			      progress->received / 1e6);
}

/**
 * The client of elfutils 0.192 does not call back until a server answers, so only its environment
 * can shorten its three waits of 90 seconds. False when out of memory.
 */
static bool limit_wait_for_debuginfod(void)
{
	return !getenv("DEBUGINFOD_URLS") || getenv("DEBUGINFOD_TIMEOUT") ||
	       (!setenv("DEBUGINFOD_TIMEOUT", "10", 0) &&
		!setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0));
}

static void set_watched(struct invocation_watch *watch, struct session *session)
{
	LOCK_SCOPE(&watch->mutex);
	watch->session = session;
	if (session && watch->is_cancelled)
		session->cancelled = true;
}

struct unspool_error *invocation_open(struct invocation *invocation, const char *path,
				      struct session **session)
{
	if (!vec_reserve(&invocation->sessions, 1) || !limit_wait_for_debuginfod())
		return error_no_memory();
	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		return error_usage("standard input is a terminal, not a recording");
	if (pprof_input_recognises(path))
		return error_format("%s is a profile, not a recording: only report, flame, merge "
				    "and the folded, pprof and callgrind formats read those",
				    path);
	invocation->options.search.show_progress = invocation->watch ? NULL : show_download;
	struct unspool_error *err = pipeline_open(path, &invocation->options, session);
	if (err)
		return err;
	invocation->sessions.items[invocation->sessions.count++] = *session;

	progress_stop(take(invocation->progress));
	if (invocation->watch)
		set_watched(invocation->watch, *session);
	else if (!invocation->output || !invocation->output->is_terminal)
		invocation->progress = progress_start(*session);
	return NULL;
}

/** For a --time that may have missed the recording, the range that it could have named. */
static const char *describe_span(const struct session *session, char *text, size_t capacity)
{
	if (!session->options.filter.times_ns.count)
		return "";
	struct range span = session_span(session);
	if (!span.last)
		return "; it has no times";
	snprintf(text, capacity,
		 "; it runs from %" PRIu64 ".%09" PRIu64 " to %" PRIu64 ".%09" PRIu64 " seconds",
		 span.first / NS_PER_SECOND, span.first % NS_PER_SECOND, span.last / NS_PER_SECOND,
		 span.last % NS_PER_SECOND);
	return text;
}

static void explain_empty_result(struct session *session)
{
	const struct recording *recording = session->recording;
	const struct filter *filter = &session->options.filter;
	bool ran = session->bytes_total && session->bytes_done == session->bytes_total;
	bool filters = filter->times_ns.count || filter->pids.count || filter->tids.count ||
		       filter->cpus.count || filter->comms.count;
	if (!ran || session->summary.samples)
		return;
	if (session->options.event && !filters)
		notices_add(&session->notices, "%s has no samples of --event %s%s", recording->path,
			    session->options.event,
			    session_has_trace(session) ? "; a trace is read without --event" : "");
	if (!filters || session->kept_trace)
		return;
	char text[128];
	const char *span = describe_span(session, text, sizeof(text));
	if (session_has_trace(session))
		return notices_add(&session->notices,
				   "nothing in the trace of %s passes the filters%s",
				   recording->path, span);
	bool has_cpus = false;
	vec_for_each(event, &recording->events)
		has_cpus |= event->sample_count && event->attr.sample_type & PERF_SAMPLE_CPU;
	notices_add(&session->notices, "no sample of %s passes the filters%s%s", recording->path,
		    filter->cpus.count && !has_cpus
			    ? ": none names its CPU; record with --sample-cpu"
			    : "",
		    span);
}

static void print_damage(struct invocation *invocation, const struct recording *recording)
{
	AUTO_FREE char *text =
		strstr(recording->damage, recording->path)
			? strdup(recording->damage)
			: text_format("%s is damaged: %s", recording->path, recording->damage);
	keep_warning(invocation, text);
	if (text && !invocation->watch)
		print_message("%s", text);
}

static void print_notices(struct invocation *invocation, struct session *session)
{
	explain_empty_result(session);
	const struct recording *recording = session->recording;
	bool told_of_damage = !recording->damage;
	for (size_t i = 0; i < notices_count(&session->notices); i++) {
		const char *notice = notices_get(&session->notices, i);
		told_of_damage = told_of_damage || strstr(notice, recording->damage);
		if ((invocation->inputs.count > 1 || invocation->has_base) &&
		    !strstr(notice, recording->path))
			invocation_warn(invocation, "%s: %s", recording->path, notice);
		else
			invocation_warn(invocation, "%s", notice);
	}
	if (!told_of_damage)
		print_damage(invocation, recording);
}

static void report_and_close(struct invocation *invocation, struct session *session)
{
	if (!invocation->distrust) // or a warning may blame a file that is sound
		print_notices(invocation, session);
	if (session->recording->damage)
		invocation->status = STATUS_DAMAGED;
	if (invocation->watch)
		set_watched(invocation->watch, NULL);
	session_close(session);
}

void invocation_close(struct invocation *invocation, struct session *session)
{
	progress_stop(take(invocation->progress));
	vec_for_each(open, &invocation->sessions) {
		if (*open == session)
			*open = NULL;
	}
	invocation->distrust = session_check(session, invocation->distrust);
	report_and_close(invocation, session);
}

static bool is_same_file(const char *output, const char *input)
{
	struct stat a, b;
	bool is_standard_input = strcmp(input, "-") == 0;
	return stat(output, &a) == 0 &&
	       (is_standard_input ? fstat(STDIN_FILENO, &b) : stat(input, &b)) == 0 &&
	       S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

struct unspool_error *invocation_output(struct invocation *invocation, unsigned output_flags,
					struct output_file **file)
{
	const char *path = invocation->output_path;
	vec_for_each(input, &invocation->inputs) {
		if (path && is_same_file(path, *input))
			return error_usage("the output would replace the recording %s", *input);
	}
	sigset_t usual = signals_hold();
	struct unspool_error *err = output_file_open(path, output_flags, &invocation->output);
	if (!err)
		signals_guard_output(invocation->output->temporary_path);
	signals_release(&usual);
	if (!err && invocation->output->is_terminal)
		progress_stop(take(invocation->progress));
	*file = invocation->output;
	return err;
}

struct unspool_error *invocation_finish(struct invocation *invocation, struct unspool_error *err)
{
	progress_stop(take(invocation->progress));
	vec_for_each(session, &invocation->sessions) {
		if (*session)
			invocation->distrust = session_check(*session, invocation->distrust);
	}
	if (!err && !invocation->distrust && invocation->output)
		err = output_file_commit(invocation->output);
	sigset_t usual = signals_hold();
	signals_guard_output(NULL);
	output_file_close(invocation->output);
	signals_release(&usual);
	vec_for_each(session, &invocation->sessions) {
		if (*session)
			report_and_close(invocation, *session);
	}
	if (invocation->distrust) {
		error_free(err);
		err = invocation->distrust;
	}
	return err;
}
