#include "cli/browse/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <limits.h>
#include <wchar.h>

#include "base/text.h"
#include "cli/display.h"
#include "output/escape.h"

enum {
	OWN = -1, // the terminal's own colour
	INK = 16, // a black that no theme changes
};

struct paint {
	short text, ground;
	attr_t attributes;
};

static const struct {
	struct paint rich, basic; // with 256 colours, and with 8
	attr_t plain;
} looks[LOOK_COUNT] = {
	[LOOK_PLAIN] = { { OWN, OWN, 0 }, { OWN, OWN, 0 }, 0 },
	[LOOK_STRONG] = { { OWN, OWN, A_BOLD }, { OWN, OWN, A_BOLD }, A_BOLD },
	[LOOK_FAINT] = { { 244, OWN, 0 }, { OWN, OWN, A_DIM }, 0 },
	[LOOK_WARM] = { { 172, OWN, 0 }, { COLOR_YELLOW, OWN, 0 }, 0 },
	[LOOK_HOT] = { { 167, OWN, A_BOLD }, { COLOR_RED, OWN, A_BOLD }, A_BOLD },
	[LOOK_WARNING] = { { 166, OWN, 0 }, { COLOR_YELLOW, OWN, 0 }, A_BOLD },
	[LOOK_KEY] = { { 32, OWN, A_BOLD }, { COLOR_CYAN, OWN, A_BOLD }, A_BOLD },
	[LOOK_BAR] = { { 252, 238, 0 }, { OWN, OWN, A_REVERSE }, A_REVERSE },
	[LOOK_BAR_STRONG] = { { 231, 238, A_BOLD },
			      { OWN, OWN, A_REVERSE | A_BOLD },
			      A_REVERSE | A_BOLD },
	[LOOK_CURSOR] = { { 231, 25, A_BOLD }, { COLOR_WHITE, COLOR_BLUE, A_BOLD }, A_REVERSE },
	[LOOK_MATCH] = { { INK, 177, 0 }, { COLOR_WHITE, COLOR_MAGENTA, 0 }, A_BOLD | A_UNDERLINE },
	[LOOK_BOX_OTHER] = { { INK, 250, 0 }, { COLOR_BLACK, COLOR_WHITE, 0 }, 0 },
	[LOOK_BOX_KERNEL] = { { INK, 153, 0 }, { COLOR_BLACK, COLOR_CYAN, 0 }, 0 },
	[LOOK_BOX_WAIT] = { { INK, 151, 0 }, { COLOR_BLACK, COLOR_GREEN, 0 }, 0 },
	[LOOK_BOX_INLINED] = { { INK, 230, A_ITALIC }, { COLOR_BLACK, COLOR_YELLOW, 0 }, 0 },
	[LOOK_BOX_USER] = { { INK, 209, 0 }, { COLOR_BLACK, COLOR_RED, 0 }, 0 },
	{ { INK, 215, 0 }, { COLOR_BLACK, COLOR_YELLOW, 0 }, 0 },
	{ { INK, 216, 0 }, { COLOR_BLACK, COLOR_RED, 0 }, 0 },
	{ { INK, 221, 0 }, { COLOR_BLACK, COLOR_YELLOW, 0 }, 0 },
	{ { INK, 222, 0 }, { COLOR_BLACK, COLOR_YELLOW, 0 }, 0 },
	{ { INK, 223, 0 }, { COLOR_BLACK, COLOR_YELLOW, 0 }, 0 },
};

void screen_start(struct screen *screen)
{
	screen->is_utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
	screen->has_colour = display_wants_styles() && has_colors() && start_color() == OK &&
			     use_default_colors() == OK;
	for (int look = 0; look < LOOK_COUNT; look++) {
		// Where colours are given as red, green and blue, there are many more than 256.
		struct paint paint = COLORS == 256 ? looks[look].rich : looks[look].basic;
		if (screen->has_colour)
			init_pair((short)(look + 1), paint.text, paint.ground);
		screen->attributes[look] = screen->has_colour
						   ? COLOR_PAIR(look + 1) | paint.attributes
						   : looks[look].plain;
	}
}

