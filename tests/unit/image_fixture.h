// For tests of images: a scratch folder to build binaries in, and an image set that looks there.
#pragma once

#include <limits.h>

#include "image/image_set.h"
#include "unit.h"

struct image_fixture {
	char folder[PATH_MAX]; // the working directory during the test
	struct image_search search;
	struct image_origin origin;
	struct notices notices;
	struct image_set *set;
};

int image_fixture_set_up(void **state);
int image_fixture_tear_down(void **state);
#define image_test(test)                                                                           \
	cmocka_unit_test_setup_teardown(test, image_fixture_set_up, image_fixture_tear_down)

/** Starts again with an empty set and no notices, under the present `search` and `origin`. */
void fixture_reopen(struct image_fixture *fixture);
struct image *fixture_add(struct image_fixture *fixture, struct image_identity identity);

/** A file of the folder, by its absolute path. */
struct image *fixture_add_file(struct image_fixture *fixture, const char *name);

/** How many notices hold the text. */
size_t fixture_notices(const struct image_fixture *fixture, const char *text);

/** Runs a shell command, which must succeed. */
void shell(const char *format, ...) PRINTF_LIKE(1);
void write_text(const char *path, const char *text);

struct build_id readelf_build_id(const char *path);

/** The offset of a symbol of `path`, which must be the image's file or have its layout. */
uint64_t offset_of(struct image *image, const char *path, const char *symbol);

const char *name_at(struct image *image, uint64_t offset);
