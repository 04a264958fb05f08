// The kernel, its modules and the vDSO.
#include <elf.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "image_fixture.h"

#define LINKED UINT64_C(0xffffffff81000000)
#define SLIDE UINT64_C(0x1e00000)
#define MODULE UINT64_C(0xffffffffc0001000)

static const char list[] = "0000000000000000 A fixed_percpu_data\n"
			   "ffffffff81000000 T _text\n"
			   "ffffffff81000000 T startup\n"
			   "ffffffff81000040 t listed\n"
			   "ffffffff81000080 t listed.cold\n"
			   "ffffffff810000a0 D datum\n"
			   "ffffffffc0001040 t play\t[snd_pcm]\n"
			   "ffffffffc0001000 t open\t[snd_pcm]\n";

static struct image *add_kernel(struct image_fixture *fixture, uint64_t slide, struct build_id id)
{
	fixture_reopen(fixture);
	return fixture_add(fixture, (struct image_identity){ .kind = IMAGE_KERNEL,
							     .path = "[kernel.kallsyms]",
							     .build_id = id,
							     .start = LINKED + slide,
							     .size = 0x100,
							     .reference_symbol = "_text",
							     .reference_vaddr = LINKED + slide });
}

static struct image *add_module(struct image_fixture *fixture, const char *path)
{
	return fixture_add(fixture, (struct image_identity){ .kind = IMAGE_MODULE,
							     .path = path,
							     .start = MODULE,
							     .size = 0x1000 });
}

static struct build_id build_vmlinux(const char *path)
{
	write_text("kernel.s", ".text; .globl _text; _text: .skip 64; built: .skip 64, 0x11\n");
	shell("cc -nostdlib -static "
	      "-Wl,-Ttext=0xffffffff81000000,-e,_text,--build-id=uuid,-n,--section-start=.note.gnu."
	      "build-id=0xffffffff81001000 kernel.s -o made && install -D made %s",
	      path);
	return readelf_build_id(path);
}

/** A core of the kernel's and the module's code, all bytes 0x22. */
static void write_core(const char *path)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr loads[2];
		uint8_t code[0x100];
	} core = { .header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64,
					    BYTE_ORDER == BIG_ENDIAN ? ELFDATA2MSB : ELFDATA2LSB,
					    EV_CURRENT },
			       .e_type = ET_CORE,
			       .e_machine = EM_X86_64,
			       .e_version = EV_CURRENT,
			       .e_phoff = sizeof(Elf64_Ehdr),
			       .e_phentsize = sizeof(Elf64_Phdr),
			       .e_phnum = 2 } };
	for (size_t i = 0; i < 2; i++)
		core.loads[i] = (Elf64_Phdr){ .p_type = PT_LOAD,
					      .p_offset = sizeof(core) - sizeof(core.code),
					      .p_vaddr = i ? MODULE : LINKED,
					      .p_filesz = sizeof(core.code) };
	memset(core.code, 0x22, sizeof(core.code));
	FILE *file = fopen(path, "w");
	fwrite(&core, sizeof(core), 1, file);
	fclose(file);
}

static int code_at(struct image *image, uint64_t vaddr)
{
	size_t size;
	const uint8_t *code = image_code(image, vaddr, &size);
	return code ? *code : -1;
}

static void vmlinux_is_found_under_symfs_and_moved_by_kaslr(void **state)
{
	struct image_fixture *fixture = *state;
	fixture->search.symfs = "root";
	fixture->origin.kernel_release = "6.1.0-9";
	static const char *const places[] = { "root/vmlinux", "root/boot/vmlinux",
					      "root/usr/lib/debug/boot/vmlinux-6.1.0-9" };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		struct image *kernel = add_kernel(fixture, SLIDE, build_vmlinux(places[i]));
		assert_string_equal(image_status(kernel).file, places[i]);
		assert_string_equal(name_at(kernel, LINKED + SLIDE + 64), "built");
		assert_true(image_function(kernel, LINKED + SLIDE)->is_kernel);
		assert_int_equal(code_at(kernel, LINKED + SLIDE + 64), 0x11);
		assert_int_equal(code_at(kernel, LINKED + 64), -1);
	}
}

