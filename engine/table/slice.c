#include "table/slice.h"

#include "column/builder.h"
#include "part/ordered.h"
#include "table/versions.h"

static bool is_filled(const lm_slot *slot) {
    return slot->vector != NULL || lm_picker_is_open(&slot->picker);
}

void lm_slice_leave(lm_slice *slice) {
    for (size_t i = 0; slice->slots != NULL && i < slice->schema->width + LM_HIDDEN_COLUMNS; i++) {
        lm_slot *slot = &slice->slots[i];
        if (!is_filled(slot)) continue;
        lm_picker_close(&slot->picker);
        slot->vector = NULL;
        if (slot->built == NULL) continue;
        free(slot->built);
        slot->built = NULL;
    }
    lm_addresses_release(&slice->addresses);
    slice->source = (lm_source){0};
    slice->block = NULL;
    slice->has_every_column = false;
}

void lm_slice_free(lm_slice *slice) {
    lm_slice_leave(slice);
    free(slice->slots);
    slice->slots = NULL;
}

bool lm_slice_move(lm_slice *slice, lm_source source, uint32_t block, lamina_status *status) {
    lm_assert(source.part != NULL ? block < source.part->rows.count : source.tail != NULL);
    if (source.part != NULL && slice->block == &source.part->rows.blocks[block]) return true;
    lm_slice_leave(slice);
    if (slice->slots == NULL && !LM_NEW(slice->slots, slice->schema->width + LM_HIDDEN_COLUMNS, status))
        return false;
    slice->source = source;
    slice->block = source.part == NULL ? NULL : &source.part->rows.blocks[block];
    slice->count = source.part == NULL ? lm_tail_count(source.tail) : slice->block->rows;
    return true;
}

bool lm_slice_load_addresses(lm_slice *slice, lamina_status *status) {
    return slice->addresses.block != NULL ||
           lm_addresses_load(&slice->addresses, slice->source.part, slice->block, status);
}

bool lm_slice_sort_key(lm_slice *slice, uint32_t row, lm_sort_key *sort_key, lamina_status *status) {
    if (slice->block == NULL) {
        *sort_key = lm_tail_entry(slice->source.tail, row)->sort_key;
        return true;
    }
    if (!lm_slice_load_addresses(slice, status)) return false;
    *sort_key = (lm_sort_key){slice->block->partition, lm_address_at(&slice->addresses, row)};
    return true;
}

const lm_layout *lm_slice_layout(const lm_slice *slice, uint32_t row) {
    if (slice->block != NULL) return lm_block_layout(slice->source.part, slice->block);
    return lm_tail_entry(slice->source.tail, row)->layout;
}

static bool hidden_value(lm_slice *slice, size_t column, uint32_t row, lamina_value *value,
                         lamina_status *status) {
    lm_sort_key sort_key;
    if (!lm_slice_sort_key(slice, row, &sort_key, status)) return false;
    uint64_t version = sort_key.address.version;
    *value = (lamina_value){.type = lm_schema_type_at(slice->schema, column), .integer = (int64_t)version};
    if (column == slice->schema->width + LM_ROW_ID_COLUMN) {
        value->integer = (int64_t)sort_key.address.row_id;
    } else if (lm_is_provisional(version)) {
        *value = (lamina_value){0};
    } else if (value->type.kind == LAMINA_TIMESTAMP) {
        if (slice->timed_version != version &&
            !lm_commit_time(slice->env->store, version, &slice->time, status)) {
            return false;
        }
        slice->timed_version = version;
        value->integer = slice->time;
    }
    return true;
}

static bool convert_vector(const lm_column *column, const lm_vector *stored, lm_vector **converted,
                           lamina_status *status) {
    lm_builder *builder = NULL;
    bool ok = lm_builder_create(column->declared.type, &builder, status);
    for (uint32_t row = 0; ok && row < stored->count; row++) {
        char text[LAMINA_TEXT_SIZE];
        lamina_value value = lm_vector_value(stored, row);
        lm_column_convert(column, &value, text);
        ok = lm_builder_add(builder, &value, 1, 1, status);
    }
    ok = ok && lm_builder_vector(builder, converted, status);
    lm_builder_free(builder);
    return ok;
}

