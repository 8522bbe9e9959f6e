/* Describing a table's parts, for users and for compaction policies. */
#include "read/handles.h"
#include "table/visibility.h"

static bool count_dead_rows(const lm_visibility *visibility, uint32_t index, lm_slice *slice, uint64_t *dead,
                            lamina_status *status) {
    lm_source source = visibility->view->sources[index];
    *dead = source.part->rows.rows;
    for (uint32_t block = 0; !lm_source_closed(source) && block < source.part->rows.count; block++) {
        lm_mask alive;
        if (!lm_slice_move(slice, source, block, status) ||
            !lm_visible_rows(visibility, index, slice, &alive, status)) {
            return false;
        }
        *dead -= lm_mask_count(&alive);
    }
    return true;
}

static bool describe_parts(const lm_snapshot *snapshot, lamina_part_entry *parts, size_t *count,
                           lamina_status *status) {
    const lm_view *view = snapshot->view;
    lm_slice slice = {.env = snapshot->env, .schema = snapshot->schema};
    lm_visibility visibility;
    bool ok = lm_visibility_prepare(&visibility, view, (lm_horizon){.commit = LM_PROVISIONAL - 1}, status);
    for (uint32_t i = 0; ok && i < view->count; i++) {
        const lm_part *part = view->sources[i].part;
        if (part == NULL || part->first_version > snapshot->horizon.commit) continue;
        lamina_part_entry *entry = &parts[(*count)++];
        *entry = (lamina_part_entry){.id = part->descriptor.chunks.id,
                                     .open = part->descriptor.open,
                                     .rows = part->rows.rows,
                                     .kills = part->kills.rows,
                                     .blocks = part->rows.count,
                                     .bytes = part->descriptor.chunks.bytes,
                                     .first_version = part->first_version,
                                     .last_version = part->last_version};
        ok = count_dead_rows(&visibility, i, &slice, &entry->dead_rows, status);
    }
    lm_slice_free(&slice);
    lm_visibility_free(&visibility);
    return ok;
}

lamina_code lamina_list_parts(lamina_table *table, lamina_part_entry **parts, size_t *count,
                              lamina_status *status) {
    *parts = NULL;
    *count = 0;
    bool ok = lm_txn_usable(table->txn, status) && LM_NEW(*parts, table->snapshot.view->count, status) &&
              describe_parts(&table->snapshot, *parts, count, status);
    if (!ok) {
        free(*parts);
        *parts = NULL;
        *count = 0;
    }
    return lm_result(ok, status);
}
