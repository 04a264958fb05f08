// Since Linux 6.19 a sample taken in the kernel can end its call chain with a cookie, and the user
// part follows in a record of its own. Joined copies replace such samples.
#include "perfdata/encode.h"
#include "perfdata/reader.h"
#include "perfdata/sideband.h"

struct join {
	struct reader *reader;
	struct table chain_by_cookie; // to its index + 1
	FILE *spool;
	struct buffer record;
	VEC(size_t) joined; // indices of samples, in the order of the spool
};

static void join_free(struct join *self)
{
	table_free(&self->chain_by_cookie);
	spool_close(&self->spool);
	buffer_free(&self->record);
	vec_free(&self->joined);
}

static void encode_joined(struct buffer *out, const struct perf_sample *sample,
			  const struct sideband *chain)
{
	const uint8_t *bytes = sample->record->bytes;
	bool big_endian = sample->big_endian;
	size_t size = record_header_at(bytes, big_endian).size;
	// The marker and the cookie give way to another marker and the user's frames.
	uint64_t count = MIN(chain->deferred.count, (UINT16_MAX - size) / 8 + 1);
	buffer_add(out, bytes, sample->callchain_span.start);
	encode_u64(out, sample->callchain_count + 1 + count, big_endian);
	buffer_add(out, sample->callchain, 8 * sample->callchain_count);
	encode_u64(out, PERF_CONTEXT_USER, big_endian);
	buffer_add(out, chain->deferred.entries, 8 * count);
	buffer_add(out, bytes + sample->callchain_span.end, size - sample->callchain_span.end);
	encode_record_end(out, 0, big_endian);
}

static struct unspool_error *join_sample(struct join *self, size_t index)
{
	const struct recording *recording = &self->reader->recording;
	struct perf_sample sample;
	perf_sample_parse(recording, &recording->samples.items[index], &sample);
	if (!sample.user_callchain_lost)
		return NULL;
	uint64_t cookie =
		load_u64(sample.callchain + 8 * (sample.callchain_count + 1), sample.big_endian);
	uint32_t number = table_get(&self->chain_by_cookie, cookie, sample.tid);
	if (!number)
		return NULL;
	struct sideband chain;
	sideband_parse(recording, &self->reader->deferred_chains.items[number - 1], &chain);
	self->record.size = 0;
	encode_joined(&self->record, &sample, &chain);
	if (self->record.failed || !vec_push(&self->joined, index))
		return error_no_memory();
	return spool_write(self->spool, self->record.bytes, self->record.size);
}

struct unspool_error *samples_join_deferred(struct reader *reader)
{
	struct recording *recording = &reader->recording;
	if (!reader->deferred_chains.count)
		return NULL;
	CLEANUP(join_free) struct join self = { .reader = reader };
	for (size_t i = 0; i < reader->deferred_chains.count; i++) {
		struct sideband chain;
		sideband_parse(recording, &reader->deferred_chains.items[i], &chain);
		if (!table_set(&self.chain_by_cookie, chain.deferred.cookie, chain.tid, i + 1))
			return error_no_memory();
	}
	struct unspool_error *err = spool_open(&self.spool);
	for (size_t i = 0; !err && i < recording->samples.count; i++)
		err = join_sample(&self, i);
	struct region region;
	if (!err)
		err = spool_map(self.spool, &reader->storage, &region);
	if (err)
		return err;
	const uint8_t *at = region.bytes;
	vec_for_each(index, &self.joined) {
		recording->samples.items[*index].bytes = at;
		at += record_header_at(at, recording->big_endian).size;
	}
	storage_release(&reader->storage, NULL, SIZE_MAX);
	return NULL;
}
