/* A record is a header, the assigned columns' numbers, and their values. */
#include "write/patches.h"

#include "table/slice.h"

/* These bound the memory of the values that are gathered into one batch. */
enum { MOST_VALUES = 256 * 1024, MOST_RECORD_BYTES = 1024 * 1024 };

typedef struct {
    uint64_t row_id;
    uint32_t source;
    lm_position position;
    uint32_t assigned;
} header;

bool lm_check_row_bytes(uint64_t bytes, lamina_status *status) {
    return bytes <= (uint64_t)LAMINA_MAX_ROW_BYTES ||
           lm_fail(status, LAMINA_LIMIT, "a row may have %d bytes, and this one has %zu",
                   LAMINA_MAX_ROW_BYTES, (size_t)bytes);
}

bool lm_patches_take(const lm_patches *patches, const lm_lookup *old) {
    if (patches->before->view->sources[old->source].part == NULL) return false;
    if (patches->count == 0) return true;
    int order = lm_bytes_compare(old->sort_key.partition, patches->last.partition);
    return order > 0 || (order == 0 && old->sort_key.address.row_id > patches->last.address.row_id);
}

bool lm_patches_add(lm_patches *patches, const lm_lookup *old, const lamina_value *values,
                    lamina_status *status) {
    lm_assert(lm_patches_take(patches, old));
    const size_t width = patches->before->schema->first_partition;
    lm_buffer *record = &patches->record;
    header head = {old->sort_key.address.row_id, old->source, old->position, 0};
    for (size_t i = 0; i < width; i++) head.assigned += !lm_is_absent(&values[i]);
    lm_buffer_clear(record);
    lm_put(record, &head, sizeof head);
    for (size_t i = 0; i < width; i++) {
        if (!lm_is_absent(&values[i])) lm_put(record, &(uint16_t){(uint16_t)i}, sizeof(uint16_t));
    }
    for (size_t i = 0; i < width; i++) {
        if (!lm_is_absent(&values[i])) lm_put_values(record, &values[i], 1);
    }
    patches->last = old->sort_key;
    patches->count++;
    return lm_buffer_ok(record, status) &&
           lm_sorter_add(&patches->spool, lm_bytes_of(""), lm_buffer_bytes(record), status);
}

/* Collects neighbouring patches that assign the same columns in the same block. */
typedef struct {
    const lm_snapshot *before;
    lm_part_writer *writer;
    lm_slice slice;
    header first;
    uint16_t assigned[LAMINA_MAX_COLUMNS];
    lm_buffer encoded; /* The assigned values of all rows. */
    LM_LIST(lamina_value) values;
    lm_column_values *columns;
    uint32_t count;
    uint16_t positions[LM_BLOCK_ROWS];
    uint64_t row_ids[LM_BLOCK_ROWS];
    uint64_t versions[LM_BLOCK_ROWS];
    uint64_t sizes[LM_BLOCK_ROWS];
} gatherer;

static bool decode_assigned(gatherer *self, lamina_status *status) {
    const size_t assigned = self->first.assigned;
    if (!lm_buffer_ok(&self->encoded, status)) return false;
    if (!LM_RESERVE(&self->values, assigned * self->count + 1, status)) return false;
    lm_parser parser = {.rest = lm_buffer_bytes(&self->encoded)};
    lamina_value *next = self->values.items;
    for (uint32_t row = 0; row < self->count; row++) {
        for (size_t i = 0; i < assigned; i++)
            *next++ = lm_take_value(&parser, self->before->schema->columns[self->assigned[i]].declared.type);
    }
    for (size_t i = 0; i < assigned; i++)
        self->columns[self->assigned[i]] =
            (lm_column_values){.values = &self->values.items[i], .stride = assigned};
    return lm_parser_done(&parser, "a scratch file", status);
}

