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
    lamina_value *values; /* For each term. */
    char (*rooms)[LAMINA_WIDE_BYTES];
} start_row;

static bool take_value(const lm_schema *schema, const lm_sorted_plan *plan, const lamina_named_value *named,
                       const start_row *start, lamina_status *status) {
    size_t column = 0;
    if (!lm_schema_find_readable(schema, named->column, &column, status)) return false;
    for (size_t i = 0; i < plan->term_count; i++) {
        if (plan->terms[i].column != column || lm_is_absent(&named->value)) continue;
        if (!lm_value_convert(&named->value, lm_schema_type_at(schema, column), &start->values[i],
                              start->rooms[i], status))
            return lm_fail_in(status, "column '%s' of the row to start after", named->column);
    }
    return true;
}

static bool bind_start(const lm_schema *schema, const lamina_order *order, lm_sorted_plan *plan,
                       start_row *start, lamina_status *status) {
    if (!LM_NEW(start->values, plan->term_count, status) || !LM_NEW(start->rooms, plan->term_count, status))
        return false;
    for (size_t i = 0; i < order->after_count; i++) {
        if (!take_value(schema, plan, &order->after[i], start, status)) return false;
    }
    for (; plan->start_count < plan->term_count; plan->start_count++) {
        size_t column = plan->terms[plan->start_count].column;
        bool needs_value = column >= schema->width || schema->columns[column].declared.not_null;
        if (needs_value && lm_is_null(&start->values[plan->start_count])) break;
    }
    plan->start = start->values;
    plan->starts_after = true;
    return plan->start_count > 0 || lm_fail(status, LAMINA_INVALID, "the row to start after has no '%s'",
                                            lm_schema_name_at(schema, plan->terms[0].column));
}

bool lm_scan_order(lamina_scan *scan, const lamina_filter *filter, const lamina_order *order,
                   lamina_status *status) {
    const lm_snapshot *snapshot = &scan->table->snapshot;
    lm_sorted_plan plan = {.limit = order->limit == 0 ? UINT64_MAX : order->limit,
                           .columns = scan->columns,
                           .width = scan->width};
    start_row start = {0};
    bool ok = bind_terms(scan, order, &plan, status) &&
              (order->after == NULL || bind_start(snapshot->schema, order, &plan, &start, status)) &&
              lm_sorted_open(snapshot, filter, &plan, &scan->sorted, status);
    free(start.values);
    free(start.rooms);
    return ok;
}
