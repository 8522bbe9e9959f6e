/* Writing an SST file, which needs no open store. */
#include "store/rocks.h"

struct lm_file_writer {
    rocksdb_sstfilewriter_t *file;
    size_t last_size; /* Of the last value, whose block is still in memory. */
};

static const char WRITING[] = "write a part in the staging directory";

static bool open_file(lm_file_writer *writer, const char *path, lamina_status *status) {
    rocksdb_options_t *options = NULL;
    if (!lm_rocks_options(LM_FILES, &options, status)) return false;
    char *error = NULL;
    rocksdb_envoptions_t *environment = lm_rocks.envoptions_create();
    writer->file = lm_rocks.sstfilewriter_create(environment, options);
    lm_rocks.sstfilewriter_open(writer->file, path, &error);
    lm_rocks.envoptions_destroy(environment);
    lm_rocks.options_destroy(options);
    return lm_rocks_ok(error, WRITING, status);
}

bool lm_file_writer_open(const char *path, lm_file_writer **writer, lamina_status *status) {
    if (!LM_NEW(*writer, 1, status) || !lm_rocks_enter(status)) return false;
    bool ok = open_file(*writer, path, status);
    lm_rocks_leave();
    return ok;
}

/* The buffer of a block doubles to take the next value, and again to take its trailer. */
static bool enter_with_room(const lm_file_writer *writer, size_t next_size, lamina_status *status) {
    return lm_store_has_room(2 * (writer->last_size + next_size), status) && lm_rocks_enter(status);
}

bool lm_file_writer_put(lm_file_writer *writer, lm_key key, lm_bytes value, lamina_status *status) {
    if (!enter_with_room(writer, value.size, status)) return false;
    writer->last_size = value.size;
    char *error = NULL;
    lm_rocks.sstfilewriter_put(writer->file, key.data, key.size, value.data, value.size, &error);
    lm_rocks_leave();
    return lm_rocks_ok(error, WRITING, status);
}

bool lm_file_writer_finish(lm_file_writer *writer, lamina_status *status) {
    if (!enter_with_room(writer, 0, status)) return false;
    char *error = NULL;
    lm_rocks.sstfilewriter_finish(writer->file, &error);
    lm_rocks_leave();
    return lm_rocks_ok(error, WRITING, status);
}

void lm_file_writer_free(lm_file_writer *writer) {
    lamina_status ignored;
    if (writer != NULL && writer->file != NULL && lm_rocks_enter(&ignored)) {
        lm_rocks.sstfilewriter_destroy(writer->file);
        lm_rocks_leave();
    }
    free(writer);
}
