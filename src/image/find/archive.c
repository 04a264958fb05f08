// Zip libraries unpack members, but do not tell where their bytes lie, which is all that is needed.
#include "image/find/archive.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"

enum {
	LOCAL_SIGNATURE = 0x04034b50,
	ENTRY_SIGNATURE = 0x02014b50,
	END_SIGNATURE = 0x06054b50,
	END_SIZE = 22, // without the comment that follows
	METHOD_STORED = 0,
};

static struct cursor cursor_from(struct cursor file, uint64_t offset)
{
	cursor_take(&file, offset);
	return file;
}

/** The central directory, which lists the members; empty if there is none. */
static struct cursor find_directory(struct cursor file)
{
	size_t size = cursor_left(&file);
	for (size_t back = END_SIZE; back <= MIN(size, END_SIZE + UINT16_MAX); back++) {
		const uint8_t *end = file.end - back;
		if (load_u32(end, false) == END_SIGNATURE &&
		    load_u16(end + 20, false) == back - END_SIZE)
			return cursor_from(file, load_u32(end + 16, false));
	}
	return cursor_from(file, size);
}

/** A member's own header has padding of its own, which is what aligns its bytes. */
static const uint8_t *member_bytes(struct cursor header, uint64_t size)
{
	cursor_take(&header, 26);
	uint64_t name_size = cursor_u16(&header), extra_size = cursor_u16(&header);
	cursor_take(&header, name_size + extra_size);
	return cursor_take(&header, size);
}

static bool read_directory(struct cursor file, struct archive *archive)
{
	struct cursor in = find_directory(file);
	while (cursor_u32(&in) == ENTRY_SIGNATURE) {
		cursor_take(&in, 6); // versions and flags
		uint16_t method = cursor_u16(&in);
		cursor_take(&in, 12); // the time, the checksum and the packed size
		uint64_t size = cursor_u32(&in), name_size = cursor_u16(&in);
		uint64_t extra_size = cursor_u16(&in), comment_size = cursor_u16(&in);
		cursor_take(&in, 8); // the disk and attributes
		const uint8_t *bytes = member_bytes(cursor_from(file, cursor_u32(&in)), size);
		const char *name = (const char *)cursor_take(&in, name_size);
		cursor_take(&in, extra_size + comment_size);
		if (in.overrun || method != METHOD_STORED || !bytes || size < SELFMAG ||
		    memcmp(bytes, ELFMAG, SELFMAG) != 0)
			continue;
		name = arena_string(&archive->names, name, name_size);
		if (!name || !vec_push(&archive->members,
				       (struct archive_member){ bytes - file.at, size, name }))
			return false;
	}
	return true;
}

bool archive_read(int fd, struct archive *archive)
{
	struct stat status;
	uint8_t start[4];
	if (fstat(fd, &status) || pread(fd, start, sizeof(start), 0) != sizeof(start) ||
	    load_u32(start, false) != LOCAL_SIGNATURE)
		return true;
	void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;
	bool fits = read_directory(cursor_over(bytes, status.st_size, false), archive);
	munmap(bytes, status.st_size);
	return fits;
}

void archive_free(struct archive *archive)
{
	vec_free(&archive->members);
	arena_free(&archive->names);
}

const struct archive_member *archive_member_at(const struct archive *archive, uint64_t offset)
{
	vec_for_each(member, &archive->members)
		if (offset - member->offset < member->size)
			return member;
	return NULL;
}

const struct archive_member *archive_member_named(const struct archive *archive, const char *name)
{
	vec_for_each(member, &archive->members)
		if (!strcmp(member->name, name))
			return member;
	return NULL;
}
