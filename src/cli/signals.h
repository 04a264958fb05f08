// Ctrl-C, a closed pipe and a crash end the program at once. This sees to it that no partial file
// stays.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <termios.h>

/** Holds back the signals that end the program. Returns the mask to give to signals_release(). */
sigset_t signals_hold(void);
void signals_release(const sigset_t *usual);

/** From now on such a signal first removes this file, if it is not NULL. Hold them meanwhile. */
void signals_guard_output(const char *temporary_path);

/** Whether such a signal is to erase the terminal's last line, where a progress bar stands. */
void signals_guard_line(bool erase);

/** How to give the terminal on standard output back after a full-screen view. */
struct usual_terminal {
	struct termios modes;
	char controls[256]; // to be written to it
};

/** From now on such a signal first does that, if it is not NULL. */
void signals_guard_screen(const struct usual_terminal *usual);

/**
 * Call it once. From then on a crash cleans up too. The fault that a mapped file causes when it
 * shrinks ends the program with a message that names the file, and status 1.
 */
void signals_guard_crashes(void);
