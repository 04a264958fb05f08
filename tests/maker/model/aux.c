#include "aux.h"

#include <string.h>

#include "support.h"

#define FLAGS (FRAME_SIZE - 1)
#define SOURCE_PERIOD 256 // the formatter restates the source this often

void aux_open(struct aux *aux, unsigned number)
{
	char name[16];
	snprintf(name, sizeof(name), "aux%u", number);
	*aux = (struct aux){ .file = open_file(name, "w"), .number = number, .source = -1 };
}

static void write_frame(struct aux *aux)
{
	for (unsigned i = 0; i < FRAME_SIZE; i++)
		aux_put(aux, aux->frame[i], 1);
	memset(aux->frame, 0, FRAME_SIZE);
	aux->frame_used = 0;
	if (aux->size % SOURCE_PERIOD == 0)
		aux->source = -1;
}

// An even byte holds either a source (bit 0 set) or data, whose bit 0 moves to the last byte.
// For a source, that bit of the last byte delays the change until after the next byte.
static void change_source(struct aux *aux, int source)
{
	unsigned even = aux->frame_used & ~1U, flag = 1 << even / 2;
	if (aux->frame_used != even) {
		aux->frame[even + 1] = aux->frame[even] | !!(aux->frame[FLAGS] & flag);
		aux->frame[FLAGS] |= flag;
	}
	aux->frame[even] = source << 1 | 1;
	aux->source = source;
	if (++aux->frame_used == FLAGS)
		write_frame(aux);
}

void aux_put_formatted(struct aux *aux, int source, uint8_t byte)
{
	while (source != aux->source)
		change_source(aux, source);
	if (aux->frame_used % 2 == 0) {
		aux->frame[FLAGS] |= (byte & 1) << aux->frame_used / 2;
		byte &= 0xfe;
	}
	aux->frame[aux->frame_used] = byte;
	if (++aux->frame_used == FLAGS)
		write_frame(aux);
}

void aux_end_frame(struct aux *aux)
{
	if (aux->frame_used)
		change_source(aux, 0);
	if (aux->frame_used)
		write_frame(aux); // the rest is zeros from the null source
	aux->source = -1;
}
