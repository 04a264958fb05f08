#include "trace/etm/strides.h"

#include <assert.h>
#include <limits.h>

// A stride ends once it has this many atoms. Longer ones repeat too seldom to be worth remembering.
#define ENOUGH_ATOMS 16
#define LONGEST_PACKET 9
#define TIMESTAMP_HEADER 0x02
#define SHORT_ADDRESS_HEADER 0x95
#define CONTINUATION_BITS 0x8080808080808080U

/** How an address packet changes the latest addresses. */
struct address_form {
	uint64_t mask; // of the bits that it gives
	uint8_t size;  // 0 if this is not a plain A64 address
	uint8_t base;  // which of the latest addresses gives the other bits
};

/** By the low half of the header, and by bit 7 of the byte after it. */
static const struct address_form address_forms[16][2] = {
	[0x0] = { { 0, 1, 0 }, { 0, 1, 0 } },
	[0x1] = { { 0, 1, 1 }, { 0, 1, 1 } },
	[0x2] = { { 0, 1, 2 }, { 0, 1, 2 } },
	[0x5] = { { 0x1ff, 2, 0 }, { 0x1ffff, 3, 0 } },
	[0xa] = { { UINT32_MAX, 5, 0 }, { UINT32_MAX, 5, 0 } },
	[0xd] = { { UINT64_MAX, 9, 0 }, { UINT64_MAX, 9, 0 } },
};

/** Returns the packet's size, or 0 if it is not a plain A64 address. */
static ALWAYS_INLINE unsigned read_address(const uint8_t *at, uint64_t addresses[3])
{
	uint64_t raw = load_u64(at + 1, false);
	const struct address_form *form = &address_forms[*at & 15][raw >> 7 & 1];
	if (unlikely(*at >> 4 != 9 || !form->size))
		return 0;
	// The second byte of a short address has eight bits, and that of a long one seven.
	uint64_t high = *at == SHORT_ADDRESS_HEADER ? (raw & 0xff00) << 1
						    : (raw & 0x7f00) << 1 | raw >> 16 << 16;
	uint64_t vaddr =
		(addresses[form->base] & ~form->mask) | (((raw & 0x7f) << 2 | high) & form->mask);
	addresses[2] = addresses[1];
	addresses[1] = addresses[0];
	addresses[0] = vaddr;
	return form->size;
}

/** Returns the packet's size, or 0 if it changes more than the 28 low bits. */
static ALWAYS_INLINE unsigned read_timestamp(const uint8_t *at, uint64_t *ticks)
{
	if (likely(at[1] < 0x80)) {
		*ticks = (*ticks & ~(uint64_t)0x7f) | at[1];
		return 2;
	}
	uint32_t raw = load_u32(at + 1, false), ends = ~raw & (uint32_t)CONTINUATION_BITS;
	if (!ends)
		return 0;
	unsigned bytes = __builtin_ctz(ends) / 8 + 1;
	uint64_t mask = ((uint64_t)1 << 7 * bytes) - 1;
	uint64_t value = (raw & 0x7f) | (raw >> 1 & 0x7f << 7) | (raw >> 2 & 0x7f << 14) |
			 (raw >> 3 & 0x7f << 21);
	*ticks = (*ticks & ~mask) | (value & mask);
	return 1 + bytes;
}

/** The stride that is being read. */
struct reader {
	struct etm_stride *stride;
	uint64_t atoms, ticks;
	unsigned atom_count;
};

static ALWAYS_INLINE void start_stride(struct reader *reader, struct etm_stride *stride)
{
	reader->stride = stride;
	reader->atoms = reader->atom_count = 0;
	stride->vaddr = 0;
	stride->has_vaddr = stride->has_timestamp = false;
}

static ALWAYS_INLINE void end_stride(struct reader *reader)
{
	reader->stride->atoms = reader->atoms | (uint64_t)1 << reader->atom_count;
	reader->stride->ticks = reader->ticks;
}

static ALWAYS_INLINE void next_stride(struct reader *reader, uint32_t offset)
{
	end_stride(reader);
	start_stride(reader, reader->stride + 1);
	reader->stride->offset = offset;
}

static ALWAYS_INLINE size_t read_strides(struct etm_packets *packets, const uint8_t *limit,
					 bool times_exactly, struct etm_stride *strides)
{
	const uint8_t *start = packets->in.at, *at = start;
	uint64_t addresses[3];
	memcpy(addresses, packets->addresses, sizeof(addresses));
	unsigned timestamp_header = packets->unit->has_timestamps ? TIMESTAMP_HEADER : UINT_MAX;
	struct reader reader = { .ticks = packets->ticks };
	start_stride(&reader, strides);
	strides->offset = 0;
	do {
		unsigned size = 1;
		if (*at >= ETM_FIRST_ATOM_HEADER) {
			if (reader.atom_count >= ENOUGH_ATOMS)
				next_stride(&reader, at - start);
			struct etm_atoms atoms = etm_atoms_of(*at);
			reader.atoms |= (uint64_t)atoms.taken << reader.atom_count;
			reader.atom_count += atoms.count;
		} else if (*at == timestamp_header) {
			uint64_t ticks = reader.ticks;
			if (unlikely(!(size = read_timestamp(at, &ticks))))
				break;
			if (times_exactly && (reader.atom_count || reader.stride->has_timestamp))
				next_stride(&reader, 0);
			if (times_exactly)
				reader.stride->offset = at + size - start;
			reader.ticks = ticks;
			reader.stride->has_timestamp = true;
		} else {
			if (unlikely(!(size = read_address(at, addresses))))
				break;
			if (!times_exactly || reader.atom_count)
				next_stride(&reader, 0);
			reader.stride->offset = at + size - start;
			reader.stride->vaddr = addresses[0];
			reader.stride->has_vaddr = true;
		}
		at += size;
	} while (at + LONGEST_PACKET < limit && reader.stride < strides + ETM_STRIDES_AT_ONCE - 1);
	end_stride(&reader);
	memcpy(packets->addresses, addresses, sizeof(addresses));
	packets->ticks = reader.ticks;
	packets->in.at = at;
	return reader.stride + 1 - strides;
}

size_t etm_read_strides(struct etm_packets *packets, const uint8_t *limit, bool times_exactly,
			struct etm_stride *strides)
{
	assert(*packets->in.at >= ETM_FIRST_ATOM_HEADER && packets->context.is_64_bit);
	return times_exactly ? read_strides(packets, limit, true, strides)
			     : read_strides(packets, limit, false, strides);
}
