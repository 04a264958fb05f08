// What the fuzz targets share.
#pragma once

#include "session/session.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/** Options that look for binaries nowhere but in `symfs`. */
#define FUZZ_CHOICES 32

/** For fuzz_run() with the same choice. */
struct session_options fuzz_options(const char *symfs, uint8_t choice);

/** Runs a session in one of the ways that the commands do, picked by `choice`. */
void fuzz_run(struct session *session, uint8_t choice);

/** A recording among the fixtures, opened on first use. */
struct fuzz_fixture {
	const char *path, *symfs;
	struct session *sessions[FUZZ_CHOICES];
};

#define FUZZ_FIXTURE(name)                                                                         \
	{                                                                                          \
		.path = FIXTURES_DIR "/" name "/perf.data",                                        \
		.symfs = FIXTURES_DIR "/" name "/symfs"                                            \
	}

/**
 * Decodes the input in place of a fixture's trace. Its first byte picks the fixture, and its second
 * the way to run.
 */
void fuzz_trace(struct fuzz_fixture *fixtures, size_t count, const uint8_t *data, size_t size);
