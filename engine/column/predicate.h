/* One condition, bound to the type of its column. Immutable, so threads may share it. */
#ifndef LM_COLUMN_PREDICATE_H
#define LM_COLUMN_PREDICATE_H

#include "column/statistics.h"
#include "column/vector.h"

typedef struct lm_predicate lm_predicate;

/* Copies the condition's values. Its messages leave naming the column to the caller. */
bool lm_predicate_create(lamina_type type, const lamina_condition *condition, lm_predicate **predicate,
                         lamina_status *status);
void lm_predicate_free(lm_predicate *predicate); /* Accepts NULL. */

/* `value` has the predicate's type or is NULL. */
bool lm_predicate_passes(const lm_predicate *predicate, const lamina_value *value);

typedef enum { LM_NO_ROW, LM_SOME_ROWS, LM_EVERY_ROW } lm_verdict;

/* Which of a chunk's `count` rows pass, as far as its statistics tell. */
lm_verdict lm_predicate_judge(const lm_predicate *predicate, const lm_statistics *statistics, uint32_t count);

/* Removes from `rows` those that do not pass. */
void lm_predicate_filter(const lm_predicate *predicate, const lm_vector *vector, lm_mask *rows);

/* True for EQ and ANY_OF, with the distinct values that pass, in order and without NULL. Also
 * true, with none, for a comparison that nothing can pass. */
bool lm_predicate_listed(const lm_predicate *predicate, const lamina_value **values, size_t *count);

/* True for LT, LE, GT and GE, with the value that is compared with. */
bool lm_predicate_compares(const lm_predicate *predicate, lamina_test *test, const lamina_value **value);

#endif
