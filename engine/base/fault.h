/* Named moments at which a test build can be made to crash. With LAMINA_FAULT=NAME or NAME:N in its
 * environment, the process kills itself the first or the Nth time that it passes lm_fault_point(NAME). */
#ifndef LM_BASE_FAULT_H
#define LM_BASE_FAULT_H

#include <stdbool.h>

/* Returns true, so it can stand in a chain of steps. */
#ifdef LAMINA_FAULT_POINTS
bool lm_fault_point(const char *name);
#else
static inline bool lm_fault_point(const char *name) {
    (void)name;
    return true;
}
#endif

#endif
