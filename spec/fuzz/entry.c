/* The functions that libFuzzer calls. */
#include "target.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void fuzz_fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void fuzz_seed(lm_bytes input) {
    static unsigned count;
    const char *directory = getenv("LAMINA_FUZZ_SEEDS");
    if (directory == NULL) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", directory, ++count);
    FILE *file = fopen(path, "wb");
    REQUIRE(file != NULL && fwrite(input.data, 1, input.size, file) == input.size && fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run((lm_bytes){(const char *)data, size});
    return 0;
}
