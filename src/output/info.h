// What a recording holds, which binaries it needs and which of them are missing.
#pragma once

#include "base/buffer.h"
#include "session/session.h"

/** Looks for every binary, but decodes and unwinds nothing. */
void info_describe(const struct session *session, struct buffer *out);
