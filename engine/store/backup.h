#ifndef LM_STORE_BACKUP_H
#define LM_STORE_BACKUP_H

#include "store/directory.h"

/* Makes a new directory with links to the store's files, and a copy of its log. It is quick, but shows one
 * state only if no descriptor of a part is written meanwhile. */
bool lm_store_checkpoint(lm_store *store, const char *path, lamina_status *status);

/* Makes a database at `path` from a copy of the checkpoint. Errors: EXISTS, IO. */
bool lm_backup_write(const char *checkpoint, unsigned format, const char *path, lamina_status *status);

#endif
