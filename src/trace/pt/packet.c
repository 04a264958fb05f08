#include "trace/pt/packet.h"

#include "base/cursor.h"

static uint64_t load_bytes(const uint8_t *at, unsigned count)
{
	return count ? load_u64(at, false) & UINT64_MAX >> (64 - 8 * count) : 0;
}

static unsigned as(struct pt_packet *packet, enum pt_packet_kind kind, unsigned header_size,
		   unsigned payload_size)
{
	packet->kind = kind;
	packet->payload = load_bytes(packet->at + header_size, payload_size);
	return header_size + payload_size;
}

/** The highest set bit is a stop bit, and the oldest branch comes just below it. */
static void set_tnt(struct pt_packet *packet, uint64_t bits)
{
	packet->kind = bits ? PT_TNT : PT_BAD;
	packet->count = 63 - __builtin_clzll(bits | 1);
	packet->payload = bits & ~(1ULL << packet->count);
}

static unsigned read_ip(struct pt_reader *reader, struct pt_packet *packet,
			enum pt_packet_kind kind)
{
	static const int8_t sizes[8] = { 0, 2, 4, 6, 6, -1, 8, -1 };
	unsigned compression = packet->at[0] >> 5;
	if (sizes[compression] < 0)
		return 0;
	unsigned size = as(packet, kind, 1, sizes[compression]);
	packet->count = size - 1;
	if (compression == 3)
		packet->payload = (int64_t)(packet->payload << 16) >> 16;
	else if (compression && compression != 6)
		packet->payload |= reader->last_ip & UINT64_MAX << 8 * sizes[compression];
	if (compression)
		reader->last_ip = packet->payload;
	return size;
}

static unsigned read_cyc(struct pt_packet *packet)
{
	const uint8_t *at = packet->at;
	packet->payload = at[0] >> 3;
	unsigned size = 1;
	for (bool more = at[0] & 4; more; more = at[size++] & 1) {
		if (size == 9)
			return 0;
		packet->payload |= (uint64_t)(at[size] >> 1) << (7 * size - 2);
	}
	packet->kind = PT_CYC;
	return size;
}

static unsigned read_extended(struct pt_reader *reader, struct pt_packet *packet)
{
	const uint8_t *at = packet->at;
	switch (at[1]) {
	case 0xa3:
		set_tnt(packet, load_bytes(at + 2, 6));
		return 8;
	case 0x43: // PIP
		return as(packet, PT_IGNORED, 2, 6);
	case 0xc8: // VMCS
		return as(packet, PT_IGNORED, 2, 5);
	case 0xc3: // MNT
		return at[2] == 0x88 ? as(packet, PT_IGNORED, 3, 8) : 0;
	case 0x53: // EVD
		return as(packet, PT_IGNORED, 3, 8);
	case 0x82:
		if (pt_find_psb(at, at + PT_PSB_SIZE) != at)
			return 0;
		reader->last_ip = reader->item_size = 0;
		return as(packet, PT_PSB, PT_PSB_SIZE, 0);
	case 0x23:
		return as(packet, PT_PSBEND, 2, 0);
	case 0xf3:
		reader->item_size = 0;
		return as(packet, PT_OVF, 2, 0);
	case 0x83:
		return as(packet, PT_TRACE_STOP, 2, 0);
	case 0x03:
		return as(packet, PT_CBR, 2, 1) + 1;
	case 0x73:
		packet->count = load_bytes(at + 5, 2) & 0x1ff;
		return as(packet, PT_TMA, 2, 2) + 3;
	case 0x12:
	case 0x32:
	case 0x92:
	case 0xb2:
		packet->has_fup = at[1] & 0x80;
		return as(packet, PT_PTW, 2, at[1] & 0x20 ? 8 : 4);
	case 0x62:
	case 0xe2:
		packet->has_fup = at[1] & 0x80;
		return as(packet, PT_EXSTOP, 2, 0);
	case 0xc2:
		return as(packet, PT_MWAIT, 2, 8);
	case 0x22:
		return as(packet, PT_PWRE, 2, 2);
	case 0xa2:
		return as(packet, PT_PWRX, 2, 5);
	case 0x63: // BBP
		reader->item_size = at[2] & 0x80 ? 4 : 8;
		return as(packet, PT_IGNORED, 2, 1);
	case 0x33:
	case 0xb3:
		reader->item_size = 0;
		packet->has_fup = at[1] & 0x80;
		return as(packet, PT_BEP, 2, 0);
	case 0x13:
		packet->kind = PT_CFE;
		packet->has_fup = at[2] & 0x80;
		packet->payload = (at[2] & 0x1f) | at[3] << 8;
		return 4;
	default:
		return 0;
	}
}

