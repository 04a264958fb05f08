#include "perfdata/attr.h"

// The size of each field, in order. All later ones have 8 bytes.
static const uint8_t field_sizes[] = {
	4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4
};

enum {
	FLAGS_OFFSET = offsetof(struct perf_event_attr, read_format) + 8
};

static void reverse_bytes(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		uint8_t byte = bytes[i];
		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = byte;
	}
}

// Bit fields keep their byte in the other order, but fill it from the other end.
static void reverse_bits_of_each(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		uint8_t reversed = 0;
		for (unsigned bit = 0; bit < 8; bit++)
			reversed |= (bytes[i] >> bit & 1) << (7 - bit);
		bytes[i] = reversed;
	}
}

// The one field of two bits has them in the other order too.
static void reverse_precision(struct perf_event_attr *attr)
{
	attr->precise_ip = attr->precise_ip >> 1 | (attr->precise_ip & 1) << 1;
}

static void swap_fields(struct perf_event_attr *attr)
{
	uint8_t *bytes = (uint8_t *)attr;
	for (size_t field = 0, offset = 0; offset < sizeof(*attr); field++) {
		size_t size = field < ARRAY_SIZE(field_sizes) ? field_sizes[field] : 8;
		(offset == FLAGS_OFFSET ? reverse_bits_of_each : reverse_bytes)(bytes + offset,
										size);
		offset += size;
	}
}

static bool is_foreign(bool big_endian)
{
	return big_endian != (htobe16(1) == 1);
}

void attr_to_host(struct perf_event_attr *attr, bool big_endian)
{
	if (is_foreign(big_endian)) {
		swap_fields(attr);
		reverse_precision(attr);
	}
}

void attr_to_file(struct perf_event_attr *attr, bool big_endian)
{
	if (is_foreign(big_endian)) {
		reverse_precision(attr);
		swap_fields(attr);
	}
}

void attr_modifiers(const struct perf_event_attr *attr, char text[static 7])
{
	bool by_mode = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	bool by_guest = attr->exclude_host || attr->exclude_guest;
	const bool counts[] = { by_mode && !attr->exclude_kernel, by_mode && !attr->exclude_user,
				by_mode && !attr->exclude_hv, by_guest && !attr->exclude_host,
				by_guest && !attr->exclude_guest };
	size_t size = 1;
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		if (counts[i])
			text[size++] = "kuhHG"[i];
	}
	text[size] = '\0';
	text[0] = size > 1 ? ':' : '\0';
}
