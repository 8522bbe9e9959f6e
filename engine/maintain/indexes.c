#include "maintain/indexes.h"

#include "table/indexing.h"

#include <inttypes.h>

bool lm_indexes_tidy(lm_catalog *catalog, lm_table *table, lamina_status *status) {
    lm_assert_held(&table->merge_lock);
    const lm_schema *schema = lm_table_schema(catalog, table, UINT64_MAX);
    bool sweeps = atomic_exchange(&table->swept_schema, schema->serial) != schema->serial;
    if (!sweeps && schema->definition.index_count == 0) return true;
    lm_generation generation = {0};
    if (!lm_table_generation(catalog, table, UINT64_MAX, &generation, status)) return false;
    const lm_view *view = generation.view;
    uint64_t parts = 0;
    for (size_t i = 0; i < view->count; i++) {
        if (view->sources[i].part != NULL) parts += lm_hash_integer(view->sources[i].part->serial);
    }
    bool ok = (!sweeps || lm_annexes_keep_only(view, schema, status)) &&
              ((!sweeps && parts == table->indexed_parts) || lm_annexes_store(view, schema, NULL, status));
    table->indexed_parts = parts;
    if (!ok) atomic_store(&table->swept_schema, 0);
    lm_view_release(generation.view);
    return ok;
}

/* ---- Checking ---------------------------------------------------------------------------------------- */

typedef struct {
    lm_part *part;
    const lm_index *index;
    lm_slice slice;
    lm_index_reader reader;
    lm_buffer key;
    uint64_t
        unindexed; /* The hashes of all keys with their positions: added for rows, subtracted for entries. */
} annex_check;

static bool damaged(const annex_check *self, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_CORRUPT, "part %" PRIu64 ": index '%s' %s",
                   self->part->descriptor.chunks.id, self->index->declared.name, what);
}

static uint64_t hash_entry(const annex_check *self, lm_position position) {
    return lm_hash_integer(lm_hash_bytes(lm_buffer_bytes(&self->key)) +
                           (uint64_t)position.block * LM_BLOCK_ROWS + position.row);
}

static bool add_rows(annex_check *self, lamina_status *status) {
    for (lm_position at = {0}; at.block < self->part->rows.count; at.block++) {
        if (!lm_slice_move(&self->slice, (lm_source){.part = self->part}, at.block, status)) return false;
        for (at.row = 0; at.row < self->slice.count; at.row++) {
            if (!lm_slice_index_key(&self->slice, self->index, at.row, &self->key, status)) return false;
            if (self->key.size > 0) self->unindexed += hash_entry(self, at);
        }
    }
    return true;
}

static bool subtract_entry(annex_check *self, uint64_t entry, lamina_status *status) {
    lm_split_key key;
    lm_position position;
    bool may = false;
    if (!lm_index_read(&self->reader, self->part, entry, &key, &position, status)) return false;
    if (entry > 0 && lm_split_key_compare(lm_key_split(lm_buffer_bytes(&self->key)), key) > 0)
        return damaged(self, "is out of order", status);
    lm_buffer_clear(&self->key);
    lm_put_ordered(&self->key, key.head);
    lm_put(&self->key, key.rest.data, key.rest.size);
    if (!lm_buffer_ok(&self->key, status)) return false;
    self->unindexed -= hash_entry(self, position);

    const lm_bytes whole = lm_buffer_bytes(&self->key);
    const lm_index_block *run = self->reader.run;
    if ((entry % LM_BLOCK_ROWS == 0 && !lm_bytes_equal(whole, run->first_key)) ||
        (entry % LM_BLOCK_ROWS == run->rows - 1 && !lm_bytes_equal(whole, run->last_key)))
        return damaged(self, "differs from its directory", status);
    return lm_index_may_have(&self->reader, whole, &may, status) &&
           (may || damaged(self, "cannot find one of its own keys", status));
}

static bool check_annex(annex_check *self, lamina_status *status) {
    const lm_part *runs = self->reader.part;
    if (!add_rows(self, status)) return false;
    for (uint64_t entry = 0; entry / LM_BLOCK_ROWS < runs->index_count;
         entry = lm_index_following(runs, entry)) {
        if (!subtract_entry(self, entry, status)) return false;
    }
    return self->unindexed == 0 || damaged(self, "differs from its rows", status);
}

bool lm_annexes_check(lm_part *part, const lm_schema *schema, lamina_status *status) {
    bool ok = true;
    for (size_t i = 0; ok && part->rows.count > 0 && i < schema->definition.index_count; i++) {
        annex_check self = {part, &schema->indexes[i], .slice = {.env = part->env, .schema = schema}};
        lm_part *runs = NULL;
        /* It is opened again, so that its chunks come from the store and not from the cache. */
        ok = lm_part_annex(part, schema, self.index, NULL, &self.key, &runs, status) &&
             (runs == NULL || (lm_part_open(part->env, &runs->descriptor, &self.reader.part, status) &&
                               check_annex(&self, status)));
        lm_index_reader_free(&self.reader);
        lm_part_release(self.reader.part);
        lm_part_release(runs);
        lm_slice_free(&self.slice);
        lm_buffer_free(&self.key);
    }
    return ok;
}
