/* All that DDL can change about a table. A schema is immutable; a change edits a draft and builds anew. */
#ifndef LM_SCHEMA_SCHEMA_H
#define LM_SCHEMA_SCHEMA_H

#include "part/row.h"
#include "schema/check.h"
#include "schema/column.h"
#include "schema/index.h"
#include "schema/names.h"

typedef struct {
    lm_references references;
    uint64_t serial; /* Never reused in a process. */
    lamina_definition definition;
    lm_column *columns;
    size_t width;
    size_t first_partition; /* Partition columns come last. */
    size_t *key_columns;
    uint32_t *key_ids;
    lm_index primary;  /* Its width is 0 without a key. */
    lm_index *indexes; /* As in the definition. */
    lm_row_check *checks;
    const lm_column *automatic; /* Or NULL. */
    lm_layout *layout;
    uint32_t next_column_id;
    bool dropped;
    lm_arena arena;
} lm_schema;

/* It borrows what is not in its arena. Starts zeroed. */
typedef struct {
    const char *name;
    LM_LIST(lm_column) columns;
    LM_LIST(lamina_property) properties;
    LM_LIST(lm_row_check) checks;
    const char *view;
    LM_LIST(lm_index_draft) indexes;
    uint32_t next_column_id;
    bool versioned_on_time;
    bool dropped;
    lm_arena arena;
} lm_draft;

bool lm_draft_start(lm_draft *draft, const lm_schema *schema, lamina_status *status);
void lm_draft_free(lm_draft *draft);

/* Both give NULL if there is none. */
lm_column *lm_draft_named(const lm_draft *draft, const char *name);
lm_column *lm_draft_column(const lm_draft *draft, uint32_t id);

bool lm_draft_add(lm_draft *draft, const lm_column *column, lamina_status *status); /* Before partitions. */
void lm_draft_remove(lm_draft *draft, lm_column *column);

lm_index_draft *lm_draft_index(const lm_draft *draft, const char *name); /* NULL if there is none. */
bool lm_draft_add_index(lm_draft *draft, lm_index_draft index, lamina_status *status);
void lm_draft_remove_index(lm_draft *draft, lm_index_draft *index);

/* Replaces its checks by those of the schema. */
bool lm_draft_take_checks(lm_draft *draft, const lm_schema *schema, lamina_status *status);

/* A NULL value removes the property. */
bool lm_draft_set(lm_draft *draft, const char *name, const char *value, lamina_status *status);

bool lm_schema_build(const lm_draft *draft, lm_schema **schema, lamina_status *status);
lm_schema *lm_schema_hold(lm_schema *schema); /* Both accept NULL. */
void lm_schema_release(lm_schema *schema);

/* Both give NULL if there is none. */
const lm_column *lm_schema_column(const lm_schema *schema, uint32_t id);
const char *lm_schema_property(const lm_schema *schema, const char *name);

/* True if the schema has an index that agrees with this one, and with `by_name` has its name too. */
bool lm_schema_has_index(const lm_schema *schema, const lm_index_draft *index, bool by_name);
bool lm_schema_has_unique_index(const lm_schema *schema);

/* True if it has that test of the same columns, under the same name. */
bool lm_schema_has_check(const lm_schema *schema, const lm_row_check *check);

/* The engine runs no policy. It only looks at these properties to see whether its caller has to be asked. */
#define LM_COMMIT_POLICY "commit.policy"
#define LM_MERGE_POLICY "merge.policy"

bool lm_schema_names_policy(const lm_schema *schema, const char *property);

/* Readers number the two hidden columns after the table's own. */
enum { LM_ROW_ID_COLUMN, LM_VERSION_ID_COLUMN, LM_HIDDEN_COLUMNS };

/* Both fail with LAMINA_INVALID; only the second finds hidden columns. */
bool lm_schema_find(const lm_schema *schema, const char *name, size_t *index, lamina_status *status);
bool lm_schema_find_readable(const lm_schema *schema, const char *name, size_t *index, lamina_status *status);

/* Of any readable column. */
const char *lm_schema_name_at(const lm_schema *schema, size_t index);
lamina_type lm_schema_type_at(const lm_schema *schema, size_t index);

/* True if every value of such a row converts to its column's type. */
bool lm_schema_reads(const lm_schema *schema, const lm_layout *layout);

/* True if both have the same primary key and partitioning. Rows are stored with those as bytes, so only then
 * can the rows of one be looked up under the other, or be in its generation. */
bool lm_schemas_keyed_alike(const lm_schema *left, const lm_schema *right);

void lm_put_schema(lm_buffer *buffer, const lm_schema *schema);
bool lm_schema_parse(lm_bytes record, lm_schema **schema, lamina_status *status);

/* Appends "id = 7" or the like, for a message. */
void lm_describe_key(lm_buffer *text, const lm_schema *schema, lm_bytes key);

#endif
