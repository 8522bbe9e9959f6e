#include "table/filter.h"

#include "part/ordered.h"

bool lm_filter_bind(lm_filter *filter, lm_schema *schema, const lamina_filter *conditions,
                    lamina_status *status) {
    *filter = (lm_filter){.schema = lm_schema_hold(schema)};
    if (conditions == NULL || conditions->count == 0) return true;
    if (!LM_NEW(filter->terms, conditions->count, status)) return false;
    for (; filter->count < conditions->count; filter->count++) {
        const lamina_condition *condition = &conditions->conditions[filter->count];
        lm_term *term = &filter->terms[filter->count];
        if (!lm_schema_find_readable(schema, condition->column, &term->column, status)) return false;
        if (!lm_predicate_create(lm_schema_type_at(schema, term->column), condition, &term->predicate,
                                 status)) {
            return lm_fail_in(status, "the condition on column '%s'",
                              lm_schema_name_at(schema, term->column));
        }
    }
    return true;
}

void lm_filter_free(lm_filter *filter) {
    for (size_t i = 0; i < filter->count; i++) lm_predicate_free(filter->terms[i].predicate);
    free(filter->terms);
    lm_schema_release(filter->schema);
    *filter = (lm_filter){0};
}

static lm_verdict judge_value(const lm_term *term, const lamina_value *value) {
    return lm_predicate_passes(term->predicate, value) ? LM_EVERY_ROW : LM_NO_ROW;
}

static lm_verdict judge_partition(const lm_schema *schema, const lm_term *term, const lm_block *block) {
    lm_parser partition = {.rest = block->partition};
    lamina_value value = {0};
    for (size_t column = schema->first_partition; column <= term->column; column++) {
        if (!lm_take_partition_value(&partition, lm_schema_type_at(schema, column), &value))
            return LM_SOME_ROWS;
    }
    return judge_value(term, &value);
}

/* Rows sort by version and then by id, so the directory bounds the ids only where there is one version. */
static lm_verdict judge_hidden(const lm_schema *schema, const lm_term *term, const lm_block *block) {
    lm_statistics bounds = {.min = (int64_t)block->first.row_id, .max = (int64_t)block->last.row_id};
    bool known = block->first.version == block->last.version;
    if (term->column == schema->width + LM_VERSION_ID_COLUMN) {
        bounds = (lm_statistics){.min = (int64_t)block->first.version, .max = (int64_t)block->last.version};
        known = !schema->definition.versioned_on_time && !lm_is_provisional(block->last.version);
    }
    return known ? lm_predicate_judge(term->predicate, &bounds, block->rows) : LM_SOME_ROWS;
}

static lm_verdict judge(const lm_schema *schema, const lm_term *term, const lm_part *part,
                        const lm_block *block) {
    if (term->column >= schema->width) return judge_hidden(schema, term, block);
    if (term->column >= schema->first_partition) return judge_partition(schema, term, block);
    const lm_column *column = &schema->columns[term->column];
    const lm_layout *layout = lm_block_layout(part, block);
    size_t stored_at = 0;
    if (!lm_layout_has(layout, column->declared.id, term->column, &stored_at)) {
        return judge_value(term, &column->filler);
    }
    if (!lm_column_keeps_ranks(column, layout->columns[stored_at].type)) return LM_SOME_ROWS;
    return lm_predicate_judge(term->predicate, &block->statistics[stored_at], block->rows);
}

bool lm_filter_may_pass(const lm_filter *filter, const lm_part *part, const lm_block *block) {
    for (size_t i = 0; i < filter->count; i++) {
        if (judge(filter->schema, &filter->terms[i], part, block) == LM_NO_ROW) return false;
    }
    return true;
}

bool lm_filter_passes(const lm_filter *filter, lm_slice *slice, uint32_t row, bool *passes,
                      lamina_status *status) {
    *passes = true;
    for (size_t i = 0; *passes && i < filter->count; i++) {
        const lm_term *term = &filter->terms[i];
        lamina_value value;
        if (!lm_slice_value(slice, term->column, row, &value, status)) return false;
        bool readable =
            lm_is_null(&value) || lm_type_equal(value.type, lm_schema_type_at(filter->schema, term->column));
        *passes = !readable || lm_predicate_passes(term->predicate, &value);
    }
    return true;
}

static bool apply_to_each_row(const lm_filter *filter, lm_slice *slice, lm_mask *rows,
                              lamina_status *status) {
    LM_EACH_ROW(row, rows) {
        bool passes = false;
        if (!lm_filter_passes(filter, slice, row, &passes, status)) return false;
        if (!passes) lm_mask_remove(rows, row);
    }
    return true;
}

bool lm_filter_apply(const lm_filter *filter, lm_slice *slice, lm_mask *rows, lamina_status *status) {
    if (filter->count == 0) return true;
    if (slice->block == NULL) return apply_to_each_row(filter, slice, rows, status);
    for (size_t i = 0; i < filter->count && !lm_mask_empty(rows); i++) {
        const lm_term *term = &filter->terms[i];
        const lm_vector *vector = NULL;
        if (judge(filter->schema, term, slice->source.part, slice->block) == LM_EVERY_ROW) continue;
        if (!lm_slice_vector(slice, term->column, rows, &vector, status)) return false;
        lm_predicate_filter(term->predicate, vector, rows);
    }
    return true;
}

/* The shortest list of values for the key's column at `position`. */
static bool listed_values(const lm_filter *filter, size_t position, const lamina_value **values,
                          size_t *count) {
    bool listed = false;
    for (size_t i = 0; i < filter->count; i++) {
        const lamina_value *candidates = NULL;
        size_t candidate_count = 0;
        if (filter->terms[i].column != filter->schema->key_columns[position] ||
            !lm_predicate_listed(filter->terms[i].predicate, &candidates, &candidate_count) ||
            (listed && candidate_count >= *count)) {
            continue;
        }
        listed = true;
        *values = candidates;
        *count = candidate_count;
    }
    return listed;
}

bool lm_filter_lists_keys(const lm_filter *filter, uint64_t limit) {
    uint64_t keys = 1;
    for (size_t i = 0; i < filter->schema->definition.key_count; i++) {
        const lamina_value *values = NULL;
        size_t count = 0;
        if (!listed_values(filter, i, &values, &count) || __builtin_mul_overflow(keys, count, &keys))
            return false;
    }
    return filter->schema->definition.key_count > 0 && keys <= limit;
}

/* Reads `number` as digits, one for each key column, that choose among its values. False past the last. */
static bool choose_key(const lm_filter *filter, uint64_t number, lamina_value *key) {
    for (size_t i = 0; i < filter->schema->definition.key_count; i++) {
        const lamina_value *values = NULL;
        size_t count = 0;
        if (!listed_values(filter, i, &values, &count) || count == 0) return false;
        key[i] = values[number % count];
        number /= count;
    }
    return number == 0;
}

bool lm_filter_visit_keys(const lm_filter *filter, lm_key_visitor visitor, void *context,
                          lamina_status *status) {
    size_t width = filter->schema->definition.key_count;
    lamina_value *values = NULL;
    lm_buffer key = {0};
    bool ok = LM_NEW(values, width, status);
    for (uint64_t number = 0; ok && choose_key(filter, number, values); number++) {
        ok = lm_encode_key(&key, values, NULL, width, status) &&
             visitor(context, lm_buffer_bytes(&key), status);
    }
    free(values);
    lm_buffer_free(&key);
    return ok;
}
