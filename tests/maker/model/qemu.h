// The part of qemu's plugin interface that is used. Debian ships no header for it.
#ifndef MAKER_QEMU_H
#define MAKER_QEMU_H

#include <stddef.h>
#include <stdint.h>

#define QEMU_EXPORT __attribute__((visibility("default")))

struct qemu_tb;
struct qemu_insn;

struct qemu_info {
	const char *target_name;
};

typedef void qemu_syscall_callback(uint64_t id, unsigned vcpu, int64_t number, uint64_t a0,
				   uint64_t a1, uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5,
				   uint64_t a6, uint64_t a7);
typedef void qemu_return_callback(uint64_t id, unsigned vcpu, int64_t number, int64_t result);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct qemu_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_tb *tb, void (*)(unsigned, void *), int flags,
					  void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, qemu_syscall_callback *);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, qemu_return_callback *);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const struct qemu_tb *tb);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_tb *tb);
struct qemu_insn *qemu_plugin_tb_get_insn(const struct qemu_tb *tb, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_insn *insn);
uint64_t qemu_plugin_start_code(void);

// Only from qemu 9 on. GLib's functions come with qemu.
#define QEMU_READS_REGISTERS 1
#define QEMU_9 __attribute__((weak))

struct glib_array {
	char *data;
	unsigned count;
};

struct qemu_register {
	void *handle;
	const char *name;
};

QEMU_9 struct glib_array *qemu_plugin_get_registers(void);
QEMU_9 int qemu_plugin_read_register(void *handle, struct glib_array *bytes);
struct glib_array *g_byte_array_new(void);
unsigned g_array_get_element_size(struct glib_array *array);

#endif
