/* Choosing the merges that the engine starts by itself, whatever the compaction policy. */
#include "table/rewrite.h"

#include <math.h>

enum { MAX_PARTS = 32, MERGED_PARTS = 4 };

static bool is_part_of_kind(lm_source source, bool open) {
    return source.part != NULL && source.part->descriptor.open == open;
}

/* Low for parts of like size, whose merge rewrites each row only a few times in all, and for small ones. */
static double cost_of(const lm_source parts[MERGED_PARTS]) {
    double total = 0;
    double largest = 0;
    for (size_t i = 0; i < MERGED_PARTS; i++) {
        double size = (double)lm_source_size(parts[i]);
        total += size;
        if (size > largest) largest = size;
    }
    return largest / total * sqrt(sqrt(total));
}

/* Neighbours only, which keeps appended rows in order. False if there are not too many parts. */
static bool choose_neighbours(const lm_view *view, bool open, lm_source chosen[MERGED_PARTS]) {
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++) count += is_part_of_kind(view->sources[i], open);
    if (count <= MAX_PARTS) return false;

    lm_source window[MERGED_PARTS];
    double least = INFINITY;
    size_t seen = 0;
    for (size_t i = 0; i < view->count; i++) {
        if (!is_part_of_kind(view->sources[i], open)) continue;
        window[seen++ % MERGED_PARTS] = view->sources[i];
        if (seen < MERGED_PARTS || cost_of(window) >= least) continue;
        least = cost_of(window);
        memcpy(chosen, window, sizeof window);
    }
    return true;
}

bool lm_overdue_sources(const lm_view *view, lm_view **overdue, lamina_status *status) {
    *overdue = NULL;
    for (size_t i = 0; i < view->count; i++) {
        const lm_tail *tail = view->sources[i].tail;
        if (tail != NULL && (i + 1 < view->count || lm_tail_full(tail))) {
            return lm_view_create(&view->sources[i], 1, overdue, status);
        }
    }
    lm_source chosen[MERGED_PARTS] = {0};
    bool crowded = choose_neighbours(view, true, chosen) || choose_neighbours(view, false, chosen);
    return !crowded || lm_view_create(chosen, MERGED_PARTS, overdue, status);
}
