#include "profile/pprof_input.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/buffer.h"
#include "profile/pprof.h"
#include "session/event_choice.h"
#include "session/waiting.h"

enum {
	READ_SIZE = 1 << 18,
	SIZE_LIMIT_MIB = 1024,
	TYPE_LIMIT = 4096,
	FRAME_LIMIT = 65536, // of a stack: STACK_DEPTH_LIMIT, with room for inlined frames
	MAGIC_SIZE = 8,
};

/** Where one event's numbers stand among a sample's values. */
struct column {
	uint32_t event; // 0 if --event leaves it out
	size_t weight;	// its count is the value before
	enum counting counting;
};

/** A location's frames, outermost first. */
struct frame_run {
	size_t first, count;
};

struct importer {
	const Pprof__Profile *in;
	const struct session_options *options;
	struct profile *profile;
	const char *fault;     // the first thing found wrong with the file
	bool is_out_of_memory; // while unpacking, which fails without saying why

	struct arena arena;
	struct table mappings, functions, locations; // from an ID to its index plus 1
	VEC(struct column) columns;
	VEC(struct frame_run) runs; // by index of the location
	VEC(uint32_t) frames;
	struct call_tree tree;
};

static void importer_free(struct importer *importer)
{
	arena_free(&importer->arena);
	table_free(&importer->mappings);
	table_free(&importer->functions);
	table_free(&importer->locations);
	vec_free(&importer->columns);
	vec_free(&importer->runs);
	vec_free(&importer->frames);
	call_tree_free(&importer->tree);
}

static void close_gzip(gzFile *file)
{
	if (*file)
		gzclose(*file);
}

static bool starts_like_recording(const char *bytes)
{
	return !memcmp(bytes, "PERFILE2", MAGIC_SIZE) || !memcmp(bytes, "2ELIFREP", MAGIC_SIZE);
}

bool pprof_input_recognises(const char *path)
{
	struct stat status;
	if (!strcmp(path, "-") || stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	CLEANUP(close_gzip) gzFile file = gzopen(path, "rbe");
	char start[MAGIC_SIZE] = { 0 };
	if (!file || gzread(file, start, sizeof(start)) < 0)
		return file && !gzdirect(file);
	// Without gzip, all there is to go by is that a sample type and its name come first.
	return gzdirect(file) ? start[0] == 0x0a && start[2] == 0x08
			      : !starts_like_recording(start);
}

static struct unspool_error *read_whole(const char *path, struct buffer *bytes)
{
	CLEANUP(close_gzip)
	gzFile file =
		strcmp(path, "-") != 0 ? gzopen(path, "rbe") : gzdopen(dup(STDIN_FILENO), "rb");
	if (!file)
		return error_errno("cannot open %s", path);
	for (int got = 1; got > 0; bytes->size += MAX(got, 0)) {
		char *at = buffer_reserve(bytes, READ_SIZE);
		if (!at)
			return error_no_memory();
		if (bytes->size >= MAGIC_SIZE && starts_like_recording(bytes->bytes))
			return error_format("%s is a recording, not a profile: make one of it with "
					    "export --format pprof",
					    path);
		if (bytes->size > (size_t)SIZE_LIMIT_MIB << 20)
			return error_format("%s: a profile may unpack to at most %d MiB", path,
					    SIZE_LIMIT_MIB);
		got = gzread(file, at, READ_SIZE);
	}
	int code;
	gzerror(file, &code);
	if (code == Z_MEM_ERROR)
		return error_no_memory();
	if (code == Z_ERRNO)
		return error_errno("cannot read %s", path);
	if (code != Z_OK)
		return error_format("%s: the gzip stream is %s at byte %jd", path,
				    code == Z_BUF_ERROR ? "cut short" : "damaged",
				    (intmax_t)gzoffset(file));
	return NULL;
}

static bool refuse(struct importer *importer, const char *fault)
{
	importer->fault = importer->fault ?: fault;
	return false;
}

static const char *string_at(struct importer *importer, int64_t index)
{
	if ((uint64_t)index < importer->in->n_string_table)
		return importer->in->string_table[index];
	refuse(importer, "a string is missing from its table");
	return "";
}

static bool ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), suffix_size = strlen(suffix);
	return size >= suffix_size && !strcmp(text + size - suffix_size, suffix);
}

static enum counting counting_of(const char *type)
{
	if (!strcmp(type, PPROF_CALLS) || ends_with(type, " " PPROF_CALLS))
		return COUNTS_CALLS;
	bool samples = !strcmp(type, PPROF_SAMPLES) || ends_with(type, " " PPROF_SAMPLES);
	return samples ? COUNTS_SAMPLES : COUNTS_NOTHING;
}

