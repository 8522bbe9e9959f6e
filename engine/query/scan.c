/* The operator that reads a table. A morsel is a block that the statistics do not rule out, or a tail. */
#include "query/ordered.h"
#include "read/handles.h"

/* Rows with this value are left out. No condition of a table's filter both does that and passes NULL. */
typedef struct {
    size_t column;
    lm_predicate *predicate;
} exclusion;

typedef struct {
    lm_plan_step step;
    lm_node ***values; /* For each condition. */
    lm_narrowing *narrowings;
    size_t narrowing_count;
    lm_node **start; /* These two serve a scan that has an order. */
    lm_expectation expected;

    bool prepared;
    lm_scan_plan scan_plan;
    lm_slice_list slices; /* Unless it goes by key. */
    LM_LIST(exclusion) exclusions;
} scan;

typedef struct {
    lm_stream stream;
    lm_cursor cursor;
    size_t morsel;
    size_t end;
    uint32_t next_row; /* In the cursor's slice. */
    uint32_t rows_left;
    bool is_dense; /* All the rows of the slice pass. */
    lm_ordered_rows ordered;
} scan_stream;

void lm_scan_add_narrowing(lm_plan_step *step, lm_narrowing *narrowing) {
    scan *self = (scan *)step;
    narrowing->next = self->narrowings;
    self->narrowings = narrowing;
    self->narrowing_count++;
}

void lm_scan_expect(lm_plan_step *step, uint64_t rows, bool is_exact) {
    ((scan *)step)->expected = (lm_expectation){rows, is_exact};
}

/* NULL if the run lacks it. */
static lamina_table *table_of(const lm_plan_step *step) {
    const lamina_run_options *options = &step->query->options;
    return step->plan->table < options->table_count ? options->tables[step->plan->table] : NULL;
}

uint64_t lm_scan_table_rows(const lm_plan_step *step) {
    return table_of(step) == NULL ? 0 : table_of(step)->snapshot.rows;
}

bool lm_scan_has_key(const lm_plan_step *step, size_t column) {
    const lm_schema *schema = table_of(step) == NULL ? NULL : table_of(step)->snapshot.schema;
    for (size_t i = 0; schema != NULL && i < schema->definition.index_count; i++) {
        if (schema->indexes[i].columns[0] == step->plan->columns[column]) return true;
    }
    return schema != NULL && schema->definition.key_count == 1 &&
           schema->key_columns[0] == step->plan->columns[column];
}

static bool compile(lm_plan_step *step) {
    scan *self = (scan *)step;
    const lamina_plan *plan = step->plan;
    if (!LM_COMPILED_NEW(step->query, self->values, plan->condition_count)) return false;
    for (size_t i = 0; i < plan->condition_count; i++) {
        const lamina_scan_condition *condition = &plan->conditions[i];
        if (!lm_step_add_nodes(step, condition->values, condition->value_count, &self->values[i]))
            return false;
    }
    return lm_step_add_nodes(step, plan->expressions, plan->expression_count, &self->start);
}

/* Its place among the schema's readable columns; past them all if it has none. */
static size_t readable_column(const lm_schema *schema, size_t column) {
    if (column == LAMINA_COLUMN_ROW_ID) return schema->width + LM_ROW_ID_COLUMN;
    if (column == LAMINA_COLUMN_VERSION_ID) return schema->width + LM_VERSION_ID_COLUMN;
    return column < schema->width ? column : SIZE_MAX;
}

static bool check_columns(const lm_plan_step *step, const lm_schema *schema) {
    const lamina_plan *plan = step->plan;
    bool sound = true;
    for (size_t i = 0; sound && i < plan->width; i++) {
        size_t column = readable_column(schema, plan->columns[i]);
        sound = plan->columns[i] == LAMINA_COLUMN_VERSION ||
                (column != SIZE_MAX && lm_type_equal(lm_schema_type_at(schema, column), plan->types[i]));
    }
    for (size_t i = 0; i < plan->condition_count; i++)
        sound &= readable_column(schema, plan->conditions[i].column) != SIZE_MAX;
    return lm_plan_is_sound(step, sound);
}

