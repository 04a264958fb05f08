// What a recording holds, which binaries it needs and which of them are missing.
#pragma once

#include "output/data.h"
#include "session/session.h"

/** Each looks for every binary, but decodes and unwinds nothing. */
void info_describe(const struct session *session, struct buffer *out);
void info_describe_as_data(const struct session *session, enum data_format format,
			   struct buffer *out);
