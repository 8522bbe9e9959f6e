/* Copying a store into a new database directory. */
#include "store/backup.h"

#include "base/fault.h"
#include "store/inspect.h"
#include "store/rocks.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

bool lm_store_checkpoint(lm_store *store, const char *path, lamina_status *status) {
    const uint64_t never_flush = UINT64_MAX;
    if (!lm_rocks_enter(status)) return false;
    char *error = NULL;
    rocksdb_checkpoint_t *checkpoint = rocksdb_checkpoint_object_create(store->db, &error);
    if (checkpoint != NULL) {
        pthread_mutex_lock(&store->deletion_lock);
        rocksdb_checkpoint_create(checkpoint, path, never_flush, &error);
        pthread_mutex_unlock(&store->deletion_lock);
        rocksdb_checkpoint_object_destroy(checkpoint);
    }
    lm_rocks_leave();
    if (error == NULL) lm_seal(path, LM_LOG_IN_USE);
    return lm_rocks_ok(error, "make a checkpoint of the store", status);
}

static bool copy_files(const char *from, const char *to, lamina_status *status) {
    DIR *listing = opendir(from);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", from);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        lm_path source;
        lm_path copy;
        ok = entry->d_name[0] == '.' ||
             (lm_path_join(&source, from, entry->d_name, status) &&
              lm_path_join(&copy, to, entry->d_name, status) &&
              lm_copy_file(source.text, copy.text, status) && lm_fault_point("backup.copying"));
    }
    closedir(listing);
    return ok && lm_sync_path(to, status);
}

static bool prepare_root(const char *path, bool *made, lamina_status *status) {
    struct stat facts;
    bool occupied = true;
    *made = mkdir(path, 0777) == 0;
    if (*made) return true;
    if (errno != EEXIST) return lm_fail_errno(status, "cannot create the backup '%s'", path);
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && !lm_directory_has_files(path, &occupied, status))
        return false;
    return !occupied || lm_fail(status, LAMINA_EXISTS, "'%s' exists, and is not an empty directory", path);
}

/* FORMAT comes last, so a backup that was cut short is never taken for a database. */
bool lm_backup_write(const char *checkpoint, unsigned format, const char *path, lamina_status *status) {
    lm_path store;
    lm_path staging;
    bool made = false;
    if (!lm_path_join(&store, path, "store", status) || !lm_path_join(&staging, path, "staging", status) ||
        !prepare_root(path, &made, status)) {
        return false;
    }
    if (mkdir(store.text, 0777) != 0) return lm_fail_errno(status, "cannot make '%s'", store.text);
    if (copy_files(checkpoint, store.text, status) &&
        (mkdir(staging.text, 0777) == 0 || lm_fail_errno(status, "cannot make '%s'", staging.text)) &&
        lm_fault_point("backup.copied") && lm_directory_complete(path, format, status)) {
        return true;
    }
    lm_path format_file;
    lamina_status ignored;
    if (lm_path_join(&format_file, path, "FORMAT", &ignored)) unlink(format_file.text);
    lm_remove_tree(store.text);
    rmdir(staging.text);
    if (made) rmdir(path);
    return false;
}
