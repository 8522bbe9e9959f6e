#include "part/part.h"

#include "part/directory.h"

#include <inttypes.h>

static atomic_uint_fast64_t last_serial;

static bool copy_descriptor(lm_part *part, const lm_descriptor *descriptor, lamina_status *status) {
    lm_layout **layouts = NULL;
    if (!LM_ARENA_NEW(&part->arena, layouts, descriptor->layout_count, status)) return false;
    for (size_t i = 0; i < descriptor->layout_count; i++) layouts[i] = lm_layout_hold(descriptor->layouts[i]);
    part->descriptor = *descriptor;
    part->descriptor.layouts = layouts;
    return true;
}

bool lm_part_open(const lm_env *env, const lm_descriptor *descriptor, lm_part **part, lamina_status *status) {
    if (!LM_NEW(*part, 1, status)) return false;
    atomic_init(&(*part)->references, 1);
    (*part)->env = env;
    lm_mutex_init(&(*part)->annex_lock);
    lm_mutex_init(&(*part)->annex_records_lock);
    (*part)->serial = atomic_fetch_add(&last_serial, 1) + 1;

    lm_buffer directory = {0};
    bool ok = copy_descriptor(*part, descriptor, status) &&
              lm_chunks_read(env, &descriptor->chunks, descriptor->chunks.count - 1, &directory, status) &&
              lm_part_parse_directory(*part, lm_buffer_bytes(&directory), status);
    lm_buffer_free(&directory);
    if (ok) return true;
    lm_part_release(*part);
    *part = NULL;
    return lm_fail_in(status, "part %" PRIu64, descriptor->chunks.id);
}

bool lm_part_open_pending(const lm_env *env, const lm_descriptor *descriptor, lm_part **part,
                          lamina_status *status) {
    lamina_status ignored;
    if (!lm_part_open(env, descriptor, part, status)) {
        lm_chunks_delete(env, &descriptor->chunks, &ignored);
        return false;
    }
    atomic_store(&(*part)->pending, true);
    return true;
}

/* chunks, open (1 byte), numbering (version, first row id), count of layouts, the layouts. */
void lm_part_enlist(const lm_part *part, uint64_t table, uint64_t generation, lm_store_batch *batch) {
    const lm_descriptor *descriptor = &part->descriptor;
    lm_buffer value = {0};
    if (part->has_pages) lm_buffer_need_format(&value, 2);
    lm_put_chunks(&value, &descriptor->chunks);
    lm_put_byte(&value, descriptor->open);
    lm_put_varint(&value, descriptor->numbering.version);
    lm_put_varint(&value, descriptor->numbering.first_row_id);
    lm_put_varint(&value, descriptor->layout_count);
    for (size_t i = 0; i < descriptor->layout_count; i++) lm_put_layout(&value, descriptor->layouts[i]);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_DESCRIPTOR, table, generation, descriptor->chunks.id), &value);
    lm_store_batch_delete(batch, LM_KEY(LM_KEY_PENDING, descriptor->chunks.id));
    lm_buffer_free(&value);
}

bool lm_part_load(const lm_env *env, uint64_t id, lm_bytes descriptor, lm_part **part,
                  lamina_status *status) {
    lm_parser parser = {.rest = descriptor};
    lm_descriptor parsed = {.chunks = lm_take_chunks(&parser, id)};
    parsed.open = lm_take_byte(&parser) != 0;
    parsed.numbering.version = lm_take_varint(&parser);
    parsed.numbering.first_row_id = lm_take_varint(&parser);
    parsed.layout_count = lm_take_count(&parser);
    *part = NULL;
    if (!LM_NEW(parsed.layouts, parsed.layout_count, status)) return false;

    bool ok = true;
    for (size_t i = 0; ok && i < parsed.layout_count; i++)
        ok = lm_take_layout(&parser, &parsed.layouts[i], status);
    ok = ok && lm_parser_done(&parser, "the descriptor of a part", status) &&
         lm_part_open(env, &parsed, part, status);
    for (size_t i = 0; i < parsed.layout_count; i++) lm_layout_release(parsed.layouts[i]);
    free(parsed.layouts);
    if (ok) lm_part_follow(*part);
    return ok;
}

void lm_part_follow(lm_part *part) {
    lm_replica *older = part->replica;
    part->replica = lm_replica_hold(part->env->follower);
    lm_replica_release(older);
}

void lm_part_retire(const lm_part *part, uint64_t table, uint64_t generation, lm_store_batch *batch) {
    lm_store_batch_delete(batch, LM_KEY(LM_KEY_DESCRIPTOR, table, generation, part->descriptor.chunks.id));
    lm_chunks_mark_pending(&part->descriptor.chunks, batch);
}

lm_part *lm_part_hold(lm_part *part) {
    lm_reference(&part->references);
    return part;
}

/* An annex has no annexes of its own, so this goes one level deep. */
void lm_annexes_free(lm_annexes *annexes) { // NOLINT(misc-no-recursion)
    for (size_t i = 0; i < annexes->count; i++) {
        lm_buffer_free(&annexes->items[i].signature);
        lm_part_release(annexes->items[i].runs);
    }
    free(annexes->items);
    *annexes = (lm_annexes){0};
}

void lm_part_release(lm_part *part) { // NOLINT(misc-no-recursion)
    if (part == NULL || !lm_unreference(&part->references)) return;
    lm_annexes_free(&part->annexes);
    lm_mutex_destroy(&part->annex_lock);
    lm_mutex_destroy(&part->annex_records_lock);
    lamina_status ignored; /* The chunks stay pending, and go at the next open. */
    if (atomic_load(&part->pending)) lm_chunks_delete(part->env, &part->descriptor.chunks, &ignored);
    if (atomic_load(&part->has_forgotten_column)) lm_store_demand_shrinking(part->env->store);
    lm_replica_release(part->replica);
    lm_cache_forget(part->env->cache, &part->cached);
    for (size_t i = 0; i < part->descriptor.layout_count; i++) lm_layout_release(part->descriptor.layouts[i]);
    lm_arena_free(&part->arena);
    free(part);
}
