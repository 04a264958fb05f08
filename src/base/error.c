#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct unspool_error no_memory = { ERROR_NO_MEMORY, "out of memory" };
static const struct unspool_error cancelled = { ERROR_CANCELLED, "cancelled" };

struct unspool_error *error_no_memory(void)
{
	return (struct unspool_error *)&no_memory;
}

struct unspool_error *error_cancelled(void)
{
	return (struct unspool_error *)&cancelled;
}

__attribute__((format(printf, 3, 0))) static struct unspool_error *
create(enum error_kind kind, const char *cause, const char *format, va_list args)
{
	char *text;
	if (vasprintf(&text, format, args) < 0)
		return error_no_memory();
	size_t size = strlen(text) + (cause ? strlen(cause) + 2 : 0) + 1;
	struct unspool_error *err = malloc(sizeof(*err) + size);
	if (err) {
		char *message = (char *)(err + 1);
		snprintf(message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
		*err = (struct unspool_error){ kind, message };
	}
	free(text);
	return err ? err : error_no_memory();
}

#define CREATE_FROM_ARGUMENTS(kind, cause, format)                                                 \
	({                                                                                         \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		struct unspool_error *created = create(kind, cause, format, args);                 \
		va_end(args);                                                                      \
		created;                                                                           \
	})

struct unspool_error *error_format(const char *format, ...)
{
	return CREATE_FROM_ARGUMENTS(ERROR_FAILED, NULL, format);
}

struct unspool_error *error_usage(const char *format, ...)
{
	return CREATE_FROM_ARGUMENTS(ERROR_USAGE, NULL, format);
}

struct unspool_error *error_errno(const char *format, ...)
{
	char text[128];
	const char *cause = strerror_r(errno, text, sizeof(text));
	return CREATE_FROM_ARGUMENTS(ERROR_FAILED, cause, format);
}

struct unspool_error *error_wrap(struct unspool_error *cause, const char *format, ...)
{
	if (!cause)
		return NULL;
	struct unspool_error *err = CREATE_FROM_ARGUMENTS(cause->kind, cause->message, format);
	error_free(cause);
	return err;
}

void error_free(struct unspool_error *err)
{
	if (err != &no_memory && err != &cancelled)
		free(err);
}
