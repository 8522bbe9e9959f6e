#include "part/index.h"

#include <inttypes.h>

static const lamina_type NUMBERS = {.kind = LAMINA_BIGINT};

static void leave_run(lm_index_reader *reader) {
    lm_cache_release(reader->heads);
    lm_picker_close(&reader->rests);
    lm_picker_close(&reader->positions);
    reader->heads = NULL;
    reader->run = NULL;
}

void lm_index_reader_free(lm_index_reader *reader) {
    leave_run(reader);
    lm_cache_release(reader->filter);
    *reader = (lm_index_reader){.part = reader->part};
}

static bool open_chunk(const lm_index_reader *reader, const lm_index_block *run, unsigned chunk,
                       lm_picker *picker, lamina_status *status) {
    const lamina_type type = chunk == LM_REST_CHUNK ? (lamina_type){.kind = LAMINA_BINARY} : NUMBERS;
    return lm_picker_is_open(picker) ||
           lm_picker_open(picker, reader->part, run->first_chunk + chunk, type, run->rows, status);
}

static bool load_run(lm_index_reader *reader, const lm_index_block *run, lamina_status *status) {
    if (reader->run == run) return true;
    leave_run(reader);
    lm_part *part = reader->part;
    /* Consecutive keys, which have no filter, have no rests either. */
    bool needs_heads = run->has_filter && lm_bytes_head(run->first_key) != lm_bytes_head(run->last_key);
    unsigned first = needs_heads ? LM_HEAD_CHUNK : run->has_filter ? LM_REST_CHUNK : LM_POSITION_CHUNK;
    lm_cached *found[LM_FILTER_CHUNK] = {0};
    lm_cache_find_run(part->env->cache, lm_part_cache_key(part, run->first_chunk + first, LM_AS_STORED, 0),
                      LM_LENGTH(found) - first, found + first);
    reader->heads = found[LM_HEAD_CHUNK];
    lm_picker_adopt(&reader->rests, found[LM_REST_CHUNK]);
    lm_picker_adopt(&reader->positions, found[LM_POSITION_CHUNK]);
    if (needs_heads && reader->heads == NULL &&
        !lm_part_vector(part, run->first_chunk + LM_HEAD_CHUNK, NUMBERS, run->rows, &reader->heads, status))
        return false;
    if (run->has_filter && !open_chunk(reader, run, LM_REST_CHUNK, &reader->rests, status)) return false;
    if (!open_chunk(reader, run, LM_POSITION_CHUNK, &reader->positions, status)) return false;
    reader->run = run;
    return true;
}

static uint64_t head_at(const lm_index_reader *reader, uint32_t entry) {
    if (reader->heads == NULL)
        return lm_bytes_head(reader->run->first_key) + (reader->run->has_filter ? 0 : entry);
    return (uint64_t)lm_vector_integer(lm_cached_vector(reader->heads), entry) ^ (UINT64_C(1) << 63);
}

static bool read_rest(lm_index_reader *reader, uint32_t entry, lm_bytes *rest, lamina_status *status) {
    lamina_value value = {0};
    if (reader->rests.vector == NULL) lm_picker_forget(&reader->rests);
    if (reader->run->has_filter && !lm_picker_value(&reader->rests, entry, &value, status)) return false;
    *rest = (lm_bytes){value.size == 0 ? "" : value.bytes, value.size};
    return true;
}

/* Most comparisons need no rest, which is a miss of the processor's cache, or a page to expand. */
static bool compare_entry(lm_index_reader *reader, uint32_t entry, lm_bytes key, int *order,
                          lamina_status *status) {
    lm_split_key stored = {.head = head_at(reader, entry)};
    if (stored.head == lm_bytes_head(key) && !read_rest(reader, entry, &stored.rest, status)) return false;
    *order = lm_split_key_compare(stored, lm_key_split(key));
    return true;
}

static bool position_at(lm_index_reader *reader, const lm_part *owner, uint32_t entry, lm_position *position,
                        lamina_status *status) {
    lamina_value value;
    if (!lm_picker_value(&reader->positions, entry, &value, status)) return false;
    uint64_t number = (uint64_t)value.integer;
    uint64_t block = number / LM_BLOCK_ROWS;
    *position = (lm_position){(uint32_t)block, number % LM_BLOCK_ROWS};
    return (block < owner->rows.count && position->row < owner->rows.blocks[block].rows) ||
           lm_fail(status, LAMINA_CORRUPT, "%s of part %" PRIu64 " points outside it",
                   owner == reader->part ? "the key index" : "an index", owner->descriptor.chunks.id);
}

/* ---- By key ------------------------------------------------------------------------------------------ */

