/* What a database keeps in memory about its tables, tags and readers.
 *
 * `lock` guards every field here that is not atomic or constant, also those of the tables. It is never
 * held across I/O, or while a view is released. Whoever changes a table or a tag holds the engine's commit
 * lock too. The functions take `lock` themselves unless they say otherwise.
 *
 * Tables and schemas are borrowed, and leave memory once nothing of them is retained. One stays while a
 * transaction is open that may write, or that is at a version where it existed; others call
 * lm_catalog_enter(). */
#ifndef LM_CATALOG_CATALOG_H
#define LM_CATALOG_CATALOG_H

#include "base/mutex.h"
#include "catalog/erasures.h"
#include "table/snapshot.h"
#include "table/spans.h"

typedef struct {
    uint64_t version;
    lm_schema *schema;
} lm_schema_version;

/* The rows of a table from its creation, an overwrite or a drop, up to the next of these. */
typedef struct {
    uint64_t start;
    uint64_t end;  /* 0 for the present one. It ends every row that is still alive. */
    lm_view *view; /* In the catalog, NULL until it is loaded. */
} lm_generation;

/* What memory keeps of a commit to a table. */
typedef struct {
    uint64_t version;
    uint64_t rows;
    uint64_t births; /* Rows inserted or updated. */
    uint64_t deletes;
    int64_t highest_number;
    unsigned row_operations; /* A bit for each kind; 0 if it did more than change rows. */
} lm_table_summary;

lm_table_summary lm_table_summarise(const lm_table_commit *record);

enum { LM_RECENT_COMMITS = 16 };

/* So many of a table's commits up to a version are retained. */
typedef struct {
    uint64_t up_to;
    uint64_t count;
} lm_version_count;

/* Where its versions have been dropped, its schemas only tell its name, and whether it existed. They may be
 * *bare*: without columns, properties or the text of a view. */
typedef struct {
    lamina_table_id id;
    LM_LIST(lm_schema_version) schemas;
    LM_LIST(lm_generation) generations;
    LM_LIST(uint64_t) loaded; /* The starts of those that have a view, in the order of loading. */
    size_t kept_loaded;       /* How many of them the last unloading left. */
    lm_table_summary recent[LM_RECENT_COMMITS]; /* Newest first. */
    uint64_t next_row_id;
    _Atomic(_Atomic int64_t *) last_number; /* See catalog/numbers.h. */
    lm_spans expired;
    uint64_t unreclaimed_from; /* No version before it has been dropped since the last reclaim. */
    uint64_t expiries;         /* Grows when `expired` changes. */
    lm_version_count counted;
    bool buried;        /* See catalog/graves.h. */
    uint64_t wanted_at; /* Once it is buried: the tip when it was last looked up. */
    lm_erasures erasures;
    lm_mutex load_lock;
    lm_mutex merge_lock;           /* Held by the one merge or reclaim under way. */
    _Atomic uint64_t swept_schema; /* The serial of the one whose annexes alone are stored, or 0. */
    uint64_t indexed_parts;        /* Under `merge_lock`: a hash of the parts that were last given annexes. */
} lm_table;

typedef LM_LIST(lm_table *) lm_tables; /* By id. */

/* No table has it any more, but a transaction from `version` to `wanted_at` may have borrowed it. */
typedef struct {
    lm_schema *schema;
    uint64_t version;
    uint64_t wanted_at;
} lm_retired_schema;

typedef LM_LIST(lamina_tag_entry) lm_tags;

/* See catalog/numbers.h. */
typedef struct {
    size_t index;
    _Atomic int64_t *numbers;
} lm_number_page;

/* A table took a name at a version: it was created, renamed or restored. */
typedef struct {
    const char *name; /* Its schema's. */
    uint64_t version;
    lm_table *table;
} lm_naming;

/* A transaction's reference on its version. */
typedef struct lm_pin {
    uint64_t version;
    bool may_write;
    bool upkeep;
    bool glance;            /* It is so brief that other processes are not told of it. */
    uint64_t lease;         /* In a follower, the number of its signal; or 0. */
    unsigned journal_place; /* In the holder, where followers see it; or 0. */
    bool precedes_purge; /* See database/purge.h. Others write it, so it lies apart from the other flags. */
    struct lm_pin *previous;
    struct lm_pin *next;
} lm_pin;

typedef struct {
    lm_env env;
    lm_mutex lock;
    pthread_rwlock_t
        following;    /* Written while the store is ahead of a follower's tables; read to load a view. */
    lm_tables tables; /* All that are not buried. */
    LM_LIST(lm_naming) namings; /* Of those: by name, then version. */
    size_t last_readable; /* The place in `tables` where the next search for a retained version starts. */
    lm_tags tags;         /* By name. */
    lm_tags tags_by_version;
    lm_pin *pins;
    LM_LIST(lm_number_page) number_pages;

    lm_tables buried; /* Those that may be in use. */
    LM_LIST(lm_retired_schema) retired;
    size_t visitors;
    size_t eviction_delay; /* So many more pins or visitors end before the next eviction. */

    lm_moment tip;                 /* The last commit that was written. */
    lm_moment visible;             /* The last one that is durable, where new readers start. */
    lamina_table_id last_table_id; /* That has been committed. */
    lm_block_counts blocks;
} lm_catalog;

