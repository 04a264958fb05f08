// What `unspool calls` says of the chosen function. Each function takes a pass over the trace.
#include "cli/browse/cells.h"
#include "cli/browse/pager.h"
#include "cli/browse/task.h"
#include "cli/calls_command.h"

enum {
	LISTED_CALLS = 10
};

struct calls {
	uint32_t row; // that it is about
	struct task task;
	struct pager pager;

	// The task's.
	const char *function;
	struct range tid;
	bool has_tid;
	struct buffer text;
};

static void free_state(void *state)
{
	struct calls *calls = state;
	task_free(&calls->task);
	pager_free(&calls->pager);
	buffer_free(&calls->text);
	*calls = (struct calls){ 0 };
}

static struct unspool_error *time_calls(struct invocation *invocation, void *arg)
{
	struct calls *calls = arg;
	if (calls->has_tid)
		invocation->options.filter.tids = (range_list){ &calls->tid, 1, 1 };
	return calls_describe(invocation, calls->function, LISTED_CALLS, &calls->text);
}

static struct unspool_error *find_obstacle(const struct browser *browser)
{
	if (browser->selection.functions.event->counting != COUNTS_CALLS)
		return error_format("timing calls needs a trace, and this event is sampled");
	if (browser->invocation->inputs.count > 1)
		return error_format("calls are timed in one recording at a time");
	return task_check_inputs(browser);
}

static void start(struct browser *browser, struct calls *calls)
{
	const struct selection *selection = &browser->selection;
	free_state(calls);
	calls->row = browser->row;
	calls->function = selection_function(selection, browser->row)->name;
	const struct profile_root *thread = selection_thread(selection);
	calls->has_tid = thread && thread->tid >= 0;
	if (calls->has_tid)
		calls->tid = (struct range){ thread->tid, thread->tid };
	calls->task.err = find_obstacle(browser);
	if (!calls->task.err)
		task_start(&calls->task, browser->invocation, time_calls, calls);
}

static bool is_known(const struct browser *browser, const char *warning)
{
	vec_for_each(known, &browser->invocation->warnings.entries)
		if (!strcmp(known->bytes, warning))
			return true;
	return false;
}

static void draw(struct browser *browser, void *state, struct area area)
{
	struct calls *calls = state;
	struct pager *pager = &calls->pager;
	if (!browser->row)
		return buffer_add_string(&browser->detail, "No function is chosen");
	if (calls->row != browser->row)
		start(browser, calls);
	describe_function(browser, browser->row);
	if (task_show_progress(&calls->task, browser, area, "Timing its calls in the trace"))
		return;
	int width = browser->screen.width - 2;
	pager_clear(pager);
	if (calls->task.err)
		pager_add(pager, LOOK_WARNING, width, calls->task.err->message);
	vec_for_each(warning, &calls->task.invocation.warnings.entries)
		if (!is_known(browser, warning->bytes))
			pager_add(pager, LOOK_WARNING, width, warning->bytes);
	size_t first = pager->lines.count;
	if (!calls->task.err)
		pager_add(pager, LOOK_PLAIN, 0, buffer_string(&calls->text));
	// Each paragraph starts with its heading.
	for (size_t i = first; !pager->text.failed && i < pager->lines.count; i++)
		if (i == first || !*pager_text(pager, i - 1))
			pager->lines.items[i].look = LOOK_STRONG;
	pager_draw(browser, pager, area);
}

static bool press(struct browser *browser, void *state, int key)
{
	return pager_press(browser, &((struct calls *)state)->pager, key);
}

const struct view calls_view = {
	.name = "Slow calls",
	.keys = "arrows:scroll",
	.state_size = sizeof(struct calls),
	.free_state = free_state,
	.draw = draw,
	.press = press,
};
