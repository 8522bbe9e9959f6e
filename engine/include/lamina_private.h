/* The engine's entries that only Lamina's own bindings use. This header is not installed, and any release may
 * change it. The rules at the top of lamina.h hold here too. */
#ifndef LAMINA_PRIVATE_H
#define LAMINA_PRIVATE_H

#include "lamina.h"

#pragma GCC visibility push(default)

/* Makes another handle on the same engine. */
lamina_code lamina_share(lamina_db *db, lamina_db **other, lamina_status *status);

/* Equal for handles that share an engine, and never reused in a process. */
uint64_t lamina_engine_id(const lamina_db *db);

/* Makes running and later maintenance through this handle stop soon with LAMINA_CLOSED. */
void lamina_interrupt(lamina_db *db);

/* For a handle that does upkeep, before its first use: a history leaves its transactions out of `readers`. */
void lamina_mark_upkeep(lamina_db *db);

/* Begins a read of the latest version without telling other processes, which spares its system calls. So in
 * rare cases a table cannot be opened in it, with LAMINA_EXPIRED, and the caller then uses
 * lamina_begin_read(). */
lamina_code lamina_begin_glance(lamina_db *db, lamina_txn **txn, lamina_status *status);

/* As lamina_get(), but reads only the columns whose byte in `wanted` is not 0, and gives NULL for the others.
 * If `wanted` is NULL, it reads all. */
lamina_code lamina_get_some(lamina_table *table, const lamina_value *key, size_t key_count,
                            const char *wanted, const lamina_value **row, lamina_status *status);

/* True if this process holds the database now. */
bool lamina_holds(const lamina_db *db);

/* Why other processes cannot call this holder; NULL if they can, or if it is no holder. */
const char *lamina_serving_problem(const lamina_db *db);

/* Equal numbers mean equal definitions, throughout a process: a key for what callers derive from one. */
uint64_t lamina_table_definition_id(const lamina_table *table);

/* Both are borrowed. */
lamina_txn *lamina_table_txn(const lamina_table *table);
const lamina_table *lamina_scan_table(const lamina_scan *scan);

/* Which tables to list. Zeroed, it leaves out only the buried ones that were dropped by the transaction's
 * version: those with no retained version but that of their drop. */
typedef struct {
    bool only_written;
    bool only_existing;
    lamina_table_id id;     /* Only this one, unless it is buried. */
    const char *name;       /* Only those that have it, or had it when dropped; buried ones too. */
    uint64_t changed_after; /* Leaves out those with no later commit. */
    uint64_t dropped_since; /* Unless 0, takes in the buried ones that were dropped then or later. */
    uint64_t most_drops;    /* Unless 0, only those of the first so many commits that dropped any. */
} lamina_table_choice;

lamina_code lamina_choose_tables(lamina_txn *txn, const lamina_table_choice *choice,
                                 lamina_table_entry **entries, size_t *count, lamina_status *status);

/* Errors: EXPIRED, if there were tables at the transaction's version, and all have dropped it. */
lamina_code lamina_txn_check_readable(lamina_txn *txn, lamina_status *status);

/* How many commits a history of the table would list. It reads only those since it was last asked. */
lamina_code lamina_count_versions(lamina_txn *txn, lamina_table_id id, uint64_t *count,
                                  lamina_status *status);

/* As lamina_list_tags(), for those from the version `first` up to, but not including, `until`; by version. */
lamina_code lamina_list_tags_on(lamina_db *db, uint64_t first, uint64_t until, lamina_tag_entry **tags,
                                size_t *count, lamina_status *status);

/* Tells whether lamina_list_unfinished() has anything for any table that `txn` has written to. Transactions
 * count only where the table sets a property of the failed-writes policy. */
lamina_code lamina_txn_contended(lamina_txn *txn, bool *contended, lamina_status *status);

/* Lets the merges that this process's commits have made overdue for the table end, so that a list of its
 * parts does not depend on how far they have come. Beside a busy writer it waits for a few only. */
void lamina_await_merges(lamina_txn *txn, lamina_table_id table);

/* For a caller that skips the statements of a job that is done: does with a table's id, or else its name,
 * what a statement on it would. Errors: EXISTS (the job was done for other tables). */
lamina_code lamina_txn_note_table(lamina_txn *txn, lamina_table_id id, const char *name,
                                  lamina_status *status);

/* The value of a table's property as the transaction sees it, or NULL. It lasts until the next statement. */
const char *lamina_txn_property(const lamina_txn *txn, lamina_table_id table, const char *name);

/* Updates the row with a key, if there is one, or without changes deletes it. */
lamina_code lamina_write_edit_key(lamina_write *write, const lamina_value *key, const lamina_value *changes,
                                  bool *found, lamina_status *status);

/* Sets the counts of the rows that the transaction's statements have changed since the last call. */
void lamina_txn_take_counts(lamina_txn *txn, lamina_commit_info *counts);

/* Lets transactions that run again, in any thread or process, see who is ahead of them on a table. The engine
 * itself pays no heed to it. Tickets are microseconds of CLOCK_MONOTONIC. A handle does not see its own. */
typedef struct lamina_queue lamina_queue;

lamina_code lamina_queue_open(lamina_db *db, lamina_queue **queue, lamina_status *status);
void lamina_queue_close(lamina_queue *queue);
void lamina_queue_join(lamina_queue *queue, lamina_table_id table, uint64_t ticket);
void lamina_queue_leave(lamina_queue *queue, lamina_table_id table, uint64_t ticket);
bool lamina_queue_is_empty(lamina_queue *queue); /* It may miss another process's for a millisecond. */

/* The least ticket for the table between the two, or 0. */
uint64_t lamina_queue_first(const lamina_queue *queue, lamina_table_id table, uint64_t after,
                            uint64_t before);

/* Rows for lamina_rows_arrow(). `next` gives one value for each column, NULL or of the column's type, which
 * last until its next call; or no row at the end. `columns` last until `close`. */
typedef struct {
    const lamina_column *columns; /* Their names, types and `not_null`. */
    size_t width;
    lamina_code (*next)(void *context, const lamina_value **row, lamina_status *status);
    void (*close)(void *context);
    void *context;
} lamina_row_source;

/* Makes a stream like that of lamina_scan_arrow(). If it succeeds, releasing the stream closes the source.
 * The last error of either stream is the `message` of a lamina_status, by which the host finds its code. */
lamina_code lamina_rows_arrow(const lamina_row_source *source, struct ArrowArrayStream *stream,
                              lamina_status *status);

/* As lamina_write_arrow(), but with `exact` it refuses a value that its column would round, as a load does.
 */
lamina_code lamina_load_arrow(lamina_write *write, struct ArrowArrayStream *stream, bool exact,
                              lamina_status *status);

/* Makes several changes to one table, which need not exist yet, a single statement. Close any write first. */
typedef struct lm_savepoint lamina_savepoint;
lamina_code lamina_savepoint_open(lamina_txn *txn, const char *table, lamina_savepoint **savepoint,
                                  lamina_status *status);
void lamina_savepoint_close(lamina_savepoint *savepoint, bool keep);

#pragma GCC visibility pop

#endif
