// Protocol buffers that follow each other add up to one, so the file is written piece by piece:
// each piece is a Profile with one entry.
#include "output/pprof.h"

#include <inttypes.h>
#include <zlib.h>

#include "output/escape.h"
#include "profile/pprof.h"
#include "profile/ranking.h"

enum {
	CHUNK_SIZE = 1 << 18,
	PAGE_BYTES = 4096,
	LABEL_LIMIT = 4,
};

struct laid_out_module {
	uint32_t id; // 0 if nothing refers to it
	bool is_kernel, has_lines;
	uint64_t first_offset, last_offset;
	uint64_t bias; // from an offset to its address
};

struct writer {
	const struct profile *profile;
	struct output_file *file;
	struct unspool_error *err;
	z_stream gzip;
	struct buffer plain, packed, scratch;

	struct ranking events, roots, frames;
	struct ranking places;	 // of frames, whatever the cause for which they are inferred
	VEC(uint32_t) inferred;	 // the inferred frames of the current stack
	struct call_tree stacks; // labelled by rank
	struct call_tree
		locations; // labelled by place: a frame, and below it the frames inlined there
	struct intern_set strings; // without the empty one
	struct table function_ids;
	struct laid_out_module *modules;
	uint32_t *columns; // by event: where its weight stands among a sample's values
	size_t column_count;
};

static void writer_free(struct writer *writer)
{
	deflateEnd(&writer->gzip);
	buffer_free(&writer->plain);
	buffer_free(&writer->packed);
	buffer_free(&writer->scratch);
	ranking_free(&writer->events);
	ranking_free(&writer->roots);
	ranking_free(&writer->frames);
	ranking_free(&writer->places);
	vec_free(&writer->inferred);
	call_tree_free(&writer->stacks);
	call_tree_free(&writer->locations);
	intern_free(&writer->strings);
	table_free(&writer->function_ids);
	free(writer->modules);
	free(writer->columns);
}

/** Notes a lack of memory. Whatever follows the first error does nothing. */
static bool check(struct writer *writer, bool had_memory)
{
	if (!had_memory && !writer->err)
		writer->err = error_no_memory();
	return !writer->err;
}

static void compress_plain(struct writer *writer, int flush)
{
	z_stream *gzip = &writer->gzip;
	gzip->next_in = (Bytef *)writer->plain.bytes;
	gzip->avail_in = writer->plain.size;
	do {
		gzip->next_out = (Bytef *)buffer_reserve(&writer->packed, CHUNK_SIZE);
		gzip->avail_out = CHUNK_SIZE;
		if (!check(writer, gzip->next_out))
			return;
		deflate(gzip, flush);
		writer->packed.size = CHUNK_SIZE - gzip->avail_out;
		writer->err = output_file_drain(writer->file, &writer->packed);
	} while (!gzip->avail_out);
	writer->plain.size = 0;
}

static void put(struct writer *writer, const Pprof__Profile *piece)
{
	char *at = buffer_reserve(&writer->plain, pprof__profile__get_packed_size(piece));
	if (!check(writer, at))
		return;
	writer->plain.size += pprof__profile__pack(piece, (uint8_t *)at);
	if (writer->plain.size >= CHUNK_SIZE)
		compress_plain(writer, Z_NO_FLUSH);
}

#define put_entry(writer, field, entry)                                                            \
	do {                                                                                       \
		__typeof__(entry) entry_ = (entry);                                                \
		Pprof__Profile piece_ = PPROF__PROFILE__INIT;                                      \
		piece_.n_##field = 1;                                                              \
		piece_.field = &entry_;                                                            \
		put(writer, &piece_);                                                              \
	} while (0)

/** The index of the two texts joined. */
static int64_t joined_string(struct writer *writer, const char *text, const char *suffix)
{
	struct buffer *joined = &writer->scratch;
	joined->size = 0;
	escape_utf8(joined, text);
	buffer_add_string(joined, suffix);
	if (!check(writer, !joined->failed) || !joined->size)
		return 0;
	uint32_t index = intern_bytes(&writer->strings, joined->bytes, joined->size);
	check(writer, index);
	return index;
}

static int64_t string(struct writer *writer, const char *text)
{
	return joined_string(writer, text, "");
}

static void put_sample_type(struct writer *writer, int64_t name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
	type.type = name;
	type.unit = string(writer, unit);
	put_entry(writer, sample_type, &type);
	writer->column_count++;
}

