// An annotation as JSON or CSV. docs/scripting.md describes the members.
#include "image/find/files.h"
#include "output/annotate/print.h"
#include "output/annotate/targets.h"

enum {
	VERSION = 1
};

static void add_count(struct data_writer *data, bool is_known, uint64_t count)
{
	if (is_known)
		data_integer(data, NULL, count);
	else
		data_text(data, NULL, NULL);
}

static void add_lines(const struct annotation_page *page, struct data_writer *data)
{
	const struct annotation *annotation = page->annotation;
	data_open_table(data, "lines", "file,line,self,total,runs,text", !page->shows_instructions);
	for (size_t i = 0, file = 0; i < annotation->lines.count; i++) {
		const struct annotated_line *line = &annotation->lines.items[i];
		file += line->line && i == page->files->items[file].end_line;
		data_text(data, NULL, line->file);
		data_integer(data, NULL, line->line);
		data_integer(data, NULL, line->self);
		data_integer(data, NULL, line->total);
		add_count(data, annotation->counts && line->line, line->runs);
		data_text(data, NULL,
			  line->line ? annotated_file_line(&page->files->items[file], line->line)
				     : NULL);
	}
	data_close_table(data);
}

#define PLACE_COLUMNS "module,address,file,line,"

static void add_place(struct data_writer *data, const struct annotation *annotation, uint32_t index)
{
	const struct annotated_instruction *item = &annotation->instructions.items[index];
	data_text(data, NULL, path_basename(image_path(item->function->image)));
	data_integer(data, NULL, item->address);
	data_text(data, NULL, annotation->lines.items[item->line].file);
	data_integer(data, NULL, annotation->lines.items[item->line].line);
}

static void add_instructions(const struct annotation_page *page, struct data_writer *data)
{
	const struct annotation *annotation = page->annotation;
	data_open_table(data, "instructions", PLACE_COLUMNS "self,callees,runs,taken,text",
			page->shows_instructions);
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		const struct annotated_instruction *item = &annotation->instructions.items[i];
		add_place(data, annotation, i);
		data_integer(data, NULL, item->self);
		data_integer(data, NULL, item->callees);
		add_count(data, annotation->counts, item->runs);
		add_count(data, annotation->counts && annotated_is_conditional(item), item->taken);
		data_text(data, NULL, item->text);
	}
	data_close_table(data);
}

static void add_flow(const struct annotation *annotation, struct data_writer *data)
{
	data_open_table(data, "loops", PLACE_COLUMNS "head,entries,iterations", false);
	vec_for_each(loop, &annotation->loops) {
		add_place(data, annotation, loop->test);
		data_integer(data, NULL, annotation->instructions.items[loop->head].address);
		data_integer(data, NULL, loop->entries);
		data_integer(data, NULL, loop->iterations);
	}
	data_close_table(data);
	data_open_table(data, "targets", PLACE_COLUMNS "target,target_module,count", false);
	AUTO_FREE branch_targets targets = { 0 };
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		data->out->failed |= !targets_list(annotation, i, &targets);
		vec_for_each(target, &targets) {
			add_place(data, annotation, i);
			data_text(data, NULL, target->name);
			data_text(data, NULL,
				  target->image ? path_basename(image_path(target->image)) : NULL);
			data_integer(data, NULL, target->times);
		}
	}
	data_close_table(data);
}

void annotation_print_data(const struct annotation_page *page, enum data_format format)
{
	static const char *const counts[] = {
		[COUNTS_EXACT] = "exact", [COUNTS_ESTIMATED] = "estimated"
	};
	static const char *const states[] = {
		[SOURCE_FOUND] = "found", [SOURCE_CHANGED] = "changed", [SOURCE_MISSING] = "missing"
	};
	const struct annotation *annotation = page->annotation;
	const struct profile_event *event = &annotation->event;
	struct data_writer data;
	data_open(&data, page->out, format, VERSION);
	data_text(&data, "function", annotation->name);
	data_text(&data, "event", event->name);
	data_text(&data, "unit", strcmp(event->unit, "count") != 0 ? event->unit : event->name);
	data_integer(&data, "recording_total", annotation->whole);
	data_integer(&data, "self", annotation->self);
	data_integer(&data, "total", annotation->total);
	data_integer(&data, "inferred", annotation->inferred);
	data_integer(&data, "incomplete", annotation->incomplete);
	data_integer(&data, "inlined_elsewhere", annotation->inlined);
	data_text(&data, "counts", counts[annotation->counts]);
	data_open_table(&data, "files", "file,state", false);
	vec_for_each(file, page->files) {
		data_text(&data, NULL, file->path);
		data_text(&data, NULL, states[file->state]);
	}
	data_close_table(&data);
	add_lines(page, &data);
	add_instructions(page, &data);
	add_flow(annotation, &data);
	data_close(&data);
}
