/* Writing the key index that part/index.h lays out. */
#include "part/block_builder.h"
#include "part/index.h"

/* A look-up that misses the cache reads a whole run. Only those of counted keys are longer: it needs next to
 * nothing of them. */
enum { RUN_ENTRIES = 1024 };

/* Long keys end a run sooner, while it is sure to fit a block. */
enum { RUN_BYTES = 4 * 1024 * 1024 };

typedef struct {
    lm_chunk_sink *sink;
    lm_listing *listing;
    bool only_ranges;
    bool has_repeats;
    lm_block_builder entries;
    lm_block_builder filter;
    lm_buffer keys; /* Of the run that is being gathered, end to end. */
    uint32_t count;
    struct columns {
        size_t starts[RUN_ENTRIES + 1];
        int64_t heads[RUN_ENTRIES];
        lamina_value rests[RUN_ENTRIES];
        int64_t positions[LM_BLOCK_ROWS];
    } * run;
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

static lm_vector vector_of(const void *numbers) {
    return (lm_vector){.type = ENTRY_TYPES[LM_HEAD_CHUNK], .width = sizeof(int64_t), .codes = numbers};
}

static bool write_block(lm_block_builder *builder, const lm_column_values *columns, uint32_t count,
                        lm_chunk_sink *sink, lamina_status *status) {
    uint32_t taken = count;
    if (!lm_block_builder_add_batch(builder, columns, 0, &taken, status)) return false;
    lm_assert(taken == count);
    return lm_block_builder_write(builder, sink, status);
}

static lm_bytes gathered_key(const index_writer *writer, uint32_t entry) {
    const size_t *starts = writer->run->starts;
    return (lm_bytes){writer->keys.data + starts[entry], starts[entry + 1] - starts[entry]};
}

static bool write_filter(index_writer *writer, lamina_status *status) {
    uint64_t words[RUN_ENTRIES / 4] = {0};
    uint32_t word_count = lm_filter_words(writer->count);
    if (writer->only_ranges) memset(words, 0xff, sizeof words);
    for (uint32_t i = 0; !writer->only_ranges && i < writer->count; i++) {
        uint64_t hash = lm_hash_bytes(gathered_key(writer, i));
        words[lm_filter_word(hash, word_count)] |= lm_filter_bits(hash);
    }
    const lm_vector vector = vector_of(words);
    return write_block(&writer->filter, &(lm_column_values){.vector = &vector}, word_count, writer->sink,
                       status);
}

static bool write_run(index_writer *writer, lm_index_block block, const lm_vector *heads,
                      const lamina_value *rests, size_t stride, lamina_status *status) {
    const lm_vector positions = vector_of(writer->run->positions);
    const lm_column_values columns[] = {[LM_HEAD_CHUNK].vector = heads,
                                        [LM_REST_CHUNK] = {.values = rests, .stride = stride},
                                        [LM_POSITION_CHUNK].vector = &positions};
    if (!write_block(&writer->entries, columns, block.rows, writer->sink, status)) return false;
    block.paging = writer->entries.paging;
    lm_listing_add_index_block(writer->listing, &block);
    return !block.has_filter || write_filter(writer, status);
}

static bool write_gathered(index_writer *writer, lamina_status *status) {
    struct columns *run = writer->run;
    lm_index_block block = {.first_key = gathered_key(writer, 0),
                            .last_key = gathered_key(writer, writer->count - 1),
                            .rows = writer->count};
    for (uint32_t i = 0; i < writer->count; i++) {
        const lm_bytes key = gathered_key(writer, i);
        const lm_bytes rest = lm_key_rest(key);
        run->heads[i] = lm_key_head(key);
        run->rests[i] = (lamina_value){ENTRY_TYPES[LM_REST_CHUNK], (uint32_t)rest.size, .bytes = rest.data};
        block.has_filter |= rest.size > 0 || (uint64_t)run->heads[i] - (uint64_t)run->heads[0] != i;
    }
    const lm_vector heads = vector_of(run->heads);
    bool ok = write_run(writer, block, &heads, run->rests, 1, status);
    lm_buffer_clear(&writer->keys);
    writer->count = 0;
    return ok;
}

/* A run is written only when the next entry comes, so the key before that is always at hand. */
static bool gather(index_writer *writer, lm_record entry, lm_buffer *repeated, lamina_status *status) {
    writer->has_repeats =
        writer->has_repeats ||
        (writer->count > 0 && lm_bytes_equal(entry.key, gathered_key(writer, writer->count - 1)));
    if (writer->has_repeats && repeated != NULL) {
        lm_buffer_clear(repeated);
        lm_put(repeated, entry.key.data, entry.key.size);
        return lm_buffer_ok(repeated, status) && lm_fail(status, LAMINA_CONSTRAINT, "a key comes twice");
    }
    bool is_full = writer->count == RUN_ENTRIES || writer->keys.size >= RUN_BYTES;
    if (is_full && !write_gathered(writer, status)) return false;
    lm_put(&writer->keys, entry.key.data, entry.key.size);
    memcpy(&writer->run->positions[writer->count], entry.payload.data, sizeof(int64_t));
    writer->run->starts[++writer->count] = writer->keys.size;
    return lm_buffer_ok(&writer->keys, status);
}

static bool write_sorted(index_writer *writer, lm_sorter *entries, lm_buffer *repeated,
                         lamina_status *status) {
    for (;;) {
        lm_record entry;
        bool found = false;
        if (!lm_sorter_next(entries, &entry, &found, status)) return false;
        if (!found) return writer->count == 0 || write_gathered(writer, status);
        if (!gather(writer, entry, repeated, status)) return false;
    }
}

static bool write_counted(index_writer *writer, const lm_index_entries *entries, lamina_status *status) {
    uint16_t steps[LM_BLOCK_ROWS];
    for (uint32_t i = 0; i < LM_BLOCK_ROWS; i++) steps[i] = (uint16_t)i;
    lm_vector heads = {.type = ENTRY_TYPES[LM_HEAD_CHUNK], .width = sizeof *steps, .codes = steps};
    const lamina_value rest = {.type = ENTRY_TYPES[LM_REST_CHUNK], .bytes = ""};
    lm_position position = {0, 0};
    for (uint64_t first = 0, rooms[2]; first < entries->counted; first += LM_BLOCK_ROWS) {
        uint32_t count =
            entries->counted - first < LM_BLOCK_ROWS ? (uint32_t)(entries->counted - first) : LM_BLOCK_ROWS;
        for (uint32_t i = 0; i < count; i++, position = next_position(entries, position))
            writer->run->positions[i] = position_number(position);
        const lm_index_block block = {.first_key = counted_key(entries, first, &rooms[0]),
                                      .last_key = counted_key(entries, first + count - 1, &rooms[1]),
                                      .rows = count};
        heads.base = (uint64_t)lm_key_head(block.first_key);
        if (!write_run(writer, block, &heads, &rest, 0, status)) return false;
    }
    return true;
}

static bool write_index(index_writer *writer, lm_index_entries *entries, lm_buffer *repeated,
                        lamina_status *status) {
    writer->run = malloc(sizeof *writer->run);
    if (writer->run == NULL) return lm_no_memory(status);
    writer->run->starts[0] = 0;
    if (!lm_block_builder_start(&writer->entries, ENTRY_TYPES, LM_LENGTH(ENTRY_TYPES), status)) return false;
    if (!entries->sorts) return write_counted(writer, entries, status);
    lm_builder_allow_repeats(writer->entries.columns[LM_REST_CHUNK]);
    if (!lm_block_builder_start(&writer->filter, &ENTRY_TYPES[LM_HEAD_CHUNK], 1, status)) return false;
    return lm_sorter_sort(&entries->sorter, status) &&
           write_sorted(writer, &entries->sorter, repeated, status);
}

bool lm_index_write(lm_index_entries *entries, lm_chunk_sink *sink, lm_listing *listing, lm_buffer *repeated,
                    lamina_status *status) {
    index_writer writer = {.sink = sink, .listing = listing, .only_ranges = entries->only_ranges};
    bool ok = write_index(&writer, entries, repeated, status);
    entries->are_distinct = ok && !writer.has_repeats;
    lm_block_builder_free(&writer.entries);
    lm_block_builder_free(&writer.filter);
    lm_buffer_free(&writer.keys);
    free(writer.run);
    return ok;
}
