/* Numbers the distinct combinations of the group columns' values from 0. */
#ifndef LM_QUERY_GROUPS_H
#define LM_QUERY_GROUPS_H

#include "column/dictionary.h"
#include "query/cells.h"

/* A key has a word for each column: an integer, a real's rank, the number of a text in `texts`, or 0 for
 * NULL. After those come words with a bit for each column that is NULL. */
typedef struct {
    const lamina_type *types; /* Borrowed. */
    size_t column_count;
    size_t key_words;
    size_t count;
    LM_LIST(int64_t) keys; /* Of each group, end to end. */
    lm_dictionary texts;
    struct lm_group_slot *slots; /* Open addressing. */
    size_t capacity;
    LM_LIST(int64_t) sought; /* The keys that are being looked up. */
} lm_groups;

/* Without columns there is one group from the start. */
void lm_groups_start(lm_groups *groups, const lamina_type *types, size_t column_count);
void lm_groups_free(lm_groups *groups);

/* Sets the group of each used cell, adding those that are new. */
bool lm_groups_find(lm_groups *groups, const lm_vector *const *columns, lm_cells *cells,
                    lamina_status *status);

/* The same for `count` of another's groups, from `first` on: up to LM_BLOCK_ROWS at a time. */
bool lm_groups_adopt(lm_groups *groups, const lm_groups *other, size_t first, uint32_t count, uint32_t *found,
                     lamina_status *status);

static inline const int64_t *lm_group_key(const lm_groups *groups, size_t group) {
    return groups->keys.items + group * groups->key_words;
}

static inline bool lm_group_is_null(const lm_groups *groups, size_t group, size_t column) {
    return ((uint64_t)lm_group_key(groups, group)[groups->column_count + column / 64] >> column % 64 & 1) !=
           0;
}

/* Text is borrowed from `texts`. */
void lm_group_value(const lm_groups *groups, size_t group, size_t column, lamina_value *value);

/* Sets `order`, which has room for them all, to the groups by their values, NULL first. */
bool lm_groups_order(const lm_groups *groups, uint32_t *order, lamina_status *status);

#endif
