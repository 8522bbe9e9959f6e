#ifndef LM_STORE_PROCESS_H
#define LM_STORE_PROCESS_H

#include "base/status.h"

/* True in a forked child of a process that had opened a database. RocksDB's threads and the holders of
 * our locks are missing there, so nothing may be used, or even freed. */
bool lm_process_forked(void);

/* Fails with LAMINA_CLOSED in such a child. */
bool lm_process_usable(lamina_status *status);

#endif