void screen_begin(struct screen *screen)
{
	getmaxyx(stdscr, screen->height, screen->width);
	erase();
}

void screen_show(void)
{
	refresh();
}

static attr_t attributes_of(const struct screen *screen, enum look look)
{
	return screen->attributes[screen->is_cursor_line ? LOOK_CURSOR : look];
}

static void add_spaces(struct screen *screen, enum look look, int count)
{
	attrset(attributes_of(screen, look));
	if (count > 0)
		mvhline(screen->y, screen->x, ' ', count);
	screen->x += MAX(count, 0);
}

void screen_line(struct screen *screen, int y, enum look look)
{
	screen->x = 0;
	screen->y = y;
	screen->is_cursor_line = look == LOOK_CURSOR;
	add_spaces(screen, look, screen->width);
	screen->x = 0;
}

typedef VEC(wchar_t) wide_text;

/** Appends as much of the text as fits, and gives the columns of that. */
static int widen(struct screen *screen, const char *text, int room, wide_text *wide)
{
	CLEANUP(buffer_free) struct buffer escaped = { 0 };
	escape_text(&escaped, text);
	int used = 0;
	mbstate_t state = { 0 };
	for (const char *at = screen_take(screen, &escaped); *at;) {
		wchar_t shown[sizeof("\\xNN")] = { (unsigned char)*at };
		size_t size = screen->is_utf8 ? mbrtowc(shown, at, MB_LEN_MAX, &state) : 1;
		int width = screen->is_utf8 || shown[0] < 0x80 ? wcwidth(shown[0]) : -1;
		// An accent with nothing before it would land on the neighbouring cell.
		if (size > MB_LEN_MAX || width < 0 || (!width && !used)) {
			width = swprintf(shown, ARRAY_SIZE(shown), L"\\x%02x", (unsigned char)*at);
			size = 1;
			state = (mbstate_t){ 0 };
		}
		if (width > room - used)
			break;
		screen->failed |= !vec_append(wide, shown, wcslen(shown));
		used += width;
		at += size;
	}
	return used;
}

static void add_wide(struct screen *screen, enum look look, wide_text *wide, int width)
{
	attrset(attributes_of(screen, look));
	// Even when it is given a length, ncurses reads up to the terminator.
	if (vec_push(wide, L'\0'))
		mvaddwstr(screen->y, screen->x, wide->items);
	else
		screen->failed = true;
	screen->x += width;
}

void screen_text(struct screen *screen, enum look look, const char *text)
{
	AUTO_FREE wide_text wide = { 0 };
	add_wide(screen, look, &wide, widen(screen, text, screen_room(screen), &wide));
}

void screen_printf(struct screen *screen, enum look look, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
	screen->failed |= !text;
	screen_text(screen, look, text ?: "");
}

void screen_cell(struct screen *screen, enum look look, int width, const char *text)
{
	AUTO_FREE wide_text wide = { 0 };
	int room = MIN(abs(width), screen_room(screen));
	int used = widen(screen, text, room, &wide);
	add_spaces(screen, look, width < 0 ? room - used : 0);
	add_wide(screen, look, &wide, used);
	add_spaces(screen, look, width < 0 ? 0 : room - used);
}

void screen_bar(struct screen *screen, enum look look, int width, uint64_t part, uint64_t whole)
{
	int halves = whole ? (int)((double)part / (double)whole * width * 2 + 0.5) : 0;
	for (int i = 0; i < width; i++, halves -= 2)
		screen_text(screen, look,
			    halves > 1	  ? screen_glyph(screen, "━", "=")
			    : halves == 1 ? screen_glyph(screen, "╸", "-")
					  : " ");
}

int screen_width_of(struct screen *screen, const char *text)
{
	AUTO_FREE wide_text wide = { 0 };
	return widen(screen, text, INT_MAX, &wide);
}

const char *screen_take(struct screen *screen, struct buffer *text)
{
	const char *string = buffer_string(text);
	screen->failed |= text->failed;
	text->size = 0;
	return string;
}
