#include "table/row_ids.h"

static int compare_ids(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

void lm_row_ids_sort(lm_row_ids *ids) {
    if (ids->count < 2) return;
    qsort(ids->items, ids->count, sizeof *ids->items, compare_ids);
    size_t kept = 1;
    for (size_t i = 1; i < ids->count; i++) {
        if (ids->items[i] != ids->items[kept - 1]) ids->items[kept++] = ids->items[i];
    }
    ids->count = kept;
}

bool lm_row_ids_has(const lm_row_ids *ids, uint64_t row_id) {
    if (ids->count == 0 || row_id < ids->items[0] || row_id > ids->items[ids->count - 1]) return false;
    return bsearch(&row_id, ids->items, ids->count, sizeof *ids->items, compare_ids) != NULL;
}

/* Their count, and then how far each is above the one before. */
void lm_put_row_ids(lm_buffer *buffer, const lm_row_ids *ids) {
    lm_put_varint(buffer, ids->count);
    for (size_t i = 0; i < ids->count; i++)
        lm_put_varint(buffer, ids->items[i] - (i == 0 ? 0 : ids->items[i - 1]));
}

bool lm_take_row_ids(lm_parser *parser, lm_row_ids *ids, lamina_status *status) {
    uint64_t row_id = 0;
    for (size_t left = lm_take_count(parser); left > 0 && !parser->failed; left--) {
        uint64_t step = lm_take_varint(parser);
        if (step == 0 || step >= LM_PROVISIONAL - row_id) lm_reject(parser);
        row_id += step;
        if (!LM_PUSH(ids, row_id, status)) return false;
    }
    return true;
}

typedef struct {
    const lm_row_ids *ids;
    lm_event_visitor visitor;
    void *context;
} sieve;

static lm_step pass_if_listed(void *context, const lm_event *event, lamina_status *status) {
    const sieve *self = context;
    if (!lm_row_ids_has(self->ids, event->row.sort_key.address.row_id)) return LM_CONTINUE;
    return self->visitor(self->context, event, status);
}

bool lm_row_ids_visit(const lm_view *view, const lm_row_ids *ids, lm_event_visitor visitor, void *context,
                      lamina_status *status) {
    sieve self = {ids, visitor, context};
    const lm_event_range all = {0, UINT64_MAX, true, true};
    return ids->count == 0 || lm_events_visit(view, all, pass_if_listed, &self, status);
}
