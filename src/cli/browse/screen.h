// Drawing on the terminal, line by line and from left to right. What does not fit is cut off.
#pragma once

#include "base/buffer.h"

/** Each is legible on a light and on a dark ground, and has a form without colour. */
enum look {
	LOOK_PLAIN,
	LOOK_STRONG,
	LOOK_FAINT,
	LOOK_WARM,
	LOOK_HOT,
	LOOK_WARNING,
	LOOK_KEY,
	LOOK_BAR,
	LOOK_BAR_STRONG,
	LOOK_CURSOR,
	LOOK_MATCH,
	// The boxes of the flame graph.
	LOOK_BOX_OTHER,
	LOOK_BOX_KERNEL,
	LOOK_BOX_WAIT,
	LOOK_BOX_INLINED,
	LOOK_BOX_USER,
	LOOK_BOX_USER_LAST = LOOK_BOX_USER + 5,
	LOOK_COUNT,
};

struct screen {
	int width, height;
	int x, y;
	bool is_cursor_line; // all of it has LOOK_CURSOR
	bool is_utf8, has_colour;
	bool failed; // memory ran out, here or in a view
	uint32_t attributes[LOOK_COUNT];
};

/** Some whole lines of the screen. */
struct area {
	int top, height;
};

/** Call it once the terminal is taken over. */
void screen_start(struct screen *screen);

/** Blanks the screen, and takes note of its size. */
void screen_begin(struct screen *screen);
void screen_show(void);

/** Fills a line with a look, and goes to its start. */
void screen_line(struct screen *screen, int y, enum look look);

/** Any bytes are safe to draw: what the terminal would act on, or cannot show, becomes \xNN. */
void screen_text(struct screen *screen, enum look look, const char *text);
void screen_printf(struct screen *screen, enum look look, const char *format, ...) PRINTF_LIKE(3);

/** Draws the text in just so many columns: at their left, or if `width` is negative their right. */
void screen_cell(struct screen *screen, enum look look, int width, const char *text);

/** A bar that fills a part of so many columns. */
void screen_bar(struct screen *screen, enum look look, int width, uint64_t part, uint64_t whole);

/** The columns that the text would take. */
int screen_width_of(struct screen *screen, const char *text);

/** The buffer's text, valid until it is written to again, which starts it anew. */
const char *screen_take(struct screen *screen, struct buffer *text);

static inline int screen_room(const struct screen *screen)
{
	return MAX(screen->width - screen->x, 0);
}

static inline const char *screen_glyph(const struct screen *screen, const char *unicode,
				       const char *ascii)
{
	return screen->is_utf8 ? unicode : ascii;
}