static bool gather_columns(gatherer *self, lamina_status *status) {
    const lm_schema *schema = self->before->schema;
    const lm_source source = self->before->view->sources[self->first.source];
    memset(self->columns, 0, schema->width * sizeof *self->columns);
    memset(self->sizes, 0, self->count * sizeof *self->sizes);
    if (!decode_assigned(self, status)) return false;
    if (!lm_slice_move(&self->slice, source, self->first.position.block, status)) return false;
    for (size_t i = 0; i < schema->width; i++) {
        lm_column_values *column = &self->columns[i];
        if (lm_column_is_absent(column)) {
            column->selection = self->positions;
            if (!lm_slice_vector(&self->slice, i, NULL, &column->vector, status)) return false;
        }
        if (lm_type_storage(schema->columns[i].declared.type) == LM_BYTES)
            lm_column_add_sizes(column, 0, self->count, self->sizes);
    }
    for (uint32_t row = 0; row < self->count; row++) {
        if (!lm_check_row_bytes(self->sizes[row], status)) return false;
    }
    return true;
}

static bool flush(gatherer *self, lamina_status *status) {
    if (self->count == 0) return true;
    if (!gather_columns(self, status)) return false;
    const lm_part_rows rows = {.partition = self->slice.block->partition,
                               .layout = self->before->schema->layout,
                               .versions = self->versions,
                               .row_ids = self->row_ids,
                               .values = {self->columns, self->before->schema->width, self->count}};
    bool ok = lm_part_writer_batch(self->writer, &rows, status);
    self->count = 0;
    lm_buffer_clear(&self->encoded);
    return ok;
}

static bool continues_batch(const gatherer *self, const header *head, lm_bytes assigned) {
    return head->source == self->first.source && head->position.block == self->first.position.block &&
           head->assigned == self->first.assigned &&
           memcmp(assigned.data, self->assigned, assigned.size) == 0 &&
           (size_t)self->count * head->assigned < MOST_VALUES && self->encoded.size < MOST_RECORD_BYTES;
}

static bool gather(gatherer *self, lm_bytes record, uint64_t version, lamina_status *status) {
    header head;
    lm_parser parser = {.rest = record};
    memcpy(&head, lm_take(&parser, sizeof head).data, sizeof head);
    lm_bytes assigned = lm_take(&parser, head.assigned * sizeof(uint16_t));
    if (!continues_batch(self, &head, assigned) && !flush(self, status)) return false;
    if (self->count == 0) {
        self->first = head;
        memcpy(self->assigned, assigned.data, assigned.size);
    }
    lm_assert(self->count < LM_BLOCK_ROWS); /* A block has no more rows, and none comes twice. */
    self->positions[self->count] = (uint16_t)head.position.row;
    self->versions[self->count] = version;
    self->row_ids[self->count++] = head.row_id;
    lm_put(&self->encoded, parser.rest.data, parser.rest.size);
    return true;
}

static bool gather_all(gatherer *self, lm_sorter *spool, uint64_t version, lamina_status *status) {
    if (!LM_NEW(self->columns, self->before->schema->width, status)) return false;
    if (!lm_sorter_sort(spool, status)) return false;
    for (;;) {
        lm_record record;
        bool found = false;
        if (!lm_sorter_next(spool, &record, &found, status)) return false;
        if (!found) return flush(self, status);
        if (!gather(self, record.payload, version, status)) return false;
    }
}

bool lm_patches_write(lm_patches *patches, uint64_t version, lm_part_writer *writer, lamina_status *status) {
    gatherer *self = NULL;
    if (patches->count == 0) return true;
    if (!LM_NEW(self, 1, status)) return false;
    self->before = patches->before;
    self->writer = writer;
    self->slice = (lm_slice){.env = patches->before->env, .schema = patches->before->schema};
    bool ok = gather_all(self, &patches->spool, version, status);
    lm_slice_free(&self->slice);
    lm_buffer_free(&self->encoded);
    free(self->values.items);
    free(self->columns);
    free(self);
    lm_patches_free(patches);
    return ok;
}

void lm_patches_free(lm_patches *patches) {
    lm_sorter_free(&patches->spool);
    lm_buffer_free(&patches->record);
    patches->count = 0;
}
