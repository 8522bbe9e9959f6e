/* A transaction: a pinned version, and the changes on top of it. */
#ifndef LM_TXN_TXN_H
#define LM_TXN_TXN_H

#include "database/engine.h"
#include "database/segment.h"
#include "database/writers.h"
#include "table/snapshot.h"
#include "txn/read_set.h"
#include "txn/stored.h"
#include "txn/write_set.h"

/* A staged segment that the transaction publishes. */
typedef struct {
    lm_segment_name name;
    char job[LAMINA_MAX_NAME_BYTES + 1]; /* Empty if it names none. */
} lm_published;

typedef LM_LIST(lm_published) lm_published_list;

/* Where the writes of a stage's transaction go. */
typedef struct {
    lamina_table_id table;
    struct lm_statement *statement;
    bool broken; /* It has some of the rows of a write that failed. */
} lm_staging;

/* The process for which the holder commits a transaction. */
typedef struct {
    uint64_t caller;
    int permit; /* See database/permit.h. */
} lm_origin;

struct lamina_txn {
    size_t references; /* Its own, and one for each handle made from it. */
    lm_engine *engine;
    lm_pin pin;
    lamina_txn_options options;
    bool durable;
    bool read_only; /* As its handle is. */
    int64_t patience_ms;
    const atomic_bool *stop; /* Of a handle that does upkeep, which outlives its transactions; or NULL. */
    const lm_origin *origin; /* NULL for one of this process. With it, the engine is only borrowed. */
    lm_writer writer;
    bool ended;
    bool settled; /* A commit has begun, and only another one or a close may follow. */
    size_t open_statements;
    lamina_commit_info first_commit; /* Of its job, if `replayed`. */
    lm_buffer job_tables;            /* See job_tables.h. */

    LM_LIST(lm_write_set *) write_sets;
    LM_LIST(lm_read_set) reads;
    lm_staging *staging; /* Or NULL. */
    lm_stored *stored;   /* The tables that it has opened for an erasure. */
    bool erases;         /* It does nothing else. */
    lm_published_list published;
    struct lm_note *notes;
    int claims_fd; /* On the segments that it publishes and on its notes, or -1. */

    LM_LIST(lamina_question) questions;
    size_t next_question;
    unsigned rounds_of_questions;
    bool asked_to_merge;
    uint64_t merged_up_to; /* The version that it reads since it merged rows, in place of its pin's; or 0. */
    lm_arena arena;
};

lamina_txn *lm_txn_hold(lamina_txn *txn);
void lm_txn_release(lamina_txn *txn);

/* Another process may have erased rows from its version. Once its commit has begun, that sees to it. */
bool lm_txn_notice_erasures(const lamina_txn *txn, lamina_status *status);

/* Lets go of the version, and of all that was not committed. */
void lm_txn_end(lamina_txn *txn);

static inline lm_catalog *lm_txn_catalog(const lamina_txn *txn) {
    return &txn->engine->catalog;
}

static inline uint64_t lm_txn_read_version(const lamina_txn *txn) {
    return txn->merged_up_to != 0 ? txn->merged_up_to : txn->pin.version;
}

static inline bool lm_txn_inherited(const lamina_txn *txn) {
    return lm_engine_inherited(txn->engine);
}

/* Checks and copies them, and looks whether the job is done. */
bool lm_txn_take_options(lamina_txn *txn, const lamina_txn_options *options, lamina_status *status);

bool lm_txn_usable(const lamina_txn *txn, lamina_status *status);
bool lm_txn_writable(const lamina_txn *txn, lamina_status *status);
bool lm_txn_alterable(const lamina_txn *txn, lamina_status *status); /* Not a stage's either. */

/* Checks the time that a backfill names against the last commit. */
bool lm_txn_check_time(const lamina_txn *txn, lm_moment last, lamina_status *status);

/* Both give NULL if there is none. The second also gives that of a dropped table. */
lm_write_set *lm_txn_find_write_set(const lamina_txn *txn, lamina_table_id id);
lm_schema *lm_txn_schema(const lamina_txn *txn, lamina_table_id id);

/* The table that has the name in this transaction, or 0. */
lamina_table_id lm_txn_named(const lamina_txn *txn, const char *name);

/* Fails with LAMINA_EXISTS if a table other than `id` has the name. */
bool lm_txn_name_is_free(const lamina_txn *txn, const char *name, lamina_table_id id, lamina_status *status);

/* Each statement calls this with the id of its table, the name, or both. It does nothing without a job, and
 * fails with LAMINA_EXISTS if the transaction replays a job that has not named the table. */
bool lm_txn_note_table(lamina_txn *txn, lamina_table_id id, const char *name, lamina_status *status);

/* Fails with LAMINA_NOT_FOUND unless the transaction sees the table. */
bool lm_txn_sees(const lamina_txn *txn, lamina_table_id id, bool dropped_too, lamina_status *status);

/* For a statement on a table that the transaction sees, or with `created` on a new one. */
bool lm_txn_write_set(lamina_txn *txn, lamina_table_id id, lm_schema *created, lm_write_set **writes,
                      lamina_status *status);

/* Of a table that the transaction sees. Errors: EXPIRED. */
bool lm_txn_snapshot(const lamina_txn *txn, lamina_table_id id, lm_snapshot *snapshot, lamina_status *status);

/* The same without the transaction's own writes. */
bool lm_txn_committed_snapshot(const lamina_txn *txn, lm_table *table, lm_snapshot *snapshot,
                               lamina_status *status);

/* The same for a table that it has written to: the rows that those writes apply to. */
bool lm_txn_base_snapshot(const lamina_txn *txn, lm_write_set *writes, lm_snapshot *snapshot,
                          lamina_status *status);

/* `*reads` is NULL if they need no recording. It lasts until the next call. */
bool lm_txn_read_set(lamina_txn *txn, lamina_table_id id, lm_read_set **reads, lamina_status *status);

/* ---- notes.c ---- */

/* For the first write to a table that exists. */
bool lm_notes_add(lamina_txn *txn, lamina_table_id table, const lm_schema *schema, lamina_status *status);

/* Both fail with LAMINA_ROLLED_BACK. After the second, no other process can roll the transaction back. */
bool lm_notes_check(lamina_txn *txn, lamina_status *status);
bool lm_notes_claim(lamina_txn *txn, lamina_status *status);

void lm_notes_remove(lamina_txn *txn);

#endif
