#include "output/timeline/sqlite_batch.h"

#include "base/util.h"

struct batch_table {
	sqlite3_vtab base;
	const struct row_batch **current;
};

struct batch_cursor {
	sqlite3_vtab_cursor base;
	const int64_t (*row)[ROW_NUMBERS], (*end)[ROW_NUMBERS];
	unsigned nullable;
};

static int connect_table(sqlite3 *handle, void *current, UNUSED int count,
			 UNUSED const char *const *words, sqlite3_vtab **made, UNUSED char **error)
{
	int status =
		sqlite3_declare_vtab(handle, "CREATE TABLE x (n1, n2, n3, n4, n5, n6, n7, n8, n9)");
	if (status != SQLITE_OK)
		return status;
	struct batch_table *table = calloc(1, sizeof(*table));
	if (!table)
		return SQLITE_NOMEM;
	table->current = current;
	*made = &table->base;
	return SQLITE_OK;
}

static int plan_scan(UNUSED sqlite3_vtab *table, UNUSED sqlite3_index_info *plan)
{
	return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static int open_cursor(UNUSED sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
	*cursor = calloc(1, sizeof(struct batch_cursor));
	return *cursor ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
	free(cursor);
	return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *base, UNUSED int plan, UNUSED const char *plan_name,
		      UNUSED int count, UNUSED sqlite3_value **values)
{
	struct batch_cursor *cursor = (struct batch_cursor *)base;
	const struct row_batch *batch = *((struct batch_table *)base->pVtab)->current;
	cursor->nullable = batch->nullable;
	cursor->row = batch->rows;
	cursor->end = batch->rows + batch->count;
	return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
	((struct batch_cursor *)cursor)->row++;
	return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
	const struct batch_cursor *cursor = (struct batch_cursor *)base;
	return cursor->row == cursor->end;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
	const struct batch_cursor *cursor = (struct batch_cursor *)base;
	int64_t number = (*cursor->row)[column];
	if (number == ROW_NULL && cursor->nullable >> column & 1)
		sqlite3_result_null(result);
	else
		sqlite3_result_int64(result, number);
	return SQLITE_OK;
}

int sqlite_add_batch_table(sqlite3 *handle, const struct row_batch **current)
{
	static const sqlite3_module module = { .xConnect = connect_table,
					       .xBestIndex = plan_scan,
					       .xDisconnect = disconnect_table,
					       .xOpen = open_cursor,
					       .xClose = close_cursor,
					       .xFilter = start_scan,
					       .xNext = next_row,
					       .xEof = is_at_end,
					       .xColumn = read_column };
	return sqlite3_create_module(handle, "batch", &module, current);
}
