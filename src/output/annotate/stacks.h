// The stacks of a run, as workers tallied them, and what they say about one function. No profile is
// made of them, which would look up the lines of all the other functions too.
#pragma once

#include "output/annotate/listing.h"
#include "profile/name_search.h"
#include "profile/tally.h"
#include "session/event_choice.h"
#include "session/request.h"

/** A zeroed one may be freed. */
struct tallied_stacks {
	struct session *session;
	struct tally *tallies;		  // one for each job
	struct straight_counts *straight; // likewise
	struct event_choice events;
};

struct unspool_error *stacks_tally(struct tallied_stacks *stacks, struct session *session,
				   struct places places);
void stacks_free(struct tallied_stacks *stacks);

// These three return false when out of memory.

/** Offers the name of every frame. */
bool stacks_offer_names(const struct tallied_stacks *stacks, struct name_search *search);

/** Adds the places that have the rule's name. */
bool stacks_list_places(const struct tallied_stacks *stacks, const struct listing_rule *rule,
			known_places *places);

/** Sets all weights of a listed annotation. */
bool stacks_weigh(const struct tallied_stacks *stacks, const struct listing_rule *rule,
		  struct annotation *annotation);
