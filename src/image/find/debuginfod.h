// Downloads from the debuginfod servers that DEBUGINFOD_URLS names.
#pragma once

#include "image/state.h"

/**
 * The path of the file in the client's cache, for the caller to free. NULL if no server is named or
 * none has the file. Any other failure gives a warning. `binary` is for messages.
 */
char *debuginfod_download(struct image_set *set, const struct build_id *id, bool wants_debug_file,
			  const char *binary);
