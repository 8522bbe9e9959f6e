/* What lamina.h offers of queries: counts and aggregates of one table. They are plans like any other. */
#include "query/cursor.h"
#include "read/handles.h"

#include <stdio.h>

enum { SUM_DIGITS = 10, AHEAD = 16 };

typedef struct {
    lamina_table *table;
    lamina_status *status;
    lm_arena arena;
    lamina_plan scan;
    lamina_plan aggregate;
    lamina_plan sort;
    const lamina_plan *inputs[2];
    size_t *columns;
    lamina_type *column_types;
} summary;

#define NEW(self, pointer, count) LM_ARENA_NEW(&(self)->arena, pointer, count, (self)->status)

static bool find_column(const summary *self, const char *name, size_t *column, lamina_type *type) {
    const lm_schema *schema = self->table->snapshot.schema;
    if (!lm_schema_find_readable(schema, name, column, self->status)) return false;
    *type = lm_schema_type_at(schema, *column);
    if (*column < schema->width) return true;
    *column = *column == schema->width + LM_ROW_ID_COLUMN ? LAMINA_COLUMN_ROW_ID : LAMINA_COLUMN_VERSION_ID;
    return true;
}

/* The table's own binding of the filter says what is wrong with it, and its NE never passes NULL. */
static bool plan_filter(summary *self, const lamina_filter *filter) {
    lm_filter bound;
    bool ok = lm_filter_bind(&bound, self->table->snapshot.schema, filter, self->status);
    lm_filter_free(&bound);
    lamina_scan_condition *conditions = NULL;
    if (!ok || filter == NULL) return ok;
    if (!NEW(self, conditions, filter->count)) return false;
    self->scan.conditions = conditions;
    self->scan.condition_count = filter->count;
    for (size_t i = 0; i < filter->count; i++) {
        const lamina_condition *asked = &filter->conditions[i];
        lamina_expr *constants = NULL;
        const lamina_expr **values = NULL;
        lamina_type type;
        if (!NEW(self, constants, asked->value_count) || !NEW(self, values, asked->value_count)) return false;
        conditions[i] =
            (lamina_scan_condition){0, asked->test, asked->test != LAMINA_NE || lm_is_null(asked->values),
                                    values, asked->value_count};
        if (!find_column(self, asked->column, &conditions[i].column, &type)) return false;
        for (size_t j = 0; j < asked->value_count; j++) {
            constants[j] =
                (lamina_expr){LAMINA_EXPR_CONSTANT, asked->values[j].type, .value = asked->values[j]};
            values[j] = &constants[j];
        }
    }
    return true;
}

static bool plan_column(summary *self, const char *name, const lamina_expr **expr) {
    size_t column = 0;
    size_t place = 0;
    lamina_expr *made = NULL;
    if (!NEW(self, made, 1) || !find_column(self, name, &column, &made->type)) return false;
    while (place < self->scan.width && self->columns[place] != column) place++;
    if (place == self->scan.width) self->scan.width++;
    self->columns[place] = column;
    self->column_types[place] = made->type;
    made->kind = LAMINA_EXPR_COLUMN;
    made->index = place;
    *expr = made;
    return true;
}

static lamina_type measure_type(lamina_function function, lamina_type input) {
    if (function == LAMINA_MIN || function == LAMINA_MAX) return input;
    if (function == LAMINA_COUNT) return LM_BIGINT_TYPE;
    if (function == LAMINA_AVG || lm_type_is_real(input)) return LM_DOUBLE_TYPE;
    if (input.kind != LAMINA_DECIMAL) return LM_BIGINT_TYPE;
    input.precision = input.precision + SUM_DIGITS < LAMINA_MAX_PRECISION ? input.precision + SUM_DIGITS
                                                                          : LAMINA_MAX_PRECISION;
    return input;
}

