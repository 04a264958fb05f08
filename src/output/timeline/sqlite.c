#include "output/timeline/sqlite.h"

#include <errno.h>
#include <sqlite3.h>

#include "image/symbols/demangle.h"
#include "output/escape.h"
#include "output/timeline/sqlite_batch.h"
#include "output/timeline/timeline.h"

// Queries that users keep rely on this: add tables and columns freely, but raise user_version for
// any other change. The file is a temporary one until it is whole, so it needs no journal.
static const char schema[] =
	"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;\n"
	"PRAGMA secure_delete = OFF; PRAGMA page_size = 16384; PRAGMA cache_size = -1024;\n"
	"BEGIN; PRAGMA user_version = 1;\n"
	"CREATE TABLE info (key TEXT PRIMARY KEY, value TEXT NOT NULL);\n"
	"CREATE TABLE tracks (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER,\n"
	"  command TEXT NOT NULL, event TEXT NOT NULL);\n"
	"CREATE TABLE functions (id INTEGER PRIMARY KEY, name TEXT NOT NULL, binary TEXT,\n"
	"  display_name TEXT NOT NULL);\n"
	"CREATE TABLE stacks (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES stacks,\n"
	"  function_id INTEGER NOT NULL REFERENCES functions, depth INTEGER NOT NULL,\n"
	"  kernel INTEGER NOT NULL, inlined INTEGER NOT NULL, inferred INTEGER NOT NULL);\n"
	"CREATE TABLE totals (track_id INTEGER NOT NULL REFERENCES tracks,\n"
	"  stack_id INTEGER NOT NULL REFERENCES stacks, weight INTEGER NOT NULL);\n"
	"CREATE TABLE samples (track_id INTEGER NOT NULL REFERENCES tracks,\n"
	"  stack_id INTEGER NOT NULL REFERENCES stacks, time INTEGER NOT NULL, cpu INTEGER,\n"
	"  address INTEGER NOT NULL, period INTEGER NOT NULL);\n"
	"CREATE TABLE calls (id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES calls,\n"
	"  track_id INTEGER /*NOT NULL*/ REFERENCES tracks,\n"
	"  stack_id INTEGER /*NOT NULL*/ REFERENCES stacks, start INTEGER /*NOT NULL*/,\n"
	"  duration INTEGER /*NOT NULL*/, instructions INTEGER /*NOT NULL*/,\n"
	"  self_instructions INTEGER /*NOT NULL*/, whole INTEGER /*NOT NULL*/);\n"
	"CREATE TABLE gaps (track_id INTEGER NOT NULL REFERENCES tracks, time INTEGER NOT NULL);\n"
	"CREATE VIEW named_calls AS SELECT calls.*, name, binary, depth, inferred, pid, tid, "
	"command\n"
	"  FROM calls JOIN stacks ON stacks.id = stack_id\n"
	"  JOIN functions ON functions.id = function_id JOIN tracks ON tracks.id = track_id;";

// Checking each call's columns for NULL slows the export, and none can be. So those constraints
// stay comments until the rows are in.
static const char commit[] =
	"PRAGMA writable_schema = ON;\n"
	"UPDATE sqlite_master SET sql = replace(sql, '/*NOT NULL*/', 'NOT NULL'); COMMIT;";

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

/** A row has its numbers first, and then its texts. */
static const struct {
	const char *name;
	int numbers, texts;
	// The rest is for rows without texts. The first two have a bit for each column.
	unsigned nullable;
	unsigned shared; // they seldom change, so a batch ends where they do and binds them once
	bool has_rising_ids; // in the first column
} tables[ROW_KINDS] = {
	[ROW_INFO] = { "info", .texts = 2 },
	[ROW_TRACK] = { "tracks", 3, .texts = 2 },
	[ROW_FUNCTION] = { "functions", 1, .texts = 3 },
	[ROW_STACK] = { "stacks", 7, .nullable = 1 << 1, .has_rising_ids = true },
	[ROW_TOTAL] = { "totals", .numbers = 3 },
	[ROW_SAMPLE] = { "samples", 6, .nullable = 1 << 3 },
	[ROW_CALL] = { "calls", 9, .nullable = 1 << 1, .shared = 1 << 2 | 1 << 8,
		       .has_rising_ids = true },
	[ROW_GAP] = { "gaps", .numbers = 2 },
};

