// Counts the instructions of a made PT recording with libipt's block decoder, and nothing else.
// The recording must be of one process, in user mode, whose code does not move.
// Usage: count_libipt PERF.DATA SYMFS
#include <intel-pt.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "records.h"

#define MAX_BUFFERS 64

struct trace {
	uint8_t *data;
	size_t size;
};

struct counts {
	uint64_t instructions, overflows;
};

static void add_mapping(struct pt_image *image, struct pt_image_section_cache *cache,
			const char *symfs, const struct record *record)
{
	char path[2 * PATH_MAX];
	snprintf(path, sizeof(path), "%s%s", symfs, record->mmap.path);
	int section = pt_iscache_add_file(cache, path, record->mmap.offset, record->mmap.size,
					  record->mmap.address);
	if (section < 0 || pt_image_add_cached(image, cache, section, NULL) < 0)
		die("libipt cannot load %s", path);
}

static void add_trace(struct trace *trace, const struct record *record)
{
	trace->data = resized(trace->data, trace->size + record->trace.size, 1);
	memcpy(trace->data + trace->size, record_trace(record), record->trace.size);
	trace->size += record->trace.size;
}

static void decode(const struct trace *trace, struct pt_image *image, struct counts *counts)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = trace->data,
				    .end = trace->data + trace->size,
				    .cpuid_0x15_eax = 2,
				    .cpuid_0x15_ebx = 200,
				    .mtc_freq = 3,
				    .nom_freq = 24 };
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
	if (!decoder || pt_blk_set_image(decoder, image) < 0)
		die("libipt cannot make a decoder");
	int status = pt_blk_sync_forward(decoder);
	while (status >= 0) {
		if (status & pts_event_pending) {
			struct pt_event event;
			status = pt_blk_event(decoder, &event, sizeof(event));
			counts->overflows += status >= 0 && event.type == ptev_overflow;
		} else {
			struct pt_block block = { .ninsn = 0 };
			status = pt_blk_next(decoder, &block, sizeof(block));
			counts->instructions += block.ninsn;
		}
	}
	if (status != -pte_eos)
		die("libipt: %s", pt_errstr(pt_errcode(status)));
	pt_blk_free_decoder(decoder);
}

int main(int argc, char **argv)
{
	static struct trace traces[MAX_BUFFERS];
	if (argc != 3)
		die("expected PERF.DATA SYMFS");
	struct pt_image *image = pt_image_alloc(NULL);
	struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
	pt_iscache_set_limit(cache, 1ULL << 30); // keeps the sections and their block caches mapped

	struct records records = records_open(argv[1]);
	for (const struct record *record; (record = records_next(&records));) {
		if (record->type == RECORD_MMAP2)
			add_mapping(image, cache, argv[2], record);
		else if (record->type == RECORD_AUXTRACE)
			add_trace(&traces[record->trace.buffer], record);
	}
	struct counts counts = { 0 };
	for (unsigned i = 0; i < MAX_BUFFERS; i++)
		if (traces[i].size)
			decode(&traces[i], image, &counts);
	printf("instructions %" PRIu64 "\noverflows %" PRIu64 "\n", counts.instructions,
	       counts.overflows);
	pt_image_free(image);
	pt_iscache_free(cache);
	return 0;
}