static bool exclude(scan *self, const lm_schema *schema, size_t column, const lamina_value *value,
                    lamina_status *status) {
    exclusion excluded = {.column = column};
    const lamina_condition equal = {NULL, LAMINA_EQ, value, 1};
    if (!LM_RESERVE(&self->exclusions, 1, status) ||
        !lm_predicate_create(lm_schema_type_at(schema, column), &equal, &excluded.predicate, status)) {
        return false;
    }
    self->exclusions.items[self->exclusions.count++] = excluded;
    return true;
}

static bool bind_condition(scan *self, const lm_schema *schema, size_t index, lamina_condition *conditions,
                           size_t *count) {
    const lamina_scan_condition *asked = &self->step.plan->conditions[index];
    lm_stream *stream = lm_main_stream(&self->step);
    size_t column = readable_column(schema, asked->column);
    lamina_value *values = NULL;
    if (!LM_TAKE(&stream->scratch, values, asked->value_count)) return false;
    lamina_condition bound = {lm_schema_name_at(schema, column), asked->test, values, 0};
    for (size_t i = 0; i < asked->value_count; i++) {
        lamina_value value;
        char *room = NULL;
        if (!lm_evaluate_one(stream, self->values[index][i], &value) ||
            (lm_type_is_wide(value.type) && !LM_TAKE(&stream->scratch, room, LAMINA_WIDE_BYTES))) {
            return false;
        }
        if (asked->null_matches || !lm_is_null(&value))
            values[bound.value_count++] = lm_scalar_export(&value, room);
    }
    if (bound.value_count == 0) bound.test = LAMINA_ANY_OF;
    if (bound.test == LAMINA_NE && asked->null_matches && !lm_is_null(values)) {
        return exclude(self, schema, column, values, stream->scratch.status);
    }
    conditions[(*count)++] = bound;
    return true;
}

static void release_stream(lm_stream *stream) {
    lm_cursor_free(&((scan_stream *)stream)->cursor);
    lm_ordered_rows_free(&((scan_stream *)stream)->ordered);
}

static void release(lm_plan_step *step) {
    scan *self = (scan *)step;
    if (!self->prepared) return;
    release_stream(lm_main_stream(step));
    lm_scan_plan_free(&self->scan_plan);
    for (size_t i = 0; i < self->exclusions.count; i++)
        lm_predicate_free(self->exclusions.items[i].predicate);
    free(self->exclusions.items);
    free(self->slices.items);
    memset(&self->exclusions, 0, sizeof self->exclusions);
    self->slices = (lm_slice_list){0};
    self->prepared = false;
}

/* The filter lasts as long as the main stream's scratch. */
static bool bind_filter(scan *self, lamina_filter *filter) {
    lm_plan_step *step = &self->step;
    lamina_table *table = table_of(step);
    lm_scratch *scratch = &lm_main_stream(step)->scratch;
    lamina_condition *conditions = NULL;
    size_t count = 0;
    if (!lm_plan_is_sound(step, table != NULL) || !check_columns(step, table->snapshot.schema) ||
        !LM_TAKE(scratch, conditions, step->plan->condition_count + 2 * self->narrowing_count)) {
        return false;
    }
    const lm_schema *schema = table->snapshot.schema;
    for (size_t i = 0; i < step->plan->condition_count; i++) {
        if (!bind_condition(self, schema, i, conditions, &count)) return false;
    }
    for (const lm_narrowing *narrowing = self->narrowings; narrowing != NULL; narrowing = narrowing->next) {
        for (size_t i = 0; i < narrowing->count; i++) {
            conditions[count] = narrowing->conditions[i];
            conditions[count++].column = lm_schema_name_at(schema, step->plan->columns[narrowing->column]);
        }
    }
    *filter = (lamina_filter){conditions, count};
    return lm_table_note_read(table, filter, scratch->status);
}

static bool prepare(lm_plan_step *step) {
    scan *self = (scan *)step;
    lm_scratch *scratch = &lm_main_stream(step)->scratch;
    lamina_filter filter;
    release(step);
    self->prepared = true;
    if (step->plan->order_count > 0) return true;
    if (!bind_filter(self, &filter)) return false;
    if (!lm_scan_plan_prepare(&self->scan_plan, &table_of(step)->snapshot, &filter, scratch->status))
        return false;
    if (self->scan_plan.by_key) return true;
    if (!lm_scan_plan_list(&self->scan_plan, &self->slices, &step->work, scratch->status)) return false;
    step->morsels = self->slices.count;
    /* Rows that are only counted cost little, so a thread needs more of them to pay. */
    if (step->plan->width == 0) step->work /= 8;
    return true;
}

