#include "txn/change.h"

#include "table/events.h"
#include "table/rewrite.h"

void lm_change_clear(lm_change *change) {
    lm_schema_release(change->now.schema);
    lm_view_release(change->now.view);
    lm_set_free(&change->partitions);
    free(change->operations.items);
    free(change->rivals.items);
    lm_arena_free(&change->arena);
    *change = (lm_change){.id = change->id, .table = change->table};
}

static void replace_view(lm_change *change, lm_view *view) {
    lm_view_release(change->now.view);
    change->now.view = view;
}

void lm_change_empty(lm_change *change) {
    replace_view(change, lm_view_empty());
    change->now.rows = 0;
    change->now.replaces = true;
    change->now.exclusive = true;
}

void lm_change_forget_rows(lm_change *change) {
    const lm_table_state before = change->now;
    lm_view_release(before.view);
    change->now = (lm_table_state){.schema = before.schema,
                                   .view = lm_view_empty(),
                                   .rows = change->base_rows,
                                   .statements = before.statements,
                                   .new_rows = before.new_rows};
}

bool lm_change_tidy(lm_change *change, const lm_home *home, lamina_status *status) {
    const lm_rewrite_plan plan = {.home = home, .schema = change->now.schema};
    for (;;) {
        lm_view *overdue = NULL;
        lm_view *merged = NULL;
        lm_view *edited = NULL;
        if (!lm_overdue_sources(change->now.view, &overdue, status)) return false;
        if (overdue == NULL) return true;
        bool ok = lm_rewrite(&plan, overdue, &merged, status) &&
                  lm_view_edit(change->now.view, overdue, merged->sources, merged->count, &edited, status);
        lm_view_release(overdue);
        lm_view_release(merged);
        if (!ok) return false;
        replace_view(change, edited);
    }
}

/* The last entry for a row, as if it had been the only one. `*net` is NULL if the row came and went. */
static bool net_entry(const lm_tail *tail, uint32_t last, lm_entry **net, lamina_status *status) {
    const lm_entry *entry = lm_tail_entry(tail, last);
    uint32_t first = last;
    while (tail->slots[first].kills_here) {
        lm_tail_find_row(tail, lm_entry_target(lm_tail_entry(tail, first)).address, &first);
    }
    const lm_entry draft = {.place = {entry->place.partition, {LM_PROVISIONAL, entry->place.address.row_id}},
                            .killed_version = lm_tail_entry(tail, first)->killed_version,
                            .layout = entry->layout,
                            .key = entry->key,
                            .values = entry->values};
    *net = NULL;
    return (draft.layout == NULL && draft.killed_version == 0) || lm_entry_copy(&draft, net, status);
}

static bool collapse_tail(const lm_tail *tail, lm_view **view, lamina_status *status) {
    LM_LIST(lm_entry *) entries = {0};
    lm_source net = {0};
    bool ok = LM_RESERVE(&entries, lm_tail_count(tail), status);
    for (uint32_t i = 0; ok && i < lm_tail_count(tail); i++) {
        if (lm_tail_end_at(tail, i) != 0) continue;
        ok = net_entry(tail, i, &entries.items[entries.count], status);
        if (ok && entries.items[entries.count] != NULL) entries.count++;
    }
    ok = ok && (entries.count == 0 || lm_tail_create(entries.count, &net.tail, status));
    if (ok) qsort(entries.items, entries.count, sizeof(lm_entry *), lm_entry_order);
    for (size_t i = 0; i < entries.count; i++) {
        if (ok) lm_tail_append(net.tail, entries.items[i]);
        lm_entry_release(entries.items[i]);
    }
    ok = ok && lm_view_create(&net, 1, view, status);
    lm_source_release(net);
    free(entries.items);
    return ok;
}

static bool collapse(lm_change *change, const lm_home *home, lamina_status *status) {
    const lm_view *view = change->now.view;
    if (view->count == 0) return true;
    lm_source first = view->sources[0];
    bool one_version = true;
    for (size_t i = 0; i < view->count; i++)
        one_version = one_version && lm_source_last(view->sources[i]) == lm_source_first(first);
    if (one_version) return true;

    const lm_rewrite_plan plan = {.home = home,
                                  .schema = change->now.schema,
                                  .as_one_statement = true,
                                  .has_updates = change->now.killed};
    lm_view *net = NULL;
    bool ok = view->count == 1 && first.tail != NULL ? collapse_tail(first.tail, &net, status)
                                                     : lm_rewrite(&plan, view, &net, status);
    if (ok) replace_view(change, net);
    return ok;
}

/* A kill is an update if the same statement writes the same row id. */
static lm_step count_death(void *context, const lm_event *death, lamina_status *status) {
    lm_change *change = context;
    const lm_place successor = {death->row.place.partition,
                                {death->version, death->row.place.address.row_id}};
    lm_location location;
    if (!lm_locate_place(change->now.view, successor, &location, status)) return LM_FAILED;
    if (location.found) {
        change->counts.updated++;
    } else {
        change->counts.deleted++;
    }
    return LM_CONTINUE;
}

bool lm_change_row_operations(const lm_change *change, lm_operations *operations, lamina_status *status) {
    const lm_table_state *now = &change->now;
    const lamina_commit_info *counts = &change->counts;
    bool rows_changed = counts->inserted + counts->updated + counts->deleted > 0;
    bool overwrote = now->overwrote && rows_changed;
    const struct {
        lamina_operation_kind kind;
        bool happened;
    } candidates[] = {
        {LAMINA_OP_INSERT, counts->inserted > 0 || overwrote},
        {LAMINA_OP_UPDATE, counts->updated > 0},
        {LAMINA_OP_DELETE, counts->deleted > 0 && (now->deleted || !overwrote)},
        {LAMINA_OP_OVERWRITE, overwrote},
        {LAMINA_OP_RESTORE, now->restored && (rows_changed || operations->count > 0)},
        {LAMINA_OP_REVERT, now->reverted && rows_changed},
    };
    for (size_t i = 0; !now->schema->dropped && i < LM_LENGTH(candidates); i++) {
        if (candidates[i].happened && !lm_operations_add(operations, candidates[i].kind, status))
            return false;
    }
    return true;
}

bool lm_change_settle(lm_change *change, const lm_home *home, lamina_status *status) {
    const lm_event_range deaths = {.until = UINT64_MAX, .deaths = true};
    if (!collapse(change, home, status) ||
        !lm_events_visit(change->now.view, deaths, count_death, change, status)) {
        return false;
    }
    if (change->now.replaces) change->counts.deleted = change->base_rows;
    change->counts.inserted = change->now.rows + change->counts.deleted - change->base_rows;
    return lm_operations_between(change->base, change->now.schema, &change->operations, status) &&
           lm_change_row_operations(change, &change->operations, status);
}

bool lm_change_add_rival(lm_change *change, lamina_operation operation, uint64_t version,
                         lamina_status *status) {
    for (size_t i = 0; i < change->rivals.count; i++) {
        const lamina_operation *known = &change->rivals.items[i].operation;
        if (known->kind == operation.kind && known->column_id == operation.column_id) return true;
    }
    lm_rival rival = {operation, version};
    return lm_arena_keep_text(&change->arena, &rival.operation.column, status) &&
           LM_PUSH(&change->rivals, rival, status);
}

uint64_t lm_change_culprit(const lm_change *change, uint32_t column_id, uint64_t otherwise) {
    for (size_t i = change->rivals.count; i-- > 0;) {
        if (change->rivals.items[i].operation.column_id == column_id) return change->rivals.items[i].version;
    }
    return otherwise;
}
