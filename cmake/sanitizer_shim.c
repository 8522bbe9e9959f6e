/* Preloaded, after a sanitizer's runtime, into the stock Lua interpreter. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The programs that a spec starts, such as sh and xz, are not ours to check. */
__attribute__((constructor)) static void stop_preloading(void) {
    unsetenv("LD_PRELOAD");
}

/* lua_close unloads C modules before the leak check, which would then take all that their globals hold for
 * leaks, and could not name their functions. */
int dlclose(void *handle) {
    (void)handle;
    return 0;
}

/* libuv closes descriptors with a raw system call, which ThreadSanitizer does not see. The next thread to be
 * given one of their numbers would seem to race with libuv. */
long syscall(long sysno, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno == SYS_close) return close((int)words[0]);
    static long (*_Atomic real)(long, ...);
    if (real == NULL) real = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
