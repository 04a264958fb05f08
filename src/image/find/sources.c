#include "image/find/sources.h"

#include <errno.h>
#include <md5.h>
#include <sys/stat.h>

#include "image/find/files.h"

struct unspool_error *source_maps_add(source_maps *maps, const char *text)
{
	if (!strchr(text, '='))
		return error_usage("'%s' is not OLD=NEW, such as /build/app=/home/me/app", text);
	return vec_push(maps, text) ? NULL : error_no_memory();
}

static bool is_file(const char *path)
{
	struct stat status;
	return !stat(path, &status) && S_ISREG(status.st_mode);
}

/** "" if the map is not for this path. */
static const char *apply_map(const char *map, const char *path, char mapped[PATH_MAX])
{
	const char *target = strchr(map, '=') + 1;
	size_t size = target - 1 - map;
	while (size && map[size - 1] == '/')
		size--;
	if (strncmp(path, map, size) != 0 || (size && path[size] && path[size] != '/'))
		return "";
	const char *rest = path + size + strspn(path + size, "/");
	size_t kept = strlen(target);
	bool needs_slash = *rest && kept && target[kept - 1] != '/';
	return path_format(mapped, "%s%s%s", target, needs_slash ? "/" : "", rest);
}

/** The places count from 0. NULL after the last. */
static const char *place_of(const struct source_finder *finder, const char *path, size_t number,
			    char place[PATH_MAX])
{
	size_t maps = finder->maps ? finder->maps->count : 0;
	if (number < maps)
		return apply_map(finder->maps->items[number], path, place);
	if (number == maps && finder->symfs)
		return path_format(place, "%s%s%s", finder->symfs, *path == '/' ? "" : "/", path);
	return number == maps + !!finder->symfs ? path_format(place, "%s", path) : NULL;
}

const char *source_locate(const struct source_finder *finder, const char *path,
			  char found[PATH_MAX])
{
	const char *place;
	for (size_t i = 0; (place = place_of(finder, path, i, found)) && !is_file(place);)
		i++;
	return place;
}

static bool read_text(struct source_finder *finder, const char *path, struct buffer *text)
{
	text->size = 0;
	if (file_read_regular(path, text))
		return true;
	notices_allocated(finder->servers.notices, errno != ENOMEM);
	return false;
}

static bool has_changed(struct source_finder *finder, const struct source_file *file,
			const char *found)
{
	if (file->md5) {
		CLEANUP(buffer_free) struct buffer text = { 0 };
		read_text(finder, found, &text);
		MD5_CTX context;
		uint8_t sum[MD5_DIGEST_LENGTH];
		MD5Init(&context);
		MD5Update(&context, (const uint8_t *)buffer_string(&text), text.size);
		MD5Final(sum, &context);
		return memcmp(sum, file->md5, sizeof(sum)) != 0;
	}
	struct stat source, binary;
	return file->binary && !stat(found, &source) && !stat(file->binary, &binary) &&
	       source.st_mtime > binary.st_mtime;
}

enum source_state source_check(struct source_finder *finder, const struct source_file *file,
			       const char *found)
{
	if (!has_changed(finder, file, found))
		return SOURCE_FOUND;
	notices_add(finder->servers.notices,
		    "%s %s, so its lines may not match; if the version that was built is "
		    "elsewhere, " SOURCE_REMEDY,
		    found,
		    file->md5 ? "has changed since it was compiled" : "is newer than its binary");
	return SOURCE_CHANGED;
}

static char *download(struct source_finder *finder, const struct source_file *file)
{
	struct build_id id = { 0 };
	for (const char *at = file->build_id ?: ""; *at && at[1] && id.size < sizeof(id.bytes);
	     at += 2)
		id.bytes[id.size++] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	// A server knows sources by their absolute paths alone.
	return *file->path == '/'
		       ? debuginfod_download(&finder->servers, &id, DOWNLOAD_SOURCE, file->path)
		       : NULL;
}

enum source_state source_read(struct source_finder *finder, const struct source_file *file,
			      struct buffer *text)
{
	char found[PATH_MAX];
	const char *place = source_locate(finder, file->path, found);
	if (place && !has_changed(finder, file, place) && read_text(finder, place, text))
		return SOURCE_FOUND;
	AUTO_FREE char *downloaded = download(finder, file);
	if (downloaded && read_text(finder, downloaded, text))
		return SOURCE_FOUND;
	return place && read_text(finder, place, text) ? source_check(finder, file, place)
						       : SOURCE_MISSING;
}
