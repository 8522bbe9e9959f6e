/* Writers wait only for the checkpoint, not for the copy. */
#include "store/backup.h"

#include "base/fault.h"
#include "database/engine.h"

#include <inttypes.h>
#include <stdio.h>

static atomic_uint_fast64_t last_backup;

lamina_code lamina_backup(lamina_db *db, const char *path, lamina_status *status) {
    if (!lm_db_holds(db, status)) return status->code;
    if (path[0] == '\0')
        return lm_result(lm_fail(status, LAMINA_INVALID, "the backup's path is empty"), status);
    lm_engine *engine = db->engine;
    char name[sizeof LM_PRIVATE_PREFIX + 32];
    lm_path checkpoint;
    snprintf(name, sizeof name, LM_PRIVATE_PREFIX "backup-%" PRIu64,
             (uint64_t)atomic_fetch_add(&last_backup, 1));
    if (!lm_path_join(&checkpoint, engine->directory.staging.text, name, status)) return status->code;

    lm_lock(&engine->commit_lock);
    bool ok = lm_store_checkpoint(engine->catalog.env.store, checkpoint.text, status);
    lm_unlock(&engine->commit_lock);
    unsigned format = 0; /* It only rises, so afterwards it is enough for all that the checkpoint holds. */
    ok = ok && lm_store_format(engine->catalog.env.store, &format, status) &&
         lm_fault_point("backup.checkpointed") && lm_backup_write(checkpoint.text, format, path, status) &&
         lm_fault_point("backup.completed");
    lm_remove_tree(checkpoint.text);
    return lm_result(ok, status);
}
