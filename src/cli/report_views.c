#include "cli/report_views.h"

#include <ctype.h>

#include "base/words.h"
#include "output/report/report.h"

/** Takes one word of a list. */
typedef struct unspool_error *word_taker(struct report_options *report, const char *word);

static struct unspool_error *take_words(struct report_options *report, const char *list,
					word_taker *take_word)
{
	struct unspool_error *err = *list ? NULL : error_usage("the value is empty");
	for (struct word word; !err && word_next(&list, ",", &word);) {
		AUTO_FREE char *text = strndup(word.text, word.size);
		err = text ? take_word(report, text) : error_no_memory();
	}
	return err;
}

static struct unspool_error *take_sort_word(struct report_options *report, const char *word)
{
	static const struct {
		const char *name;
		enum report_sort sort;
		enum report_key key; // KEY_COUNT if the word is an order
	} words[] = {
		{ "self", SORT_SELF, KEY_COUNT },
		{ "total", SORT_TOTAL, KEY_COUNT },
		{ "calls", SORT_COUNT, KEY_COUNT },
		{ "samples", SORT_COUNT, KEY_COUNT },
		{ "name", SORT_NAME, KEY_COUNT },
		{ "function", .key = KEY_FUNCTION },
		{ "module", .key = KEY_MODULE },
		{ "srcline", .key = KEY_LINE },
		{ "command", .key = KEY_COMMAND },
		{ "pid", .key = KEY_PROCESS },
		{ "thread", .key = KEY_THREAD },
		{ "cpu", .key = KEY_CPU },
		{ "time", .key = KEY_TIME },
		// perf's names.
		{ "overhead", SORT_SELF, KEY_COUNT },
		{ "symbol", .key = KEY_FUNCTION },
		{ "sym", .key = KEY_FUNCTION },
		{ "dso", .key = KEY_MODULE },
		{ "comm", .key = KEY_COMMAND },
		{ "tid", .key = KEY_THREAD },
	};
	const char *names[ARRAY_SIZE(words) + 1] = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		names[i] = words[i].name;
	unsigned index = 0;
	struct unspool_error *err = option_choose(word, names, &index);
	if (words[index].key == KEY_COUNT)
		report->sort = words[index].sort;
	else if (!report_has_key(&report->keys, words[index].key))
		report->keys.items[report->keys.count++] = words[index].key;
	return err;
}

struct unspool_error *report_set_sort(void *field, const char *text)
{
	struct report_options *report = field;
	struct report_keys *keys = &report->keys;
	report->sort = SORT_SELF;
	keys->count = 0;
	struct unspool_error *err = take_words(report, text, take_sort_word);
	// A function's row has its module anyway.
	if (!keys->count || (keys->count == 2 && report_has_key(keys, KEY_FUNCTION) &&
			     report_has_key(keys, KEY_MODULE)))
		*keys = (struct report_keys){ { KEY_FUNCTION }, 1 };
	return err;
}

static struct unspool_error *take_graph_word(struct report_options *report, const char *word)
{
	// From "graph" on they are perf's words for what the tree shows in any case.
	static const char *const names[] = { "caller",	 "callee",  "none",   "graph",
					     "function", "percent", "period", NULL };
	if (isdigit((unsigned char)*word) || *word == '.')
		return option_percent(&report->percent_limit, word);
	unsigned index = 0;
	struct unspool_error *err = option_choose(word, names, &index);
	if (index <= GRAPH_NONE - GRAPH_CALLER && report->graph != GRAPH_NONE)
		report->graph = GRAPH_CALLER + index;
	return err;
}

struct unspool_error *report_set_graph(void *field, const char *text)
{
	struct report_options *report = field;
	size_t numbers = 0;
	const char *list = text;
	for (struct word word; word_next(&list, ",", &word);)
		numbers += word.size && (isdigit((unsigned char)*word.text) || *word.text == '.');
	if (numbers > 1)
		return error_usage("'%s' has a second number; only the least share is supported",
				   text);
	report->graph = GRAPH_CALLER;
	return take_words(report, text, take_graph_word);
}
