// Answers what source is at an offset, from DWARF, Go's own table or a jitdump, and keeps each
// answer. A lookup of inlined functions that was made before takes no lock.
#include "image/source.h"

#include "image/dwarf/debug_info.h"
#include "image/dwarf/die_names.h"
#include "image/symbols/demangle.h"
#include "image/symbols/go_table.h"
#include "model/sample.h"

enum {
	MOST_GO_FRAMES = 128
};

enum detail {
	DETAIL_DEMANGLED = 1,
	DETAIL_LINES = 2,
};

struct answer {
	const struct source_frame *frames;
	size_t count;
};

struct sources {
	struct notices *notices;
	struct debug_info *dwarf; // or NULL
	struct go_table go;

	pthread_mutex_t mutex;	// for the rest, and never held for long
	struct intern_set kept; // names, and arrays of frames
	struct table names;	// the place of a DIE's origin and a detail, to a number in `kept`
	struct table answers;	// an offset and a detail, likewise
};

void sources_destroy(struct sources *sources)
{
	if (!sources)
		return;
	table_free(&sources->answers);
	table_free(&sources->names);
	intern_free(&sources->kept);
	debug_info_close(sources->dwarf);
	free(sources);
}

static struct sources *open_sources(struct image *image)
{
	image_locate(image);
	struct debug_info *dwarf = debug_info_open(image);
	struct go_table go = { 0 };
	if (!dwarf && image->file.elf)
		go_table_open(&go, &image->file);
	if (!dwarf && !go.function_count && !image->jitdump.lines.count)
		return NULL;
	struct sources *sources = malloc(sizeof(*sources));
	if (notices_allocated(image->set->notices, sources))
		*sources = (struct sources){ image->set->notices, dwarf, go,
					     .mutex = PTHREAD_MUTEX_INITIALIZER };
	else
		debug_info_close(dwarf);
	return sources;
}

/** NULL if the image has none. Meanwhile other threads have the use of its symbols. */
static struct sources *sources_of(struct image *image)
{
	if (once_begin(&image->has_sources, &image->sources_mutex)) {
		image->sources = open_sources(image);
		once_end(&image->has_sources, &image->sources_mutex);
	}
	return image->sources;
}

bool image_has_source(struct image *image)
{
	return sources_of(image);
}

struct debug_info *image_debug_info(struct image *image)
{
	struct sources *sources = sources_of(image);
	return sources ? sources->dwarf : NULL;
}

static struct interned recall(struct sources *sources, const struct table *table, uint64_t key,
			      unsigned detail)
{
	LOCK_SCOPE(&sources->mutex);
	uint32_t number = table_get(table, key, detail);
	return number ? *intern_get(&sources->kept, number) : (struct interned){ 0 };
}

/** A lasting copy, which `table` then leads to unless it is NULL. NULL when out of memory. */
static const void *keep(struct sources *sources, const void *bytes, size_t size,
			struct table *table, uint64_t key, unsigned detail)
{
	LOCK_SCOPE(&sources->mutex);
	uint32_t number = intern_bytes(&sources->kept, bytes, size);
	return notices_allocated(sources->notices,
				 number && (!table || table_set(table, key, detail, number)))
		       ? intern_get(&sources->kept, number)->bytes
		       : NULL;
}

static const char *inlined_name(struct sources *sources, const struct code_unit *unit,
				const struct scope *scope, bool demangle)
{
	struct die die;
	if (!die_read(unit->whole, scope->die, &die) ||
	    (die_has(&die, AT_ORIGIN) && !die_follow_origin(&die)))
		return UNKNOWN_NAME;
	if (!demangle)
		return die_symbol(&die) ?: UNKNOWN_NAME;
	const char *name =
		recall(sources, &sources->names, (uintptr_t)die.start, unit->has_scoped_names)
			.bytes;
	if (name)
		return name;
	CLEANUP(buffer_free) struct buffer made = { 0 };
	die_add_name(&made, &die, unit->has_scoped_names);
	name = buffer_string(&made);
	notices_allocated(sources->notices, !made.failed);
	return keep(sources, name, strlen(name), &sources->names, (uintptr_t)die.start,
		    unit->has_scoped_names)
		       ?: UNKNOWN_NAME;
}

