// Error objects. A function that can fail returns one, or NULL for success.
#pragma once

#include "base/util.h"

enum error_kind {
	ERROR_DATA,  // the input is not what it should be, or holds what cannot be read
	ERROR_IO,    // the system refused to open, read, write or run something
	ERROR_USAGE, // the options are at fault, not the input
	ERROR_NO_MEMORY,
	ERROR_CANCELLED,
};

struct unspool_error {
	enum error_kind kind;
	const char *message;
};

struct unspool_error *error_create(enum error_kind kind, const char *format, ...) PRINTF_LIKE(2);

#define error_format(...) error_create(ERROR_DATA, __VA_ARGS__)
#define error_usage(...) error_create(ERROR_USAGE, __VA_ARGS__)

/** Appends ": " and the text of errno. The kind is ERROR_IO, or ERROR_NO_MEMORY for ENOMEM. */
struct unspool_error *error_errno(const char *format, ...) PRINTF_LIKE(1);

/** Puts the text and ": " before the message of `cause`, which it frees. NULL stays NULL. */
struct unspool_error *error_wrap(struct unspool_error *cause, const char *format, ...)
	PRINTF_LIKE(2);

struct unspool_error *error_no_memory(void) __attribute__((returns_nonnull));
struct unspool_error *error_cancelled(void) __attribute__((returns_nonnull));

/** Accepts NULL. */
void error_free(struct unspool_error *err);
