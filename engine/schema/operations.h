/* What a commit did to a table, in the words that history and conflict policies use. */
#ifndef LM_SCHEMA_OPERATIONS_H
#define LM_SCHEMA_OPERATIONS_H

#include "schema/schema.h"

/* The names of columns are borrowed. */
typedef LM_LIST(lamina_operation) lm_operations;

bool lm_operations_add(lm_operations *operations, lamina_operation_kind kind, lamina_status *status);

/* Adds the operations that lead from one schema to the other. `before` is NULL for a new table. */
bool lm_operations_between(const lm_schema *before, const lm_schema *after, lm_operations *operations,
                           lamina_status *status);

static inline bool lm_operation_is_judged(lamina_operation_kind kind) {
    return kind <= LAMINA_OP_RESET;
}

static inline bool lm_operation_is_on_rows(lamina_operation_kind kind) {
    return kind == LAMINA_OP_INSERT || kind == LAMINA_OP_UPDATE || kind == LAMINA_OP_DELETE;
}

#endif
