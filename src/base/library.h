// For libraries that are opened on first use, because linking them would slow every start.
#pragma once

#include <dlfcn.h>

/** A function of what dlopen() gave, with the type that its header declares. */
#define LOADED(library, function) ((__typeof__(function) *)dlsym(library, #function))
