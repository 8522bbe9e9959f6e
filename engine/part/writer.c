#include "part/writer.h"

#include "part/block_builder.h"
#include "part/index.h"
#include "part/ordered.h"

/* The blocks of rows, or of kills. */
typedef struct {
    lm_sorter unsorted;
    bool in_order; /* The second phase: the sorter is being read. */
    bool has_waiting;
    lm_record waiting; /* The least row that the sorter has given, and that is not in a block yet. */
    lm_listing listing;
    lm_block_builder builder;
    const lm_layout *layout; /* That the builder is set up for; NULL for kills. */
    lm_block block;          /* Being built. Its last address stays when it has been written. */
    lm_buffer partition;
} block_stream;

struct lm_part_writer {
    lm_part_plan plan;
    lm_chunk_sink sink;
    LM_LIST(lm_layout *) layouts;
    block_stream rows;
    block_stream kills;
    lm_index_entries index_entries;
    size_t *key_columns; /* In the layout of the rows' builder. */
    bool repeated_sort_key;
    bool has_pages;
    lm_buffer key;
    lm_buffer payload;
    LM_LIST(lamina_value) values;
    LM_LIST(lm_column_values) columns;
};

bool lm_part_writer_create(const lm_part_plan *plan, lm_part_writer **writer, lamina_status *status) {
    if (!LM_NEW(*writer, 1, status)) return false;
    (*writer)->plan = *plan;
    (*writer)->sink =
        (lm_chunk_sink){.env = plan->env, .segment = plan->segment, .chunks.id = plan->segment_id};
    (*writer)->rows.builder.threads = plan->threads;
    (*writer)->rows.in_order = plan->rows_in_order;
    (*writer)->rows.unsorted.directory = plan->env->staging;
    (*writer)->kills.unsorted.directory = plan->env->staging;
    (*writer)->index_entries.sorter.directory = plan->env->staging;
    return LM_NEW((*writer)->key_columns, plan->key_count, status);
}

static void free_stream(block_stream *stream) {
    lm_sorter_free(&stream->unsorted);
    lm_buffer_free(&stream->listing.entries);
    lm_block_builder_free(&stream->builder);
    lm_buffer_free(&stream->partition);
}

void lm_part_writer_free(lm_part_writer *writer) {
    if (writer == NULL) return;
    lm_sink_free(&writer->sink);
    for (size_t i = 0; i < writer->layouts.count; i++) lm_layout_release(writer->layouts.items[i]);
    free(writer->layouts.items);
    free_stream(&writer->rows);
    free_stream(&writer->kills);
    lm_index_entries_free(&writer->index_entries);
    free(writer->key_columns);
    lm_buffer_free(&writer->key);
    lm_buffer_free(&writer->payload);
    free(writer->values.items);
    free(writer->columns.items);
    free(writer);
}

static bool number_layout(lm_part_writer *writer, lm_layout *layout, uint32_t *number,
                          lamina_status *status) {
    for (size_t i = writer->layouts.count; i-- > 0;) {
        *number = (uint32_t)i;
        if (!lm_layout_equal(writer->layouts.items[i], layout)) continue;
        /* Rows come in runs that share a pointer, and equal pointers are quick to compare. */
        lm_layout *equal = writer->layouts.items[i];
        if (equal == layout) return true;
        if (writer->rows.layout == equal) writer->rows.layout = layout;
        writer->layouts.items[i] = lm_layout_hold(layout);
        lm_layout_release(equal);
        return true;
    }
    *number = (uint32_t)writer->layouts.count;
    return LM_PUSH(&writer->layouts, lm_layout_hold(layout), status);
}

/* Its chunks have been written, and their statistics are in the builder. */
static void list_block(block_stream *stream) {
    const lm_block_builder *builder = &stream->builder;
    lm_block *block = &stream->block;
    block->paging = builder->paging;
    block->min_end = (uint64_t)builder->statistics[LM_END_CHUNK].min;
    block->max_end = (uint64_t)builder->statistics[LM_END_CHUNK].max;
    block->statistics = builder->statistics + LM_FIRST_COLUMN_CHUNK;
    lm_listing_add_block(&stream->listing, block, builder->width - LM_FIRST_COLUMN_CHUNK);
}

static bool write_block(lm_part_writer *writer, block_stream *stream, lamina_status *status) {
    stream->block.rows = stream->builder.rows;
    if (stream->block.rows == 0) return true;
    if (!lm_block_builder_write(&stream->builder, &writer->sink, status)) return false;
    list_block(stream);
    return true;
}

