#include "output/timeline/sqlite.h"

#include <errno.h>
#include <sqlite3.h>

#include "output/escape.h"
#include "output/timeline/timeline.h"

// Queries that users keep rely on this: add tables and columns freely, but raise user_version for
// any other change. The file is a temporary one until it is whole, so it needs no journal.
static const char schema[] =
	"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16384;\n"
	"BEGIN; PRAGMA user_version = 1;\n"
	"CREATE TABLE info (key TEXT PRIMARY KEY, value TEXT NOT NULL);\n"
	"CREATE TABLE tracks (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER,\n"
	"  command TEXT NOT NULL, event TEXT NOT NULL);\n"
	"CREATE TABLE functions (id INTEGER PRIMARY KEY, name TEXT NOT NULL, binary TEXT);\n"
	"CREATE TABLE stacks (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES stacks,\n"
	"  function_id INTEGER NOT NULL REFERENCES functions, depth INTEGER NOT NULL,\n"
	"  kernel INTEGER NOT NULL, inlined INTEGER NOT NULL, inferred INTEGER NOT NULL);\n"
	"CREATE TABLE totals (track_id INTEGER NOT NULL REFERENCES tracks,\n"
	"  stack_id INTEGER NOT NULL REFERENCES stacks, weight INTEGER NOT NULL);\n"
	"CREATE TABLE samples (track_id INTEGER NOT NULL REFERENCES tracks,\n"
	"  stack_id INTEGER NOT NULL REFERENCES stacks, time INTEGER NOT NULL, cpu INTEGER,\n"
	"  address INTEGER NOT NULL, period INTEGER NOT NULL);\n"
	"CREATE TABLE calls (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES calls,\n"
	"  track_id INTEGER NOT NULL REFERENCES tracks,\n"
	"  stack_id INTEGER NOT NULL REFERENCES stacks, start INTEGER NOT NULL,\n"
	"  duration INTEGER NOT NULL, instructions INTEGER NOT NULL,\n"
	"  self_instructions INTEGER NOT NULL, whole INTEGER NOT NULL);\n"
	"CREATE TABLE gaps (track_id INTEGER NOT NULL REFERENCES tracks, time INTEGER NOT NULL);\n"
	"CREATE VIEW named_calls AS SELECT calls.*, name, binary, depth, inferred, pid, tid, "
	"command\n"
	"  FROM calls JOIN stacks ON stacks.id = stack_id\n"
	"  JOIN functions ON functions.id = function_id JOIN tracks ON tracks.id = track_id;";

enum row_kind {
	ROW_INFO,
	ROW_TRACK,
	ROW_FUNCTION,
	ROW_STACK,
	ROW_TOTAL,
	ROW_SAMPLE,
	ROW_CALL,
	ROW_GAP,
	ROW_KINDS,
};

/** Each takes its numbers first, and then its texts. */
static const char *const insertions[ROW_KINDS] = {
	[ROW_INFO] = "INSERT INTO info VALUES (?, ?)",
	[ROW_TRACK] = "INSERT INTO tracks VALUES (?, nullif(?, -1), nullif(?, -1), ?, ?)",
	[ROW_FUNCTION] = "INSERT INTO functions VALUES (?, ?, ?)",
	[ROW_STACK] = "INSERT INTO stacks VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?)",
	[ROW_TOTAL] = "INSERT INTO totals VALUES (?, ?, ?)",
	[ROW_SAMPLE] = "INSERT INTO samples VALUES (?, ?, ?, nullif(?, -1), ?, ?)",
	[ROW_CALL] = "INSERT INTO calls VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)",
	[ROW_GAP] = "INSERT INTO gaps VALUES (?, ?)",
};

struct database {
	struct timeline timeline;
	const char *name; // for messages
	sqlite3 *handle;
	sqlite3_stmt *statements[ROW_KINDS];
	struct buffer text;
};

/** Notes a failure of SQLite's as the timeline's error. */
static bool succeeded(struct database *self, int status)
{
	if (likely(status == SQLITE_OK || status == SQLITE_DONE))
		return true;
	bool lacks_memory = status == SQLITE_NOMEM ||
			    sqlite3_extended_errcode(self->handle) == SQLITE_IOERR_NOMEM;
	errno = lacks_memory		? ENOMEM
		: status == SQLITE_FULL ? ENOSPC
					: sqlite3_system_errno(self->handle);
	if (errno)
		timeline_fail(&self->timeline, error_errno("cannot write to %s", self->name));
	else
		timeline_fail(&self->timeline, error_create(ERROR_IO, "cannot write to %s: %s",
							    self->name, sqlite3_errstr(status)));
	return false;
}

static int bind_text(struct database *self, sqlite3_stmt *statement, int column, const char *text)
{
	if (!text)
		return sqlite3_bind_null(statement, column);
	self->text.size = 0;
	escape_utf8(&self->text, text);
	const char *valid = buffer_string(&self->text);
	return self->text.failed
		       ? SQLITE_NOMEM
		       : sqlite3_bind_text(statement, column, valid, -1, SQLITE_TRANSIENT);
}

