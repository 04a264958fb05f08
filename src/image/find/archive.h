// Libraries that a process maps straight out of a zip file, as Android does with an APK.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

/** Between the two parts of a member's path, as Android writes it: "base.apk!/lib/libx.so". */
#define ARCHIVE_SEPARATOR "!/"

struct archive_member {
	uint64_t offset, size; // of its bytes, in the archive
	const char *name;
};

/** The members that are ELF files and are not compressed. A zeroed one has none. */
struct archive {
	VEC(struct archive_member) members;
	struct arena names;
};

/** What is not a zip file has no members. False when out of memory. */
bool archive_read(int fd, struct archive *archive);
void archive_free(struct archive *archive);

/** NULL if there is none. */
const struct archive_member *archive_member_at(const struct archive *archive, uint64_t offset);
const struct archive_member *archive_member_named(const struct archive *archive, const char *name);
