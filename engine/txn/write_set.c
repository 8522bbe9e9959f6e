#include "txn/write_set.h"

#include "table/events.h"
#include "table/overdue.h"
#include "table/rewrite.h"

void lm_write_set_clear(lm_write_set *writes) {
    lm_schema_release(writes->now.schema);
    lm_view_release(writes->now.view);
    lm_view_release(writes->last_seen);
    free(writes->erased.items);
    free(writes->erased_segments.items);
    lm_set_free(&writes->partitions);
    lm_annexes_free(&writes->shelf);
    free(writes->operations.items);
    free(writes->rivals.items);
    lm_arena_free(&writes->arena);
    *writes = (lm_write_set){.id = writes->id, .table = writes->table, .added_source = writes->added_source};
}

static void replace_view(lm_write_set *writes, lm_view *view) {
    lm_view_release(writes->now.view);
    writes->now.view = view;
}

void lm_write_set_empty(lm_write_set *writes) {
    replace_view(writes, lm_view_empty());
    writes->done.deleted += writes->now.rows;
    writes->now.rows = 0;
    writes->now.reach = LM_REPLACES_ROWS;
}

void lm_write_set_forget_rows(lm_write_set *writes) {
    const lm_table_state before = writes->now;
    lm_view_release(before.view);
    writes->now = (lm_table_state){.schema = before.schema,
                                   .view = lm_view_empty(),
                                   .rows = writes->base_rows,
                                   .statements = before.statements,
                                   .new_rows = before.new_rows,
                                   .highest_number = before.highest_number};
}

bool lm_write_set_tidy(lm_write_set *writes, const lm_env *env, lamina_status *status) {
    const lm_rewrite_plan plan = {.env = env, .schema = writes->now.schema};
    for (;;) {
        lm_view *overdue = NULL;
        lm_view *merged = NULL;
        lm_view *edited = NULL;
        if (!lm_overdue_sources(writes->now.view, 0, &overdue, status)) return false;
        if (overdue == NULL) return true;
        bool ok = lm_rewrite(&plan, overdue, &merged, status) &&
                  lm_view_edit(writes->now.view, overdue, merged->sources, merged->count, &edited, status);
        lm_view_release(overdue);
        lm_view_release(merged);
        if (!ok) return false;
        replace_view(writes, edited);
    }
}

/* The last entry for a row, as if it had been the only one. `*net` is NULL if the row came and went. */
static bool net_entry(const lm_tail *tail, uint32_t last, lm_entry **net, lamina_status *status) {
    const lm_entry *entry = lm_tail_entry(tail, last);
    uint32_t first = last;
    while (tail->slots[first].kills_here) {
        lm_tail_find_row(tail, lm_entry_target(lm_tail_entry(tail, first)).address, &first);
    }
    const lm_entry draft = {
        .sort_key = {entry->sort_key.partition, {LM_PROVISIONAL, entry->sort_key.address.row_id}},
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

static bool collapse(lm_write_set *writes, const lm_env *env, lamina_status *status) {
    const lm_view *view = writes->now.view;
    if (view->count == 0) return true;
    lm_source first = view->sources[0];
    bool one_version = true;
    for (size_t i = 0; i < view->count; i++)
        one_version = one_version && lm_source_last(view->sources[i]) == lm_source_first(first);
    if (one_version) return true;

    const lm_rewrite_plan plan = {.env = env,
                                  .schema = writes->now.schema,
                                  .as_one_statement = true,
                                  .has_updates = writes->now.kills > 0};
    lm_view *net = NULL;
    bool ok = view->count == 1 && first.tail != NULL ? collapse_tail(first.tail, &net, status)
                                                     : lm_rewrite(&plan, view, &net, status);
    if (ok) replace_view(writes, net);
    return ok;
}

/* A kill is an update if the same statement writes the same row id. */
static lm_step count_death(void *context, const lm_event *death, lamina_status *status) {
    lm_write_set *writes = context;
    const lm_sort_key successor = {death->row.sort_key.partition,
                                   {death->version, death->row.sort_key.address.row_id}};
    lm_lookup lookup;
    if (!lm_lookup_sort_key(writes->now.view, successor, &lookup, status)) return LM_FAILED;
    if (lookup.found) {
        writes->counts.updated++;
    } else {
        writes->counts.deleted++;
    }
    return LM_CONTINUE;
}

bool lm_write_set_row_operations(const lm_write_set *writes, lm_operations *operations,
                                 lamina_status *status) {
    const lm_table_state *now = &writes->now;
    const lamina_commit_info *counts = &writes->counts;
    if (writes->erased.count > 0) return lm_operations_add(operations, LAMINA_OP_ERASE, status);
    bool rows_changed = counts->inserted + counts->updated + counts->deleted > 0;
    bool overwrote = lm_table_state_did(now, LAMINA_OP_OVERWRITE) && rows_changed;
    const struct {
        lamina_operation_kind kind;
        bool happened;
    } candidates[] = {
        {LAMINA_OP_INSERT, counts->inserted > 0 || overwrote},
        {LAMINA_OP_UPDATE, counts->updated > 0},
        {LAMINA_OP_DELETE, counts->deleted > 0 && (lm_table_state_did(now, LAMINA_OP_DELETE) || !overwrote)},
        {LAMINA_OP_OVERWRITE, overwrote},
        {LAMINA_OP_RESTORE,
         lm_table_state_did(now, LAMINA_OP_RESTORE) &&
             (rows_changed || operations->count > 0 || !lm_schemas_keyed_alike(writes->base, now->schema))},
        {LAMINA_OP_REPLACE_TABLE, lm_table_state_did(now, LAMINA_OP_REPLACE_TABLE) && writes->base != NULL},
        {LAMINA_OP_REVERT, lm_table_state_did(now, LAMINA_OP_REVERT) && rows_changed},
    };
    for (size_t i = 0; !now->schema->dropped && i < LM_LENGTH(candidates); i++) {
        if (candidates[i].happened && !lm_operations_add(operations, candidates[i].kind, status))
            return false;
    }
    return true;
}

bool lm_write_set_settle(lm_write_set *writes, const lm_env *env, lamina_status *status) {
    const lm_event_range deaths = {.until = UINT64_MAX, .deaths = true};
    if (!collapse(writes, env, status) ||
        !lm_events_visit(writes->now.view, deaths, count_death, writes, status)) {
        return false;
    }
    if (writes->now.reach == LM_REPLACES_ROWS) writes->counts.deleted = writes->base_rows;
    writes->counts.inserted = writes->now.rows + writes->counts.deleted - writes->base_rows;
    writes->counts.erased = writes->erased.count;
    return lm_operations_between(writes->base, writes->now.schema, &writes->operations, status) &&
           lm_write_set_row_operations(writes, &writes->operations, status);
}

bool lm_write_set_add_rival(lm_write_set *writes, lamina_operation operation, uint64_t version,
                            lamina_status *status) {
    for (size_t i = 0; i < writes->rivals.count; i++) {
        const lamina_operation *known = &writes->rivals.items[i].operation;
        if (known->kind == operation.kind && known->column_id == operation.column_id) return true;
    }
    lm_rival rival = {operation, version};
    return lm_arena_keep_text(&writes->arena, &rival.operation.column, status) &&
           LM_PUSH(&writes->rivals, rival, status);
}

uint64_t lm_write_set_culprit(const lm_write_set *writes, uint32_t column_id, uint64_t otherwise) {
    for (size_t i = writes->rivals.count; i-- > 0;) {
        if (writes->rivals.items[i].operation.column_id == column_id) return writes->rivals.items[i].version;
    }
    return otherwise;
}
