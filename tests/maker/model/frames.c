#include "frames.h"

#include "support.h"

#define MAX_DEPTH 100000

static size_t bucket_of(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - FRAME_BUCKET_BITS);
}

static bool same_call(const struct frame *a, const struct frame *b)
{
	return a->parent == b->parent && a->return_to == b->return_to &&
	       a->entry_sp == b->entry_sp && a->caller == b->caller && a->kind == b->kind;
}

static struct frame *add(struct frames *frames, const struct frame *call, struct frame **bucket)
{
	struct frame *frame = zeroed(1, sizeof(*frame));
	struct frame **by_return = &frames->by_return[bucket_of(call->return_to)];
	*frame = (struct frame){ .parent = call->parent,
				 .return_to = call->return_to,
				 .entry_sp = call->entry_sp,
				 .caller = call->caller,
				 .kind = call->kind,
				 .node = TREE_ROOT,
				 .next_in_bucket = *bucket,
				 .next_by_return = *by_return,
				 .older = frames->newest };
	if (call->parent) {
		frame->depth = call->parent->depth + 1;
		frame->node = tree_child(frames->tree, call->parent->node, call->caller);
	}
	if (frame->depth > MAX_DEPTH)
		die("a stack is over %d frames deep, in %s", MAX_DEPTH,
		    frames->tree->names[call->caller]);
	return frames->newest = *bucket = *by_return = frame;
}

struct frame *frames_enter(struct frames *frames, const struct frame *call)
{
	uint64_t key = (uintptr_t)call->parent * 31 + call->return_to;
	struct frame **bucket = &frames->buckets[bucket_of(key ^ (uint64_t)call->entry_sp << 24)];
	struct frame *frame = *bucket;
	while (frame && !same_call(frame, call))
		frame = frame->next_in_bucket;
	if (!frame)
		frame = add(frames, call, bucket);
	frame->last_entered = ++frames->entries;
	frame->handler = NULL;
	return frame;
}

struct frame *frames_returning_to(const struct frames *frames, uint64_t ip)
{
	return frames->by_return[bucket_of(ip)];
}
