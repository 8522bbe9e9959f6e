#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void lm_assertion_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "lamina: internal error at %s:%d: expected %s\n", file, line, condition);
    abort();
}
