// Generates functions, logs them in a jitdump in the folder that its argument names, and runs
// them. Each generation is written over the one before, with its instructions in other places.
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

#define GENERATIONS 4
#define PAGE 4096
#define SLOT 256

// A function is ENTER, some NOPs, a call and LEAVE. The inner one calls its argument.
#ifdef __x86_64__
#define MACHINE EM_X86_64
#define ENTER "\x55"
#define NOP "\x90"
#define CALL_ARGUMENT "\xff\xd7"
#define LEAVE "\x5d\xc3"
#else
#define MACHINE EM_AARCH64
#define ENTER "\xfd\x7b\xbf\xa9"
#define NOP "\x1f\x20\x03\xd5"
#define CALL_ARGUMENT "\x00\x00\x3f\xd6"
#define LEAVE "\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"
#endif
#define PUT(at, text) mempcpy(at, text, sizeof(text) - 1)

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct dump_load {
	uint32_t kind, size;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t mapping, address, code_size, index;
};

static FILE *dump;

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

KEEP static void open_dump(const char *folder)
{
	char path[PAGE];
	snprintf(path, sizeof(path), "%s/jit-%d.dump", folder, getpid());
	dump = fopen(path, "w+");
	if (!dump)
		exit(1);
	struct dump_header header = {
		0x4a695444, 1, sizeof(header), MACHINE, 0, getpid(), now(), 0
	};
	fwrite(&header, sizeof(header), 1, dump);
	if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
}

static char *put_call(char *at, const char *callee)
{
#ifdef __x86_64__
	at = PUT(at, "\xe8");
	uint32_t word = callee - (at + 4);
#else
	uint32_t word = 0x94000000 | (callee - at) / 4;
#endif
	return mempcpy(at, &word, sizeof(word));
}

KEEP static void generate(char *code, const char *callee, const char *kind, int generation)
{
	static uint64_t index;
	char name[32], *at = PUT(code, ENTER);
	for (int i = 0; i < generation * 3 % GENERATIONS; i++)
		at = PUT(at, NOP);
	at = callee ? put_call(at, callee) : PUT(at, CALL_ARGUMENT);
	at = PUT(at, LEAVE);
	__builtin___clear_cache(code, at);

	size_t name_size = sprintf(name, "%s_%d", kind, generation) + 1;
	struct dump_load load = { .size = sizeof(load) + name_size + (at - code),
				  .time = now(),
				  .pid = getpid(),
				  .tid = getpid(),
				  .mapping = (uintptr_t)code,
				  .address = (uintptr_t)code,
				  .code_size = at - code,
				  .index = index++ };
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, name_size, 1, dump);
	fwrite(code, at - code, 1, dump);
}

KEEP static void callback(void)
{
	descend(2);
	sink = 0;
}

int main(int argc, char **argv)
{
	char *area = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 2 || area == MAP_FAILED)
		return 1;
	open_dump(argv[1]);
	for (int generation = 0; generation < GENERATIONS; generation++) {
		spin(400000); // about 0.4 ms, as a quick compiler might take
		generate(area + SLOT, NULL, "inner", generation);
		generate(area, area + SLOT, "outer", generation);
		for (int turn = 0; turn < 2000; turn++)
			((void (*)(void (*)(void)))area)(callback);
	}
	return fclose(dump);
}