/* It is one morsel with no work to share, and so is read by the main stream. */
static bool rewind_in_order(scan_stream *self) {
    scan *step = (scan *)self->stream.step;
    lamina_filter filter;
    lm_ordered_rows_free(&self->ordered);
    return bind_filter(step, &filter) &&
           lm_plan_is_sound(&step->step,
                            step->exclusions.count == 0 && &self->stream == lm_main_stream(&step->step)) &&
           lm_ordered_rows_open(&self->ordered, &self->stream, &table_of(&step->step)->snapshot, &filter,
                                step->start, step->expected);
}

static bool rewind_scan(lm_stream *stream, lm_span_of_morsels span) {
    scan_stream *self = (scan_stream *)stream;
    if (stream->step->plan->order_count > 0) return rewind_in_order(self);
    lm_cursor_free(&self->cursor);
    lm_cursor_start(&self->cursor, &((scan *)stream->step)->scan_plan);
    self->morsel = span.first;
    self->end = span.end < stream->step->morsels ? span.end : stream->step->morsels;
    self->rows_left = 0;
    return true;
}

static bool apply_exclusions(const scan *step, lm_cursor *cursor, lamina_status *status) {
    for (size_t i = 0; i < step->exclusions.count; i++) {
        const exclusion *excluded = &step->exclusions.items[i];
        const lm_vector *vector = NULL;
        lm_mask equal = cursor->rows;
        if (!lm_slice_vector(&cursor->slice, excluded->column, &cursor->rows, &vector, status)) return false;
        lm_predicate_filter(excluded->predicate, vector, &equal);
        lm_mask_subtract(&cursor->rows, &equal);
    }
    return true;
}

/* Leaves no rows at the end. */
static bool find_rows(scan_stream *self) {
    const scan *step = (scan *)self->stream.step;
    lm_cursor *cursor = &self->cursor;
    lamina_status *status = self->stream.scratch.status;
    while (self->rows_left == 0 && self->morsel < self->end) {
        bool found = false;
        if (step->scan_plan.by_key
                ? !lm_cursor_advance(cursor, &found, status)
                : !lm_cursor_visit(cursor, step->slices.items[self->morsel], &found, status)) {
            return false;
        }
        self->morsel += !step->scan_plan.by_key || !found;
        if (!lm_not_interrupted(step->step.query, status)) return false;
        if (!found) continue;
        if (!apply_exclusions(step, cursor, status)) return false;
        self->next_row = 0;
        self->rows_left = lm_mask_count(&cursor->rows);
        self->is_dense = self->rows_left == cursor->slice.count;
    }
    return true;
}

/* ---- From vectors to arrays ---------------------------------------------------------------------- */

/* The rows of a slice that make a batch: those in `list`, or without one those from `first` on. */
typedef struct {
    const uint32_t *list;
    uint32_t first;
    uint32_t count;
    const uint64_t *mask; /* With a list: it has the list's rows, and between them no others. */
} chosen_rows;

static inline size_t row_at(chosen_rows rows, size_t i) {
    return rows.list != NULL ? rows.list[i] : rows.first + i;
}

/* After a few updates most of a list is still runs of neighbours, which are read as fast as a whole block. */
enum { RUN_ROWS = 64 };

static inline bool starts_run(chosen_rows rows, size_t i) {
    return i + RUN_ROWS <= rows.count && row_at(rows, i + RUN_ROWS - 1) - row_at(rows, i) == RUN_ROWS - 1;
}

/* For each byte, the places of its set bits. */
static uint8_t places_of[256][8];
static pthread_once_t places_once = PTHREAD_ONCE_INIT;

static void fill_places(void) {
    for (unsigned byte = 0; byte < 256; byte++) {
        for (unsigned bits = byte, found = 0; bits != 0; bits &= bits - 1)
            places_of[byte][found++] = (uint8_t)lm_lowest_bit(bits);
    }
}

/* Lists at least `count` rows of the mask from `first` on, in a list that has room for 64 more. It writes
 * eight places for each byte of the mask, and the next byte overwrites those that were too many. */
