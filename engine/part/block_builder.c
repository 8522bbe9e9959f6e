#include "part/block_builder.h"

#include "base/parallel.h"

enum {
    STAGE_ROWS = 64,
    STAGE_TEXT_BYTES = 16 * 1024,
    VALUES_FOR_A_THREAD = 32 * 1024,
    MOST_KEPT_CHUNK_BYTES = 128 * 1024,
    /* Wide rows and long values make shorter blocks, which bounds the memory of writers and readers. */
    MAX_BLOCK_VALUES = 2 * 1024 * 1024,
    MAX_BLOCK_TEXT_BYTES = 8 * 1024 * 1024
};

bool lm_block_builder_start(lm_block_builder *builder, const lamina_type *types, size_t width,
                            lamina_status *status) {
    lm_assert(builder->rows == 0);
    unsigned threads = builder->threads;
    lm_block_builder_free(builder);
    builder->threads = threads;
    if (!LM_NEW(builder->columns, width, status)) return false;
    if (!LM_NEW(builder->chunks, width, status)) return false;
    if (!LM_NEW(builder->pieces, width, status)) return false;
    if (!LM_NEW(builder->text_columns, width, status)) return false;
    builder->width = width;
    for (size_t i = 0; i < width; i++) {
        if (!lm_builder_create(types[i], &builder->columns[i], status)) return false;
        if (lm_type_storage(types[i]) == LM_BYTES) builder->text_columns[builder->text_count++] = i;
    }
    return LM_NEW(builder->statistics, width, status) && LM_NEW(builder->stage, width * STAGE_ROWS, status) &&
           LM_NEW(builder->staged_text, STAGE_TEXT_BYTES, status);
}

void lm_block_builder_free(lm_block_builder *builder) {
    for (size_t i = 0; i < builder->width; i++) {
        lm_builder_free(builder->columns[i]);
        lm_buffer_free(&builder->chunks[i]);
        lm_pieces_free(&builder->pieces[i]);
    }
    free(builder->columns);
    free(builder->text_columns);
    free(builder->statistics);
    free(builder->stage);
    free(builder->staged_text);
    free(builder->chunks);
    free(builder->pieces);
    *builder = (lm_block_builder){0};
}

static bool empty_stage(lm_block_builder *builder, lamina_status *status) {
    for (size_t i = 0; builder->staged_rows > 0 && i < builder->width; i++) {
        if (!lm_builder_add(builder->columns[i], &builder->stage[i], builder->staged_rows, builder->width,
                            status)) {
            return false;
        }
    }
    builder->staged_rows = 0;
    builder->staged_text_bytes = 0;
    return true;
}

bool lm_block_builder_add(lm_block_builder *builder, lamina_status *status) {
    lm_assert(builder->rows < LM_BLOCK_ROWS && !builder->encoded);
    lamina_value *row = lm_block_builder_row(builder);
    bool still_borrowed = false;
    for (size_t i = 0; i < builder->text_count; i++) {
        lamina_value *value = &row[builder->text_columns[i]];
        if (lm_is_null(value) || value->size == 0) continue;
        builder->text_bytes += value->size;
        if (value->size > STAGE_TEXT_BYTES - builder->staged_text_bytes) {
            still_borrowed = true;
            continue;
        }
        value->bytes = memcpy(builder->staged_text + builder->staged_text_bytes, value->bytes, value->size);
        builder->staged_text_bytes += value->size;
    }
    builder->rows++;
    builder->staged_rows++;
    return (builder->staged_rows < STAGE_ROWS && !still_borrowed) || empty_stage(builder, status);
}

/* How many of the rows fit. As with single rows, the last of them may pass a limit. */
static uint32_t take_room(lm_block_builder *builder, const lm_column_values *columns, uint32_t first,
                          uint32_t count) {
    size_t most = (MAX_BLOCK_VALUES + builder->width - 1) / builder->width;
    if (most > LM_BLOCK_ROWS) most = LM_BLOCK_ROWS;
    if (count > most - builder->rows) count = (uint32_t)(most - builder->rows);
    if (builder->text_count == 0) return count;

    uint64_t sizes[LM_BLOCK_ROWS];
    memset(sizes, 0, count * sizeof *sizes);
    for (size_t i = 0; i < builder->text_count; i++)
        lm_column_add_sizes(&columns[builder->text_columns[i]], first, count, sizes);
    uint32_t fitting = 0;
    size_t text_bytes = builder->text_bytes;
    while (fitting < count && text_bytes < MAX_BLOCK_TEXT_BYTES) text_bytes += sizes[fitting++];
    builder->text_bytes = text_bytes;
    return fitting;
}

