#include "base/fault.h"

#ifdef LAMINA_FAULT_POINTS

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

bool lm_fault_point(const char *name) {
    static atomic_ulong passes;
    const char *chosen = getenv("LAMINA_FAULT");
    size_t size = strlen(name);
    if (chosen == NULL || strcspn(chosen, ":") != size || strncmp(chosen, name, size) != 0) return true;
    unsigned long fatal_pass = chosen[size] == ':' ? strtoul(chosen + size + 1, NULL, 10) : 1;
    if (atomic_fetch_add(&passes, 1) + 1 == fatal_pass) raise(SIGKILL);
    return true;
}

#endif
