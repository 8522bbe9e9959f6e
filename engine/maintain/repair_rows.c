/* Rescuing a table's latest rows from the blocks and entries that can be read. Any of them may be missing, so
 * it relies on no invariant, and sorts twice:
 *   by row id  only the newest version of a row counts, and only if no kill names it
 *   by key     where a kill is lost, two rows can have one key, and the newer stays */
#include "base/sorter.h"
#include "maintain/repair.h"
#include "store/salvage.h"
#include "table/slice.h"

/* A sort key is the row id or the key, the version with the newest first, and one of these. */
enum { KILL, ROW };
enum { SUFFIX_BYTES = sizeof(uint64_t) + 1 };

typedef struct {
    const lm_env *source;
    lm_slice slice;
    lamina_value *values;
    lm_layout *layout;
    lm_buffer key;
    lm_buffer payload; /* The row's values, and its key (sized; without one its id). */
    lm_sorter by_row_id;
    lm_sorter by_key;
    lamina_write *write;
    uint64_t count;
} rescue;

static bool unless_damaged(bool ok, const lamina_status *status) {
    return ok || status->code == LAMINA_CORRUPT;
}

static bool add_by_row_id(rescue *self, lm_address address, uint8_t kind, lamina_status *status) {
    lm_buffer_clear(&self->key);
    lm_put_ordered(&self->key, address.row_id);
    lm_put_ordered(&self->key, ~address.version);
    lm_put_byte(&self->key, kind);
    return lm_buffer_ok(&self->key, status) &&
           lm_sorter_add(&self->by_row_id, lm_buffer_bytes(&self->key),
                         kind == ROW ? lm_buffer_bytes(&self->payload) : lm_bytes_of(""), status);
}

/* It may not, if a later schema is lost. */
static bool fits(const lm_schema *schema, const lamina_value *values) {
    for (size_t i = 0; i < schema->width; i++) {
        if (!lm_column_holds(&schema->columns[i], &values[i])) return false;
    }
    return true;
}

static bool add_row(rescue *self, uint32_t row, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    lm_sort_key sort_key;
    if (!lm_slice_sort_key(&self->slice, row, &sort_key, status) ||
        !lm_slice_row(&self->slice, row, self->values, status)) {
        return false;
    }
    if (!fits(schema, self->values)) return true;
    lm_buffer_clear(&self->payload);
    lm_put_values(&self->payload, self->values, schema->width);
    if (!lm_slice_key(&self->slice, row, self->values, &self->key, status)) return false;
    if (schema->definition.key_count == 0) lm_put_ordered(&self->key, sort_key.address.row_id);
    lm_put_sized(&self->payload, lm_buffer_bytes(&self->key));
    return lm_buffer_ok(&self->key, status) && lm_buffer_ok(&self->payload, status) &&
           add_by_row_id(self, sort_key.address, ROW, status);
}

static bool add_rows(rescue *self, lm_source source, uint32_t block, lamina_status *status) {
    bool ok = lm_slice_move(&self->slice, source, block, status);
    for (uint32_t row = 0; ok && row < self->slice.count; row++) ok = add_row(self, row, status);
    lm_slice_leave(&self->slice);
    return ok;
}

static bool add_kills(rescue *self, lm_part *part, const lm_block *block, lamina_status *status) {
    lm_addresses addresses = {0};
    bool ok = lm_addresses_load(&addresses, part, block, status);
    for (uint32_t row = 0; ok && row < block->rows; row++) {
        ok = add_by_row_id(self, lm_address_at(&addresses, row), KILL, status);
    }
    lm_addresses_release(&addresses);
    return ok;
}

static lm_step add_part(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    rescue *self = context;
    lm_part *part = NULL;
    bool ok = unless_damaged(lm_part_load(self->source, lm_key_number(key, 2), value, &part, status), status);
    bool is_open = part != NULL && part->descriptor.open;
    for (uint32_t i = 0; ok && is_open && i < part->rows.count; i++) {
        ok = unless_damaged(add_rows(self, (lm_source){.part = part}, i, status), status);
    }
    for (size_t i = 0; ok && is_open && i < part->kills.count; i++) {
        ok = unless_damaged(add_kills(self, part, &part->kills.blocks[i], status), status);
    }
    lm_part_release(part);
    return lm_continue_if(ok);
}

