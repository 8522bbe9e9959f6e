/* Writing the key index that part/index.h lays out. */
#include "part/block_builder.h"
#include "part/index.h"

/* A look-up that misses the cache reads a whole run. Only those of counted keys are longer: it needs next to
 * nothing of them. */
enum { RUN_ENTRIES = 1024 };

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

void lm_index_entries_free(lm_index_entries *entries) {
    lm_sorter_free(&entries->sorter);
    free(entries->block_rows.items);
}

static int64_t position_number(lm_position position) {
    return (int64_t)position.block * LM_BLOCK_ROWS + position.row;
}

static bool sort_entry(lm_index_entries *entries, lm_bytes key, lm_position position, lamina_status *status) {
    int64_t number = position_number(position);
    return lm_sorter_add(&entries->sorter, key, (lm_bytes){(const char *)&number, sizeof number}, status);
}

/* The key that was counted at this index. It is put in `room`. */
static lm_bytes counted_key(const lm_index_entries *entries, uint64_t index, uint64_t *room) {
    *room = __builtin_bswap64(entries->first_head + index);
    return (lm_bytes){(const char *)room, sizeof *room};
}

static lm_position next_position(const lm_index_entries *entries, lm_position position) {
    if (position.row + 1 < entries->block_rows.items[position.block])
        return (lm_position){position.block, position.row + 1};
    return (lm_position){position.block + 1, 0};
}

static bool start_sorting(lm_index_entries *entries, lamina_status *status) {
    lm_position position = {0, 0};
    entries->sorts = true;
    for (uint64_t i = 0, room; i < entries->counted; i++, position = next_position(entries, position)) {
        if (!sort_entry(entries, counted_key(entries, i, &room), position, status)) return false;
    }
    return true;
}

bool lm_index_add(lm_index_entries *entries, lm_bytes key, lm_position position, lamina_status *status) {
    if (entries->sorts) return sort_entry(entries, key, position, status);
    uint64_t head = lm_bytes_head(key);
    if (entries->counted == 0) entries->first_head = head;
    if (key.size != sizeof head || head < entries->first_head ||
        head - entries->first_head != entries->counted)
        return start_sorting(entries, status) && sort_entry(entries, key, position, status);

    if (position.row == 0 && !LM_PUSH(&entries->block_rows, 0, status)) return false;
    lm_assert(position.block + 1 == entries->block_rows.count);
    lm_assert(position.row == entries->block_rows.items[position.block]);
    entries->block_rows.items[position.block]++;
    entries->counted++;
    return true;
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
    lm_index_block block = {.first_key = lm_buffer_bytes(&writer->first_key),
                            .last_key = lm_buffer_bytes(&writer->last_key),
                            .rows = writer->entries.rows,
                            .has_filter = !writer->consecutive};
    if (block.rows == 0) return true;
    if (!lm_block_builder_write(&writer->entries, writer->sink, status)) return false;
    block.paging = writer->entries.paging;
    lm_listing_add_index_block(writer->listing, &block);
    return !block.has_filter || write_filter(writer, block.rows, status);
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
    if (!keep(&writer->last_key, entry.key, status) || !lm_block_builder_add(&writer->entries, status))
        return false;
    bool is_full = writer->entries.rows == RUN_ENTRIES || lm_block_builder_full(&writer->entries);
    return !is_full || write_run(writer, status);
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

static bool write_counted(index_writer *writer, const lm_index_entries *entries, lamina_status *status) {
    uint16_t steps[LM_BLOCK_ROWS];
    for (uint32_t i = 0; i < LM_BLOCK_ROWS; i++) steps[i] = (uint16_t)i;
    uint64_t *numbers = writer->hashes; /* Consecutive keys need no filter. */
    lm_vector heads = {.type = ENTRY_TYPES[LM_HEAD_CHUNK], .width = sizeof *steps, .codes = steps};
    const lamina_value rest = {.type = ENTRY_TYPES[LM_REST_CHUNK], .bytes = ""};
    const lm_vector positions = {
        .type = ENTRY_TYPES[LM_POSITION_CHUNK], .width = sizeof *numbers, .codes = numbers};
    const lm_column_values columns[] = {[LM_HEAD_CHUNK].vector = &heads,
                                        [LM_REST_CHUNK].values = &rest,
                                        [LM_POSITION_CHUNK].vector = &positions};
    lm_position position = {0, 0};
    writer->consecutive = true;
    for (uint64_t first = 0, room; first < entries->counted; first += LM_BLOCK_ROWS) {
        uint32_t count =
            entries->counted - first < LM_BLOCK_ROWS ? (uint32_t)(entries->counted - first) : LM_BLOCK_ROWS;
        for (uint32_t i = 0; i < count; i++, position = next_position(entries, position))
            numbers[i] = (uint64_t)position_number(position);
        if (!keep(&writer->first_key, counted_key(entries, first, &room), status)) return false;
        if (!keep(&writer->last_key, counted_key(entries, first + count - 1, &room), status)) return false;
        heads.base = (uint64_t)lm_key_head(lm_buffer_bytes(&writer->first_key));
        uint32_t taken = count;
        if (!lm_block_builder_add_batch(&writer->entries, columns, 0, &taken, status)) return false;
        lm_assert(taken == count);
        if (!write_run(writer, status)) return false;
    }
    return true;
}

static bool write_index(index_writer *writer, lm_index_entries *entries, lm_buffer *repeated,
                        lamina_status *status) {
    if (!LM_NEW(writer->hashes, LM_BLOCK_ROWS, status)) return false;
    if (!lm_block_builder_start(&writer->entries, ENTRY_TYPES, LM_LENGTH(ENTRY_TYPES), status)) return false;
    if (!entries->sorts) return write_counted(writer, entries, status);
    if (!lm_block_builder_start(&writer->filter, &ENTRY_TYPES[LM_HEAD_CHUNK], 1, status)) return false;
    return lm_sorter_sort(&entries->sorter, status) &&
           write_entries(writer, &entries->sorter, repeated, status);
}

bool lm_index_write(lm_index_entries *entries, lm_chunk_sink *sink, lm_listing *listing, lm_buffer *repeated,
                    lamina_status *status) {
    index_writer writer = {.sink = sink, .listing = listing};
    bool ok = write_index(&writer, entries, repeated, status);
    lm_block_builder_free(&writer.entries);
    lm_block_builder_free(&writer.filter);
    lm_buffer_free(&writer.first_key);
    lm_buffer_free(&writer.last_key);
    free(writer.hashes);
    return ok;
}
