#include "output/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/text.h"

static struct unspool_error *write_failure(const struct output_file *file)
{
	return error_errno("cannot write to %s", file->name);
}

/** Unlike mkstemp, this lets the umask decide who may read the result. */
static bool create_temporary(struct output_file *file, const char *folder, int folder_size,
			     mode_t mode)
{
	uint64_t random;
	if (getrandom(&random, sizeof(random), 0) < 0)
		return false;
	char *path = text_format("%.*s/.unspool-%016" PRIx64, folder_size, folder, random);
	if (!path)
		return false;
	file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (file->fd >= 0)
		file->temporary_path = path;
	else
		free(path);
	return file->fd >= 0;
}

/** `existing` is NULL for a new file. */
static struct unspool_error *open_regular(struct output_file *file, const char *path,
					  const struct stat *existing)
{
	if (existing && access(path, W_OK) != 0)
		return write_failure(file);
	file->final_path = existing ? realpath(path, NULL) : strdup(path);
	if (!file->final_path)
		return write_failure(file);
	const char *slash = strrchr(file->final_path, '/');
	if (!create_temporary(file, slash ? file->final_path : ".",
			      slash ? slash - file->final_path : 1, 0666) ||
	    (existing && fchmod(file->fd, existing->st_mode & 0777) != 0))
		return write_failure(file);
	return NULL;
}

static struct unspool_error *open_stream(struct output_file *file, int fd, unsigned flags)
{
	if (fd < 0)
		return write_failure(file);
	file->is_terminal = isatty(fd);
	*(flags & OUTPUT_SEEKABLE ? &file->stream_fd : &file->fd) = fd;
	if (file->is_terminal && flags & OUTPUT_BINARY)
		return error_usage("this output is not for a terminal; name a file with -o");
	if (!(flags & OUTPUT_SEEKABLE))
		return NULL;
	const char *folder = temporary_folder();
	file->name = file->temporary_name = text_format(TEMPORARY_FILE_FORMAT, folder);
	if (!file->name)
		return error_no_memory();
	return create_temporary(file, folder, strlen(folder), 0600) ? NULL : write_failure(file);
}

/** As /dev/stdout is. The shell may have opened it for appending, so it must not be replaced. */
static bool is_standard_output(const struct stat *status)
{
	struct stat standard;
	return fstat(STDOUT_FILENO, &standard) == 0 && standard.st_dev == status->st_dev &&
	       standard.st_ino == status->st_ino;
}

static struct unspool_error *open_destination(struct output_file *file, const char *path,
					      unsigned flags)
{
	struct stat status;
	if (path && stat(path, &status) != 0)
		return errno == ENOENT ? open_regular(file, path, NULL) : write_failure(file);
	if (!path || is_standard_output(&status))
		return open_stream(file, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), flags);
	if (S_ISREG(status.st_mode))
		return open_regular(file, path, &status);
	return open_stream(file, open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC), flags);
}

struct unspool_error *output_file_open(const char *path, unsigned flags, struct output_file **file)
{
	if (path && strcmp(path, "-") == 0)
		path = NULL;
	*file = malloc(sizeof(**file));
	if (!*file)
		return error_no_memory();
	const char *name = path ? path : "standard output";
	**file = (struct output_file){
		.name = name, .destination_name = name, .fd = -1, .stream_fd = -1
	};
	struct unspool_error *err = open_destination(*file, path, flags);
	if (err)
		output_file_close(take(*file));
	return err;
}

struct unspool_error *output_file_write(struct output_file *file, const void *bytes, size_t size)
{
	return write_all(file->fd, bytes, size) ? NULL : write_failure(file);
}

struct unspool_error *output_file_drain(struct output_file *file, struct buffer *buffer)
{
	if (buffer->failed)
		return error_no_memory();
	size_t size = buffer->size;
	buffer->size = 0;
	return output_file_write(file, buffer->bytes, size);
}

static bool copy_to_stream(const struct output_file *file)
{
	char piece[1 << 16];
	for (off_t offset = 0;;) {
		ssize_t size = pread(file->fd, piece, sizeof(piece), offset);
		if (size <= 0)
			return size == 0;
		if (!write_all(file->stream_fd, piece, size))
			return false;
		offset += size;
	}
}

struct unspool_error *output_file_commit(struct output_file *file)
{
	if (file->stream_fd >= 0 && !copy_to_stream(file))
		return error_errno("cannot write to %s", file->destination_name);
	// A network file system may report a full disk no sooner than this.
	int fd = file->fd;
	file->fd = -1;
	if (close(fd) != 0 ||
	    (file->final_path && rename(file->temporary_path, file->final_path) != 0))
		return write_failure(file);
	file->is_renamed = file->final_path;
	return NULL;
}

void output_file_close(struct output_file *file)
{
	if (!file)
		return;
	if (file->temporary_path && !file->is_renamed)
		unlink(file->temporary_path);
	if (file->fd >= 0)
		close(file->fd);
	if (file->stream_fd >= 0)
		close(file->stream_fd);
	free(file->temporary_path);
	free(file->final_path);
	free(file->temporary_name);
	free(file);
}