static bool plan_measure(summary *self, const lamina_measure *asked, lamina_measure_plan *measure) {
    static const char *const NAMES[] = {[LAMINA_COUNT] = "count",
                                        [LAMINA_SUM] = "sum",
                                        [LAMINA_MIN] = "min",
                                        [LAMINA_MAX] = "max",
                                        [LAMINA_AVG] = "avg"};
    if ((size_t)asked->function >= LM_LENGTH(NAMES))
        return lm_fail(self->status, LAMINA_INVALID, "a measure has an unknown function");
    *measure = (lamina_measure_plan){NAMES[asked->function], .type = LM_BIGINT_TYPE};
    if (asked->column == NULL && asked->function == LAMINA_COUNT) return true;
    const lamina_expr **argument = NULL;
    char *label = NULL;
    if (!NEW(self, argument, 1) || !plan_column(self, asked->column, argument) ||
        !NEW(self, label, strlen(asked->column) + sizeof "column ''")) {
        return false;
    }
    sprintf(label, "column '%s'", asked->column);
    lamina_type input = (*argument)->type;
    *measure = (lamina_measure_plan){measure->function, measure_type(asked->function, input), argument, 1,
                                     .label = label};
    if ((asked->function != LAMINA_SUM && asked->function != LAMINA_AVG) || lm_type_is_number(input))
        return true;
    char name[LAMINA_TEXT_SIZE];
    return lm_fail(self->status, LAMINA_INVALID, "%s needs numbers, but %s has the type %s",
                   measure->function, label, lamina_type_name(input, name));
}

static bool plan(summary *self, const lamina_aggregation *asked) {
    size_t width = asked->group_count + asked->measure_count;
    lamina_type *types = NULL;
    const lamina_expr **keys = NULL;
    lamina_measure_plan *measures = NULL;
    lamina_sort_key *order = NULL;
    if (width == 0) return lm_fail(self->status, LAMINA_INVALID, "an aggregate needs a group or a measure");
    if (!NEW(self, types, width) || !NEW(self, self->columns, width) ||
        !NEW(self, self->column_types, width) || !NEW(self, keys, asked->group_count) ||
        !NEW(self, order, asked->group_count) || !NEW(self, measures, asked->measure_count)) {
        return false;
    }
    self->inputs[0] = &self->scan;
    self->inputs[1] = &self->aggregate;
    self->scan = (lamina_plan){LAMINA_PLAN_SCAN, self->column_types, .columns = self->columns};
    self->aggregate = (lamina_plan){LAMINA_PLAN_AGGREGATE,
                                    types,
                                    width,
                                    &self->inputs[0],
                                    1,
                                    keys,
                                    asked->group_count,
                                    .measures = measures,
                                    .measure_count = asked->measure_count};
    self->sort = (lamina_plan){LAMINA_PLAN_SORT,
                               types,
                               width,
                               &self->inputs[1],
                               1,
                               .order = order,
                               .order_count = asked->group_count};
    for (size_t i = 0; i < asked->group_count; i++) {
        if (!plan_column(self, asked->group_by[i], &keys[i])) return false;
        types[i] = keys[i]->type;
        order[i] = (lamina_sort_key){i, .nulls_first = true};
    }
    for (size_t i = 0; i < asked->measure_count; i++) {
        if (!plan_measure(self, &asked->measures[i], &measures[i])) return false;
        types[asked->group_count + i] = measures[i].type;
    }
    return plan_filter(self, asked->filter);
}

/* The sum of a narrow column stays narrow while it can, so that callers who know no wide decimals can read
 * it. */
static bool sums_narrow_decimals(const summary *self, size_t column) {
    if (column < self->aggregate.expression_count) return false;
    const lamina_measure_plan *measure = &self->aggregate.measures[column - self->aggregate.expression_count];
    return measure->type.kind == LAMINA_DECIMAL && strcmp(measure->function, "sum") == 0 &&
           !lm_type_is_wide(measure->arguments[0]->type);
}

/* Until the end, a value's `integer` is the offset of its bytes in `text`. */
static bool append_rows(const summary *self, lm_scratch *scratch, const lm_batch *batch, lm_buffer *rows,
                        lm_buffer *text) {
    size_t width = self->aggregate.width;
    if (!lm_buffer_reserve(rows, batch->count * width * sizeof(lamina_value)))
        return lm_no_memory(self->status);
    lamina_value *values = (lamina_value *)(rows->data + rows->size);
    rows->size += batch->count * width * sizeof *values;
    for (size_t i = 0; i < width; i++) {
        bool narrows = sums_narrow_decimals(self, i);
        lm_array *column = &batch->columns[i];
        if (!lm_array_flatten(scratch, column, batch->count)) return lm_no_memory(self->status);
        for (uint32_t row = 0; row < batch->count; row++) {
            char room[LAMINA_WIDE_BYTES];
            lamina_value value = lm_item_value(column, row);
            if (column->boxed && row + AHEAD < batch->count)
                __builtin_prefetch(column->values[row + AHEAD].bytes);
            if (narrows && !lm_is_null(&value) &&
                lm_wide_fits(lm_scalar_units(&value), LAMINA_NARROW_PRECISION)) {
                value.type.precision = LAMINA_NARROW_PRECISION;
            }
            value = lm_scalar_export(&value, room);
            if (value.size > 0) {
                lm_put(text, value.bytes, value.size);
                value.integer = (int64_t)(text->size - value.size);
            }
            values[row * width + i] = value;
        }
    }
    return lm_buffer_ok(text, self->status);
}

