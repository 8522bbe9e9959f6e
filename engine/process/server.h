/* The holder's threads that take calls: one that accepts lines, and one for each line. */
#ifndef LM_PROCESS_SERVER_H
#define LM_PROCESS_SERVER_H

#include "database/engine.h"
#include "process/line.h"

typedef struct lm_server lm_server;

/* It borrows the engine. */
bool lm_server_start(lm_engine *engine, lm_server **server, lamina_status *status);

/* Commits under way are finished and answered. Other work is broken off, and its callers take it to the next
 * holder. Accepts NULL. */
void lm_server_stop(lm_server *server);

/* What a line's thread does after the greeting: takes calls until the line ends or one of them is damaged. */
typedef struct {
    lamina_db *db;
    lm_line line;
    pthread_mutex_t lock; /* Held to write to the line, or to close it. */
    atomic_bool busy;
} lm_session;

void lm_session_serve(lm_session *session);

#endif
