#include "etm_packets.h"

#include <string.h>

#define MAX_ATOMS 24
#define MORE 0x80

static void hand_over(struct etm_writer *writer)
{
	for (unsigned i = 0; i < writer->queued; i++)
		if (writer->source == ETM_UNFORMATTED)
			aux_put(writer->aux, writer->queue[i], 1);
		else
			aux_put_formatted(writer->aux, writer->source, writer->queue[i]);
	writer->queued = 0;
}

static void put(struct etm_writer *writer, uint8_t byte)
{
	writer->queue[writer->queued++] = byte;
	writer->since_sync++;
	if (writer->queued == ETM_BURST)
		hand_over(writer);
}

// Chooses the packet that covers the most of the oldest atoms, and returns how many.
static unsigned choose_atom_packet(uint64_t atoms, unsigned waiting, uint8_t *header)
{
	static const struct {
		uint8_t count, pattern, header;
	} formats_5_and_4[] = {
		{ 5, 0x1e, 0xf5 }, { 5, 0x00, 0xd5 }, { 5, 0x0a, 0xd6 }, { 5, 0x15, 0xd7 },
		{ 4, 0x0e, 0xdc }, { 4, 0x00, 0xdd }, { 4, 0x0a, 0xde }, { 4, 0x05, 0xdf },
	};
	static const uint8_t formats_1_to_3[] = { 0, 0xf6, 0xd8, 0xf8 };
	unsigned run = __builtin_ctzll(~atoms), count;

	if (run >= 3 && waiting >= 4) { // format 6: 3 to 23 taken, then one of either kind
		count = run < waiting ? run + 1 : run;
		*header = 0xc0 | (count - 4) | (count > run ? 0x20 : 0);
		return count;
	}
	for (size_t i = 0; i < sizeof(formats_5_and_4) / sizeof(*formats_5_and_4); i++) {
		count = formats_5_and_4[i].count;
		*header = formats_5_and_4[i].header;
		if (waiting >= count && (atoms & ((1U << count) - 1)) == formats_5_and_4[i].pattern)
			return count;
	}
	count = waiting < 3 ? waiting : 3;
	*header = formats_1_to_3[count] | (atoms & ((1U << count) - 1));
	return count;
}

static void put_atom_packet(struct etm_writer *writer)
{
	uint8_t header;
	unsigned count = choose_atom_packet(writer->atoms, writer->atom_count, &header);
	put(writer, header);
	writer->atoms >>= count;
	writer->atom_count -= count;
}

static void flush_atoms(struct etm_writer *writer)
{
	while (writer->atom_count)
		put_atom_packet(writer);
}

void etm_put_atom(struct etm_writer *writer, bool taken)
{
	writer->atoms |= (uint64_t)taken << writer->atom_count++;
	if (writer->atom_count == MAX_ATOMS)
		put_atom_packet(writer);
}

void etm_put_byte(struct etm_writer *writer, uint8_t byte)
{
	flush_atoms(writer);
	put(writer, byte);
}

static void remember(struct etm_writer *writer, uint64_t address)
{
	writer->addresses[2] = writer->addresses[1];
	writer->addresses[1] = writer->addresses[0];
	writer->addresses[0] = address;
}

// The 64-bit form of each long address has the header three above its 32-bit form's.
static void put_long_address(struct etm_writer *writer, uint8_t header, uint64_t address)
{
	unsigned bits = (address ^ writer->addresses[0]) >> 32 ? 64 : 32;
	etm_put_byte(writer, bits == 64 ? header + 3 : header);
	put(writer, address >> 2 & 0x7f);
	put(writer, address >> 9 & 0x7f);
	for (unsigned shift = 16; shift < bits; shift += 8)
		put(writer, address >> shift);
}

void etm_put_address(struct etm_writer *writer, uint64_t address)
{
	uint64_t changed = address ^ writer->addresses[0];
	unsigned match = 0;
	while (match < 3 && writer->addresses[match] != address)
		match++;
	if (match < 3) {
		etm_put_byte(writer, 0x90 | match);
	} else if (changed >> 17) {
		put_long_address(writer, 0x9a, address);
	} else {
		etm_put_byte(writer, 0x95);
		put(writer, (address >> 2 & 0x7f) | (changed >> 9 ? MORE : 0));
		if (changed >> 9)
			put(writer, address >> 9);
	}
	remember(writer, address);
}

void etm_put_context(struct etm_writer *writer, uint64_t address, bool in_kernel,
		     uint32_t context_id)
{
	put_long_address(writer, 0x82, address);
	remember(writer, address);
	put(writer, in_kernel | 0x30 | (context_id ? 0x80 : 0)); // AArch64, non-secure
	for (unsigned shift = 0; context_id && shift < 32; shift += 8)
		put(writer, context_id >> shift);
}

// Only the low bits that changed are sent, seven at a time.
void etm_put_timestamp(struct etm_writer *writer, uint64_t time)
{
	uint64_t changed = writer->has_timestamp ? time ^ writer->last_timestamp : UINT64_MAX;
	unsigned shift = 0;
	etm_put_byte(writer, 0x02);
	for (; shift < 56 && changed >> (shift + 7); shift += 7)
		put(writer, time >> shift | MORE);
	put(writer, shift == 56 ? time >> 56 : time >> shift & 0x7f);
	writer->last_timestamp = time;
	writer->has_timestamp = true;
}

static void put_continued(struct etm_writer *writer, uint64_t value)
{
	for (; value >= MORE; value >>= 7)
		put(writer, value | MORE);
	put(writer, value);
}

// The unit does not speculate, so these packets carry no commits.
void etm_put_cycle_count(struct etm_writer *writer, uint64_t cycles)
{
	uint64_t extra = cycles - ETM_CYCLE_THRESHOLD;
	if (extra < 4) {
		etm_put_byte(writer, 0x10 | extra);
	} else if (extra < 16) {
		etm_put_byte(writer, 0x0c);
		put(writer, extra);
	} else {
		etm_put_byte(writer, 0x0e);
		put_continued(writer, extra);
	}
}

void etm_put_sync(struct etm_writer *writer, bool cycle_counts)
{
	flush_atoms(writer);
	writer->since_sync = 0;
	for (unsigned i = 0; i < 11; i++)
		put(writer, 0x00);
	put(writer, 0x80);
	put(writer, 0x01);			 // Trace Info,
	put(writer, cycle_counts ? 0x09 : 0x01); // with an INFO section and perhaps a threshold
	put(writer, cycle_counts);
	if (cycle_counts)
		put_continued(writer, ETM_CYCLE_THRESHOLD);
	memset(writer->addresses, 0, sizeof(writer->addresses));
	writer->has_timestamp = false;
}

void etm_put_overflow(struct etm_writer *writer)
{
	etm_put_byte(writer, 0x00);
	put(writer, 0x05);
}

void etm_drain(struct etm_writer *writer)
{
	flush_atoms(writer);
	hand_over(writer);
}
