/* Creating and altering tables within a transaction. */
#include "table/alter.h"
#include "txn/txn.h"

static bool create_table(lamina_txn *txn, lm_schema *schema, lamina_table_id *table, lamina_status *status) {
    const char *name = schema->definition.name;
    if (lamina_txn_replays(txn) && (*table = lm_txn_named(txn, name)) != 0) return true;
    lm_change *change = NULL;
    if (!lm_txn_name_is_free(txn, name, 0, status) ||
        !lm_txn_change(txn, atomic_fetch_add(&lm_txn_catalog(txn)->last_table_id, 1) + 1, schema, &change,
                       status)) {
        return false;
    }
    *table = change->id;
    return true;
}

lamina_code lamina_create_table(lamina_txn *txn, const lamina_definition *definition, lamina_table_id *table,
                                lamina_status *status) {
    lm_schema *schema = NULL;
    *table = 0;
    bool ok = lm_txn_alterable(txn, status) && lm_schema_define(definition, &schema, status) &&
              create_table(txn, schema, table, status);
    lm_schema_release(schema);
    return lm_result(ok, status);
}

lamina_code lamina_alter_table(lamina_txn *txn, lamina_table_id table, const lamina_alteration *alterations,
                               size_t count, lamina_status *status) {
    if (!lm_txn_alterable(txn, status)) return status->code;
    if (lamina_txn_replays(txn)) return lm_result(true, status);
    lm_change *change = NULL;
    lm_schema *altered = NULL;
    bool ok =
        lm_txn_sees(txn, table, false, status) && lm_txn_change(txn, table, NULL, &change, status) &&
        lm_schema_alter(change->now.schema, alterations, count, change->now.rows > 0, &altered, status) &&
        lm_txn_name_is_free(txn, altered->definition.name, table, status);
    if (ok) {
        lm_schema_release(change->now.schema);
        change->now.schema = lm_schema_hold(altered);
        change->now.written = true;
        if (altered->dropped) lm_change_empty(change);
    }
    lm_schema_release(altered);
    return lm_result(ok, status);
}
