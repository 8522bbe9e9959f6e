/* In the file, a piece has for each column a header, a byte for each NULL if there are any, and the items.
 * The bytes of boxed items follow them, end to end. Only the process that wrote a piece reads it. */
#include "query/spool.h"

#include "base/files.h"
#include "database/engine.h"
#include "query/step.h"

#include <fcntl.h>
#include <unistd.h>

enum { PIECE_BYTES = 64 * 1024, ALIGNMENT = 16, HOLE_BYTES = 4096 };

static const char SCRATCH_FILE[] = "the query's scratch file";

struct lm_extent {
    uint64_t offset;
    size_t size;
    uint32_t rows;
};

typedef struct {
    lm_interval bounds;
    bool boxed;
    bool has_nulls;
} column_header;

lm_spool lm_spool_for(lm_plan_step *step, const lamina_type *types, size_t width) {
    return (lm_spool){.query = step->query,
                      .spilled_bytes = &step->spilled_bytes,
                      .rows = {.types = types, .width = width}};
}

static void free_memory(lm_spool *spool) {
    lm_rows_free(&spool->rows);
    free(spool->order);
    spool->order = NULL;
    lm_within_budget(spool->query, &spool->held, 0);
}

void lm_spool_free(lm_spool *spool) {
    if (spool->query == NULL) return;
    free_memory(spool);
    /* The file system may take the space back. If it cannot, the space returns when the run stops. */
    for (size_t i = 0; spool->query->running && i < spool->extents.count; i++) {
        const struct lm_extent *extent = &spool->extents.items[i];
        if (extent->size < 2 * HOLE_BYTES) continue;
        fallocate(spool->query->spill_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent->offset,
                  (off_t)extent->size);
    }
    free(spool->extents.items);
    *spool = (lm_spool){.query = spool->query, .spilled_bytes = spool->spilled_bytes, .rows = spool->rows};
}

static bool open_file(lamina_query *query, lamina_status *status) {
    if (query->spill_fd >= 0) return true;
    const lamina_db *db = query->options.db;
    bool has_staging = db != NULL && !db->read_only && access(db->engine->directory.staging.text, W_OK) == 0;
    int fd = -1;
    int none = -1;
    if (!lm_scratch_file(has_staging ? db->engine->directory.staging.text : lm_temporary_directory(), &fd,
                         status)) {
        return false;
    }
    if (!atomic_compare_exchange_strong(&query->spill_fd, &none, fd)) close(fd);
    return true;
}

