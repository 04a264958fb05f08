#include "cli/display.h"

#include <langinfo.h>
#include <locale.h>

#include "base/util.h"

static bool locale_name_says_utf8(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *name = getenv(variables[i]);
		if (name && *name)
			return strcasestr(name, ".UTF-8") || strcasestr(name, ".utf8");
	}
	return false;
}

bool display_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	if (!locale) // it is not installed, or memory ran out: glibc does not say which
		return locale_name_says_utf8();
	bool is_utf8 = !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");
	freelocale(locale);
	return is_utf8;
}

bool display_wants_styles(void)
{
	const char *terminal = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	return terminal && strcmp(terminal, "dumb") != 0 && !(no_colour && *no_colour);
}
