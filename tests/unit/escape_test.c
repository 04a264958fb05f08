#include "output/escape.h"

#include <locale.h>

#include "unit.h"

typedef void escaper(struct buffer *out, const char *text);

static void assert_escapes(escaper *escape, const char *text, const char *expected)
{
	CLEANUP(buffer_free) struct buffer out = { 0 };
	escape(&out, text);
	assert_string_equal(buffer_string(&out), expected);
}

static void text_keeps_all_that_is_harmless(UNUSED void **state)
{
	const char *harmless = "operator<<(a b) \\ \"é\" 漢 😀";
	assert_escapes(escape_text, harmless, harmless);
	assert_escapes(escape_text, "a\n\033[2J\x7f", "a\\x0a\\x1b[2J\\x7f");
	assert_escapes(escape_text, "\xc2\x9b\xe2\x80\xa8", "\\xc2\\x9b\\xe2\\x80\\xa8");
}

static void malformed_sequences_are_escaped_by_the_byte(UNUSED void **state)
{
	assert_escapes(escape_text, "\xc0\xaf", "\\xc0\\xaf");			 // overlong
	assert_escapes(escape_text, "\xed\xa0\x80", "\\xed\\xa0\\x80");		 // a surrogate
	assert_escapes(escape_text, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); // too high
	assert_escapes(escape_text, "é\xe6\xbc", "é\\xe6\\xbc");		 // cut short
}

static void json_cannot_close_its_script_element(UNUSED void **state)
{
	assert_escapes(escape_json, "</script>\"\\\n\xff",
		       "\"\\u003c/script>\\\"\\\\\\u000a\xef\xbf\xbd\"");
}

static void any_bytes_become_valid_utf8(UNUSED void **state)
{
	static escaper *const escapers[] = { escape_text, escape_json, escape_utf8 };
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	uint64_t seed = 1;
	for (size_t round = 0; round < 20000; round++) {
		char text[9] = "";
		for (size_t i = 0; i + 1 < sizeof(text); i++)
			text[i] = (char)random_below(&seed, 256);
		CLEANUP(buffer_free) struct buffer out = { 0 };
		escapers[round % ARRAY_SIZE(escapers)](&out, text);
		assert_int_not_equal(mbstowcs(NULL, buffer_string(&out), 0), (size_t)-1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_keeps_all_that_is_harmless),
		cmocka_unit_test(malformed_sequences_are_escaped_by_the_byte),
		cmocka_unit_test(json_cannot_close_its_script_element),
		cmocka_unit_test(any_bytes_become_valid_utf8),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
