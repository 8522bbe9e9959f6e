/* Making a store's list of files again, from the files themselves. */
#ifndef LM_STORE_MANIFEST_H
#define LM_STORE_MANIFEST_H

#include "store/store.h"

/* Moves to lost/ each file with a damaged block, and each that was ingested. The result is for a repair to
 * read, not to keep: a look-up may find an overwritten record, though a visit never does. */
bool lm_rebuild_manifest(const char *store, lamina_status *status);

#endif
