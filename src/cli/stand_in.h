// The program under the name `perf`.
#pragma once

/** Runs `script` or `buildid-list`, or becomes the real perf. Returns the exit status. */
int stand_in_main(int argc, char **argv);
