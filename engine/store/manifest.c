#include "store/manifest.h"

#include "store/log.h"
#include "store/rocks.h"

#include <dirent.h>
#include <sys/stat.h>

/* The fields of an edit in a MANIFEST. */
enum { LOG_NUMBER = 2, NEXT_FILE_NUMBER = 3, LAST_SEQUENCE = 4, NEW_FILE = 100 };

static bool let_rocksdb_rebuild(const char *store, lamina_status *status) {
    rocksdb_options_t *options = NULL;
    if (!lm_rocks_enter(status)) return false;
    char *error = NULL;
    bool ok = lm_rocks_options(LM_RECORDS, &options, status);
    if (ok) {
        lm_rocks.repair_db(options, store, &error);
        lm_rocks.options_destroy(options);
    }
    lm_rocks_leave();
    return ok && lm_rocks_ok(error, "list the store's files again", status);
}

/* A key is followed by its type, here a put, and a sequence number of seven bytes. */
static void put_bound(lm_buffer *edit, char letter) {
    const char key[1 + sizeof(uint64_t)] = {letter, 1};
    lm_put_sized(edit, (lm_bytes){key, sizeof key});
}

/* At level 0, with bounds around all keys, and with 0 as its least and greatest sequence number. */
static void put_file(lm_buffer *edit, uint64_t number, uint64_t bytes) {
    lm_put_varint(edit, NEW_FILE);
    lm_put_varint(edit, 0);
    lm_put_varint(edit, number);
    lm_put_varint(edit, bytes);
    put_bound(edit, 'A');
    put_bound(edit, 'Z');
    lm_put_varint(edit, 0);
    lm_put_varint(edit, 0);
}

static void put_field(lm_buffer *edit, unsigned field, uint64_t number) {
    lm_put_varint(edit, field);
    lm_put_varint(edit, number);
}

static bool put_files(const char *store, lm_buffer *edit, lamina_status *status) {
    const uint64_t above_all_in_use = UINT64_C(1) << 48;
    DIR *listing = opendir(store);
    if (listing == NULL) return lm_fail_errno(status, "cannot read '%s'", store);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing)) != NULL;) {
        char *suffix = NULL;
        struct stat facts;
        uint64_t number = strtoull(entry->d_name, &suffix, 10);
        if (strcmp(suffix, ".sst") != 0) continue;
        if (fstatat(dirfd(listing), entry->d_name, &facts, 0) == 0) {
            put_file(edit, number, (uint64_t)facts.st_size);
        } else {
            ok = lm_fail_errno(status, "cannot read '%s/%s'", store, entry->d_name);
        }
    }
    closedir(listing);
    put_field(edit, LOG_NUMBER, 0);
    put_field(edit, NEXT_FILE_NUMBER, above_all_in_use);
    put_field(edit, LAST_SEQUENCE, above_all_in_use);
    return ok && lm_buffer_ok(edit, status);
}

static bool write_named(const char *store, const char *name, lm_bytes content, lamina_status *status) {
    lm_path path;
    return lm_path_join(&path, store, name, status) && lm_write_file(path.text, content, status);
}

/* RocksDB 7 sorts the files out, and then refuses its own list if the sequence numbers of one lie within
 * those of another, as they do after most compactions. It takes a list that says nothing of them. */
bool lm_rebuild_manifest(const char *store, lamina_status *status) {
    if (let_rocksdb_rebuild(store, status)) return true;
    if (status->code != LAMINA_CORRUPT) return false;
    lm_buffer edit = {0};
    lm_buffer manifest = {0};
    bool ok = put_files(store, &edit, status);
    if (ok) lm_log_frame(lm_buffer_bytes(&edit), &manifest);
    ok = ok && lm_buffer_ok(&manifest, status) &&
         write_named(store, "MANIFEST-000001", lm_buffer_bytes(&manifest), status) &&
         write_named(store, "CURRENT", lm_bytes_of("MANIFEST-000001\n"), status);
    lm_buffer_free(&edit);
    lm_buffer_free(&manifest);
    return ok;
}
