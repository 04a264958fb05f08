#include "registers.h"

#include <string.h>

#include "qemu.h"
#include "support.h"

QEMU_EXPORT int qemu_plugin_version;

// qemu 9 refuses version 1, and earlier ones know no other. It looks once the plugin is loaded.
__attribute__((constructor)) static void choose_version(void)
{
	qemu_plugin_version = qemu_plugin_read_register ? 2 : 1;
}

static void *find_register(const char *name)
{
	struct glib_array *list = qemu_plugin_get_registers();
	for (size_t i = 0; i < list->count; i++) {
		const struct qemu_register *listed =
			(const void *)(list->data + i * g_array_get_element_size(list));
		if (!strcmp(listed->name, name))
			return listed->handle;
	}
	die("qemu knows no register %s", name);
}

static uint64_t read_register(void *handle, struct glib_array *buffer)
{
	uint64_t value;
	buffer->count = 0;
	qemu_plugin_read_register(handle, buffer);
	if (buffer->count != sizeof(value))
		die("cannot read a register");
	memcpy(&value, buffer->data, sizeof(value));
	return value;
}

struct registers registers_read(const struct guest *guest, const uint64_t *frame_pointer)
{
	static __thread struct glib_array *buffer;
	static __thread void *sp, *lr;
	// On an x86-64 host, translated code keeps the guest's CPU state in the frame pointer.
	if (!qemu_plugin_read_register)
		return (struct registers){ frame_pointer[guest->sp_index],
					   frame_pointer[guest->lr_index] };
	if (!buffer) {
		buffer = g_byte_array_new();
		sp = find_register(guest->sp_name);
		lr = guest->lr_name ? find_register(guest->lr_name) : NULL;
	}
	return (struct registers){ read_register(sp, buffer),
				   guest->lr_name ? read_register(lr, buffer) : 0 };
}
