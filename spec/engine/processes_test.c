/* Forked children, and moments within a commit at which only C can hold a process. */
#include "base/files.h"
#include "base/thread.h"
#include "database/engine.h"
#include "harness.h"

#include <glob.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static lamina_status status;
static lm_path path;
static lamina_db *db;

/* A child has no harness to return to, so a failure there is its exit status. */
static void must(bool holds, int line) {
    if (holds) return;
    if (lm_process_forks() == 0) FAIL("line %d: %s", line, status.message);
    fprintf(stderr, "line %d, in a child: %s\n", line, status.message);
    _exit(EXIT_FAILURE);
}

#define MUST(condition) must(condition, __LINE__)
#define DO(call) MUST((call) == LAMINA_OK)

static lamina_code insert(lamina_db *into, int64_t count, lamina_status *outcome) {
    lamina_txn *txn = NULL;
    lamina_write *write = NULL;
    lamina_commit_info info;
    lamina_code code = lamina_begin(into, NULL, &txn, outcome);
    if (code == LAMINA_OK) code = lamina_write_open(txn, 1, NULL, &write, outcome);
    for (int64_t i = 0; code == LAMINA_OK && i < count; i++) {
        const lamina_value value = lamina_bigint((int64_t)(lm_hash_integer((uint64_t)i) >> 1));
        code = lamina_write_row(write, &value, outcome);
    }
    if (code == LAMINA_OK) code = lamina_write_finish(write, outcome);
    lamina_write_close(write);
    if (code == LAMINA_OK) code = lamina_commit(txn, &info, outcome);
    lamina_txn_close(txn);
    return code;
}

static uint64_t latest(void) {
    uint64_t version = 0;
    DO(lamina_wait(db, 0, 0, &version, &status));
    return version;
}

/* This process holds it, and its table is in version 1. */
static void create(void) {
    static const lamina_column COLUMN = {.name = "n", .type.kind = LAMINA_BIGINT};
    lamina_txn *txn = NULL;
    lamina_table_id id = 0;
    lamina_commit_info info;
    CHECK(lm_path_join(&path, lm_temporary_directory(), "lamina-spec-XXXXXX", &status) && mkdtemp(path.text));
    DO(lamina_open(path.text, NULL, &db, &status));
    DO(lamina_begin(db, NULL, &txn, &status));
    DO(lamina_create_table(txn, &(lamina_definition){"t", &COLUMN, .column_count = 1}, &id, &status));
    DO(lamina_commit(txn, &info, &status));
    lamina_txn_close(txn);
}

static void check_and_remove(uint64_t version) {
    char *problems = NULL;
    if (db == NULL) DO(lamina_open(path.text, NULL, &db, &status));
    CHECK_EQUAL(latest(), version);
    DO(lamina_check(db, 1, &problems, &status));
    CHECK_TEXT(problems, "");
    lamina_free(problems);
    lamina_close(db);
    lm_remove_tree(path.text);
}

/* The two sides take turns, through a pipe in each direction. */
static int to_other = -1;
static int from_other = -1;

static void wake_other(void) {
    MUST(write(to_other, "", 1) == 1);
}

static void await_other(void) {
    char byte = 0;
    MUST(read(from_other, &byte, 1) == 1);
}

static size_t count_busy_threads(void) {
    glob_t threads;
    size_t busy = 0;
    MUST(glob("/proc/self/task/*/stat", 0, NULL, &threads) == 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "r");
        char state = 0;
        if (file == NULL) continue;
        busy += fscanf(file, "%*[^)]) %c", &state) != 1 || state != 'S';
        fclose(file);
    }
    globfree(&threads);
    return busy;
}

static pid_t start_child(void (*work)(void)) {
    int down[2];
    int up[2];
    MUST(pipe(down) == 0 && pipe(up) == 0);
    /* Unlike the C library's, ASan's allocator stays locked in a child if another thread was in it. */
    while (count_busy_threads() > 1) usleep(1000);
    pid_t child = fork();
    from_other = child == 0 ? down[0] : up[0];
    to_other = child == 0 ? up[1] : down[1];
    close(child == 0 ? down[1] : up[1]);
    close(child == 0 ? up[0] : down[0]);
    if (child != 0) return child;
    alarm(300);
    work();
    exit(EXIT_SUCCESS);
}

