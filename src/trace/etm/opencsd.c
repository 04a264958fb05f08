#include "trace/etm/opencsd.h"

#include "base/cursor.h"
#include "trace/etm/opencsd_tree.h"

#define ETM3_EXCEPTION_CALL 10
#define ETM4_EXCEPTION_CALL 2
#define RANGE_SIZE_LIMIT (1U << 20) // no real code runs straight on for longer

struct stamp {
	size_t offset;
	uint64_t ticks;
};

struct stamp_list {
	struct opencsd_client client;
	VEC(struct stamp) stamps;
	bool failed;
};

struct follower {
	struct opencsd_client client;
	struct etm_path *path;
	struct stamp_list ahead;
	size_t first_offset, known, offset; // as etm_opencsd_decode() has them, and of the element
	int32_t tid;
	bool is_located;
	bool owes_commit; // a transaction ended at the target of the pending branch
	bool ends_in_svc; // the last range did, as far as its code shows
};

static void note_stamp(struct opencsd_client *client, size_t offset,
		       const ocsd_generic_trace_elem *element)
{
	struct stamp_list *list = container_of(client, struct stamp_list, client);
	if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP && element->timestamp)
		list->failed |=
			!vec_push(&list->stamps, (struct stamp){ offset, element->timestamp });
}

static struct stamp_list list_stamps(const struct etm_unit *unit, const uint8_t *bytes, size_t size)
{
	struct stamp_list list = { .client.element = note_stamp };
	if (unit->has_timestamps)
		opencsd_run(unit, bytes, size, &list.client);
	return list;
}

void etm_opencsd_ticks(const struct etm_unit *unit, const uint8_t *bytes, size_t size,
		       uint64_t *first, uint64_t *last)
{
	struct stamp_list list = list_stamps(unit, bytes, size);
	if (list.stamps.count) {
		*first = list.stamps.items[0].ticks;
		*last = vec_last(&list.stamps)->ticks;
	}
	vec_free(&list.stamps);
}

/** After a break, finds the thread, at the time of the next timestamp. */
static void locate(struct follower *follower, uint64_t vaddr)
{
	if (follower->is_located || follower->path->is_running)
		return;
	const struct stamp_list *ahead = &follower->ahead;
	size_t past =
		count_up_to(ahead->stamps.items, ahead->stamps.count, offset, follower->offset);
	if (past < ahead->stamps.count)
		etm_path_timestamp(follower->path, ahead->stamps.items[past].ticks);
	etm_path_enter(follower->path, follower->tid, vaddr);
	follower->is_located = true;
}

static size_t read_code(struct opencsd_client *client, uint64_t vaddr, uint8_t *code, size_t size)
{
	struct follower *follower = container_of(client, struct follower, client);
	struct tracer *tracer = follower->path->tracer;
	locate(follower, vaddr);
	const struct mapping *mapping = context_find(&tracer->context, vaddr);
	if (!mapping && tracer_block(tracer, vaddr)) // which looks ahead in time
		mapping = context_find(&tracer->context, vaddr);
	size_t available;
	const uint8_t *bytes =
		mapping ? image_code(mapping->image, mapping_offset(mapping, vaddr), &available)
			: NULL;
	if (!bytes)
		return 0;
	// OpenCSD asks for four bytes even where the last instruction of a segment has two.
	memset(code, 0, size);
	memcpy(code, bytes, MIN(size, available));
	if (mapping->is_kernel)
		machine_patch_text(tracer->machine, tracer->context.text_pokes, vaddr, code, size);
	return size <= 4 && available >= 2 ? size : MIN(size, available);
}

static uint64_t end_of_pending(const struct etm_path *path)
{
	return path->pending.from + path->pending.length;
}

static void stop(struct follower *follower)
{
	etm_path_stop(follower->path, end_of_pending(follower->path));
	follower->is_located = false;
}

static void fail(struct follower *follower, enum trace_fault fault, uint64_t vaddr)
{
	etm_path_fault(follower->path, fault, vaddr, follower->first_offset + follower->offset);
	follower->is_located = false;
}

static void arrive(struct follower *follower, uint64_t vaddr)
{
	struct etm_path *path = follower->path;
	if (path->has_pending && path->pending.kind == BRANCH_FALL_THROUGH &&
	    vaddr != end_of_pending(path))
		fail(follower, FAULT_MISMATCH, end_of_pending(path));
	locate(follower, vaddr);
	if (path->is_running)
		etm_path_enter(path, follower->tid, vaddr);
	etm_path_arrive(path, vaddr);
	if (follower->owes_commit) {
		follower->owes_commit = false;
		etm_path_leave(path, (struct branch){ .from = vaddr, .kind = BRANCH_TX_COMMIT },
			       NULL);
		etm_path_arrive(path, vaddr);
	}
}

