#include "trace/etm/packet.h"

#define PADDING_LIMIT 15 // zeros that a recorder adds to round a buffer's size up
#define CONFIG_Q_ELEMENTS (3U << 13)
#define EXCEPTION_RESET 0x00
#define EXCEPTION_TRANSACTION_FAILED 0x18

/** Seven bits a byte, low bits first, while bit 7 is set. */
static uint32_t read_number(struct cursor *in)
{
	uint32_t value = 0;
	for (unsigned shift = 0; shift < 32; shift += 7) {
		uint8_t byte = cursor_u8(in);
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

static uint32_t read_little_endian(struct cursor *in, unsigned bytes)
{
	uint32_t value = 0;
	for (unsigned i = 0; i < bytes; i++)
		value |= (uint32_t)cursor_u8(in) << 8 * i;
	return value;
}

static uint64_t replace_low_bits(uint64_t old, uint64_t value, unsigned bits)
{
	return bits < 64 ? old >> bits << bits | value : value;
}

static void remember(struct etm_packets *packets, uint64_t address)
{
	packets->addresses[2] = packets->addresses[1];
	packets->addresses[1] = packets->addresses[0];
	packets->addresses[0] = address;
}

static void read_short_address(struct etm_packets *packets, bool is_thumb)
{
	unsigned bits = is_thumb ? 8 : 9;
	uint8_t first = cursor_u8(&packets->in);
	uint64_t value = (uint64_t)(first & 0x7f) << (bits - 7);
	if (first & 0x80) {
		value |= (uint64_t)cursor_u8(&packets->in) << bits;
		bits += 8;
	}
	remember(packets, replace_low_bits(packets->addresses[0], value, bits));
}

static void read_long_address(struct etm_packets *packets, unsigned bits, bool is_thumb)
{
	uint64_t raw = bits == 64 ? cursor_u64(&packets->in) : cursor_u32(&packets->in);
	uint64_t low = is_thumb ? (raw & 0x7f) << 1 | (raw & 0xff00)
				: (raw & 0x7f) << 2 | (raw & 0x7f00) << 1;
	uint64_t old = packets->context.is_64_bit ? packets->addresses[0] : 0;
	remember(packets, replace_low_bits(old, replace_low_bits(raw, low, 16), bits));
}

static void read_context(struct etm_packets *packets)
{
	struct etm_context *context = &packets->context;
	uint8_t info = cursor_u8(&packets->in);
	context->is_known = true;
	context->exception_level = info & 3;
	context->is_64_bit = info & 0x10;
	if (info & 0x40)
		context->vmid = read_little_endian(&packets->in, packets->unit->vmid_bytes);
	if (info & 0x80)
		context->context_id =
			read_little_endian(&packets->in, packets->unit->context_id_bytes);
}

/** False if the header is not that of a target address. */
static bool read_address(struct etm_packets *packets, uint8_t header)
{
	switch (header) {
	case 0x82 ... 0x83:
	case 0x85 ... 0x86:
		read_long_address(packets, header < 0x85 ? 32 : 64,
				  header == 0x83 || header == 0x86);
		read_context(packets);
		if (!packets->context.is_64_bit)
			packets->addresses[0] &= UINT32_MAX;
		return true;
	case 0x90 ... 0x92:
		remember(packets, packets->addresses[header & 3]);
		return true;
	case 0x95 ... 0x96:
		read_short_address(packets, header == 0x96);
		return true;
	case 0x9a ... 0x9b:
		read_long_address(packets, 32, header == 0x9b);
		return true;
	case 0x9d ... 0x9e:
		read_long_address(packets, 64, header == 0x9e);
		return true;
	default:
		return false;
	}
}

static enum etm_packet_kind read_source_address(struct etm_packets *packets, uint8_t header)
{
	static const uint8_t as_target[16] = { 0x90, 0x91, 0x92, 0,    0x95,
					       0x96, 0x9a, 0x9b, 0x9d, 0x9e };
	bool is_valid = packets->unit->protocol == PROTOCOL_ETE &&
			read_address(packets, as_target[header & 15]);
	return is_valid ? PACKET_SOURCE : PACKET_BAD;
}

static enum etm_packet_kind read_extension(struct cursor *in)
{
	size_t zeros = 1;
	for (; zeros < ETM_SYNC_SIZE + PADDING_LIMIT && cursor_left(in) && !*in->at; zeros++)
		in->at++;
	if (!cursor_left(in))
		return PACKET_IGNORED;
	uint8_t last = cursor_u8(in);
	if (zeros == 1 && (last == 0x03 || last == 0x05))
		return last == 0x03 ? PACKET_TRACE_OFF : PACKET_OVERFLOW;
	return zeros >= ETM_SYNC_SIZE - 1 && last == 0x80 ? PACKET_SYNC : PACKET_BAD;
}

static enum etm_packet_kind read_info(struct etm_packets *packets)
{
	enum {
		CYCLE_THRESHOLD_SECTION = 3,
		SECTION_COUNT = 5
	};
	uint32_t sections = read_number(&packets->in);
	packets->cycle_threshold = 0;
	for (unsigned i = 0; i < SECTION_COUNT; i++) {
		uint32_t value = sections >> i & 1 ? read_number(&packets->in) : 0;
		if (i == CYCLE_THRESHOLD_SECTION)
			packets->cycle_threshold = value;
	}
	memset(packets->addresses, 0, sizeof(packets->addresses));
	packets->ticks = 0;
	return sections >> SECTION_COUNT ? PACKET_BAD : PACKET_INFO;
}

static enum etm_packet_kind read_timestamp(struct etm_packets *packets, bool has_cycles)
{
	uint64_t value = 0;
	unsigned bits = 0;
	for (bool more = true; more && bits < 64;) {
		uint8_t byte = cursor_u8(&packets->in);
		bool is_ninth = bits == 56;
		value |= (uint64_t)(is_ninth ? byte : byte & 0x7f) << bits;
		bits += is_ninth ? 8 : 7;
		more = byte & 0x80;
	}
	if (packets->unit->has_timestamps)
		packets->ticks = replace_low_bits(packets->ticks, value, bits);
	if (has_cycles)
		read_number(&packets->in); // the next cycle count includes these
	return packets->unit->has_timestamps ? PACKET_TIMESTAMP : PACKET_IGNORED;
}

static enum etm_packet_kind read_cycles(struct etm_packets *packets, uint8_t header)
{
	bool commits = packets->unit->commits_with_cycles;
	uint32_t above_threshold = header & 3;
	if (header >= 0x10) {
		packets->committed += commits ? (header >> 2 & 3) + 1 : 0;
	} else if (header < 0x0e) {
		uint8_t byte = cursor_u8(&packets->in);
		above_threshold = byte & 15;
		if (commits)
			packets->committed +=
				(byte >> 4) + (header & 1 ? packets->unit->id8 - 15 : 1);
	} else {
		if (commits)
			packets->committed += read_number(&packets->in);
		if (header & 1)
			return PACKET_IGNORED; // the count is unknown
		above_threshold = read_number(&packets->in);
	}
	packets->cycles = packets->cycle_threshold + above_threshold;
	return packets->cycle_threshold || packets->unit->has_cycles ? PACKET_CYCLES : PACKET_BAD;
}

/** Reads the packets that give the address for the one before them. */
static bool read_following_address(struct etm_packets *packets)
{
	uint8_t header = cursor_u8(&packets->in);
	if (header == 0x80 || header == 0x81) {
		if (header == 0x81)
			read_context(packets);
		header = cursor_u8(&packets->in);
	}
	return read_address(packets, header);
}

static enum etm_packet_kind read_exception(struct etm_packets *packets)
{
	uint8_t info = cursor_u8(&packets->in);
	unsigned type = info >> 1 & 31;
	if (packets->unit->protocol == PROTOCOL_ETE &&
	    (type == EXCEPTION_RESET || type == EXCEPTION_TRANSACTION_FAILED)) {
		cursor_u8(&packets->in);
		remember(packets, 0);
		return type == EXCEPTION_RESET ? PACKET_TRACE_OFF : PACKET_FOREIGN;
	}
	if (info & 0x80)
		cursor_u8(&packets->in);
	packets->exception_is_at_target = (info & 0x41) == 0x40;
	if ((info & 0x41) != 0x01 && !packets->exception_is_at_target)
		return PACKET_BAD;

	return read_following_address(packets) ? PACKET_EXCEPTION : PACKET_BAD;
}

/** A count of instructions whose path is not given, and the address after them. */
static enum etm_packet_kind read_q(struct etm_packets *packets, uint8_t header)
{
	bool has_address = header < 0xac;
	if (!(packets->unit->config & CONFIG_Q_ELEMENTS) || header == 0xad || header == 0xae ||
	    (has_address && !read_address(packets, header - 0x10)))
		return PACKET_BAD;
	if (header != 0xaf)
		read_number(&packets->in);
	return has_address || read_following_address(packets) ? PACKET_FOREIGN : PACKET_BAD;
}

static enum etm_packet_kind read_resolution(struct etm_packets *packets, uint8_t header)
{
	static const uint8_t atom_counts[] = { 0, 1, 2, 1 };
	packets->mispredicts = header >= 0x2f;
	packets->atoms.count = header < 0x30   ? 0
			       : header < 0x38 ? atom_counts[header & 3]
					       : header & 1;
	uint32_t count = header < 0x30	 ? read_number(&packets->in)
			 : header < 0x38 ? header >= 0x34
					 : (header >> 1 & 3) + 2U;
	packets->cancelled = header == 0x2d ? 0 : count;
	packets->committed += header == 0x2d ? count : 0;
	return packets->unit->is_native ? PACKET_BAD : PACKET_RESOLUTION;
}

// Format 6 has 4 to 24 atoms. All are taken, unless bit 5 of the header says that the last is not.
#define FORMAT_6(header)                                                                           \
	[(header)-                                                                                 \
		ETM_FIRST_ATOM_HEADER] = { (1U << (((header)&31) + 4 - ((header) >> 5 & 1))) - 1,  \
					   ((header)&31) + 4 }
#define THREE_OF_FORMAT_6(header) FORMAT_6(header), FORMAT_6((header) + 1), FORMAT_6((header) + 2)
#define ALL_OF_FORMAT_6(header)                                                                    \
	THREE_OF_FORMAT_6(header), THREE_OF_FORMAT_6((header) + 3),                                \
		THREE_OF_FORMAT_6((header) + 6), THREE_OF_FORMAT_6((header) + 9),                  \
		THREE_OF_FORMAT_6((header) + 12), THREE_OF_FORMAT_6((header) + 15),                \
		THREE_OF_FORMAT_6((header) + 18)

// clang-format off
const struct etm_atoms etm_atoms_by_header[0x100 - ETM_FIRST_ATOM_HEADER] = {
	ALL_OF_FORMAT_6(0xc0),
	{ 0x00, 5 }, { 0x0a, 5 }, { 0x15, 5 },			// from 0xd5
	{ 0, 2 }, { 1, 2 }, { 2, 2 }, { 3, 2 },			// from 0xd8
	{ 0x0e, 4 }, { 0x00, 4 }, { 0x0a, 4 }, { 0x05, 4 },	// from 0xdc
	ALL_OF_FORMAT_6(0xe0),
	{ 0x1e, 5 }, { 0, 1 }, { 1, 1 },			// from 0xf5
	{ 0, 3 }, { 1, 3 }, { 2, 3 }, { 3, 3 }, { 4, 3 }, { 5, 3 }, { 6, 3 }, { 7, 3 },
};
// clang-format on

static enum etm_packet_kind read_packet(struct etm_packets *packets, uint8_t header)
{
	bool is_ete = packets->unit->protocol == PROTOCOL_ETE;
	switch (header) {
	case 0x00:
		return read_extension(&packets->in);
	case 0x01:
		return read_info(packets);
	case 0x02 ... 0x03:
		return read_timestamp(packets, header & 1);
	case 0x04:
		return PACKET_TRACE_ON;
	case 0x06:
		return read_exception(packets);
	case 0x07:	    // an exception return, which the code shows too
	case 0x70 ... 0x7f: // padding and events
	case 0x80:	    // the context has not changed
	case 0x88:	    // the place that the next timestamp refers to
		return PACKET_IGNORED;
	case 0x09: // a value that the program wrote
		cursor_take(&packets->in, 9);
		return is_ete ? PACKET_IGNORED : PACKET_BAD;
	case 0x0a ... 0x0b: // transactions
		return is_ete ? PACKET_FOREIGN : PACKET_BAD;
	case 0x0c ... 0x1f:
		return read_cycles(packets, header);
	case 0x2d ... 0x3f:
		return read_resolution(packets, header);
	case 0x81:
		read_context(packets);
		return PACKET_CONTEXT;
	case 0xa0 ... 0xaf:
		return read_q(packets, header);
	case 0xb0 ... 0xbf:
		return read_source_address(packets, header);
	case ETM_FIRST_ATOM_HEADER ... 0xff:
		packets->atoms = etm_atoms_of(header);
		return PACKET_ATOMS;
	default:
		return read_address(packets, header) ? PACKET_ADDRESS : PACKET_BAD;
	}
}

enum etm_packet_kind etm_packets_next(struct etm_packets *packets)
{
	enum etm_packet_kind kind = read_packet(packets, *packets->in.at++);
	return unlikely(packets->in.overrun) ? PACKET_CUT_SHORT : kind;
}
