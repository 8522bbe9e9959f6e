/* RocksDB's C API, as a table. Every call goes through it, because a forked child loads the library again. */
#ifndef LM_STORE_LIBRARY_H
#define LM_STORE_LIBRARY_H

#include "base/files.h"

#include <rocksdb/c.h>

#define LM_ROCKS_FUNCTIONS(X)                                                                                \
    X(cancel_all_background_work)                                                                            \
    X(close)                                                                                                 \
    X(column_family_handle_destroy)                                                                          \
    X(compact_range_cf_opt)                                                                                  \
    X(compactoptions_create)                                                                                 \
    X(compactoptions_destroy)                                                                                \
    X(compactoptions_set_bottommost_level_compaction)                                                        \
    X(create_iterator_cf)                                                                                    \
    X(delete_file_in_range_cf)                                                                               \
    X(envoptions_create)                                                                                     \
    X(envoptions_destroy)                                                                                    \
    X(flush_cf)                                                                                              \
    X(flush_wal)                                                                                             \
    X(flushoptions_create)                                                                                   \
    X(flushoptions_destroy)                                                                                  \
    X(free)                                                                                                  \
    X(get_latest_sequence_number)                                                                            \
    X(get_options_from_string)                                                                               \
    X(get_pinned_cf)                                                                                         \
    X(ingest_external_file_cf)                                                                               \
    X(ingestexternalfileoptions_create)                                                                      \
    X(ingestexternalfileoptions_destroy)                                                                     \
    X(ingestexternalfileoptions_set_move_files)                                                              \
    X(ingestexternalfileoptions_set_snapshot_consistency)                                                    \
    X(iter_destroy)                                                                                          \
    X(iter_get_error)                                                                                        \
    X(iter_key)                                                                                              \
    X(iter_next)                                                                                             \
    X(iter_prev)                                                                                             \
    X(iter_seek)                                                                                             \
    X(iter_seek_for_prev)                                                                                    \
    X(iter_seek_to_last)                                                                                     \
    X(iter_valid)                                                                                            \
    X(iter_value)                                                                                            \
    X(livefiles)                                                                                             \
    X(livefiles_column_family_name)                                                                          \
    X(livefiles_count)                                                                                       \
    X(livefiles_destroy)                                                                                     \
    X(livefiles_name)                                                                                        \
    X(open_as_secondary_column_families)                                                                     \
    X(open_column_families)                                                                                  \
    X(open_for_read_only_column_families)                                                                    \
    X(options_create)                                                                                        \
    X(options_create_copy)                                                                                   \
    X(options_destroy)                                                                                       \
    X(options_set_create_if_missing)                                                                         \
    X(options_set_create_missing_column_families)                                                            \
    X(options_set_max_open_files)                                                                            \
    X(options_set_wal_dir)                                                                                   \
    X(pinnableslice_destroy)                                                                                 \
    X(pinnableslice_value)                                                                                   \
    X(property_int_cf)                                                                                       \
    X(readoptions_create)                                                                                    \
    X(readoptions_destroy)                                                                                   \
    X(readoptions_set_fill_cache)                                                                            \
    X(readoptions_set_iterate_lower_bound)                                                                   \
    X(readoptions_set_iterate_upper_bound)                                                                   \
    X(repair_db)                                                                                             \
    X(set_perf_level)                                                                                        \
    X(sstfilewriter_create)                                                                                  \
    X(sstfilewriter_destroy)                                                                                 \
    X(sstfilewriter_finish)                                                                                  \
    X(sstfilewriter_open)                                                                                    \
    X(sstfilewriter_put)                                                                                     \
    X(write)                                                                                                 \
    X(writebatch_create)                                                                                     \
    X(writebatch_data)                                                                                       \
    X(writebatch_delete)                                                                                     \
    X(writebatch_destroy)                                                                                    \
    X(writebatch_put)                                                                                        \
    X(writeoptions_create)                                                                                   \
    X(writeoptions_destroy)

#define LM_ROCKS_MEMBER(name) __typeof__(rocksdb_##name) *(name);

typedef struct {
    LM_ROCKS_FUNCTIONS(LM_ROCKS_MEMBER)
} lm_rocks_functions;

extern lm_rocks_functions lm_rocks;

/* Points the table at a copy of the library that has never been used. */
bool lm_rocks_load_afresh(lamina_status *status);

#endif
