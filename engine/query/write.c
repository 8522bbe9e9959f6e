/* Writes the rows of a query. */
#include "write/write.h"
#include "base/cast.h"
#include "query/cursor.h"

#include <inttypes.h>
#include <math.h>

enum { ADDRESS_COLUMNS = 2 };

static bool has_nan(const lm_array *flat, uint32_t count) {
    bool found = false;
    for (size_t row = 0; row < count; row++) found |= isnan(flat->reals[row]);
    return found;
}

/* True if the words can be stored as they are. */
static bool are_valid_words(const lm_array *flat, uint32_t count, lamina_type type) {
    if (flat->boxed || !lm_type_equal(flat->type, type) || lm_type_is_wide(type)) return false;
    if (lm_type_is_real(type)) return type.kind == LAMINA_DOUBLE && !has_nan(flat, count);
    return flat->bounds.min >= lm_type_range(type).least && flat->bounds.max <= lm_type_range(type).most;
}

static bool lend_words(lm_scratch *scratch, const lm_array *flat, uint32_t count, lm_column_values *column) {
    lm_vector *vector = NULL;
    uint64_t *nulls = NULL;
    if (!LM_TAKE(scratch, vector, 1) ||
        (flat->nulls != NULL && !LM_TAKE_ZEROED(scratch, nulls, lm_mask_words(count)))) {
        return false;
    }
    for (size_t row = 0; nulls != NULL && row < count; row++)
        nulls[row / 64] |= (uint64_t)flat->nulls[row] << row % 64;
    *vector = (lm_vector){
        .type = flat->type, .width = sizeof(int64_t), .count = count, .codes = flat->words, .nulls = nulls};
    column->vector = vector;
    return true;
}

/* `*row` is left at a value that the column cannot hold. */
static bool convert_column(lm_scratch *scratch, lm_array *array, uint32_t count,
                           const lamina_column *declared, lm_column_values *column, uint32_t *row) {
    bool is_constant = lm_array_is_constant(array);
    if (!is_constant && !array->boxed) {
        if (!lm_array_flatten(scratch, array, count)) return false;
        if (are_valid_words(array, count, declared->type)) return lend_words(scratch, array, count, column);
    }
    lamina_value *values = NULL;
    char(*rooms)[LAMINA_WIDE_BYTES] = NULL;
    if (is_constant) count = 1;
    if (!LM_TAKE(scratch, values, count) || !LM_TAKE(scratch, rooms, count)) return false;
    for (*row = 0; *row < count; ++*row) {
        lamina_value value = lm_array_value(array, *row);
        value = lm_scalar_export(&value, rooms[*row]);
        if (!lm_value_convert(&value, declared->type, &values[*row], rooms[*row], scratch->status)) {
            return lm_fail_in(scratch->status, "column '%s'", declared->name);
        }
    }
    *column = (lm_column_values){.values = values, .stride = !is_constant};
    return true;
}

/* `*taken` counts the rows before the one that failed. */
static bool write_batch(lamina_write *write, lamina_row_action action, const size_t *places,
                        lm_stream *stream, lm_batch *batch, uint32_t *taken) {
    const lamina_definition *definition = lamina_table_definition(lamina_write_table(write));
    lm_scratch *scratch = &stream->scratch;
    size_t first = action == LAMINA_INSERT_ROWS ? 0 : ADDRESS_COLUMNS;
    lm_column_values *columns = NULL;
    if (!LM_TAKE_ZEROED(scratch, columns, definition->column_count)) return false;
    for (size_t i = first; action != LAMINA_DELETE_ROWS && i < stream->step->plan->width; i++) {
        size_t place = places[i - first];
        if (!lm_plan_is_sound(stream->step, place < definition->column_count) ||
            !convert_column(scratch, &batch->columns[i], batch->count, &definition->columns[place],
                            &columns[place], taken)) {
            return false;
        }
    }
    const lm_column_batch rows = {columns, definition->column_count, batch->count};
    if (action == LAMINA_INSERT_ROWS) return lm_write_batch(write, &rows, taken, scratch->status);
    lm_array *row_ids = &batch->columns[0];
    lm_array *versions = &batch->columns[1];
    return lm_array_flatten(scratch, row_ids, batch->count) &&
           lm_array_flatten(scratch, versions, batch->count) &&
           lm_write_edit_batch(write, (const uint64_t *)versions->words, (const uint64_t *)row_ids->words,
                               batch->count, action == LAMINA_DELETE_ROWS ? NULL : &rows, taken,
                               scratch->status);
}

static bool write_rows(lamina_cursor *cursor, lamina_write *write, lamina_row_action action,
                       const size_t *places, uint64_t *written) {
    lm_stream *stream = lm_main_stream(cursor->step);
    if (!lm_plan_is_sound(cursor->step,
                          action == LAMINA_INSERT_ROWS || cursor->step->plan->width >= ADDRESS_COLUMNS)) {
        return false;
    }
    for (;;) {
        lm_batch batch;
        uint32_t taken = 0;
        if (!lm_query_cursor_next_batch(cursor, &batch)) return false;
        if (batch.count == 0) return true;
        if (write_batch(write, action, places, stream, &batch, &taken)) {
            *written += batch.count;
            continue;
        }
        *written += taken;
        if (action != LAMINA_INSERT_ROWS || *written == 0) return false;
        return lm_fail_in(stream->scratch.status, "row %" PRIu64, *written + 1);
    }
}

lamina_code lamina_query_write(lamina_query *query, size_t root, lamina_write *write,
                               lamina_row_action action, const size_t *places, uint64_t *written,
                               lamina_status *status) {
    lamina_cursor *cursor = NULL;
    if (!lm_write_usable(write, status) || lamina_query_cursor(query, root, &cursor, status) != LAMINA_OK) {
        return status->code;
    }
    return lm_query_result(query, lm_write_goes_on(write, write_rows(cursor, write, action, places, written)),
                           status);
}