LM_VECTORISED void list_rows(const uint64_t *mask, uint32_t first, uint32_t count, uint32_t *restrict list) {
    const uint32_t *end = list + count;
    uint64_t unread = UINT64_MAX << first % 64;
    for (uint32_t row = first / 64 * 64; list < end; unread = UINT64_MAX) {
        const uint32_t next_word = row + 64;
        for (uint64_t bits = mask[row / 64] & unread; bits != 0; bits >>= 8, row += 8) {
            const uint8_t *places = places_of[(uint8_t)bits];
#pragma GCC unroll 1
            for (size_t i = 0; i < 8; i++) list[i] = row + places[i];
            list += __builtin_popcount((uint8_t)bits);
        }
        row = next_word;
    }
}

static bool choose_rows(scan_stream *self, uint32_t count, chosen_rows *rows) {
    uint32_t *list = NULL;
    *rows = (chosen_rows){NULL, self->next_row, count, self->cursor.rows.words};
    if (self->is_dense) {
        self->next_row += count;
        return true;
    }
    if (!LM_TAKE(&self->stream.scratch, list, count + 64)) return false;
    pthread_once(&places_once, fill_places);
    list_rows(rows->mask, self->next_row, count, list);
    self->next_row = list[count - 1] + 1;
    rows->first = list[0];
    if (self->next_row - rows->first > count) rows->list = list;
    return true;
}

LM_SPECIALISED void store_item(void *items, size_t size, size_t i, uint64_t item) {
    if (size == sizeof(uint32_t)) ((uint32_t *)items)[i] = (uint32_t)item;
    if (size == sizeof(uint64_t)) ((uint64_t *)items)[i] = item;
}

/* Makes items of `size` bytes from the codes of the rows. */
LM_SPECIALISED void widen(unsigned width, const void *restrict codes, chosen_rows rows, uint64_t base,
                          size_t size, void *restrict items) {
    if (rows.list == NULL) {
        for (size_t i = 0; i < rows.count; i++)
            store_item(items, size, i, base + lm_code_at(codes, width, rows.first + i));
        return;
    }
    for (size_t i = 0; i < rows.count; i += RUN_ROWS) {
        if (starts_run(rows, i)) {
            size_t first = rows.list[i];
            for (size_t j = 0; j < RUN_ROWS; j++)
                store_item(items, size, i + j, base + lm_code_at(codes, width, first + j));
            continue;
        }
        size_t end = i + RUN_ROWS < rows.count ? i + RUN_ROWS : rows.count;
#pragma GCC unroll 4
        for (size_t j = i; j < end; j++)
            store_item(items, size, j, base + lm_code_at(codes, width, rows.list[j]));
    }
}

LM_VECTORISED void widen_to_words(const lm_vector *vector, chosen_rows rows, int64_t *words) {
    if (vector->width == 0) widen(0, NULL, rows, vector->base, sizeof *words, words);
    if (vector->width > 0)
        LM_FOR_WIDTH(vector->width, widen, vector->codes, rows, vector->base, sizeof *words, words);
}

LM_VECTORISED void widen_to_codes(const lm_vector *vector, chosen_rows rows, uint32_t *codes) {
    if (vector->width == 0) widen(0, NULL, rows, 0, sizeof *codes, codes);
    if (vector->width > 0) LM_FOR_WIDTH(vector->width, widen, vector->codes, rows, 0, sizeof *codes, codes);
}

/* Sets a flag for each listed row that is NULL, at a cost that follows their number. True if there is one. */
LM_VECTORISED bool flag_listed_nulls(const uint64_t *nulls, chosen_rows rows, uint8_t *flags) {
    bool any = false;
    uint64_t unread = UINT64_MAX << rows.first % 64;
    memset(flags, 0, rows.count);
    for (size_t word = rows.first / 64, before = 0; before < rows.count; word++, unread = UINT64_MAX) {
        const uint64_t listed = rows.mask[word] & unread;
        for (uint64_t bits = listed == 0 ? 0 : nulls[word] & listed; bits != 0; bits &= bits - 1) {
            size_t at = before + (size_t)__builtin_popcountll(listed & (bits - 1) & ~bits);
            if (at >= rows.count) break;
            flags[at] = 1;
            any = true;
        }
        before += (size_t)__builtin_popcountll(listed);
    }
    return any;
}