static bool convert_chunk(const lm_slice *slice, const lm_column *column, uint64_t ordinal,
                          lamina_type stored_type, lm_cached **vector, lamina_status *status) {
    lm_part *part = slice->source.part;
    lm_cache_key key = lm_part_cache_key(part, ordinal, LM_CONVERTED, lm_column_chain_hash(column));
    *vector = lm_cache_find(slice->env->cache, key);
    if (*vector != NULL) return true;
    lm_cached *stored = NULL;
    lm_vector *converted = NULL;
    bool ok = lm_part_vector(part, ordinal, stored_type, slice->count, &stored, status) &&
              convert_vector(column, lm_cached_vector(stored), &converted, status) &&
              lm_cache_insert(slice->env->cache, key, converted, converted->footprint, vector, status);
    lm_cache_release(stored);
    return ok;
}

static bool open_chunk(lm_slice *slice, const lm_column *column, size_t stored_at, bool whole,
                       lm_picker *picker, lamina_status *status) {
    lm_part *part = slice->source.part;
    lamina_type stored_type = lm_slice_layout(slice, 0)->columns[stored_at].type;
    uint64_t ordinal = slice->block->first_chunk + LM_FIRST_COLUMN_CHUNK + stored_at;
    bool converts =
        !lm_type_equal(stored_type, column->declared.type) && lm_column_reads(column, stored_type);
    if (!converts && !whole) return lm_picker_open(picker, part, ordinal, stored_type, slice->count, status);
    lm_cached *vector = NULL;
    bool ok = converts ? convert_chunk(slice, column, ordinal, stored_type, &vector, status)
                       : lm_part_next_vector(part, ordinal, stored_type, slice->count, &slice->decoded,
                                             &vector, status);
    lm_picker_adopt(picker, vector);
    return ok;
}

/* Fills the slot of one of the schema's columns in a block. Unless `whole`, it may be left without a vector.
 */
static bool load_column(lm_slice *slice, size_t index, bool whole, lamina_status *status) {
    const lm_column *column = &slice->schema->columns[index];
    const lamina_column *declared = &column->declared;
    lm_slot *slot = &slice->slots[index];
    size_t stored_at = 0;
    bool ok = true;
    if (slot->vector != NULL) return true;
    if (lm_picker_is_open(&slot->picker)) {
        ok = !whole || lm_picker_decode(&slot->picker, status);
    } else if (lm_layout_has(lm_slice_layout(slice, 0), declared->id, index, &stored_at)) {
        ok = open_chunk(slice, column, stored_at, whole, &slot->picker, status);
    } else {
        ok = lm_vector_constant(declared->type, &column->filler, slice->count, &slot->built, status);
    }
    slot->vector = slot->built != NULL ? slot->built : slot->picker.vector;
    return ok;
}

bool lm_slice_load(lm_slice *slice, size_t column, const lm_vector **vector, lamina_status *status) {
    lm_assert(slice->block != NULL && column < slice->schema->width);
    bool ok = load_column(slice, column, true, status);
    *vector = slice->slots[column].vector;
    return ok;
}

bool lm_slice_picks(lm_slice *slice, size_t column, uint32_t count, bool *picks, lamina_status *status) {
    enum { ROWS_DECODED_PER_ROW_PICKED = 256 };
    *picks = count <= slice->count / ROWS_DECODED_PER_ROW_PICKED;
    if (*picks && !load_column(slice, column, false, status)) return false;
    *picks = *picks && slice->slots[column].vector == NULL;
    return true;
}

bool lm_slice_decode(lm_slice *slice, size_t column, uint32_t row, lamina_value *value,
                     lamina_status *status) {
    if (column >= slice->schema->width) return hidden_value(slice, column, row, value, status);
    if (slice->block != NULL) {
        lm_slot *slot = &slice->slots[column];
        if (!load_column(slice, column, false, status)) return false;
        if (slot->vector == NULL) return lm_picker_value(&slot->picker, row, value, status);
        *value = lm_vector_value(slot->vector, row);
        return true;
    }
    const lm_column *wanted = &slice->schema->columns[column];
    const lm_entry *entry = lm_tail_entry(slice->source.tail, row);
    size_t stored_at = 0;
    bool stored = lm_layout_has(entry->layout, wanted->declared.id, column, &stored_at);
    *value = stored ? entry->values[stored_at] : wanted->filler;
    lm_column_convert(wanted, value, slice->slots[column].text);
    return true;
}

