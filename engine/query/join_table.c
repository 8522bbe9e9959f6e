#include "query/join_table.h"

enum { HEADS_PER_ROW = 8, FREE_HEADS = 4096, SIEVE_BITS_PER_ROW = 1024, MOST_SIEVE_BITS = 1 << 25 };

void lm_join_table_free(lm_join_table *table) {
    lm_band_free(&table->band, table->spool.query);
    lm_spool_free(&table->spool);
    lm_keys_free(&table->keys);
    free(table->next);
    free(table->matched);
    free(table->heads);
    free(table->bounds);
    free(table->sieve);
    if (table->held > 0) lm_within_budget(table->spool.query, &table->held, 0);
    *table = (lm_join_table){.spool = table->spool};
}

static bool read_keys(const lm_join_table *table, lm_stream *stream, lm_node *const *nodes, size_t piece,
                      lm_batch *keys) {
    lm_batch rows;
    if (!lm_spool_read(&table->spool, &stream->scratch, piece, &rows)) return false;
    const lm_frame frame = lm_frame_of(stream, &rows);
    keys->count = rows.count;
    return lm_evaluate_all(&frame, nodes, table->keys.width, &keys->columns);
}

/* A key whose values are not all integers in words, or that may differ the next time, gets bounds that are
 * empty. */
static bool bound_keys(lm_join_table *table, lm_stream *stream, lm_node *const *nodes) {
    const lm_scratch mark = stream->scratch;
    bool has_integers = false;
    for (size_t i = 0; i < table->keys.width; i++) {
        table->bounds[i] = (lm_interval){INT64_MAX, INT64_MIN};
        has_integers |= lm_type_storage(nodes[i]->expr->type) == LM_INTEGERS;
    }
    for (size_t piece = 0; has_integers && piece < lm_spool_pieces(&table->spool); piece++) {
        lm_batch keys;
        if (!read_keys(table, stream, nodes, piece, &keys)) return false;
        for (size_t i = 0; i < table->keys.width; i++) {
            const lm_array *key = &keys.columns[i];
            if (!lm_array_has_integers(key) || lm_type_is_wide(key->type) || nodes[i]->is_volatile) continue;
            table->bounds[i] =
                lm_interval_with(lm_interval_with(table->bounds[i], key->bounds.min), key->bounds.max);
        }
        lm_scratch_return_to(&stream->scratch, &mark);
    }
    return true;
}

/* A key outside the bounds, or NULL, gets the place after the last. */
LM_VECTORISED void place_directly(const lm_array *flat, lm_interval bounds, uint32_t count,
                                  uint32_t *restrict places) {
    const int64_t *words = flat->words;
    const uint8_t *nulls = flat->nulls;
    uint32_t outside = (uint32_t)lm_interval_spread(bounds) + 1;
    for (size_t row = 0; row < count; row++) {
        int64_t word = words[row];
        bool is_within = (word >= bounds.min) & (word <= bounds.max);
        places[row] = is_within ? (uint32_t)word - (uint32_t)bounds.min : outside;
    }
    for (size_t row = 0; nulls != NULL && row < count; row++)
        places[row] = nulls[row] != 0 ? outside : places[row];
}

/* The key whose bounds are widest is likely to leave the most bits clear. */
static bool choose_sieve(lm_join_table *table, const lamina_plan *plan, lamina_status *status) {
    uint64_t widest = 0;
    for (size_t i = 0; !table->is_direct && i < plan->key_count; i++) {
        uint64_t spread = lm_interval_spread(table->bounds[i]);
        if (plan->keys[i].null_matches || table->bounds[i].min > table->bounds[i].max || spread <= widest ||
            spread >= MOST_SIEVE_BITS || spread / SIEVE_BITS_PER_ROW > table->count) {
            continue;
        }
        widest = spread;
        table->sieved_key = i;
    }
    return widest == 0 || LM_NEW(table->sieve, widest / 64 + 2, status);
}

static bool place_in_sieve(const lm_join_table *table, lm_scratch *scratch, lm_array key, uint32_t count,
                           uint32_t *places) {
    if (!lm_array_flatten(scratch, &key, count)) return false;
    place_directly(&key, table->bounds[table->sieved_key], count, places);
    return true;
}

/* Sets each row's place among the heads, or LM_NONE if it can match nothing. */
static bool place_rows(lm_join_table *table, const lamina_plan *plan, lm_scratch *scratch, lm_batch *keys,
                       uint32_t *places) {
    if (table->is_direct) {
        if (!lm_array_flatten(scratch, keys->columns, keys->count)) return false;
        place_directly(keys->columns, *table->bounds, keys->count, places);
    } else {
        lm_numbers numbers;
        if (table->sieve != NULL) {
            if (!place_in_sieve(table, scratch, keys->columns[table->sieved_key], keys->count, places))
                return false;
            for (size_t row = 0; row < keys->count; row++)
                table->sieve[places[row] / 64] |= UINT64_C(1) << places[row] % 64;
        }
        if (!lm_keys_add(&table->keys, scratch, keys->columns, keys->count, &numbers) ||
            !lm_numbers_spread(scratch, &numbers, keys->count)) {
            return false;
        }
        memcpy(places, numbers.of_row, keys->count * sizeof *places);
    }
    for (size_t i = 0; i < plan->key_count; i++) {
        if (plan->keys[i].null_matches || keys->columns[i].nulls == NULL) continue;
        for (uint32_t row = 0; row < keys->count; row++) {
            if (lm_array_is_null(&keys->columns[i], row)) places[row] = LM_NONE;
        }
    }
    return true;
}

