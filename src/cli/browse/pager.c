#include "cli/browse/pager.h"

enum {
	SIDEWAYS_STEP = 8,
	WRAP_INDENT = 2,
};

/** How much of a line goes on one of the screen. */
static size_t find_break(const char *line, size_t size, size_t width)
{
	if (size <= width)
		return size;
	const char *space = memrchr(line, ' ', width + 1);
	if (space && (size_t)(space - line) > strspn(line, " "))
		return space - line;
	while ((line[width] & 0xc0) == 0x80) // within a character
		width++;
	return width;
}

static void add_line(struct pager *pager, enum look look, int width, const char *line, size_t size)
{
	size_t indent = 0, hanging = MIN(strspn(line, " ") + WRAP_INDENT, (size_t)width / 2);
	do {
		size_t part = width ? find_break(line, size, width - indent) : size;
		pager->text.failed |=
			!vec_push(&pager->lines, (struct pager_line){ pager->text.size, look });
		buffer_add_repeated(&pager->text, ' ', indent);
		buffer_add(&pager->text, line, part);
		buffer_add_char(&pager->text, '\0');
		part += part < size && line[part] == ' ';
		line += part;
		size -= part;
		indent = hanging;
	} while (size);
}

void pager_add(struct pager *pager, enum look look, int width, const char *text)
{
	do {
		size_t size = strcspn(text, "\n");
		add_line(pager, look, MAX(width, 0), text, size);
		text += size + !!text[size];
	} while (*text);
}

void pager_clear(struct pager *pager)
{
	pager->text.size = pager->lines.count = 0;
}

const char *pager_text(const struct pager *pager, size_t line)
{
	return pager->text.bytes + pager->lines.items[line].start;
}

void pager_draw(struct browser *browser, void *state, struct area area)
{
	struct pager *pager = state;
	struct screen *screen = &browser->screen;
	if (!browser_allocated(browser, !pager->text.failed))
		return;
	size_t count = pager->lines.count, height = MIN(count, (size_t)area.height);
	list_fit(&pager->scroll, count - height + 1, area.height);
	for (size_t i = pager->scroll.at; i < pager->scroll.at + height; i++) {
		const char *text = pager_text(pager, i);
		screen_line(screen, area.top++, LOOK_PLAIN);
		screen->x = 1;
		screen_text(screen,
			    search_fits(browser_search(browser), text) ? LOOK_MATCH
								       : pager->lines.items[i].look,
			    text_skip_characters(text, pager->indent));
	}
	if (height < count && !browser->detail.size)
		buffer_printf(&browser->detail, "Lines %zu to %zu of %zu", pager->scroll.at + 1,
			      pager->scroll.at + height, count);
}

static void go_to_match(struct browser *browser, struct pager *pager, bool is_forward)
{
	struct list_cursor lines = { .at = pager->found, .count = pager->lines.count };
	for (size_t steps = 1; steps <= lines.count; steps++) {
		size_t line = list_round(&lines, steps, is_forward);
		if (search_fits(browser_search(browser), pager_text(pager, line))) {
			pager->found = line;
			pager->scroll.at = line - MIN(line, pager->scroll.height / 2);
			return;
		}
	}
	browser->message = "No line matches";
}

bool pager_press(struct browser *browser, void *state, int key)
{
	struct pager *pager = state;
	if (key == 'n' || key == 'N')
		go_to_match(browser, pager, key == 'n');
	else if (key == PRESS_RIGHT)
		pager->indent += SIDEWAYS_STEP;
	else if (key == PRESS_LEFT)
		pager->indent -= MIN(pager->indent, SIDEWAYS_STEP);
	else
		return list_press(&pager->scroll, key);
	return true;
}

void pager_free(void *state)
{
	struct pager *pager = state;
	buffer_free(&pager->text);
	vec_free(&pager->lines);
}
