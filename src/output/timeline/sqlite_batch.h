// Rows of numbers as a virtual table. Copying from it is the cheapest way to get many into SQLite.
#pragma once

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

#define ROW_NUMBERS 9
#define ROW_NULL INT64_MIN

struct row_batch {
	size_t count;
	unsigned nullable; // a bit for each column in which ROW_NULL stands for NULL
	int64_t rows[256][ROW_NUMBERS];
};

/**
 * Gives the connection, not its file, a table `batch` with the columns n1 to n9. It has the rows
 * of the batch that `*current` points to when it is read. Returns SQLite's status.
 */
int sqlite_add_batch_table(sqlite3 *handle, const struct row_batch **current);
