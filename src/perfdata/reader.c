#include "perfdata/reader.h"

#include "base/text.h"

enum {
	DAMAGE_CLAUSE_LIMIT = 6
};

const char *reader_string(struct reader *reader, const void *text, size_t size_limit)
{
	const char *copy = arena_string(&reader->strings, text, strnlen(text, size_limit));
	reader->out_of_memory |= !copy;
	return copy ? copy : "";
}

/** Frees `text`, which is NULL if memory ran out. */
static const char *keep_text(struct reader *reader, char *text)
{
	reader->out_of_memory |= !text;
	const char *copy = text ? reader_string(reader, text, strlen(text)) : "";
	free(text);
	return copy;
}

const char *reader_printf(struct reader *reader, const char *format, ...)
{
	return keep_text(reader, TEXT_FORMAT_ARGUMENTS(format));
}

void reader_damage(struct reader *reader, const char *format, ...)
{
	if (++reader->damage_count > DAMAGE_CLAUSE_LIMIT)
		return;
	const char *clause = keep_text(reader, TEXT_FORMAT_ARGUMENTS(format));
	const char *before = reader->recording.damage;
	reader->recording.damage =
		before ? reader_printf(reader, "%s; %s", before, clause) : clause;
}

bool stream_skip_text(struct reader *reader, struct stream *stream)
{
	struct cursor *in = &stream->in;
	if (!reader->recording.is_pipe ||
	    (cursor_left(in) >= 4 && load_u32(in->at, in->big_endian) <= UINT16_MAX))
		return false;
	const uint8_t *end = in->at;
	while (end < in->end && *end != 0xff && (*end >= ' ' || (*end && strchr("\t\r\033", *end))))
		end++;
	if (end == in->end || *end != '\n')
		return false;
	static const char perf_says[] = "[ perf record: ";
	bool is_perfs = (size_t)(end - in->at) > strlen(perf_says) &&
			!memcmp(in->at, perf_says, strlen(perf_says));
	reader->text_lines += !is_perfs && end > in->at;
	in->at = end + 1;
	return true;
}
