// Downloads from the debuginfod servers that DEBUGINFOD_URLS names.
#pragma once

#include "image/image_set.h"

struct debuginfod {
	struct notices *notices;
	void (*show_progress)(const struct download_progress *progress); // may be NULL
	atomic_bool are_servers_down; // they failed once, and are not asked again
};

enum download_kind {
	DOWNLOAD_BINARY,
	DOWNLOAD_DEBUG_FILE,
	DOWNLOAD_SOURCE,
};

/**
 * The path of the file in the client's cache, for the caller to free. NULL if no server is named or
 * none has the file. Any other failure gives a warning. `name` is the path of the source, or else
 * that of the binary, for messages.
 */
char *debuginfod_download(struct debuginfod *servers, const struct build_id *id,
			  enum download_kind kind, const char *name);
