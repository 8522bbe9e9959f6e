#include "part/index.h"

#include <inttypes.h>

static const lamina_type NUMBERS = {.kind = LAMINA_BIGINT};

typedef struct {
    lm_part *part;
    lm_cached *chunks[LM_FILTER_CHUNK];
    lm_index_visitor visitor;
    void *context;
} run_reader;

static bool load_run(run_reader *reader, const lm_index_block *run, lamina_status *status) {
    for (unsigned chunk = 0; chunk < LM_LENGTH(reader->chunks); chunk++) {
        lamina_type type = chunk == LM_REST_CHUNK ? (lamina_type){.kind = LAMINA_BINARY} : NUMBERS;
        if (!lm_part_vector(reader->part, run->first_chunk + chunk, type, run->rows, &reader->chunks[chunk],
                            status)) {
            return false;
        }
    }
    return true;
}

static void release_run(run_reader *reader) {
    for (unsigned chunk = 0; chunk < LM_LENGTH(reader->chunks); chunk++) {
        lm_cache_release(reader->chunks[chunk]);
        reader->chunks[chunk] = NULL;
    }
}

static int64_t head_at(const run_reader *reader, uint32_t entry) {
    return lm_vector_integer(lm_cached_vector(reader->chunks[LM_HEAD_CHUNK]), entry);
}

static lm_bytes rest_at(const run_reader *reader, uint32_t entry) {
    const lm_vector *rests = lm_cached_vector(reader->chunks[LM_REST_CHUNK]);
    return lm_vector_entry(rests, lm_vector_code(rests, entry));
}

static int compare_entry(const run_reader *reader, uint32_t entry, lm_bytes key) {
    int64_t head = head_at(reader, entry);
    if (head != lm_key_head(key)) return head < lm_key_head(key) ? -1 : 1;
    return lm_bytes_compare(rest_at(reader, entry), lm_key_rest(key));
}

static lm_step visit_entry(const run_reader *reader, uint32_t entry, lm_bytes key, lamina_status *status) {
    uint64_t number = (uint64_t)lm_vector_integer(lm_cached_vector(reader->chunks[LM_POSITION_CHUNK]), entry);
    uint64_t block = number / LM_BLOCK_ROWS;
    uint32_t row = number % LM_BLOCK_ROWS;
    const lm_blocks *rows = &reader->part->rows;
    if (block < rows->count && row < rows->blocks[block].rows) {
        return reader->visitor(reader->context, key, (lm_position){(uint32_t)block, row}, status);
    }
    lm_status_set(status, LAMINA_CORRUPT, "the key index of part %" PRIu64 " points outside it",
                  reader->part->descriptor.chunks.id);
    return LM_FAILED;
}

static bool filter_admits(lm_part *part, const lm_index_block *run, lm_bytes key, bool *admits,
                          lamina_status *status) {
    *admits = true;
    if (!run->has_filter) return true;
    uint32_t words = lm_filter_words(run->rows);
    lm_cached *filter = NULL;
    if (!lm_part_vector(part, run->first_chunk + LM_FILTER_CHUNK, NUMBERS, words, &filter, status))
        return false;
    uint64_t hash = lm_hash_bytes(key);
    uint64_t word = (uint64_t)lm_vector_integer(lm_cached_vector(filter), lm_filter_word(hash, words));
    *admits = (lm_filter_bits(hash) & ~word) == 0;
    lm_cache_release(filter);
    return true;
}

/* The first entry that is not below the key, which lies within the run's bounds. */
static uint32_t seek_entry(const run_reader *reader, const lm_index_block *run, lm_bytes key) {
    if (!run->has_filter) return (uint32_t)(lm_bytes_head(key) - lm_bytes_head(run->first_key));
    uint32_t low = 0;
    for (uint32_t high = run->rows; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (compare_entry(reader, middle, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static lm_step search_run(run_reader *reader, const lm_index_block *run, lm_bytes key,
                          lamina_status *status) {
    bool admits = false;
    if (!filter_admits(reader->part, run, key, &admits, status)) return LM_FAILED;
    if (!admits) return LM_CONTINUE;
    if (!load_run(reader, run, status)) return LM_FAILED;
    lm_step step = LM_CONTINUE;
    for (uint32_t entry = seek_entry(reader, run, key);
         step == LM_CONTINUE && entry < run->rows && compare_entry(reader, entry, key) == 0; entry++) {
        step = visit_entry(reader, entry, key, status);
    }
    return step;
}

bool lm_index_find(lm_part *part, lm_bytes key, lm_index_visitor visitor, void *context,
                   lamina_status *status) {
    size_t low = 0;
    for (size_t high = part->index_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (lm_bytes_compare(part->index[middle].last_key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    run_reader reader = {.part = part, .visitor = visitor, .context = context};
    lm_step step = LM_CONTINUE;
    for (; step == LM_CONTINUE && low < part->index_count; low++) {
        if (lm_bytes_compare(part->index[low].first_key, key) > 0) break;
        step = search_run(&reader, &part->index[low], key, status);
        release_run(&reader);
    }
    return step != LM_FAILED;
}

static lm_step walk_run(run_reader *reader, const lm_index_block *run, lm_buffer *key,
                        lamina_status *status) {
    lm_step step = lm_continue_if(load_run(reader, run, status));
    for (uint32_t entry = 0; step == LM_CONTINUE && entry < run->rows; entry++) {
        lm_bytes rest = rest_at(reader, entry);
        lm_buffer_clear(key);
        lm_put_ordered(key, (uint64_t)head_at(reader, entry) ^ (UINT64_C(1) << 63));
        lm_put(key, rest.data, rest.size);
        step =
            lm_buffer_ok(key, status) ? visit_entry(reader, entry, lm_buffer_bytes(key), status) : LM_FAILED;
    }
    return step;
}

bool lm_index_walk(lm_part *part, lm_index_visitor visitor, void *context, lamina_status *status) {
    run_reader reader = {.part = part, .visitor = visitor, .context = context};
    lm_buffer key = {0};
    lm_step step = LM_CONTINUE;
    for (size_t i = 0; step == LM_CONTINUE && i < part->index_count; i++) {
        step = walk_run(&reader, &part->index[i], &key, status);
        release_run(&reader);
    }
    lm_buffer_free(&key);
    return step != LM_FAILED;
}
