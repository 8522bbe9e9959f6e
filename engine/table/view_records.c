/* A view as it is stored: a descriptor for each part, and a record for each entry of a tail. */
#include "table/view.h"

typedef struct {
    const lm_env *env;
    const lm_view *known;
    LM_LIST(lm_source) sources;
    LM_LIST(lm_entry *) entries; /* Of the tail being read. */
    uint64_t next_part_version;  /* A tail ends where a part comes between its entries, so that appended rows
                                    keep their order. */
    lm_layout *layout;
} view_loader;

static lm_part *hold_known(const lm_view *known, uint64_t id) {
    for (size_t i = 0; known != NULL && i < known->count; i++) {
        lm_part *part = known->sources[i].part;
        if (part == NULL || part->descriptor.chunks.id != id) continue;
        lm_part_follow(part);
        return lm_part_hold(part);
    }
    return NULL;
}

static lm_step load_part(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    view_loader *loader = context;
    uint64_t id = lm_key_number(key, 2);
    if (!LM_RESERVE(&loader->sources, 1, status)) return LM_FAILED;
    lm_source source = {.part = hold_known(loader->known, id)};
    return lm_continue_if(
        (source.part != NULL || lm_part_load(loader->env, id, value, &source.part, status)) &&
        LM_PUSH(&loader->sources, source, status));
}

static void release_entries(view_loader *loader) {
    while (loader->entries.count > 0) lm_entry_release(loader->entries.items[--loader->entries.count]);
}

static bool end_tail(view_loader *loader, lamina_status *status) {
    lm_source source = {0};
    if (loader->entries.count == 0) return true;
    if (!LM_RESERVE(&loader->sources, 1, status) ||
        !lm_tail_create(loader->entries.count, &source.tail, status)) {
        return false;
    }
    for (size_t i = 0; i < loader->entries.count; i++) lm_tail_append(source.tail, loader->entries.items[i]);
    release_entries(loader);
    return LM_PUSH(&loader->sources, source, status);
}

static uint64_t first_part_after(const view_loader *loader, uint64_t version) {
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < loader->sources.count; i++) {
        uint64_t first = lm_source_first(loader->sources.items[i]);
        if (first > version && first < nearest) nearest = first;
    }
    return nearest;
}

static lm_step load_entry(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    view_loader *loader = context;
    uint64_t version = lm_key_number(key, 2);
    if (loader->entries.count == LM_TAIL_ENTRIES || version >= loader->next_part_version) {
        if (!end_tail(loader, status)) return LM_FAILED;
        loader->next_part_version = first_part_after(loader, version);
    }
    lm_entry *entry = NULL;
    return lm_continue_if(LM_RESERVE(&loader->entries, 1, status) &&
                          lm_entry_parse(key, value, &loader->layout, &entry, status) &&
                          LM_PUSH(&loader->entries, entry, status));
}

bool lm_view_load(const lm_env *env, uint64_t table, uint64_t generation, const lm_view *known,
                  lm_view **view, lamina_status *status) {
    const lm_range parts = {.prefix = LM_KEY(LM_KEY_DESCRIPTOR, table, generation)};
    const lm_range entries = {.prefix = LM_KEY(LM_KEY_TAIL, table, generation)};
    view_loader loader = {.env = env, .known = known};
    bool ok = lm_store_visit(env->store, &parts, load_part, &loader, status) &&
              lm_store_visit(env->store, &entries, load_entry, &loader, status) &&
              end_tail(&loader, status) &&
              lm_view_create(loader.sources.items, loader.sources.count, view, status);
    for (size_t i = 0; i < loader.sources.count; i++) lm_source_release(loader.sources.items[i]);
    free(loader.sources.items);
    release_entries(&loader);
    free(loader.entries.items);
    lm_layout_release(loader.layout);
    return ok;
}

void lm_view_retire(const lm_view *view, uint64_t table, uint64_t generation, lm_store_batch *batch) {
    for (size_t i = 0; i < view->count; i++) {
        lm_source source = view->sources[i];
        if (source.part != NULL) lm_part_retire(source.part, table, generation, batch);
        for (uint32_t entry = 0; source.tail != NULL && entry < lm_tail_count(source.tail); entry++) {
            lm_store_batch_delete(batch, lm_entry_key(lm_tail_entry(source.tail, entry), table, generation));
        }
    }
}
