// The cells of the report's table that say what a row is.
#include "output/escape.h"
#include "output/report/page.h"

enum {
	// On a screen, before the last column.
	MODULE_WIDTH = 18,
	NAME_WIDTH = 32,
};

/** A function comes with its module, and a line with its function, unless a key adds that. */
struct report_keys page_columns(const struct report_page *page)
{
	const struct report_keys *keys = &page->options->keys;
	struct report_keys columns = { 0 };
	for (unsigned i = 0; i < keys->count; i++) {
		enum report_key key = keys->items[i];
		if (key == KEY_FUNCTION && !report_has_key(keys, KEY_MODULE))
			columns.items[columns.count++] = KEY_MODULE;
		columns.items[columns.count++] = key;
		if (key == KEY_LINE && !report_has_key(keys, KEY_FUNCTION))
			columns.items[columns.count++] = KEY_FUNCTION;
	}
	return columns;
}

const char *report_key_heading(enum report_key key)
{
	static const char *const headings[KEY_COUNT] = { "Function", "Module", "Line", "Command",
							 "Process",  "Thread", "CPU",  "Time" };
	return headings[key];
}

/** In seconds, as --time takes them, with as many decimals as the slots need. */
static void add_slot(struct buffer *out, uint64_t start_ns, uint64_t slot_ns)
{
	unsigned decimals = 9;
	uint64_t fraction = start_ns % NS_PER_SECOND;
	for (; decimals > 3 && slot_ns % 1000 == 0; decimals -= 3, slot_ns /= 1000)
		fraction /= 1000;
	buffer_add_decimal(out, start_ns / NS_PER_SECOND, 0, ' ');
	buffer_add_char(out, '.');
	buffer_add_decimal(out, fraction, decimals, '0');
}

static void add_root_key(const struct report_page *page, struct buffer *out, enum report_key key,
			 const struct profile_root *root)
{
	if (key == KEY_TIME)
		add_slot(out, root->slot_start_ns, page->profile->slot_ns);
	else if (key == KEY_CPU && root->cpu >= 0)
		buffer_add_decimal(out, root->cpu, 0, ' ');
	else if (key == KEY_CPU)
		buffer_add_string(out, UNKNOWN_NAME);
	else
		page_add_command(out, root->command);
	if (key == KEY_PROCESS && root->pid >= 0)
		buffer_printf(out, " %d", root->pid);
	if (key == KEY_THREAD && root->tid >= 0)
		buffer_printf(out, " %d/%d", root->pid, root->tid);
}

static void add_module(const struct report_page *page, struct buffer *out, uint32_t module,
		       bool is_last)
{
	const struct profile *profile = page->profile;
	if (is_last && page->options->keys.count == 1) {
		escape_text(out, module ? profile->modules.items[module].path : UNKNOWN_NAME);
		return;
	}
	CLEANUP(buffer_free) struct buffer name = { 0 };
	escape_text(&name,
		    !module && is_last ? UNKNOWN_NAME : profile_module_name(profile, module));
	text_add_fitted(out, buffer_string(&name),
			page->fits_screen && !is_last ? MODULE_WIDTH : SIZE_MAX,
			page->glyphs->ellipsis);
	out->failed |= name.failed;
}

void page_add_key(const struct report_page *page, struct buffer *out, uint32_t row,
		  enum report_key key, bool is_last)
{
	const struct profile *profile = page->profile;
	struct report_row member = page->map.rows.items[row];
	if (key >= KEY_COMMAND)
		return add_root_key(page, out, key, &profile->roots.items[member.root]);
	const struct profile_frame *frame = &profile->frames.items[member.frame];
	const struct row_totals *totals = &page->totals.rows[row];
	const char *wait = row_wait_name(profile, &page->options->keys, frame->function);
	if (wait) {
		buffer_add_string(out, wait);
	} else if (key == KEY_MODULE) {
		add_module(page, out, profile_function_of(profile, member.frame)->module, is_last);
	} else if (key == KEY_FUNCTION) {
		page_add_function(page, out, frame->function,
				  page->fits_screen && !is_last ? NAME_WIDTH : SIZE_MAX);
		if (totals->seen_inlined && !totals->seen_real)
			buffer_add_string(out, " (inlined)");
	} else if (frame->line) {
		escape_text(out, page->fits_screen ? basename(frame->file) : frame->file);
		buffer_printf(out, ":%u", frame->line);
	} else {
		buffer_add_string(out, UNKNOWN_NAME);
	}
}
