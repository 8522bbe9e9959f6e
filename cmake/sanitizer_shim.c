/* Preloaded, after a sanitizer's runtime, into the stock Lua interpreter. */
#include <stdlib.h>

/* The programs that a spec starts, such as sh and xz, are not ours to check. */
__attribute__((constructor)) static void stop_preloading(void) {
    unsetenv("LD_PRELOAD");
}

/* lua_close unloads C modules before the leak check, which would then take all that their globals hold for
 * leaks, and could not name their functions. */
int dlclose(void *library) {
    (void)library;
    return 0;
}
