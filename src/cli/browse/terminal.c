#include "cli/browse/terminal.h"

#include <curses.h>
#include <locale.h>
#include <term.h>
#include <unistd.h>

#include "cli/display.h"
#include "cli/signals.h"

#define USE_REPORT "; use unspool report, which prints the same figures"

enum {
	ESCAPE_MILLISECONDS = 50, // after which Esc is not the start of another key
	BEYOND_LAST_LINE = 999,
	CONTROL_L = 'L' & 0x1f,
};

struct terminal {
	FILE *keys;
	SCREEN *screen; // NULL until it is taken over
	struct usual_terminal usual;
};

/** Adds a capability's string, which may be NULL, without the "$<2>" that asks for a delay. */
static void add_control(struct usual_terminal *usual, const char *control)
{
	control = control ?: "";
	size_t used = strlen(usual->controls);
	snprintf(usual->controls + used, sizeof(usual->controls) - used, "%.*s",
		 (int)(strchrnul(control, '$') - control), control);
}

static struct unspool_error *read_capabilities(struct usual_terminal *usual)
{
	const char *name = getenv("TERM") ?: "";
	int status;
	if (setupterm(name, STDOUT_FILENO, &status) != OK)
		return error_usage("the kind of terminal is unknown (TERM=%s)" USE_REPORT, name);
	bool moves_cursor = tigetstr("cup");
	if (moves_cursor) // without a second screen, the prompt is to come below the picture
		add_control(usual, tiparm(tigetstr("cup"), BEYOND_LAST_LINE, 0));
	static const char *const undoing[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	for (size_t i = 0; i < ARRAY_SIZE(undoing); i++)
		add_control(usual, tigetstr(undoing[i]));
	del_curterm(cur_term);
	return moves_cursor
		       ? NULL
		       : error_usage("this terminal has no full screen (TERM=%s)" USE_REPORT, name);
}

struct unspool_error *terminal_find(bool is_input_taken, struct terminal **terminal)
{
	if (!isatty(STDOUT_FILENO) || (!is_input_taken && !isatty(STDIN_FILENO)))
		return error_usage("browse needs a terminal" USE_REPORT);
	AUTO_FREE struct terminal *found = calloc(1, sizeof(*found));
	if (!found)
		return error_no_memory();
	struct unspool_error *err = read_capabilities(&found->usual);
	if (err)
		return err;
	found->keys = is_input_taken ? fopen("/dev/tty", "re") : stdin;
	if (!found->keys)
		return error_errno("cannot read keys from /dev/tty");
	*terminal = take(found);
	return NULL;
}

/** Terminals often send these whatever their entry in terminfo says. */
static void define_usual_keys(void)
{
	static const struct {
		const char *bytes;
		int key;
	} usual[] = { { "\033[A", KEY_UP },    { "\033[B", KEY_DOWN }, { "\033[C", KEY_RIGHT },
		      { "\033[D", KEY_LEFT },  { "\033[H", KEY_HOME }, { "\033[F", KEY_END },
		      { "\033[1~", KEY_HOME }, { "\033[4~", KEY_END } };
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		define_key(usual[i].bytes, usual[i].key);
}

struct unspool_error *terminal_take_over(struct terminal *terminal)
{
	// SSH brings the name of a locale along, which this machine may not have.
	if (!setlocale(LC_CTYPE, "") && display_is_utf8())
		setlocale(LC_CTYPE, "C.UTF-8");
	if (tcgetattr(STDOUT_FILENO, &terminal->usual.modes))
		return error_errno("cannot use the terminal");
	// ncurses then leaves these signals alone. It still sees to suspending and resizing.
	signals_guard_screen(&terminal->usual);
	terminal->screen = newterm(NULL, stdout, terminal->keys);
	if (!terminal->screen)
		return error_no_memory();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	define_usual_keys();
	set_escdelay(ESCAPE_MILLISECONDS);
	return NULL;
}

static int translate_function_key(int key)
{
	static const struct {
		int key;
		enum press press;
	} presses[] = {
		{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
		{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
		{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
		{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
		{ KEY_BTAB, PRESS_BACK_TAB }, { KEY_BACKSPACE, PRESS_BACKSPACE },
		{ KEY_ENTER, PRESS_ENTER },
	};
	for (size_t i = 0; i < ARRAY_SIZE(presses); i++)
		if (presses[i].key == key)
			return presses[i].press;
	return PRESS_NOTHING;
}

int terminal_read_key(struct terminal *terminal, int milliseconds)
{
	wtimeout(stdscr, milliseconds);
	int key = getch(); // after a byte that is not UTF-8, get_wch() would swallow later keys
	if (key == ERR)
		return isatty(fileno(terminal->keys)) ? PRESS_NOTHING : PRESS_HANG_UP;
	if (key >= KEY_MIN)
		return translate_function_key(key);
	if (key == CONTROL_L)
		clearok(curscr, true);
	return key == '\b' ? PRESS_BACKSPACE : key == '\r' ? PRESS_ENTER : key;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal)
		return;
	sigset_t usual = signals_hold();
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	signals_guard_screen(NULL);
	signals_release(&usual);
	if (terminal->keys != stdin)
		fclose(terminal->keys);
	free(terminal);
}
