#include "table/snapshot.h"

bool lm_snapshot_take(lm_snapshot *snapshot, lm_catalog *catalog, lm_table *table, uint64_t version,
                      lamina_status *status) {
    *snapshot = (lm_snapshot){.catalog = catalog, .horizon.commit = version};
    lm_generation generation;
    if (!lm_table_retains(catalog, table, version, version, status) ||
        !lm_table_rows_at(catalog, table, version, &snapshot->rows, status) ||
        !lm_table_generation(catalog, table, version, &generation, status)) {
        return false;
    }
    snapshot->view = generation.view;
    snapshot->schema = lm_schema_hold(lm_table_schema(catalog, table, version));
    return true;
}

void lm_snapshot_free(lm_snapshot *snapshot) {
    lm_schema_release(snapshot->schema);
    lm_view_release(snapshot->view);
    *snapshot = (lm_snapshot){0};
}
