/* What a transaction has done to one table. Each statement is a private commit with a provisional version,
 * kept in tails and parts like any other, so the transaction reads its own writes by the usual path. */
#ifndef LM_TXN_WRITE_SET_H
#define LM_TXN_WRITE_SET_H

#include "base/set.h"
#include "database/segment.h"
#include "table/row_ids.h"

/* How much of the table the statements have taken over. Only a restore ever goes back:
 *
 *   UNTOUCHED --> SHARES_ROWS --> OWNS_ROWS --> REPLACES_ROWS */
typedef enum {
    LM_UNTOUCHED,
    LM_SHARES_ROWS,  /* The commit may follow concurrent changes to other rows. */
    LM_OWNS_ROWS,    /* It depends on every row, as a sync does, so it may follow none. */
    LM_REPLACES_ROWS /* No committed row is left, so it also starts a generation. */
} lm_reach;

/* The table after the transaction's last statement. */
typedef struct {
    lm_schema *schema; /* Held. */
    lm_view *view;     /* Held: the statements' rows and kills. */
    uint64_t rows;
    uint64_t statements;
    uint64_t new_rows; /* Provisional row ids that have been given out. */
    uint64_t kills;    /* Rows that were replaced or deleted, even if a merge has dropped the kills since. */
    int64_t highest_number; /* That a statement has given to the automatic column, or 0. */
    uint64_t reverted;      /* The commit that the first statement undid, or 0. */
    lm_reach reach;
    unsigned
        kinds; /* A bit for each of OVERWRITE, DELETE, RESTORE, REVERT and REPLACE_TABLE that was done. */
} lm_table_state;

static inline void lm_table_state_reach(lm_table_state *state, lm_reach reach) {
    if (reach > state->reach) state->reach = reach;
}

static inline void lm_table_state_hold_number(lm_table_state *state, int64_t number) {
    if (number > state->highest_number) state->highest_number = number;
}

static inline void lm_table_state_note(lm_table_state *state, lamina_operation_kind kind) {
    state->kinds |= 1U << kind;
}

static inline bool lm_table_state_did(const lm_table_state *state, lamina_operation_kind kind) {
    return (state->kinds >> kind & 1) != 0;
}

/* An operation of a concurrent commit, at the first version that did it. */
typedef struct {
    lamina_operation operation;
    uint64_t version;
} lm_rival;

typedef struct {
    lamina_table_id id;
    lm_table *table; /* NULL until its creation has been committed. */
    lm_schema *base; /* At the transaction's version; NULL for a new table. */
    uint64_t base_rows;
    lm_view *last_seen; /* Held: the committed rows as it last read them, or NULL; and how many they were. */
    uint64_t last_seen_rows;
    lm_table_state now;
    lm_row_ids erased; /* These two are for an erasure. */
    lm_segment_ids erased_segments;
    lm_set partitions; /* That have been overwritten. */
    lm_annexes shelf;  /* The annexes that it has built. */
    bool writing;
    lamina_commit_info done; /* The counts of statements, until lamina_txn_take_counts(). */

    /* From lm_write_set_settle() on. The view then has one version, in one tail or in parts. */
    lamina_commit_info counts;
    lm_operations operations;
    uint64_t checked; /* Concurrent commits up to here have passed the engine's checks. */
    LM_LIST(lm_rival) rivals;
    size_t rivals_judged;
    uint64_t rival_birth; /* A concurrent commit that wrote a row, or 0. */
    uint64_t clash;       /* One that changed a row of these, which has yet to be merged, or 0. */
    uint64_t reviewed;    /* What `checked` was when the caller was last asked for a review, or 0. */
    bool review_due;      /* The caller has yet to take that review. */
    bool added_source;    /* Its commit has made the table's view longer. */
    lm_arena arena;
} lm_write_set;

/* Releases all but the id, the table and `added_source`. */
void lm_write_set_clear(lm_write_set *writes);

static inline uint64_t lm_write_set_next_version(const lm_write_set *writes) {
    return LM_PROVISIONAL + writes->now.statements + 1;
}

/* Leaves the table without rows. */
void lm_write_set_empty(lm_write_set *writes);

/* Takes back all that the statements have done to rows. */
void lm_write_set_forget_rows(lm_write_set *writes);

/* Merges the statements so far where they have grown too many. */
bool lm_write_set_tidy(lm_write_set *writes, const lm_env *env, lamina_status *status);

/* Reduces the statements to their net effect, and works out its counts and operations. */
bool lm_write_set_settle(lm_write_set *writes, const lm_env *env, lamina_status *status);

static inline bool lm_write_set_has_births(const lm_write_set *writes) {
    return writes->counts.inserted + writes->counts.updated > 0;
}

/* Adds the operations on rows, and those that say how the write set came about. */
bool lm_write_set_row_operations(const lm_write_set *writes, lm_operations *operations,
                                 lamina_status *status);

/* Does nothing if that kind of operation on that column is known. */
bool lm_write_set_add_rival(lm_write_set *writes, lamina_operation operation, uint64_t version,
                            lamina_status *status);

/* For a message: the last rival that did something to the column, or else `otherwise`. */
uint64_t lm_write_set_culprit(const lm_write_set *writes, uint32_t column_id, uint64_t otherwise);

#endif