static lm_step add_entry(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    rescue *self = context;
    lm_entry *entry = NULL;
    lm_tail *tail = NULL;
    bool ok =
        lm_entry_parse(key, value, &self->layout, &entry, status) && lm_tail_create(1, &tail, status) &&
        (entry->killed_version == 0 || add_by_row_id(self, lm_entry_target(entry).address, KILL, status));
    if (ok && entry->layout != NULL) {
        lm_tail_append(tail, entry);
        ok = add_rows(self, (lm_source){.tail = tail}, 0, status);
    }
    lm_tail_release(tail);
    lm_entry_release(entry);
    return lm_continue_if(unless_damaged(ok, status));
}

/* Leaves the parser at the row's key. */
static lm_parser take_values(rescue *self, lm_record row) {
    lm_parser parser = {.rest = row.payload};
    lm_take_values(&parser, self->slice.schema->layout, self->values);
    return parser;
}

static bool add_by_key(rescue *self, lm_record row, lamina_status *status) {
    lm_parser parser = take_values(self, row);
    lm_bytes key = lm_take_sized(&parser);
    lm_buffer_clear(&self->key);
    lm_put(&self->key, key.data, key.size);
    lm_put(&self->key, row.key.data + row.key.size - SUFFIX_BYTES, SUFFIX_BYTES);
    return lm_buffer_ok(&self->key, status) &&
           lm_sorter_add(&self->by_key, lm_buffer_bytes(&self->key), row.payload, status);
}

static bool write_row(rescue *self, lm_record row, lamina_status *status) {
    take_values(self, row);
    self->count++;
    return lamina_write_row(self->write, self->values, status) == LAMINA_OK;
}

typedef bool row_taker(rescue *self, lm_record row, lamina_status *status);

/* Passes on the first record of each row id or key, unless it is a kill. */
static bool take_newest(rescue *self, lm_sorter *sorter, row_taker *take, lamina_status *status) {
    lm_buffer previous = {0};
    lm_record record;
    bool found = false;
    bool ok = lm_sorter_sort(sorter, status);
    while (ok && (ok = lm_sorter_next(sorter, &record, &found, status)) && found) {
        lm_bytes owner = {record.key.data, record.key.size - SUFFIX_BYTES};
        if (lm_bytes_equal(owner, lm_buffer_bytes(&previous))) continue;
        lm_buffer_clear(&previous);
        lm_put(&previous, owner.data, owner.size);
        ok = lm_buffer_ok(&previous, status) &&
             (record.key.data[record.key.size - 1] == KILL || take(self, record, status));
    }
    lm_buffer_free(&previous);
    return ok;
}

bool lm_rescue_rows(const lm_env *source, const lm_remains *table, lamina_write *write, uint64_t *count,
                    lamina_status *status) {
    rescue self = {.source = source, .slice = {.env = source, .schema = table->schema}, .write = write};
    self.by_row_id.directory = self.by_key.directory = source->staging;
    const lm_key parts = LM_KEY(LM_KEY_DESCRIPTOR, table->id, table->generation);
    const lm_key entries = LM_KEY(LM_KEY_TAIL, table->id, table->generation);
    bool skipped = false;
    bool ok = LM_NEW(self.values, table->schema->width, status) &&
              lm_salvage_visit(source->store, parts, add_part, &self, &skipped, status) &&
              lm_salvage_visit(source->store, entries, add_entry, &self, &skipped, status) &&
              take_newest(&self, &self.by_row_id, add_by_key, status) &&
              take_newest(&self, &self.by_key, write_row, status);
    *count = self.count;
    lm_slice_free(&self.slice);
    free(self.values);
    lm_layout_release(self.layout);
    lm_buffer_free(&self.key);
    lm_buffer_free(&self.payload);
    lm_sorter_free(&self.by_row_id);
    lm_sorter_free(&self.by_key);
    return ok;
}
