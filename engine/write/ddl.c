/* Creating and altering tables within a transaction. */
#include "schema/alter.h"
#include "table/indexing.h"
#include "table/rules.h"
#include "table/unique.h"
#include "write/numbering.h"

static bool create_table(lamina_txn *txn, lm_schema *schema, lamina_table_id *table, lamina_status *status) {
    const char *name = schema->definition.name;
    if (lamina_txn_replays(txn) && (*table = lm_txn_named(txn, name)) != 0)
        return lm_txn_note_table(txn, *table, name, status);
    lm_write_set *writes = NULL;
    lamina_table_id id = 0;
    if (!lm_txn_name_is_free(txn, name, 0, status) || !lm_engine_new_table_id(txn->engine, &id, status) ||
        !lm_txn_write_set(txn, id, schema, &writes, status)) {
        return false;
    }
    *table = writes->id;
    return true;
}

lamina_code lamina_create_table(lamina_txn *txn, const lamina_definition *definition, lamina_table_id *table,
                                lamina_status *status) {
    lm_schema *schema = NULL;
    *table = 0;
    bool ok = lm_txn_alterable(txn, status) && lm_schema_define(definition, NULL, &schema, status) &&
              create_table(txn, schema, table, status);
    lm_schema_release(schema);
    return lm_result(ok, status);
}

lamina_code lamina_replace_table(lamina_txn *txn, lamina_table_id table, const lamina_definition *definition,
                                 lamina_status *status) {
    if (!lm_txn_alterable(txn, status)) return status->code;
    if (lamina_txn_replays(txn)) return lm_result(lm_txn_note_table(txn, table, NULL, status), status);
    lm_write_set *writes = NULL;
    lm_schema *schema = NULL;
    if (!lm_txn_sees(txn, table, false, status) || !lm_txn_write_set(txn, table, NULL, &writes, status))
        return status->code;
    if ((definition->view == NULL) != (writes->now.schema->definition.view == NULL))
        return lm_result(lm_fail(status, LAMINA_INVALID, "a table and a view cannot replace each other"),
                         status);
    if (!lm_schema_define(definition, writes->now.schema, &schema, status)) return status->code;
    if (!lm_resume_numbering(txn, writes, schema, status)) {
        lm_schema_release(schema);
        return status->code;
    }
    lm_schema_release(writes->now.schema);
    writes->now.schema = schema;
    lm_write_set_empty(writes);
    lm_table_state_note(&writes->now, LAMINA_OP_OVERWRITE);
    lm_table_state_note(&writes->now, LAMINA_OP_REPLACE_TABLE);
    return lm_result(true, status);
}

static bool adds_a_rule(const lamina_alteration *alterations, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (alterations[i].kind == LAMINA_OP_CHANGE_NOT_NULL || alterations[i].kind == LAMINA_OP_ADD_CHECK)
            return true;
    }
    return false;
}

static bool test_rows(const lamina_txn *txn, const lm_write_set *writes, lm_schema *altered,
                      lamina_status *status) {
    lm_snapshot snapshot;
    if (!lm_txn_snapshot(txn, writes->id, &snapshot, status)) return false;
    lm_schema_release(snapshot.schema);
    snapshot.schema = lm_schema_hold(altered);
    lm_rules rules = {.env = snapshot.env, .schema = altered, .kept = writes->now.schema};
    bool ok = lm_rules_test_table(&rules, &snapshot, status);
    lm_snapshot_free(&snapshot);
    return ok;
}

/* Builds what the new schema's indexes lack, and checks the unique ones that are new. */
static bool fit_indexes(const lamina_txn *txn, lm_write_set *writes, lm_schema *altered,
                        lamina_status *status) {
    if (altered->dropped || altered->definition.index_count == 0) return true;
    lm_snapshot snapshot;
    if (!lm_txn_snapshot(txn, writes->id, &snapshot, status)) return false;
    lm_schema_release(snapshot.schema);
    snapshot.schema = lm_schema_hold(altered);
    bool ok = lm_annexes_build(snapshot.view, altered, NULL, &writes->shelf, status);
    for (size_t i = 0; ok && i < altered->definition.index_count; i++) {
        const lm_index *index = &altered->indexes[i];
        if (index->declared.unique && !lm_schema_has_index(writes->now.schema, &index->declared, false))
            ok = lm_unique_check(&snapshot, index, status);
    }
    lm_snapshot_free(&snapshot);
    return ok;
}

lamina_code lamina_alter_table(lamina_txn *txn, lamina_table_id table, const lamina_alteration *alterations,
                               size_t count, lamina_status *status) {
    if (!lm_txn_alterable(txn, status)) return status->code;
    if (lamina_txn_replays(txn)) return lm_result(lm_txn_note_table(txn, table, NULL, status), status);
    lm_write_set *writes = NULL;
    lm_schema *altered = NULL;
    bool ok =
        lm_txn_sees(txn, table, false, status) && lm_txn_write_set(txn, table, NULL, &writes, status) &&
        lm_schema_alter(writes->now.schema, alterations, count, writes->now.rows > 0, &altered, status) &&
        lm_txn_name_is_free(txn, altered->definition.name, table, status) &&
        (!adds_a_rule(alterations, count) || test_rows(txn, writes, altered, status)) &&
        fit_indexes(txn, writes, altered, status);
    if (ok) {
        lm_schema_release(writes->now.schema);
        writes->now.schema = lm_schema_hold(altered);
        lm_table_state_reach(&writes->now, LM_SHARES_ROWS);
        if (altered->dropped) lm_write_set_empty(writes);
    }
    lm_schema_release(altered);
    return lm_result(ok, status);
}