static const char *type_name(struct importer *importer, size_t index)
{
	return string_at(importer, importer->in->sample_type[index]->type);
}

/** The sample type that the profile names as its default, or else its last. */
static size_t find_default_type(struct importer *importer)
{
	const char *name = string_at(importer, importer->in->default_sample_type);
	size_t index = 0;
	while (index + 1 < importer->in->n_sample_type &&
	       (!*name || strcmp(name, type_name(importer, index)) != 0))
		index++;
	return index;
}

/** Waits are weighed already, under the weight's name: a saved profile can be a recording's base.
 */
static struct unspool_error *choose_events(const struct session_options *options,
					   const char **names, size_t count, const char *path,
					   struct event_choice *choice)
{
	if (!weight_counts_waits(options->weight))
		return event_choose(names, count, options->event, path, choice);
	const char *weight = waiting_weight_name(options->weight);
	for (size_t i = 0; i < count; i++)
		if (!strcmp(names[i], weight))
			return event_choose(names, count, weight, path, choice);
	return error_usage("%s is a profile that was not saved with --weight %s", path, weight);
}

static struct unspool_error *add_events(struct importer *importer, const char *path)
{
	const Pprof__Profile *in = importer->in;
	if (in->n_sample_type > TYPE_LIMIT)
		return error_format(
			"cannot use the profile %s: it has more than 4,096 sample types", path);
	AUTO_VEC(const char *) names = { 0 };
	for (size_t i = 0; i < in->n_sample_type; i++) {
		enum counting counting = i + 1 < in->n_sample_type
						 ? counting_of(type_name(importer, i))
						 : COUNTS_NOTHING;
		i += counting != COUNTS_NOTHING;
		if (!vec_push(&importer->columns, (struct column){ 0, i, counting }) ||
		    !vec_push(&names, type_name(importer, i)))
			return error_no_memory();
	}
	CLEANUP(event_choice_free) struct event_choice choice = { 0 };
	struct unspool_error *err =
		choose_events(importer->options, names.items, names.count, path, &choice);
	size_t preferred = find_default_type(importer);
	for (size_t i = 0; !err && i < names.count; i++) {
		struct column *column = &importer->columns.items[i];
		if (!choice.names[i])
			continue;
		bool is_default =
			preferred == column->weight ||
			(column->counting != COUNTS_NOTHING && preferred + 1 == column->weight);
		// Among several files a trace comes before samples, as it does among recordings.
		uint32_t rank = is_default ? column->counting != COUNTS_CALLS : 2;
		struct profile_event event = {
			choice.names[i], string_at(importer, in->sample_type[column->weight]->unit),
			column->counting, .rank = rank
		};
		column->event = profile_add_event(importer->profile, event);
		err = column->event ? NULL : error_no_memory();
	}
	return err;
}

static bool add_period(struct importer *importer)
{
	const Pprof__ValueType *type = importer->in->period_type;
	if (!type || !type->type)
		return true;
	struct sampling_period period = { string_at(importer, type->type),
					  string_at(importer, type->unit), importer->in->period };
	return profile_note_period(importer->profile, period);
}

static bool index_ids(struct importer *importer)
{
	const Pprof__Profile *in = importer->in;
	bool ok = true;
	for (size_t i = 0; ok && i < in->n_mapping; i++)
		ok = table_set(&importer->mappings, in->mapping[i]->id, 0, i + 1);
	for (size_t i = 0; ok && i < in->n_function; i++)
		ok = table_set(&importer->functions, in->function[i]->id, 0, i + 1);
	for (size_t i = 0; ok && i < in->n_location; i++)
		ok = table_set(&importer->locations, in->location[i]->id, 0, i + 1);
	return ok;
}

static bool push_frame(struct importer *importer, struct profile_function function,
		       struct profile_frame frame)
{
	if (!function.module && !strcmp(function.name, marker_name(FRAME_TRUNCATED)))
		frame.flags = FRAME_TRUNCATED;
	if (!function.module && !strcmp(function.name, marker_name(FRAME_LOST)))
		frame.flags = FRAME_LOST;
	frame.function = profile_add_function(importer->profile, function);
	uint32_t number = profile_add_frame(importer->profile, frame);
	return number && vec_push(&importer->frames, number);
}