static void put_sample_types(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	uint32_t first = profile_next_event(profile, 0);
	bool is_alone = !profile_next_event(profile, first);
	Pprof__Profile piece = PPROF__PROFILE__INIT;
	for (uint32_t rank = 1; rank <= writer->events.count; rank++) {
		uint32_t number = writer->events.members[rank];
		const struct profile_event *event = &profile->events.items[number];
		if (!profile_has_event(profile, &profile->trees, number))
			continue;
		const char *counted =
			event->counting == COUNTS_CALLS ? " " PPROF_CALLS : " " PPROF_SAMPLES;
		if (event->counting != COUNTS_NOTHING)
			put_sample_type(writer,
					is_alone ? string(writer, counted + 1)
						 : joined_string(writer, event->name, counted),
					"count");
		int64_t name = string(writer, event->name);
		writer->columns[number] = writer->column_count;
		put_sample_type(writer, name, event->unit);
		if (number == first)
			piece.default_sample_type = name;
	}
	Pprof__ValueType period_type = PPROF__VALUE_TYPE__INIT;
	if (profile->period.type) {
		period_type.type = string(writer, profile->period.type);
		period_type.unit = string(writer, profile->period.unit);
		piece.period_type = &period_type;
		piece.period = profile->period.length;
	}
	if (!writer->column_count) // pprof refuses a profile without any
		put_sample_type(writer, string(writer, PPROF_SAMPLES), "count");
	put(writer, &piece);
}

static uint32_t frame_number(const struct writer *writer, const struct call_node *node)
{
	return writer->frames.members[node->label];
}

static uint32_t location_frame(const struct writer *writer, uint32_t location)
{
	return writer->places.members[writer->locations.nodes.items[location].label];
}

static bool shares_location(const struct writer *writer, const struct call_node *node)
{
	const struct profile *profile = writer->profile;
	const struct call_node *parent = &writer->stacks.nodes.items[node->parent];
	uint32_t frame = frame_number(writer, node);
	// --max-stack can cut an inlined function off from its host.
	return profile->frames.items[frame].flags & FRAME_INLINED && parent->parent &&
	       profile_function_of(profile, frame_number(writer, parent))->module ==
		       profile_function_of(profile, frame)->module;
}

static void add_label(struct writer *writer, Pprof__Sample *sample, const char *key,
		      const char *text, int64_t number)
{
	Pprof__Label *label = sample->label[sample->n_label++];
	pprof__label__init(label);
	label->key = string(writer, key);
	label->str = string(writer, text);
	label->num = number;
}

static void put_sample(struct writer *writer, Pprof__Sample *sample, uint32_t event,
		       const struct call_node *node)
{
	if (!node->weight && !node->count)
		return;
	if ((node->weight > INT64_MAX || node->count > INT64_MAX) && !writer->err)
		writer->err = error_format("a stack's weight is too large for the pprof format");
	sample->value[writer->columns[event]] = node->weight;
	if (writer->profile->events.items[event].counting != COUNTS_NOTHING)
		sample->value[writer->columns[event] - 1] = node->count;
	size_t own_labels = sample->n_label;
	if (writer->inferred.count) {
		uint32_t flags = writer->profile->frames.items[*vec_last(&writer->inferred)].flags;
		if (frame_doubt(flags) != DOUBT_UNSPECIFIED)
			add_label(writer, sample, PPROF_DOUBT, doubt_text(frame_doubt(flags)), 0);
	}
	put_entry(writer, sample, sample);
	sample->n_label = own_labels;
}

/** The sample's locations grow downwards in memory, since the innermost comes first. */
static void put_stacks(struct writer *writer, Pprof__Sample *sample, uint32_t root, uint32_t event)
{
	put_sample(writer, sample, event, &writer->stacks.nodes.items[root]);
	struct tree_walk walk = tree_walk_below(&writer->stacks, root);
	while (!writer->err && tree_walk_next(&walk)) {
		const struct call_node *node = &walk.nodes[walk.at];
		uint32_t frame = frame_number(writer, node);
		bool is_inferred = writer->profile->frames.items[frame].flags & FRAME_INFERRED;
		if (!walk.entering) {
			writer->inferred.count -= is_inferred;
			*sample->location_id =
				writer->locations.nodes.items[*sample->location_id].parent;
			bool ends = !*sample->location_id;
			sample->location_id += ends;
			sample->n_location_id -= ends;
			continue;
		}
		if (!shares_location(writer, node)) {
			*--sample->location_id = 0;
			sample->n_location_id++;
		}
		*sample->location_id = call_tree_child(&writer->locations, *sample->location_id,
						       writer->places.ranks[frame]);
		if (check(writer, *sample->location_id &&
					  (!is_inferred || vec_push(&writer->inferred, frame))))
			put_sample(writer, sample, event, node);
	}
}

