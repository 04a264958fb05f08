#include "image/find/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
	READ_SIZE = 64 << 10
};
#define LARGEST_TEXT ((size_t)INT32_MAX)

int file_open_regular(const char *path)
{
	// Merely opening a device can have effects, so look first; and look again, since the path
	// can change in between.
	struct stat status;
	if (stat(path, &status))
		return -1;
	if (S_ISREG(status.st_mode)) {
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		if (fd < 0 || (!fstat(fd, &status) && S_ISREG(status.st_mode)))
			return fd;
		close(fd);
	}
	errno = ENODEV;
	return -1;
}

bool file_read_all(int fd, struct buffer *contents)
{
	struct stat status;
	if (fstat(fd, &status))
		return false;
	// Files under /proc, and pipes, claim a size of 0.
	for (size_t wanted = status.st_size + READ_SIZE;; wanted = READ_SIZE) {
		if (contents->size + wanted > LARGEST_TEXT) {
			errno = EFBIG;
			return false;
		}
		char *room = buffer_reserve(contents, wanted);
		if (!room)
			return false;
		ssize_t size = TEMP_FAILURE_RETRY(read(fd, room, wanted));
		if (size <= 0)
			return !size;
		contents->size += size;
	}
}

bool file_read_regular(const char *path, struct buffer *contents)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	if (fd >= 0 && file_read_all(fd, contents))
		return true;
	buffer_free(contents);
	return false;
}

const char *path_format(char path[PATH_MAX], const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int size = vsnprintf(path, PATH_MAX, format, args);
	va_end(args);
	if (size < 0 || size >= PATH_MAX)
		path[0] = '\0';
	return path;
}

const char *path_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash && slash[1] ? slash + 1 : path;
}

const char *path_undeleted(char plain[PATH_MAX], const char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strnlen(path, PATH_MAX);
	if (length > strlen(mark) && !strcmp(path + length - strlen(mark), mark))
		length -= strlen(mark);
	return path_format(plain, "%.*s", (int)length, path);
}

bool path_is_jitdump(const char *path)
{
	return !fnmatch("jit-[0-9]*.dump", path_basename(path), 0);
}

struct lines lines_of(struct buffer *text)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	if (!text->size)
		return (struct lines){ 0 };
	struct lines lines = { .at = text->bytes, .end = text->bytes + text->size };
	if (text->size >= 3 && !memcmp(lines.at, byte_order_mark, 3))
		lines.at += 3;
	for (char *at = lines.at; (at = memchr(at, '\r', lines.end - at));)
		*at = '\n';
	return lines;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

char *lines_next(struct lines *lines)
{
	while (lines->at != lines->end) {
		char *line = lines->at;
		char *newline = memchr(line, '\n', lines->end - line);
		char *end = newline ? newline : lines->end; // a buffer has room for a terminator
		lines->at = newline ? newline + 1 : lines->end;
		while (end > line && is_blank(end[-1]))
			end--;
		*end = '\0';
		while (is_blank(*line))
			line++;
		if (*line)
			return line;
	}
	return NULL;
}

bool line_take_hex(char **at, uint64_t *value)
{
	// Each value plus 1. A branch between figures and letters would be mispredicted too often.
	static const uint8_t digits[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
		12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	char *first = *at + ((*at)[0] == '0' && ((*at)[1] | 0x20) == 'x' ? 2 : 0);
	char *next = first;
	uint64_t sum = 0;
	for (unsigned digit; (digit = digits[(uint8_t)*next]); next++)
		sum = sum << 4 | (digit - 1);
	if (next == first || next - first > 16 || !is_blank(*next))
		return false;
	while (is_blank(*next))
		next++;
	*at = next;
	*value = sum;
	return true;
}
