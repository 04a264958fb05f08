#include "symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

#define HEX " %" SCNx64

static void load_line(struct symbols *symbols, const char *line)
{
	struct object object = { 0 };
	struct function function;
	struct segment text;
	uint64_t time;
	char *name, *path;
	if (sscanf(line, "F" HEX HEX " %" SCNu32, &function.start, &function.end, &function.name) ==
	    3) {
		struct object *owner = &symbols->objects[symbols->object_count - 1];
		*APPEND(owner->functions, owner->function_count) = function;
	} else if (sscanf(line, "T" HEX HEX HEX, &text.address, &text.size, &text.offset) == 3) {
		struct object *owner = &symbols->objects[symbols->object_count - 1];
		*APPEND(owner->texts, owner->text_count) = text;
	} else if (sscanf(line, "G" HEX HEX HEX " %" SCNu32, &function.start, &function.end, &time,
			  &function.name) == 4) {
		*APPEND(symbols->generated, symbols->generated_count) =
			(struct generated){ function, time };
	} else if (sscanf(line, "D\t%m[^\t]\t%m[^\n]", &name, &path) == 2) {
		symbols->dump_host_path = name;
		symbols->dump_recorded_path = path;
	} else if (sscanf(line, "N\t%m[^\n]", &name) == 1) {
		*APPEND(symbols->names, symbols->name_count) = name;
	} else if (sscanf(line, "O\t%m[^\t]\t%m[^\t]\t%m[^\t]" HEX HEX HEX HEX HEX HEX,
			  &object.host_path, &object.recorded_path, &object.interpreter,
			  &object.low, &object.high, &object.entry, &object.text, &object.text_size,
			  &object.text_offset) == 9) {
		*APPEND(symbols->objects, symbols->object_count) = object;
	} else {
		die("bad symbol line: %s", line);
	}
}

void symbols_load(struct symbols *symbols)
{
	FILE *file = open_file("symbols", "r");
	char *line = NULL;
	size_t room;
	while (getline(&line, &room, file) > 0)
		load_line(symbols, line);
	free(line);
	fclose(file);
}

const struct object *symbols_object(const struct symbols *symbols, const char *host_path)
{
	for (size_t i = 0; i < symbols->object_count; i++)
		if (!strcmp(symbols->objects[i].host_path, host_path))
			return &symbols->objects[i];
	return NULL;
}

uint64_t symbols_address(const struct symbols *symbols, const struct object *object,
			 const char *name)
{
	for (size_t i = 0; i < object->function_count; i++)
		if (!strcmp(symbols->names[object->functions[i].name], name))
			return object->functions[i].start;
	die("%s has no %s", object->host_path, name);
}

const struct function *generated_at(const struct symbols *symbols, uint64_t address, uint64_t time)
{
	for (size_t i = symbols->generated_count; i--;) {
		const struct generated *code = &symbols->generated[i];
		if (code->time <= time && code->function.start <= address &&
		    address < code->function.end)
			return &code->function;
	}
	return NULL;
}

const struct function *function_at(const struct object *object, uint64_t address)
{
	static const struct function unknown = { .name = NAME_UNKNOWN };
	size_t low = 0, high = object->function_count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (object->functions[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < object->functions[low - 1].end ? &object->functions[low - 1]
							       : &unknown;
}
