/* A set of row ids, and the births and deaths of its rows. */
#ifndef LM_TABLE_ROW_IDS_H
#define LM_TABLE_ROW_IDS_H

#include "table/events.h"

/* Ascending and distinct. Starts zeroed, and is released with free(items). */
typedef LM_LIST(uint64_t) lm_row_ids;

/* Makes a set of a list in any order. */
void lm_row_ids_sort(lm_row_ids *ids);

bool lm_row_ids_has(const lm_row_ids *ids, uint64_t row_id);

/* The second takes only ids that a commit has given out. */
void lm_put_row_ids(lm_buffer *buffer, const lm_row_ids *ids);
bool lm_take_row_ids(lm_parser *parser, lm_row_ids *ids, lamina_status *status);

/* No index has row ids, so this reads the addresses of all the rows and kills in the view. */
bool lm_row_ids_visit(const lm_view *view, const lm_row_ids *ids, lm_event_visitor visitor, void *context,
                      lamina_status *status);

#endif
