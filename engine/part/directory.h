/* The last chunk of a part: its blocks of rows, of kills and of the key index, each list after its count.
 * Their chunks come in the same order. All numbers are varints.
 *   block        partition (sized), rows, layout, first and last address, least and
 *                greatest end; for each column its NULL count, least rank (signed) and spread of ranks
 *   index block  first and last key (sized), rows, has a filter (1 byte)
 * In format 2, one with paged chunks adds to its rows 2^14 times one more than the count of its pieces. */
#ifndef LM_PART_DIRECTORY_H
#define LM_PART_DIRECTORY_H

#include "part/part.h"

/* One of the three lists, being written. Starts zeroed. */
typedef struct {
    lm_buffer entries;
    size_t count;
    bool has_pages;
} lm_listing;

void lm_listing_add_block(lm_listing *listing, const lm_block *block, size_t column_count);
void lm_listing_add_index_block(lm_listing *listing, const lm_index_block *block);
void lm_put_listing(lm_buffer *directory, const lm_listing *listing);

/* Fills in a part that has its descriptor. */
bool lm_part_parse_directory(lm_part *part, lm_bytes directory, lamina_status *status);

#endif