/* The same for rows without a list. */
static bool flag_nulls(const lm_vector *vector, chosen_rows rows, uint8_t *flags) {
    uint64_t any = 0;
    size_t i = 0;
    for (; i + RUN_ROWS <= rows.count; i += RUN_ROWS) {
        size_t first = rows.first + i;
        uint64_t word = vector->nulls[first / 64] >> first % 64;
        if (first % 64 != 0) word |= vector->nulls[first / 64 + 1] << (64 - first % 64);
        any |= word;
        memset(flags + i, 0, RUN_ROWS);
        for (size_t at = i; word != 0; at += 8, word >>= 8) {
            uint64_t copies = (uint8_t)word * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
            uint64_t eight = (copies + UINT64_C(0x7f7f7f7f7f7f7f7f)) >> 7 & UINT64_C(0x0101010101010101);
            memcpy(flags + at, &eight, sizeof eight);
        }
    }
    for (; i < rows.count; i++) any |= flags[i] = lm_vector_is_null(vector, rows.first + (uint32_t)i);
    return any != 0;
}

/* Leaves `*nulls` NULL if none of the rows is. */
static bool read_nulls(lm_scratch *scratch, const lm_vector *vector, chosen_rows rows,
                       const uint8_t **nulls) {
    uint8_t *flags = NULL;
    *nulls = NULL;
    if (vector->nulls == NULL) return true;
    if (!LM_TAKE(scratch, flags, rows.count)) return false;
    if (rows.list != NULL ? flag_listed_nulls(vector->nulls, rows, flags) : flag_nulls(vector, rows, flags))
        *nulls = flags;
    return true;
}

static bool read_words(lm_scratch *scratch, const lm_vector *vector, chosen_rows rows, lm_array *array) {
    int64_t *words = NULL;
    if (vector->width == 0 && vector->nulls == NULL) rows = (chosen_rows){.count = 1};
    if (!LM_TAKE(scratch, words, rows.count)) return false;
    widen_to_words(vector, rows, words);
    *array = (lm_array){vector->type, .size = rows.count, .codes = rows.count == 1 ? lm_zero_codes() : NULL,
                        .words = words,
                        .bounds = {(int64_t)vector->base, (int64_t)(vector->base + vector->max_code)}};
    return read_nulls(scratch, vector, rows, &array->nulls);
}

/* The items are the entries of the vector's dictionary, and then NULL. */
static bool read_entries(lm_scratch *scratch, const lm_vector *vector, chosen_rows rows, lm_array *array) {
    uint32_t count = (uint32_t)vector->max_code + 1;
    uint32_t size = count + (vector->nulls != NULL);
    lamina_value *values = NULL;
    uint32_t *codes = NULL;
    const uint8_t *null_rows = NULL;
    uint8_t *nulls = NULL;
    if (!LM_TAKE(scratch, values, count + 1) || !LM_TAKE(scratch, codes, rows.count) ||
        !read_nulls(scratch, vector, rows, &null_rows) ||
        (size > count && !LM_TAKE_ZEROED(scratch, nulls, size))) {
        return false;
    }
    const lm_vector entries = *vector;
    for (uint32_t code = 0; code < count; code++) values[code] = lm_vector_decode(&entries, code);
    values[count] = (lamina_value){0};
    if (nulls != NULL) nulls[count] = 1;
    widen_to_codes(vector, rows, codes);
    for (size_t i = 0; null_rows != NULL && i < rows.count; i++)
        codes[i] = null_rows[i] != 0 ? count : codes[i];
    *array = (lm_array){vector->type, true, size, .values = values, .nulls = nulls};
    if (lm_type_is_wide(vector->type)) {
        for (uint32_t code = 0; code < count; code++) values[code] = lm_scalar_import(&values[code]);
        if (!lm_array_of_values(scratch, vector->type, values, size, array)) return false;
    }
    array->codes = codes;
    return true;
}