#define CALL_WINDOW 4096

/** Rows without texts wait here until they fill a batch. */
struct inserter {
	sqlite3_stmt *one_row, *whole_batch;
	struct row_batch batch;
	int64_t highest_id;
};

struct database {
	struct timeline timeline;
	const char *name; // for messages
	sqlite3 *handle;
	struct inserter *inserters;	   // by kind
	const struct row_batch *inserting; // what the virtual table holds
	struct buffer text;

	// Calls end in another order than they begin, and SQLite is much faster when each ID is the
	// highest yet. So the latest calls wait here, by ID. A free row has an ID of 0.
	int64_t (*waiting_calls)[ROW_NUMBERS];
	uint64_t first_waiting; // the lowest ID that may wait
};

static inline int64_t null_if(int64_t value, int64_t unknown)
{
	return value == unknown ? ROW_NULL : value;
}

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

static void execute(struct database *self, sqlite3_stmt *statement, int bind_status)
{
	if (!self->timeline.error && succeeded(self, bind_status) &&
	    succeeded(self, sqlite3_step(statement)))
		sqlite3_reset(statement);
}

static void insert_now(struct database *self, enum row_kind kind, const int64_t *numbers,
		       const char *const *texts)
{
	sqlite3_stmt *statement = self->inserters[kind].one_row;
	int status = SQLITE_OK;
	for (int i = 0; status == SQLITE_OK && numbers && i < tables[kind].numbers; i++)
		status = numbers[i] == ROW_NULL ? sqlite3_bind_null(statement, i + 1)
						: sqlite3_bind_int64(statement, i + 1, numbers[i]);
	for (int i = 0; status == SQLITE_OK && texts && i < tables[kind].texts; i++)
		status = bind_text(self, statement, tables[kind].numbers + i + 1, texts[i]);
	execute(self, statement, status);
}

static void flush(struct database *self, enum row_kind kind)
{
	struct inserter *inserter = &self->inserters[kind];
	if (!inserter->batch.count)
		return;
	int status = SQLITE_OK;
	for (int i = 0; status == SQLITE_OK && i < ROW_NUMBERS; i++)
		if (tables[kind].shared >> i & 1)
			status = sqlite3_bind_int64(inserter->whole_batch, i + 1,
						    inserter->batch.rows[0][i]);
	self->inserting = &inserter->batch;
	execute(self, inserter->whole_batch, status);
	inserter->batch.count = 0;
}

static ALWAYS_INLINE void insert(struct database *self, enum row_kind kind,
				 const int64_t numbers[static ROW_NUMBERS])
{
	struct inserter *inserter = &self->inserters[kind];
	struct row_batch *batch = &inserter->batch;
	for (int i = 0; i < ROW_NUMBERS; i++)
		if (tables[kind].shared >> i & 1 && numbers[i] != batch->rows[0][i])
			flush(self, kind);
	// A batch leaves the IDs to SQLite, which takes the one after the highest and just appends.
	if (tables[kind].has_rising_ids && numbers[0] != inserter->highest_id + 1) {
		flush(self, kind);
		insert_now(self, kind, numbers, NULL);
	} else {
		memcpy(batch->rows[batch->count++], numbers, sizeof(*batch->rows));
	}
	inserter->highest_id = MAX(inserter->highest_id, numbers[0]);
	if (batch->count == ARRAY_SIZE(batch->rows))
		flush(self, kind);
}

static void insert_sample(struct timeline *timeline, const struct timeline_lane *lane,
			  uint32_t stack, const struct named_sample *sample)
{
	int64_t row[ROW_NUMBERS] = { lane->track,
				     stack,
				     lane->now,
				     null_if(sample->origin.cpu, -1),
				     sample->addresses[0].vaddr,
				     sample->period };
	insert(container_of(timeline, struct database, timeline), ROW_SAMPLE, row);
}

