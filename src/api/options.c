#include "api/options.h"
#include "session/time_filter.h"

#include <inttypes.h>

#define KNOWN_FLAGS                                                                                \
	(UNSPOOL_NO_DEMANGLE | UNSPOOL_NO_INLINE | UNSPOOL_INLINE | UNSPOOL_STITCH_LBR |           \
	 UNSPOOL_COLLAPSE_RECURSION | UNSPOOL_BY_INSTRUCTION)
#define INLINING_FLAGS (UNSPOOL_INLINE | UNSPOOL_BY_INSTRUCTION)
#define FIRST_OPTIONS_SIZE (offsetof(struct unspool_options, flags) + sizeof(uint32_t))
#define DEFAULT_ITRACE "i10000ig"

static const enum weight weights[] = { [UNSPOOL_WEIGHT_INSTRUCTIONS] = WEIGHT_DEFAULT,
				       [UNSPOOL_WEIGHT_TIME] = WEIGHT_TIME,
				       [UNSPOOL_WEIGHT_CYCLES] = WEIGHT_CYCLES,
				       [UNSPOOL_WEIGHT_WALL] = WEIGHT_WALL,
				       [UNSPOOL_WEIGHT_OFF_CPU] = WEIGHT_OFF_CPU };

const char *pass_kind_name(enum pass_kind kind)
{
	return kind == PASS_SAMPLES ? "samples" : kind == PASS_CALLS ? "calls" : "profiles";
}

/** A caller that was built with a later header is fine, while it leaves the new options alone. */
static struct unspool_error *copy_known(const struct unspool_options *given,
					struct unspool_options *known)
{
	if (given->size < FIRST_OPTIONS_SIZE)
		return error_usage("options.size is %zu: set it to sizeof(struct unspool_options)",
				   given->size);
	for (size_t i = sizeof(*known); i < given->size; i++)
		if (((const char *)given)[i])
			return error_usage("an option is set that libunspool " UNSPOOL_VERSION
					   " does not have");
	memcpy(known, given, MIN(given->size, sizeof(*known)));
	return NULL;
}

static struct unspool_error *check_numbers(const struct unspool_options *given)
{
	if (given->flags & ~KNOWN_FLAGS)
		return error_usage("options.flags has bits that libunspool " UNSPOOL_VERSION
				   " does not know: %#x",
				   given->flags & ~KNOWN_FLAGS);
	if (given->flags & INLINING_FLAGS && given->flags & UNSPOOL_NO_INLINE)
		return error_usage("options.flags has both %s and UNSPOOL_NO_INLINE",
				   given->flags & UNSPOOL_INLINE ? "UNSPOOL_INLINE"
								 : "UNSPOOL_BY_INSTRUCTION");
	if (given->jobs > JOBS_LIMIT)
		return error_usage("options.jobs is %" PRIu32 ", and the limit is %d", given->jobs,
				   JOBS_LIMIT);
	if (given->weight >= ARRAY_SIZE(weights))
		return error_usage("options.weight is %" PRIu32 ", which is no enum unspool_weight",
				   given->weight);
	return NULL;
}

static struct unspool_error *read_itrace(struct reader_options *options, const char *text)
{
	const struct itrace *itrace = &options->itrace;
	struct unspool_error *err = itrace_parse(text ?: DEFAULT_ITRACE, &options->itrace);
	if (err)
		return error_wrap(err, "options.itrace");
	if (!itrace->instructions && !itrace->branches && !itrace->transactions &&
	    !itrace->late_stacks)
		return error_usage(
			"options.itrace asks for no samples: it needs i, b, c, r, x or G");
	if (text) {
		options->session.has_itrace = true;
		options->session.itrace = *itrace;
	}
	return NULL;
}

static struct unspool_error *read_ids(range_list *ids, const char *text, const char *name)
{
	return text ? error_wrap(filter_add_ids(ids, text), "options.%s", name) : NULL;
}

static struct unspool_error *read_filter(struct filter *filter, const struct unspool_options *given)
{
	struct unspool_error *err = NULL;
	if (given->time)
		err = error_wrap(filter_add_times(filter, given->time), "options.time");
	if (!err && given->comms)
		err = error_wrap(filter_add_comms(filter, given->comms), "options.comms");
	if (!err)
		err = read_ids(&filter->pids, given->pid, "pid");
	if (!err)
		err = read_ids(&filter->tids, given->tid, "tid");
	return err ?: read_ids(&filter->cpus, given->cpu, "cpu");
}

