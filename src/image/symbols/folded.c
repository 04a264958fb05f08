#include "image/symbols/folded.h"

#include <ctype.h>

#include "image/symbols/demangle.h"

/** The C library and the kernel give their aliases reserved names, weak bindings or versions. */
static bool is_alias(const struct symbol *symbol)
{
	const char *name = symbol->name;
	return symbol->is_label || symbol->is_indirect || symbol->rank == RANK_STUB ||
	       (!may_be_mangled(name) && (*name == '_' || symbol->rank == RANK_WEAK)) ||
	       strchr(name, '@');
}

/** A C++ constructor or destructor has several symbols, which differ in a digit: C1 and C2. */
static bool is_same_function(const char *a, const char *b)
{
	size_t common = 0;
	while (a[common] && a[common] == b[common])
		common++;
	if (!a[common] || !b[common])
		return symbol_has_name(a, b) || symbol_has_name(b, a);
	return starts_with(a, "_Z") && common && (a[common - 1] == 'C' || a[common - 1] == 'D') &&
	       isdigit((unsigned char)a[common]) && !strcmp(a + common + 1, b + common + 1);
}

bool symbols_are_folded(const struct symbol *symbols, size_t count)
{
	bool differ = false;
	for (size_t i = 1; i < count && !differ; i++)
		differ = !is_same_function(symbols[0].name, symbols[i].name);
	for (size_t i = 0; i < count && differ; i++)
		if (is_alias(&symbols[i]))
			return false;
	return differ;
}

bool symbol_has_name(const char *symbol, const char *name)
{
	size_t length = strlen(name);
	return !strncmp(symbol, name, length) && (!symbol[length] || symbol[length] == '.');
}
