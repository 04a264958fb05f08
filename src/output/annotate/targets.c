#include "output/annotate/targets.h"

#include "symbolize/site.h"

static int by_name(const void *left, const void *right)
{
	const struct branch_target *a = left, *b = right;
	return strcmp(a->name, b->name)
		       ?: strcmp(a->image ? image_path(a->image) : "",
				 b->image ? image_path(b->image) : "");
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct branch_target *a = left, *b = right;
	return COMPARE(b->times, a->times) ?: by_name(a, b);
}

bool targets_list(const struct annotation *annotation, uint32_t instruction,
		  branch_targets *targets)
{
	targets->count = 0;
	if (!annotation->instructions.items[instruction].is_indirect)
		return true;
	const struct annotated_edge *edges = annotation->edges.items;
	for (size_t i = count_up_to(edges, annotation->edges.count, from, instruction);
	     i-- && edges[i].from == instruction;) {
		struct site site;
		if (!site_look_up(edges[i].image, edges[i].offset,
				  annotation->naming & ~NAME_INLINED, &site) ||
		    !vec_push(targets,
			      (struct branch_target){ site.name, site.image, edges[i].times }))
			return false;
	}
	vec_sort(targets, by_name);
	size_t count = 0;
	vec_for_each(target, targets) {
		if (count && !by_name(target, &targets->items[count - 1]))
			targets->items[count - 1].times += target->times;
		else
			targets->items[count++] = *target;
	}
	targets->count = count;
	vec_sort(targets, most_frequent_first);
	return true;
}