static bool keep_string(struct reader_options *options, const char *text, const char **copy)
{
	*copy = text ? arena_string(&options->arena, text, strlen(text)) : NULL;
	return *copy || !text;
}

static struct unspool_error *read_shaping(struct reader_options *options,
					  const struct unspool_options *given)
{
	struct shaping *shaping = &options->shaping;
	const struct {
		const char *name, *text;
		name_patterns *patterns;
	} members[] = { { "focus", given->focus, &shaping->focus },
			{ "ignore", given->ignore, &shaping->ignore },
			{ "hide", given->hide, &shaping->hide },
			{ "dsos", given->dsos, &shaping->modules } };
	shaping->collapse =
		given->flags & UNSPOOL_COLLAPSE_RECURSION ? RECURSION_DIRECT : RECURSION_KEPT;
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		const char *text;
		if (!keep_string(options, members[i].text, &text))
			return error_no_memory();
		if (!text)
			continue;
		struct unspool_error *err =
			members[i].patterns == &shaping->modules
				? shaping_add_modules(shaping, text, &options->arena)
				: shaping_add_pattern(members[i].patterns, text);
		if (err)
			return error_wrap(err, "options.%s", members[i].name);
	}
	return NULL;
}

static enum inlining inlining_of(uint32_t flags)
{
	if (flags & UNSPOOL_NO_INLINE)
		return INLINE_OFF;
	return flags & INLINING_FLAGS ? INLINE_ON : INLINE_DEFAULT;
}

struct unspool_error *reader_options_read(struct reader_options *options, const char *path,
					  const struct unspool_options *given)
{
	struct unspool_options known = { 0 };
	struct unspool_error *err =
		given ? copy_known(given, &known) ?: check_numbers(&known) : NULL;
	if (err)
		return err;
	options->by_instruction = known.flags & UNSPOOL_BY_INSTRUCTION;
	struct session_options *session = &options->session;
	*session = (struct session_options){ .weight = weights[known.weight],
					     .max_stack = known.max_stack,
					     .inlining = inlining_of(known.flags),
					     .no_demangle = known.flags & UNSPOOL_NO_DEMANGLE,
					     .stitch_lbr = known.flags & UNSPOOL_STITCH_LBR,
					     .jobs = known.jobs };
	if (!keep_string(options, path, &options->path) ||
	    !keep_string(options, known.event, &session->event) ||
	    !keep_string(options, known.symfs, &session->search.symfs) ||
	    !keep_string(options, known.kallsyms, &session->search.kallsyms) ||
	    !keep_string(options, known.vmlinux, &session->search.vmlinux) ||
	    !keep_string(options, known.buildid_dir, &session->search.buildid_dir))
		return error_no_memory();
	err = read_itrace(options, known.itrace) ?: read_filter(&session->filter, &known);
	return err ?: read_shaping(options, &known);
}

struct unspool_error *reader_options_check(const struct reader_options *options,
					   enum pass_kind kind, const struct session *session)
{
	const struct session_options *chosen = &options->session;
	if (kind == PASS_CALLS && !session_has_trace(session))
		return error_usage("%s has no calls: it holds samples, not a trace",
				   session->recording->path);
	if (kind != PASS_PROFILES && chosen->weight != WEIGHT_DEFAULT)
		return error_usage("options.weight is for profiles, not for %s",
				   pass_kind_name(kind));
	if (kind != PASS_PROFILES &&
	    (options->by_instruction || shaping_changes_stacks(&options->shaping)))
		return error_usage("options that shape stacks, such as options.focus, are for "
				   "profiles, not for %s",
				   pass_kind_name(kind));
	if (kind == PASS_CALLS && (chosen->max_stack || chosen->event))
		return error_usage("options.%s is not for calls",
				   chosen->event ? "event" : "max_stack");
	return NULL;
}

void reader_options_free(struct reader_options *options)
{
	filter_free(&options->session.filter);
	shaping_free(&options->shaping);
	arena_free(&options->arena);
}