/** The function at `vaddr`, and where it ends. */
static const struct function *function_at(struct tracer *tracer, uint64_t vaddr, uint64_t *end)
{
	const struct mapping *mapping = context_find(&tracer->context, vaddr);
	uint64_t offset = mapping ? mapping_offset(mapping, vaddr) : 0;
	const struct function *function = mapping ? image_function(mapping->image, offset) : NULL;
	*end = function ? vaddr + MIN(function->end - offset, UINT32_MAX) : UINT64_MAX;
	return function ? function->parent : NULL;
}

static struct branch exit_of(struct tracer *tracer, const ocsd_generic_trace_elem *range)
{
	struct branch branch = { .from = range->en_addr - range->last_instr_sz,
				 .length = range->last_instr_sz };
	bool is_indirect = range->last_i_type == OCSD_INSTR_BR_INDIRECT;
	if (!range->last_instr_exec || (!is_indirect && range->last_i_type != OCSD_INSTR_BR))
		return branch;
	switch (range->last_i_subtype) {
	case OCSD_S_INSTR_BR_LINK:
		branch.kind = BRANCH_CALL;
		break;
	case OCSD_S_INSTR_V8_RET:
	case OCSD_S_INSTR_V7_IMPLIED_RET:
		branch.kind = BRANCH_RETURN;
		break;
	case OCSD_S_INSTR_V8_ERET:
		branch.kind = BRANCH_INTERRUPT_RETURN;
		break;
	default:
		branch.kind =
			range->last_instr_cond && !is_indirect ? BRANCH_CONDITIONAL : BRANCH_JUMP;
	}
	branch.flags = is_indirect ? BRANCH_INDIRECT : 0;
	if (is_indirect && range->isa == ocsd_isa_aarch64) {
		struct block *block = tracer_block(tracer, range->st_addr);
		while (block && block_end(block) < range->en_addr)
			block = tracer_follow(tracer, block, false);
		branch.flags |=
			block ? block->exit_flags & (BRANCH_LOADS_SP | BRANCH_RESTORES_SP) : 0;
	}
	return branch;
}

static uint32_t word_at(struct follower *follower, uint64_t vaddr)
{
	uint8_t code[4] = { 0 };
	read_code(&follower->client, vaddr, code, sizeof(code));
	return load_u32(code, false);
}

static void follow_range(struct follower *follower, const ocsd_generic_trace_elem *range)
{
	struct etm_path *path = follower->path;
	struct tracer *tracer = path->tracer;
	uint64_t vaddr = range->st_addr, function_end;
	arrive(follower, vaddr);
	const struct function *function = function_at(tracer, vaddr, &function_end);
	// OpenCSD counts up to a source address without reading the code on the way.
	if (!function || range->en_addr - vaddr > RANGE_SIZE_LIMIT) {
		fail(follower, function ? FAULT_MISMATCH : FAULT_NO_CODE, vaddr);
		return;
	}
	for (uint32_t left = range->num_instr_range; left; left--) {
		path->instructions++;
		bool is_short = range->isa == ocsd_isa_thumb2 &&
				(word_at(follower, vaddr) & 0xffff) < 0xe800;
		struct branch step = { .from = vaddr, .length = is_short ? 2 : 4 };
		vaddr += step.length;
		// Samples find their address by counting four bytes an instruction from an event.
		bool breaks_stride =
			is_short && detail_wants_inner_jumps(&tracer->detail, function);
		if (left > 1 && (breaks_stride || vaddr >= function_end)) {
			etm_path_leave(path, step, breaks_stride ? NULL : function);
			etm_path_arrive(path, vaddr);
			function = function_at(tracer, vaddr, &function_end);
		}
	}
	struct branch branch = exit_of(tracer, range);
	bool breaks_stride =
		branch.length == 2 && detail_wants_inner_jumps(&tracer->detail, function);
	etm_path_leave(path, branch, breaks_stride ? NULL : function);
	follower->ends_in_svc = branch.kind == BRANCH_FALL_THROUGH &&
				(range->isa != ocsd_isa_aarch64 ||
				 (word_at(follower, branch.from) & 0xffe0001f) == 0xd4000001);
}