/** The columns that are left after the numbers come from `texts`. */
static void insert(struct database *self, enum row_kind kind, const int64_t *numbers, int count,
		   const char *const *texts)
{
	if (self->timeline.error)
		return;
	sqlite3_stmt *statement = self->statements[kind];
	int status = SQLITE_OK, columns = sqlite3_bind_parameter_count(statement);
	for (int i = 0; status == SQLITE_OK && i < columns; i++)
		status = i < count ? sqlite3_bind_int64(statement, i + 1, numbers[i])
				   : bind_text(self, statement, i + 1, texts[i - count]);
	if (succeeded(self, status) && succeeded(self, sqlite3_step(statement)))
		sqlite3_reset(statement);
}

static void insert_sample(struct timeline *timeline, const struct timeline_lane *lane,
			  uint32_t stack, const struct named_event *event)
{
	int64_t row[] = { lane->track,	       stack, lane->now, event->cpu, event->frames[0].vaddr,
			  event->sample.period };
	insert(container_of(timeline, struct database, timeline), ROW_SAMPLE, row, ARRAY_SIZE(row),
	       NULL);
}

static void insert_call(struct timeline *timeline, const struct timeline_lane *lane)
{
	const struct timeline_call *call = vec_last(&lane->open);
	int64_t row[] = { call->number,
			  lane->open.count > 1 ? call[-1].number : 0,
			  call->track,
			  call->stack,
			  call->start,
			  lane->now - call->start,
			  lane->weight - call->start_weight,
			  call->self_weight,
			  call->observed };
	insert(container_of(timeline, struct database, timeline), ROW_CALL, row, ARRAY_SIZE(row),
	       NULL);
}

static void insert_gap(struct timeline *timeline, const struct timeline_lane *lane)
{
	int64_t row[] = { lane->track, lane->now };
	insert(container_of(timeline, struct database, timeline), ROW_GAP, row, ARRAY_SIZE(row),
	       NULL);
}

static void insert_numbered_rows(struct database *self)
{
	const struct timeline *timeline = &self->timeline;
	for (size_t i = 1; i < timeline->tracks.count; i++) {
		const struct timeline_track *track = &timeline->tracks.items[i];
		int64_t row[] = { i, track->thread->pid, track->thread->tid };
		insert(self, ROW_TRACK, row, ARRAY_SIZE(row),
		       (const char *[]){ track->command, track->event });
	}
	for (size_t i = 1; i < timeline->functions.count; i++) {
		const struct timeline_function *function = &timeline->functions.items[i];
		const char *binary = function->image ? image_path(function->image) : NULL;
		insert(self, ROW_FUNCTION, (int64_t[]){ i }, 1,
		       (const char *[]){ function->name, binary });
	}
	for (size_t i = 1; i < timeline->stacks.count; i++) {
		const struct timeline_stack *stack = &timeline->stacks.items[i];
		int64_t row[] = { i,
				  stack->parent,
				  stack->function,
				  stack->depth,
				  !!(stack->flags & FRAME_KERNEL),
				  !!(stack->flags & FRAME_INLINED),
				  !!(stack->flags & FRAME_INFERRED) };
		insert(self, ROW_STACK, row, ARRAY_SIZE(row), NULL);
	}
	for (size_t i = 1; i < timeline->totals.count; i++) {
		const struct timeline_total *total = &timeline->totals.items[i];
		int64_t row[] = { total->track, total->stack, total->weight };
		insert(self, ROW_TOTAL, row, ARRAY_SIZE(row), NULL);
	}
}

static void insert_info(struct database *self, const struct recording *recording)
{
	const char *const rows[][2] = {
		{ "architecture", recording->arch_name },
		{ "content", self->timeline.has_calls ? "calls" : "samples" },
		{ "clock", self->timeline.has_times ? "nanoseconds" : "weight" },
		{ "damage", recording->damage ?: "" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		insert(self, ROW_INFO, NULL, 0, rows[i]);
}

static struct unspool_error *create(struct database *self, const char *path)
{
	// Debian's SQLite takes a path that starts with "file:" for a URI.
	buffer_printf(&self->text, "%s%s", path[0] == '/' ? "" : "./", path);
	if (self->text.failed)
		return error_no_memory();
	bool good = succeeded(self,
			      sqlite3_open_v2(buffer_string(&self->text), &self->handle,
					      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)) &&
		    succeeded(self, sqlite3_exec(self->handle, schema, NULL, NULL, NULL));
	for (size_t i = 0; good && i < ROW_KINDS; i++)
		good = succeeded(self, sqlite3_prepare_v2(self->handle, insertions[i], -1,
							  &self->statements[i], NULL));
	return take(self->timeline.error);
}

static struct unspool_error *finish(struct database *self, const struct recording *recording)
{
	insert_numbered_rows(self);
	insert_info(self, recording);
	if (!self->timeline.error)
		succeeded(self, sqlite3_exec(self->handle, "COMMIT", NULL, NULL, NULL));
	return take(self->timeline.error);
}

struct unspool_error *sqlite_write(struct session *session, uint64_t min_duration_ns,
				   struct output_file *file)
{
	struct database self = {
		.timeline = { .sample = insert_sample, .leave = insert_call, .gap = insert_gap },
		.name = file->name,
	};
	struct unspool_error *err = create(&self, file->temporary_path);
	if (!err)
		err = timeline_run(&self.timeline, session, min_duration_ns);
	if (!err)
		err = finish(&self, session->recording);
	for (size_t i = 0; i < ROW_KINDS; i++)
		sqlite3_finalize(self.statements[i]);
	sqlite3_close(self.handle);
	timeline_free(&self.timeline);
	buffer_free(&self.text);
	return err;
}
