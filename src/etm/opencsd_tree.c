#include "etm/opencsd_tree.h"

#include "base/lock.h"

#define ANY_TRACE_ID 0x10
#define BLOCK_SIZE (1U << 20)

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
	uint8_t id;
	return ocsd_dt_create_decoder(tree, decoders[unit->protocol].name,
				      OCSD_CREATE_FLG_FULL_DECODER, decoders[unit->protocol].config,
				      &id);
}

// These are NULL unless the program runs under LeakSanitizer.
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));

/** OpenCSD 1.3 never frees the 32 bytes in which it wraps the callback, and gives no way to. */
static ocsd_err_t set_output(dcd_tree_handle_t tree, struct opencsd_client *client)
{
	if (__lsan_disable)
		__lsan_disable();
	ocsd_err_t status = ocsd_dt_set_gen_elem_outfn(tree, pass_element, client);
	if (__lsan_enable)
		__lsan_enable();
	return status;
}

static dcd_tree_handle_t create_tree(const struct etm_unit *unit, struct opencsd_client *client)
{
	LOCK_SCOPE(&tree_list_mutex);
	// Its error log is shared and unlocked too, so nothing may be logged.
	ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
	dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
	if (tree && (add_decoder(tree, unit) || set_output(tree, client) ||
		     ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
						  pass_read, client)))
		ocsd_destroy_dcd_tree(take(tree));
	return tree;
}

bool opencsd_run(const struct etm_unit *unit, const uint8_t *bytes, size_t size,
		 struct opencsd_client *client)
{
	dcd_tree_handle_t tree = size <= UINT32_MAX ? create_tree(unit, client) : NULL;
	if (!tree)
		return false;
	for (size_t at = 0; at < size;) {
		uint32_t used = 0;
		ocsd_datapath_resp_t response = ocsd_dt_process_data(
			tree, OCSD_OP_DATA, at, MIN(size - at, BLOCK_SIZE), bytes + at, &used);
		at += MAX(used, 1);
		if (OCSD_DATA_RESP_IS_FATAL(response)) {
			client->element(
				client, at - 1,
				&(ocsd_generic_trace_elem){ .elem_type = OCSD_GEN_TRC_ELEM_NO_SYNC,
							    .unsync_eot_info = UNSYNC_BAD_PACKET });
			ocsd_dt_process_data(tree, OCSD_OP_RESET, at, 0, NULL, NULL);
		}
	}
	ocsd_dt_process_data(tree, OCSD_OP_EOT, size, 0, NULL, NULL);

	LOCK_SCOPE(&tree_list_mutex);
	ocsd_destroy_dcd_tree(tree);
	return true;
}
