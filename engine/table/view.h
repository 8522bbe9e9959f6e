/* The parts and tails that hold a generation of a table, or a transaction's own writes. A view is an
 * immutable list, so whoever holds one keeps its sources alive and needs no lock to read them. */
#ifndef LM_TABLE_VIEW_H
#define LM_TABLE_VIEW_H

#include "part/part.h"
#include "table/tail.h"

/* At most one of the two is set. */
typedef struct {
    lm_part *part;
    lm_tail *tail;
} lm_source;

/* The bounds of the versions at which the source writes or ends a row. */
static inline uint64_t lm_source_first(lm_source source) {
    if (source.part != NULL) return source.part->first_version;
    return lm_tail_entry(source.tail, 0)->sort_key.address.version;
}

static inline uint64_t lm_source_last(lm_source source) {
    if (source.part != NULL) return source.part->last_version;
    return lm_tail_entry(source.tail, lm_tail_count(source.tail) - 1)->sort_key.address.version;
}

static inline bool lm_source_closed(lm_source source) {
    return source.part != NULL && !source.part->descriptor.open;
}

static inline uint64_t lm_source_kills(lm_source source) {
    return source.part != NULL ? source.part->kills.rows : atomic_load(&source.tail->kills);
}

/* Its rows and kills; for a tail, its entries. */
static inline uint64_t lm_source_size(lm_source source) {
    return source.part != NULL ? source.part->rows.rows + source.part->kills.rows
                               : lm_tail_count(source.tail);
}

void lm_source_release(lm_source source);

/* Sources are in the order of their first versions, which for appends is the order of their rows. */
typedef struct {
    lm_references references;
    size_t count;
    lm_source sources[];
} lm_view;

/* Holds the sources, skips those that are neither part nor tail, and puts them in order. */
bool lm_view_create(const lm_source *sources, size_t count, lm_view **view, lamina_status *status);

lm_view *lm_view_empty(void); /* Held, like any other. */
lm_view *lm_view_hold(lm_view *view);
void lm_view_release(lm_view *view); /* Accepts NULL. It may write to the store, so hold no lock. */

/* True if nobody else holds the view or any of its sources. */
bool lm_view_idle(lm_view *view);

bool lm_view_has_kills(const lm_view *view);

/* `view` without the sources of `removed`, which may be NULL, and with the `added` ones. */
bool lm_view_edit(const lm_view *view, const lm_view *removed, const lm_source *added, size_t added_count,
                  lm_view **edited, lamina_status *status);

/* A view of the same rows whose last source is a tail with room for `count` more entries. That tail may
 * be empty, so nobody may read the view until they have been appended. */
bool lm_view_make_room(lm_view *view, size_t count, lm_view **roomy, lamina_status *status);

static inline lm_tail *lm_view_last_tail(const lm_view *view) {
    return view->count == 0 ? NULL : view->sources[view->count - 1].tail;
}

/* Reads a generation's descriptors and tail records. It shares the parts of `known`, which may be NULL. */
bool lm_view_load(const lm_env *env, uint64_t table, uint64_t generation, const lm_view *known,
                  lm_view **view, lamina_status *status);

/* Adds to a batch what takes the view's sources out of the generation. */
void lm_view_retire(const lm_view *view, uint64_t table, uint64_t generation, lm_store_batch *batch);

/* Says whether the view's parts are deleted with their last references. */
void lm_view_set_pending(const lm_view *view, bool pending);

#endif