static bool gather(const summary *self, lamina_query *query, lm_buffer *rows, size_t *row_count) {
    lm_buffer text = {0};
    lm_batch batch;
    bool ok = true;
    do {
        ok = lm_query_result(query, lm_query_cursor_next_batch(query->cursors, &batch), self->status) ==
                 LAMINA_OK &&
             (batch.count == 0 ||
              append_rows(self, &lm_main_stream(query->cursors->step)->scratch, &batch, rows, &text));
        *row_count += batch.count;
    } while (ok && batch.count > 0);
    size_t size = rows->size;
    lm_put(rows, text.data, text.size);
    lm_put_byte(rows, 0); /* So that a result without rows is not NULL. */
    lm_buffer_free(&text);
    if (!ok || !lm_buffer_ok(rows, self->status)) return false;
    lamina_value *values = (lamina_value *)rows->data;
    for (size_t i = 0; i < size / sizeof *values; i++) {
        if (values[i].size > 0) values[i].bytes = rows->data + size + values[i].integer;
    }
    return true;
}

lamina_code lamina_aggregate(lamina_table *table, const lamina_aggregation *aggregation, lamina_value **rows,
                             size_t *row_count, lamina_status *status) {
    summary self = {table, .status = status};
    const lamina_plan *root = aggregation->group_count > 0 ? &self.sort : &self.aggregate;
    lamina_query *query = NULL;
    lm_buffer result = {0};
    *row_count = 0;
    bool ok =
        lm_txn_usable(table->txn, status) && plan(&self, aggregation) &&
        lamina_query_open(&root, 1, 0, NULL, &query, status) == LAMINA_OK &&
        lamina_query_start(query, &(lamina_run_options){&table, .table_count = 1}, status) == LAMINA_OK &&
        gather(&self, query, &result, row_count);
    lamina_query_close(query);
    lm_arena_free(&self.arena);
    if (!ok) {
        lm_buffer_free(&result);
        *row_count = 0;
    }
    *rows = (lamina_value *)result.data;
    return lm_result(ok, status);
}

lamina_code lamina_count(lamina_table *table, const lamina_filter *filter, uint64_t *count,
                         lamina_status *status) {
    *count = table->snapshot.rows;
    if (filter == NULL || filter->count == 0) {
        return lm_result(lm_txn_usable(table->txn, status) && lm_table_note_read(table, NULL, status),
                         status);
    }
    const lamina_aggregation counting = {.measures = &(lamina_measure){LAMINA_COUNT, NULL}, 1, filter};
    lamina_value *row = NULL;
    size_t row_count = 0;
    if (lamina_aggregate(table, &counting, &row, &row_count, status) == LAMINA_OK)
        *count = (uint64_t)row->integer;
    free(row);
    return status->code;
}

bool lamina_column_range(const lamina_table *table, size_t column, double *least, double *most) {
    const lm_snapshot *snapshot = &table->snapshot;
    if (lm_txn_inherited(table->txn) || column >= snapshot->schema->width) return false;
    const lamina_column *declared = &snapshot->schema->columns[column].declared;
    lm_interval ranks = {INT64_MAX, INT64_MIN};
    if (lm_type_storage(declared->type) == LM_BYTES) return false;
    for (size_t i = 0; i < snapshot->view->count; i++) {
        const lm_part *part = snapshot->view->sources[i].part;
        for (size_t j = 0; part != NULL && j < part->rows.count; j++) {
            const lm_block *block = &part->rows.blocks[j];
            const lm_layout *layout = lm_block_layout(part, block);
            size_t at = 0;
            if (!lm_layout_has(layout, declared->id, column, &at) ||
                !lm_type_equal(layout->columns[at].type, declared->type) ||
                block->statistics[at].null_count == block->rows) {
                continue;
            }
            ranks = lm_interval_with(lm_interval_with(ranks, block->statistics[at].min),
                                     block->statistics[at].max);
        }
    }
    double unit = (double)lm_power_of_ten(declared->type.scale);
    *least = lm_type_is_real(declared->type) ? lm_real_from_rank(ranks.min) : (double)ranks.min / unit;
    *most = lm_type_is_real(declared->type) ? lm_real_from_rank(ranks.max) : (double)ranks.max / unit;
    return ranks.min <= ranks.max && __builtin_isfinite(*most - *least);
}
