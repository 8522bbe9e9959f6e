/* The only rewrite of stored rows: some sources in, at most one open and one closed part out. A kill
 * whose target is among the sources becomes that row's end; other kills are passed on. */
#ifndef LM_TABLE_REWRITE_H
#define LM_TABLE_REWRITE_H

#include "schema/schema.h"
#include "table/row_ids.h"
#include "table/spans.h"
#include "table/view.h"

typedef struct {
    const lm_env *env;
    const lm_schema *schema;       /* Any of the generation's: only its key matters. */
    const lm_retention *retention; /* If NULL, no dead row is needed. */
    uint64_t generation_end;       /* If not 0, the sources hold all kills, and this ends the other rows. */
    bool as_one_statement;         /* A transaction's own statements all get one version. */
    bool has_updates;              /* Among those statements, whether or not their kills are left. */
    const atomic_bool *stop;       /* Or NULL. */
    const uint32_t *left_out;      /* The ids of columns whose values go. */
    size_t left_out_count;
    const lm_row_ids *erased; /* Or NULL. All versions and kills of these rows go. */
} lm_rewrite_plan;

/* The parts of `*output` are pending. */
bool lm_rewrite(const lm_rewrite_plan *plan, const lm_view *input, lm_view **output, lamina_status *status);

/* True if the source stores a column with one of the ids. */
bool lm_source_stores_any(lm_source source, const uint32_t *ids, size_t count);

#endif
