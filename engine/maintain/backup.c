#include "store/backup.h"

#include "database/engine.h"

lamina_code lamina_backup(lamina_db *db, const char *path, lamina_status *status) {
    const lm_directory *directory = &db->engine->directory;
    bool ok = lm_engine_usable(db->engine, status) &&
              (path[0] != '\0' || lm_fail(status, LAMINA_INVALID, "the backup's path is empty")) &&
              lm_directory_is_same(directory, status) && lm_backup_write(directory, path, status);
    return lm_result(ok, status);
}
