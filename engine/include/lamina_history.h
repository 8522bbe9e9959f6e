/* For the bindings: feeds that look for certain rows, and reverts that leave changed rows alone. */
#ifndef LAMINA_HISTORY_H
#define LAMINA_HISTORY_H

#include "lamina.h"

#pragma GCC visibility push(default)

typedef struct {
    uint64_t from;
    lamina_feed_kind kind;
    /* A change is listed, whole, if its row passes before or after it. If the filter lists a few keys, they
     * are found through the key indexes. */
    lamina_filter filter;
    /* For LAMINA_EVERY_CHANGE with such a filter: what went with dropped versions is left out, and is no
     * error. So an update may lack its `before`. */
    bool allows_gaps;
    /* For LAMINA_NET_CHANGE: it ends with the transaction's own writes, which have version and time 0. */
    bool has_own_writes;
} lamina_feed_options;

/* As lamina_feed_open(). */
lamina_code lamina_feed_select(lamina_table *table, const lamina_feed_options *options, lamina_feed **feed,
                               lamina_status *status);

/* The message of the commit that made the last change, or NULL. It lasts until the next change. */
lamina_code lamina_feed_message(lamina_feed *feed, const char **message, lamina_status *status);

/* Gives such a feed as a stream like that of lamina_scan_arrow(). It has the table's columns, then _op,
 * _version, _time, _row_id and perhaps _message, and two rows for an update. If this succeeds, releasing the
 * stream closes the table's transaction, unless the feed has that one's own writes. */
lamina_code lamina_feed_stream(lamina_table *table, const lamina_feed_options *options, bool has_messages,
                               struct ArrowArrayStream *stream, lamina_status *status);

/* As lamina_revert(), but it counts the rows that have changed since, and leaves them as they are. */
lamina_code lamina_revert_unchanged(lamina_txn *txn, lamina_table_id table, uint64_t version,
                                    uint64_t *skipped, lamina_status *status);

/* The commit that has reverted a version, wholly or in part, unless that was reverted in turn; or else 0. */
lamina_code lamina_find_revert(lamina_db *db, uint64_t version, uint64_t *by, lamina_status *status);

/* Lists a table for each time that one took the name, the last first. Free `*tables` with lamina_free(). */
lamina_code lamina_list_namesakes(lamina_txn *txn, const char *name, lamina_table_id **tables, size_t *count,
                                  lamina_status *status);

#pragma GCC visibility pop

#endif
