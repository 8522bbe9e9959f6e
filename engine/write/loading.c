#include "write/loading.h"

#include "database/engine.h"
#include "lamina_private.h"
#include "txn/job_tables.h"
#include "txn/txn.h"

struct lm_savepoint {
    lamina_txn *txn;
    lm_write_set *writes; /* NULL if the table did not exist. */
    lm_table_state saved;
    char name[LAMINA_MAX_NAME_BYTES + 1];
};

bool lm_db_scratch_file(lamina_db *db, int *fd, lamina_status *status) {
    return lm_engine_usable(db->engine, status) &&
           lm_scratch_file(db->engine->directory.staging.text, fd, status);
}

unsigned lm_txn_threads(const lamina_txn *txn) {
    return lm_txn_catalog(txn)->env.threads;
}

bool lm_savepoint_open(lamina_txn *txn, const char *table, lm_savepoint **savepoint, lamina_status *status) {
    lm_write_set *writes = NULL;
    *savepoint = NULL;
    if (!lm_txn_writable(txn, status) || !lm_check_name(table, "table", status)) return false;
    if (!lm_txn_note_table(txn, 0, table, status)) return false;
    lamina_table_id id = lm_txn_named(txn, table);
    if ((id != 0 && !lm_txn_write_set(txn, id, NULL, &writes, status)) || !LM_NEW(*savepoint, 1, status))
        return false;
    (*savepoint)->txn = lm_txn_hold(txn);
    (*savepoint)->writes = writes;
    memcpy((*savepoint)->name, table, strlen(table) + 1);
    txn->open_statements++;
    if (writes == NULL) return true;

    (*savepoint)->saved = writes->now;
    lm_schema_hold(writes->now.schema);
    lm_view_hold(writes->now.view);
    /* Writes append to a tail in place. Sealing it makes them start another, so the saved view stays as it
     * is. */
    lm_tail *tail = lm_view_last_tail(writes->now.view);
    if (tail != NULL) atomic_store(&tail->sealed, true);
    return true;
}

static void forget_new_table(lamina_txn *txn, const char *name) {
    lm_write_set *writes = lm_txn_find_write_set(txn, lm_txn_named(txn, name));
    if (writes == NULL || writes->table != NULL) return;
    size_t at = 0;
    while (txn->write_sets.items[at] != writes) at++;
    memmove(&txn->write_sets.items[at], &txn->write_sets.items[at + 1],
            (--txn->write_sets.count - at) * sizeof(lm_write_set *));
    lm_write_set_clear(writes);
    free(writes);
}

void lm_savepoint_close(lm_savepoint *savepoint, bool keep) {
    if (savepoint == NULL || lm_txn_inherited(savepoint->txn)) return;
    lamina_txn *txn = savepoint->txn;
    lm_table_state unwanted = savepoint->saved;
    if (!keep && !txn->ended && savepoint->writes != NULL) {
        unwanted = savepoint->writes->now;
        savepoint->writes->now = savepoint->saved;
    } else if (!keep && !txn->ended) {
        forget_new_table(txn, savepoint->name);
    }
    lm_schema_release(unwanted.schema);
    lm_view_release(unwanted.view);
    txn->open_statements--;
    lm_txn_release(txn);
    free(savepoint);
}

lamina_code lamina_savepoint_open(lamina_txn *txn, const char *table, lamina_savepoint **savepoint,
                                  lamina_status *status) {
    return lm_result(lm_savepoint_open(txn, table, savepoint, status), status);
}

void lamina_savepoint_close(lamina_savepoint *savepoint, bool keep) {
    lm_savepoint_close(savepoint, keep);
}
