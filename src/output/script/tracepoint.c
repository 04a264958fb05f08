#include "output/script/tracepoint.h"

#include <ctype.h>
#include <regex.h>
#include <traceevent/event-parse.h>

#include "output/escape.h"

// A field can point at other data with a 16-bit offset from its own place, and a 16-bit size.
#define REACHABLE_BYTES (3 << 16)
#define DECLARATION_BYTES_LIMIT (1 << 16)

struct format {
	struct tep_event *event; // NULL if it cannot be used
	size_t size;		 // of the fixed fields
};

struct tracepoint_printer {
	pthread_mutex_t mutex; // libtraceevent changes its handle as it prints
	struct tep_handle *handle;
	struct trace_seq text;
	const struct context *context; // of the sample being printed
	uint8_t data[REACHABLE_BYTES + 1];
	struct format formats[]; // by event
};

static char *name_kernel_address(void *arg, unsigned long long *vaddr, char **module)
{
	const struct tracepoint_printer *printer = arg;
	const struct mapping *mapping = space_find(printer->context->kernel, *vaddr);
	uint64_t offset = mapping ? mapping_offset(mapping, *vaddr) : 0;
	const struct function *function = mapping ? image_function(mapping->image, offset) : NULL;
	if (!function || !function->symbol)
		return NULL;
	*vaddr -= offset - function->start;
	*module = NULL;
	return (char *)function->symbol;
}

static size_t end_of_fields(const struct tep_format_field *field)
{
	size_t end = 0;
	for (; field; field = field->next)
		end = MAX(end, (size_t)(unsigned)field->offset + (unsigned)field->size);
	return end;
}

/** Whether the lines about fields are whole, such as "\tfield:char comm[16];\toffset:8;...". */
static bool declares_fields_only(const char *text, const char *end)
{
	regex_t pattern;
	if (regcomp(&pattern,
		    "^name: \\w+\nID: [0-9]+\nformat:\n(\n?\tfield:(\\w|[ *]|\\[[^];\n[]*\\])+;"
		    "\toffset:[0-9]+;\tsize:[0-9]+;(\tsigned:[01];)?\n)+\n$",
		    REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	regmatch_t range = { 0, end - text };
	bool matches = regexec(&pattern, text, 1, &range, REG_STARTEND) == 0;
	regfree(&pattern);
	return matches;
}

static bool declares(const char *text, const char *end, const char *name, size_t size)
{
	for (const char *at = text + 1; size && (at = memmem(at, end - at, name, size)); at++) {
		if (strchr(" *", at[-1]) && strchr(";[", at[size]) && at[size + 1] != ']')
			return true;
	}
	return false;
}

static bool divides_by_constants_only(const char *print)
{
	bool quoted = false;
	for (const char *at = print; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (*at == '"')
			quoted = !quoted;
		else if (!quoted && (*at == '/' || *at == '%') &&
			 !strtoul(at + 1 + strspn(at + 1, " ("), NULL, 0))
			return false;
	}
	return true;
}

/** libtraceevent crashes on a broken declaration, a field without one, and division by zero. */
static bool is_sound(const char *text)
{
	const char *print = strstr(text, "print fmt: ");
	if (!print || print - text > DECLARATION_BYTES_LIMIT || !declares_fields_only(text, print))
		return false;
	for (const char *at = print; (at = strstr(at, "REC->"));) {
		at += strlen("REC->");
		size_t size = 0;
		while (isalnum((unsigned char)at[size]) || at[size] == '_')
			size++;
		if (!declares(text, print, at, size))
			return false;
	}
	return divides_by_constants_only(print);
}

static struct format parse_format(struct tep_handle *handle, const char *text)
{
	struct tep_event *event = NULL;
	if (!text || !is_sound(text) ||
	    tep_parse_format(handle, &event, text, strlen(text), "") != 0 || !event)
		return (struct format){ 0 };
	return (struct format){ event, MAX(end_of_fields(event->format.common_fields),
					   end_of_fields(event->format.fields)) };
}

struct tracepoint_printer *tracepoint_printer_create(const struct recording *recording,
						     struct notices *notices)
{
	struct tracepoint_printer *printer =
		calloc(1, sizeof(*printer) + recording->events.count * sizeof(struct format));
	if (!printer)
		return NULL;
	pthread_mutex_init(&printer->mutex, NULL);
	trace_seq_init(&printer->text);
	printer->handle = tep_alloc();
	if (!printer->handle || !printer->text.buffer ||
	    tep_set_function_resolver(printer->handle, name_kernel_address, printer) != 0) {
		tracepoint_printer_destroy(printer);
		return NULL;
	}
	tep_set_file_bigendian(printer->handle,
			       recording->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(printer->handle, arch_by_name(recording->arch_name)->address_bits / 8);

	vec_for_each(event, &recording->events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT || !event->sample_count)
			continue;
		printer->formats[event->index] =
			parse_format(printer->handle, event->tracepoint_format);
		if (!printer->formats[event->index].event)
			notices_add(notices,
				    "the recording has no usable format for %s, so its data is "
				    "left out",
				    event->name);
	}
	return printer;
}

void tracepoint_printer_destroy(struct tracepoint_printer *printer)
{
	if (!printer)
		return;
	tep_free(printer->handle);
	trace_seq_destroy(&printer->text);
	pthread_mutex_destroy(&printer->mutex);
	free(printer);
}

void script_add_tracepoint(struct buffer *out, struct tracepoint_printer *printer,
			   const struct context *context, const struct perf_sample *sample)
{
	const struct format *format = &printer->formats[sample->event->index];
	if (!format->event || !sample->raw)
		return;
	LOCK_SCOPE(&printer->mutex);
	// The library trusts the offsets in the data, so it gets a copy with zeros all around.
	size_t size = MIN(sample->raw_size, UINT16_MAX);
	memcpy(printer->data, sample->raw, size);
	struct tep_record record = { .data = printer->data, .size = (int)size };
	printer->context = context;
	trace_seq_reset(&printer->text);
	if (size >= format->size && tep_data_type(printer->handle, &record) == format->event->id)
		tep_print_event(printer->handle, &printer->text, &record, "%s", TEP_PRINT_INFO);
	else
		trace_seq_puts(&printer->text, "[the data does not fit its format]");
	trace_seq_terminate(&printer->text);
	escape_text(out, printer->text.buffer);
	memset(printer->data, 0, size);
}
