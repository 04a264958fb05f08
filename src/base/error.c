#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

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

/** Frees `text`, which is NULL if memory ran out. */
static struct unspool_error *create(enum error_kind kind, char *text, const char *cause)
{
	if (!text)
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

struct unspool_error *error_create(enum error_kind kind, const char *format, ...)
{
	return create(kind, TEXT_FORMAT_ARGUMENTS(format), NULL);
}

struct unspool_error *error_errno(const char *format, ...)
{
	enum error_kind kind = errno == ENOMEM ? ERROR_NO_MEMORY : ERROR_IO;
	char text[128];
	const char *cause =
		errno == ENOMEM ? no_memory.message : strerror_r(errno, text, sizeof(text));
	return create(kind, TEXT_FORMAT_ARGUMENTS(format), cause);
}

struct unspool_error *error_wrap(struct unspool_error *cause, const char *format, ...)
{
	if (!cause)
		return NULL;
	struct unspool_error *err =
		create(cause->kind, TEXT_FORMAT_ARGUMENTS(format), cause->message);
	error_free(cause);
	return err;
}

void error_free(struct unspool_error *err)
{
	if (err != &no_memory && err != &cancelled)
		free(err);
}