static bool read_values(lm_scratch *scratch, lm_slice *slice, size_t column, chosen_rows rows,
                        lm_array *array) {
    lamina_type type = lm_schema_type_at(slice->schema, column);
    lamina_value *values = NULL;
    if (!LM_TAKE(scratch, values, rows.count)) return false;
    for (size_t i = 0; i < rows.count; i++) {
        lamina_value value;
        if (!lm_slice_value(slice, column, (uint32_t)row_at(rows, i), &value, scratch->status)) return false;
        if (!lm_is_null(&value) && !lm_type_equal(value.type, type)) {
            return lm_fail(scratch->status, LAMINA_CORRUPT,
                           "column '%s' has rows of a type that it cannot read",
                           lm_schema_name_at(slice->schema, column));
        }
        values[i] = lm_scalar_import(&value);
        bool was_converted = values[i].size > 0 && values[i].bytes == slice->slots[column].text;
        if (was_converted && !lm_scalar_keep(scratch, &values[i])) return false;
    }
    return lm_array_of_values(scratch, type, values, rows.count, array);
}

static bool read_addresses(lm_scratch *scratch, lm_slice *slice, bool versions, chosen_rows rows,
                           lm_array *array) {
    int64_t *words = NULL;
    if (!LM_TAKE(scratch, words, rows.count) ||
        (slice->block != NULL && !lm_slice_load_addresses(slice, scratch->status))) {
        return false;
    }
    for (size_t i = 0; i < rows.count; i++) {
        uint32_t row = (uint32_t)row_at(rows, i);
        lm_address address = slice->block != NULL ? lm_address_at(&slice->addresses, row)
                                                  : lm_tail_entry(slice->source.tail, row)->sort_key.address;
        words[i] = (int64_t)(versions ? address.version : address.row_id);
    }
    *array = (lm_array){LM_BIGINT_TYPE, .size = rows.count, .words = words,
                        .bounds = lm_kernels()->bound(words, rows.count)};
    return true;
}

static bool read_column(scan_stream *self, size_t asked, chosen_rows rows, lm_array *array) {
    lm_scratch *scratch = &self->stream.scratch;
    lm_slice *slice = &self->cursor.slice;
    if (asked == LAMINA_COLUMN_VERSION || asked == LAMINA_COLUMN_ROW_ID) {
        return read_addresses(scratch, slice, asked == LAMINA_COLUMN_VERSION, rows, array);
    }
    size_t column = readable_column(slice->schema, asked);
    const lm_vector *vector = NULL;
    if (slice->block == NULL || column != asked || rows.count == 1)
        return read_values(scratch, slice, column, rows, array);
    bool picks = false;
    if (!lm_slice_picks(slice, column, rows.count, &picks, scratch->status)) return false;
    if (picks) return read_values(scratch, slice, column, rows, array);
    if (!lm_slice_vector(slice, column, &self->cursor.rows, &vector, scratch->status)) return false;
    if (lm_type_storage(vector->type) != LM_BYTES) return read_words(scratch, vector, rows, array);
    if (vector->max_code / 2 >= rows.count) return read_values(scratch, slice, column, rows, array);
    return read_entries(scratch, vector, rows, array);
}

static bool next(lm_stream *stream, lm_batch *batch) {
    scan_stream *self = (scan_stream *)stream;
    const lamina_plan *plan = stream->step->plan;
    uint32_t most = stream->step->query->batch_rows;
    lm_slice *slice = &self->cursor.slice;
    chosen_rows rows;
    if (plan->order_count > 0) return lm_ordered_rows_next(&self->ordered, stream, batch);
    if (!find_rows(self)) return false;
    batch->count = self->rows_left < most ? self->rows_left : most;
    self->rows_left -= batch->count;
    if (batch->count == 0 || plan->width == 0) return true;
    if (!choose_rows(self, batch->count, &rows) || !LM_TAKE(&stream->scratch, batch->columns, plan->width))
        return false;
    if (rows.count == 1 && plan->width >= slice->schema->width &&
        !lm_slice_expect_row(slice, rows.first, stream->scratch.status)) {
        return false;
    }
    for (size_t i = 0; i < plan->width; i++) {
        if (!read_column(self, plan->columns[i], rows, &batch->columns[i])) return false;
    }
    return true;
}

const lm_operator lm_scan_operator = {
    sizeof(scan), sizeof(scan_stream), .compile = compile, prepare, rewind_scan, next, release_stream,
    release};
