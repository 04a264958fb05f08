#include "trace/etm/sync.h"

#define TIMESTAMP_REACH 1024 // in bytes

const uint8_t *etm_find_alignment(const uint8_t *from, const uint8_t *end)
{
	static const uint8_t zeros[ETM_SYNC_SIZE - 1];
	while (end - from >= ETM_SYNC_SIZE) {
		const uint8_t *last =
			memchr(from + sizeof(zeros), 0x80, end - from - sizeof(zeros));
		if (!last)
			break;
		if (!memcmp(last - sizeof(zeros), zeros, sizeof(zeros)))
			return last - sizeof(zeros);
		from = last + 1;
	}
	return NULL;
}

static bool read_preamble(struct etm_sync *sync)
{
	struct etm_packets *packets = &sync->packets;
	bool has_info = false, has_address = false;
	while (cursor_left(&packets->in)) {
		struct etm_packets before = *packets;
		enum etm_packet_kind kind = etm_packets_next(packets);
		if (etm_packet_is_execution(kind)) {
			if (has_info && has_address && before.context.is_known) {
				*packets = before;
				return true;
			}
			has_address = false;
			sync->has_break = true;
		} else if (kind == PACKET_ADDRESS) {
			has_address = true;
		} else if (kind == PACKET_TIMESTAMP) {
			sync->has_fresh_ticks = true;
		} else if (kind == PACKET_INFO) {
			has_info = true;
			has_address = false;
		} else if (kind >= PACKET_TRACE_ON && kind <= PACKET_OVERFLOW) {
			has_info &= kind != PACKET_OVERFLOW;
			has_address = sync->has_fresh_ticks = false;
			sync->has_break |= sync->restarts || kind != PACKET_TRACE_ON;
			sync->restarts = true;
		} else if (kind == PACKET_SYNC || kind >= PACKET_CUT_SHORT) {
			break;
		}
	}
	return false;
}

bool etm_sync_find(const struct etm_unit *unit, const uint8_t *from, const uint8_t *end,
		   struct etm_sync *sync)
{
	for (; (from = etm_find_alignment(from, end)); from += ETM_SYNC_SIZE) {
		*sync = (struct etm_sync){
			.start = from,
			.packets = { .in = { .at = from + ETM_SYNC_SIZE, .end = end },
				     .unit = unit },
		};
		if (read_preamble(sync))
			return true;
	}
	return false;
}

bool etm_next_ticks(struct etm_packets packets, uint64_t *ticks)
{
	if (!packets.unit->has_timestamps)
		return false;
	packets.in.end = packets.in.at + MIN(cursor_left(&packets.in), TIMESTAMP_REACH);
	while (cursor_left(&packets.in)) {
		enum etm_packet_kind kind = etm_packets_next(&packets);
		if (kind == PACKET_TIMESTAMP) {
			*ticks = packets.ticks;
			return true;
		}
		if (kind == PACKET_SYNC || kind == PACKET_OVERFLOW || kind >= PACKET_CUT_SHORT)
			break;
	}
	return false;
}

bool etm_sync_ticks(const struct etm_sync *sync, uint64_t *ticks)
{
	*ticks = sync->packets.ticks;
	return sync->has_fresh_ticks || etm_next_ticks(sync->packets, ticks) || *ticks;
}

struct etm_tail etm_sync_tail(const struct etm_sync *sync, const uint8_t *end)
{
	struct etm_packets packets = sync->packets;
	struct etm_tail tail = { packets.ticks, false };
	packets.in.end = MAX(packets.in.at, end);
	while (cursor_left(&packets.in)) {
		enum etm_packet_kind kind = etm_packets_next(&packets);
		if (kind >= PACKET_CUT_SHORT || kind == PACKET_SYNC ||
		    packets.context.context_id != sync->packets.context.context_id ||
		    packets.context.vmid != sync->packets.context.vmid)
			break;
		if (kind == PACKET_TIMESTAMP)
			tail.last_ticks = packets.ticks;
		else if (etm_packet_is_execution(kind))
			tail.is_in_kernel =
				kind == PACKET_EXCEPTION || packets.context.exception_level;
	}
	return tail;
}

enum trace_fault etm_fault_before_sync(const struct etm_unit *unit, const uint8_t *from,
				       const uint8_t *end)
{
	struct etm_packets packets = { .in = { .at = from, .end = end }, .unit = unit };
	enum trace_fault fault = 0;
	while (cursor_left(&packets.in)) {
		if (cursor_left(&packets.in) > 1 && !packets.in.at[0] && !packets.in.at[1]) {
			// A buffer that was not filled holds zeros, however many.
			while (cursor_left(&packets.in) && !*packets.in.at)
				packets.in.at++;
			packets.in.at += cursor_left(&packets.in) && *packets.in.at == 0x80;
			continue;
		}
		enum etm_packet_kind kind = etm_packets_next(&packets);
		if (etm_packet_is_execution(kind) || kind == PACKET_BAD)
			return FAULT_LOST_DATA;
		if (kind == PACKET_OVERFLOW)
			fault = FAULT_OVERFLOW;
	}
	return fault;
}