static bool encode_column(void *context, size_t index, lamina_status *status) {
    lm_block_builder *builder = context;
    lm_buffer_clear(&builder->chunks[index]);
    return lm_builder_chunk(builder->columns[index], &builder->chunks[index], &builder->pieces[index],
                            &builder->statistics[index], status);
}

typedef struct {
    lm_block_builder *builder;
    const lm_column_values *columns;
    uint32_t first;
    uint32_t count;
} addition;

/* A column that is complete is encoded at once, while it is in this processor's cache. */
static bool add_column(void *context, size_t index, lamina_status *status) {
    const addition *rows = context;
    lm_block_builder *builder = rows->builder;
    if (!lm_builder_add_column(builder->columns[index], &rows->columns[index], rows->first, rows->count,
                               status))
        return false;
    return !builder->encoded || encode_column(builder, index, status);
}

static unsigned threads_for(const lm_block_builder *builder, uint32_t rows) {
    size_t worthwhile = rows * builder->width / VALUES_FOR_A_THREAD;
    return worthwhile < builder->threads ? (unsigned)worthwhile : builder->threads;
}

bool lm_block_builder_add_batch(lm_block_builder *builder, const lm_column_values *columns, uint32_t first,
                                uint32_t *count, lamina_status *status) {
    lm_assert(!lm_block_builder_full(builder));
    if (!empty_stage(builder, status)) return false;
    *count = take_room(builder, columns, first, *count);
    builder->rows += *count;
    builder->encoded = lm_block_builder_full(builder);
    addition rows = {builder, columns, first, *count};
    unsigned threads = threads_for(builder, builder->encoded ? builder->rows : *count);
    return lm_run_tasks(add_column, &rows, builder->width, threads, status);
}

bool lm_block_builder_full(const lm_block_builder *builder) {
    return builder->rows == LM_BLOCK_ROWS || builder->rows * builder->width >= MAX_BLOCK_VALUES ||
           builder->text_bytes >= MAX_BLOCK_TEXT_BYTES;
}

/* Writes the pieces of all columns, and tells each paged chunk where its own are. */
static bool write_pieces(lm_block_builder *builder, lm_chunk_sink *sink, lamina_status *status) {
    builder->paging = (lm_paging){0};
    for (size_t i = 0; i < builder->width; i++) builder->paging.pieces += builder->pieces[i].ends.count;
    uint32_t left = builder->paging.pieces;
    for (size_t i = 0; i < builder->width; i++) {
        lm_pieces *pieces = &builder->pieces[i];
        if (!lm_chunk_is_paged(lm_buffer_bytes(&builder->chunks[i]))) continue;
        builder->paging.has_pages = true;
        lm_paged_set_distance(&builder->chunks[i], left + (uint32_t)i);
        for (size_t index = 0; index < pieces->ends.count; index++, left--) {
            const lm_bytes piece = lm_piece_at(pieces, index);
            if (!lm_sink_add(sink, &(lm_buffer){.data = (char *)piece.data, .size = piece.size}, status))
                return false;
        }
        lm_buffer_clear(&pieces->bytes);
        pieces->ends.count = 0;
        if (pieces->bytes.capacity > MOST_KEPT_CHUNK_BYTES) lm_pieces_free(pieces);
    }
    return true;
}

bool lm_block_builder_write(lm_block_builder *builder, lm_chunk_sink *sink, lamina_status *status) {
    if (!empty_stage(builder, status)) return false;
    unsigned threads = threads_for(builder, builder->rows);
    if (!builder->encoded && !lm_run_tasks(encode_column, builder, builder->width, threads, status))
        return false;
    if (!write_pieces(builder, sink, status)) return false;
    for (size_t i = 0; i < builder->width; i++) {
        if (!lm_sink_add(sink, &builder->chunks[i], status)) return false;
        if (builder->chunks[i].capacity > MOST_KEPT_CHUNK_BYTES) lm_buffer_free(&builder->chunks[i]);
    }
    builder->encoded = false;
    builder->rows = 0;
    builder->text_bytes = 0;
    return true;
}
