#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

void die(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fprintf(stderr, "%s: ", program_invocation_short_name);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	exit(1);
}

void *zeroed(size_t count, size_t size)
{
	void *array = calloc(count, size);
	if (!array)
		die("out of memory");
	return array;
}

void *resized(void *array, size_t count, size_t size)
{
	void *moved = reallocarray(array, count, size);
	if (!moved)
		die("out of memory");
	return moved;
}

FILE *open_file(const char *name, const char *mode)
{
	FILE *file = fopen(name, mode);
	if (!file)
		die("%s: %s", name, strerror(errno));
	return file;
}

const void *map_file(const char *name, size_t *size)
{
	FILE *file = open_file(name, "r");
	struct stat status;
	void *data = MAP_FAILED;
	if (!fstat(fileno(file), &status))
		data = mmap(NULL, status.st_size + 1, PROT_READ, MAP_PRIVATE, fileno(file), 0);
	if (data == MAP_FAILED)
		die("%s: %s", name, strerror(errno));
	fclose(file);
	*size = status.st_size;
	return data;
}
