// In qemu: reads the guest's registers, which the plugin interface can do only from qemu 9 on.
#ifndef MAKER_REGISTERS_H
#define MAKER_REGISTERS_H

#include "guest.h"

// `frame_pointer` is the one with which translated code called the plugin.
struct registers registers_read(const struct guest *guest, const uint64_t *frame_pointer);

#endif
