/* What a name in FROM stands for: a table, a table's changes, or an aggregation of one. A source is made
 * once from the table's definition, and attached to a version of the table for each run of its query. */
#ifndef LQ_SOURCE_H
#define LQ_SOURCE_H

#include "context.h"

typedef enum { LQ_TABLE, LQ_CHANGES, LQ_AGGREGATE } lq_source_kind;

typedef enum {
    LQ_STORED,          /* A column of the table, or an aggregation's measure. */
    LQ_ADDRESS_ROW,     /* ROW__ID */
    LQ_ADDRESS_VERSION, /* With that, the address by which a write finds the row. */
    LQ_VERSION_ID,      /* VERSION__ID */
    LQ_TWIN /* Beside a column of a lossy type: the value's bits if SQLite cannot hold it, or else NULL. A
             * query selects it with that column, and so gives NaN and all 18 digits of a decimal. */
} lq_role;

typedef struct {
    char *name;
    lamina_type type;
    lq_role role;
    bool in_key;
    bool partitions;
    int twin; /* A twin and its column name each other; -1 for other columns. */
} lq_column;

typedef struct lq_access lq_access;
typedef struct lq_aggregation lq_aggregation;

typedef struct {
    lq_context *context;
    lq_source_kind kind;
    char *name;
    lq_column *columns; /* As SQLite numbers them. */
    size_t column_count;
    size_t column_capacity;
    size_t key_count;
    uint64_t definition_id;
    uint64_t planned_rows;       /* What the cost estimates assume. */
    bool used;                   /* The statement names it. */
    lq_aggregation *aggregation; /* Of an LQ_AGGREGATE. */
    lq_access **accesses;        /* Every way to read it that SQLite has considered. */
    size_t access_count;
    size_t access_capacity;

    /* During a run. */
    lamina_table *table;
    uint64_t changes_from;
} lq_source;

/* The columns that LQ_CHANGES adds to the table's. */
enum { LQ_CHANGE_OP, LQ_CHANGE_VERSION, LQ_CHANGE_TIME, LQ_CHANGE_ROW_ID, LQ_CHANGE_COLUMNS };

/* `number` sets the source apart from the query's others. The source takes `aggregation`, even on failure. */
lq_source *lq_source_new(lq_context *context, lq_source_kind kind, const char *name, size_t number,
                         const lamina_table *table, lq_aggregation *aggregation, lamina_status *status);
void lq_source_free(lq_source *source);

/* Its CREATE TABLE, from sqlite3_malloc(). */
char *lq_source_declaration(const lq_source *source);

/* Or NULL. */
const lq_column *lq_source_column(const lq_source *source, const char *name);

/* Takes `table`. False if it has other columns, or has grown so much that the query should be planned anew.
 */
bool lq_source_attach(lq_source *source, lamina_table *table, uint64_t changes_from);
void lq_source_detach(lq_source *source);

#endif
