/* Each engine has at most one server. Every state that opens the engine holds a share of it, and the last
 * to let go ends it. No thread of a server takes `served_lock`, so it can be held while they are joined. */
#include "lamina_private.h"
#include "lua/core.h"
#include "lua/fields.h"
#include "server.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define SHARE "lamina.core.serving"

typedef struct served_engine {
    struct served_engine *next;
    uint64_t id;
    size_t shares;
    lb_server *server;
} served_engine;

static pthread_mutex_t served_lock = PTHREAD_MUTEX_INITIALIZER;
static served_engine *served;

static pthread_once_t exit_handler_once = PTHREAD_ONCE_INIT;
/* A forked child has none of the threads, and must leave its parent's sockets where they are. */
static _Atomic pid_t owner;

static void stop_all_at_exit(void) {
    if (getpid() != owner) return;
    pthread_mutex_lock(&served_lock);
    for (served_engine *each = served; each != NULL; each = each->next) lb_server_stop(each->server);
    pthread_mutex_unlock(&served_lock);
}

/* Exit handlers run last first. A database is open by now, so ours runs before the engine's. */
static void install_exit_handler(void) {
    owner = getpid();
    atexit(stop_all_at_exit);
}

static served_engine **find_link(uint64_t id) {
    served_engine **link = &served;
    while (*link != NULL && (*link)->id != id) link = &(*link)->next;
    return link;
}

static void release_share(void *object) {
    served_engine *engine = object;
    if (getpid() != owner) return;
    pthread_mutex_lock(&served_lock);
    if (--engine->shares == 0) {
        *find_link(engine->id) = engine->next;
        lb_server_free(engine->server);
        free(engine);
    }
    pthread_mutex_unlock(&served_lock);
}

static served_engine *start_serving(lamina_db *db, const lb_server_options *options, lamina_status *status) {
    served_engine *engine = calloc(1, sizeof *engine);
    if (engine == NULL) return NULL;
    engine->id = lamina_engine_id(db);
    engine->server = lb_server_start(db, options, status);
    if (engine->server != NULL) return engine;
    free(engine);
    return NULL;
}

int lb_db_serve(lua_State *L) {
    bool may_start = !lua_isnoneornil(L, 2);
    lb_server_options options = {0};
    if (may_start) {
        options.path = lb_field_required_text(L, 2, "path");
        options.module_path = lb_field_required_text(L, 2, "module_path");
        options.policy_path = lb_field_required_text(L, 2, "policy_path");
    }
    lb_check(L, 1, LB_DB);
    lb_handle *share = lb_new(L, SHARE, 1, release_share); /* Closing the database releases it too. */
    lamina_db *db = lb_check(L, 1, LB_DB);

    pthread_once(&exit_handler_once, install_exit_handler);
    lamina_status status = {LAMINA_LIMIT, "out of memory"};
    pthread_mutex_lock(&served_lock);
    served_engine **link = find_link(lamina_engine_id(db));
    if (*link == NULL && may_start) *link = start_serving(db, &options, &status);
    if (*link != NULL) (*link)->shares++;
    share->object = *link;
    pthread_mutex_unlock(&served_lock);

    if (share->object != NULL || !may_start) return 1;
    lua_pushstring(L, status.message);
    return 2;
}

void lb_define_serving(lua_State *L) {
    lb_define(L, SHARE, "server", NULL);
}
