/* A chunk of much text, of which one value can be read without the others. It is part of format 2.
 *
 * The entries of its dictionary are cut into pages of about half a kilobyte, or of one long entry. Each page
 * is compressed on its own, against a primer that makes up for its shortness. Pages are dealt out in order to
 * pieces, which are stored apart from the chunk: a piece ends as soon as it has LM_PIECE_BYTES. The pages
 * that fill no piece stay in the chunk, which is:
 *
 *   byte       flags (chunk.h), with PAGED
 *   4 bytes    how many ordinals before the chunk its first piece lies, lowest byte first
 *   sequence   with HAS_NULLS: the words of the mask of NULL rows
 *   varint     how many entries there are
 *   sequence   unless each row has one of its own: each row's entry
 *   varint     how many entries a page has; the last may have fewer
 *   sized      the primer. With HAS_LEADERS it is the first entry of each page, sized, which guides a search
 *   sequence   the size of each page
 *   bytes      the pages that are in no piece
 *
 * A page is a varint with its expanded size, and an LZ4 block that has the primer as its dictionary.
 * Expanded, it is its entries, each sized. */
#ifndef LM_COLUMN_PAGED_H
#define LM_COLUMN_PAGED_H

#include "base/memory.h"
#include "column/chunk.h"

#define LM_PIECE_BYTES 16384

/* The pieces of one chunk that is being written. Starts zeroed. */
typedef struct {
    lm_buffer bytes;
    LM_LIST(size_t) ends;
} lm_pieces;

void lm_pieces_free(lm_pieces *pieces);

static inline lm_bytes lm_piece_at(const lm_pieces *pieces, size_t index) {
    size_t start = index == 0 ? 0 : pieces->ends.items[index - 1];
    return (lm_bytes){pieces->bytes.data + start, pieces->ends.items[index] - start};
}

/* True if decoding all of the column's text for one value would cost many times more than a page. */
bool lm_worth_paging(const lm_loose_column *column);

/* Appends the chunk, fills the pieces, which must be empty, and leaves the column's numbers overwritten. */
bool lm_paged_encode(lm_loose_column *column, lm_buffer *chunk, lm_pieces *pieces, lamina_status *status);

/* For a buffer that holds just the chunk, once it is known where its pieces go. */
void lm_paged_set_distance(lm_buffer *chunk, uint32_t distance);

static inline bool lm_chunk_is_paged(lm_bytes chunk) {
    return chunk.size > 0 && (chunk.data[0] & LM_CHUNK_PAGED) != 0;
}

typedef struct {
    uint16_t piece; /* `piece_count` if it is in none. */
    uint16_t offset;
    uint32_t size;
} lm_page;

/* The chunk, parsed. It is immutable, and is one allocation, released with free(). */
typedef struct {
    bool is_paged; /* True. It tells this from an lm_packed. */
    lamina_type type;
    uint32_t count;
    uint32_t entry_count;
    uint32_t page_entries;
    uint32_t page_count;
    uint32_t piece_count;
    uint32_t distance;
    const uint64_t *nulls;   /* As in a vector. */
    const uint16_t *entries; /* For each row; NULL if that is the row's own number. */
    const lm_page *pages;
    const uint16_t *leaders; /* Where in the primer each page has its first entry; or NULL. */
    lm_bytes primer;
    lm_bytes remainder; /* The pages that are in no piece. */
    size_t footprint;
} lm_paged;

/* This and the functions below give LAMINA_CORRUPT for any bytes that they cannot read soundly. */
bool lm_paged_open(lm_bytes chunk, lamina_type type, uint32_t count, lm_paged **paged, lamina_status *status);

static inline bool lm_paged_is_null(const lm_paged *paged, uint32_t row) {
    return paged->nulls != NULL && (paged->nulls[row / 64] >> row % 64 & 1) != 0;
}

static inline uint32_t lm_paged_entry(const lm_paged *paged, uint32_t row) {
    return paged->entries == NULL ? row : paged->entries[row];
}

/* True, and `*text` is set, if the entry can be read without its page. */
static inline bool lm_paged_leader(const lm_paged *paged, uint32_t entry, lm_bytes *text) {
    if (paged->leaders == NULL || entry % paged->page_entries != 0) return false;
    lm_parser parser = {.rest = paged->primer};
    lm_take(&parser, paged->leaders[entry / paged->page_entries]);
    *text = lm_take_sized(&parser);
    return true;
}

/* It is one allocation, released with free(). */
typedef struct lm_expanded_page {
    struct lm_expanded_page *next; /* For its owner to use. */
    uint32_t number;
    uint32_t size;
    uint32_t passed; /* How many entries lie before `offset`, where the last one that was read starts. */
    uint32_t offset;
    char bytes[];
} lm_expanded_page;

/* `piece` is the one that has the page, or the remainder. */
bool lm_page_expand(const lm_paged *paged, uint32_t number, lm_bytes piece, lm_expanded_page **page,
                    lamina_status *status);

/* One of the chunk's entries that is in this page. It is quickest to read them in order. */
bool lm_page_entry(const lm_paged *paged, lm_expanded_page *page, uint32_t entry, lm_bytes *text,
                   lamina_status *status);

/* Gives a piece, which lasts until the next call. */
typedef bool (*lm_piece_source)(void *context, uint32_t index, lm_bytes *piece, lamina_status *status);

/* Decodes the whole chunk, and asks for each piece once. */
bool lm_paged_decode(const lm_paged *paged, lm_piece_source source, void *context, lm_vector **vector,
                     lamina_status *status);

#endif