static void insert_calls_before(struct database *self, uint64_t id)
{
	for (; self->first_waiting < id; self->first_waiting++) {
		int64_t *row = self->waiting_calls[self->first_waiting % CALL_WINDOW];
		if (row[0])
			insert(self, ROW_CALL, row);
		row[0] = 0;
	}
}

static void insert_call(struct timeline *timeline, const struct timeline_lane *lane)
{
	const struct timeline_call *call = vec_last(&lane->open);
	int64_t row[ROW_NUMBERS] = { call->number,
				     lane->open.count > 1 ? (int64_t)call[-1].number : ROW_NULL,
				     call->track,
				     timeline->totals.items[call->total].stack,
				     call->start,
				     lane->now - call->start,
				     lane->weight - call->start_weight,
				     call->self_weight,
				     call->observed };
	struct database *self = container_of(timeline, struct database, timeline);
	if (call->number >= CALL_WINDOW)
		insert_calls_before(self, call->number - CALL_WINDOW + 1);
	if (call->number < self->first_waiting)
		insert(self, ROW_CALL, row);
	else
		memcpy(self->waiting_calls[call->number % CALL_WINDOW], row, sizeof(row));
}

static void insert_gap(struct timeline *timeline, const struct timeline_lane *lane)
{
	int64_t row[ROW_NUMBERS] = { lane->track, lane->now };
	insert(container_of(timeline, struct database, timeline), ROW_GAP, row);
}

static void insert_names(struct database *self)
{
	const struct timeline *timeline = &self->timeline;
	const struct profile *profile = &timeline->profile;
	for (size_t i = 1; i < timeline->tracks.count; i++) {
		const struct timeline_track *track = &timeline->tracks.items[i];
		int64_t row[] = { i, null_if(track->thread->pid, -1),
				  null_if(track->thread->tid, -1) };
		insert_now(self, ROW_TRACK, row, (const char *[]){ track->command, track->event });
	}
	for (size_t i = 1; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		const char *binary =
			function->module ? profile->modules.items[function->module].path : NULL;
		CLEANUP(buffer_free) struct buffer shown = { 0 };
		if (timeline->naming & NAME_DEMANGLED && is_ocaml_or_d_symbol(function->name))
			demangle_symbol(&shown, function->name);
		const char *display_name = shown.size ? buffer_string(&shown) : function->name;
		succeeded(self, shown.failed ? SQLITE_NOMEM : SQLITE_OK);
		insert_now(self, ROW_FUNCTION, (int64_t[]){ i },
			   (const char *[]){ function->name, binary, display_name });
	}
}

static void insert_stacks(struct database *self)
{
	struct timeline *timeline = &self->timeline;
	AUTO_FREE uint32_t *lengths = calloc(timeline->stacks.nodes.count + 1, sizeof(*lengths));
	if (!lengths)
		timeline_fail(timeline, error_no_memory());
	for (size_t i = 1; lengths && i < timeline->stacks.nodes.count; i++) {
		const struct call_node *stack = &timeline->stacks.nodes.items[i];
		const struct profile_frame *frame = &timeline->profile.frames.items[stack->label];
		lengths[i] = lengths[stack->parent] + 1;
		int64_t row[ROW_NUMBERS] = { i,
					     null_if(stack->parent, 0),
					     frame->function,
					     lengths[stack->parent],
					     !!(frame->flags & FRAME_KERNEL),
					     !!(frame->flags & FRAME_INLINED),
					     !!(frame->flags & FRAME_INFERRED) };
		insert(self, ROW_STACK, row);
	}
	flush(self, ROW_STACK);
}

static void insert_totals(struct database *self)
{
	for (size_t i = 1; i < self->timeline.totals.count; i++) {
		const struct timeline_total *total = &self->timeline.totals.items[i];
		const struct tally_node *node = &self->timeline.tally.nodes.items[i];
		int64_t row[ROW_NUMBERS] = { total->track, total->stack, node->weight };
		if (node->count)
			insert(self, ROW_TOTAL, row);
	}
	flush(self, ROW_TOTAL);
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
		insert_now(self, ROW_INFO, NULL, rows[i]);
}

