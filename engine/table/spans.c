#include "table/spans.h"

const lm_span *lm_spans_seek(const lm_spans *spans, uint64_t version) {
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (spans->items[middle].until <= version) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < spans->count ? &spans->items[low] : NULL;
}

const lm_span *lm_spans_find(const lm_spans *spans, uint64_t version) {
    const lm_span *span = lm_spans_seek(spans, version);
    return span != NULL && span->first <= version ? span : NULL;
}

bool lm_spans_extend(lm_spans *spans, lm_span span, lamina_status *status) {
    lm_span *last = spans->count == 0 ? NULL : &spans->items[spans->count - 1];
    if (last == NULL || last->until < span.first) return LM_PUSH(spans, span, status);
    if (span.until > last->until) last->until = span.until;
    return true;
}

bool lm_spans_unite(const lm_spans *left, const lm_spans *right, lm_spans *all, lamina_status *status) {
    size_t from_left = 0;
    size_t from_right = 0;
    while (from_left < left->count || from_right < right->count) {
        bool left_is_next =
            from_right == right->count ||
            (from_left < left->count && left->items[from_left].first < right->items[from_right].first);
        lm_span next = left_is_next ? left->items[from_left++] : right->items[from_right++];
        if (!lm_spans_extend(all, next, status)) return false;
    }
    return true;
}

bool lm_retention_needs(const lm_retention *retention, uint64_t version, uint64_t end) {
    const lm_span *span = lm_spans_find(&retention->expired, version);
    return span == NULL || end > span->until || end > retention->oldest_writer;
}
