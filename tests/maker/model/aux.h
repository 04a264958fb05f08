// A trace buffer, written to the file "auxNUMBER", with or without CoreSight's formatter.
#ifndef MAKER_AUX_H
#define MAKER_AUX_H

#include <stdint.h>
#include <stdio.h>

#define FRAME_SIZE 16

struct aux {
	FILE *file;
	unsigned number, users;
	uint64_t size, published;
	uint8_t frame[FRAME_SIZE];
	unsigned frame_used;
	int source; // of the frame's next byte; -1 if it must be stated
};

void aux_open(struct aux *aux, unsigned number);
void aux_put_formatted(struct aux *aux, int source, uint8_t byte);
void aux_end_frame(struct aux *aux);

// Appends up to 8 bytes, least significant first.
static inline void aux_put(struct aux *aux, uint64_t bytes, unsigned count)
{
	aux->size += count;
	for (; count; count--, bytes >>= 8)
		putc_unlocked((uint8_t)bytes, aux->file);
}

static inline void aux_pad(struct aux *aux, unsigned multiple, uint8_t byte)
{
	while (aux->size % multiple)
		aux_put(aux, byte, 1);
}

#endif
