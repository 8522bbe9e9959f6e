/* Serves the requests of other processes for as long as an engine is held. */
#ifndef LB_SERVER_H
#define LB_SERVER_H

#include "lamina.h"

typedef struct lb_server lb_server;

typedef struct {
    const char *path;        /* Of the database; absolute. */
    const char *module_path; /* The `package.path` of the Lua states that answer. */
    const char *policy_path;
} lb_server_options;

/* Listens on the database's socket. The options are copied. Returns NULL, and says why, if it cannot. */
lb_server *lb_server_start(lamina_db *db, const lb_server_options *options, lamina_status *status);

/* Removes the socket, interrupts the requests under way, and waits for them. Harmless a second time. */
void lb_server_stop(lb_server *server);

/* Also stops it. */
void lb_server_free(lb_server *server);

#endif
