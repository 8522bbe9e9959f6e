#include "thread.h"

#include "lua/core.h"
#include "sandbox.h"

#include <lualib.h>
#include <signal.h>

int lb_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous); /* The new thread inherits the mask. */
    int problem = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (problem == 0) pthread_setname_np(*thread, name);
    return problem;
}

void lb_load_module(lua_State *L, const char *module_path, const char *module, atomic_bool *stop) {
    luaL_openlibs(L);
    luaL_requiref(L, "lamina.core", luaopen_lamina_core, false);
    lb_budget_stop_on(L, stop);
    lua_getglobal(L, "package");
    lua_pushstring(L, module_path);
    lua_setfield(L, -2, "path");

    lua_getglobal(L, "require");
    lua_pushstring(L, module);
    lua_call(L, 1, 1);
}

void lb_push_lent_db(lua_State *L, lamina_db *db) {
    lb_new(L, LB_DB, 0, NULL)->object = db;
}