/** `place` has what the location's frames share. */
static bool add_lines(struct importer *importer, const Pprof__Location *location, uint32_t module,
		      struct profile_frame place)
{
	for (size_t i = location->n_line; i--; place.flags |= FRAME_INLINED) {
		uint32_t found = table_get(&importer->functions, location->line[i]->function_id, 0);
		if (!found)
			return refuse(importer,
				      "a location refers to a function that is not there");
		const Pprof__Function *function = importer->in->function[found - 1];
		const char *name = string_at(importer, function->name ?: function->system_name);
		struct profile_frame frame = place;
		frame.file = string_at(importer, function->filename);
		frame.line = location->line[i]->line;
		if (ends_with(string_at(importer, function->system_name), PPROF_INFERRED))
			frame.flags |= FRAME_INFERRED;
		if (!push_frame(importer, (struct profile_function){ name, module }, frame))
			return false;
	}
	return true;
}

static bool add_location(struct importer *importer, const Pprof__Location *location)
{
	struct frame_run run = { importer->frames.count, MAX(location->n_line, 1) };
	struct profile_frame place = {
		.flags = location->address >= PPROF_KERNEL_START ? FRAME_KERNEL : 0, .file = ""
	};
	uint32_t module = 0, found = table_get(&importer->mappings, location->mapping_id, 0);
	if (found) {
		const Pprof__Mapping *mapping = importer->in->mapping[found - 1];
		struct profile_module entry = { .path = string_at(importer, mapping->filename),
						.build_id =
							string_at(importer, mapping->build_id) };
		module = profile_add_module(importer->profile, entry);
		if (module)
			profile_note_code(
				importer->profile, module,
				(struct code_start){ mapping->file_offset,
						     mapping->memory_start % PPROF_SPAN });
		if (location->address >= mapping->memory_start)
			place.offset =
				location->address - mapping->memory_start + mapping->file_offset;
	}
	if ((found && !module) || !vec_push(&importer->runs, run))
		return false;
	if (location->n_line)
		return add_lines(importer, location, module, place);
	CLEANUP(buffer_free) struct buffer name = { 0 };
	if (module)
		buffer_printf(&name, "[%s+0x%" PRIx64 "]",
			      profile_module_name(importer->profile, module), place.offset);
	struct profile_function function = { module ? buffer_string(&name) : UNKNOWN_NAME, module };
	return !name.failed && push_frame(importer, function, place);
}

static struct profile_root owner_of(struct importer *importer, const Pprof__Sample *sample)
{
	struct profile_root root = { .command = "", .pid = -1, .tid = -1, .cpu = -1 };
	for (size_t i = 0; i < sample->n_label; i++) {
		const char *key = string_at(importer, sample->label[i]->key);
		if (!strcmp(key, PPROF_COMMAND))
			root.command = string_at(importer, sample->label[i]->str);
		else if (!strcmp(key, PPROF_PID))
			root.pid = sample->label[i]->num;
		else if (!strcmp(key, PPROF_TID))
			root.tid = sample->label[i]->num;
	}
	return root;
}

static enum doubt doubt_of(struct importer *importer, const Pprof__Sample *sample)
{
	for (size_t i = 0; i < sample->n_label; i++) {
		if (strcmp(string_at(importer, sample->label[i]->key), PPROF_DOUBT) != 0)
			continue;
		for (enum doubt cause = 0; cause < DOUBT_COUNT; cause++)
			if (!strcmp(string_at(importer, sample->label[i]->str), doubt_text(cause)))
				return cause;
	}
	return DOUBT_UNSPECIFIED;
}

/** A sample names one cause, which then stands for all its inferred frames. */
static uint32_t add_callee(struct importer *importer, uint32_t node, uint32_t frame,
			   enum doubt cause)
{
	const struct profile_frame *plain = &importer->profile->frames.items[frame];
	if (cause != DOUBT_UNSPECIFIED && plain->flags & FRAME_INFERRED)
		frame = profile_reflag_frame(importer->profile, frame,
					     plain->flags | frame_inferred(cause));
	return frame ? call_tree_child(&importer->tree, node, frame) : 0;
}

/** The node where the sample's stack ends, or 0. */
static uint32_t add_stack(struct importer *importer, const Pprof__Sample *sample,
			  struct profile_root root)
{
	uint32_t label = profile_add_root(importer->profile, root);
	uint32_t node = label ? call_tree_child(&importer->tree, 0, label) : 0;
	enum doubt cause = doubt_of(importer, sample);
	for (size_t i = sample->n_location_id, depth = 0; node && i--;) {
		uint32_t found = table_get(&importer->locations, sample->location_id[i], 0);
		if (!found)
			return refuse(importer, "a sample refers to a location that is not there");
		struct frame_run run = importer->runs.items[found - 1];
		if (importer->options->inlining == INLINE_OFF)
			run.count = 1;
		depth += run.count;
		if (depth > FRAME_LIMIT)
			return refuse(importer, "a stack has more than 65,536 frames");
		for (size_t j = 0; node && j < run.count; j++)
			node = add_callee(importer, node, importer->frames.items[run.first + j],
					  cause);
	}
	return node;
}