static bool set_up_builder(lm_part_writer *writer, block_stream *stream, const lm_layout *layout,
                           lamina_status *status) {
    for (size_t i = 0; layout != NULL && i < writer->plan.key_count; i++) {
        if (lm_layout_has(layout, writer->plan.key_ids[i], 0, &writer->key_columns[i])) continue;
        return lm_fail(status, LAMINA_CORRUPT, "a stored row lacks a column of its key");
    }
    size_t width = LM_FIRST_COLUMN_CHUNK + (layout == NULL ? 0 : layout->count);
    lamina_type *types = NULL;
    if (!LM_NEW(types, width, status)) return false;
    for (size_t i = 0; i < width; i++) {
        bool is_number = layout == NULL || i < LM_FIRST_COLUMN_CHUNK;
        types[i] = is_number ? (lamina_type){.kind = LAMINA_BIGINT}
                             : layout->columns[i - LM_FIRST_COLUMN_CHUNK].type;
    }
    stream->layout = layout;
    bool ok = lm_block_builder_start(&stream->builder, types, width, status);
    free(types);
    return ok;
}

static bool start_block(lm_part_writer *writer, block_stream *stream, const lm_row *row, uint32_t layout,
                        lamina_status *status) {
    if (!write_block(writer, stream, status)) return false;
    bool same_columns = stream->builder.width > 0 && stream->layout == row->layout;
    if (!same_columns && !set_up_builder(writer, stream, row->layout, status)) return false;
    lm_buffer_clear(&stream->partition);
    lm_put(&stream->partition, row->sort_key.partition.data, row->sort_key.partition.size);
    stream->block = (lm_block){
        .partition = lm_buffer_bytes(&stream->partition), .layout = layout, .first = row->sort_key.address};
    return lm_buffer_ok(&stream->partition, status);
}

static lamina_value number_value(uint64_t number) {
    return (lamina_value){.type = {.kind = LAMINA_BIGINT}, .integer = (int64_t)number};
}

/* Makes the block that is being built one that the row can be added to. */
static bool make_room(lm_part_writer *writer, block_stream *stream, const lm_row *row, uint32_t layout,
                      lamina_status *status) {
    const lm_block_builder *builder = &stream->builder;
    const lm_block *block = &stream->block;
    int order = builder->width == 0 ? 1 : lm_bytes_compare(row->sort_key.partition, block->partition);
    bool same_partition = order == 0;
    if (same_partition) order = lm_address_compare(row->sort_key.address, block->last);
    if (order < 0) return lm_fail(status, LAMINA_CORRUPT, "the stored rows are out of order");
    if (order == 0) writer->repeated_sort_key = true;
    bool fits =
        same_partition && layout == block->layout && builder->rows > 0 && !lm_block_builder_full(builder);
    return fits || start_block(writer, stream, row, layout, status);
}

/* Takes rows in order. A kill is a row without a layout. */
static bool append(lm_part_writer *writer, block_stream *stream, const lm_row *row, uint32_t layout,
                   lamina_status *status) {
    lm_block_builder *builder = &stream->builder;
    lm_block *block = &stream->block;
    if (!make_room(writer, stream, row, layout, status)) return false;
    block->last = row->sort_key.address;

    lamina_value *values = lm_block_builder_row(builder);
    values[LM_VERSION_CHUNK] = number_value(row->sort_key.address.version);
    values[LM_ROW_ID_CHUNK] = number_value(row->sort_key.address.row_id);
    values[LM_END_CHUNK] = number_value(row->end);
    if (row->layout == NULL) return lm_block_builder_add(builder, status);

    memcpy(values + LM_FIRST_COLUMN_CHUNK, row->values, row->layout->count * sizeof *values);
    const lm_position position = {(uint32_t)stream->listing.count, builder->rows};
    if (!lm_block_builder_add(builder, status)) return false;
    return writer->plan.key_count == 0 ||
           (lm_encode_key(&writer->key, row->values, writer->key_columns, writer->plan.key_count, status) &&
            lm_index_add(&writer->index_entries, lm_buffer_bytes(&writer->key), position, status));
}

/* The sorter's key is the sort key, as bytes; partitions are never a prefix of each other. The payload is the
 * end, and for a row its layout and values. */
