// Where `unspool record` keeps the files that would be gone by the time a recording is read.
//
// Each recording has a folder in the build-ID cache, named after its fingerprint. A binary that has
// a build ID is stored once for all recordings, and the folder has a hard link to it.
#pragma once

#include "image/find/files.h"
#include "model/build_id.h"

#define KEPT_STORE "unspool" // within the cache
#define KEPT_VDSO "vdso"

const char *kept_folder(char path[PATH_MAX], const char *cache, uint64_t fingerprint);
const char *kept_by_build_id(char path[PATH_MAX], const char *cache, const struct build_id *id);

/** These give names within a recording's folder. `pid` is as the recording has it. */
const char *kept_binary_name(char name[PATH_MAX], const char *mapped_path, uint64_t inode);
const char *kept_jitdump_name(char name[PATH_MAX], const char *mapped_path, int32_t pid);
const char *kept_jit_map_name(char name[PATH_MAX], int32_t pid);