static void a_vmlinux_without_code_gives_names(void **state)
{
	struct image_fixture *fixture = *state;
	struct build_id id = build_vmlinux("vmlinux");
	shell("objcopy --only-keep-debug vmlinux");
	fixture->search.vmlinux = "vmlinux";
	struct image *kernel = add_kernel(fixture, SLIDE, id);
	assert_string_equal(name_at(kernel, LINKED + SLIDE + 64), "built");
	assert_int_equal(code_at(kernel, LINKED + SLIDE + 64), -1);
}

static void the_wrong_vmlinux_is_refused_aloud(void **state)
{
	struct image_fixture *fixture = *state;
	struct build_id recorded = build_vmlinux("vmlinux");
	build_vmlinux("vmlinux");
	fixture->search.vmlinux = "vmlinux";
	struct image *kernel = add_kernel(fixture, 0, recorded);
	assert_string_equal(name_at(kernel, LINKED + 64), "[kernel.kallsyms]");
	assert_int_equal(code_at(kernel, LINKED + 64), -1);
	assert_int_equal(fixture_notices(fixture, "--vmlinux vmlinux has build ID"), 1);
}

static void kallsyms_names_the_kernel_and_its_modules(void **state)
{
	struct image_fixture *fixture = *state;
	write_text("clean", list);
	shell("printf '\\357\\273\\277' >untidy && sed 's/\\t/  /; s/^/ /; s/$/ \\r\\n/' clean "
	      ">>untidy");
	for (size_t i = 0; i < 2; i++) {
		fixture->search.kallsyms = i ? "untidy" : "clean";
		struct image *kernel = add_kernel(fixture, 0, (struct build_id){ 0 });
		assert_string_equal(name_at(kernel, LINKED), "startup");
		assert_string_equal(image_function(kernel, LINKED + 0x9f)->parent->symbol,
				    "listed");
		assert_null(image_function(kernel, LINKED + 0xa0)->symbol);
		assert_int_equal(image_status(kernel).state, IMAGE_NAMES_ONLY);
		assert_string_equal(
			name_at(add_module(fixture, "/lib/modules/snd-pcm.ko.xz"), MODULE + 0x3f),
			"open");
		assert_string_equal(name_at(add_module(fixture, "[snd_pcm]"), MODULE + 0x40),
				    "play");
		assert_string_equal(name_at(add_module(fixture, "[snd]"), MODULE), "[snd]");
		assert_string_equal(name_at(add_module(fixture, "bpf_prog_1f_filter"), MODULE),
				    "bpf_prog_1f_filter");
		assert_int_equal(notices_count(&fixture->notices), 0);
	}
}

static void kallsyms_of_another_boot_serves_only_the_kernel(void **state)
{
	struct image_fixture *fixture = *state;
	write_text("list", list);
	shell("install -D list cache/.build-id/ab/cd/kallsyms");
	struct image *kernel = add_kernel(fixture, SLIDE, (struct build_id){ { 0xab, 0xcd }, 2 });
	assert_string_equal(name_at(kernel, LINKED + SLIDE + 0x40), "listed");
	assert_null(image_function(add_module(fixture, "[snd_pcm]"), MODULE)->symbol);
}

static void a_list_that_cannot_be_used_says_why(void **state)
{
	struct image_fixture *fixture = *state;
	static const char *const cases[][2] = {
		{ "0000000000000000 T _text\n", "kptr_restrict" },
		{ "Permission denied\n", "ADDRESS TYPE NAME" },
		{ "ffffffff81000010 T _text\n", "another kernel" },
	};
	fixture->search.kallsyms = "list";
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_text("list", cases[i][0]);
		assert_null(
			image_function(add_kernel(fixture, 0, (struct build_id){ 0 }), LINKED + 16)
				->symbol);
		assert_int_equal(fixture_notices(fixture, cases[i][1]), 1);
	}
	fixture->search.kallsyms = "absent";
	struct image_set *set;
	assert_error(image_set_create(&fixture->search, &fixture->origin, &fixture->notices, &set),
		     "--kallsyms absent");
}

