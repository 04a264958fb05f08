#include "image/find/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <time.h>

#include "base/cursor.h"
#include "base/descriptor.h"
#include "base/library.h"

enum {
	// The client's own limit is 90 seconds for each try at each file.
	LONGEST_SILENCE_MS = 10000,
	FIRST_PROGRESS_MS = 1000,
	PROGRESS_EVERY_MS = 3000,
};

struct download {
	const struct debuginfod *servers;
	struct download_progress progress;
	int64_t last_data_ms, next_progress_ms;
	bool has_own_limit, is_given_up;
};

static int64_t now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/**
 * The client calls this at least once a second, and stops if the result is not 0. That of elfutils
 * 0.192 begins only once a server has answered.
 */
static int watch(debuginfod_client *client, long received, long size)
{
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NOLOAD);
	struct download *download = LOADED(library, debuginfod_get_user_data)(client);
	// Until a server answers, there is no URL, and the numbers count rounds of waiting.
	bool has_answer = LOADED(library, debuginfod_get_url)(client);
	dlclose(library);
	struct download_progress *progress = &download->progress;
	int64_t now = now_ms();
	if (has_answer && received > 0 && (uint64_t)received != progress->received) {
		progress->received = received;
		progress->size = MAX(size, 0);
		download->last_data_ms = now;
	}
	if (now >= download->next_progress_ms && download->servers->show_progress) {
		download->servers->show_progress(progress);
		download->next_progress_ms = now + PROGRESS_EVERY_MS;
	}
	download->is_given_up |=
		download->has_own_limit && now - download->last_data_ms > LONGEST_SILENCE_MS;
	return download->is_given_up;
}

/** Before 5.11, perf padded IDs of 8 and 16 bytes with zeros. */
static int unpadded_size(const struct build_id *id)
{
	int size = id->size;
	while (size > 8 && !load_u32(id->bytes + size - 4, false))
		size -= 4;
	return size;
}

/** 0 or an error number. */
static int ask_servers(void *library, struct download *download, const struct build_id *id,
		       enum download_kind kind, char **path)
{
	debuginfod_client *client = LOADED(library, debuginfod_begin)();
	if (!client)
		return ENOMEM;
	LOADED(library, debuginfod_set_user_data)(client, download);
	LOADED(library, debuginfod_set_progressfn)(client, watch);
	__typeof__(debuginfod_find_executable) *find =
		kind == DOWNLOAD_DEBUG_FILE ? LOADED(library, debuginfod_find_debuginfo)
					    : LOADED(library, debuginfod_find_executable);
	AUTO_CLOSE int fd = kind == DOWNLOAD_SOURCE
				    ? LOADED(library, debuginfod_find_source)(
					      client, id->bytes, unpadded_size(id),
					      download->progress.path, path)
				    : find(client, id->bytes, unpadded_size(id), path);
	LOADED(library, debuginfod_end)(client);
	return fd >= 0 ? 0 : download->is_given_up ? ETIME : -fd;
}

static void report_failure(struct debuginfod *servers, const struct download *download,
			   const char *urls, int error)
{
	if (error == ENOMEM) {
		notices_out_of_memory(servers->notices);
	} else if (error == ETIME || error == ECONNREFUSED || error == EHOSTUNREACH) {
		servers->are_servers_down = true;
		notices_add(servers->notices,
			    "debuginfod at %s %s, so nothing more is downloaded; correct or unset "
			    "DEBUGINFOD_URLS%s",
			    urls, error == ETIME ? "does not answer in time" : "cannot be reached",
			    error == ETIME ? ", or set DEBUGINFOD_TIMEOUT to more seconds" : "");
	} else if (error != ENOENT) {
		notices_add(servers->notices, "debuginfod at %s failed to give the %s for %s: %s",
			    urls, download->progress.kind, download->progress.path,
			    strerror(error));
	}
}

char *debuginfod_download(struct debuginfod *servers, const struct build_id *id,
			  enum download_kind kind, const char *name)
{
	static const char *const kinds[] = { "binary", "debug file", "source" };
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!id->size || !urls || !urls[strspn(urls, " ")] || servers->are_servers_down)
		return NULL;
	// Linking it would load curl and TLS at every start, which is slower than a small run.
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY | RTLD_NODELETE);
	if (!library) {
		servers->are_servers_down = true;
		notices_add(servers->notices,
			    "DEBUGINFOD_URLS is set, but its client cannot be loaded: %s",
			    dlerror());
		return NULL;
	}
	struct download download = {
		.servers = servers,
		.progress = { kinds[kind], name, 0, 0 },
		.last_data_ms = now_ms(),
		.next_progress_ms = now_ms() + FIRST_PROGRESS_MS,
		.has_own_limit = !getenv(DEBUGINFOD_TIMEOUT_ENV_VAR),
	};
	char *path = NULL;
	int error = ask_servers(library, &download, id, kind, &path);
	dlclose(library);
	if (error)
		report_failure(servers, &download, urls, error);
	return path;
}
