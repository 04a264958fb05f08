#include "session/event_choice.h"

#include <ctype.h>

#include "base/buffer.h"

static bool is_on_core_pmu(const char *name)
{
	static const char *const pmus[] = { "cpu_atom/", "cpu_core/", "cpu_lowpower/", "armv7_",
					    "armv8_",	 "armv9_",    "apple_" };
	for (size_t i = 0; i < ARRAY_SIZE(pmus); i++)
		if (starts_with(name, pmus[i]))
			return strchr(name, '/') != strrchr(name, '/');
	return false;
}

/** A number, as in event=0x3c or r3c, may count one thing on one core and another on the next. */
static bool is_raw(const char *terms)
{
	size_t size = strcspn(terms, ",:/");
	return memchr(terms, '=', size) ||
	       (*terms == 'r' && strspn(terms + 1, "0123456789abcdefABCDEFx") == size - 1);
}

/** cycles:u for cpu_core/cycles/u, and for most events their own name. NULL when out of memory. */
static const char *without_core(struct arena *arena, const char *name)
{
	if (!is_on_core_pmu(name) || is_raw(strchr(name, '/') + 1))
		return name;
	const char *terms = strchr(name, '/') + 1;
	char *plain = arena_string(arena, terms, strlen(terms));
	if (!plain)
		return NULL;
	char *slash = strrchr(plain, '/');
	if (isalpha((unsigned char)slash[1]))
		*slash = ':';
	else
		memmove(slash, slash + 1, strlen(slash));
	return plain;
}

/** "cycles" also names "cycles:u" and "cycles/period=1000/", and "msr/tsc/" names "msr/tsc/u". */
static bool is_base_name(const char *wanted, const char *name)
{
	size_t size = strlen(wanted);
	return size && !strncasecmp(wanted, name, size) &&
	       (strchr(":/,", name[size]) || wanted[size - 1] == '/');
}

enum match {
	MATCH_NONE,
	MATCH_BASE_NAME,
	MATCH_WITHOUT_CORE,
	MATCH_EXACT,
};

static enum match match_of(const char *wanted, const char *name, const char *plain)
{
	if (!wanted || !strcmp(wanted, name))
		return MATCH_EXACT;
	if (!strcmp(wanted, plain))
		return MATCH_WITHOUT_CORE;
	return is_base_name(wanted, name) || is_base_name(wanted, plain) ? MATCH_BASE_NAME
									 : MATCH_NONE;
}

/** Whether another kind of core has the event too, and no event has the name that they share. */
static bool joins_others(const char *const *names, const char *const *plain, size_t count,
			 const char *const *kept, size_t index)
{
	if (plain[index] == names[index])
		return false;
	size_t pmu_size = strcspn(names[index], "/") + 1;
	bool is_on_another = false;
	for (size_t i = 0; i < count; i++) {
		if (!kept[i] || strcmp(plain[i], plain[index]) != 0)
			continue;
		if (plain[i] == names[i])
			return false;
		is_on_another |= strncmp(names[i], names[index], pmu_size) != 0;
	}
	return is_on_another;
}

static struct unspool_error *refuse(const char *const *names, size_t count, const char *wanted,
				    const char *path, const char *named)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	for (size_t i = 0; i < count; i++)
		buffer_printf(&list, "%s%s", i ? ", " : "", names[i]);
	if (list.failed)
		return error_no_memory();
	return error_usage("--event %s names %s of %s, which has %s", wanted, named, path,
			   buffer_string(&list));
}

struct unspool_error *event_choose(const char *const *names, size_t count, const char *wanted,
				   const char *path, struct event_choice *choice)
{
	const char **plain = arena_array(&choice->arena, const char *, count + 1);
	const char **kept = choice->names = arena_array(&choice->arena, const char *, count + 1);
	if (!plain || !kept)
		return error_no_memory();
	enum match best = MATCH_BASE_NAME;
	for (size_t i = 0; i < count; i++) {
		plain[i] = without_core(&choice->arena, names[i]);
		if (!plain[i])
			return error_no_memory();
		for (size_t j = 0; plain[i] != names[i] && j < i; j++)
			if (plain[j] != names[j] && !strcmp(plain[j], plain[i]))
				plain[i] = plain[j];
		best = MAX(best, match_of(wanted, names[i], plain[i]));
	}
	for (size_t i = 0; i < count; i++)
		kept[i] = match_of(wanted, names[i], plain[i]) == best ? names[i] : NULL;

	const char *first = NULL;
	for (size_t i = 0; i < count; i++) {
		if (!kept[i])
			continue;
		if (joins_others(names, plain, count, kept, i))
			kept[i] = plain[i];
		first = first ?: kept[i];
		if (wanted && strcmp(kept[i], first) != 0)
			return refuse(names, count, wanted, path, "several events");
	}
	return wanted && !first ? refuse(names, count, wanted, path, "no event") : NULL;
}

struct unspool_error *event_choose_recorded(const struct recording *recording, const char *wanted,
					    struct event_choice *choice)
{
	const char **names = arena_array(&choice->arena, const char *, recording->events.count + 1);
	if (!names)
		return error_no_memory();
	vec_for_each(event, &recording->events)
		names[event->index] = event->name;
	return event_choose(names, recording->events.count, wanted, recording->path, choice);
}

void event_choice_free(struct event_choice *choice)
{
	arena_free(&choice->arena);
}
