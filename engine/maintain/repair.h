/* A repair reads a copy of the damaged store, the source, and builds a new one. A table that passes its
 * check is copied whole. Any other is made again from the latest rows that can be read. */
#ifndef LM_MAINTAIN_REPAIR_H
#define LM_MAINTAIN_REPAIR_H

#include "maintain/check.h"

/* What the records that can be read say of a table. */
typedef struct {
    lamina_table_id id;
    lm_schema *schema;   /* The last one, or NULL. */
    uint64_t generation; /* The last one. */
    bool has_rows;       /* Its history tells how many it should have. */
    uint64_t rows;
    lamina_status damage;
} lm_remains;

/* Copies all records and parts of a table that is sound. */
bool lm_copy_table(const lm_env *source, lamina_table_id table, const lm_env *target, lamina_status *status);

/* Copies the commits, tags and jobs up to the commit `last`, and reports the commits that are lost. */
bool lm_copy_database_records(lm_store *source, lm_moment last, lm_store *target, lm_checker *losses,
                              lamina_status *status);

/* Gives a write the table's latest rows, as far as they can be read, and counts them. */
bool lm_rescue_rows(const lm_env *source, const lm_remains *table, lamina_write *write, uint64_t *count,
                    lamina_status *status);

#endif
