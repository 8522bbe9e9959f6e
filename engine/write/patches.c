/* The record of a run is its lm_patch_run, the assigned columns, and for each row its position in the block
 * and its values. */
#include "write/patches.h"

#include "table/slice.h"

/* These bound the memory of the values that are gathered into one batch. */
enum { MOST_VALUES = 256 * 1024, MOST_RECORD_BYTES = 1024 * 1024 };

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

static bool continues_run(const lm_patches *patches, const lm_lookup *old, const lm_assigned *assigned) {
    const lm_patch_run *run = &patches->run;
    if (old->source != run->source || old->position.block != run->block || assigned->count != run->assigned)
        return false;
    if ((size_t)run->rows * run->assigned >= MOST_VALUES || patches->record.size >= MOST_RECORD_BYTES)
        return false;
    return memcmp(patches->record.data + sizeof *run, assigned->items, assigned->count * sizeof(uint16_t)) ==
           0;
}

static bool end_run(lm_patches *patches, lamina_status *status) {
    memcpy(patches->record.data, &patches->run, sizeof patches->run);
    patches->run.rows = 0;
    return lm_sorter_add(&patches->spool, lm_bytes_of(""), lm_buffer_bytes(&patches->record), status);
}

bool lm_patches_add(lm_patches *patches, const lm_lookup *old, const lm_assigned *assigned,
                    const lamina_value *values, lamina_status *status) {
    lm_assert(lm_patches_take(patches, old));
    lm_buffer *record = &patches->record;
    if (patches->run.rows > 0 && !continues_run(patches, old, assigned) && !end_run(patches, status))
        return false;
    if (patches->run.rows == 0) {
        patches->run = (lm_patch_run){old->source, old->position.block, 0, (uint32_t)assigned->count};
        lm_buffer_clear(record);
        lm_put(record, &patches->run, sizeof patches->run);
        lm_put(record, assigned->items, assigned->count * sizeof(uint16_t));
    }
    lm_put_varint(record, old->position.row);
    for (size_t i = 0; i < assigned->count; i++) lm_put_values(record, &values[assigned->items[i]], 1);
    patches->run.rows++;
    patches->last = old->sort_key;
    patches->count++;
    return lm_buffer_ok(record, status);
}

/* Turns one run after another into a batch. */
typedef struct {
    const lm_snapshot *before;
    lm_slice slice;
    lm_patch_run run;
    uint16_t assigned[LAMINA_MAX_COLUMNS];
    LM_LIST(lamina_value) values;
    lm_column_values *columns;
    uint16_t positions[LM_BLOCK_ROWS];
    uint64_t row_ids[LM_BLOCK_ROWS];
    uint64_t versions[LM_BLOCK_ROWS];
    uint64_t sizes[LM_BLOCK_ROWS];
} gatherer;

/* Leaves the columns that the run does not assign absent. */
static bool parse_run(gatherer *self, lm_bytes record, lamina_status *status) {
    const lm_schema *schema = self->before->schema;
    lm_parser parser = {.rest = record};
    memcpy(&self->run, lm_take(&parser, sizeof self->run).data, sizeof self->run);
    lm_assert(self->run.rows <= LM_BLOCK_ROWS); /* A block has no more rows, and none comes twice. */
    const size_t width = self->run.assigned;
    lm_bytes assigned = lm_take(&parser, width * sizeof(uint16_t));
    memcpy(self->assigned, assigned.data, assigned.size);
    if (!LM_RESERVE(&self->values, width * self->run.rows + 1, status)) return false;
    lamina_value *next = self->values.items;
    for (uint32_t row = 0; row < self->run.rows; row++) {
        self->positions[row] = (uint16_t)lm_take_varint(&parser);
        for (size_t i = 0; i < width; i++)
            *next++ = lm_take_value(&parser, schema->columns[self->assigned[i]].declared.type);
    }
    memset(self->columns, 0, schema->width * sizeof *self->columns);
    for (size_t i = 0; i < width; i++)
        self->columns[self->assigned[i]] =
            (lm_column_values){.values = &self->values.items[i], .stride = width};
    return lm_parser_done(&parser, "a scratch file", status);
}

static bool gather_columns(gatherer *self, lamina_status *status) {
    const lm_schema *schema = self->before->schema;
    memset(self->sizes, 0, self->run.rows * sizeof *self->sizes);
    for (size_t i = 0; i < schema->width; i++) {
        lm_column_values *column = &self->columns[i];
        if (lm_column_is_absent(column)) {
            column->selection = self->positions;
            if (!lm_slice_vector(&self->slice, i, NULL, &column->vector, status)) return false;
        }
        if (lm_type_storage(schema->columns[i].declared.type) == LM_BYTES)
            lm_column_add_sizes(column, 0, self->run.rows, self->sizes);
    }
    for (uint32_t row = 0; row < self->run.rows; row++) {
        if (!lm_check_row_bytes(self->sizes[row], status)) return false;
    }
    return true;
}

static bool write_run(gatherer *self, uint64_t version, lm_part_writer *writer, lamina_status *status) {
    const lm_snapshot *before = self->before;
    if (!lm_slice_move(&self->slice, before->view->sources[self->run.source], self->run.block, status))
        return false;
    if (!lm_slice_load_addresses(&self->slice, status) || !gather_columns(self, status)) return false;
    for (uint32_t row = 0; row < self->run.rows; row++) {
        self->versions[row] = version;
        self->row_ids[row] = lm_address_at(&self->slice.addresses, self->positions[row]).row_id;
    }
    const lm_part_rows rows = {.partition = self->slice.block->partition,
                               .layout = before->schema->layout,
                               .versions = self->versions,
                               .row_ids = self->row_ids,
                               .values = {self->columns, before->schema->width, self->run.rows}};
    return lm_part_writer_batch(writer, &rows, status);
}

static bool write_runs(gatherer *self, lm_sorter *spool, uint64_t version, lm_part_writer *writer,
                       lamina_status *status) {
    if (!LM_NEW(self->columns, self->before->schema->width, status)) return false;
    if (!lm_sorter_sort(spool, status)) return false;
    for (;;) {
        lm_record record;
        bool found = false;
        if (!lm_sorter_next(spool, &record, &found, status)) return false;
        if (!found) return true;
        if (!parse_run(self, record.payload, status) || !write_run(self, version, writer, status))
            return false;
    }
}

bool lm_patches_write(lm_patches *patches, uint64_t version, lm_part_writer *writer, lamina_status *status) {
    gatherer *self = NULL;
    if (patches->count == 0) return true;
    if (!end_run(patches, status) || !LM_NEW(self, 1, status)) return false;
    self->before = patches->before;
    self->slice = (lm_slice){.env = patches->before->env, .schema = patches->before->schema};
    bool ok = write_runs(self, &patches->spool, version, writer, status);
    lm_slice_free(&self->slice);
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
