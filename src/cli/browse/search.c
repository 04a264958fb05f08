#include "cli/browse/search.h"

#include "cli/browse/terminal.h"

enum {
	CONTROL_U = 'U' & 0x1f
};

static void forget_matches(struct search *search)
{
	name_search_free(&search->names);
	error_free(take(search->fault));
	free(take(search->rows));
	search->revision++;
}

void search_clear(struct search *search)
{
	forget_matches(search);
	search->text.size = 0;
	search->is_typing = false;
}

static bool find_matches(struct search *search, const struct selection *selection)
{
	forget_matches(search);
	const char *text = buffer_string(&search->text);
	if (!*text)
		return !search->text.failed;
	uint32_t count = selection->functions.map.count;
	search->fault = name_search_start(&search->names, text, "function");
	search->rows = calloc(count + 1, sizeof(*search->rows));
	for (uint32_t row = 1; search->rows && row <= count; row++) {
		const struct profile_function *function = selection_function(selection, row);
		search->rows[row] = search_fits(search, function->name) ||
				    search_fits(search, profile_module_name(selection->whole,
									    function->module));
	}
	return search->rows;
}

static void drop_character(struct buffer *text)
{
	while (text->size && (text->bytes[--text->size] & 0xc0) == 0x80)
		;
}

bool search_press(struct search *search, const struct selection *selection, int key)
{
	struct buffer *text = &search->text;
	if (key == PRESS_ENTER || key == PRESS_ESCAPE || (key == PRESS_BACKSPACE && !text->size))
		search->is_typing = false;
	if (key == PRESS_ESCAPE || key == CONTROL_U)
		text->size = 0;
	else if (key == PRESS_BACKSPACE)
		drop_character(text);
	else if (key >= ' ')
		buffer_add_char(text, (char)key);
	else
		return true;
	return find_matches(search, selection);
}

bool search_fits(const struct search *search, const char *text)
{
	return search->rows && !search->fault && name_search_fit(&search->names, text) > FIT_NONE;
}

void search_free(struct search *search)
{
	forget_matches(search);
	buffer_free(&search->text);
}
