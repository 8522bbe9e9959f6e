#include "table/overdue.h"

#include <math.h>

/* Beside a long merge, the sources that came since it began may have MAX_LATER_PARTS parts of their own. */
enum { MAX_PARTS = 32, MAX_LATER_PARTS = 16, MERGED_PARTS = 4 };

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

static size_t count_parts(const lm_view *view, size_t first, bool open) {
    size_t count = 0;
    for (size_t i = first; i < view->count; i++) count += is_part_of_kind(view->sources[i], open);
    return count;
}

/* Neighbours only, which keeps appended rows in order. False if there are not too many parts. */
static bool choose_neighbours(const lm_view *view, size_t first, bool open, lm_source chosen[MERGED_PARTS]) {
    if (count_parts(view, first, open) <= (first == 0 ? MAX_PARTS : MAX_LATER_PARTS)) return false;

    lm_source window[MERGED_PARTS];
    double least = INFINITY;
    size_t seen = 0;
    for (size_t i = first; i < view->count; i++) {
        if (!is_part_of_kind(view->sources[i], open)) continue;
        window[seen++ % MERGED_PARTS] = view->sources[i];
        if (seen < MERGED_PARTS || cost_of(window) >= least) continue;
        least = cost_of(window);
        memcpy(chosen, window, sizeof window);
    }
    return true;
}

static bool is_ended_tail(const lm_view *view, size_t index) {
    const lm_tail *tail = index < view->count ? view->sources[index].tail : NULL;
    return tail != NULL && (index + 1 < view->count || lm_tail_full(tail));
}

static size_t count_ended_tails(const lm_view *view) {
    size_t count = 0;
    for (size_t i = 0; i < view->count; i++) count += is_ended_tail(view, i);
    return count;
}

bool lm_view_is_overdue(const lm_view *view) {
    if (count_ended_tails(view) > 0) return true;
    return view->count > MAX_PARTS &&
           (count_parts(view, 0, true) > MAX_PARTS || count_parts(view, 0, false) > MAX_PARTS);
}

bool lm_overdue_sources(const lm_view *view, uint64_t after, lm_view **overdue, lamina_status *status) {
    *overdue = NULL;
    size_t first = 0;
    while (first < view->count && lm_source_first(view->sources[first]) <= after) first++;
    for (size_t i = first; i < view->count; i++) {
        size_t tails = 0;
        while (tails < MERGED_PARTS && is_ended_tail(view, i + tails)) tails++;
        if (tails > 0) return lm_view_create(&view->sources[i], tails, overdue, status);
    }
    lm_source chosen[MERGED_PARTS] = {0};
    bool crowded =
        choose_neighbours(view, first, true, chosen) || choose_neighbours(view, first, false, chosen);
    return !crowded || lm_view_create(chosen, MERGED_PARTS, overdue, status);
}

static size_t excess(size_t count, size_t limit) {
    return count > limit ? count - limit : 0;
}

/* A tail weighs more than a part, since it is held in memory. */
size_t lm_view_backlog(const lm_view *view) {
    enum { USUAL_PARTS = MAX_PARTS + MAX_LATER_PARTS, USUAL_TAILS = 3, TAIL_WEIGHT = 8 };
    return excess(count_parts(view, 0, true), USUAL_PARTS) +
           excess(count_parts(view, 0, false), USUAL_PARTS) +
           excess(count_ended_tails(view), USUAL_TAILS) * TAIL_WEIGHT;
}
