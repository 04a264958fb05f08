// Finds the streams in each fragment, and sync points at which to cut them.
#include "base/pool.h"
#include "trace/etm/opencsd.h"
#include "trace/etm/source.h"
#include "trace/etm/sync.h"

#define PIECE_SIZE (256U << 10)
#define MARGIN 4096 // how far a piece looks back for its first ID, and on for its last sync point
#define CUTS_PER_PART 4

/** A unit's bytes from a sync point, or from the start of a piece, up to the next cut. */
struct cut {
	const struct etm_unit *unit;
	uint8_t id;
	struct etm_position position; // `frame` is NULL at the start of a piece
	uint32_t reach, size;
	uint64_t ticks, last_ticks;
};

/** A part of a fragment that one worker searches. */
struct piece {
	const struct etm_fragment *fragment;
	const uint8_t *start, *end;
	VEC(struct cut) cuts;
	unsigned id_count;
	bool has_strays; // some of its trace belongs to no CPU
};

struct search {
	struct session *session;
	struct etm_layout *layout;
	size_t part_bytes;
	VEC(struct piece) pieces;
	struct etm_bytes *scratch; // for each worker

	// Of the fragment whose cuts are being joined.
	size_t open[ETM_ID_LIMIT]; // by ID, the index of its latest part plus 1
	bool takes_turns;
};

/** One thread's buffer may hold several CPUs in turn, which only their sync points order. */
static bool takes_turns(const struct piece *piece)
{
	return piece->fragment->tid != -1 && piece->id_count > 1;
}

static const uint8_t *end_of(const struct etm_fragment *fragment)
{
	return fragment->bytes + fragment->size;
}

/** `frames` is at the start of the piece, whose own `size` bytes are at `bytes`. */
static bool add_sync_points(struct piece *piece, struct etm_frames frames, const uint8_t *bytes,
			    size_t size, const uint8_t *end, size_t spacing)
{
	const struct etm_unit *unit = vec_last(&piece->cuts)->unit;
	size_t next_cut = 0;
	struct etm_sync sync;
	for (const uint8_t *at = bytes;
	     etm_sync_find(unit, at, end, &sync) && sync.start < bytes + size;
	     at = sync.packets.in.at) {
		size_t offset = sync.start - bytes;
		uint64_t ticks;
		// A part must know its time without help from the one before it.
		if (!etm_sync_ticks(&sync, &ticks) && unit->has_timestamps)
			continue;
		if (offset >= next_cut) {
			next_cut = offset + spacing;
			etm_frames_seek(&frames, offset);
			vec_last(&piece->cuts)->size -= size - offset;
			struct cut cut = { .unit = unit,
					   .id = frames.id,
					   .position = { frames.at, frames.is_selected,
							 offset - frames.count },
					   .reach = sync.packets.in.at - sync.start +
						    ETM_PACKET_LIMIT,
					   .size = size - offset,
					   .ticks = ticks };
			if (!vec_push(&piece->cuts, cut))
				return false;
		}
		vec_last(&piece->cuts)->last_ticks = ticks;
	}
	return true;
}

static bool search_id(struct search *search, struct piece *piece, uint8_t id, int first_id,
		      struct etm_bytes *bytes)
{
	const struct etm_fragment *fragment = piece->fragment;
	const struct etm_unit *unit = etm_unit_of(&search->layout->header, fragment, id);
	if (!unit) {
		piece->has_strays = true;
		return true;
	}
	struct etm_frames start = {
		.at = piece->start, .end = piece->end, .id = id, .is_selected = first_id == id
	};
	struct etm_frames frames = start;
	bytes->data.count = 0;
	if (!etm_frames_append(&frames, SIZE_MAX, bytes))
		return false;
	size_t size = bytes->data.count;
	frames.end += MIN(MARGIN, end_of(fragment) - piece->end);
	if (!etm_frames_append(&frames, SIZE_MAX, bytes) ||
	    !vec_push(&piece->cuts, (struct cut){ .unit = unit, .id = id, .size = size }))
		return false;

	struct cut *cut = vec_last(&piece->cuts);
	if (!unit->is_native)
		etm_opencsd_ticks(unit, bytes->data.items, size, &cut->ticks, &cut->last_ticks);
	if (!unit->is_native || first_id == -1)
		return true;
	return add_sync_points(piece, start, bytes->data.items, size,
			       bytes->data.items + bytes->data.count,
			       takes_turns(piece) ? 0 : search->part_bytes / CUTS_PER_PART);
}

static bool search_frames(struct search *search, struct piece *piece, struct etm_bytes *bytes)
{
	size_t before = MIN(MARGIN, piece->start - piece->fragment->bytes);
	int first_id = before ? etm_frames_survey(piece->start - before, before).last_id : 0;
	struct etm_survey survey = etm_frames_survey(piece->start, piece->end - piece->start);
	uint8_t ids[ETM_ID_LIMIT];
	for (int id = 1; id < ETM_ID_LIMIT; id++)
		if (id == first_id || etm_survey_has(&survey, id))
			ids[piece->id_count++] = id;
	for (unsigned i = 0; i < piece->id_count; i++)
		if (!search_id(search, piece, ids[i], first_id, bytes))
			return false;
	return true;
}

