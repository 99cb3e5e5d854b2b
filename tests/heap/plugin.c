#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

// Only this library's RUNPATH leads to the other one.
bool LoadByBareName(void) { return dlopen("libheap_hidden.so", RTLD_NOW) != NULL; }
