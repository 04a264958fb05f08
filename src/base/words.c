#include "base/words.h"

#include <ctype.h>
#include <string.h>

static struct word trim(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (start < end && isspace((unsigned char)end[-1]))
		end--;
	return (struct word){ start, end - start };
}

struct word word_of(const char *text)
{
	return trim(text, text + strlen(text));
}

bool word_next(const char **list, const char *separators, struct word *word)
{
	if (!*list)
		return false;
	const char *end = *list + strcspn(*list, separators);
	*word = trim(*list, end);
	*list = *end ? end + 1 : NULL;
	return true;
}

bool word_is(struct word word, const char *text)
{
	return strncasecmp(word.text, text, word.size) == 0 && !text[word.size];
}

bool word_number(struct word word, uint64_t *number)
{
	*number = 0;
	for (int i = 0; i < word.size; i++) {
		unsigned digit = word.text[i] - '0';
		if (digit > 9 || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, digit, number))
			return false;
	}
	return word.size > 0;
}

bool word_split(struct word word, char separator, struct word *before, struct word *after)
{
	const char *at = memchr(word.text, separator, word.size);
	if (!at)
		return false;
	*before = trim(word.text, at);
	*after = trim(at + 1, word.text + word.size);
	return true;
}

int word_time_unit(struct word word)
{
	if (word_is(word, "us") || word_is(word, "µs") || word_is(word, "μs"))
		return 3;
	return word_is(word, "ns") ? 0 : word_is(word, "ms") ? 6 : word_is(word, "s") ? 9 : -1;
}
