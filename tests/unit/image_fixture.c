#include "image_fixture.h"

#include <stdio.h>
#include <unistd.h>

#include "image/binary.h"

int image_fixture_set_up(void **state)
{
	struct image_fixture *fixture = *state = calloc(1, sizeof(*fixture));
	snprintf(fixture->folder, PATH_MAX, "%s/unspool-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	fixture->notices = NOTICES_INIT;
	fixture->search.buildid_dir = "cache";
	unsetenv("DEBUGINFOD_URLS");
	return !mkdtemp(fixture->folder) || chdir(fixture->folder);
}

int image_fixture_tear_down(void **state)
{
	AUTO_FREE struct image_fixture *fixture = *state;
	image_set_destroy(fixture->set);
	notices_free(&fixture->notices);
	shell("rm -rf '%s'", fixture->folder);
	return chdir("/");
}

void fixture_reopen(struct image_fixture *fixture)
{
	image_set_destroy(take(fixture->set));
	notices_free(&fixture->notices);
	fixture->notices = NOTICES_INIT;
	assert_ok(image_set_create(&fixture->search, &fixture->origin, &fixture->notices,
				   &fixture->set));
}

struct image *fixture_add(struct image_fixture *fixture, struct image_identity identity)
{
	if (!fixture->set)
		fixture_reopen(fixture);
	struct image *image = image_set_add(fixture->set, &identity);
	assert_non_null(image);
	return image;
}

struct image *fixture_add_file(struct image_fixture *fixture, const char *name)
{
	AUTO_FREE char *path = realpath(name, NULL);
	assert_non_null(path);
	return fixture_add(fixture, (struct image_identity){ .path = path });
}

size_t fixture_notices(const struct image_fixture *fixture, const char *text)
{
	size_t count = 0;
	for (size_t i = 0; i < notices_count(&fixture->notices); i++)
		count += strstr(notices_get(&fixture->notices, i), text) != NULL;
	return count;
}

void shell(const char *format, ...)
{
	char command[2 * PATH_MAX];
	va_list args;
	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	if (system(command))
		fail_msg("failed: %s", command);
}

void write_text(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");
	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

static void read_answer(char word[static 64])
{
	FILE *file = fopen("answer", "r");
	assert_int_equal(fscanf(file, "%63s", word), 1);
	fclose(file);
}

static uint64_t nm_address(const char *path, const char *symbol)
{
	char word[64];
	shell("nm --special-syms %s | awk '$3 == \"%s\" { print $1 }' >answer", path, symbol);
	read_answer(word);
	return strtoull(word, NULL, 16);
}

struct build_id readelf_build_id(const char *path)
{
	char word[64];
	shell("readelf -n %s | awk '/Build ID/ { print $NF }' >answer", path);
	read_answer(word);
	struct build_id id = { 0 };
	for (const char *at = word; *at && id.size < sizeof(id.bytes); at += 2)
		id.bytes[id.size++] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	return id;
}

uint64_t offset_of(struct image *image, const char *path, const char *symbol)
{
	uint64_t offset = 0;
	assert_true(binary_offset(image, nm_address(path, symbol), &offset));
	return offset;
}

const char *name_at(struct image *image, uint64_t offset)
{
	return function_name(image_function(image, offset), true);
}
