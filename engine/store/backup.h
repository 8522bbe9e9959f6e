#ifndef LM_STORE_BACKUP_H
#define LM_STORE_BACKUP_H

#include "store/directory.h"

/* Makes a database at `path` from a copy of the store, whoever holds it. Errors: EXISTS, IO. */
bool lm_backup_write(const lm_directory *directory, const char *path, lamina_status *status);

#endif
