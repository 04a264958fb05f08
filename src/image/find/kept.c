#include "image/find/kept.h"

#include <inttypes.h>

#include "image/elf_file.h"

const char *kept_folder(char path[PATH_MAX], const char *cache, uint64_t fingerprint)
{
	return path_format(path, "%s/" KEPT_STORE "/recording-%016" PRIx64, cache, fingerprint);
}

const char *kept_by_build_id(char path[PATH_MAX], const char *cache, const struct build_id *id)
{
	return path_format(path, "%s/" KEPT_STORE "/%s", cache, build_id_text(id).hex);
}

// Without the device, on which /proc and a recording disagree where there is an overlay.
const char *kept_binary_name(char name[PATH_MAX], const char *mapped_path, uint64_t inode)
{
	char plain[PATH_MAX];
	return path_format(name, "inode-%" PRIu32 "-%.200s", (uint32_t)inode,
			   path_basename(path_undeleted(plain, mapped_path)));
}

const char *kept_jitdump_name(char name[PATH_MAX], const char *mapped_path, int32_t pid)
{
	char plain[PATH_MAX];
	return path_format(name, "process-%d-%.200s", pid,
			   path_basename(path_undeleted(plain, mapped_path)));
}

const char *kept_jit_map_name(char name[PATH_MAX], int32_t pid)
{
	return path_format(name, "perf-%d.map", pid);
}
