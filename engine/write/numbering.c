#include "write/numbering.h"

#include "table/events.h"
#include "table/slice.h"

typedef struct {
    const lm_view *view;
    lm_slice slice;
    size_t column;
    int64_t highest;
} search;

static bool is_integer(lamina_type type) {
    return type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT;
}

static lm_step note_birth(void *context, const lm_event *birth, lamina_status *status) {
    search *self = context;
    lamina_value value;
    if (!lm_slice_seek(&self->slice, self->view, &birth->row, status)) return LM_FAILED;
    if (!lm_slice_value(&self->slice, self->column, birth->row.position.row, &value, status))
        return LM_FAILED;
    if (is_integer(value.type) && value.integer > self->highest) self->highest = value.integer;
    return lm_continue_if(true);
}

static bool search_view(search *self, const lm_view *view, lamina_status *status) {
    self->view = view;
    bool ok =
        lm_events_visit(view, (lm_event_range){0, UINT64_MAX, .births = true}, note_birth, self, status);
    lm_slice_leave(&self->slice);
    return ok;
}

static bool hold_highest(const lamina_txn *txn, lm_write_set *writes, const lm_schema *schema,
                         const lm_column *column, lamina_status *status) {
    lm_catalog *catalog = lm_txn_catalog(txn);
    search self = {.slice = {.env = &catalog->env, .schema = schema},
                   .column = (size_t)(column - schema->columns)};
    bool ok = search_view(&self, writes->now.view, status);
    for (uint64_t end = writes->table == NULL ? 0 : txn->pin.version + 1; ok && end > 0;) {
        lm_generation generation = {0};
        ok = lm_table_generation(catalog, writes->table, end - 1, &generation, status) &&
             search_view(&self, generation.view, status);
        lm_view_release(generation.view);
        end = generation.start;
    }
    lm_slice_free(&self.slice);
    if (ok) lm_table_state_hold_number(&writes->now, self.highest);
    return ok;
}

bool lm_resume_numbering(const lamina_txn *txn, lm_write_set *writes, const lm_schema *next,
                         lamina_status *status) {
    if (next->automatic == NULL) return true;
    const lm_schema *present = writes->now.schema;
    const lm_column *same = lm_schema_column(present, next->automatic->declared.id);
    if (same != NULL && same->declared.automatic) return true;

    /* A replacement that also changes the type makes a new column, which its user takes for the old one. */
    for (size_t i = 0; same == NULL && i < present->width; i++) {
        const lm_column *namesake = &present->columns[i];
        if (lm_name_equal(namesake->declared.name, next->automatic->declared.name) &&
            !hold_highest(txn, writes, present, namesake, status))
            return false;
    }
    return hold_highest(txn, writes, next, next->automatic, status);
}
