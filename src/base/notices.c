#include "base/notices.h"

#include "base/text.h"

void notices_add(struct notices *notices, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
	LOCK_SCOPE(&notices->mutex);
	notices_allocated(notices, text && intern_string(&notices->texts, text));
}

struct unspool_error *notices_check(const struct notices *notices, struct unspool_error *err)
{
	if (!notices->is_out_of_memory)
		return err;
	error_free(err);
	return error_no_memory();
}

void notices_watch_file(struct notices *notices, int fd, const char *path)
{
	struct watched_file file = { strdup(path), file_stamp_take(fd) };
	LOCK_SCOPE(&notices->mutex);
	if (!notices_allocated(notices, file.path && vec_push(&notices->files, file)))
		free(file.path);
}

struct unspool_error *notices_check_files(const struct notices *notices)
{
	vec_for_each(file, &notices->files) {
		struct unspool_error *err = file_stamp_check(&file->stamp, file->path);
		if (err)
			return err;
	}
	return NULL;
}

void notices_free(struct notices *notices)
{
	vec_for_each(file, &notices->files)
		free(file->path);
	vec_free(&notices->files);
	intern_free(&notices->texts);
}
