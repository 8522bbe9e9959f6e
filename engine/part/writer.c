#include "part/writer.h"

#include "part/block_builder.h"
#include "part/index.h"
#include "part/ordered.h"

/* The blocks of rows, or of kills. */
typedef struct {
    lm_sorter unsorted;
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
    lm_sorter index_entries;
    size_t *key_columns; /* In the layout of the rows' builder. */
    bool repeated_sort_key;
    lm_buffer key;
    lm_buffer payload;
    LM_LIST(lamina_value) values;
};

bool lm_part_writer_create(const lm_part_plan *plan, lm_part_writer **writer, lamina_status *status) {
    if (!LM_NEW(*writer, 1, status)) return false;
    (*writer)->plan = *plan;
    (*writer)->sink =
        (lm_chunk_sink){.env = plan->env, .segment = plan->segment, .chunks.id = plan->segment_id};
    (*writer)->rows.unsorted.directory = plan->env->staging;
    (*writer)->kills.unsorted.directory = plan->env->staging;
    (*writer)->index_entries.directory = plan->env->staging;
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
    lm_sorter_free(&writer->index_entries);
    free(writer->key_columns);
    lm_buffer_free(&writer->key);
    lm_buffer_free(&writer->payload);
    free(writer->values.items);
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

static bool write_block(lm_part_writer *writer, block_stream *stream, lamina_status *status) {
    lm_block_builder *builder = &stream->builder;
    lm_block *block = &stream->block;
    block->rows = builder->rows;
    if (block->rows == 0) return true;
    if (!lm_block_builder_write(builder, &writer->sink, status)) return false;
    block->min_end = (uint64_t)builder->statistics[LM_END_CHUNK].min;
    block->max_end = (uint64_t)builder->statistics[LM_END_CHUNK].max;
    block->statistics = builder->statistics + LM_FIRST_COLUMN_CHUNK;
    lm_listing_add_block(&stream->listing, block, builder->width - LM_FIRST_COLUMN_CHUNK);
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

/* Takes rows in order. A kill is a row without a layout. */
static bool append(lm_part_writer *writer, block_stream *stream, const lm_row *row, uint32_t layout,
                   lamina_status *status) {
    lm_block_builder *builder = &stream->builder;
    lm_block *block = &stream->block;
    bool same_partition = builder->width > 0 && lm_bytes_equal(row->sort_key.partition, block->partition);
    if (same_partition && lm_address_compare(row->sort_key.address, block->last) <= 0)
        writer->repeated_sort_key = true;
    bool fits = same_partition && layout == block->layout && !lm_block_builder_full(builder);
    if (!fits && !start_block(writer, stream, row, layout, status)) return false;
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

/* The key is the place; partitions are never a prefix of each other. The payload is the end, and for a
 * row its layout and values. */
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

static bool append_deferred(lm_part_writer *writer, block_stream *stream, lm_record record,
                            lamina_status *status) {
    lm_parser key = {.rest = record.key};
    lm_parser payload = {.rest = record.payload};
    lm_row row = {.sort_key.partition = lm_take(&key, record.key.size - sizeof(lm_address))};
    row.sort_key.address.version = lm_take_ordered(&key);
    row.sort_key.address.row_id = lm_take_ordered(&key);
    row.end = lm_take_varint(&payload);
    if (stream == &writer->kills) return append(writer, stream, &row, 0, status);

    uint32_t layout = (uint32_t)lm_take_varint(&payload);
    row.layout = writer->layouts.items[layout];
    if (!LM_RESERVE(&writer->values, row.layout->count, status)) return false;
    lm_take_values(&payload, row.layout, writer->values.items);
    row.values = writer->values.items;
    return append(writer, stream, &row, layout, status);
}

bool lm_part_writer_row(lm_part_writer *writer, const lm_row *row, lamina_status *status) {
    uint32_t layout = 0;
    return number_layout(writer, row->layout, &layout, status) &&
           (writer->plan.rows_in_order ? append : defer)(writer, &writer->rows, row, layout, status);
}

bool lm_part_writer_kill(lm_part_writer *writer, lm_sort_key sort_key, uint64_t end, lamina_status *status) {
    const lm_row kill = {.sort_key = sort_key, .end = end};
    return defer(writer, &writer->kills, &kill, 0, status);
}

static bool finish_stream(lm_part_writer *writer, block_stream *stream, lamina_status *status) {
    bool found = true;
    bool ok = lm_sorter_sort(&stream->unsorted, status);
    while (ok && found) {
        lm_record record;
        ok = lm_sorter_next(&stream->unsorted, &record, &found, status) &&
             (!found || append_deferred(writer, stream, record, status));
    }
    ok = ok && write_block(writer, stream, status);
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

bool lm_part_writer_finish(lm_part_writer *writer, lm_part **part, lamina_status *status) {
    lm_descriptor descriptor = {.open = writer->plan.open};
    *part = NULL;
    if (!lm_part_writer_store(writer, &descriptor.chunks, status)) return false;
    descriptor.layouts = writer->layouts.items;
    descriptor.layout_count = writer->layouts.count;
    return descriptor.chunks.count == 0 || lm_part_open_pending(writer->plan.env, &descriptor, part, status);
}
