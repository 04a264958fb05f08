// A binary: its symbols, PLT, Go table and DWARF. It may also be its own package of split units.
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "image/source.h"
#include "image/state.h"

// The seeds' skeleton units name this descriptor as their .dwo file.
#define INPUT_FD 100
#define INPUT_PATH "/proc/self/fd/100"

enum {
	STEP = 7,
	MOST_BYTES = 1024, // of each segment
};

static void touch(const char *text)
{
	static volatile size_t length;
	length += text ? strlen(text) : 0;
}

static void ask_about(struct image *image, uint64_t offset)
{
	const struct function *function = image_function(image, offset);
	touch(function_name(function->parent, true));
	image_described_function(function, offset);
	touch(image_callee_symbol(image, offset));
	const struct source_frame *frames;
	for (size_t i = image_source(image, offset, offset & 1, &frames); i--;) {
		touch(frames[i].function);
		touch(frames[i].file);
	}
	uint64_t pad;
	image_landing_pad(image, offset, &pad);
}

static void store_input(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);
	if (write(fd, data, size) != (ssize_t)size || dup2(fd, INPUT_FD) < 0 || close(fd))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	store_input(data, size);
	unsetenv("DEBUGINFOD_URLS");
	struct notices notices = NOTICES_INIT;
	struct image_set *set;
	if (image_set_create(&(struct image_search){ .buildid_dir = FIXTURES_DIR },
			     &(struct image_origin){ 0 }, &notices, &set))
		abort();
	// As if no more could be mapped: the file then goes to the heap, where ASan sees its end.
	set->opener.mapped_count = SIZE_MAX / 2;
	struct image *image = image_set_add(set, &(struct image_identity){ .path = INPUT_PATH });
	image_locate(image);
	for (size_t i = 0; i < MIN(image->segments.all.count, 4); i++) {
		const struct segment *segment = &image->segments.all.items[i];
		for (uint64_t at = 0; at < MIN(segment->size, MOST_BYTES); at += STEP)
			ask_about(image, segment->offset + at);
	}
	image_set_report(set, 1);
	image_set_destroy(set);
	notices_free(&notices);
	return 0;
}
