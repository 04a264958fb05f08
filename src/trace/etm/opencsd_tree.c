#include "trace/etm/opencsd_tree.h"

#include "base/lock.h"
#include "trace/etm/sync.h"

#define ANY_TRACE_ID 0x10
#define BLOCK_SIZE (1U << 20)
#define TRANSACTIONS (0x0a >> 1) // the headers of a start and a commit

// OpenCSD keeps its trees in a list for the whole process, and does not lock it.
static pthread_mutex_t tree_list_mutex = PTHREAD_MUTEX_INITIALIZER;

static ocsd_datapath_resp_t pass_element(const void *context, const ocsd_trc_index_t index,
					 UNUSED const uint8_t id,
					 const ocsd_generic_trace_elem *element)
{
	struct opencsd_client *client = (struct opencsd_client *)context;
	client->element(client, index, element);
	return OCSD_RESP_CONT;
}

static uint32_t pass_read(const void *context, const ocsd_vaddr_t vaddr,
			  UNUSED const ocsd_mem_space_acc_t space, const uint32_t size,
			  uint8_t *code)
{
	struct opencsd_client *client = (struct opencsd_client *)context;
	return client->read ? client->read(client, vaddr, code, size) : 0;
}

static ocsd_err_t add_decoder(dcd_tree_handle_t tree, const struct etm_unit *unit)
{
#define BEFORE_ETM4                                                                                \
	.reg_idr = unit->id1, .reg_ctrl = unit->config, .reg_ccer = unit->id0,                     \
	.reg_trc_id = ANY_TRACE_ID, .arch_ver = ARCH_V7, .core_prof = profile_CortexA
#define SINCE_ETM4                                                                                 \
	.reg_idr0 = unit->id0, .reg_idr1 = unit->id1, .reg_idr2 = unit->id2,                       \
	.reg_idr8 = unit->id8, .reg_configr = unit->config, .reg_traceidr = ANY_TRACE_ID,          \
	.arch_ver = ARCH_AA64, .core_prof = profile_CortexA
	const struct {
		const char *name;
		const void *config;
	} decoders[] = {
		[PROTOCOL_ETM3] = { OCSD_BUILTIN_DCD_ETMV3, &(ocsd_etmv3_cfg){ BEFORE_ETM4 } },
		[PROTOCOL_PTM] = { OCSD_BUILTIN_DCD_PTM, &(ocsd_ptm_cfg){ BEFORE_ETM4 } },
		[PROTOCOL_ETM4] = { OCSD_BUILTIN_DCD_ETMV4I, &(ocsd_etmv4_cfg){ SINCE_ETM4 } },
		[PROTOCOL_ETE] = { OCSD_BUILTIN_DCD_ETE,
				   &(ocsd_ete_cfg){ SINCE_ETM4, .reg_devarch = unit->devarch } },
	};
	// Left to recover by itself, it goes on using the elements that it has just freed.
	int flags = OCSD_CREATE_FLG_FULL_DECODER | OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS;
	uint8_t id;
	return ocsd_dt_create_decoder(tree, decoders[unit->protocol].name, flags,
				      decoders[unit->protocol].config, &id);
}

static dcd_tree_handle_t create_tree(const struct etm_unit *unit, struct opencsd_client *client)
{
	LOCK_SCOPE(&tree_list_mutex);
	// Its error log is shared and unlocked too, so nothing may be logged.
	ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
	dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	if (tree &&
	    (add_decoder(tree, unit) || ocsd_dt_set_gen_elem_outfn(tree, pass_element, client) ||
	     ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, pass_read,
					  client)))
		ocsd_destroy_dcd_tree(take(tree));
	return tree;
}

/**
 * Where the sound packets from an A-sync on end. OpenCSD crashes on an exception whose address is
 * missing, or has been taken away by a misprediction, and on the misprediction of nothing.
 */
static const uint8_t *end_of_sound_packets(const struct etm_unit *unit, const uint8_t *from,
					   const uint8_t *end)
{
	struct etm_packets packets = { .in = { .at = from, .end = end }, .unit = unit };
	bool holds_address[UINT8_MAX + 1] = { 0 }; // for the latest elements that can be cancelled
	uint8_t top = 0;
	uint32_t depth = 0; // how many of them there are
	for (; cursor_left(&packets.in); from = packets.in.at) {
		enum etm_packet_kind kind = etm_packets_next(&packets);
		if (kind >= PACKET_CUT_SHORT)
			break;
		if (kind == PACKET_ATOMS || kind == PACKET_RESOLUTION) {
			for (unsigned i = 0; i < packets.atoms.count; i++)
				holds_address[++top] = false;
			depth += packets.atoms.count;
		} else if (etm_packet_is_execution(kind)) {
			holds_address[++top] = kind != PACKET_SOURCE && *from >> 1 != TRANSACTIONS;
			depth++;
		}
		depth = MIN(depth - MIN(depth, packets.committed), unit->id8);
		packets.committed = 0;
		if (kind == PACKET_RESOLUTION) {
			top -= packets.cancelled;
			depth -= MIN(depth, packets.cancelled);
			if (packets.mispredicts && (!depth || holds_address[top]))
				break;
		}
	}
	return from;
}

static void give_up(dcd_tree_handle_t tree, size_t offset, struct opencsd_client *client)
{
	client->element(client, offset,
			&(ocsd_generic_trace_elem){ .elem_type = OCSD_GEN_TRC_ELEM_NO_SYNC,
						    .unsync_eot_info = UNSYNC_BAD_PACKET });
	ocsd_dt_process_data(tree, OCSD_OP_RESET, offset, 0, NULL, NULL);
}

/** Returns how far it got, which is past the start. */
static size_t feed(dcd_tree_handle_t tree, const uint8_t *bytes, size_t at, size_t end,
		   bool *failed)
{
	do {
		uint32_t used = 0;
		*failed = OCSD_DATA_RESP_IS_FATAL(ocsd_dt_process_data(
			tree, OCSD_OP_DATA, at, MIN(end - at, BLOCK_SIZE), bytes + at, &used));
		at += MAX(used, 1);
	} while (at < end && !*failed);
	return at;
}

static bool run(const struct etm_unit *unit, const uint8_t *bytes, size_t size,
		struct opencsd_client *client)
{
	dcd_tree_handle_t tree = size <= UINT32_MAX ? create_tree(unit, client) : NULL;
	if (!tree)
		return false;
	for (size_t at = 0, end = 0; at < size;) {
		if (unit->protocol >= PROTOCOL_ETM4) {
			const uint8_t *sync = etm_find_alignment(bytes + at, bytes + size);
			if (!sync)
				break;
			at = sync - bytes;
			if (at >= end)
				end = end_of_sound_packets(unit, sync, bytes + size) - bytes;
		} else {
			end = size;
		}
		bool failed;
		at = feed(tree, bytes, at, end, &failed);
		if (failed || end < size)
			give_up(tree, at - failed, client);
	}
	ocsd_dt_process_data(tree, OCSD_OP_EOT, size, 0, NULL, NULL);

	LOCK_SCOPE(&tree_list_mutex);
	ocsd_destroy_dcd_tree(tree);
	return true;
}

// These are NULL unless the program runs under LeakSanitizer.
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

// OpenCSD 1.3 leaks a few bytes for each tree and each misprediction, which no caller can free.
bool opencsd_run(const struct etm_unit *unit, const uint8_t *bytes, size_t size,
		 struct opencsd_client *client)
{
	if (__lsan_disable)
		__lsan_disable();
	bool ran = run(unit, bytes, size, client);
	if (__lsan_enable)
		__lsan_enable();
	return ran;
}