typedef struct {
    lm_index_reader *reader;
    lm_index_visitor visitor;
    void *context;
} visit;

static lm_step visit_entry(const visit *self, uint32_t entry, lm_bytes key, lamina_status *status) {
    lm_position position;
    if (!position_at(self->reader, self->reader->part, entry, &position, status)) return LM_FAILED;
    return self->visitor(self->context, key, position, status);
}

static bool filter_admits(lm_index_reader *reader, const lm_index_block *run, lm_bytes key, bool *admits,
                          lamina_status *status) {
    *admits = true;
    if (!run->has_filter) return true;
    uint32_t words = lm_filter_words(run->rows);
    if (reader->filtered != run) {
        lm_cached *filter = NULL;
        if (!lm_part_vector(reader->part, run->first_chunk + LM_FILTER_CHUNK, NUMBERS, words, &filter,
                            status))
            return false;
        lm_cache_release(reader->filter);
        reader->filter = filter;
        reader->filtered = run;
    }
    uint64_t hash = lm_hash_bytes(key);
    uint64_t word =
        (uint64_t)lm_vector_integer(lm_cached_vector(reader->filter), lm_filter_word(hash, words));
    *admits = (lm_filter_bits(hash) & ~word) == 0;
    return true;
}

/* The first entry that is not below the key, which lies within the run's bounds. */
static bool seek_entry(lm_index_reader *reader, lm_bytes key, uint32_t *entry, lamina_status *status) {
    const lm_index_block *run = reader->run;
    *entry = run->has_filter ? 0 : (uint32_t)(lm_bytes_head(key) - lm_bytes_head(run->first_key));
    for (uint32_t high = run->has_filter ? run->rows : 0; *entry < high;) {
        uint32_t middle = lm_picker_middle(&reader->rests, *entry, high);
        int order = 0;
        if (!compare_entry(reader, middle, key, &order, status)) return false;
        if (order < 0) {
            *entry = middle + 1;
        } else {
            high = middle;
        }
    }
    return true;
}

static lm_step search_run(visit *self, const lm_index_block *run, lm_bytes key, lamina_status *status) {
    lm_index_reader *reader = self->reader;
    bool admits = false;
    if (!filter_admits(reader, run, key, &admits, status)) return LM_FAILED;
    if (!admits) return LM_CONTINUE;
    uint32_t entry = 0;
    if (!load_run(reader, run, status) || !seek_entry(reader, key, &entry, status)) return LM_FAILED;
    lm_step step = LM_CONTINUE;
    for (int order = 0; step == LM_CONTINUE && entry < run->rows; entry++) {
        if (!compare_entry(reader, entry, key, &order, status)) return LM_FAILED;
        if (order != 0) break;
        step = visit_entry(self, entry, key, status);
    }
    return step;
}

/* The heads mostly decide, and spare a call. */
static int compare_keys(lm_bytes left, lm_bytes right) {
    return lm_split_key_compare(lm_key_split(left), lm_key_split(right));
}

