#include "image/image_set.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "image/find/kept.h"
#include "image/find/search.h"
#include "image/source.h"
#include "image/state.h"
#include "image/symbols/kallsyms.h"

static struct unspool_error *check_option(const char *option, const char *path, bool is_directory)
{
	struct stat status;
	if (!path)
		return NULL;
	if (stat(path, &status) || access(path, S_ISDIR(status.st_mode) ? X_OK : R_OK))
		return error_errno("%s %s", option, path);
	if (S_ISDIR(status.st_mode) != is_directory)
		return error_format("%s %s: is %s directory", option, path,
				    is_directory ? "not a" : "a");
	return NULL;
}

/** False when out of memory. */
static bool set_cache(struct image_set *set, size_t index, const char *parent)
{
	char path[PATH_MAX];
	return !parent || (set->caches[index] = intern_string(
				   &set->strings, path_format(path, "%s/.debug", parent)));
}

static bool keep_string(struct image_set *set, const char **text)
{
	return !*text || (*text = intern_string(&set->strings, *text));
}

static bool find_kept_folder(struct image_set *set)
{
	char path[PATH_MAX];
	if (!set->caches[1] ||
	    access(kept_folder(path, set->caches[1], set->origin.fingerprint), X_OK))
		return true;
	return (set->kept = intern_string(&set->strings, path));
}

static bool set_up(struct image_set *set)
{
	struct image_origin *origin = &set->origin;
	struct utsname host;
	uname(&host);
	origin->hostname = origin->hostname ?: "";
	origin->kernel_release = origin->kernel_release ?: "";
	bool names_this_host = !strcmp(origin->hostname, host.nodename);
	set->is_from_this_host = names_this_host || !*origin->hostname;
	set->is_from_this_kernel = names_this_host && !strcmp(origin->kernel_release, host.release);
	set->opener.notices = set->servers.notices = set->notices;
	set->servers.show_progress = set->search.show_progress;
	set->root = set->search.symfs ?: "";
	set->caches[1] = set->search.buildid_dir ?: getenv("PERF_BUILDID_DIR");
	return keep_string(set, &origin->hostname) && keep_string(set, &origin->kernel_release) &&
	       keep_string(set, &origin->kcore_dir) && set_cache(set, 0, set->search.symfs) &&
	       (set->caches[1] || set_cache(set, 1, getenv("HOME"))) && find_kept_folder(set) &&
	       (set->kallsyms = kallsyms_create());
}

struct unspool_error *image_set_create(const struct image_search *search,
				       const struct image_origin *origin, struct notices *notices,
				       struct image_set **set)
{
	struct unspool_error *err = check_option("--symfs", search->symfs, true)
					    ?: check_option("--kallsyms", search->kallsyms, false)
					    ?: check_option("--vmlinux", search->vmlinux, false)
		?: check_option("--guestkallsyms", search->guest_kallsyms, false);
	if (err)
		return err;
	elf_version(EV_CURRENT);
	struct image_set *made = malloc(sizeof(*made));
	if (!made)
		return error_no_memory();
	*made = (struct image_set){ .search = *search, .origin = *origin, .notices = notices };
	if (!set_up(made)) {
		image_set_destroy(made);
		return error_no_memory();
	}
	*set = made;
	return NULL;
}

static void image_destroy(struct image *image)
{
	if (image->cfi.state)
		image->cfi.destroy(image->cfi.state);
	sources_destroy(image->sources);
	for (struct made_name *name = image->made_names, *next; name; name = next) {
		next = name->next;
		free(name);
	}
	vec_free(&image->functions);
	vec_free(&image->folded);
	vec_free(&image->tiles);
	free(image->lookup.firsts);
	free(image->handlers.items);
	vec_free(&image->core.all);
	vec_free(&image->segments.all);
	jitdump_free(&image->jitdump);
	buffer_free(&image->contents);
	elf_file_close(&image->mini_debug);
	elf_file_close(&image->debug);
	elf_file_close(&image->file);
	arena_free(&image->arena);
	pthread_mutex_destroy(&image->mutex);
	pthread_mutex_destroy(&image->functions_mutex);
	free(image);
}

void image_set_destroy(struct image_set *set)
{
	if (!set)
		return;
	vec_for_each(image, &set->images)
		image_destroy(*image);
	vec_free(&set->images);
	kallsyms_destroy(set->kallsyms);
	intern_free(&set->keys);
	intern_free(&set->strings);
	free(set);
}

/** What makes two binaries the same one. `identity` has an interned path. */
static uint32_t key_number(struct image_set *set, const struct image_identity *identity)
{
	struct {
		uint64_t kind, path, numbers[3];
		uint8_t build_id[24];
	} key = { .kind = identity->kind, .path = (uintptr_t)identity->path };
	memcpy(key.build_id, identity->build_id.bytes, identity->build_id.size);
	if (identity->kind == IMAGE_KERNEL || identity->kind == IMAGE_MODULE) {
		key.numbers[0] = identity->start;
		key.numbers[1] = identity->size;
	} else if (identity->kind == IMAGE_ANONYMOUS || identity->kind == IMAGE_JITDUMP) {
		key.numbers[0] = (uintptr_t)identity->process;
		key.numbers[1] = (uintptr_t)identity->parent;
	} else if (!identity->build_id.size) {
		key.numbers[0] = (uint64_t)identity->device_major << 32 | identity->device_minor;
		key.numbers[1] = identity->inode;
		key.numbers[2] = identity->inode_generation;
	}
	return intern_bytes(&set->keys, &key, sizeof(key));
}

struct image *image_set_add(struct image_set *set, const struct image_identity *identity)
{
	struct image_identity kept = *identity;
	kept.build_id.size = MIN(kept.build_id.size, sizeof(kept.build_id.bytes));
	// perf reads build IDs when it ends, and by then the path led to another file, or to none.
	char path[PATH_MAX];
	if (set->kept && kept.inode &&
	    !access(search_kept_path(path, set, kept.path, kept.inode), F_OK))
		kept.build_id = (struct build_id){ 0 };
	AUTO_FREE struct image *image = NULL;
	if (!keep_string(set, &kept.path) || !keep_string(set, &kept.reference_symbol))
		return NULL;
	uint32_t number = key_number(set, &kept);
	if (number && number <= set->images.count)
		return set->images.items[number - 1];
	if (number != set->images.count + 1 || !(image = malloc(sizeof(*image))) ||
	    !vec_push(&set->images, image))
		return NULL;
	*image = (struct image){ .set = set,
				 .identity = kept,
				 .index = number - 1,
				 .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
				 .sources_mutex = PTHREAD_MUTEX_INITIALIZER,
				 .functions_mutex = PTHREAD_MUTEX_INITIALIZER,
				 .status.state = IMAGE_MISSING };
	if (kept.kind == IMAGE_KERNEL && !set->kernel && !image_is_guest_kernel(image))
		set->kernel = image;
	return take(image);
}

size_t image_set_count(const struct image_set *set)
{
	return set->images.count;
}

struct image *image_set_get(const struct image_set *set, size_t index)
{
	return set->images.items[index];
}
