#include "base/notices.h"

#include "base/text.h"

void notices_add(struct notices *notices, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
	LOCK_SCOPE(&notices->mutex);
	notices_allocated(notices, text && intern_string(&notices->texts, text));
}

struct unspool_error *notices_check(const struct notices *notices, struct unspool_error *err)
{
	if (!notices->is_out_of_memory)
		return err;
	error_free(err);
	return error_no_memory();
}

void notices_free(struct notices *notices)
{
	intern_free(&notices->texts);
}
