#include "read/order.h"

static bool bind_terms(lamina_scan *scan, const lamina_order *order, lm_sorted_plan *plan,
                       lamina_status *status) {
    const lm_schema *schema = scan->table->snapshot.schema;
    if (!LM_NEW(scan->terms, order->term_count + schema->definition.key_count, status)) return false;
    for (size_t i = 0; i < order->term_count; i++) {
        scan->terms[i].descending = order->terms[i].descending;
        if (!lm_schema_find_readable(schema, order->terms[i].column, &scan->terms[i].column, status))
            return false;
    }
    plan->terms = scan->terms;
    plan->term_count = lm_order_complete(schema, scan->terms, order->term_count);
    return plan->term_count > 0 ||
           lm_fail(status, LAMINA_INVALID, "table '%s' has no primary key, so the order needs a column",
                   schema->definition.name);
}

typedef struct {
    const lamina_value *given; /* Or NULL. */
    char room[LAMINA_WIDE_BYTES];
} start_term;

static bool find_given(const lm_schema *schema, const lamina_order *order, const lm_sorted_plan *plan,
                       start_term *terms, lamina_status *status) {
    for (size_t i = 0; i < order->after_count; i++) {
        size_t column = 0;
        if (!lm_schema_find_readable(schema, order->after[i].column, &column, status)) return false;
        for (size_t term = 0; term < plan->term_count; term++) {
            if (plan->terms[term].column == column) terms[term].given = &order->after[i].value;
        }
    }
    return true;
}

static bool is_scanned(const lm_sorted_plan *plan, size_t column) {
    for (size_t i = 0; i < plan->width; i++) {
        if (plan->columns[i] == column) return true;
    }
    return false;
}

/* Adds the next term to the start. `*goes_on` is false if the later ones cannot matter. */
static bool extend_start(const lm_schema *schema, lm_sorted_plan *plan, start_term *start,
                         lamina_value *value, bool *goes_on, lamina_status *status) {
    const lm_order_term term = plan->terms[plan->start_count];
    const char *name = lm_schema_name_at(schema, term.column);
    if (start->given == NULL || lm_is_null(start->given)) {
        *goes_on = term.column < schema->width && !schema->columns[term.column].declared.not_null;
        /* A row of such a scan lacks the column whatever its value, so this is not known to be NULL. */
        bool is_unknown = start->given == NULL && !is_scanned(plan, term.column);
        if (*goes_on ? is_unknown : plan->start_count == 0)
            return lm_fail(status, LAMINA_INVALID, "the row to start after has no '%s'", name);
        plan->start_count += *goes_on;
        return true;
    }
    lm_placement placement = LM_EXACTLY;
    if (lm_is_absent(start->given))
        return lm_fail(status, LAMINA_INVALID, "the row to start after has no plain value for '%s'", name);
    if (!lm_value_place(start->given, lm_schema_type_at(schema, term.column), value, start->room, &placement,
                        status))
        return lm_fail_in(status, "column '%s' of the row to start after", name);
    plan->start_count++;
    *goes_on = placement == LM_EXACTLY;
    /* Otherwise it lies just above a value of the column, or above NULL. */
    if (placement == LM_BELOW_ALL) *value = (lamina_value){0};
    if (!*goes_on) plan->starts_after = !term.descending;
    return true;
}

static bool bind_start(const lm_schema *schema, const lamina_order *order, lm_sorted_plan *plan,
                       start_term *terms, lamina_value *values, lamina_status *status) {
    plan->start = values;
    plan->starts_after = true;
    bool ok = find_given(schema, order, plan, terms, status);
    for (bool goes_on = true; ok && goes_on && plan->start_count < plan->term_count;)
        ok = extend_start(schema, plan, &terms[plan->start_count], &values[plan->start_count], &goes_on,
                          status);
    return ok;
}

bool lm_scan_order(lamina_scan *scan, const lamina_filter *filter, const lamina_order *order,
                   lamina_status *status) {
    const lm_snapshot *snapshot = &scan->table->snapshot;
    lm_sorted_plan plan = {.limit = order->limit == 0 ? UINT64_MAX : order->limit,
                           .columns = scan->columns,
                           .width = scan->width};
    start_term *terms = NULL;
    lamina_value *values = NULL;
    bool ok = bind_terms(scan, order, &plan, status);
    if (ok && order->after != NULL) {
        ok = LM_NEW(terms, plan.term_count, status) && LM_NEW(values, plan.term_count, status) &&
             bind_start(snapshot->schema, order, &plan, terms, values, status);
    }
    ok = ok && lm_sorted_open(snapshot, filter, &plan, &scan->sorted, status);
    free(terms);
    free(values);
    return ok;
}
