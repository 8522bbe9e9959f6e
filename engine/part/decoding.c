/* Reading the chunks of a part through the cache. */
#include "column/builder.h"
#include "column/packed.h"
#include "part/part.h"

#include <inttypes.h>

bool lm_part_blame(const lm_part *part, uint64_t ordinal, lamina_status *status) {
    return lm_fail_in(status, "chunk %" PRIu64 " of part %" PRIu64, ordinal, part->descriptor.chunks.id);
}

static bool read_chunk(const lm_part *part, uint64_t ordinal, lm_buffer *chunk, lamina_status *status) {
    return lm_chunks_read(part->env, &part->descriptor.chunks, ordinal, chunk, status);
}

static bool keep_vector(lm_part *part, uint64_t ordinal, lm_vector *vector, lm_cached **cached,
                        lamina_status *status) {
    return lm_cache_insert(part->env->cache, lm_part_cache_key(part, ordinal, LM_AS_STORED, 0), vector,
                           vector->footprint, cached, status);
}

/* ---- Paged chunks ------------------------------------------------------------------------------------ */

static bool open_pages(const lm_part *part, uint64_t ordinal, lm_bytes chunk, lamina_type type, uint32_t rows,
                       lm_paged **paged, lamina_status *status) {
    if (!lm_paged_open(chunk, type, rows, paged, status)) return lm_part_blame(part, ordinal, status);
    if ((*paged)->piece_count <= (*paged)->distance && (*paged)->distance <= ordinal) return true;
    free(*paged);
    *paged = NULL;
    return lm_chunk_damaged(status) || lm_part_blame(part, ordinal, status);
}

/* A piece as the cache has it. */
typedef struct {
    size_t size;
    char bytes[];
} kept_piece;

static bool find_piece(lm_part *part, uint64_t ordinal, lm_cached **piece, lamina_status *status) {
    const lm_cache_key key = lm_part_cache_key(part, ordinal, LM_ENCODED, 1);
    *piece = lm_cache_find(part->env->cache, key);
    if (*piece != NULL) return true;
    lm_buffer chunk = {0};
    kept_piece *kept = NULL;
    bool ok = read_chunk(part, ordinal, &chunk, status) &&
              ((kept = malloc(sizeof *kept + chunk.size)) != NULL || lm_no_memory(status));
    if (ok) {
        kept->size = chunk.size;
        if (chunk.size > 0) memcpy(kept->bytes, chunk.data, chunk.size);
    }
    lm_buffer_free(&chunk);
    return ok && lm_cache_insert(part->env->cache, key, kept, sizeof *kept + kept->size, piece, status);
}

bool lm_part_expand_page(lm_part *part, const lm_cached *paged, uint32_t number, lm_expanded_page **page,
                         lamina_status *status) {
    const lm_paged *chunk = paged->data;
    const uint64_t ordinal = paged->key.item;
    const uint32_t index = chunk->pages[number].piece;
    lm_bytes bytes = chunk->remainder;
    lm_cached *piece = NULL;
    if (index < chunk->piece_count) {
        if (!find_piece(part, ordinal - chunk->distance + index, &piece, status)) return false;
        const kept_piece *kept = piece->data;
        bytes = (lm_bytes){kept->bytes, kept->size};
    }
    bool ok = lm_page_expand(chunk, number, bytes, page, status) || lm_part_blame(part, ordinal, status);
    lm_cache_release(piece);
    return ok;
}

typedef struct {
    const lm_part *part;
    uint64_t first;
    lm_buffer piece;
} piece_reader;

/* The pieces stay out of the cache, which gets the vector. */
static bool read_piece(void *context, uint32_t index, lm_bytes *piece, lamina_status *status) {
    piece_reader *reader = context;
    bool ok = read_chunk(reader->part, reader->first + index, &reader->piece, status);
    *piece = lm_buffer_bytes(&reader->piece);
    return ok;
}

static bool decode_pages(lm_part *part, uint64_t ordinal, const lm_paged *paged, lm_vector **vector,
                         lamina_status *status) {
    piece_reader reader = {part, ordinal - paged->distance, {0}};
    bool ok =
        lm_paged_decode(paged, read_piece, &reader, vector, status) || lm_part_blame(part, ordinal, status);
    lm_buffer_free(&reader.piece);
    return ok;
}

/* ---- Any chunk --------------------------------------------------------------------------------------- */

static bool decode_chunk(lm_part *part, uint64_t ordinal, lm_bytes chunk, lamina_type type, uint32_t rows,
                         lm_vector **vector, lamina_status *status) {
    if (lm_chunk_is_paged(chunk)) {
        lm_paged *paged = NULL;
        bool ok = open_pages(part, ordinal, chunk, type, rows, &paged, status) &&
                  decode_pages(part, ordinal, paged, vector, status);
        free(paged);
        return ok;
    }
    return lm_chunk_decode(chunk, type, rows, vector, status) || lm_part_blame(part, ordinal, status);
}

bool lm_part_next_vector(lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows, size_t *decoded,
                         lm_cached **vector, lamina_status *status) {
    enum { SHARES = 4 }; /* So a table that fits takes over a full cache within that many scans. */
    lm_cache *cache = part->env->cache;
    const lm_cache_key key = lm_part_cache_key(part, ordinal, LM_AS_STORED, 0);
    *vector = lm_cache_find(cache, key);
    if (*vector != NULL) return true;
    lm_buffer chunk = {0};
    lm_vector *made = NULL;
    bool ok = read_chunk(part, ordinal, &chunk, status) &&
              decode_chunk(part, ordinal, lm_buffer_bytes(&chunk), type, rows, &made, status);
    lm_buffer_free(&chunk);
    if (!ok) return false;
    bool has_had_its_share = *decoded > lm_cache_capacity(cache) / SHARES;
    *decoded += made->footprint;
    return (has_had_its_share ? lm_cache_offer : lm_cache_insert)(cache, key, made, made->footprint, vector,
                                                                  status);
}

