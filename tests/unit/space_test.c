// Address spaces against a plain array of pages.
#include "unit.h"

#include "machine/space_edit.h"

enum {
	PAGES = 1200, // enough for a tree of three levels
	VERSIONS = 4000,
};

struct version {
	const struct space *space;
	struct page {
		struct image *image;
		uint64_t offset;
	} pages[PAGES];
};

static void check(const struct version *version)
{
	for (uint64_t i = 0; i < PAGES; i++) {
		const struct mapping *mapping = space_find(version->space, i);
		assert_ptr_equal(mapping ? mapping->image : NULL, version->pages[i].image);
		if (mapping)
			assert_int_equal(mapping_offset(mapping, i), version->pages[i].offset);
	}
}

/** The rarer the edits that are wide or that start from an older version, the deeper the tree. */
static void check_edits(uint64_t pages, size_t wide_period, size_t fork_period)
{
	static char images[3];
	AUTO_FREE struct version *versions = calloc(VERSIONS, sizeof(*versions));
	struct space_store store = { 0 };
	uint64_t seed = 1;
	for (size_t i = 1; i < VERSIONS; i++) {
		struct version *next = &versions[i];
		*next = versions[i - 1 - random_below(&seed, i % fork_period ? 1 : MIN(i, 3))];
		uint64_t start = random_below(&seed, pages);
		uint64_t end = start + random_below(&seed, i % 16	     ? 6
							   : i % wide_period ? 40
									     : pages);
		struct mapping mapping = { .start = start,
					   .end = MIN(end, pages),
					   .offset = start + random_below(&seed, 2) };
		if (i % 5) {
			mapping.image = (struct image *)&images[random_below(&seed, 3)];
			next->space = space_map(&store, next->space, &mapping);
		} else {
			next->space = space_unmap(&store, next->space, start, mapping.end);
		}
		for (uint64_t page = start; page < mapping.end; page++)
			next->pages[page] =
				(struct page){ mapping.image, mapping_offset(&mapping, page) };
	}
	for (size_t i = 0; i < VERSIONS; i++)
		check(&versions[i]);
	space_store_free(&store);
}

static void every_version_keeps_its_own_mappings(UNUSED void **state)
{
	check_edits(96, 16, 1);
	check_edits(PAGES, 1024, 8);
}

static void equal_mappings_share_a_placement(UNUSED void **state)
{
	static char image;
	struct space_store store = { 0 };
	struct mapping mapping = { .start = 10, .end = 20, .image = (struct image *)&image };
	uint32_t first = space_find(space_map(&store, NULL, &mapping), 10)->placement;
	assert_int_equal(space_find(space_map(&store, NULL, &mapping), 10)->placement, first);
	mapping.offset = 1;
	assert_int_not_equal(space_find(space_map(&store, NULL, &mapping), 10)->placement, first);
	space_store_free(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_version_keeps_its_own_mappings),
		cmocka_unit_test(equal_mappings_share_a_placement),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
