/* The benchmark's load from Arrow, which Lua cannot make.
 *
 *   arrow_load DATABASE SOURCE TARGET
 *
 * Reads one table into memory as Arrow arrays, then appends them to another, and prints the seconds that the
 * write and its commit took. */
#include "lamina.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static lamina_status status;

static void require(bool ok, const char *problem) {
    if (ok) return;
    fprintf(stderr, "arrow_load: %s\n", problem);
    exit(EXIT_FAILURE);
}

static void check(lamina_code code) {
    require(code == LAMINA_OK, status.message);
}

/* A stream over batches that another has given. */
typedef struct {
    struct ArrowArrayStream source;
    struct ArrowArray *batches;
    size_t count;
    size_t next;
} recording;

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    recording *self = stream->private_data;
    return self->source.get_schema(&self->source, schema);
}

/* The last batch is the released one that ends a stream. */
static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    recording *self = stream->private_data;
    *batch = self->batches[self->next++];
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    recording *self = stream->private_data;
    return self->source.get_last_error(&self->source);
}

static void release(struct ArrowArrayStream *stream) {
    recording *self = stream->private_data;
    self->source.release(&self->source);
    free(self->batches);
    stream->release = NULL;
}

static void record(recording *self, lamina_db *db, const char *name) {
    lamina_txn *txn = NULL;
    lamina_table *table = NULL;
    lamina_table_id id = 0;
    check(lamina_begin_read(db, NULL, &txn, &status));
    check(lamina_find_table(txn, name, &id, &status));
    check(lamina_table_open(txn, id, &table, &status));
    check(lamina_scan_arrow(table, &(lamina_arrow_options){.closes_txn = true}, &self->source, &status));
    lamina_table_close(table);
    do {
        struct ArrowArray *batches = reallocarray(self->batches, self->count + 1, sizeof *batches);
        require(batches != NULL, "out of memory");
        self->batches = batches;
        require(self->source.get_next(&self->source, &batches[self->count]) == 0, "the scan has failed");
    } while (self->batches[self->count++].release != NULL);
}

static void append(struct ArrowArrayStream *stream, lamina_db *db, const char *name) {
    lamina_txn *txn = NULL;
    lamina_write *write = NULL;
    lamina_table_id id = 0;
    lamina_commit_info commit;
    check(lamina_begin(db, NULL, &txn, &status));
    check(lamina_find_table(txn, name, &id, &status));
    check(lamina_write_open(txn, id, NULL, &write, &status));
    check(lamina_write_arrow(write, stream, &status));
    check(lamina_write_finish(write, &status));
    lamina_write_close(write);
    check(lamina_commit(txn, &commit, &status));
    lamina_txn_close(txn);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    require(count == 4, "expected a database, the table to read and the table to write");
    lamina_db *db = NULL;
    recording rows = {0};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release, &rows};
    check(lamina_open(arguments[1], NULL, &db, &status));
    record(&rows, db, arguments[2]);
    double started = now();
    append(&stream, db, arguments[3]);
    printf("%f\n", now() - started);
    stream.release(&stream);
    lamina_close(db);
    return EXIT_SUCCESS;
}
