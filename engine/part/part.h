/* A part: an immutable run of rows and kills, both in the order of their sort keys and cut into blocks.
 *
 * An open part holds rows without an end, and kills of rows that are elsewhere. A closed part holds only
 * rows with an end. The last chunk is the directory of blocks. The descriptor is stored apart, and has
 * all that is only known at commit: the numbering and the column ids. So publishing rewrites no chunk. */
#ifndef LM_PART_PART_H
#define LM_PART_PART_H

#include "base/mutex.h"
#include "column/paged.h"
#include "column/statistics.h"
#include "part/chunks.h"
#include "part/row.h"

/* The chunks of a block, in order. A block of kills is a block of rows without columns. */
enum { LM_VERSION_CHUNK, LM_ROW_ID_CHUNK, LM_END_CHUNK, LM_FIRST_COLUMN_CHUNK };

/* What a block or a run has of paged chunks (column/paged.h). Their pieces come just before its first chunk.
 */
typedef struct {
    bool has_pages;
    uint32_t pieces;
} lm_paging;

/* Rows of one partition and one layout. */
typedef struct {
    lm_bytes partition;
    uint32_t rows;
    uint32_t layout; /* An index into the descriptor's. */
    lm_paging paging;
    uint64_t first_chunk;
    lm_address first;
    lm_address last;
    uint64_t min_end;
    uint64_t max_end;
    lm_statistics *statistics; /* For each column of the layout. */
} lm_block;

typedef struct {
    lm_block *blocks;
    size_t count;
    uint64_t rows;
} lm_blocks;

/* The chunks of a run of the key index: see index.h. */
enum { LM_HEAD_CHUNK, LM_REST_CHUNK, LM_POSITION_CHUNK, LM_FILTER_CHUNK };

typedef struct {
    lm_bytes first_key;
    lm_bytes last_key;
    uint32_t rows;
    bool has_filter;
    uint64_t first_chunk;
    lm_paging paging;
} lm_index_block;

typedef struct {
    lm_chunks chunks;
    bool open;
    lm_numbering numbering;
    lm_layout **layouts;
    size_t layout_count;
} lm_descriptor;

/* See annex.h. */
typedef struct {
    uint64_t part_id;
    lm_buffer signature;
    struct lm_part *runs; /* Held. */
} lm_annex;

typedef LM_LIST(lm_annex) lm_annexes;

typedef struct lm_part {
    lm_references references;
    const lm_env *env;
    lm_descriptor descriptor;
    uint64_t serial; /* Never reused in a process. */

    lm_blocks rows;
    lm_blocks kills;
    lm_index_block *index;
    size_t index_count;
    bool has_pages;
    bool has_distinct_keys; /* Only known of an annex that this process has built. */
    uint64_t first_version; /* Of all the versions at which a row of it is written, or it ends one. */
    uint64_t last_version;
    uint64_t first_row_id; /* The least that starts a block, which orders the parts of one commit. */

    lm_annexes annexes;          /* The recorded ones that have been loaded. Changing it takes both locks. */
    lm_mutex annex_lock;         /* Never held across I/O. */
    lm_mutex annex_records_lock; /* Held while their records are read or changed. */

    atomic_bool pending;              /* Its chunks are deleted with the last reference. */
    atomic_bool has_forgotten_column; /* Then the store is to be shrunk. */
    lm_replica
        *replica; /* Held by a follower's part: one that has its chunks, whatever the holder deletes. */
    lm_cache_owner cached;
    lm_arena arena;
} lm_part;

/* Reads the directory. The descriptor is copied. */
bool lm_part_open(const lm_env *env, const lm_descriptor *descriptor, lm_part **part, lamina_status *status);

/* The same for chunks that are pending, which the part takes over; they are deleted if this fails. */
bool lm_part_open_pending(const lm_env *env, const lm_descriptor *descriptor, lm_part **part,
                          lamina_status *status);

/* The same, from a stored descriptor. */
bool lm_part_load(const lm_env *env, uint64_t id, lm_bytes descriptor, lm_part **part, lamina_status *status);

/* For a part that is in the store as it is now: lets go of any older replica. */
void lm_part_follow(lm_part *part);

lm_part *lm_part_hold(lm_part *part);
void lm_part_release(lm_part *part); /* Accepts NULL. It may write to the store, so hold no lock. */

/* Leaves the list empty. As it releases parts, hold no lock. */
void lm_annexes_free(lm_annexes *annexes);

/* Add to a batch what gives a pending part its descriptor in a table's generation, and the reverse. */
void lm_part_enlist(const lm_part *part, uint64_t table, uint64_t generation, lm_store_batch *batch);
void lm_part_retire(const lm_part *part, uint64_t table, uint64_t generation, lm_store_batch *batch);

static inline lm_layout *lm_block_layout(const lm_part *part, const lm_block *block) {
    return part->descriptor.layouts[block->layout];
}

static inline const lm_vector *lm_cached_vector(const lm_cached *cached) {
    return cached->data;
}

/* The high bits of a cache key's variant tell apart what is derived from one chunk. */
enum { LM_VARIANT_SHIFT = 62 };
typedef enum { LM_AS_STORED, LM_CONVERTED, LM_KILLED, LM_ENCODED } lm_variant;

static inline lm_cache_key lm_part_cache_key(lm_part *part, uint64_t ordinal, lm_variant variant,
                                             uint64_t detail) {
    uint64_t detail_bits = detail & ((UINT64_C(1) << LM_VARIANT_SHIFT) - 1);
    return (lm_cache_key){&part->cached, ordinal, (uint64_t)variant << LM_VARIANT_SHIFT | detail_bits};
}

static inline lm_variant lm_cached_variant(const lm_cached *cached) {
    return (lm_variant)(cached->key.variant >> LM_VARIANT_SHIFT);
}

/* For an LM_ENCODED chunk: NULL if it is a packed one. */
static inline const lm_paged *lm_cached_pages(const lm_cached *encoded) {
    return *(const bool *)encoded->data ? encoded->data : NULL;
}

/* A chunk as a vector, from the cache if it is there. */
bool lm_part_vector(lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows, lm_cached **vector,
                    lamina_status *status);

/* The same for a reader that goes through many. `*decoded` counts its bytes; past its share of the cache they
 * evict nothing, or a long scan would push out all else, and its own start before it could come back to that.
 */
bool lm_part_next_vector(lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows, size_t *decoded,
                         lm_cached **vector, lamina_status *status);

/* The same for one of a block's first three chunks, after the part's numbering. */
bool lm_block_numbers(lm_part *part, const lm_block *block, unsigned chunk, lm_cached **vector,
                      lamina_status *status);

/* A chunk for reading single values: its vector if the cache has that, or can easily afford it. Otherwise it
 * comes as LM_ENCODED, and holds an lm_paged or an lm_packed, for the next two. */
bool lm_part_chunk(lm_part *part, uint64_t ordinal, lamina_type type, uint32_t rows, lm_cached **chunk,
                   lamina_status *status);
bool lm_part_expand_page(lm_part *part, const lm_cached *paged, uint32_t number, lm_expanded_page **page,
                         lamina_status *status);
bool lm_part_decode(lm_part *part, const lm_cached *encoded, lm_cached **vector, lamina_status *status);

/* Adds to an error which chunk it is about, and gives false. */
bool lm_part_blame(const lm_part *part, uint64_t ordinal, lamina_status *status);

#endif