static void put_samples(struct writer *writer)
{
	const struct call_node *nodes = writer->stacks.nodes.items;
	size_t most_depth = writer->stacks.nodes.count;
	AUTO_FREE uint64_t *path = calloc(most_depth, sizeof(*path));
	AUTO_FREE int64_t *values = calloc(writer->column_count, sizeof(*values));
	for (uint32_t i = nodes[0].first_child; check(writer, path && values) && i;
	     i = nodes[i].next_sibling) {
		const struct profile_root *root =
			&writer->profile->roots.items[writer->roots.members[nodes[i].label]];
		Pprof__Label labels[LABEL_LIMIT], *pointers[LABEL_LIMIT];
		for (size_t j = 0; j < LABEL_LIMIT; j++)
			pointers[j] = &labels[j];
		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		sample.label = pointers;
		sample.location_id = path + most_depth;
		sample.n_value = writer->column_count;
		sample.value = memset(values, 0, sample.n_value * sizeof(*values));
		if (*root->command)
			add_label(writer, &sample, PPROF_COMMAND, root->command, 0);
		if (root->tid > 0) {
			add_label(writer, &sample, PPROF_PID, "", root->pid);
			add_label(writer, &sample, PPROF_TID, "", root->tid);
		}
		put_stacks(writer, &sample, i, root->event);
	}
}

/** pprof takes the first mapping for the program's. */
static void put_program_first(const struct writer *writer, uint32_t *modules, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t module = modules[i];
		const char *name = profile_module_name(writer->profile, module);
		if (writer->modules[module].is_kernel || *name == '[' || strstr(name, ".so"))
			continue;
		modules[i] = modules[0];
		modules[0] = module;
		return;
	}
}

/**
 * A disassembler takes a mapping to start with the executable segment, and some take the program's
 * addresses for those that it was linked for. `next` is the first free span.
 */
static void place_mapping(Pprof__Mapping *mapping, struct laid_out_module *place,
			  struct code_start code, uint64_t *next)
{
	if (place->is_kernel || place->first_offset < code.offset)
		code = (struct code_start){ 0 };
	mapping->file_offset = code.offset / PAGE_BYTES * PAGE_BYTES;
	uint64_t start = code.link_vaddr % PPROF_SPAN / PAGE_BYTES * PAGE_BYTES;
	uint64_t last = start + place->last_offset - mapping->file_offset;
	uint64_t span = mapping->id == 1 && start ? 0 : *next;
	mapping->memory_start = span + start;
	mapping->memory_limit = *next = span + (last | (PPROF_SPAN - 1)) + 1;
	place->bias = mapping->memory_start - mapping->file_offset;
}

static void put_mappings(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	AUTO_VEC(uint32_t) used = { 0 };
	for (size_t i = 1; !writer->err && i < writer->locations.nodes.count; i++) {
		uint32_t number = location_frame(writer, i);
		const struct profile_frame *frame = &profile->frames.items[number];
		uint32_t module = profile_function_of(profile, number)->module;
		struct laid_out_module *place = &writer->modules[module];
		if (module && !place->id && check(writer, vec_push(&used, module)))
			*place = (struct laid_out_module){ .id = used.count,
							   .first_offset = UINT64_MAX };
		place->first_offset = MIN(place->first_offset, frame->offset);
		place->is_kernel |= !!(frame->flags & FRAME_KERNEL);
		place->has_lines |= !!frame->line;
		place->last_offset = MAX(place->last_offset, frame->offset);
	}
	put_program_first(writer, used.items, used.count);
	uint64_t next[] = { PPROF_SPAN, PPROF_KERNEL_START + PPROF_SPAN };
	vec_for_each(module, &used) {
		struct laid_out_module *place = &writer->modules[*module];
		Pprof__Mapping mapping = PPROF__MAPPING__INIT;
		mapping.id = place->id = module - used.items + 1;
		place_mapping(&mapping, place, profile->modules.items[*module].code,
			      &next[place->is_kernel]);
		mapping.filename = string(writer, profile->modules.items[*module].path);
		mapping.build_id = string(writer, profile->modules.items[*module].build_id);
		mapping.has_functions = true;
		mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
			place->has_lines;
		put_entry(writer, mapping, &mapping);
	}
}

