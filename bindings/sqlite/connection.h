/* SQLite connections that can only compute: no files, no extensions, no pragmas. */
#ifndef LQ_CONNECTION_H
#define LQ_CONNECTION_H

#include "context.h"

/* Close `*connection` even after a failure. `context` must outlive it. */
bool lq_connect(lq_context *context, sqlite3 **connection, lamina_status *status);

/* Call it before compiling a statement. */
void lq_choose_optimisations(sqlite3 *connection, size_t statement_bytes);

/* Describes the failure of the connection's last call, and returns false. */
bool lq_connection_failed(sqlite3 *connection, lq_context *context, lamina_status *status);

/* While `trap` is on, SIGINT makes the process's running statements fail instead of ending it. */
void lq_trap_interrupts(bool trap);

/* True if SIGINT has been trapped since the last call. Statements fail until then. */
bool lq_take_interrupt(void);

#endif