static bool prepare(struct database *self, enum row_kind kind, bool is_batch,
		    sqlite3_stmt **statement)
{
	struct buffer *sql = &self->text;
	sql->size = 0;
	// OR FAIL spares SQLite the journal that could undo a statement of several rows.
	buffer_printf(sql, "INSERT OR FAIL INTO %s SELECT %s", tables[kind].name,
		      !is_batch			    ? "?1"
		      : tables[kind].has_rising_ids ? "NULL"
						    : "n1");
	for (int i = 2; i <= tables[kind].numbers + tables[kind].texts; i++)
		buffer_printf(sql, ", %c%d",
			      is_batch && !(tables[kind].shared >> (i - 1) & 1) ? 'n' : '?', i);
	if (is_batch)
		buffer_add_string(sql, " FROM batch");
	const char *text = buffer_string(sql);
	return succeeded(self,
			 sql->failed ? SQLITE_NOMEM
				     : sqlite3_prepare_v2(self->handle, text, -1, statement, NULL));
}

static struct unspool_error *create(struct database *self, const char *path)
{
	// Debian's SQLite takes a path that starts with "file:" for a URI.
	buffer_printf(&self->text, "%s%s", path[0] == '/' ? "" : "./", path);
	self->waiting_calls = calloc(CALL_WINDOW, sizeof(*self->waiting_calls));
	self->inserters = calloc(ROW_KINDS, sizeof(*self->inserters));
	if (self->text.failed || !self->waiting_calls || !self->inserters)
		return error_no_memory();
	bool good = succeeded(self,
			      sqlite3_open_v2(buffer_string(&self->text), &self->handle,
					      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)) &&
		    succeeded(self, sqlite3_exec(self->handle, schema, NULL, NULL, NULL)) &&
		    succeeded(self, sqlite_add_batch_table(self->handle, &self->inserting));
	for (size_t i = 0; good && i < ROW_KINDS; i++) {
		struct inserter *inserter = &self->inserters[i];
		inserter->batch.nullable = tables[i].nullable;
		good = prepare(self, i, false, &inserter->one_row) &&
		       (tables[i].texts || prepare(self, i, true, &inserter->whole_batch));
	}
	return take(self->timeline.error);
}

static struct unspool_error *finish(struct database *self, const struct recording *recording)
{
	insert_calls_before(self, self->timeline.call_count + 1);
	for (enum row_kind kind = 0; kind < ROW_KINDS; kind++)
		flush(self, kind);
	insert_names(self);
	insert_stacks(self);
	insert_totals(self);
	insert_info(self, recording);
	if (!self->timeline.error)
		succeeded(self, sqlite3_exec(self->handle, commit, NULL, NULL, NULL));
	return take(self->timeline.error);
}

struct unspool_error *sqlite_write(struct session *session, uint64_t min_duration_ns,
				   struct output_file *file)
{
	struct database self = {
		.timeline = { .sample = insert_sample,
			      .leave = insert_call,
			      .gap = insert_gap,
			      .keeps_stacks = true,
			      .keeps_cores = true,
			      // Stored queries compare `name` with these spellings.
			      .naming = NAME_KEEPS_OCAML_AND_D },
		.name = file->name,
	};
	struct unspool_error *err = create(&self, file->temporary_path);
	if (!err)
		err = timeline_run(&self.timeline, session, min_duration_ns);
	if (!err)
		err = finish(&self, session->recording);
	for (size_t i = 0; self.inserters && i < ROW_KINDS; i++) {
		sqlite3_finalize(self.inserters[i].one_row);
		sqlite3_finalize(self.inserters[i].whole_batch);
	}
	free(self.inserters);
	sqlite3_close(self.handle);
	timeline_free(&self.timeline);
	buffer_free(&self.text);
	free(self.waiting_calls);
	return err;
}
