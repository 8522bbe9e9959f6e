/* Aggregate functions. A tally is what one of them knows of one group so far, and starts zeroed. */
#ifndef LM_QUERY_MEASURE_H
#define LM_QUERY_MEASURE_H

#include "query/keys.h"

typedef struct lm_measure lm_measure;

/* The tallies of one measure, for each group. Starts zeroed, but for `measure`. */
typedef struct {
    const lm_measure *measure;
    char *items;
    size_t count;
    size_t capacity;
    size_t heap_bytes; /* About how much more they own. */
} lm_tallies;

/* The groups of a batch's rows. */
typedef struct {
    uint32_t count;
    lm_numbers numbers;
} lm_grouped;

typedef struct {
    size_t tally_size;
    bool takes_nulls; /* Otherwise a row whose first argument is NULL is passed over. */
    bool (*add)(lm_tallies *tallies, void *tally, const lamina_value *arguments, lamina_status *status);

    /* `other` has later rows. It may be emptied, and is released afterwards. */
    bool (*merge)(lm_tallies *tallies, void *tally, void *other, lamina_status *status);

    /* `*result` starts as NULL, and may borrow from the tally. */
    bool (*result)(const lm_measure *measure, void *tally, lm_scratch *scratch, lamina_value *result);

    /* These may be NULL. The last adds a whole batch, unless it leaves `*added` false. */
    void (*release)(void *tally);
    bool (*remove)(lm_tallies *tallies, void *tally, const lamina_value *arguments, lamina_status *status);
    bool (*add_batch)(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *input,
                      bool *added);
} lm_measure_methods;

struct lm_measure {
    const lamina_measure_plan *plan;
    const lm_measure_methods *methods;
    int variant;
    lamina_type input; /* Of the first argument. */
};

/* The variants of sums, of variances, and of the measures that pick a row. */
enum { LM_TOTAL, LM_MEAN };
enum { LM_OF_SAMPLE = 1, LM_ROOT = 2 };
enum { LM_LEAST = -1, LM_GREATEST = 1 };

extern const lm_measure_methods lm_count_methods, lm_integer_sum_methods, lm_real_sum_methods,
    lm_any_sum_methods, lm_variance_methods, lm_extreme_methods, lm_first_methods, lm_only_methods,
    lm_at_extreme_methods, lm_concat_methods, lm_percentile_methods;

bool lm_measure_bind(const lamina_measure_plan *plan, lm_measure *measure, lamina_status *status);

/* Puts the measure's label before a failure of its own. It is false. */
bool lm_fail_in_measure(const lm_measure *measure, lamina_status *status);

static inline void *lm_tally(const lm_tallies *tallies, size_t group) {
    return tallies->items + group * tallies->measure->methods->tally_size;
}

/* Gives the groups that are new an empty tally. */
bool lm_tallies_cover(lm_tallies *tallies, size_t count, lamina_status *status);
void lm_tallies_free(lm_tallies *tallies);
bool lm_tallies_clear_one(lm_tallies *tallies, lamina_status *status); /* Where there is only one group. */

static inline bool lm_measure_passes_over(const lm_measure *measure, const lamina_value *arguments) {
    return measure->plan->argument_count > 0 && !measure->methods->takes_nulls && lm_is_null(arguments);
}

/* It may change the arguments. */
bool lm_tallies_add(lm_tallies *tallies, lm_scratch *scratch, lm_grouped *rows, lm_array *arguments);

#endif
