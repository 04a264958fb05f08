// The lines around a view: the totals, the tabs and the warnings above, and the keys below.
#pragma once

#include "cli/browse/browser.h"

/** Draws the lines above the view, and gives what is left for it. `views` is by enum view_id. */
struct area border_draw_top(struct browser *browser, const struct view *const *views);

/** Call it once the view is drawn. */
void border_draw_bottom(struct browser *browser, const struct view *view);
