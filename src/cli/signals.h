// Ctrl-C and a closed pipe end the program at once. This sees to it that no partial file stays.
#pragma once

#include <signal.h>
#include <stdbool.h>

/** Holds back the signals that end the program. Returns the mask to give to signals_release(). */
sigset_t signals_hold(void);
void signals_release(const sigset_t *usual);

/** From now on such a signal first removes this file, if it is not NULL. Hold them meanwhile. */
void signals_guard_output(const char *temporary_path);

/** Whether such a signal is to erase the terminal's last line, where a progress bar stands. */
void signals_guard_line(bool erase);
