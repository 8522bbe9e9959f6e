/* What a transaction has done to one table. Each statement is a private commit with a provisional version,
 * kept in tails and parts like any other, so the transaction reads its own writes by the usual path. */
#ifndef LM_TXN_CHANGE_H
#define LM_TXN_CHANGE_H

#include "base/set.h"
#include "table/catalog.h"

/* The table after the transaction's last statement. */
typedef struct {
    lm_schema *schema; /* Held. */
    lm_view *view;     /* Held: the statements' rows and kills. */
    uint64_t rows;
    uint64_t statements;
    uint64_t new_rows; /* Provisional row ids that have been given out. */
    bool written;
    bool replaces;  /* No committed row is left: the commit starts a generation. */
    bool exclusive; /* It cannot follow any concurrent change to the rows. */
    bool killed;    /* A statement has replaced or deleted a row, even if a merge has dropped the kill. */
    bool overwrote;
    bool deleted; /* Other than by an overwrite. */
    bool restored;
    bool reverted;
} lm_table_state;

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
    lm_table_state now;
    lm_set partitions; /* That have been overwritten. */
    bool writing;

    /* From lm_change_settle() on. The view then has one version, in one tail or in parts. */
    lamina_commit_info counts;
    lm_operations operations;
    uint64_t checked; /* Concurrent commits up to here have passed the engine's checks. */
    LM_LIST(lm_rival) rivals;
    size_t rivals_judged;
    uint64_t rival_birth; /* A concurrent commit that wrote a row, or 0. */
    lm_arena arena;
} lm_change;

/* Releases all but the id and the table. */
void lm_change_clear(lm_change *change);

static inline uint64_t lm_change_next_version(const lm_change *change) {
    return LM_PROVISIONAL + change->now.statements + 1;
}

/* Leaves the table without rows. */
void lm_change_empty(lm_change *change);

/* Takes back all that the statements have done to rows. */
void lm_change_forget_rows(lm_change *change);

/* Merges the statements so far where they have grown too many. */
bool lm_change_tidy(lm_change *change, const lm_home *home, lamina_status *status);

/* Reduces the statements to their net effect, and works out its counts and operations. */
bool lm_change_settle(lm_change *change, const lm_home *home, lamina_status *status);

static inline bool lm_change_has_births(const lm_change *change) {
    return change->counts.inserted + change->counts.updated > 0;
}

/* Adds the operations on rows, and those that say how the change came about. */
bool lm_change_row_operations(const lm_change *change, lm_operations *operations, lamina_status *status);

/* Does nothing if that kind of operation on that column is known. */
bool lm_change_add_rival(lm_change *change, lamina_operation operation, uint64_t version,
                         lamina_status *status);

/* For a message: the last rival that did something to the column, or else `otherwise`. */
uint64_t lm_change_culprit(const lm_change *change, uint32_t column_id, uint64_t otherwise);

#endif
