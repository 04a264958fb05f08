#include "perfdata/reader.h"

#include <stdarg.h>

enum {
	DAMAGE_CLAUSE_LIMIT = 6
};

const char *reader_string(struct reader *reader, const void *text, size_t size_limit)
{
	const char *copy = arena_string(&reader->strings, text, strnlen(text, size_limit));
	reader->out_of_memory |= !copy;
	return copy ? copy : "";
}

static const char *__attribute__((format(printf, 2, 0)))
format_string(struct reader *reader, const char *format, va_list arguments)
{
	char *text;
	int size = vasprintf(&text, format, arguments);
	if (size < 0) {
		reader->out_of_memory = true;
		return "";
	}
	const char *copy = reader_string(reader, text, size);
	free(text);
	return copy;
}

const char *reader_printf(struct reader *reader, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *text = format_string(reader, format, arguments);
	va_end(arguments);
	return text;
}

void reader_damage(struct reader *reader, const char *format, ...)
{
	if (++reader->damage_count > DAMAGE_CLAUSE_LIMIT)
		return;
	va_list arguments;
	va_start(arguments, format);
	const char *clause = format_string(reader, format, arguments);
	va_end(arguments);
	const char *before = reader->recording.damage;
	reader->recording.damage =
		before ? reader_printf(reader, "%s; %s", before, clause) : clause;
}
