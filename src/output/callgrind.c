// The format knows real functions only. Inlined code keeps its own file and line within them.
#include "output/callgrind.h"

#include <ctype.h>

#include "output/escape.h"
#include "profile/site_frames.h"

enum {
	WRITE_BYTES = 1 << 20,
	LONGEST_CALL = 15, // bytes
};

/** What an instruction weighs itself, or with `callee` what its calls of that function do. */
struct cost {
	uint32_t function, frame; // the real function, and the innermost frame
	uint32_t callee;
	uint32_t open_calls; // on the stack at hand
	uint64_t weight, calls;
};

struct function_entry {
	uint32_t frame; // the first, or where it was seen to be entered
	bool is_entered;
	uint32_t number; // in the file, once it has been named there
};

/** A frame of the stack at hand. */
struct level {
	uint32_t function, frame;
	uint32_t call; // the number of the cost that it was called by, or 0
	uint64_t weight_before, count_before;
};

struct writer {
	const struct callgrind_input *input;
	const struct profile *profile;
	VEC(struct cost) costs;
	struct table cost_numbers;
	VEC(struct function_entry) entries; // by function
	VEC(struct level) stack;
	uint64_t weight, count; // of the nodes so far

	struct buffer out;
	struct intern_set files, modules;
	uint32_t function_count;
};

/** Its number, or 0 when out of memory. */
static uint32_t find_cost(struct writer *self, uint32_t function, uint32_t frame, uint32_t callee)
{
	uint64_t key = (uint64_t)function << 32 | frame;
	uint32_t number = table_get(&self->cost_numbers, key, callee);
	if (number)
		return number;
	return vec_push(&self->costs, (struct cost){ function, frame, .callee = callee }) &&
			       table_set(&self->cost_numbers, key, callee, self->costs.count)
		       ? self->costs.count
		       : 0;
}