static struct unspool_error *search_piece(void *arg, size_t index, unsigned worker)
{
	struct search *search = arg;
	struct piece *piece = &search->pieces.items[index];
	if (search->session->cancelled)
		return error_cancelled();
	struct etm_bytes *bytes = &search->scratch[worker];
	bool fits = piece->fragment->is_formatted
			    ? search_frames(search, piece, bytes)
			    : search_id(search, piece, ETM_UNFORMATTED, ETM_UNFORMATTED, bytes);
	recording_count_read(search->session->recording, piece->end - piece->start);
	return fits ? NULL : error_no_memory();
}

static struct etm_part first_part(const struct etm_layout *layout,
				  const struct etm_fragment *fragment, const struct cut *cut)
{
	return (struct etm_part){ .fragment = fragment,
				  .stretch = { .unit = cut->unit,
					       .clock = &layout->clock,
					       .id = cut->id,
					       .tid = fragment->tid,
					       .file_offset = fragment->file_offset,
					       .start.frame = fragment->bytes,
					       .end = end_of(fragment),
					       .starts_stream = true,
					       .may_start_anywhere = fragment->may_start_anywhere,
					       .lost_before = fragment->lost_before,
					       .lost_after = fragment->lost_after } };
}

/** Ends a part at a cut, and gives the part that starts there. */
static struct etm_part split_part(struct etm_part *part, const struct cut *cut)
{
	struct etm_part next = { .fragment = part->fragment, .stretch = part->stretch };
	next.stretch.starts_stream = false;
	next.stretch.start = cut->position;
	next.stretch.file_offset += cut->position.frame - part->stretch.start.frame;
	part->stretch.stop = cut->position;
	part->stretch.reach = cut->reach;
	return next;
}

static bool add_cut(struct search *search, const struct piece *piece, const struct cut *cut)
{
	size_t *open = search->open;
	struct etm_layout *layout = search->layout;
	struct etm_part *part = open[cut->id] ? &layout->parts.items[open[cut->id] - 1] : NULL;
	if (!part || (cut->position.frame && part->first_sync &&
		      (search->takes_turns || part->size >= search->part_bytes))) {
		struct etm_part next =
			part ? split_part(part, cut) : first_part(layout, piece->fragment, cut);
		if (!vec_push(&layout->parts, next))
			return false;
		open[cut->id] = layout->parts.count;
		part = vec_last(&layout->parts);
	}
	part->size += cut->size;
	part->first_sync = part->first_sync ?: cut->position.frame;
	part->first_ticks = part->first_ticks ?: cut->ticks;
	part->last_ticks = cut->last_ticks ?: part->last_ticks;
	return true;
}

static struct unspool_error *join_piece(void *arg, size_t index, UNUSED unsigned worker)
{
	struct search *search = arg;
	struct piece *piece = &search->pieces.items[index];
	if (piece->start == piece->fragment->bytes) {
		memset(search->open, 0, sizeof(search->open));
		search->takes_turns = false;
	}
	search->takes_turns |= takes_turns(piece);
	vec_for_each(cut, &piece->cuts)
		if (!add_cut(search, piece, cut))
			return error_no_memory();
	vec_free(&piece->cuts);
	if (piece->has_strays)
		notices_add(
			&search->session->notices,
			"%s: some trace belongs to no CPU that the recording describes, and was "
			"left out; the trace is damaged, or another source shared its sink",
			search->session->recording->path);
	return NULL;
}

static bool list_pieces(struct search *search)
{
	vec_for_each(fragment, &search->layout->fragments)
		for (uint64_t at = 0; at < fragment->size; at += PIECE_SIZE)
			if (!vec_push(
				    &search->pieces,
				    (struct piece){ .fragment = fragment,
						    .start = fragment->bytes + at,
						    .end = fragment->bytes +
							   MIN(at + PIECE_SIZE, fragment->size) }))
				return false;
	return true;
}

struct unspool_error *etm_find_parts(struct session *session, size_t part_bytes,
				     struct etm_layout *layout)
{
	unsigned jobs = session->options.jobs;
	struct search search = { .session = session,
				 .layout = layout,
				 .part_bytes = part_bytes,
				 .scratch = calloc(jobs, sizeof(*search.scratch)) };
	struct unspool_error *err = search.scratch && list_pieces(&search)
					    ? pool_for_each(jobs, search.pieces.count, search_piece,
							    join_piece, &search)
					    : error_no_memory();

	for (unsigned i = 0; search.scratch && i < jobs; i++)
		vec_free(&search.scratch[i].data);
	free(search.scratch);
	vec_for_each(piece, &search.pieces)
		vec_free(&piece->cuts);
	vec_free(&search.pieces);
	return err;
}
