// Formatting text into new memory.
#pragma once

#include <stdarg.h>

#include "base/util.h"

/** For the caller to free; NULL when out of memory. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);
char *text_format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/** text_format() of the enclosing function's own `format, ...`. */
#define TEXT_FORMAT_ARGUMENTS(format)                                                              \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		char *formatted_ = text_format_list(format, arguments_);                           \
		va_end(arguments_);                                                                \
		formatted_;                                                                        \
	})
