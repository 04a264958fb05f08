#include "trace/pt/scan.h"

#include "trace/pt/scan_vector.h"

// For a stride, one more packet, the entries after the last, and loads of whole words.
#define ROOM (PT_SCAN_STRIDE + 64)

static bool make_room(struct pt_segment *segment)
{
	segment->bits.count = segment->writer.count / 8;
	if (!vec_reserve(&segment->bits, ROOM) || !vec_reserve(&segment->tips, ROOM) ||
	    !vec_reserve(&segment->ticks, ROOM))
		return false;
	segment->writer.bytes = segment->bits.items;
	return true;
}

/** False if the packet is a special one. */
static bool take_packet(struct pt_segment *segment, const struct pt_packet *packet,
			struct pt_clock *clock)
{
	if (packet->kind == PT_TNT) {
		pt_write_bits(&segment->writer, packet->payload, packet->count);
	} else if (packet->kind == PT_TIP && packet->count) {
		segment->tips.items[segment->tips.count++] =
			(struct pt_tip){ packet->payload, .bits_before = segment->writer.count };
	} else if (pt_is_timing(packet->kind) && packet->kind != PT_CBR) {
		pt_clock_apply(clock, packet);
		struct pt_tick *first = segment->ticks.items;
		struct pt_tick tick = { segment->writer.count + segment->tips.count, clock->tsc,
					packet->kind == PT_CYC ? packet->payload : 0 };
		segment->ticks.count =
			pt_add_tick(first, first + segment->ticks.count, tick) - first;
	} else {
		return packet->kind == PT_IGNORED;
	}
	return true;
}

bool pt_scan_segment(struct pt_segment *segment, struct pt_reader *reader, struct pt_clock *clock,
		     struct pt_tick pending)
{
	segment->writer.count = segment->tips.count = segment->ticks.count = 0;
	if ((pending.tsc || pending.cycles) && !vec_push(&segment->ticks, pending))
		return false;
	do {
		if (!make_room(segment))
			return false;
		pt_scan_vectors(segment, reader, clock);
		segment->last = pt_read_packet(reader);
	} while (take_packet(segment, &segment->last, clock));
	segment->bit_count = segment->writer.count;
	// Loads of whole words reach past the last bit.
	memset(segment->bits.items + (segment->bit_count + 7) / 8, 0, 2 * sizeof(uint64_t));
	segment->tips.items[segment->tips.count] = (struct pt_tip){ .bits_before = UINT32_MAX };
	segment->ticks.items[segment->ticks.count] = (struct pt_tick){ .position = UINT32_MAX };
	return true;
}
