// The private side of a recording, and the steps of opening one. For this folder only.
#pragma once

#include "perfdata/sample_record.h"
#include "perfdata/storage.h"

// The limits that docs/inputs.md states.
enum {
	EVENT_LIMIT = 1 << 14,
	EVENT_ID_LIMIT = 1 << 24,
	CPU_LIMIT = 1 << 16,
	AUX_RING_LIMIT = 1 << 20,
	THREAD_FILE_LIMIT = 1 << 14,
	EXPANSION_RATIO_LIMIT = 4096,
	EXPANSION_ALLOWANCE = 64 << 20, // beyond the ratio
};

/** How much of a file a pass reads before it gives the pages back. */
#define RELEASE_STEP ((size_t)16 << 20)

/** What a sample stands for when counters are read with it. */
struct reading {
	uint64_t period, id;
};

struct reader {
	struct recording recording;
	struct storage storage;
	_Atomic uint64_t bytes_read;
	struct arena strings;
	struct table event_by_id;     // to its index + 1
	VEC(struct reading) readings; // one for each sample, or none

	// Used only while opening.
	struct notices *notices;
	unsigned jobs;
	unsigned damage_count;
	size_t id_count;
	uint64_t last_time_ns;
	struct table sampled_tids;
	VEC(struct record) deferred_chains;
	uint64_t malformed_records, unowned_samples;
	uint64_t sample_bytes;
	uint16_t largest_sample;
	uint64_t text_lines; // in a pipe, other than perf's own
	bool out_of_memory;
};

static inline const struct reader *reader_of(const struct recording *recording)
{
	return container_of(recording, const struct reader, recording);
}

/** A run of records. */
struct stream {
	struct cursor in;
	const uint8_t *origin; // where offsets count from
	const char *label;     // follows an offset in a message: "" or such as " of data.3"
};

static inline unsigned long long stream_offset(const struct stream *stream, const uint8_t *at)
{
	return at - stream->origin;
}

/** Adds a clause to recording.damage. */
void reader_damage(struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

/** These last as long as the recording. When memory runs out they give "" and note it. */
const char *reader_string(struct reader *reader, const void *text, size_t size_limit);
const char *reader_printf(struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

/** Reads a file that has a header, with its records. */
struct unspool_error *file_read(struct reader *reader, struct region file, bool *wants_directory);

/** Fails unless `bytes` start as a recording does. */
struct unspool_error *file_check_magic(const uint8_t *bytes, size_t size);

/** Indexes records up to the end of the stream or the first break, where it leaves the cursor. */
struct unspool_error *stream_index(struct reader *reader, struct stream *stream);

/** Skips a line of text, which is in a pipe that was saved with 2>&1. False if none comes next. */
bool stream_skip_text(struct reader *reader, struct stream *stream);

/** Makes a stream of the same records, with the compressed ones unpacked. */
struct unspool_error *stream_expand(struct reader *reader, struct stream *packed,
				    struct stream *expanded);

/** Sorts by time. Ties keep their order. False when out of memory. */
bool records_sort(struct record *records, size_t count);

struct unspool_error *events_add(struct reader *reader, struct cursor attr, struct cursor ids);
struct unspool_error *events_add_id(struct reader *reader, struct perf_event *event, uint64_t id);

/** Gives each event of a group branch counters if one of them asks for those, as the kernel does.
 */
void events_share_branch_counters(struct reader *reader);

/** Names the events that the recording did not. */
void events_name(struct reader *reader);

/** Interprets recording.features. */
void features_parse(struct reader *reader);

/** Adds the binary of one build ID record. False if it is malformed. */
bool features_add_binary(struct reader *reader, uint16_t misc, struct cursor body);

/** Gives tracepoint events their formats and names. False if the data is malformed. */
bool tracepoints_parse(struct reader *reader, struct cursor in);

enum sample_check {
	SAMPLE_WHOLE,
	SAMPLE_MALFORMED,
	SAMPLE_UNOWNED, // its ID is no event's
};

/** Parses a sample as it stands in the file. */
enum sample_check sample_decode(const struct recording *recording, const struct record *record,
				struct perf_sample *sample);

/** Puts each deferred user call chain into its samples. */
struct unspool_error *samples_join_deferred(struct reader *reader);

/** Makes one sample for each counter that was read with a sample and had moved. */
struct unspool_error *samples_split_readings(struct reader *reader);