static void await_success(pid_t child) {
    int ending = 0;
    MUST(waitpid(child, &ending, 0) == child && ending == 0);
    close(to_other);
    close(from_other);
}

static void do_nothing_for_a_while(void) {
    wake_other();
    await_other();
}

TEST(a_child_that_leaves_the_database_alone_holds_no_lock_and_exits) {
    create();
    pid_t child = start_child(do_nothing_for_a_while);
    await_other();
    lamina_close(db);
    DO(lamina_open(path.text, &(lamina_options){.must_hold = true, .busy_timeout_ms = -1}, &db, &status));
    wake_other();
    await_success(child);
    check_and_remove(1);
}

/* Ingesting, compacting and flushing all need RocksDB's own threads. */
static void hold_and_work(void) {
    DO(insert(db, 200000, &status));
    DO(lamina_compact(db, 1, &status));
    DO(lamina_shrink(db, LAMINA_RECLAIM_ALL, &status));
    MUST(lm_engine_holds(db->engine));
}

static void open_and_insert(void) {
    DO(lamina_open(path.text, NULL, &db, &status));
    DO(insert(db, 1, &status));
}

static void join_and_take_over(void) {
    MUST(insert(db, 1, &status) == LAMINA_CLOSED);
    lamina_close(db);
    open_and_insert();
    do_nothing_for_a_while();
    hold_and_work();
    await_success(start_child(open_and_insert));
    lamina_close(db);
}

TEST(a_child_opens_the_database_afresh_and_outlives_its_holder) {
    create();
    pid_t child = start_child(join_and_take_over);
    await_other();
    CHECK_EQUAL(latest(), 2);
    lamina_close(db);
    db = NULL;
    wake_other();
    await_success(child);
    check_and_remove(4);
}

static void open_and_work(void) {
    open_and_insert();
    hold_and_work();
}

TEST(a_child_holds_a_database_that_its_parent_has_closed_and_exits_with_it_open) {
    create();
    lamina_close(db);
    db = NULL;
    await_success(start_child(open_and_work));
    check_and_remove(3);
}

/* While it is set, commits are written and wait for a sync that does not come. */
static void set_syncing(bool syncing) {
    lm_engine *engine = db->engine;
    lm_lock(&engine->sync_lock);
    engine->syncing = syncing;
    pthread_cond_broadcast(&engine->sync_ended);
    lm_unlock(&engine->sync_lock);
}

static void await_written(uint64_t version) {
    while (lm_catalog_tip(&db->engine->catalog).version < version) usleep(1000);
}

static void watch_versions(void) {
    DO(lamina_attach(path.text, NULL, &db, &status));
    for (uint64_t expected = 1; expected <= 4; expected++) {
        MUST(latest() == (expected < 3 ? expected : expected - 1));
        do_nothing_for_a_while();
    }
}

static void *insert_one(void *outcome) {
    insert(db, 1, outcome);
    return NULL;
}

TEST(a_follower_sees_a_commit_only_once_it_is_synced) {
    create();
    pid_t child = start_child(watch_versions);
    await_other();
    usleep(50000); /* The holder asks only now and then whether it is followed. */
    DO(insert(db, 1, &status));
    do_nothing_for_a_while();
    lamina_status outcome;
    pthread_t committer;
    set_syncing(true);
    CHECK(lm_thread_start(&committer, "committer", insert_one, &outcome, &status));
    await_written(3);
    do_nothing_for_a_while();
    set_syncing(false);
    pthread_join(committer, NULL);
    do_nothing_for_a_while();
    wake_other();
    await_success(child);
    check_and_remove(3);
}

static void stop_within_a_commit(void) {
    DO(lamina_open(path.text, NULL, &db, &status));
    set_syncing(true);
    wake_other();
    await_written(2);
    raise(SIGSTOP);
    set_syncing(false);
    lamina_close(db);
}

TEST(a_caller_learns_that_its_commit_happened_from_a_holder_that_has_stopped_since) {
    create();
    lamina_close(db);
    pid_t child = start_child(stop_within_a_commit);
    await_other();
    DO(lamina_open(path.text, &(lamina_options){.busy_timeout_ms = -1}, &db, &status));
    DO(insert(db, 1, &status));
    CHECK_EQUAL(latest(), 2);
    kill(child, SIGCONT);
    await_success(child);
    check_and_remove(2);
}
