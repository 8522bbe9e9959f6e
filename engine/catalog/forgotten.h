/* The columns of a table that only dropped versions have had. Nobody can read their values again. */
#ifndef LM_CATALOG_FORGOTTEN_H
#define LM_CATALOG_FORGOTTEN_H

#include "catalog/catalog.h"

/* Starts zeroed, and is released with free(ids.items). */
typedef struct {
    LM_LIST(uint32_t) ids; /* In order. */
    uint64_t until;        /* No version from here on had any of them. */
} lm_forgotten;

bool lm_forgotten_find(lm_catalog *catalog, const lm_table *table, const lm_retention *retention,
                       lm_forgotten *forgotten, lamina_status *status);

/* A restore brings columns back without writing their values, so they must not have been forgotten since it
 * read its version. The answer holds for the views taken before, and under the commit lock for a commit.
 * Errors: EXPIRED. */
bool lm_forgotten_refuse(lm_catalog *catalog, const lm_table *table, const lm_schema *restored,
                         lamina_status *status);

#endif
