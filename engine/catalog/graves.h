/* A table is buried once it has been dropped, and has lost every version but that of the drop. It can then
 * never change again. Its schemas move to a record that opening the database does not read, and it is in
 * memory only while somebody asks about it; it answers as it did before. */
#ifndef LM_CATALOG_GRAVES_H
#define LM_CATALOG_GRAVES_H

#include "catalog/catalog.h"

/* Replaces the table's schemas, generations and dropped versions by its grave. Needs `lock`. */
void lm_grave_put(lm_store_batch *batch, const lm_table *table);

/* Does the same in memory. Needs `lock`, and room among the buried. */
void lm_catalog_bury(lm_catalog *catalog, lm_table *table);

/* Gives a new table, which is in no catalog; or NULL if the id has no grave. */
bool lm_grave_load(lm_store *store, lamina_table_id id, lm_table **table, lamina_status *status);

/* Finds any table, and reads its grave if need be. NULL if it was never committed. */
bool lm_catalog_recall(lm_catalog *catalog, lamina_table_id id, lm_table **table, lamina_status *status);

/* Enters the catalog, unless it fails, and finds any table. Errors: NOT_FOUND. */
bool lm_catalog_enter_table(lm_catalog *catalog, lamina_table_id id, lm_table **table, lamina_status *status);

/* As lm_catalog_named_id(), but it finds buried tables too. */
bool lm_catalog_recall_name(lm_catalog *catalog, const char *name, uint64_t version, lamina_table_id *id,
                            lamina_status *status);

/* Adds the buried tables that were created by `version`, and dropped at `since` or later. Unless
 * `most_drops` is 0, it stops after the tables of that many commits. */
bool lm_graves_list(lm_catalog *catalog, uint64_t version, uint64_t since, uint64_t most_drops,
                    lm_table_ids *ids, lamina_status *status);

/* Adds those that ever had the name. */
bool lm_graves_list_named(lm_catalog *catalog, const char *name, lm_table_ids *ids, lamina_status *status);

/* Fails with LAMINA_EXPIRED if there were tables at the version, and all have dropped it. */
bool lm_catalog_check_readable(lm_catalog *catalog, uint64_t version, lamina_status *status);

#endif