static bool defer(lm_part_writer *writer, block_stream *stream, const lm_row *row, uint32_t layout,
                  lamina_status *status) {
    lm_buffer *key = &writer->key;
    lm_buffer *payload = &writer->payload;
    lm_buffer_clear(key);
    lm_put(key, row->sort_key.partition.data, row->sort_key.partition.size);
    lm_put_ordered(key, row->sort_key.address.version);
    lm_put_ordered(key, row->sort_key.address.row_id);
    lm_buffer_clear(payload);
    lm_put_varint(payload, row->end);
    if (row->layout != NULL) {
        lm_put_varint(payload, layout);
        lm_put_values(payload, row->values, row->layout->count);
    }
    return lm_buffer_ok(key, status) && lm_buffer_ok(payload, status) &&
           lm_sorter_add(&stream->unsorted, lm_buffer_bytes(key), lm_buffer_bytes(payload), status);
}

static lm_sort_key sort_key_of(lm_record record) {
    lm_parser key = {.rest = record.key};
    lm_sort_key sort_key = {.partition = lm_take(&key, record.key.size - sizeof(lm_address))};
    sort_key.address.version = lm_take_ordered(&key);
    sort_key.address.row_id = lm_take_ordered(&key);
    return sort_key;
}

static bool append_deferred(lm_part_writer *writer, block_stream *stream, lm_record record,
                            lamina_status *status) {
    lm_parser payload = {.rest = record.payload};
    lm_row row = {.sort_key = sort_key_of(record)};
    row.end = lm_take_varint(&payload);
    if (stream == &writer->kills) return append(writer, stream, &row, 0, status);

    uint32_t layout = (uint32_t)lm_take_varint(&payload);
    row.layout = writer->layouts.items[layout];
    if (!LM_RESERVE(&writer->values, row.layout->count, status)) return false;
    lm_take_values(&payload, row.layout, writer->values.items);
    row.values = writer->values.items;
    return append(writer, stream, &row, layout, status);
}

/* Begins the second phase if need be, and appends the deferred rows up to `bound`, or all if that is NULL. */
static bool catch_up(lm_part_writer *writer, block_stream *stream, const lm_sort_key *bound,
                     lamina_status *status) {
    if (!stream->in_order) {
        stream->in_order = true;
        if (!lm_sorter_sort(&stream->unsorted, status)) return false;
        if (!lm_sorter_next(&stream->unsorted, &stream->waiting, &stream->has_waiting, status)) return false;
    }
    while (stream->has_waiting) {
        if (bound != NULL && lm_sort_key_compare(sort_key_of(stream->waiting), *bound) > 0) break;
        if (!append_deferred(writer, stream, stream->waiting, status)) return false;
        if (!lm_sorter_next(&stream->unsorted, &stream->waiting, &stream->has_waiting, status)) return false;
    }
    return true;
}

bool lm_part_writer_row(lm_part_writer *writer, const lm_row *row, lamina_status *status) {
    block_stream *stream = &writer->rows;
    uint32_t layout = 0;
    if (!number_layout(writer, row->layout, &layout, status)) return false;
    if (!stream->in_order) return defer(writer, stream, row, layout, status);
    return catch_up(writer, stream, &row->sort_key, status) && append(writer, stream, row, layout, status);
}

static lm_row row_at(const lm_part_rows *rows, uint32_t index) {
    return (lm_row){.sort_key = {rows->partition, {rows->versions[index], rows->row_ids[index]}},
                    .layout = rows->layout};
}

/* How many rows from `first` on come before the next deferred one. */
static uint32_t rows_before_waiting(const block_stream *stream, const lm_part_rows *rows, uint32_t first) {
    if (!stream->has_waiting) return rows->values.count - first;
    const lm_sort_key waiting = sort_key_of(stream->waiting);
    uint32_t end = first + 1;
    while (end < rows->values.count && lm_sort_key_compare(row_at(rows, end).sort_key, waiting) < 0) end++;
    return end - first;
}

/* The rows are in the block that is being built, from `position` on. */
static bool index_rows(lm_part_writer *writer, const lm_part_rows *rows, uint32_t first, uint32_t count,
                       uint32_t position, lamina_status *status) {
    const size_t key_count = writer->plan.key_count;
    if (key_count == 0) return true;
    if (!LM_RESERVE(&writer->values, key_count, status)) return false;
    lamina_value *key = writer->values.items;
    for (uint32_t i = 0; i < count; i++) {
        for (size_t k = 0; k < key_count; k++)
            key[k] = lm_column_value(&rows->values.columns[writer->key_columns[k]], first + i);
        const lm_position at = {(uint32_t)writer->rows.listing.count, position + i};
        if (!lm_encode_key(&writer->key, key, NULL, key_count, status)) return false;
        if (!lm_index_add(&writer->index_entries, lm_buffer_bytes(&writer->key), at, status)) return false;
    }
    return true;
}

