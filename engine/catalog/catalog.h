/* What a database keeps in memory about its tables, tags and readers.
 *
 * `lock` guards every field here that is not atomic or constant, also those of the tables. It is never
 * held across I/O, or while a view is released. Whoever changes a table or a tag holds the engine's commit
 * lock too. The functions take `lock` themselves unless they say otherwise. */
#ifndef LM_CATALOG_CATALOG_H
#define LM_CATALOG_CATALOG_H

#include "base/mutex.h"
#include "catalog/commits.h"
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

/* Lives as long as its catalog, as do its schemas. */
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
    lm_mutex load_lock;
    lm_mutex merge_lock;           /* Held by the one merge or reclaim under way. */
    _Atomic uint64_t swept_schema; /* The serial of the one whose annexes alone are stored, or 0. */
    uint64_t indexed_parts;        /* Under `merge_lock`: a hash of the parts that were last given annexes. */
} lm_table;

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
    struct lm_pin *previous;
    struct lm_pin *next;
} lm_pin;

typedef struct {
    lm_env env;
    lm_mutex lock;
    pthread_rwlock_t
        following; /* Written while the store is ahead of a follower's tables; read to load a view. */
    LM_LIST(lm_table *) tables;     /* By id. */
    LM_LIST(lm_naming) namings;     /* By name, then version. */
    LM_LIST(lamina_tag_entry) tags; /* By name. */
    lm_pin *pins;
    lm_moment tip;                 /* The last commit that was written. */
    lm_moment visible;             /* The last one that is durable, where new readers start. */
    lamina_table_id last_table_id; /* That has been seen or given out. The commit lock guards it instead. */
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

/* NULL if there is none. */
lm_table *lm_catalog_table(lm_catalog *catalog, lamina_table_id id);

/* The table with the least id above `after`, or NULL. */
lm_table *lm_catalog_next_table(lm_catalog *catalog, lamina_table_id after);

bool lm_table_create(lamina_table_id id, lm_table **table, lamina_status *status);
void lm_table_free(lm_table *table); /* Accepts NULL. */

/* Needs `lock`, and room in the list. */
void lm_catalog_add_table(lm_catalog *catalog, lm_table *table);

/* Both give NULL before the table's creation. The first needs `lock`. */
lm_schema *lm_table_find_schema(const lm_table *table, uint64_t version);
lm_schema *lm_table_schema(lm_catalog *catalog, const lm_table *table, uint64_t version);

/* The first that is newer than the version; its schema is NULL if there is none. */
lm_schema_version lm_table_next_schema(lm_catalog *catalog, const lm_table *table, uint64_t version);

/* Needs `lock`. */
void lm_table_add_commit(lm_table *table, const lm_table_commit *record);

lm_table_summary lm_table_tip(lm_catalog *catalog, const lm_table *table);
void lm_table_recent(lm_catalog *catalog, const lm_table *table, lm_table_summary recent[LM_RECENT_COMMITS]);
bool lm_table_rows_at(lm_catalog *catalog, const lm_table *table, uint64_t version, uint64_t *rows,
                      lamina_status *status);

/* ---- namings.c ---- */

/* The table that had the name at a version and was not dropped, or NULL. */
lm_table *lm_catalog_named(lm_catalog *catalog, const char *name, uint64_t version);

/* Once, when the tables have been loaded. */
bool lm_catalog_index_names(lm_catalog *catalog, lamina_status *status);

/* Needs `lock`, and room among the table's schemas and the namings. */
void lm_catalog_add_schema(lm_catalog *catalog, lm_table *table, lm_schema_version entry);

/* ---- catalog_records.c ---- */

/* Fills in a zeroed catalog that has its `env`. Free it even if this fails. */
bool lm_catalog_load(lm_catalog *catalog, lamina_status *status);

/* For a store that cannot be loaded whole: adds one table, whose id is above all that are there. It is
 * not found by name. */
bool lm_catalog_load_table(lm_catalog *catalog, lamina_table_id id, lamina_status *status);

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

/* Frees the views of past generations that nobody uses, but for the last few. */
void lm_table_unload(lm_catalog *catalog, lm_table *table);

/* ---- retention.c ---- */

/* Both need `lock`. */
void lm_pin_add(lm_catalog *catalog, lm_pin *pin);
void lm_pin_remove(lm_catalog *catalog, lm_pin *pin);

/* Needs `lock`. Counts the pins in a span, other than `except` and those for upkeep. */
uint64_t lm_pins_within(const lm_catalog *catalog, lm_span span, const lm_pin *except);

/* Needs `lock`. NULL if there is none. */
lamina_tag_entry *lm_catalog_tag(const lm_catalog *catalog, const char *name);

/* Fails with LAMINA_EXPIRED if any version from `first` to `last` has been dropped. */
bool lm_table_retains(lm_catalog *catalog, const lm_table *table, uint64_t first, uint64_t last,
                      lamina_status *status);

/* Release it with free(retention->expired.items). What it does not need is never needed again. */
bool lm_table_retention(lm_catalog *catalog, const lm_table *table, lm_retention *retention,
                        lamina_status *status);

#endif