/* The first run that does not end below the key. */
static size_t seek_run(const lm_index_reader *reader, lm_bytes key) {
    const lm_part *part = reader->part;
    const lm_index_block *last = reader->filtered;
    if (last != NULL && compare_keys(last->first_key, key) < 0 && compare_keys(key, last->last_key) <= 0)
        return (size_t)(last - part->index);
    size_t low = 0;
    for (size_t high = part->index_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_keys(part->index[middle].last_key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool lm_index_may_have(lm_index_reader *reader, lm_bytes key, bool *may, lamina_status *status) {
    const lm_part *part = reader->part;
    size_t run = seek_run(reader, key);
    *may = run < part->index_count && compare_keys(part->index[run].first_key, key) <= 0;
    return !*may || filter_admits(reader, &part->index[run], key, may, status);
}

bool lm_index_search(lm_index_reader *reader, lm_bytes key, lm_index_visitor visitor, void *context,
                     lamina_status *status) {
    const lm_part *part = reader->part;
    visit self = {reader, visitor, context};
    lm_step step = LM_CONTINUE;
    for (size_t run = seek_run(reader, key); step == LM_CONTINUE && run < part->index_count; run++) {
        if (compare_keys(part->index[run].first_key, key) > 0) break;
        step = search_run(&self, &part->index[run], key, status);
    }
    return step != LM_FAILED;
}

bool lm_index_find(lm_part *part, lm_bytes key, lm_index_visitor visitor, void *context,
                   lamina_status *status) {
    lm_index_reader reader = {.part = part};
    bool ok = lm_index_search(&reader, key, visitor, context, status);
    lm_index_reader_free(&reader);
    return ok;
}

static lm_step walk_run(visit *self, const lm_index_block *run, lm_buffer *key, lamina_status *status) {
    lm_index_reader *reader = self->reader;
    lm_step step = lm_continue_if(load_run(reader, run, status));
    for (uint32_t entry = 0; step == LM_CONTINUE && entry < run->rows; entry++) {
        lm_bytes rest;
        if (!read_rest(reader, entry, &rest, status)) return LM_FAILED;
        lm_buffer_clear(key);
        lm_put_ordered(key, head_at(reader, entry));
        lm_put(key, rest.data, rest.size);
        step = lm_buffer_ok(key, status) ? visit_entry(self, entry, lm_buffer_bytes(key), status) : LM_FAILED;
    }
    return step;
}

bool lm_index_walk(lm_part *part, lm_index_visitor visitor, void *context, lamina_status *status) {
    lm_index_reader reader = {.part = part};
    visit self = {&reader, visitor, context};
    lm_buffer key = {0};
    lm_step step = LM_CONTINUE;
    for (size_t i = 0; step == LM_CONTINUE && i < part->index_count; i++)
        step = walk_run(&self, &part->index[i], &key, status);
    lm_index_reader_free(&reader);
    lm_buffer_free(&key);
    return step != LM_FAILED;
}

/* ---- By number --------------------------------------------------------------------------------------- */

bool lm_key_precedes(lm_split_key key, lm_key_gap gap) {
    size_t size = gap.prefix.size;
    if (size < sizeof key.head) key.head &= ~(UINT64_MAX >> 8 * size);
    uint64_t head = lm_bytes_head(gap.prefix);
    if (key.head != head) return key.head < head;
    if (size <= sizeof key.head) return gap.past;
    lm_bytes rest = lm_key_rest(gap.prefix);
    if (key.rest.size > rest.size) key.rest.size = rest.size;
    int order = lm_keys_compare(key.rest, rest);
    return order != 0 ? order < 0 : gap.past;
}

bool lm_index_seek(lm_index_reader *reader, lm_key_gap gap, uint64_t *entry, lamina_status *status) {
    const lm_part *part = reader->part;
    size_t run = gap.prefix.size == 0 && gap.past ? part->index_count : 0;
    size_t high = gap.prefix.size == 0 ? run : part->index_count;
    /* A gap is often in the run of the last one, or of the filter that has just been asked. */
    const lm_index_block *last = reader->filtered != NULL ? reader->filtered : reader->run;
    if (run < high && last != NULL && lm_key_precedes(lm_key_split(last->first_key), gap) &&
        !lm_key_precedes(lm_key_split(last->last_key), gap)) {
        run = high = (size_t)(last - part->index);
    }
    while (run < high) {
        size_t middle = (run + high) / 2;
        if (lm_key_precedes(lm_key_split(part->index[middle].last_key), gap)) {
            run = middle + 1;
        } else {
            high = middle;
        }
    }
    *entry = (uint64_t)run * LM_BLOCK_ROWS;
    if (run == part->index_count || !lm_key_precedes(lm_key_split(part->index[run].first_key), gap))
        return true;
    if (!load_run(reader, &part->index[run], status)) return false;
    const uint64_t head = lm_bytes_head(gap.prefix);
    uint32_t low = 0;
    for (uint32_t end = reader->run->rows - 1; low < end;) {
        uint32_t middle = lm_picker_middle(&reader->rests, low, end);
        lm_split_key key = {.head = head_at(reader, middle)};
        if (key.head == head && !read_rest(reader, middle, &key.rest, status)) return false;
        if (lm_key_precedes(key, gap)) {
            low = middle + 1;
        } else {
            end = middle;
        }
    }
    *entry += low;
    return true;
}

bool lm_index_read(lm_index_reader *reader, const lm_part *owner, uint64_t entry, lm_split_key *key,
                   lm_position *position, lamina_status *status) {
    if (!load_run(reader, &reader->part->index[entry / LM_BLOCK_ROWS], status)) return false;
    key->head = head_at(reader, entry % LM_BLOCK_ROWS);
    return read_rest(reader, entry % LM_BLOCK_ROWS, &key->rest, status) &&
           position_at(reader, owner, entry % LM_BLOCK_ROWS, position, status);
}

uint64_t lm_index_distance(const lm_part *part, uint64_t from, uint64_t to) {
    uint64_t count = to % LM_BLOCK_ROWS - from % LM_BLOCK_ROWS;
    for (uint64_t run = from / LM_BLOCK_ROWS; run < to / LM_BLOCK_ROWS; run++) count += part->index[run].rows;
    return count;
}