static void a_module_file_gives_names_but_no_code(void **state)
{
	struct image_fixture *fixture = *state;
	write_text("module.s", ".text; first: .skip 16; second: .skip 16\n.section .init.text, "
			       "\"ax\"; .skip 8; init: .skip 8\n");
	shell("mkdir root && cc -c module.s && gzip <module.o >root/disk.ko.gz");
	fixture->search.symfs = "root";
	struct image *module = add_module(fixture, "/disk.ko.gz");
	assert_string_equal(name_at(module, MODULE + 8), "first");
	assert_string_equal(name_at(module, MODULE + 16), "second");
	assert_int_equal(code_at(module, MODULE), -1);
}

static void check_core(struct image_fixture *fixture, struct build_id id)
{
	struct image *kernel = add_kernel(fixture, 0, id),
		     *module = add_module(fixture, "[snd_pcm]");
	assert_int_equal(code_at(kernel, LINKED + 64), 0x22);
	assert_int_equal(code_at(module, MODULE + 64), 0x22);
	assert_string_equal(name_at(module, MODULE + 64), "play");
	assert_string_equal(image_arch(module)->name, "x86_64");
}

static void kcore_has_the_code_as_it_ran(void **state)
{
	struct image_fixture *fixture = *state;
	shell("mkdir kcore_dir");
	write_text("kcore_dir/kallsyms", list);
	write_core("kcore_dir/kcore");
	fixture->origin.kcore_dir = "kcore_dir";
	struct build_id id = build_vmlinux("vmlinux");
	check_core(fixture, id);
	assert_string_equal(name_at(image_set_get(fixture->set, 0), LINKED + 64), "listed");
	fixture->search.vmlinux = "vmlinux";
	check_core(fixture, id);
}

static void the_running_kernel_is_used_only_if_it_is_the_recorded_one(void **state)
{
	struct image_fixture *fixture = *state;
	if (system("awk '$3 == \"_stext\" && $1 !~ /^0+$/ { found = 1 } END { exit !found }' "
		   "/proc/kallsyms"))
		skip();
	struct utsname host;
	uname(&host);
	struct image_identity identity = { .kind = IMAGE_KERNEL, .path = "[kernel.kallsyms]" };
	struct image_identity vdso = { .kind = IMAGE_VDSO, .path = "[vdso]" };
	fixture->origin =
		(struct image_origin){ .hostname = host.nodename, .kernel_release = host.release };
	assert_int_not_equal(image_status(fixture_add(fixture, identity)).state, IMAGE_MISSING);
	assert_int_equal(image_arch(fixture_add(fixture, vdso)) != NULL,
			 getauxval(AT_SYSINFO_EHDR) != 0);

	fixture->origin.kernel_release = "2.6.32";
	fixture_reopen(fixture);
	assert_int_equal(image_status(fixture_add(fixture, identity)).state, IMAGE_MISSING);
	assert_null(image_arch(fixture_add(fixture, vdso)));

	fixture->origin.kernel_release = host.release;
	fixture_reopen(fixture);
	identity.build_id = vdso.build_id = (struct build_id){ { 1, 2, 3 }, 20 };
	assert_int_equal(image_status(fixture_add(fixture, identity)).state, IMAGE_MISSING);
	assert_null(image_arch(fixture_add(fixture, vdso)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		image_test(vmlinux_is_found_under_symfs_and_moved_by_kaslr),
		image_test(a_vmlinux_without_code_gives_names),
		image_test(the_wrong_vmlinux_is_refused_aloud),
		image_test(kallsyms_names_the_kernel_and_its_modules),
		image_test(kallsyms_of_another_boot_serves_only_the_kernel),
		image_test(a_list_that_cannot_be_used_says_why),
		image_test(a_module_file_gives_names_but_no_code),
		image_test(kcore_has_the_code_as_it_ran),
		image_test(the_running_kernel_is_used_only_if_it_is_the_recorded_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