static int order_frames(const struct profile *profile, uint32_t left, uint32_t right)
{
	const struct profile_frame *a = &profile->frames.items[left],
				   *b = &profile->frames.items[right];
	return COMPARE(a->offset, b->offset) ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static bool note_entry(struct writer *self, uint32_t frame, bool is_entered)
{
	uint32_t function = self->profile->frames.items[frame].function;
	while (self->entries.count <= function)
		if (!vec_push(&self->entries, (struct function_entry){ 0 }))
			return false;
	struct function_entry *entry = &self->entries.items[function];
	if (!entry->frame || (COMPARE(entry->is_entered, is_entered)
				      ?: order_frames(self->profile, frame, entry->frame)) < 0)
		*entry = (struct function_entry){ frame, .is_entered = is_entered };
	return true;
}

static bool counts_calls(const struct writer *self)
{
	return self->profile->events.items[self->input->event].counting == COUNTS_CALLS;
}

static bool enter(struct writer *self, const struct call_node *node)
{
	const struct profile_frame *frame = &self->profile->frames.items[node->label];
	const struct level *caller = self->stack.count ? vec_last(&self->stack) : NULL;
	bool is_inlined = caller && frame->flags & FRAME_INLINED;
	struct level level = { is_inlined ? caller->function : frame->function, node->label, 0,
			       self->weight, self->count };
	if (!is_inlined && !note_entry(self, node->label, counts_calls(self) && node->count))
		return false;
	if (caller && !is_inlined) {
		level.call = find_cost(self, caller->function, caller->frame, level.function);
		if (!level.call)
			return false;
		self->costs.items[level.call - 1].open_calls++;
		self->costs.items[level.call - 1].calls += counts_calls(self) ? node->count : 0;
	}
	self->weight += node->weight;
	self->count += node->count;
	if (node->weight && !self->input->counts) {
		uint32_t own = find_cost(self, level.function, level.frame, 0);
		if (!own)
			return false;
		self->costs.items[own - 1].weight += node->weight;
	}
	return vec_push(&self->stack, level);
}

/** A call that recurses counts each stack once. */
static void leave(struct writer *self)
{
	struct level level = self->stack.items[--self->stack.count];
	struct cost *call = level.call ? &self->costs.items[level.call - 1] : NULL;
	if (!call || --call->open_calls)
		return;
	call->weight += self->weight - level.weight_before;
	call->calls += counts_calls(self) ? 0 : self->count - level.count_before;
}

static bool add_tree(struct writer *self, const struct call_tree *tree)
{
	for (uint32_t root = call_tree_first_root(tree); root;
	     root = tree->nodes.items[root].next_sibling) {
		if (self->profile->roots.items[tree->nodes.items[root].label].event !=
		    self->input->event)
			continue;
		for (struct tree_walk walk = tree_walk_below(tree, root); tree_walk_next(&walk);) {
			if (!walk.entering)
				leave(self);
			else if (!enter(self, &walk.nodes[walk.at]))
				return false;
		}
	}
	return true;
}

static bool add_counts(struct writer *self)
{
	CLEANUP(site_frames_free) struct site_frames list = { .profile = self->input->profile };
	vec_for_each(image, &self->input->counts->images) {
		vec_for_each(item, &image->instructions) {
			struct site site;
			list.frames.count = 0;
			if (!site_look_up(image->image, item->offset, self->input->naming, &site) ||
			    !site_frames_add(&list, &site, 0) ||
			    !note_entry(self, *list.frames.items, false) ||
			    !vec_push(&self->costs,
				      (struct cost){ self->profile->frames.items[*list.frames.items]
							     .function,
						     *vec_last(&list.frames),
						     .weight = item->runs }))
				return false;
		}
	}
	return true;
}

static const struct profile_module *module_of(const struct profile *profile, uint32_t function)
{
	static const struct profile_module none = { .path = "", .build_id = "" };
	uint32_t module = profile->functions.items[function].module;
	return module ? &profile->modules.items[module] : &none;
}

static int order_functions(const struct profile *profile, uint32_t a, uint32_t b)
{
	if (a == b || !a || !b)
		return COMPARE(a, b);
	return strcmp(module_of(profile, a)->path, module_of(profile, b)->path)
		?: strcmp(module_of(profile, a)->build_id, module_of(profile, b)->build_id)
		?: strcmp(profile->functions.items[a].name, profile->functions.items[b].name);
}

static int in_file_order(const void *left, const void *right, void *profile)
{
	const struct cost *a = left, *b = right;
	return order_functions(profile, a->function, b->function) ?: order_frames(profile, a->frame, b->frame) ?: order_functions(profile, a->callee, b->callee);
}

/** A name is spelled out once, and after that is its number. */
static void add_name(struct buffer *out, const char *field, uint32_t number, const char *name)
{
	buffer_add_string(out, field);
	buffer_add_string(out, "=(");
	buffer_add_decimal(out, number, 0, ' ');
	buffer_add_string(out, name ? ") " : ")");
	if (name)
		escape_text(out, *name ? name : "???");
	buffer_add_char(out, '\n');
}

static void add_path(struct writer *self, const char *field, struct intern_set *set,
		     const char *path)
{
	size_t known = set->entries.count;
	uint32_t number = intern_bytes(set, path, strlen(path));
	self->out.failed |= !number;
	add_name(&self->out, field, number, number > known ? path : NULL);
}

static const struct profile_frame *entry_of(const struct writer *self, uint32_t function)
{
	return &self->profile->frames.items[self->entries.items[function].frame];
}

static void add_function(struct writer *self, uint32_t function, bool is_callee)
{
	struct function_entry *entry = &self->entries.items[function];
	add_path(self, is_callee ? "cob" : "ob", &self->modules,
		 module_of(self->profile, function)->path);
	add_path(self, is_callee ? "cfi" : "fl", &self->files, entry_of(self, function)->file);
	const char *name = entry->number ? NULL : self->profile->functions.items[function].name;
	entry->number = entry->number ?: ++self->function_count;
	add_name(&self->out, is_callee ? "cfn" : "fn", entry->number, name);
}

static void add_position(struct writer *self, uint32_t function, uint64_t offset, uint32_t line)
{
	struct code_start code = module_of(self->profile, function)->code;
	buffer_add_string(&self->out, "0x");
	buffer_add_hex(&self->out, offset ? offset - code.offset + code.link_vaddr : 0, 0, ' ');
	buffer_add_char(&self->out, ' ');
	buffer_add_decimal(&self->out, line, 0, ' ');
}

static void add_cost(struct writer *self, const struct cost *cost, uint64_t offset)
{
	struct buffer *out = &self->out;
	if (cost->callee) {
		const struct profile_frame *entry = entry_of(self, cost->callee);
		add_function(self, cost->callee, true);
		buffer_add_string(out, "calls=");
		// Readers take a call that was made 0 times, as one from before the trace, for
		// none.
		buffer_add_decimal(out, MAX(cost->calls, 1), 0, ' ');
		buffer_add_char(out, ' ');
		add_position(self, cost->callee, entry->offset, entry->line);
		buffer_add_char(out, '\n');
	}
	add_position(self, cost->function, offset, self->profile->frames.items[cost->frame].line);
	buffer_add_char(out, ' ');
	buffer_add_decimal(out, cost->weight, 0, ' ');
	buffer_add_char(out, '\n');
}

/** Sorts the costs, and adds up those that differ only in the marks of their frames. */
static uint64_t merge_costs(struct writer *self)
{
	if (self->costs.count)
		qsort_r(self->costs.items, self->costs.count, sizeof(struct cost), in_file_order,
			self->input->profile);
	size_t count = 0;
	uint64_t total = 0;
	vec_for_each(cost, &self->costs) {
		total += cost->callee ? 0 : cost->weight;
		if (count &&
		    !in_file_order(cost, &self->costs.items[count - 1], self->input->profile)) {
			self->costs.items[count - 1].weight += cost->weight;
			self->costs.items[count - 1].calls += cost->calls;
		} else if (cost->weight || cost->calls) {
			self->costs.items[count++] = *cost;
		}
	}
	self->costs.count = count;
	return total;
}

static void add_header(struct writer *self, uint64_t total)
{
	struct buffer *out = &self->out;
	const char *event = self->input->event
				    ? self->profile->events.items[self->input->event].name
				    : "samples";
	buffer_add_string(out, "# callgrind format\nversion: 1\ncreator: unspool " UNSPOOL_VERSION
			       "\ncmd: ");
	escape_text(out, self->input->title);
	buffer_add_string(out, "\npositions: instr line\nevents: ");
	// KCachegrind knows Ir, and takes only words for the names of other events.
	for (const char *at = strcmp(event, "instructions") != 0 ? event : "Ir"; *at; at++)
		buffer_add_char(out, isalnum((unsigned char)*at) ? *at : '_');
	buffer_add_string(out, "\nsummary: ");
	buffer_add_decimal(out, total, 0, ' ');
	buffer_add_char(out, '\n');
}

static struct unspool_error *write_costs(struct writer *self, struct output_file *file)
{
	add_header(self, merge_costs(self));
	const char *source = "";
	uint64_t last_start = 0; // of the last instruction that ran
	vec_for_each(cost, &self->costs) {
		const struct profile_frame *frame = &self->profile->frames.items[cost->frame];
		if (cost == self->costs.items || cost[-1].function != cost->function) {
			buffer_add_char(&self->out, '\n');
			add_function(self, cost->function, false);
			source = entry_of(self, cost->function)->file;
			last_start = 0;
		}
		if (strcmp(source, frame->file) != 0)
			add_path(self, "fi", &self->files, source = frame->file);
		// A caller's frame names the last byte of its call. A trace knows the first.
		last_start = cost->callee ? last_start : frame->offset;
		bool has_start = counts_calls(self) && frame->offset - last_start < LONGEST_CALL;
		uint64_t offset = has_start ? last_start : frame->offset;
		// callgrind_annotate shows the calls of a line only if that has a cost of its own.
		if (cost->callee && !has_start)
			add_cost(self, &(struct cost){ cost->function, cost->frame, .weight = 0 },
				 offset);
		add_cost(self, cost, offset);
		struct unspool_error *err =
			self->out.size > WRITE_BYTES ? output_file_drain(file, &self->out) : NULL;
		if (err)
			return err;
	}
	return output_file_drain(file, &self->out);
}

struct unspool_error *callgrind_write(const struct callgrind_input *input, struct output_file *file)
{
	struct writer self = { .input = input, .profile = input->profile };
	bool fits = !input->counts || add_counts(&self);
	vec_for_each(tree, &input->profile->trees)
		fits = fits && add_tree(&self, tree);
	struct unspool_error *err = fits ? write_costs(&self, file) : error_no_memory();
	vec_free(&self.costs);
	table_free(&self.cost_numbers);
	vec_free(&self.entries);
	vec_free(&self.stack);
	buffer_free(&self.out);
	intern_free(&self.files);
	intern_free(&self.modules);
	return err;
}