/* Fills the empty slots that the cache can, in a block that is stored under the schema's own columns. */
static void take_cached_columns(lm_slice *slice) {
    size_t width = slice->schema->width;
    for (size_t first = 0; first < width; first += LM_CACHE_RUN) {
        lm_cached *found[LM_CACHE_RUN];
        size_t count = width - first < LM_CACHE_RUN ? width - first : LM_CACHE_RUN;
        uint64_t ordinal = slice->block->first_chunk + LM_FIRST_COLUMN_CHUNK + first;
        lm_cache_find_run(slice->env->cache, lm_part_cache_key(slice->source.part, ordinal, LM_AS_STORED, 0),
                          count, found);
        for (size_t i = 0; i < count; i++) {
            lm_slot *slot = &slice->slots[first + i];
            if (found[i] == NULL || is_filled(slot)) {
                lm_cache_release(found[i]);
                continue;
            }
            lm_picker_adopt(&slot->picker, found[i]);
            slot->vector = lm_cached_vector(found[i]);
        }
    }
}

/* A row's values lie in as many cache lines as there are columns. Asked for together, they arrive together.
 */
bool lm_slice_expect_row(lm_slice *slice, uint32_t row, lamina_status *status) {
    if (slice->block == NULL || slice->has_every_column) return true;
    if (lm_layout_equal(lm_slice_layout(slice, 0), slice->schema->layout)) take_cached_columns(slice);
    for (size_t column = 0; column < slice->schema->width; column++) {
        if (slice->slots[column].vector == NULL && !load_column(slice, column, false, status)) return false;
    }
    for (size_t column = 0; column < slice->schema->width; column++) {
        const lm_vector *vector = slice->slots[column].vector;
        if (vector == NULL) continue;
        if (vector->width > 0) __builtin_prefetch((const char *)vector->codes + (size_t)row * vector->width);
        if (vector->nulls != NULL) __builtin_prefetch(&vector->nulls[row / 64]);
    }
    slice->has_every_column = true;
    return true;
}

bool lm_slice_row(lm_slice *slice, uint32_t row, lamina_value *values, lamina_status *status) {
    if (!lm_slice_expect_row(slice, row, status)) return false;
    for (size_t column = 0; column < slice->schema->width; column++) {
        if (!lm_slice_value(slice, column, row, &values[column], status)) return false;
    }
    return true;
}

bool lm_slice_key(lm_slice *slice, uint32_t row, lamina_value *values, lm_buffer *key,
                  lamina_status *status) {
    const lm_schema *schema = slice->schema;
    for (size_t i = 0; i < schema->definition.key_count; i++) {
        if (!lm_slice_value(slice, schema->key_columns[i], row, &values[i], status)) return false;
    }
    return lm_encode_key(key, values, NULL, schema->definition.key_count, status);
}

static bool build_vector(lm_slice *slice, size_t column, const lm_mask *rows, lamina_status *status) {
    lm_slot *slot = &slice->slots[column];
    lm_builder *builder = NULL;
    bool ok = lm_builder_create(lm_schema_type_at(slice->schema, column), &builder, status);
    for (uint32_t row = 0; ok && row < slice->count; row++) {
        lamina_value value = {0};
        ok = (!lm_mask_has(rows, row) || lm_slice_decode(slice, column, row, &value, status)) &&
             lm_builder_add(builder, &value, 1, 1, status);
    }
    ok = ok && lm_builder_vector(builder, &slot->built, status);
    slot->vector = slot->built;
    lm_builder_free(builder);
    return ok;
}

bool lm_slice_vector(lm_slice *slice, size_t column, const lm_mask *rows, const lm_vector **vector,
                     lamina_status *status) {
    lm_assert(column < slice->schema->width + LM_HIDDEN_COLUMNS);
    bool is_chunk = slice->block != NULL && column < slice->schema->width;
    if (slice->slots[column].vector == NULL &&
        !(is_chunk ? load_column(slice, column, true, status) : build_vector(slice, column, rows, status))) {
        return false;
    }
    *vector = slice->slots[column].vector;
    return lm_type_equal((*vector)->type, lm_schema_type_at(slice->schema, column)) ||
           lm_fail(status, LAMINA_CORRUPT, "column '%s' has rows of a type that it cannot read",
                   lm_schema_name_at(slice->schema, column));
}
