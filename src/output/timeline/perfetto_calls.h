// Every call of a trace as a Perfetto slice, encoded by the workers.
#pragma once

#include "output/timeline/perfetto_file.h"
#include "session/session.h"

struct unspool_error *perfetto_add_calls(struct perfetto_file *file, struct session *session);