static bool add_sample(struct importer *importer, const Pprof__Sample *sample)
{
	if (sample->n_value != importer->in->n_sample_type)
		return refuse(importer, "a sample does not have one value for each type");
	struct profile_root root = owner_of(importer, sample);
	struct thread thread = { .pid = root.pid, .tid = root.tid };
	struct context context = { .thread = &thread, .comm = root.command };
	if (!filter_keeps_context(&importer->options->filter, &context, -1))
		return true;
	vec_for_each(column, &importer->columns) {
		if (!column->event)
			continue;
		int64_t weight = sample->value[column->weight];
		int64_t count =
			column->counting != COUNTS_NOTHING ? sample->value[column->weight - 1] : 0;
		if (weight < 0 || count < 0)
			return refuse(importer,
				      "it has negative values; to compare profiles, use --base");
		if (!weight && !count)
			continue;
		uint64_t *sum = &importer->profile->events.items[column->event].imported_weight;
		*sum += weight;
		if (*sum > INT64_MAX)
			return refuse(importer, "the weights add up to more than 63 bits can hold");
		root.event = column->event;
		uint32_t node = add_stack(importer, sample, root);
		if (!node)
			return false;
		importer->tree.nodes.items[node].weight += weight;
		importer->tree.nodes.items[node].count += count;
	}
	return true;
}

static bool says(const char *comment, const char *kind, const char *cause)
{
	return starts_with(comment, kind) && !strcmp(comment + strlen(kind), cause);
}

static void add_comment(struct summary *summary, const char *comment)
{
	char *rest;
	uint64_t count = strtoull(comment, &rest, 10);
	for (enum unwind_stop stop = 0; stop < UNWIND_STOP_COUNT; stop++)
		if (says(rest, PPROF_STOPS, unwind_stop_text(stop)))
			summary->unwind_stops[stop] += count;
	for (enum trace_fault fault = 0; fault < FAULT_LIMIT; fault++)
		if (says(rest, PPROF_GAPS, trace_fault_text(fault)))
			summary->faults[fault] += count;
}

static bool import(struct importer *importer)
{
	const Pprof__Profile *in = importer->in;
	bool ok = add_period(importer) && index_ids(importer);
	for (size_t i = 0; ok && i < in->n_location; i++)
		ok = add_location(importer, in->location[i]);
	for (size_t i = 0; ok && i < in->n_sample; i++)
		ok = add_sample(importer, in->sample[i]);
	for (size_t i = 0; ok && i < in->n_comment; i++)
		add_comment(&importer->profile->summary, string_at(importer, in->comment[i]));
	uint32_t depth = importer->options->max_stack;
	return ok && !importer->fault &&
	       (!depth || profile_limit_depth(importer->profile, &importer->tree, depth)) &&
	       profile_add_tree(importer->profile, &importer->tree);
}

static void *allocate(void *arg, size_t size)
{
	struct importer *importer = arg;
	void *memory = arena_allocate(&importer->arena, size ?: 1, sizeof(uint64_t));
	importer->is_out_of_memory |= !memory;
	return memory;
}

static void leave_to_arena(UNUSED void *importer, UNUSED void *memory)
{
}

struct unspool_error *pprof_input_read(const char *path, const struct session_options *options,
				       struct profile *profile)
{
	const struct filter *filter = &options->filter;
	if (filter_has_times(filter) || filter->during.function || filter->cpus.count ||
	    options->has_itrace ||
	    (options->weight != WEIGHT_DEFAULT && !weight_counts_waits(options->weight)))
		return error_usage(
			"%s is a profile: --time, --cpu, --itrace and --weight need a recording",
			path);
	CLEANUP(buffer_free) struct buffer bytes = { 0 };
	struct unspool_error *err = read_whole(path, &bytes);
	if (err)
		return err;
	CLEANUP(importer_free)
	struct importer importer = { .options = options, .profile = profile };
	ProtobufCAllocator allocator = { allocate, leave_to_arena, &importer };
	importer.in = pprof__profile__unpack(&allocator, bytes.size, (const uint8_t *)bytes.bytes);
	buffer_free(&bytes);
	if (importer.is_out_of_memory)
		return error_no_memory();
	if (!importer.in || !importer.in->n_sample_type || !importer.in->n_string_table)
		return error_format("%s is neither a perf recording nor a pprof profile", path);
	err = add_events(&importer, path);
	if (err || import(&importer))
		return err;
	return importer.fault ? error_format("cannot use the profile %s: %s", path, importer.fault)
			      : error_no_memory();
}