static unsigned read_any(struct pt_reader *reader, struct pt_packet *packet)
{
	const uint8_t *at = packet->at;
	if (at[0] == 0)
		return as(packet, PT_IGNORED, 1, 0);
	if (at[0] == 2)
		return read_extended(reader, packet);
	if (reader->item_size && (at[0] & 7) == 4) // inside a block, these TNT headers are BIPs
		return as(packet, PT_IGNORED, 1, reader->item_size);
	if (!(at[0] & 1)) {
		set_tnt(packet, at[0] >> 1);
		return 1;
	}
	if (at[0] & 2)
		return read_cyc(packet);
	switch (at[0] & 0x1f) {
	case 0x0d:
		return read_ip(reader, packet, PT_TIP);
	case 0x11:
		return read_ip(reader, packet, PT_TIP_PGE);
	case 0x01:
		return read_ip(reader, packet, PT_TIP_PGD);
	case 0x1d:
		return read_ip(reader, packet, PT_FUP);
	default:
		break;
	}
	switch (at[0]) {
	case 0x19:
		return as(packet, PT_TSC, 1, 7);
	case 0x59:
		return as(packet, PT_MTC, 1, 1);
	case 0x99:
		return at[1] >> 5 > 1 ? 0
				      : as(packet, at[1] >> 5 ? PT_MODE_TSX : PT_MODE_EXEC, 1, 1);
	case 0xd9: // TRIG, which a count of instructions may follow
		return as(packet, PT_IGNORED, 1, at[1] & 0x40 ? 4 : 2);
	default:
		return 0;
	}
}

struct pt_packet pt_read_packet(struct pt_reader *reader)
{
	struct pt_packet packet = { .kind = PT_END, .at = reader->at };
	if (reader->at >= reader->end)
		return packet;
	packet.kind = PT_BAD;
	unsigned size = read_any(reader, &packet);
	if (size > (size_t)(reader->end - reader->at))
		packet.kind = PT_END;
	if (packet.kind != PT_BAD)
		reader->at = MIN(reader->at + size, reader->end);
	return packet;
}

const uint8_t *pt_find_psb(const uint8_t *at, const uint8_t *end)
{
	static const char psb[] =
		"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";
	// Wherever a PSB lies, it holds one of these words whole.
	const ptrdiff_t stride = PT_PSB_SIZE - sizeof(uint32_t);
	for (ptrdiff_t word = 0, last = end - at - sizeof(uint32_t); word <= last; word += stride) {
		uint32_t value = load_u32(at + word, false);
		if (likely(value != 0x82028202 && value != 0x02820282))
			continue;
		const uint8_t *from = at + word - MIN(word, stride);
		const uint8_t *found =
			memmem(from, MIN(end - from, stride + PT_PSB_SIZE), psb, PT_PSB_SIZE);
		if (!found)
			continue;
		// The payload before a PSB may end like one, so it is the last of the pattern.
		while (end - found >= PT_PSB_SIZE + 2 && !memcmp(found + PT_PSB_SIZE, psb, 2))
			found += 2;
		return found;
	}
	return end;
}