static size_t aligned(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static void pad(lm_buffer *piece) {
    static const char zeros[ALIGNMENT] = {0};
    lm_put(piece, zeros, aligned(piece->size) - piece->size);
}

static void put_column(lm_buffer *piece, const lm_array *flat, uint32_t count) {
    column_header header;
    memset(&header, 0, sizeof header);
    header.bounds = flat->bounds;
    header.boxed = flat->boxed;
    header.has_nulls = flat->nulls != NULL;
    lm_put(piece, &header, sizeof header);
    pad(piece);
    if (flat->nulls != NULL) lm_put(piece, flat->nulls, count);
    pad(piece);
    lm_put(piece, flat->words, count * (flat->boxed ? sizeof(lamina_value) : sizeof(int64_t)));
    for (uint32_t i = 0; flat->boxed && i < count; i++)
        lm_put(piece, flat->values[i].bytes, flat->values[i].size);
    pad(piece);
}

static char *take_column(char *at, lamina_type type, uint32_t count, lm_array *column) {
    const char *start = at;
    column_header header;
    memcpy(&header, at, sizeof header);
    at += aligned(sizeof header);
    *column = (lm_array){.type = type, .boxed = header.boxed, .size = count, .bounds = header.bounds};
    if (header.has_nulls) {
        column->nulls = (const uint8_t *)at;
        at += aligned(count);
    }
    lamina_value *values = (lamina_value *)at;
    column->values = values;
    at += count * (header.boxed ? sizeof(lamina_value) : sizeof(int64_t));
    for (uint32_t i = 0; header.boxed && i < count; i++) {
        if (values[i].size > 0) values[i].bytes = at;
        at += values[i].size;
    }
    return at + (aligned((size_t)(at - start)) - (size_t)(at - start));
}

static uint32_t rows_in_memory(const lm_spool *spool) {
    return spool->order != NULL ? spool->order_count : spool->rows.count;
}

/* How many rows from `first` on make a piece. Small pieces let a merge hold one of each run. */
static uint32_t measure_piece(const lm_spool *spool, uint32_t first) {
    const lm_rows *rows = &spool->rows;
    uint32_t count = 0;
    for (size_t size = 0; size < PIECE_BYTES && count < spool->query->batch_rows; count++) {
        if (first + count == rows_in_memory(spool)) break;
        uint32_t row = spool->order != NULL ? spool->order[first + count] : first + count;
        for (const lm_array *column = rows->columns; column < rows->columns + rows->width; column++) {
            size += column->boxed ? sizeof(lamina_value) + column->values[row].size : sizeof(int64_t);
        }
    }
    return count;
}

static bool write_piece(lm_spool *spool, lm_scratch *scratch, uint32_t first, uint32_t count,
                        lm_buffer *piece) {
    lamina_query *query = spool->query;
    lamina_status *status = scratch->status;
    lm_batch batch;
    if (!lm_not_interrupted(query, status) ||
        !lm_rows_read(&spool->rows, scratch, spool->order, first, count, &batch)) {
        return false;
    }
    lm_buffer_clear(piece);
    for (size_t i = 0; i < spool->rows.width; i++) {
        if (!lm_array_flatten(scratch, &batch.columns[i], count)) return false;
        put_column(piece, &batch.columns[i], count);
    }
    const struct lm_extent extent = {atomic_fetch_add(&query->spill_size, piece->size), piece->size, count};
    *spool->spilled_bytes += piece->size;
    spool->spilled_rows += count;
    return lm_buffer_ok(piece, status) && open_file(query, status) &&
           lm_write_at(query->spill_fd, lm_buffer_bytes(piece), extent.offset, SCRATCH_FILE, status) &&
           LM_PUSH(&spool->extents, extent, status);
}

bool lm_spool_flush(lm_spool *spool, lm_scratch *scratch) {
    const lm_scratch mark = *scratch;
    lm_buffer piece = {0};
    bool ok = true;
    for (uint32_t first = 0, count = 0; ok && first < rows_in_memory(spool); first += count) {
        count = measure_piece(spool, first);
        ok = write_piece(spool, scratch, first, count, &piece);
        lm_scratch_return_to(scratch, &mark);
    }
    lm_buffer_free(&piece);
    free_memory(spool);
    spool->to_file = true;
    return ok;
}

bool lm_spool_add(lm_spool *spool, lm_scratch *scratch, const lm_batch *batch) {
    if (!lm_rows_add(&spool->rows, scratch, batch)) return false;
    bool stays = spool->to_file
                     ? spool->rows.bytes < PIECE_BYTES && spool->rows.count < LM_BATCH_ROWS
                     : lm_within_budget(spool->query, &spool->held, spool->rows.bytes + spool->rows.count);
    return stays || lm_spool_flush(spool, scratch);
}

bool lm_spool_absorb(lm_spool *spool, lm_scratch *scratch, lm_spool *other) {
    if (other->extents.count > 0) {
        if (!lm_spool_flush(spool, scratch)) return false;
        if (!LM_RESERVE(&spool->extents, other->extents.count, scratch->status)) return false;
        for (size_t i = 0; i < other->extents.count; i++) {
            spool->extents.items[spool->extents.count++] = other->extents.items[i];
        }
        spool->spilled_rows += other->spilled_rows;
        other->extents.count = 0;
    }
    if (!lm_rows_absorb(&spool->rows, &other->rows, scratch->status)) return false;
    lm_spool_free(other);
    lm_within_budget(spool->query, &spool->held, spool->rows.bytes);
    return true;
}

uint64_t lm_spool_rows(const lm_spool *spool) {
    return spool->spilled_rows + rows_in_memory(spool);
}

uint64_t lm_spool_bytes(const lm_spool *spool) {
    uint64_t bytes = spool->rows.bytes;
    for (size_t i = 0; i < spool->extents.count; i++) bytes += spool->extents.items[i].size;
    return bytes;
}

size_t lm_spool_pieces(const lm_spool *spool) {
    uint32_t batch_rows = spool->query->batch_rows;
    return spool->extents.count + (rows_in_memory(spool) + batch_rows - 1) / batch_rows;
}

bool lm_spool_read(const lm_spool *spool, lm_scratch *scratch, size_t piece, lm_batch *batch) {
    const lm_rows *rows = &spool->rows;
    if (!lm_not_interrupted(spool->query, scratch->status)) return false;
    if (piece >= spool->extents.count) {
        uint32_t batch_rows = spool->query->batch_rows;
        uint32_t first = (uint32_t)(piece - spool->extents.count) * batch_rows;
        uint32_t rest = rows_in_memory(spool) - first;
        return lm_rows_read(rows, scratch, spool->order, first, rest < batch_rows ? rest : batch_rows, batch);
    }
    const struct lm_extent *extent = &spool->extents.items[piece];
    char *at = NULL;
    if (!LM_TAKE(scratch, batch->columns, rows->width) || !LM_TAKE(scratch, at, extent->size) ||
        !lm_read_at(spool->query->spill_fd, at, extent->size, extent->offset, SCRATCH_FILE,
                    scratch->status)) {
        return false;
    }
    batch->count = extent->rows;
    for (size_t i = 0; i < rows->width; i++)
        at = take_column(at, rows->types[i], extent->rows, &batch->columns[i]);
    return true;
}

bool lm_partitions_create(const lm_spool *model, unsigned level, lm_partitions **partitions,
                          lamina_status *status) {
    if (!LM_NEW(*partitions, 1, status)) return false;
    (*partitions)->level = level;
    for (size_t i = 0; i < LM_PARTITIONS; i++) {
        (*partitions)->spools[i] =
            (lm_spool){.query = model->query,
                       .spilled_bytes = model->spilled_bytes,
                       .to_file = true,
                       .rows = {.types = model->rows.types, .width = model->rows.width}};
    }
    return true;
}

void lm_partitions_free(lm_partitions *partitions) {
    for (size_t i = 0; partitions != NULL && i < LM_PARTITIONS; i++) lm_spool_free(&partitions->spools[i]);
    free(partitions);
}

bool lm_partitions_add(lm_partitions *partitions, lm_scratch *scratch, const lm_array *keys, size_t key_count,
                       const lm_batch *batch) {
    uint32_t *lists = NULL;
    uint32_t counts[LM_PARTITIONS] = {0};
    if (!LM_TAKE(scratch, lists, LM_PARTITIONS * batch->count)) return false;
    for (uint32_t row = 0; row < batch->count; row++) {
        uint64_t hash = partitions->level;
        for (size_t i = 0; i < key_count; i++) {
            const lamina_value value = lm_array_value(&keys[i], row);
            hash = lm_hash_integer(hash ^ lm_scalar_hash(&value));
        }
        size_t partition = (hash >> 32) % LM_PARTITIONS;
        lists[partition * batch->count + counts[partition]++] = row;
    }
    for (size_t i = 0; i < LM_PARTITIONS; i++) {
        lm_spool *spool = &partitions->spools[i];
        lm_batch part;
        if (counts[i] == 0) continue;
        if (!lm_batch_select(scratch, batch, spool->rows.width, lists + i * batch->count, counts[i], &part) ||
            !lm_spool_add(spool, scratch, &part)) {
            return false;
        }
    }
    return true;
}
