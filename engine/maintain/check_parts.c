/* Checking one part: its blocks, and that its key index agrees with its rows. */
#include "maintain/check_parts.h"

#include "part/ordered.h"
#include "table/indexing.h"

#include <inttypes.h>

typedef struct {
    lm_part *part;
    lm_slice slice;
    lamina_value *values;
    lm_buffer key;
    uint64_t unindexed; /* The hashes of all keys with their positions: added for rows, subtracted for the
                           index. */
} part_check;

static bool damaged(const part_check *self, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_CORRUPT, "part %" PRIu64 ": %s", self->part->descriptor.chunks.id, what);
}

static bool addresses_are_sound(const lm_part *part, const lm_blocks *list, const lm_addresses *stored) {
    const lm_block *block = stored->block;
    bool has_ends = list == &part->kills || !part->descriptor.open;
    for (uint32_t row = 0; row < block->rows; row++) {
        lm_address address = lm_address_at(stored, row);
        uint64_t end = lm_end_at(stored, row);
        if (row > 0 && lm_address_compare(lm_address_at(stored, row - 1), address) >= 0) return false;
        if (has_ends ? end <= address.version : end != 0) return false;
        if (end < block->min_end || end > block->max_end || lm_is_provisional(end)) return false;
        if (lm_is_provisional(address.version) || lm_is_provisional(address.row_id)) return false;
    }
    return lm_address_compare(lm_address_at(stored, 0), block->first) == 0 &&
           lm_address_compare(lm_address_at(stored, block->rows - 1), block->last) == 0 &&
           (block == list->blocks ||
            lm_sort_key_compare(lm_block_last(block - 1), lm_block_first(block)) < 0);
}

static bool check_addresses(const part_check *self, const lm_blocks *list, const lm_block *block,
                            lamina_status *status) {
    lm_addresses stored = {.block = block};
    bool ok = true;
    for (unsigned chunk = 0; ok && chunk < LM_LENGTH(stored.chunks); chunk++) {
        ok = lm_block_numbers(self->part, block, chunk, &stored.chunks[chunk], status);
    }
    ok = ok &&
         (addresses_are_sound(self->part, list, &stored) ||
          damaged(self, "the addresses in a block are out of order, or differ from its directory", status));
    lm_addresses_release(&stored);
    return ok;
}

static bool statistics_hold(const lm_vector *vector, const lm_statistics *statistics) {
    uint32_t nulls = 0;
    for (uint32_t row = 0; row < vector->count; row++) {
        lamina_value value = lm_vector_value(vector, row);
        nulls += lm_is_null(&value);
        if (lm_is_null(&value)) continue;
        if (lm_value_rank(&value) < statistics->min || lm_value_rank(&value) > statistics->max) return false;
    }
    return nulls == statistics->null_count;
}

static bool check_columns(const part_check *self, const lm_block *block, lamina_status *status) {
    const lm_layout *layout = lm_block_layout(self->part, block);
    for (size_t i = 0; i < layout->count; i++) {
        lm_cached *column = NULL;
        if (!lm_part_vector(self->part, block->first_chunk + LM_FIRST_COLUMN_CHUNK + i,
                            layout->columns[i].type, block->rows, &column, status)) {
            return false;
        }
        bool sound = statistics_hold(lm_cached_vector(column), &block->statistics[i]);
        lm_cache_release(column);
        if (!sound) return damaged(self, "the statistics of a column differ from its values", status);
    }
    return true;
}

static uint64_t hash_entry(lm_bytes key, lm_position position) {
    return lm_hash_integer(lm_hash_bytes(key) + (uint64_t)position.block * LM_BLOCK_ROWS + position.row);
}

static bool check_keys_and_partition(part_check *self, uint32_t block, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    if (!lm_slice_move(&self->slice, (lm_source){.part = self->part}, block, status)) return false;
    for (uint32_t row = 0; row < self->slice.count; row++) {
        for (size_t i = schema->first_partition; i < schema->width; i++) {
            if (!lm_slice_value(&self->slice, i, row, &self->values[i - schema->first_partition], status))
                return false;
        }
        if (!lm_encode_partition(&self->key, self->values, NULL, schema->definition.partition_count, status))
            return false;
        if (!lm_bytes_equal(lm_buffer_bytes(&self->key), self->slice.block->partition)) {
            return damaged(self, "a row is in the block of another partition", status);
        }
        if (schema->definition.key_count == 0) continue;
        if (!lm_slice_key(&self->slice, row, self->values, &self->key, status)) return false;
        self->unindexed += hash_entry(lm_buffer_bytes(&self->key), (lm_position){block, row});
    }
    return true;
}

static lm_step note_found(void *found, lm_bytes key, lm_position position, lamina_status *status) {
    (void)key, (void)position, (void)status;
    *(bool *)found = true;
    return LM_STOP;
}

/* Looking each key up as well covers the order of the index, its directory and its filters. */
static lm_step check_index_entry(void *context, lm_bytes key, lm_position position, lamina_status *status) {
    part_check *self = context;
    bool found = false;
    self->unindexed -= hash_entry(key, position);
    return lm_continue_if(lm_index_find(self->part, key, note_found, &found, status) &&
                          (found || damaged(self, "its key index cannot find one of its own keys", status)));
}

static bool check_all(part_check *self, lamina_status *status) {
    lm_part *part = self->part;
    for (uint32_t i = 0; i < part->rows.count; i++) {
        const lm_block *block = &part->rows.blocks[i];
        if (!check_addresses(self, &part->rows, block, status) || !check_columns(self, block, status) ||
            !check_keys_and_partition(self, i, status)) {
            return false;
        }
    }
    for (size_t i = 0; i < part->kills.count; i++) {
        if (!check_addresses(self, &part->kills, &part->kills.blocks[i], status)) return false;
    }
    return lm_index_walk(part, check_index_entry, self, status) &&
           (self->unindexed == 0 || damaged(self, "its key index differs from its rows", status));
}

/* Reads every chunk from the store, and compares it with the directory and the key index. */
bool lm_check_part(lm_checker *checker, const lm_schema *schema, lm_part *part, lamina_status *status) {
    const lm_env *env = &checker->engine->catalog.env;
    part_check self = {.slice = {.env = env, .schema = schema}};
    /* The part is opened again, so that its chunks come from the store and not from the cache. The caller's
     * reference on it keeps those chunks from being deleted. */
    bool ok = lm_part_open(env, &part->descriptor, &self.part, status) &&
              LM_NEW(self.values, schema->width, status) && check_all(&self, status);
    lm_slice_free(&self.slice);
    free(self.values);
    lm_buffer_free(&self.key);
    lm_part_release(self.part);
    return ok;
}