bool lm_part_vector(lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows, lm_cached **vector,
                    lamina_status *status) {
    return lm_part_next_vector(part, ordinal, type, rows, &(size_t){0}, vector, status);
}

bool lm_part_decode(lm_part *part, const lm_cached *encoded, lm_cached **vector, lamina_status *status) {
    const uint64_t ordinal = encoded->key.item;
    const lm_packed *packed = encoded->data;
    lm_vector *made = NULL;
    bool ok = lm_cached_pages(encoded) != NULL
                  ? decode_pages(part, ordinal, encoded->data, &made, status)
                  : decode_chunk(part, ordinal, packed->chunk, packed->type, packed->count, &made, status);
    return ok && keep_vector(part, ordinal, made, vector, status);
}

static bool keep_chunk(lm_part *part, lm_cache_key key, lm_bytes chunk, lamina_type type, uint32_t rows,
                       lm_cached **kept, lamina_status *status) {
    /* The marks of a packed chunk take as much room as the vector of so many rows. */
    enum { FEW_ROWS = 512 };
    lm_cache *cache = part->env->cache;
    if (lm_chunk_is_paged(chunk)) {
        lm_paged *paged = NULL;
        return open_pages(part, key.item, chunk, type, rows, &paged, status) &&
               lm_cache_insert(cache, key, paged, paged->footprint, kept, status);
    }
    if (rows <= FEW_ROWS || lm_cache_is_roomy(cache)) {
        lm_vector *made = NULL;
        return decode_chunk(part, key.item, chunk, type, rows, &made, status) &&
               keep_vector(part, key.item, made, kept, status);
    }
    lm_packed *packed = NULL;
    if (!lm_packed_open(chunk, type, rows, &packed, status)) return lm_part_blame(part, key.item, status);
    return lm_cache_insert(cache, key, packed, packed->footprint, kept, status);
}

bool lm_part_chunk(lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows, lm_cached **chunk,
                   lamina_status *status) {
    const lm_cache_key key = lm_part_cache_key(part, ordinal, LM_ENCODED, 0);
    *chunk = lm_cache_find_either(part->env->cache, lm_part_cache_key(part, ordinal, LM_AS_STORED, 0),
                                  key.variant);
    if (*chunk != NULL) return true;
    lm_buffer stored = {0};
    bool ok = read_chunk(part, ordinal, &stored, status) &&
              keep_chunk(part, key, lm_buffer_bytes(&stored), type, rows, chunk, status);
    lm_buffer_free(&stored);
    return ok;
}

/* ---- Addresses --------------------------------------------------------------------------------------- */

static bool decode_numbers(const lm_part *part, uint64_t ordinal, uint32_t rows, lm_vector **vector,
                           lamina_status *status) {
    const lamina_type type = {.kind = LAMINA_BIGINT};
    lm_buffer chunk = {0};
    bool ok = read_chunk(part, ordinal, &chunk, status) &&
              (lm_chunk_decode(lm_buffer_bytes(&chunk), type, rows, vector, status) ||
               lm_part_blame(part, ordinal, status));
    lm_buffer_free(&chunk);
    return ok;
}

static bool renumber(lm_numbering numbering, unsigned chunk, lm_vector **vector, lamina_status *status) {
    uint64_t (*number)(lm_numbering, uint64_t) = chunk == LM_ROW_ID_CHUNK ? lm_number_row : lm_number_version;
    lm_vector *stored = *vector;
    lm_builder *builder = NULL;
    bool ok = lm_builder_create(stored->type, &builder, status);
    for (uint32_t row = 0; ok && row < stored->count; row++) {
        lamina_value value =
            lamina_bigint((int64_t)number(numbering, (uint64_t)lm_vector_integer(stored, row)));
        ok = lm_builder_add(builder, &value, 1, 1, status);
    }
    ok = ok && lm_builder_vector(builder, vector, status);
    lm_builder_free(builder);
    free(stored);
    return ok;
}

bool lm_block_numbers(lm_part *part, const lm_block *block, unsigned chunk, lm_cached **vector,
                      lamina_status *status) {
    uint64_t ordinal = block->first_chunk + chunk;
    lm_cache_key key = lm_part_cache_key(part, ordinal, LM_AS_STORED, 0);
    *vector = lm_cache_find(part->env->cache, key);
    if (*vector != NULL) return true;

    lm_numbering numbering = part->descriptor.numbering;
    lm_vector *decoded = NULL;
    if (!decode_numbers(part, ordinal, block->rows, &decoded, status)) return false;
    if (lm_is_provisional(decoded->base) && (decoded->max_code == 0 || chunk == LM_ROW_ID_CHUNK)) {
        /* One version, or only new rows: every number moves by the same amount. */
        decoded->base =
            (chunk == LM_ROW_ID_CHUNK ? lm_number_row : lm_number_version)(numbering, decoded->base);
    } else if (numbering.version != 0 && decoded->max_code >= LM_PROVISIONAL - decoded->base) {
        if (!renumber(numbering, chunk, &decoded, status)) return false;
    }
    return lm_cache_insert(part->env->cache, key, decoded, decoded->footprint, vector, status);
}