/* `next` comes with each row's place. */
static bool link_rows(lm_join_table *table, lamina_status *status) {
    size_t head_count = (table->is_direct ? lm_interval_spread(*table->bounds) + 1 : table->keys.count) + 1;
    table->head_count = head_count;
    uint32_t *heads = table->heads = malloc(head_count * sizeof *heads);
    uint32_t *next = table->next;
    uint32_t ends = LM_NONE;
    if (heads == NULL) return lm_no_memory(status);
    memset(heads, 0xff, head_count * sizeof *heads);
    for (uint32_t row = table->count; row-- > 0;) {
        uint32_t place = next[row];
        if (place == LM_NONE) continue;
        ends &= next[row] = heads[place];
        heads[place] = row;
        table->chains += next[row] == LM_NONE;
    }
    table->has_duplicates = ends != LM_NONE;
    size_t bytes = lm_keys_bytes(&table->keys) + (head_count + table->count) * sizeof *heads;
    lm_within_budget(table->spool.query, &table->held, bytes);
    return true;
}

bool lm_join_table_index(lm_join_table *table, lm_stream *stream, lm_node *const *keys) {
    const lamina_plan *plan = stream->step->plan;
    lamina_status *status = stream->scratch.status;
    table->count = table->spool.rows.count;
    table->keys.width = plan->key_count;
    if (!LM_NEW(table->bounds, plan->key_count, status) || !LM_NEW(table->next, table->count, status) ||
        !bound_keys(table, stream, keys)) {
        return false;
    }
    uint64_t most_heads = (uint64_t)table->count * HEADS_PER_ROW + FREE_HEADS;
    table->is_direct = plan->key_count == 1 && !plan->keys->null_matches &&
                       table->bounds->min <= table->bounds->max &&
                       lm_interval_spread(*table->bounds) < (most_heads < INT32_MAX ? most_heads : INT32_MAX);
    if (!choose_sieve(table, plan, status)) return false;
    const lm_scratch mark = stream->scratch;
    uint32_t *places = table->next;
    for (size_t piece = 0; piece < lm_spool_pieces(&table->spool); piece++) {
        lm_batch batch;
        if (!read_keys(table, stream, keys, piece, &batch) ||
            !place_rows(table, plan, &stream->scratch, &batch, places)) {
            return false;
        }
        places += batch.count;
        lm_scratch_return_to(&stream->scratch, &mark);
    }
    return link_rows(table, status);
}

static void find_heads(const lm_join_table *table, const uint32_t *numbers, uint32_t count,
                       uint32_t *firsts) {
    uint32_t outside = table->keys.count;
    for (size_t i = 0; i < count; i++) firsts[i] = table->heads[numbers[i] < outside ? numbers[i] : outside];
}

static bool find_by_hash(const lm_join_table *table, lm_scratch *scratch, const lm_array *keys,
                         uint32_t count, uint32_t *firsts) {
    lm_numbers numbers;
    uint32_t *of_cell = NULL;
    if (!lm_keys_find(&table->keys, scratch, keys, count, &numbers)) return false;
    if (numbers.of_row != NULL) {
        find_heads(table, numbers.of_row, count, firsts);
        return true;
    }
    find_heads(table, numbers.of_sample, numbers.cells.sample_count, firsts);
    if (!lm_cells_table(scratch, &numbers.cells, firsts, &of_cell)) return false;
    lm_gather_codes(of_cell, numbers.cells.of_row, count, firsts);
    return true;
}

static bool find_through_sieve(const lm_join_table *table, lm_scratch *scratch, lm_array *keys,
                               uint32_t count, uint32_t *firsts) {
    const uint64_t *sieve = table->sieve;
    uint32_t *rows = NULL;
    uint32_t *found = NULL;
    size_t passed = 0;
    if (!LM_TAKE(scratch, rows, count) ||
        !place_in_sieve(table, scratch, keys[table->sieved_key], count, firsts))
        return false;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        rows[passed] = (uint32_t)row;
        passed += sieve[firsts[row] / 64] >> firsts[row] % 64 & 1;
    }
    if (passed == count) return find_by_hash(table, scratch, keys, count, firsts);
    memset(firsts, 0xff, count * sizeof *firsts);
    if (passed == 0) return true;
    if (!LM_TAKE(scratch, found, passed) ||
        !lm_arrays_select(scratch, keys, table->keys.width, rows, (uint32_t)passed) ||
        !find_by_hash(table, scratch, keys, (uint32_t)passed, found)) {
        return false;
    }
    for (size_t i = 0; i < passed; i++) firsts[rows[i]] = found[i];
    return true;
}

bool lm_join_table_find(const lm_join_table *table, lm_scratch *scratch, lm_array *keys, uint32_t count,
                        uint32_t **firsts) {
    if (!LM_TAKE(scratch, *firsts, count)) return false;
    if (table->sieve != NULL) return find_through_sieve(table, scratch, keys, count, *firsts);
    if (!table->is_direct) return find_by_hash(table, scratch, keys, count, *firsts);
    if (!lm_array_flatten(scratch, keys, count)) return false;
    place_directly(keys, *table->bounds, count, *firsts);
    lm_gather_codes(table->heads, *firsts, count, *firsts);
    return true;
}