/* ---- catalog.c ---- */

static inline void lm_catalog_lock(lm_catalog *catalog) {
    lm_lock(&catalog->lock);
}

static inline void lm_catalog_unlock(lm_catalog *catalog) {
    lm_unlock(&catalog->lock);
}

lm_moment lm_catalog_tip(lm_catalog *catalog);
lm_moment lm_catalog_visible(lm_catalog *catalog);

/* Fails with LAMINA_NOT_FOUND for a version that is not visible yet. */
bool lm_catalog_has_version(lm_catalog *catalog, uint64_t version, lamina_status *status);

/* NULL if there is none in memory. The first needs `lock`. */
lm_table *lm_catalog_find_table(lm_catalog *catalog, lamina_table_id id);
lm_table *lm_catalog_table(lm_catalog *catalog, lamina_table_id id);

/* NULL if the table is not in memory, or did not exist yet. */
lm_schema *lm_catalog_schema(lm_catalog *catalog, lamina_table_id id, uint64_t version);

/* The table with the least id above `after` that is not buried, or NULL. */
lm_table *lm_catalog_next_table(lm_catalog *catalog, lamina_table_id after);

bool lm_table_create(lamina_table_id id, lm_table **table, lamina_status *status);
void lm_table_free(lm_table *table); /* Accepts NULL. */

/* Both need `lock`, and the first room in the list where the table belongs. */
void lm_catalog_add_table(lm_catalog *catalog, lm_table *table);
void lm_catalog_remove_table(lm_catalog *catalog, const lm_table *table);

static inline uint64_t lm_table_created(const lm_table *table) {
    return table->schemas.items[0].version;
}

/* Needs `lock`. */
static inline bool lm_table_is_dropped(const lm_table *table) {
    return table->schemas.items[table->schemas.count - 1].schema->dropped;
}

/* The index of the first schema that is newer than the version. Needs `lock`. */
size_t lm_table_seek_schema(const lm_table *table, uint64_t version);

/* Both give NULL before the table's creation. The first needs `lock`. */
lm_schema *lm_table_find_schema(const lm_table *table, uint64_t version);
lm_schema *lm_table_schema(lm_catalog *catalog, const lm_table *table, uint64_t version);

/* The last that a generation has had, which has the key and the partitioning of all its rows. NULL if the
 * generation has been reclaimed since the caller got it. */
lm_schema *lm_generation_schema(lm_catalog *catalog, const lm_table *table, const lm_generation *generation);

/* The first that is newer than the version; its schema is NULL if there is none. */
lm_schema_version lm_table_next_schema(lm_catalog *catalog, const lm_table *table, uint64_t version);

/* Needs `lock`. */
void lm_table_add_commit(lm_table *table, const lm_table_commit *record);

lm_table_summary lm_table_tip(lm_catalog *catalog, const lm_table *table);
void lm_table_recent(lm_catalog *catalog, const lm_table *table, lm_table_summary recent[LM_RECENT_COMMITS]);
bool lm_table_rows_at(lm_catalog *catalog, const lm_table *table, uint64_t version, uint64_t *rows,
                      lamina_status *status);

static inline bool lm_schema_is_bare(const lm_schema *schema) {
    return schema->width == 0 && (schema->definition.view == NULL || schema->definition.view[0] == '\0');
}

/* Takes a schema over that is to have that place in the table, and returns it. For a bare one it may return
 * an equal one from before that place, so a table that goes back and forth between names keeps each only
 * once. */
lm_schema *lm_table_share_schema(const lm_table *table, size_t index, lm_schema *schema);

/* The version of its newest erasure, or 0. Views and counts that are read between two equal answers agree. */
uint64_t lm_table_last_erasure(lm_catalog *catalog, const lm_table *table);

/* As lm_erasures_amend(). */
void lm_table_amend(lm_catalog *catalog, const lm_table *table, lamina_commit_info *commit, uint64_t *rows);

/* ---- eviction.c ---- */

/* Between the two, no table or schema leaves memory. Both take `lock`. */
void lm_catalog_enter(lm_catalog *catalog);
void lm_catalog_leave(lm_catalog *catalog);

/* Frees the buried tables and the retired schemas that nobody can be using. The second is for each end of a
 * pin, and does so just often enough to cost each a constant time. Both need `lock`. */
void lm_catalog_evict(lm_catalog *catalog);
void lm_catalog_evict_when_due(lm_catalog *catalog);

/* Takes the schemas of these versions, which are in order, from the table. Needs `lock`, and room among the
 * retired. */
void lm_table_retire_schemas(lm_catalog *catalog, lm_table *table, const uint64_t *versions, size_t count);

/* ---- namings.c ---- */

/* The table that had the name at a version and was not dropped, or NULL; and the same as an id, or 0.
 * Neither finds a buried table. */
