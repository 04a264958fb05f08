// Counts what OpenCSD finds in a made CoreSight recording, and nothing else. Code is handed over
// in memory. The recording must be of one process on one CPU, in user mode.
// Usage: count_opencsd PERF.DATA SYMFS
#include <inttypes.h>
#include <limits.h>
#include <opencsd/c_api/opencsd_c_api.h>

#include "records.h"

#define ETE_MAGIC 0x5050505050505050

// A CPU's part of AUXTRACE_INFO.
struct unit_info {
	uint64_t magic, cpu, count, config, trace_id, id0, id1, id2, id8, authentication,
		architecture;
};

struct counts {
	uint64_t instructions, cycles, overflows, unreadable;
};

static ocsd_datapath_resp_t count(const void *context, const ocsd_trc_index_t index,
				  const uint8_t id, const ocsd_generic_trace_elem *element)
{
	struct counts *counts = (struct counts *)context;
	(void)index, (void)id;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		counts->instructions += element->num_instr_range;
	else if (element->elem_type == OCSD_GEN_TRC_ELEM_CYCLE_COUNT)
		counts->cycles += element->cycle_count;
	else if (element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC)
		counts->overflows += element->unsync_eot_info == UNSYNC_OVERFLOW;
	else if (element->elem_type == OCSD_GEN_TRC_ELEM_ADDR_NACC)
		counts->unreadable++;
	return OCSD_RESP_CONT;
}

#define REGISTERS(info)                                                                            \
	.reg_configr = (info)->config, .reg_traceidr = (info)->trace_id, .reg_idr0 = (info)->id0,  \
	.reg_idr1 = (info)->id1, .reg_idr2 = (info)->id2, .reg_idr8 = (info)->id8,                 \
	.core_prof = profile_CortexA

static dcd_tree_handle_t make_decoder(const struct unit_info *info, struct counts *counts)
{
	bool is_ete = info->magic == ETE_MAGIC;
	ocsd_etmv4_cfg etm = { REGISTERS(info), .arch_ver = ARCH_V8 };
	ocsd_ete_cfg ete = { REGISTERS(info), .arch_ver = ARCH_AA64,
			     .reg_devarch = info->architecture };
	dcd_tree_handle_t tree =
		ocsd_create_dcd_tree(is_ete ? OCSD_TRC_SRC_SINGLE : OCSD_TRC_SRC_FRAME_FORMATTED,
				     OCSD_DFRMTR_FRAME_MEM_ALIGN);
	uint8_t id;
	if (!tree ||
	    ocsd_dt_create_decoder(tree, is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
				   OCSD_CREATE_FLG_FULL_DECODER,
				   is_ete ? (void *)&ete : (void *)&etm, &id) ||
	    ocsd_dt_set_gen_elem_outfn(tree, count, counts))
		die("OpenCSD cannot make a decoder");
	return tree;
}

static void add_mapping(dcd_tree_handle_t tree, const char *symfs, const struct record *record)
{
	char path[2 * PATH_MAX];
	size_t size;
	snprintf(path, sizeof(path), "%s%s", symfs, record->mmap.path);
	const uint8_t *code = (const uint8_t *)map_file(path, &size) + record->mmap.offset;
	if (ocsd_dt_add_buffer_mem_acc(tree, record->mmap.address, OCSD_MEM_SPACE_ANY, code,
				       record->mmap.size))
		die("OpenCSD cannot add %s", path);
}

static void decode(dcd_tree_handle_t tree, const uint8_t *trace, uint32_t size)
{
	ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
	for (uint32_t at = 0, used; at < size; at += used)
		if (ocsd_dt_process_data(tree, OCSD_OP_DATA, at, size - at, trace + at, &used) !=
		    OCSD_RESP_CONT)
			die("OpenCSD stopped near byte %" PRIu32, at + used);
	ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		die("expected PERF.DATA SYMFS");
	struct counts counts = { 0 };
	dcd_tree_handle_t tree = NULL;
	struct records records = records_open(argv[1]);
	for (const struct record *record; (record = records_next(&records));) {
		if (record->type == RECORD_AUXTRACE_INFO)
			tree = make_decoder((const void *)&record->words[4], &counts);
		else if (record->type == RECORD_MMAP2)
			add_mapping(tree, argv[2], record);
		else if (record->type == RECORD_AUXTRACE)
			decode(tree, record_trace(record), record->trace.size);
	}
	printf("instructions %" PRIu64 "\ncycles %" PRIu64 "\noverflows %" PRIu64
	       "\nunreadable %" PRIu64 "\n",
	       counts.instructions, counts.cycles, counts.overflows, counts.unreadable);
	ocsd_destroy_dcd_tree(tree);
	return 0;
}
