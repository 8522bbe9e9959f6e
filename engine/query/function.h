/* The functions of expressions. Each has one definition, for a row at a time, which makes every failure. Some
 * also have a kernel, which takes whole arrays when their bounds show that it gives the same and that nothing
 * fails. */
#ifndef LM_QUERY_FUNCTION_H
#define LM_QUERY_FUNCTION_H

#include "query/big.h"
#include "query/node.h"

typedef struct {
    const lamina_query *query;
    const lm_node *node;
    lamina_type type; /* Of the result. */
    int variant;
    size_t argument_count;
    bool *overfull;      /* The worker's, if the frame may split. */
    lm_scratch *scratch; /* For the bytes of results. */
    lamina_status *status;
    void **state; /* The worker's own, for a function that has `close`. It starts as NULL. */
} lm_call;

/* `*result` starts as NULL, and may borrow from the arguments. */
typedef bool lm_scalar_function(const lm_call *call, const lamina_value *arguments, lamina_value *result);

/* It declines by leaving `*result` without items. There are two rows or more, and an argument that is not
 * constant. */
typedef bool lm_kernel(const lm_call *call, lm_array *arguments, uint32_t count, lm_array *result);

/* A form decides itself which rows its arguments run on. */
typedef bool lm_form(const lm_frame *frame, lm_node *node, lm_array *result);

#define LM_ANY_NUMBER SIZE_MAX

struct lm_function {
    const char *name;
    size_t fewest_arguments;
    size_t most_arguments;
    lm_scalar_function *scalar;
    lm_kernel *kernel;
    int variant;      /* For functions that share their code. */
    bool takes_nulls; /* Otherwise a NULL argument makes NULL. */
    bool cheap;       /* On words it cannot fail, and it has a kernel. */
    lm_form *form;
    bool (*settle)(const lm_frame *frame, lm_node *node); /* Makes the node's `members` current. */
    void (*close)(const lm_node *node, void *state);
};

/* Each list ends with a function that has no name. */
extern const lm_function lm_logic_functions[], lm_set_functions[], lm_number_functions[], lm_time_functions[],
    lm_text_functions[], lm_pattern_functions[];
extern const lm_function lm_cast_function, lm_host_function, lm_subplan_function;

/* The variant of a comparison has the orders that make it true. */
enum { LM_LESS = 1, LM_EQUAL = 2, LM_GREATER = 4 };

lm_kernel lm_compare_kernel, lm_arithmetic_kernel, lm_cast_kernel, lm_not_kernel, lm_is_null_kernel,
    lm_time_sum_kernel, lm_round_kernel, lm_sign_kernel;

/* Runs a function that is not a form on arguments that have been worked out. It may change them. */
bool lm_apply(const lm_frame *frame, const lm_node *node, const lm_function *function, lm_array *arguments,
              size_t argument_count, lm_array *result);

/* The bigint, or else the double, that a value is or spells. */
bool lm_number_of(const lamina_value *value, lamina_value *number, lamina_status *status);

/* Takes room for a text result, which the caller fills. Errors: LIMIT. */
bool lm_text_result(const lm_call *call, size_t size, lamina_value *result, char **bytes);

#endif