static const struct scopes *scopes_of(struct code_unit *unit)
{
	if (once_begin(&unit->has_scopes, &unit->mutex)) {
		scopes_read(unit->whole, &unit->scopes);
		once_end(&unit->has_scopes, &unit->mutex);
	}
	return &unit->scopes;
}

/** The frames of a scope without their lines. */
static struct answer name_scope(struct sources *sources, struct code_unit *unit,
				struct scope *scope, bool demangle)
{
	static const struct source_frame real_function;
	if (!scope || !scope->caller)
		return (struct answer){ &real_function, 1 };
	size_t count = scope->depth + 1;
	const struct source_frame *known =
		atomic_load_explicit(&scope->frames[demangle], memory_order_acquire);
	if (known)
		return (struct answer){ known, count };
	AUTO_FREE struct source_frame *frames = calloc(count, sizeof(*frames));
	if (!notices_allocated(sources->notices, frames))
		return (struct answer){ 0 };
	const struct scope *outer = scope;
	for (size_t i = 0; i + 1 < count; i++, outer = scope_caller(&unit->scopes, outer))
		frames[i].function = inlined_name(sources, unit, outer, demangle);
	known = keep(sources, frames, count * sizeof(*frames), NULL, 0, 0);
	atomic_store_explicit(&scope->frames[demangle], known, memory_order_release);
	return (struct answer){ known, known ? count : 0 };
}

/** Hold the unit's mutex. */
static struct line_table *lines_of_unit(struct code_unit *unit)
{
	if (!unit->has_lines)
		line_table_read(unit->in_binary, &unit->lines);
	unit->has_lines = true;
	return &unit->lines;
}

static void add_lines(struct code_unit *unit, const struct scope *scope, uint64_t link_vaddr,
		      struct source_frame *frames)
{
	LOCK_SCOPE(&unit->mutex);
	struct line_table *lines = lines_of_unit(unit);
	const struct line_row *row = line_table_find(lines, link_vaddr);
	if (row) {
		frames->file = line_table_path(lines, row->file);
		frames->line = row->line;
	}
	for (; scope && scope->caller; scope = scope_caller(&unit->scopes, scope)) {
		frames++;
		frames->file = line_table_path(lines, scope->call_file);
		frames->line = scope->call_line;
	}
}

static struct answer keep_answer(struct sources *sources, const struct source_frame *frames,
				 size_t count, uint64_t offset, unsigned detail)
{
	const struct source_frame *kept = count ? keep(sources, frames, count * sizeof(*frames),
						       &sources->answers, offset, detail)
						: NULL;
	return (struct answer){ kept, kept ? count : 0 };
}

static struct answer ask_dwarf(struct sources *sources, uint64_t offset, uint64_t link_vaddr,
			       unsigned detail)
{
	struct code_unit *unit = debug_info_find(sources->dwarf, link_vaddr);
	if (!unit)
		return (struct answer){ 0 };
	struct scope *scope = scopes_find(scopes_of(unit), link_vaddr);
	struct answer named = name_scope(sources, unit, scope, detail & DETAIL_DEMANGLED);
	if (!(detail & DETAIL_LINES) || !named.count)
		return named;
	AUTO_FREE struct source_frame *frames = malloc(named.count * sizeof(*frames));
	if (!notices_allocated(sources->notices, frames))
		return (struct answer){ 0 };
	add_lines(unit, scope, link_vaddr,
		  memcpy(frames, named.frames, named.count * sizeof(*frames)));
	return keep_answer(sources, frames, named.count, offset, detail);
}

/** NULL if the dump gives none. */
static const struct jit_line *find_jit_line(struct image *image, uint64_t offset)
{
	const struct function *function = image_function(image, offset);
	const struct jit_line *lines = image->jitdump.lines.items;
	size_t count = count_up_to(lines, image->jitdump.lines.count, offset, offset);
	return count && function && lines[count - 1].offset >= function->start ? &lines[count - 1]
									       : NULL;
}

