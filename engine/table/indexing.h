/* Giving sources the order of an index: an annex for a part, and a ranking in memory for a tail. Both have
 * all the rows of their source, dead or not, but for those of a type that the schema cannot read. */
#ifndef LM_TABLE_INDEXING_H
#define LM_TABLE_INDEXING_H

#include "part/annex.h"
#include "table/slice.h"

/* Replaces the buffer's content by the row's key, which is empty if the row cannot be read. */
bool lm_slice_index_key(lm_slice *slice, const lm_index *index, uint32_t row, lm_buffer *key,
                        lamina_status *status);

/* Gives the tail's entries in order, held, and the keys of all entries, which last as long as the tail. */
bool lm_tail_rank(lm_slice *slice, lm_tail *tail, const lm_index *index, lm_tail_ranking **ranking,
                  const lm_bytes **keys, lamina_status *status);

/* Sets `*runs` to the part's annex for the index, held, or to NULL. `signature` is scratch space. */
bool lm_part_annex(lm_part *part, const lm_schema *schema, const lm_index *index, const lm_annexes *shelf,
                   lm_buffer *signature, lm_part **runs, lamina_status *status);

/* Builds each annex that a part of the view lacks, in bounded memory, and puts it on the shelf. If `only` is
 * not NULL, it is for that index alone. */
bool lm_annexes_build(const lm_view *view, const lm_schema *schema, const lm_index *only, lm_annexes *shelf,
                      lamina_status *status);

/* The same, and then records them all. The shelf may be NULL. */
bool lm_annexes_store(const lm_view *view, const lm_schema *schema, lm_annexes *shelf, lamina_status *status);

/* Deletes the annexes that serve none of the schema's indexes. */
bool lm_annexes_keep_only(const lm_view *view, const lm_schema *schema, lamina_status *status);

#endif
