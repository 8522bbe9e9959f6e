/* Tests stored rows against what a schema asks of each: NOT NULL, JSON and its checks. It comes after the
 * rows have been written, so it is the same for every way of writing them. */
#ifndef LM_TABLE_RULES_H
#define LM_TABLE_RULES_H

#include "table/snapshot.h"

/* Runs the program of a check. Expressions belong to query/, which supplies this when a database opens. */
typedef struct lm_evaluator {
    bool (*open)(const lm_schema *schema, const lm_row_check *check, void **state, lamina_status *status);
    /* Takes a value for each of the check's columns. A test that is NULL passes. */
    bool (*test)(void *state, const lamina_value *values, bool *passes, lamina_status *status);
    void (*close)(void *state); /* Accepts NULL. */
} lm_evaluator;

typedef struct {
    const lm_env *env;
    const lm_schema *schema;
    const lm_schema *kept;  /* The rows are known to keep the rules of this one. If NULL, of none, */
    bool kept_not_null;     /* or only its own NOT NULL. */
    int64_t highest_number; /* Without `kept`, it is raised to the highest value of the automatic column. */
} lm_rules;

/* Both fail with LAMINA_CONSTRAINT, or with LAMINA_INVALID for what is not JSON. The first tests the rows
 * that were written in (after, until], and the second those that a snapshot under the same schema sees. */
bool lm_rules_test_births(lm_rules *rules, const lm_view *view, uint64_t after, uint64_t until,
                          lamina_status *status);
bool lm_rules_test_table(lm_rules *rules, const lm_snapshot *snapshot, lamina_status *status);

#endif
