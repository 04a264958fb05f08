// Names from a recording are arbitrary bytes. These keep them text wherever they are put.
#pragma once

#include "base/buffer.h"

/**
 * For terminals and lines of text. Each byte of a control character, a line separator, a mark that
 * reorders text or invalid UTF-8 becomes \xNN. The rest is unchanged.
 */
void escape_text(struct buffer *out, const char *text);

/** The same, and also for the ASCII characters in `reserved`, such as ";" in a folded line. */
void escape_text_reserving(struct buffer *out, const char *text, const char *reserved);

/** A JSON string with its quotes, also safe inside <script>. Invalid UTF-8 becomes U+FFFD. */
void escape_json(struct buffer *out, const char *text);

/** Text between XML's tags, or in a quoted attribute. It shows as escape_text() would have it. */
void escape_xml(struct buffer *out, const char *text);

/** For formats whose strings must be UTF-8: each invalid byte becomes U+FFFD, and no more. */
void escape_utf8(struct buffer *out, const char *text);
