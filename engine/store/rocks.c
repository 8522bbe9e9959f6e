/* How RocksDB is configured, and how its errors become ours. */
#include "store/rocks.h"

#include <sys/resource.h>

/* clang-format off */
#define COMMON_OPTIONS                                                                                       \
    /* The default mode silently drops every commit after one damaged byte. */                              \
    "wal_recovery_mode=kTolerateCorruptedTailRecords;"                                                       \
    /* Debian's build aborts if its info log meets a full disk. */                                           \
    "info_log_level=HEADER_LEVEL;keep_log_file_num=1;stats_dump_period_sec=0;stats_persist_period_sec=0;"    \
    /* By default every file names the machine that wrote it. */                                             \
    "db_host_id=;"                                                                                           \
    /* With preallocation an empty database takes 74 MB. */                                                  \
    "allow_fallocate=false;"                                                                                 \
    /* Each shard of the cache of open files rounds its share of them up. */                                \
    "table_cache_numshardbits=2;"                                                                            \
    /* RocksDB drops a part that it has written from the page cache, and its indexes read it right back. */ \
    "advise_random_on_open=false;"                                                                           \
    "max_file_opening_threads=1;max_manifest_file_size=8388608;"                                             \
    /* Replaying the log after a crash is slow, so it is kept short. */                                      \
    "write_buffer_size=8388608;max_write_buffer_number=4;"

/* Table format 5 is the newest that every supported RocksDB reads. */
#define RECORD_OPTIONS(block_cache) COMMON_OPTIONS                                                           \
    /* A commit appends to a few kinds of record, each next to its last one. */                              \
    "memtable_insert_with_hint_prefix_extractor=rocksdb.FixedPrefix.1;"                                      \
    "compression=kLZ4Compression;level_compaction_dynamic_level_bytes=true;"                                 \
    "target_file_size_base=16777216;max_bytes_for_level_base=33554432;"                                      \
    "block_based_table_factory={format_version=5;block_size=8192;block_cache=" block_cache "}"

/* A follower has several secondaries at a time, each with a cache of its own, and replaces them often. */
static const char SECONDARY_RECORD_OPTIONS[] = RECORD_OPTIONS("1M");

static const char *const SPACE_OPTIONS[] = {
    [LM_RECORDS] = RECORD_OPTIONS("8M"),
    /* Chunks are compressed already, and are cached once they are decoded. */
    [LM_FILES] = COMMON_OPTIONS
        "compression=kNoCompression;disable_auto_compactions=true;"
        "block_based_table_factory={format_version=5;block_size=4096;no_block_cache=true}",
};
/* clang-format on */

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool lm_rocks_ok(char *error, const char *doing, lamina_status *status) {
    if (error == NULL) return true;
    /* Our own arguments are sound, so an invalid or unsupported one comes from a damaged or missing file. */
    bool damaged = starts_with(error, "Corruption") || starts_with(error, "Invalid argument") ||
                   starts_with(error, "Not implemented");
    lm_status_set(status, damaged ? LAMINA_CORRUPT : LAMINA_IO, "cannot %s: %s", doing, error);
    lm_rocks.free(error);
    return false;
}

void lm_suggest_repair(lamina_status *status) {
    const lamina_status cause = *status;
    lm_status_set(status, cause.code, "%.900s (`lamina repair` recovers what it can)", cause.message);
}

/* The program has files of its own, and may hold other databases too. */
static int count_open_files(void) {
    enum { MOST = 400, SHARES = 4 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur / SHARES > MOST) return MOST;
    return (int)(limit.rlim_cur / SHARES);
}

static bool parse_options(const char *text, rocksdb_options_t **options, lamina_status *status) {
    char *error = NULL;
    rocksdb_options_t *defaults = lm_rocks.options_create();
    *options = lm_rocks.options_create();
    lm_rocks.options_set_max_open_files(defaults, count_open_files());
    lm_rocks.get_options_from_string(defaults, text, *options, &error);
    lm_rocks.options_destroy(defaults);
    if (lm_rocks_ok(error, "configure RocksDB", status)) return true;
    lm_rocks.options_destroy(*options);
    *options = NULL;
    return false;
}

bool lm_rocks_options(lm_space space, rocksdb_options_t **options, lamina_status *status) {
    return parse_options(SPACE_OPTIONS[space], options, status);
}

bool lm_rocks_secondary_options(lm_space space, rocksdb_options_t **options, lamina_status *status) {
    return parse_options(space == LM_RECORDS ? SECONDARY_RECORD_OPTIONS : SPACE_OPTIONS[space], options,
                         status);
}
