// Preloaded into a program, prints its stack as libgcc's unwinder sees it, whenever the program
// asks for its parent's ID or for the variable WITNESS. A frame is printed as FILE+ADDRESS.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define MAX_FRAMES 512

KEEP static void witness(void)
{
	static void *frames[MAX_FRAMES];
	for (int i = backtrace(frames, MAX_FRAMES); i--;) {
		Dl_info info;
		struct link_map *map;
		char *call = (char *)frames[i] - 1;
		if (dladdr1(call, &info, (void **)&map, RTLD_DL_LINKMAP))
			printf("%s+%lx%c", map->l_name, (size_t)call - map->l_addr, i ? ';' : '\n');
	}
	fflush(stdout);
}

pid_t getppid(void)
{
	witness();
	return 1;
}

char *getenv(const char *name)
{
	char *(*next)(const char *) = dlsym(RTLD_NEXT, "getenv");
	if (!strcmp(name, "WITNESS"))
		witness();
	char *value = next(name);
	sink = 0;
	return value;
}

char *secure_getenv(const char *name) __attribute__((alias("getenv")));
