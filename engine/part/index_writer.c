/* Writing the key index that part/index.h lays out. */
#include "part/block_builder.h"
#include "part/index.h"

typedef struct {
    lm_chunk_sink *sink;
    lm_listing *listing;
    lm_block_builder entries;
    lm_block_builder filter;
    lm_buffer first_key;
    lm_buffer last_key; /* It carries over to the next run. */
    bool consecutive;
    uint64_t *hashes;
} index_writer;

static const lamina_type ENTRY_TYPES[] = {
    [LM_HEAD_CHUNK] = {.kind = LAMINA_BIGINT},
    [LM_REST_CHUNK] = {.kind = LAMINA_BINARY},
    [LM_POSITION_CHUNK] = {.kind = LAMINA_BIGINT},
};

bool lm_index_add(lm_sorter *entries, lm_bytes key, lm_position position, lamina_status *status) {
    int64_t number = (int64_t)position.block * LM_BLOCK_ROWS + position.row;
    return lm_sorter_add(entries, key, (lm_bytes){(const char *)&number, sizeof number}, status);
}

static bool write_filter(index_writer *writer, uint32_t keys, lamina_status *status) {
    uint64_t words[LM_BLOCK_ROWS / 4] = {0};
    uint32_t word_count = lm_filter_words(keys);
    for (uint32_t i = 0; i < keys; i++) {
        words[lm_filter_word(writer->hashes[i], word_count)] |= lm_filter_bits(writer->hashes[i]);
    }
    for (uint32_t i = 0; i < word_count; i++) {
        *lm_block_builder_row(&writer->filter) = lamina_bigint((int64_t)words[i]);
        if (!lm_block_builder_add(&writer->filter, status)) return false;
    }
    return lm_block_builder_write(&writer->filter, writer->sink, status);
}

static bool write_run(index_writer *writer, lamina_status *status) {
    const lm_index_block block = {.first_key = lm_buffer_bytes(&writer->first_key),
                                  .last_key = lm_buffer_bytes(&writer->last_key),
                                  .rows = writer->entries.rows,
                                  .has_filter = !writer->consecutive};
    if (block.rows == 0) return true;
    lm_listing_add_index_block(writer->listing, &block);
    return lm_block_builder_write(&writer->entries, writer->sink, status) &&
           (!block.has_filter || write_filter(writer, block.rows, status));
}

static bool keep(lm_buffer *buffer, lm_bytes key, lamina_status *status) {
    lm_buffer_clear(buffer);
    lm_put(buffer, key.data, key.size);
    return lm_buffer_ok(buffer, status);
}

static bool add_entry(index_writer *writer, lm_record entry, lamina_status *status) {
    lm_bytes rest = lm_key_rest(entry.key);
    if (writer->entries.rows == 0) {
        writer->consecutive = true;
        if (!keep(&writer->first_key, entry.key, status)) return false;
    } else if (lm_bytes_head(entry.key) != lm_bytes_head(lm_buffer_bytes(&writer->last_key)) + 1) {
        writer->consecutive = false;
    }
    if (rest.size > 0) writer->consecutive = false;
    writer->hashes[writer->entries.rows] = lm_hash_bytes(entry.key);

    lamina_value *row = lm_block_builder_row(&writer->entries);
    row[LM_HEAD_CHUNK] =
        (lamina_value){.type = ENTRY_TYPES[LM_HEAD_CHUNK], .integer = lm_key_head(entry.key)};
    row[LM_REST_CHUNK] = (lamina_value){ENTRY_TYPES[LM_REST_CHUNK], (uint32_t)rest.size, .bytes = rest.data};
    row[LM_POSITION_CHUNK] = (lamina_value){.type = ENTRY_TYPES[LM_POSITION_CHUNK]};
    memcpy(&row[LM_POSITION_CHUNK].integer, entry.payload.data, sizeof(int64_t));
    return keep(&writer->last_key, entry.key, status) && lm_block_builder_add(&writer->entries, status) &&
           (!lm_block_builder_full(&writer->entries) || write_run(writer, status));
}

static bool write_entries(index_writer *writer, lm_sorter *entries, lm_buffer *repeated,
                          lamina_status *status) {
    for (;;) {
        lm_record entry;
        bool found = false;
        if (!lm_sorter_next(entries, &entry, &found, status)) return false;
        if (!found) return write_run(writer, status);
        if (repeated != NULL && lm_bytes_equal(entry.key, lm_buffer_bytes(&writer->last_key))) {
            return keep(repeated, entry.key, status) &&
                   lm_fail(status, LAMINA_CONSTRAINT, "a key comes twice");
        }
        if (!add_entry(writer, entry, status)) return false;
    }
}

bool lm_index_write(lm_sorter *entries, lm_chunk_sink *sink, lm_listing *listing, lm_buffer *repeated,
                    lamina_status *status) {
    index_writer writer = {.sink = sink, .listing = listing};
    bool ok = lm_sorter_sort(entries, status) && LM_NEW(writer.hashes, LM_BLOCK_ROWS, status) &&
              lm_block_builder_start(&writer.entries, ENTRY_TYPES, LM_LENGTH(ENTRY_TYPES), status) &&
              lm_block_builder_start(&writer.filter, &ENTRY_TYPES[LM_HEAD_CHUNK], 1, status) &&
              write_entries(&writer, entries, repeated, status);
    lm_block_builder_free(&writer.entries);
    lm_block_builder_free(&writer.filter);
    lm_buffer_free(&writer.first_key);
    lm_buffer_free(&writer.last_key);
    free(writer.hashes);
    return ok;
}
