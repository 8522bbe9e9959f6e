#include "store/backup.h"

#include "database/purge.h"

/* The copy has all that an erasure has yet to purge, but none of the readers that hold that up. So whoever
 * first holds it finishes the purge. */
static bool purge_copy(const char *path, lamina_status *status) {
    lamina_db copy = {.read_only = false};
    bool ok = lm_engine_open(path, &(lamina_options){.must_exist = true}, LM_HOLD_IF_FREE, &copy, status);
    lm_db_release(&copy);
    return ok;
}

static bool back_up(lm_engine *engine, const char *path, lamina_status *status) {
    bool before = false;
    bool after = false;
    return lm_engine_follow(engine, status) &&
           lm_purge_is_recorded(engine->catalog.env.store, &before, status) &&
           lm_backup_write(&engine->directory, path, status) && lm_engine_follow(engine, status) &&
           lm_purge_is_recorded(engine->catalog.env.store, &after, status) &&
           (!(before || after) || purge_copy(path, status));
}

lamina_code lamina_backup(lamina_db *db, const char *path, lamina_status *status) {
    const lm_directory *directory = &db->engine->directory;
    bool ok = lm_engine_usable(db->engine, status) &&
              (path[0] != '\0' || lm_fail(status, LAMINA_INVALID, "the backup's path is empty")) &&
              lm_directory_is_same(directory, status) && back_up(db->engine, path, status);
    return lm_result(ok, status);
}