lm_table *lm_catalog_named(lm_catalog *catalog, const char *name, uint64_t version);
lamina_table_id lm_catalog_named_id(lm_catalog *catalog, const char *name, uint64_t version);

/* Needs `lock`. */
void lm_catalog_remove_names(lm_catalog *catalog, lm_table *table);

/* Puts a bare schema in the place of one with the same name, and takes it over. Needs `lock`, and room among
 * the retired. */
void lm_catalog_make_bare(lm_catalog *catalog, lm_table *table, uint64_t version, lm_schema *bare);

typedef LM_LIST(lamina_table_id) lm_table_ids;

/* Adds a table for each time that one took the name up to the version, the last first. None is buried. */
bool lm_catalog_ever_named(lm_catalog *catalog, const char *name, uint64_t version, lm_table_ids *tables,
                           lamina_status *status);

/* Once, when the tables have been loaded. */
bool lm_catalog_index_names(lm_catalog *catalog, lamina_status *status);

/* Needs `lock`, and room among the table's schemas and the namings. */
void lm_catalog_add_schema(lm_catalog *catalog, lm_table *table, lm_schema_version entry);

/* ---- catalog_records.c ---- */

/* Fills in a zeroed catalog that has its `env`. Free it even if this fails. */
bool lm_catalog_load(lm_catalog *catalog, lamina_status *status);

/* For a store that cannot be loaded whole: adds one table, whose id is above all that are there. It is
 * not found by name, and may be a buried one. */
bool lm_catalog_load_table(lm_catalog *catalog, lamina_table_id id, lamina_status *status);

/* Raises `last_table_id` to what the store has. */
bool lm_catalog_load_last_id(lm_catalog *catalog, lamina_status *status);

bool lm_catalog_load_tags(lm_catalog *catalog, lamina_status *status);

void lm_catalog_free(lm_catalog *catalog);

void lm_schema_put(lm_store_batch *batch, uint64_t table, uint64_t version, const lm_schema *schema);
void lm_expired_put(lm_store_batch *batch, uint64_t table, lm_span span);
void lm_tag_put(lm_store_batch *batch, const lamina_tag_entry *tag);

/* ---- generations.c ---- */

/* The generation at a version, with its view loaded and held. Before the first, `start` is 0, `end` is the
 * first one's start, and the view is empty. */
bool lm_table_generation(lm_catalog *catalog, lm_table *table, uint64_t version, lm_generation *generation,
                         lamina_status *status);

/* Needs `lock`. NULL before the first. */
lm_generation *lm_table_find_generation(const lm_table *table, uint64_t version);

/* The table must have existed at the version, and the caller must keep its rows from being reclaimed. */
bool lm_snapshot_take(lm_snapshot *snapshot, lm_catalog *catalog, lm_table *table, uint64_t version,
                      lamina_status *status);

/* Frees the views of past generations that nobody uses, but for the last few of a table that exists. */
void lm_table_unload(lm_catalog *catalog, lm_table *table);

/* ---- retention.c ---- */

/* Both need `lock`. */
void lm_pin_add(lm_catalog *catalog, lm_pin *pin);
void lm_pin_remove(lm_catalog *catalog, lm_pin *pin);

/* Sorts versions or ids upward. */
void lm_sort_numbers(uint64_t *numbers, size_t count);

/* Fails with LAMINA_EXPIRED if any version from `first` to `last` has been dropped. */
bool lm_table_retains(lm_catalog *catalog, const lm_table *table, uint64_t first, uint64_t last,
                      lamina_status *status);

/* Needs `lock`. Fails with LAMINA_EXPIRED if there were tables at the version, other than buried ones, and
 * all have dropped it. `*any` tells whether there were. */
bool lm_catalog_retains_any(lm_catalog *catalog, uint64_t version, bool *any, lamina_status *status);

/* Counts the table's retained commits up to a version. It reads only those since it was last asked. */
bool lm_table_count_versions(lm_catalog *catalog, lm_table *table, uint64_t version, uint64_t *count,
                             lamina_status *status);

/* Release it with free(retention->expired.items). What it does not need is never needed again. */
bool lm_table_retention(lm_catalog *catalog, const lm_table *table, lm_retention *retention,
                        lamina_status *status);

/* ---- tag_lists.c: all need `lock` ---- */

/* NULL if there is none. */
const lamina_tag_entry *lm_catalog_tag(const lm_catalog *catalog, const char *name);

/* The place in `tags_by_version` of the first tag on this version or a later one. */
size_t lm_catalog_seek_tag(const lm_catalog *catalog, uint64_t version);

bool lm_catalog_reserve_tag(lm_catalog *catalog, lamina_status *status);
void lm_catalog_add_tag(lm_catalog *catalog, const lamina_tag_entry *tag);
void lm_catalog_remove_tag(lm_catalog *catalog, lamina_tag_entry tag);

/* Once, when `tags` has been loaded, and without the lock. */
bool lm_catalog_index_tags(lm_catalog *catalog, lamina_status *status);

#endif
