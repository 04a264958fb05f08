#include "base/text.h"

#include <stdio.h>

char *text_format_list(const char *format, va_list arguments)
{
	char *text;
	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *text_format(const char *format, ...)
{
	return TEXT_FORMAT_ARGUMENTS(format);
}