static uint32_t function_id(struct writer *writer, const struct profile_frame *frame)
{
	bool is_inferred = frame->flags & FRAME_INFERRED;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	function.filename = string(writer, frame->file);
	uint64_t key = (uint64_t)function.filename << 1 | is_inferred;
	function.id = table_get(&writer->function_ids, key, frame->function);
	if (function.id)
		return function.id;
	const char *name = writer->profile->functions.items[frame->function].name;
	function.id = writer->function_ids.count + 1;
	function.name = string(writer, name);
	function.system_name = is_inferred ? joined_string(writer, name, PPROF_INFERRED) : 0;
	check(writer, table_set(&writer->function_ids, key, frame->function, function.id));
	put_entry(writer, function, &function);
	return function.id;
}

static void put_location(struct writer *writer, uint32_t id)
{
	const struct call_node *nodes = writer->locations.nodes.items;
	Pprof__Location location = PPROF__LOCATION__INIT;
	for (uint32_t i = id; i; i = nodes[i].parent)
		location.n_line++;
	AUTO_FREE Pprof__Line *lines = calloc(location.n_line, sizeof(*lines));
	AUTO_FREE Pprof__Line **pointers = calloc(location.n_line, sizeof(*pointers));
	if (!check(writer, lines && pointers))
		return;
	for (uint32_t i = id, depth = 0; i; i = nodes[i].parent, depth++) {
		const struct profile_frame *frame =
			&writer->profile->frames.items[location_frame(writer, i)];
		pointers[depth] = &lines[depth];
		pprof__line__init(&lines[depth]);
		lines[depth].function_id = function_id(writer, frame);
		lines[depth].line = frame->line;
	}
	uint32_t number = location_frame(writer, id);
	const struct profile_frame *frame = &writer->profile->frames.items[number];
	const struct laid_out_module *module =
		&writer->modules[profile_function_of(writer->profile, number)->module];
	location.id = id;
	location.line = pointers;
	location.mapping_id = module->id;
	if (module->id)
		location.address = module->bias + frame->offset;
	else if (frame->flags & FRAME_KERNEL)
		location.address = PPROF_KERNEL_START;
	put_entry(writer, location, &location);
}

static void put_comment(struct writer *writer, uint64_t count, const char *kind, const char *cause)
{
	if (!count)
		return;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	buffer_printf(&text, "%" PRIu64 "%s%s", count, kind, cause);
	if (check(writer, !text.failed))
		put_entry(writer, comment, string(writer, buffer_string(&text)));
}

static bool prepare(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	writer->modules = calloc(profile->modules.count + 1, sizeof(*writer->modules));
	writer->columns = calloc(profile->events.count + 1, sizeof(*writer->columns));
	enum {
		GZIP_WINDOW = MAX_WBITS + 16,
		MEMORY_LEVEL = 8
	};
	return writer->modules && writer->columns &&
	       deflateInit2(&writer->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			    Z_DEFAULT_STRATEGY) == Z_OK &&
	       ranking_make(&writer->events, profile->events.count, order_events, profile) &&
	       ranking_make(&writer->roots, profile->roots.count, order_roots, profile) &&
	       ranking_make(&writer->frames, profile->frames.count, order_frames_and_causes,
			    profile) &&
	       ranking_make(&writer->places, profile->frames.count, order_frames, profile) &&
	       call_tree_merge(profile->trees.items, profile->trees.count,
			       (struct relabelling){ writer->roots.ranks, writer->frames.ranks },
			       &writer->stacks);
}

struct unspool_error *pprof_write(const struct profile *profile, struct output_file *file)
{
	CLEANUP(writer_free) struct writer writer = { .profile = profile, .file = file };
	if (!prepare(&writer))
		return error_no_memory();
	put_sample_types(&writer);
	put_samples(&writer);
	put_mappings(&writer);
	for (size_t id = 1; !writer.err && id < writer.locations.nodes.count; id++)
		put_location(&writer, id);
	for (enum unwind_stop stop = UNWIND_COMPLETE + 1; stop < UNWIND_STOP_COUNT; stop++)
		put_comment(&writer, profile->summary.unwind_stops[stop], PPROF_STOPS,
			    unwind_stop_text(stop));
	for (enum trace_fault fault = 0; fault < FAULT_LIMIT; fault++)
		put_comment(&writer, profile->summary.faults[fault], PPROF_GAPS,
			    trace_fault_text(fault));
	put_entry(&writer, string_table, (char *)"");
	vec_for_each(entry, &writer.strings.entries)
		put_entry(&writer, string_table, (char *)entry->bytes);
	compress_plain(&writer, Z_FINISH);
	return writer.err;
}
