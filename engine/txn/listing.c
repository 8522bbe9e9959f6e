/* Listing the tables that a transaction sees. */
#include "catalog/graves.h"
#include "lamina_private.h"
#include "txn/txn.h"

static bool add_unburied(lm_catalog *catalog, const lamina_table_choice *choice, uint64_t version,
                         lm_table_ids *ids, lamina_status *status) {
    bool ok = true;
    lm_catalog_lock(catalog);
    if (choice->id != 0) {
        const lm_table *table = lm_catalog_find_table(catalog, choice->id);
        ok = table == NULL || table->buried || LM_PUSH(ids, table->id, status);
    }
    for (size_t i = 0; ok && choice->id == 0 && i < catalog->tables.count; i++) {
        const lm_table *table = catalog->tables.items[i];
        if (table->recent[0].version <= choice->changed_after) continue;
        const lm_schema *schema = lm_table_find_schema(table, version);
        if (schema == NULL || (choice->only_existing && schema->dropped)) continue;
        ok = (choice->name != NULL && !lm_name_equal(schema->definition.name, choice->name)) ||
             LM_PUSH(ids, table->id, status);
    }
    lm_catalog_unlock(catalog);
    return ok;
}

static bool add_buried(lm_catalog *catalog, const lamina_table_choice *choice, uint64_t version,
                       lm_table_ids *ids, lamina_status *status) {
    if (choice->name != NULL) return lm_graves_list_named(catalog, choice->name, ids, status);
    uint64_t since = choice->dropped_since == 0 ? version + 1 : choice->dropped_since;
    return choice->id != 0 || lm_graves_list(catalog, version, since, choice->most_drops, ids, status);
}

/* A table that is buried meanwhile comes twice, and none is missed. */
static bool add_committed(const lamina_txn *txn, const lamina_table_choice *choice, lm_table_ids *ids,
                          lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    uint64_t version = lm_txn_read_version(txn);
    if (!add_unburied(catalog, choice, version, ids, status)) return false;
    size_t unburied = ids->count;
    if (!add_buried(catalog, choice, version, ids, status)) return false;
    lm_table *table = NULL;
    for (size_t i = unburied; i < ids->count; i++) {
        if (!lm_catalog_recall(catalog, ids->items[i], &table, status)) return false;
    }
    return true;
}

static bool is_chosen(const lamina_table_choice *choice, const lamina_table_entry *entry) {
    if (choice->id != 0 && entry->id != choice->id) return false;
    if ((choice->only_written && !entry->written) || (choice->only_existing && entry->dropped)) return false;
    return choice->name == NULL || lm_name_equal(entry->definition->name, choice->name);
}

static size_t describe(const lamina_txn *txn, const lamina_table_choice *choice, const lm_table_ids *ids,
                       lamina_table_entry *entries) {
    size_t count = 0;
    for (size_t i = 0; i < ids->count; i++) {
        lamina_table_id id = ids->items[i];
        const lm_schema *schema = lm_txn_schema(txn, id);
        const lm_write_set *writes = lm_txn_find_write_set(txn, id);
        if (schema == NULL || (i > 0 && id == ids->items[i - 1])) continue;
        if (writes != NULL && writes->table == NULL && schema->dropped) continue;
        entries[count] = (lamina_table_entry){id, &schema->definition, schema->dropped,
                                              writes != NULL && writes->now.reach != LM_UNTOUCHED};
        count += is_chosen(choice, &entries[count]);
    }
    return count;
}

lamina_code lamina_choose_tables(lamina_txn *txn, const lamina_table_choice *choice,
                                 lamina_table_entry **entries, size_t *count, lamina_status *status) {
    lm_table_ids ids = {0};
    *entries = NULL;
    *count = 0;
    bool ok =
        lm_txn_usable(txn, status) && (choice->only_written || add_committed(txn, choice, &ids, status));
    for (size_t i = 0; ok && i < txn->write_sets.count; i++)
        ok = LM_PUSH(&ids, txn->write_sets.items[i]->id, status);
    lm_sort_numbers(ids.items, ids.count);
    ok = ok && LM_NEW(*entries, ids.count, status);
    if (ok) *count = describe(txn, choice, &ids, *entries);
    free(ids.items);
    return lm_result(ok, status);
}

lamina_code lamina_list_tables(lamina_txn *txn, lamina_table_entry **entries, size_t *count,
                               lamina_status *status) {
    return lamina_choose_tables(txn, &(lamina_table_choice){.dropped_since = 1}, entries, count, status);
}

lamina_code lamina_txn_check_readable(lamina_txn *txn, lamina_status *status) {
    return lm_result(lm_txn_usable(txn, status) &&
                         lm_catalog_check_readable(lm_txn_catalog(txn), txn->pin.version, status),
                     status);
}
