// Finds the files of a recording, has them read, and puts the result in order.
#include "perfdata/recording.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/descriptor.h"
#include "perfdata/reader.h"

enum {
	COPY_SIZE = 1 << 18
};

static struct unspool_error *spool_input(struct reader *reader, int fd, struct region *file)
{
	CLEANUP(spool_close) FILE *spool = NULL;
	AUTO_FREE uint8_t *block = malloc(COPY_SIZE);
	struct unspool_error *err = block ? spool_open(&spool) : error_no_memory();
	size_t held = 0;
	for (bool is_checked = false; !err;) {
		ssize_t size = read_some(fd, block + held, COPY_SIZE - held);
		if (size < 0)
			return error_errno("cannot read it");
		held += size;
		if (!is_checked && size && held < 8)
			continue;
		err = is_checked ? NULL : file_check_magic(block, held);
		is_checked = true;
		if (!err)
			err = spool_write(spool, block, held);
		if (!err && !size)
			return spool_map(spool, &reader->storage, file);
		held = 0;
	}
	return err;
}

/** 0 if the file system does not say. */
static int64_t created_at_ns(int fd)
{
	struct statx status;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) || !(status.stx_mask & STATX_BTIME))
		return 0;
	return (uint64_t)status.stx_btime.tv_sec * NS_PER_SECOND + status.stx_btime.tv_nsec;
}

static struct unspool_error *load_descriptor(struct reader *reader, int fd, const char *path,
					     bool may_stream, struct region *file)
{
	struct recording *recording = &reader->recording;
	struct stat status;
	if (fstat(fd, &status))
		return error_errno("cannot read it");
	struct unspool_error *err;
	if (S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0) {
		if (!recording->file_size) { // the main file, whose header is written last
			recording->finished_at = status.st_mtim.tv_sec;
			recording->finished_at_ns = status.st_mtim.tv_nsec;
			recording->started_at_ns = created_at_ns(fd);
		}
		notices_watch_file(reader->notices, fd, path);
		err = storage_map(&reader->storage, fd, file);
	} else if (isatty(fd)) {
		err = error_format("it is a terminal, not a recording");
	} else {
		err = may_stream ? spool_input(reader, fd, file)
				 : error_format("it is not a regular file");
	}
	recording->file_size += err ? 0 : file->size;
	return err;
}

static struct unspool_error *load(struct reader *reader, const char *path, bool may_stream,
				  struct region *file)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (may_stream ? 0 : O_NONBLOCK));
	if (fd < 0)
		return error_errno("cannot open it");
	struct unspool_error *err = load_descriptor(reader, fd, path, may_stream, file);
	close(fd);
	return err;
}