static void follow_exception(struct follower *follower, const ocsd_generic_trace_elem *exception)
{
	struct etm_path *path = follower->path;
	bool is_etm4 = path->range->unit->protocol >= PROTOCOL_ETM4;
	bool is_after_range = path->has_pending && path->pending.kind == BRANCH_FALL_THROUGH;
	if (is_after_range && follower->ends_in_svc &&
	    exception->exception_number == (is_etm4 ? ETM4_EXCEPTION_CALL : ETM3_EXCEPTION_CALL)) {
		struct branch call = path->pending;
		call.kind = BRANCH_SYSCALL;
		call.flags = BRANCH_INDIRECT;
		etm_path_leave(path, call, NULL);
	} else if (exception->excep_ret_addr || is_after_range) {
		uint64_t resume =
			exception->excep_ret_addr ? exception->en_addr : end_of_pending(path);
		if (path->is_in_gap)
			return;
		arrive(follower, resume);
		etm_path_leave(path, (struct branch){ .from = resume, .kind = BRANCH_INTERRUPT },
			       NULL);
	} else {
		stop(follower); // ETMv3 does not say where the branch before it went
	}
}

static void follow_context(struct follower *follower, const ocsd_pe_context *context)
{
	if (!context->ctxt_id_valid && !context->vmid_valid)
		return;
	int32_t tid =
		etm_path_thread(follower->path, context->el_valid ? context->exception_level : 1,
				context->context_id, context->vmid);
	if (tid != follower->tid)
		stop(follower);
	follower->tid = tid;
}

static void follow_transaction(struct follower *follower, trace_memtrans_t step)
{
	struct etm_path *path = follower->path;
	if (!path->has_pending || step == OCSD_MEM_TRANS_TRACE_INIT)
		return;
	uint64_t vaddr = end_of_pending(path);
	if (branch_is_real(&path->pending)) {
		follower->owes_commit = step == OCSD_MEM_TRANS_COMMIT;
		// The last branch's target is not known, and so neither is where it failed.
		if (step == OCSD_MEM_TRANS_FAIL)
			fail(follower, FAULT_UNSUPPORTED, path->pending.from);
		return;
	}
	etm_path_arrive(path, vaddr);
	uint8_t kind = step == OCSD_MEM_TRANS_START    ? BRANCH_TX_BEGIN
		       : step == OCSD_MEM_TRANS_COMMIT ? BRANCH_TX_COMMIT
						       : BRANCH_TX_ABORT;
	etm_path_leave(path, (struct branch){ .from = vaddr, .kind = kind }, NULL);
}

static void follow_break(struct follower *follower, unsync_info_t reason)
{
	if (reason == UNSYNC_OVERFLOW || reason == UNSYNC_BAD_PACKET)
		fail(follower, reason == UNSYNC_OVERFLOW ? FAULT_OVERFLOW : FAULT_BAD_PACKET,
		     follower->path->pending.from);
	else if (reason == UNSYNC_DISCARD)
		stop(follower);
}

static void follow_element(struct opencsd_client *client, size_t offset,
			   const ocsd_generic_trace_elem *element)
{
	struct follower *follower = container_of(client, struct follower, client);
	struct etm_path *path = follower->path;
	if (offset < follower->known)
		return;
	follower->offset = offset;
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
	case OCSD_GEN_TRC_ELEM_EO_TRACE:
		follow_break(follower, element->unsync_eot_info);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		if (element->trace_on_reason == TRACE_ON_OVERFLOW && !path->is_in_gap)
			follow_break(follower, UNSYNC_OVERFLOW);
		stop(follower);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		follow_context(follower, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		follow_range(follower, element);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
		fail(follower, FAULT_UNSUPPORTED, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		if (!path->is_in_gap)
			arrive(follower, element->st_addr);
		fail(follower, FAULT_NO_CODE, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		follow_exception(follower, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
		if (path->has_pending && path->pending.flags & BRANCH_INDIRECT) {
			path->pending.kind = BRANCH_INTERRUPT_RETURN;
			path->pending.function = NULL;
		}
		break;
	case OCSD_GEN_TRC_ELEM_TIMESTAMP:
		etm_path_timestamp(path, element->timestamp);
		return; // the next cycle count includes any that come with it
	case OCSD_GEN_TRC_ELEM_MEMTRANS:
		follow_transaction(follower, element->mem_trans);
		break;
	default:
		break;
	}
	if (element->has_cc)
		etm_path_cycles(path, element->cycle_count);
}

void etm_opencsd_decode(struct etm_path *path, const uint8_t *bytes, size_t size, size_t offset,
			size_t known)
{
	const struct etm_unit *unit = path->range->unit;
	struct follower follower = { .client = { follow_element, read_code },
				     .path = path,
				     .ahead = list_stamps(unit, bytes, size),
				     .first_offset = offset,
				     .known = known,
				     .tid = path->tid };
	if (!opencsd_run(unit, bytes, size, &follower.client))
		fail(&follower, FAULT_UNSUPPORTED, 0);
	path->tracer->flow->failed |= follower.ahead.failed;
	vec_free(&follower.ahead.stamps);
}
