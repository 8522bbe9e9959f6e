/* What one small commit did to one row: a new row version, a kill, or both. */
#ifndef LM_TABLE_ENTRY_H
#define LM_TABLE_ENTRY_H

#include "part/row.h"
#include "store/store.h"

/* One from lm_entry_copy() is immutable and owns all it points to. Any other only borrows. */
typedef struct {
    lm_references references;
    lm_sort_key sort_key;    /* With the version of its commit. */
    uint64_t killed_version; /* Of the row that it replaces or deletes, or 0. */
    lm_layout *layout;       /* NULL for a delete, which has no key or values either. */
    lm_bytes key;
    const lamina_value *values;
    size_t bytes; /* Of the copy. */
} lm_entry;

static inline lm_sort_key lm_entry_target(const lm_entry *entry) {
    return (lm_sort_key){entry->sort_key.partition, {entry->killed_version, entry->sort_key.address.row_id}};
}

size_t lm_entry_bytes(const lm_entry *entry);
bool lm_entry_copy(const lm_entry *entry, lm_entry **copy, lamina_status *status);
lm_entry *lm_entry_hold(lm_entry *entry);
void lm_entry_release(lm_entry *entry); /* Accepts NULL. */

/* For qsort() over pointers to entries: by address. */
int lm_entry_order(const void *left, const void *right);

lm_key lm_entry_key(const lm_entry *entry, uint64_t table, uint64_t generation);
void lm_put_entry(lm_buffer *buffer, const lm_entry *entry);

/* `*layout` is held by the caller, and is replaced unless the entry can share it. */
bool lm_entry_parse(lm_bytes key, lm_bytes record, lm_layout **layout, lm_entry **entry,
                    lamina_status *status);

#endif
