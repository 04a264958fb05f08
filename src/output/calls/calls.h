// The answers of `unspool calls`, for people and for scripts. docs/scripting.md has the layout.
#pragma once

#include "latency/function_calls.h"
#include "latency/ranking.h"
#include "machine/waits.h"
#include "output/data.h"

struct calls_page {
	const char *title;	   // names the recording
	unsigned naming;	   // enum naming
	const struct waits *waits; // NULL if the recording has no switches
	size_t most_rows;
	struct buffer *out;
};

void calls_add_text(const struct calls_page *page, const struct function_calls *calls);
void calls_add_ranking_text(const struct calls_page *page, const struct latency_ranking *ranking);

void calls_add_data(const struct calls_page *page, const struct function_calls *calls,
		    enum data_format format);
void calls_add_ranking_data(const struct calls_page *page, const struct latency_ranking *ranking,
			    enum data_format format);
