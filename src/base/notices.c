#include "base/notices.h"

#include <stdarg.h>
#include <stdio.h>

void notices_add(struct notices *notices, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text;
	int size = vasprintf(&text, format, args);
	va_end(args);
	if (size < 0)
		return;
	LOCK_SCOPE(&notices->mutex);
	intern_bytes(&notices->texts, text, size);
	free(text);
}

void notices_free(struct notices *notices)
{
	intern_free(&notices->texts);
}
