#include "profile/function_name.h"

#include <ctype.h>

enum {
	LONGEST_TEMPLATE_ARGUMENTS = 16 // in bytes, with their brackets
};

static bool follows_operator(const char *name, const char *at)
{
	ptrdiff_t size = strlen("operator");
	return at - name >= size && !strncmp(at - size, "operator", size);
}

/** Any other bracket is an operator, or starts a Rust type that is the heart of the name. */
static bool opens_arguments(const char *name, const char *at)
{
	return *at == '<' && at > name && at[-1] != '<' && at[-1] != ':' &&
	       !follows_operator(name, at);
}

/** `at` is at the first of `pair`, such as "<>". NULL if that is never closed. */
static const char *find_closing_bracket(const char *at, const char *pair)
{
	for (size_t depth = 0; *at; at++) {
		depth += *at == pair[0];
		if (*at == pair[1] && !(*at == '>' && at[-1] == '-') && !--depth)
			return at;
	}
	return NULL;
}

void name_add_without_templates(struct buffer *out, const char *name, const char *ellipsis)
{
	const char *rest = name;
	for (const char *at = name; *at; at++) {
		if (!opens_arguments(name, at))
			continue;
		const char *end = find_closing_bracket(at, "<>");
		if (!end)
			break;
		if (end - at >= LONGEST_TEMPLATE_ARGUMENTS) {
			buffer_add(out, rest, at + 1 - rest);
			buffer_add_string(out, ellipsis);
			rest = end;
		}
		at = end;
	}
	buffer_add_string(out, rest);
}

/** The last byte of the bracketed text that starts here, or else `at`. NULL if it has no end. */
static const char *skip_brackets(const char *at)
{
	static const char *const pairs[] = { "<>", "()", "{}", "[]" };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (*at == pairs[i][0])
			return find_closing_bracket(at, pairs[i]);
	return at;
}

struct word name_qualified(const char *name)
{
	const char *start = name;
	for (const char *at = name; at && *at; at = at ? at + 1 : NULL) {
		if (follows_operator(name, at) && !isalnum((unsigned char)*at) && *at != '_')
			break;
		if (*at == ' ')
			start = at + 1;
		const char *opening = at;
		at = skip_brackets(at);
		// Go's (*T).method and C++'s (anonymous namespace)::f go on after their brackets.
		if (at && *opening == '(' && opening > start && at[1] != '.' && at[1] != ':')
			return (struct word){ start, opening - start };
	}
	// Without parameters there is no return type either: the space is part of the name.
	return (struct word){ name, strlen(name) };
}

/** The size of a suffix such as ".isra.0" or ".cold" that starts here, or 0. */
static size_t clone_suffix_size(const char *at)
{
	static const char *const kinds[] = { ".constprop", ".isra",	 ".part",  ".lto_priv",
					     ".llvm",	   ".__uniq",	 ".clone", ".specialized",
					     ".cold",	   ".localalias" };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!starts_with(at, kinds[i]))
			continue;
		size_t size = strlen(kinds[i]);
		if (at[size] == '.' && isdigit((unsigned char)at[size + 1]))
			return size + 1 + strspn(at + size + 1, "0123456789");
		// Without a number, Java's Object.clone is no clone of Object.
		return !strcmp(kinds[i], ".cold") || !strcmp(kinds[i], ".localalias") ? size : 0;
	}
	return 0;
}

static bool is_version(const char *at)
{
	at += at[1] == '@';
	return *at == '@' && (isupper((unsigned char)at[1]) || strpbrk(at, "0123456789")) &&
	       !strpbrk(at + 1, " :/()<>@");
}

static bool is_all_suffixes(const char *at)
{
	for (size_t size; (size = clone_suffix_size(at));)
		at += size;
	return !*at || (*at == '@' && is_version(at)) || starts_with(at, " [clone .");
}

struct word name_of_original(const char *name)
{
	const char *end = name + !!*name;
	while (*end && !(strchr(".@ ", *end) && is_all_suffixes(end)))
		end++;
	return (struct word){ name, end - name };
}

struct word name_without_outer_scope(struct word qualified)
{
	const char *end = qualified.text + qualified.size;
	for (const char *at = qualified.text; at && at < end && *at != ' ';
	     at = at ? at + 1 : NULL) {
		// A file's name follows a single colon, as in py::main:/bin/tool.py.
		if ((*at == ':' && at[1] != ':') || is_all_suffixes(at))
			break;
		if (*at == '.' || *at == '/' || starts_with(at, "::")) {
			at += *at == ':' ? 2 : 1;
			return (struct word){ at, MAX(end - at, 0) };
		}
		at = skip_brackets(at);
	}
	return (struct word){ end, 0 };
}
