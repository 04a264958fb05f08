// One pass serves the search for the name too: in a trace, every function that the name may mean
// is weighed and counted instruction by instruction, and the others as a whole.
#include "output/annotate/annotation.h"

#include "output/annotate/flow.h"
#include "output/annotate/stacks.h"

struct annotator {
	struct function_choice choice; // the functions that the question may mean
	struct session *session;
	struct annotation *annotation;
	struct name_search search;
	struct listing_rule rule; // its name is NULL until the search has ended
	struct tallied_stacks stacks;
	struct code_counts counts;
	known_places places;
};

static bool may_be_meant(const struct function_choice *choice, const struct function *function)
{
	const struct annotator *self = container_of(choice, struct annotator, choice);
	if (self->rule.naming & NAME_INLINED && image_has_source(function->image))
		return true;
	const char *name = function_name(function->parent, self->rule.naming & NAME_DEMANGLED);
	enum name_fit fit = name_search_fit(&self->search, name);
	notices_allocated(&self->session->notices, fit != FIT_FAILED);
	return fit > FIT_NONE;
}

static struct unspool_error *find_name(struct annotator *self)
{
	struct name_search *search = &self->search;
	if (!stacks_offer_names(&self->stacks, search))
		return error_no_memory();
	struct unspool_error *err = name_search_conclude(search, false);
	if (err && err->kind == ERROR_DATA && !session_inlines(self->session)) {
		struct unspool_error *hint =
			error_format("%s; if it was inlined, use --inline", err->message);
		error_free(err);
		return hint;
	}
	if (!err && search->found_count > 1)
		return error_usage("%s matches %zu functions, such as %s and %s; name one",
				   search->pattern, search->found_count, search->names.items[0],
				   search->names.items[1]);
	self->annotation->name = self->rule.name = search->found;
	return err;
}

/** In a trace, the instructions that ran say where instructions start. */
static bool add_counted_places(struct annotator *self)
{
	vec_for_each(image, &self->counts.images) {
		const struct function *function = NULL;
		bool is_meant = false;
		vec_for_each(counted, &image->instructions) {
			if (!function || counted->offset >= function->end) {
				function = image_function(image->image, counted->offset);
				if (!function)
					return false;
				is_meant =
					!strcmp(function_name(function->parent,
							      self->rule.naming & NAME_DEMANGLED),
						self->rule.name);
			}
			if (is_meant &&
			    !vec_push(&self->places,
				      (struct known_place){ function, counted->offset, true }))
				return false;
		}
	}
	return true;
}

/** Inlined copies count if --inline asks for them, or if there is no function of that name. */
static bool find_places(struct annotator *self)
{
	struct listing_rule real = { self->rule.name, self->rule.naming & ~NAME_INLINED };
	if (self->session->options.inlining != INLINE_ON &&
	    !stacks_list_places(&self->stacks, &real, &self->places))
		return false;
	if (self->places.count)
		self->rule = real;
	else if (!stacks_list_places(&self->stacks, &self->rule, &self->places))
		return false;
	return add_counted_places(self);
}

static struct unspool_error *annotate(struct annotator *self,
				      const struct annotation_question *question)
{
	struct session *session = self->session;
	struct annotation *annotation = self->annotation;
	struct places places = { &self->choice, .counts = &self->counts };
	struct unspool_error *err = name_search_start(&self->search, question->function, "function")
		?: stacks_tally(&self->stacks, session, places) ?: find_name(self);
	if (err)
		return err;
	if (!find_places(self))
		return error_no_memory();
	err = listing_make(annotation, &self->rule, &self->places, question->wants_text);
	if (err)
		return err;
	if (!stacks_weigh(&self->stacks, &self->rule, annotation))
		return error_no_memory();
	if (!request_stacks(session, &session->options.itrace).is_exact)
		return flow_estimate(annotation, session);
	return flow_take_counts(annotation, &self->counts) ? NULL : error_no_memory();
}

struct unspool_error *annotation_make(struct session *session,
				      const struct annotation_question *question,
				      struct annotation *annotation)
{
	*annotation = (struct annotation){ .naming = session_naming(session) };
	struct annotator self = { .choice = { .decide = may_be_meant },
				  .session = session,
				  .annotation = annotation,
				  .rule = { .naming = annotation->naming } };
	struct unspool_error *err = annotate(&self, question);
	name_search_free(&self.search);
	stacks_free(&self.stacks);
	code_counts_free(&self.counts);
	vec_free(&self.places);
	return err;
}

void annotation_free(struct annotation *annotation)
{
	vec_free(&annotation->lines);
	vec_free(&annotation->instructions);
	vec_free(&annotation->edges);
	vec_free(&annotation->loops);
	arena_free(&annotation->arena);
}
