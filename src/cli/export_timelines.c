// The formats of `unspool export` that have a time axis.
#include "cli/export.h"
#include "output/timeline/firefox.h"
#include "output/timeline/perfetto.h"
#include "output/timeline/sqlite.h"

static struct unspool_error *open_both(struct invocation *invocation, unsigned output_flags,
				       struct session **session, struct output_file **file)
{
	if (shaping_changes_stacks(&invocation->shaping))
		return error_usage("the shaping options, such as --focus, are for the formats that "
				   "add stacks up");
	struct unspool_error *err = invocation_output(invocation, output_flags, file);
	return err ? err : invocation_open(invocation, invocation->inputs.items[0], session);
}

struct unspool_error *export_perfetto(struct invocation *invocation,
				      const struct export_settings *settings)
{
	struct session *session = NULL;
	struct output_file *file;
	struct unspool_error *err = open_both(invocation, OUTPUT_BINARY, &session, &file);
	return err ? err : perfetto_write(session, settings->min_duration_ns, file);
}

struct unspool_error *export_firefox(struct invocation *invocation,
				     const struct export_settings *settings)
{
	if (settings->min_duration_ns)
		return error_usage("--min-duration is for the formats perfetto and sqlite");
	struct session *session = NULL;
	struct output_file *file;
	struct unspool_error *err = open_both(invocation, 0, &session, &file);
	return err ? err : firefox_write(session, file);
}

struct unspool_error *export_sqlite(struct invocation *invocation,
				    const struct export_settings *settings)
{
	struct session *session = NULL;
	struct output_file *file;
	struct unspool_error *err =
		open_both(invocation, OUTPUT_BINARY | OUTPUT_SEEKABLE, &session, &file);
	return err ? err : sqlite_write(session, settings->min_duration_ns, file);
}
