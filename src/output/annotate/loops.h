// Finds the loops among the branches that were taken, and how many rounds they made.
#pragma once

#include "output/annotate/annotation.h"

/** Once the annotation has its runs and its sorted edges. False when out of memory. */
bool loops_find(struct annotation *annotation);
