#include "image/find/remedy.h"

#include "image/find/files.h"

static const char *kernel_remedy(const struct image *image, bool is_trace)
{
	if (image_is_guest_kernel(image))
		return "pass --guestkallsyms with a copy of the guest's /proc/kallsyms from the "
		       "same boot";
	// A module's code is not in vmlinux, and not yet linked in its own file.
	if (image->identity.kind == IMAGE_MODULE)
		return is_trace ? "record with perf record --kcore"
				: "pass --kallsyms with a copy of the recorded machine's "
				  "/proc/kallsyms from the same boot";
	if (is_trace)
		return "record with perf record --kcore, or pass --vmlinux FILE";
	return "pass --kallsyms with a copy of the recorded machine's /proc/kallsyms, or "
	       "--vmlinux FILE";
}

static const char *vdso_remedy(const struct image *image)
{
	if (image->identity.build_id.size)
		return "pass --buildid-dir with a copy of the recorded machine's ~/.debug";
	if (strcmp(image->identity.path, "[vdso]") != 0)
		return "pass --symfs DIR, with a copy of a 32-bit process's vDSO as DIR/[vdso32]";
	return "while the recorded machine runs that kernel, run unspool info --copy-binaries DIR "
	       "there, and pass --symfs DIR; or record with unspool record, which keeps it";
}

static const char *jit_map_remedy(const struct image *image, bool is_trace)
{
	const struct image_process *process = image->identity.process;
	if (process->has_jitdump && (is_trace || image->status.state == IMAGE_MISSING))
		return "the process's jitdump leaves this code out, so have the compiler log all "
		       "of it, from its start";
	if (is_trace)
		return "have the JIT compiler write a jitdump, which holds its code";
	if (image->status.state == IMAGE_WRONG)
		return "put the process's own map under a directory, at the first path, and pass "
		       "--symfs DIR";
	if (process->is_contained)
		return "the process ran in a container: if it wrote a map there, copy that to this "
		       "path, or record with unspool record, which keeps it";
	if (!image->set->is_from_this_host)
		return "copy it from the recorded machine, or have the JIT compiler write it or a "
		       "jitdump, as node does with --perf-basic-prof";
	return "have the JIT compiler write /tmp/perf-PID.map or a jitdump, as node does with "
	       "--perf-basic-prof; a container's map has another PID, and has to be copied to "
	       "this path";
}

static const char *file_remedy(const struct image *image)
{
	const char *path = image->identity.path;
	char plain[PATH_MAX];
	if (!strcmp(path, GUEST_USER_PATH))
		return "the host cannot name the programs of a virtual machine, so record inside "
		       "it";
	if (*path == '[')
		return "the kernel made that code, and no file holds it";
	if (strcmp(path_undeleted(plain, path), path) != 0)
		return "the process had it under no name: record with unspool record, which keeps "
		       "such files, or put a copy under a directory, at that path without "
		       "\" (deleted)\", and pass --symfs DIR";
	if (strstr(path, ARCHIVE_SEPARATOR))
		return "put a copy of the recorded archive under a directory, at the same path, "
		       "and "
		       "pass --symfs DIR";
	return "put a copy of the recorded file under a directory, at the same path, and pass "
	       "--symfs DIR";
}

const char *image_remedy(const struct image *image, bool is_trace)
{
	if (image->status.state == IMAGE_WRONG && !strcmp(image->status.problem, "may not be read"))
		return "run unspool as a user who may read it";
	switch (image->identity.kind) {
	case IMAGE_KERNEL:
	case IMAGE_MODULE:
		return kernel_remedy(image, is_trace);
	case IMAGE_VDSO:
		return vdso_remedy(image);
	case IMAGE_ANONYMOUS:
		return jit_map_remedy(image, is_trace);
	default:
		return file_remedy(image);
	}
}