static struct answer ask(struct image *image, uint64_t offset, unsigned detail)
{
	struct sources *sources = sources_of(image);
	uint64_t link_vaddr;
	if (!sources || !binary_link_vaddr(image, offset, &link_vaddr))
		return (struct answer){ 0 };
	if (!sources->dwarf || detail & DETAIL_LINES) {
		struct interned known = recall(sources, &sources->answers, offset, detail);
		if (known.bytes)
			return (struct answer){ (const void *)known.bytes,
						known.size / sizeof(struct source_frame) };
	}
	if (sources->dwarf)
		return ask_dwarf(sources, offset, link_vaddr, detail);
	struct source_frame frames[MOST_GO_FRAMES];
	memset(frames, 0, sizeof(frames)); // padding too, since they are compared as bytes
	const struct jit_line *line =
		image->jitdump.lines.count ? find_jit_line(image, offset) : NULL;
	if (line) {
		frames->file = line->file;
		frames->line = line->line;
	}
	size_t count = line ? 1 : go_table_frames(&sources->go, link_vaddr, frames, MOST_GO_FRAMES);
	return keep_answer(sources, frames, count, offset, detail);
}

size_t image_source(struct image *image, uint64_t offset, bool demangle,
		    const struct source_frame **frames)
{
	struct answer answer = ask(image, offset, DETAIL_LINES | (demangle ? DETAIL_DEMANGLED : 0));
	*frames = answer.frames;
	return answer.count;
}

size_t image_inlined(struct image *image, uint64_t offset, bool demangle,
		     const struct source_frame **frames)
{
	struct answer answer = ask(image, offset, demangle ? DETAIL_DEMANGLED : 0);
	*frames = answer.frames;
	return answer.count;
}

static struct code_unit *unit_at(struct image *image, uint64_t offset, uint64_t *link_vaddr)
{
	struct debug_info *dwarf = image_debug_info(image);
	return dwarf && binary_link_vaddr(image, offset, link_vaddr)
		       ? debug_info_find(dwarf, *link_vaddr)
		       : NULL;
}

uint64_t image_inlined_reach(struct image *image, uint64_t offset)
{
	uint64_t link_vaddr;
	struct code_unit *unit = unit_at(image, offset, &link_vaddr);
	return unit ? MIN(spans_reach(&image_debug_info(image)->unit_spans, link_vaddr),
			  spans_reach(&scopes_of(unit)->spans, link_vaddr))
		    : 1;
}

const struct function *image_described_function(const struct function *folded, uint64_t offset)
{
	uint64_t link_vaddr;
	struct code_unit *unit = unit_at(folded->image, offset, &link_vaddr);
	const struct scope *scope = unit ? scopes_find(scopes_of(unit), link_vaddr) : NULL;
	while (scope && scope->caller)
		scope = scope_caller(&unit->scopes, scope);
	struct die die;
	const char *name =
		scope && die_read(unit->whole, scope->die, &die) ? die_symbol(&die) : NULL;
	return name ? function_among_folded(folded, name) : NULL;
}

const uint8_t *image_source_md5(struct image *image, uint64_t offset, const char *path)
{
	uint64_t link_vaddr;
	struct code_unit *unit = unit_at(image, offset, &link_vaddr);
	if (!unit)
		return NULL;
	LOCK_SCOPE(&unit->mutex);
	return line_table_md5(lines_of_unit(unit), path);
}

const char *image_callee_symbol(struct image *image, uint64_t return_offset)
{
	uint64_t link_vaddr;
	// The call may be the last instruction of its unit.
	struct code_unit *unit = unit_at(image, return_offset - 1, &link_vaddr);
	if (!unit)
		return NULL;
	if (once_begin(&unit->has_call_sites, &unit->mutex)) {
		call_sites_read(unit->whole, &unit->call_sites);
		once_end(&unit->has_call_sites, &unit->mutex);
	}
	const struct call_site *sites = unit->call_sites.all.items;
	size_t count = count_up_to(sites, unit->call_sites.all.count, return_vaddr, link_vaddr + 1);
	struct die die;
	return count && sites[count - 1].return_vaddr == link_vaddr + 1 &&
			       die_read(unit->whole, sites[count - 1].die, &die)
		       ? die_symbol(&die)
		       : NULL;
}
