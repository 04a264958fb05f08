// Taking the terminal over with ncurses, reading its keys, and giving it back.
#pragma once

#include "base/error.h"

/** What terminal_read_key() gives besides the bytes that are typed. */
enum press {
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_BACKSPACE = 0x7f,
	PRESS_NOTHING = 0x100, // the wait ended, or the window changed: draw again
	PRESS_HANG_UP,	       // the terminal is gone
	PRESS_UP,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
};

struct terminal;

/**
 * Checks that there is a terminal that can show a full screen, and leaves it as it is. Keys come
 * from /dev/tty if standard input is a recording.
 */
struct unspool_error *terminal_find(bool is_input_taken, struct terminal **terminal);

/** From here on, until terminal_close() or a signal, nothing may be printed. */
struct unspool_error *terminal_take_over(struct terminal *terminal);

/** Waits for a key, without end if `milliseconds` is negative. */
int terminal_read_key(struct terminal *terminal, int milliseconds);

/** Accepts NULL. */
void terminal_close(struct terminal *terminal);
