#include "table/snapshot.h"

void lm_snapshot_free(lm_snapshot *snapshot) {
    lm_schema_release(snapshot->schema);
    lm_view_release(snapshot->view);
    *snapshot = (lm_snapshot){0};
}