/* The first three columns of a block, as they come in a batch. */
typedef struct {
    lm_vector vectors[LM_FIRST_COLUMN_CHUNK];
} number_columns;

static void lend_numbers(const lm_part_rows *rows, number_columns *numbers, lm_column_values *columns) {
    const uint64_t *arrays[] = {
        [LM_VERSION_CHUNK] = rows->versions, [LM_ROW_ID_CHUNK] = rows->row_ids, [LM_END_CHUNK] = rows->ends};
    for (size_t i = 0; i < LM_FIRST_COLUMN_CHUNK; i++) {
        numbers->vectors[i] = (lm_vector){.type.kind = LAMINA_BIGINT,
                                          .width = arrays[i] == NULL ? 0 : sizeof(uint64_t),
                                          .codes = arrays[i]};
        columns[i] = (lm_column_values){.vector = &numbers->vectors[i]};
    }
}

bool lm_part_writer_batch(lm_part_writer *writer, const lm_part_rows *rows, lamina_status *status) {
    lm_assert(rows->values.width == rows->layout->count);
    block_stream *stream = &writer->rows;
    uint32_t layout = 0;
    if (!number_layout(writer, rows->layout, &layout, status)) return false;
    if (!LM_RESERVE(&writer->columns, LM_FIRST_COLUMN_CHUNK + rows->values.width, status)) return false;
    lm_column_values *columns = writer->columns.items;
    number_columns numbers;
    lend_numbers(rows, &numbers, columns);
    memcpy(columns + LM_FIRST_COLUMN_CHUNK, rows->values.columns, rows->values.width * sizeof *columns);

    for (uint32_t first = 0, count = 0; first < rows->values.count; first += count) {
        const lm_row head = row_at(rows, first);
        if (!catch_up(writer, stream, &head.sort_key, status)) return false;
        if (!make_room(writer, stream, &head, layout, status)) return false;
        uint32_t position = stream->builder.rows;
        count = rows_before_waiting(stream, rows, first);
        if (!lm_block_builder_add_batch(&stream->builder, columns, first, &count, status)) return false;
        stream->block.last = row_at(rows, first + count - 1).sort_key.address;
        if (!index_rows(writer, rows, first, count, position, status)) return false;
    }
    return true;
}

/* The addresses are encoded anew, since the old part may hold them as provisional numbers. */
static bool copy_chunks(lm_part_writer *writer, const lm_part *part, const lm_block *block,
                        const lm_part_rows *rows, lamina_status *status) {
    lm_block_builder *builder = &writer->rows.builder;
    lm_buffer *chunk = &builder->chunks[0];
    lm_column_values columns[LM_FIRST_COLUMN_CHUNK];
    number_columns numbers;
    lend_numbers(rows, &numbers, columns);
    builder->paging = block->paging;
    for (uint64_t piece = block->first_chunk - block->paging.pieces; piece < block->first_chunk; piece++) {
        if (!lm_chunks_read(part->env, &part->descriptor.chunks, piece, chunk, status)) return false;
        if (!lm_sink_add(&writer->sink, chunk, status)) return false;
    }
    for (size_t i = 0; i < builder->width; i++) {
        lm_buffer_clear(chunk);
        if (i < LM_FIRST_COLUMN_CHUNK) {
            if (!lm_builder_add_column(builder->columns[i], &columns[i], 0, block->rows, status))
                return false;
            if (!lm_builder_chunk(builder->columns[i], chunk, NULL, &builder->statistics[i], status))
                return false;
        } else {
            builder->statistics[i] = block->statistics[i - LM_FIRST_COLUMN_CHUNK];
            if (!lm_chunks_read(part->env, &part->descriptor.chunks, block->first_chunk + i, chunk, status))
                return false;
        }
        if (!lm_sink_add(&writer->sink, chunk, status)) return false;
    }
    return true;
}

