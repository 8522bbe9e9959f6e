/* Finding one row, or its end, in a view. */
#ifndef LM_TABLE_LOOKUP_H
#define LM_TABLE_LOOKUP_H

#include "part/addresses.h"
#include "table/view.h"

/* The versions that a reader sees: commits up to one, and its own statements up to one. */
typedef struct {
    uint64_t commit;
    uint64_t statement;
} lm_horizon;

#define LM_EVERY_VERSION ((lm_horizon){UINT64_MAX, UINT64_MAX})

/* The newest version that it sees of the same sort as `version`. */
static inline uint64_t lm_horizon_limit(lm_horizon horizon, uint64_t version) {
    return lm_is_provisional(version) ? horizon.statement : horizon.commit;
}

static inline bool lm_sees(lm_horizon horizon, uint64_t version) {
    return version <= lm_horizon_limit(horizon, version);
}

/* The result of a look-up: the row's address, and its position in this view. */
typedef struct {
    bool found;
    uint32_t source;      /* An index into the view. */
    lm_position position; /* A tail is one block. */
    lm_sort_key sort_key; /* Its partition is borrowed from the source. */
} lm_lookup;

/* The visible row that has the key. */
bool lm_lookup_key(const lm_view *view, lm_horizon horizon, lm_bytes key, lm_lookup *lookup,
                   lamina_status *status);

/* Looks up many keys in one view. It keeps what it has last read of each part, so it is quickest with keys in
 * order. Starts zeroed, but for `view`, which it borrows. */
typedef struct {
    const lm_view *view;
    lm_index_reader *readers; /* For each source. */
} lm_prober;

bool lm_probe_key(lm_prober *prober, lm_horizon horizon, lm_bytes key, lm_lookup *lookup,
                  lamina_status *status);
void lm_prober_free(lm_prober *prober);

/* The newest row that was written with the key in (after, until], dead or not. */
bool lm_lookup_birth(const lm_view *view, uint64_t after, uint64_t until, lm_bytes key, lm_lookup *lookup,
                     lamina_status *status);

/* The row with a sort key, dead or not. */
bool lm_lookup_sort_key(const lm_view *view, lm_sort_key sort_key, lm_lookup *lookup, lamina_status *status);

/* The same without the partition. If `lookup` holds an earlier result, the search starts at its block. */
bool lm_lookup_address(const lm_view *view, lm_address address, lm_lookup *lookup, lamina_status *status);

/* Both give the row's end if the horizon sees it, or else 0. For the second the view need not have the row.
 */
bool lm_lookup_end(const lm_view *view, lm_horizon horizon, const lm_lookup *lookup, uint64_t *end,
                   lamina_status *status);
bool lm_sort_key_end(const lm_view *view, lm_horizon horizon, lm_sort_key sort_key, uint64_t *end,
                     lamina_status *status);

#endif
