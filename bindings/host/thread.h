/* Running Lua on a thread of the module's own, as the one that applies policies does. */
#ifndef LB_THREAD_H
#define LB_THREAD_H

#include "lua/handle.h"

#include <pthread.h>
#include <stdatomic.h>

/* Starts a thread with every signal blocked, which leaves the program's signals to the program's threads.
 * Returns 0, or the number of the error. */
int lb_start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* Readies a thread's new Lua state, and pushes what `module` returns. Policies that the state runs fail once
 * `*stop` is true. */
void lb_load_module(lua_State *L, const char *module_path, const char *module, atomic_bool *stop);

/* Pushes a handle on a database that the caller closes, after the state. */
void lb_push_lent_db(lua_State *L, lamina_db *db);

#endif