/* Format 1 has no pages, so a merge encodes its large chunks of text anew. */
static bool lacks_pages(const lm_part *part, const lm_block *block, bool *lacks, lamina_status *status) {
    enum { LARGE_BYTES = 96 * 1024 }; /* No chunk is now written so large without pages. */
    const lm_layout *layout = lm_block_layout(part, block);
    const lm_chunks *chunks = &part->descriptor.chunks;
    lm_buffer chunk = {0};
    bool ok = true;
    *lacks = false;
    if (block->paging.has_pages || chunks->largest < LARGE_BYTES) return true;
    for (size_t i = 0; ok && !*lacks && i < layout->count; i++) {
        if (lm_type_storage(layout->columns[i].type) != LM_BYTES) continue;
        ok =
            lm_chunks_read(part->env, chunks, block->first_chunk + LM_FIRST_COLUMN_CHUNK + i, &chunk, status);
        *lacks = chunk.size >= LARGE_BYTES;
    }
    lm_buffer_free(&chunk);
    return ok;
}

bool lm_part_writer_copy(lm_part_writer *writer, const lm_part *part, const lm_block *block,
                         const lm_part_rows *rows, bool *copied, lamina_status *status) {
    lm_assert(rows->values.count == block->rows && rows->layout == lm_block_layout(part, block));
    block_stream *stream = &writer->rows;
    const lm_row head = row_at(rows, 0);
    uint32_t layout = 0;
    if (!catch_up(writer, stream, &head.sort_key, status)) return false;
    *copied = block->rows == LM_BLOCK_ROWS && rows_before_waiting(stream, rows, 0) == block->rows;
    bool lacks = false;
    if (*copied && !lacks_pages(part, block, &lacks, status)) return false;
    if (lacks) *copied = false;
    if (!*copied) return true;

    if (!number_layout(writer, rows->layout, &layout, status)) return false;
    if (!write_block(writer, stream, status) || !make_room(writer, stream, &head, layout, status))
        return false;
    if (!index_rows(writer, rows, 0, block->rows, 0, status)) return false;
    if (!copy_chunks(writer, part, block, rows, status)) return false;
    stream->block.rows = block->rows;
    stream->block.last = row_at(rows, block->rows - 1).sort_key.address;
    list_block(stream);
    return true;
}

bool lm_part_writer_kill(lm_part_writer *writer, lm_sort_key sort_key, uint64_t end, lamina_status *status) {
    const lm_row kill = {.sort_key = sort_key, .end = end};
    return defer(writer, &writer->kills, &kill, 0, status);
}

static bool finish_stream(lm_part_writer *writer, block_stream *stream, lamina_status *status) {
    bool ok = catch_up(writer, stream, NULL, status) && write_block(writer, stream, status);
    lm_sorter_free(&stream->unsorted);
    lm_block_builder_free(&stream->builder);
    return ok;
}

static bool write_index_and_directory(lm_part_writer *writer, lamina_status *status) {
    lm_listing index = {0};
    lm_buffer directory = {0};
    bool ok =
        lm_index_write(&writer->index_entries, &writer->sink, &index, writer->plan.repeated_key, status);
    lm_put_listing(&directory, &writer->rows.listing);
    lm_put_listing(&directory, &writer->kills.listing);
    lm_put_listing(&directory, &index);
    writer->has_pages = writer->rows.listing.has_pages || index.has_pages;
    ok = ok && lm_sink_add(&writer->sink, &directory, status);
    lm_buffer_free(&index.entries);
    lm_buffer_free(&directory);
    return ok;
}

bool lm_part_writer_store(lm_part_writer *writer, lm_chunks *chunks, lamina_status *status) {
    *chunks = (lm_chunks){0};
    if (!finish_stream(writer, &writer->rows, status) || !finish_stream(writer, &writer->kills, status))
        return false;
    if (writer->sink.chunks.count == 0) return true;
    if (!write_index_and_directory(writer, status)) return false;
    /* Reported only now, since a repeated key makes the better message. */
    if (writer->repeated_sort_key)
        return lm_fail(status, LAMINA_CONSTRAINT, "one statement changes a row twice");
    *chunks = writer->sink.chunks;
    return lm_sink_store(&writer->sink, status);
}

bool lm_part_writer_has_pages(const lm_part_writer *writer) {
    return writer->has_pages;
}

bool lm_part_writer_finish(lm_part_writer *writer, lm_part **part, lamina_status *status) {
    lm_descriptor descriptor = {.open = writer->plan.open};
    *part = NULL;
    if (!lm_part_writer_store(writer, &descriptor.chunks, status)) return false;
    descriptor.layouts = writer->layouts.items;
    descriptor.layout_count = writer->layouts.count;
    return descriptor.chunks.count == 0 || lm_part_open_pending(writer->plan.env, &descriptor, part, status);
}