static bool is_directory(const char *path)
{
	struct stat status;
	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

/** One more than the highest N of the files data.N. */
static unsigned long count_thread_files(DIR *listing)
{
	unsigned long count = 0;
	for (struct dirent *entry; (entry = readdir(listing));) {
		const char *name = entry->d_name;
		if (!starts_with(name, "data.") || !name[5] ||
		    name[5 + strspn(name + 5, "0123456789")])
			continue;
		unsigned long number = strtoul(name + 5, NULL, 10);
		count = MAX(count, MIN(number, THREAD_FILE_LIMIT) + 1);
	}
	return count;
}

static struct unspool_error *read_thread_files(struct reader *reader, const char *directory)
{
	struct recording *recording = &reader->recording;
	DIR *listing = opendir(directory);
	if (!listing)
		return error_errno("cannot list the directory %s", directory);
	recording->thread_files = count_thread_files(listing);
	closedir(listing);
	if (recording->thread_files > THREAD_FILE_LIMIT)
		return error_format("it has more than %d data files, the limit", THREAD_FILE_LIMIT);
	for (unsigned i = 0; i < recording->thread_files; i++) {
		struct region file;
		const char *path = reader_printf(reader, "%s/data.%u", directory, i);
		struct unspool_error *err = load(reader, path, false, &file);
		if (err && err->kind != ERROR_NO_MEMORY) {
			reader_damage(reader, "the records of data.%u are lost: %s", i,
				      err->message);
			error_free(err);
			continue;
		}
		if (err)
			return err;
		struct stream stream = { cursor_over(file.bytes, file.size, recording->big_endian),
					 file.bytes, reader_printf(reader, " of data.%u", i) };
		err = stream_index(reader, &stream);
		if (err)
			return err;
		storage_release(&reader->storage, file.bytes, file.size);
	}
	return NULL;
}

/** The directory of a file that is named like the main file of a directory, or else NULL. */
static const char *enclosing_directory(struct reader *reader, const char *path)
{
	const char *slash = strrchr(path, '/');
	if (strcmp(slash ? slash + 1 : path, "data") != 0)
		return NULL;
	return slash ? reader_string(reader, path, MAX(slash - path, 1)) : ".";
}

static struct unspool_error *read_files(struct reader *reader, const char *path)
{
	struct recording *recording = &reader->recording;
	bool is_input = !strcmp(path, "-"), names_directory = !is_input && is_directory(path);
	const char *directory = names_directory ? path : enclosing_directory(reader, path);
	struct region file;
	struct unspool_error *err;
	if (is_input)
		err = load_descriptor(reader, STDIN_FILENO, "/dev/stdin", true, &file);
	else if (names_directory)
		err = error_wrap(load(reader, reader_printf(reader, "%s/data", path), false, &file),
				 "it is a directory, and its file \"data\" should be a recording");
	else
		err = load(reader, path, true, &file);
	bool wants_directory = false;
	if (!err)
		err = file_read(reader, file, &wants_directory);
	if (!err)
		recording->fingerprint = recording_fingerprint(file.bytes, file.size);
	if (!err && directory && (wants_directory || names_directory))
		err = read_thread_files(reader, directory);
	if (err)
		return err;

	if (recording->thread_files && !names_directory)
		notices_add(reader->notices,
			    "%s is only part of a recording made with --threads, so the whole "
			    "directory was read: name it with -i %s",
			    path, directory);
	if (wants_directory && !recording->thread_files && !recording->samples.count)
		reader_damage(reader,
			      "it was recorded with --threads, and the data.N files with its "
			      "samples are missing: give -i the directory that holds them all");
	const char *kcore_dir = directory ? reader_printf(reader, "%s/kcore_dir", directory) : "";
	recording->kcore_dir = is_directory(kcore_dir) ? kcore_dir : NULL;
	return NULL;
}

static void report(struct reader *reader)
{
	const struct recording *recording = &reader->recording;
	if (reader->malformed_records > 1)
		reader_damage(reader, "%llu malformed records were skipped in all",
			      (unsigned long long)reader->malformed_records);
	if (reader->unowned_samples)
		reader_damage(reader,
			      "%llu samples were skipped because they name no recorded event",
			      (unsigned long long)reader->unowned_samples);
	if (recording->unknown.records)
		notices_add(reader->notices, "%s: skipped %llu records of unknown types",
			    recording->path, (unsigned long long)recording->unknown.records);
	if (reader->text_lines)
		notices_add(reader->notices,
			    "%s: skipped %llu lines of text between its records; save a pipe "
			    "without 2>&1",
			    recording->path, (unsigned long long)reader->text_lines);
	// Newer kernels report a full buffer in both ways.
	uint64_t lost = MAX(recording->lost_records, recording->lost_samples);
	if (lost)
		notices_add(
			reader->notices,
			"%s: the kernel lost %llu samples or other records while recording; use "
			"a larger buffer (perf record -m) or a lower rate",
			recording->path, (unsigned long long)lost);
}

/** A file that took at least as long to write as its samples to take is the recorder's own. */
static void estimate_start(struct recording *recording)
{
	const uint64_t least_telling_ns = NS_PER_SECOND / 20; // a copy can take as long
	uint64_t duration_ns = recording->samples.count ? vec_last(&recording->samples)->time_ns -
								  recording->samples.items->time_ns
							: 0;
	uint64_t end_ns =
		(uint64_t)recording->finished_at * NS_PER_SECOND + recording->finished_at_ns;
	int64_t latest_ns = end_ns - MIN(duration_ns, end_ns);
	recording->knows_start = recording->started_at_ns && duration_ns >= least_telling_ns &&
				 recording->started_at_ns <= latest_ns;
	if (!recording->knows_start)
		recording->started_at_ns = latest_ns;
}

static struct unspool_error *finish(struct reader *reader)
{
	struct recording *recording = &reader->recording;
	if (!recording->events.count)
		return error_format("it describes no event, so no record can be read%s%s",
				    recording->damage ? ": " : "",
				    recording->damage ? recording->damage : "");
	features_parse(reader);
	events_name(reader);
	struct unspool_error *err = samples_join_deferred(reader);
	if (err)
		return err;
	if (!records_sort(recording->samples.items, recording->samples.count) ||
	    !records_sort(recording->sideband.items, recording->sideband.count))
		return error_no_memory();
	estimate_start(recording);
	report(reader);
	return samples_split_readings(reader);
}

struct unspool_error *recording_open(const char *path, unsigned jobs, struct notices *notices,
				     struct recording **recording)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return error_no_memory();
	reader->notices = notices;
	reader->jobs = jobs;
	struct recording *self = &reader->recording;
	self->path = strcmp(path, "-") ? reader_string(reader, path, PATH_MAX) : "standard input";
	self->arch_name = self->cpu_id = self->hostname = self->kernel_release = "";
	self->perf_version = self->cpu_description = "";
	struct unspool_error *err = read_files(reader, path);
	if (!err)
		err = finish(reader);
	if (!err && reader->out_of_memory)
		err = error_no_memory();
	table_free(&reader->sampled_tids);
	vec_free(&reader->deferred_chains);
	if (err) {
		err = error_wrap(err, "%s", self->path);
		recording_close(self);
		return err;
	}
	*recording = self;
	return NULL;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	struct reader *reader = container_of(recording, struct reader, recording);
	vec_for_each(event, &recording->events)
		vec_free(&event->ids);
	vec_free(&recording->events);
	vec_free(&recording->samples);
	vec_free(&recording->sideband);
	vec_free(&recording->aux.buffers);
	vec_free(&recording->aux.spans);
	vec_free(&recording->aux.hardware_ids);
	vec_free(&recording->command_line);
	vec_free(&recording->binaries);
	vec_free(&recording->sampled_threads);
	vec_free(&reader->readings);
	table_free(&reader->event_by_id);
	arena_free(&reader->strings);
	storage_free(&reader->storage);
	free(reader);
}

uint64_t recording_fingerprint(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, MIN(size, FINGERPRINT_BYTES));
}

void recording_count_read(const struct recording *recording, size_t size)
{
	const uint64_t period = 16 << 20, least_mapped = 4096;
	struct reader *reader = container_of(recording, struct reader, recording);
	size += least_mapped;
	if (atomic_fetch_add(&reader->bytes_read, size) % period + size >= period)
		recording_release(recording, NULL, SIZE_MAX);
}

void recording_release(const struct recording *recording, const uint8_t *bytes, size_t size)
{
	storage_release(&reader_of(recording)->storage, bytes, size);
}
