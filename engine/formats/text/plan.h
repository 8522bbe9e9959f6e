/* Which column of the table each field of a file goes to, and what the table must become to take them. */
#ifndef LM_FORMATS_TEXT_PLAN_H
#define LM_FORMATS_TEXT_PLAN_H

#include "formats/text/field.h"
#include "formats/text/sheet.h"

/* Starts zeroed, but for the first five members, which are borrowed. */
typedef struct {
    lamina_txn *txn;
    const char *table_name;
    const lamina_load_options *options;
    lm_sheet *sheet;
    const lm_zone *zone;
    lamina_table_id table_id;
    lamina_table *table;                 /* As it was before the load; NULL if it is new. */
    const lamina_definition *definition; /* Of `table`. */
    const char **column_names;           /* What the table's columns are called after the renames. */
    lm_field *fields;                    /* One for each of the sheet's. */
    lm_arena arena;
} lm_plan;

/* Comes first, and needs no sheet. Adds the names that a header may use for the table's columns. */
bool lm_plan_find_table(lm_plan *plan, lm_set *names, lamina_status *status);

/* Matches the fields with the table's columns, and refuses all that the header shows to be wrong. */
bool lm_plan_open(lm_plan *plan, lamina_status *status);
void lm_plan_close(lm_plan *plan);

/* Once the fields' types are known: creates or alters the table, opens the write, and gives each field
 * its place in the write's rows. */
bool lm_plan_apply(lm_plan *plan, lamina_write **write, lamina_status *status);

/* True if the load takes the place of rows that the table has. */
bool lm_plan_replaces_rows(const lm_plan *plan);

/* Both are NULL if nothing has the name. */
lm_field *lm_plan_field(const lm_plan *plan, const char *name);
const lamina_type *lm_plan_stated_type(const lm_plan *plan, const char *name);

/* Names match whatever their ASCII case, and the spaces around them. */
static inline bool lm_same_name(const char *left, const char *right) {
    return lm_equal_ignoring_case(lm_trim(lm_bytes_of(left)), lm_trim(lm_bytes_of(right)));
}

static inline bool lm_name_listed(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (lm_same_name(name, names[i])) return true;
    }
    return false;
}

#endif
