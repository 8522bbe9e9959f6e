/* What a fuzz target defines, and what it may use. entry.c joins it to libFuzzer. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include "base/bytes.h"

/* Runs once, and calls fuzz_seed() for each input to start from. */
void fuzz_start(void);

/* Aborts on a finding. */
void fuzz_run(lm_bytes input);

/* Saves an input in the directory $LAMINA_FUZZ_SEEDS, if that is set. */
void fuzz_seed(lm_bytes input);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

#endif
