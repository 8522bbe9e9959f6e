/* The record of an annex is its chunks, and then its signature (sized). */
#include "part/annex.h"

#include "base/fault.h"

static const lm_annex *search(const lm_annexes *annexes, const lm_part *part, lm_bytes signature) {
    for (size_t i = 0; annexes != NULL && i < annexes->count; i++) {
        const lm_annex *annex = &annexes->items[i];
        if (annex->part_id == part->descriptor.chunks.id &&
            lm_bytes_equal(lm_buffer_bytes(&annex->signature), signature))
            return annex;
    }
    return NULL;
}

bool lm_annexes_add(lm_annexes *shelf, const lm_part *part, lm_bytes signature, lm_part *runs,
                    lamina_status *status) {
    lm_annex annex = {.part_id = part->descriptor.chunks.id, .runs = runs};
    lm_put(&annex.signature, signature.data, signature.size);
    if (!lm_buffer_ok(&annex.signature, status) || !LM_PUSH(shelf, annex, status)) {
        lm_buffer_free(&annex.signature);
        return false;
    }
    lm_part_hold(runs);
    return true;
}

static lm_part *hold_recorded(lm_part *part, lm_bytes signature) {
    lm_lock(&part->annex_lock);
    const lm_annex *annex = search(&part->annexes, part, signature);
    lm_part *runs = annex == NULL ? NULL : lm_part_hold(annex->runs);
    lm_unlock(&part->annex_lock);
    return runs;
}

static bool attach(lm_part *part, lm_bytes signature, lm_part *runs, lamina_status *status) {
    lm_lock(&part->annex_lock);
    bool ok = lm_annexes_add(&part->annexes, part, signature, runs, status);
    lm_unlock(&part->annex_lock);
    return ok;
}

typedef struct {
    lm_part *part;
    lm_replica *replica; /* Held, in a follower: the one that the records come from. */
} loader;

static lm_step load_annex(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    const loader *self = context;
    lm_part *part = self->part;
    lm_parser parser = {.rest = value};
    const lm_descriptor descriptor = {.chunks = lm_take_chunks(&parser, lm_key_number(key, 1))};
    lm_bytes signature = lm_take_sized(&parser);
    if (!lm_parser_done(&parser, "the record of an index", status)) return LM_FAILED;
    lm_part *runs = hold_recorded(part, signature);
    if (runs != NULL) {
        lm_part_release(runs);
        return LM_CONTINUE;
    }
    /* A newer replica may no longer have the chunks. The reader then does without the annex, this once. */
    lm_replica *replica = lm_replica_hold(part->env->follower);
    bool is_current = replica == self->replica;
    bool ok = !is_current || lm_part_open(part->env, &descriptor, &runs, status);
    if (runs == NULL) {
        lm_replica_release(replica);
        return ok ? LM_STOP : LM_FAILED;
    }
    runs->replica = replica;
    ok = attach(part, signature, runs, status);
    lm_part_release(runs);
    return lm_continue_if(ok);
}

/* Another process may have recorded more since the last time. */
static bool load_annexes(lm_part *part, lamina_status *status) {
    lm_assert_held(&part->annex_records_lock);
    const lm_range records = {.prefix = LM_KEY(LM_KEY_ANNEX, part->descriptor.chunks.id)};
    loader self = {part, lm_replica_hold(part->env->follower)};
    bool ok = lm_store_visit(part->env->store, &records, load_annex, &self, status);
    lm_replica_release(self.replica);
    return ok;
}

bool lm_annex_find(lm_part *part, lm_bytes signature, const lm_annexes *shelf, lm_part **runs,
                   lamina_status *status) {
    *runs = hold_recorded(part, signature);
    if (*runs != NULL) return true;
    const lm_annex *shelved = search(shelf, part, signature);
    if (shelved != NULL) {
        *runs = lm_part_hold(shelved->runs);
        return true;
    }
    lm_lock(&part->annex_records_lock);
    bool ok = load_annexes(part, status);
    lm_unlock(&part->annex_records_lock);
    if (ok) *runs = hold_recorded(part, signature);
    return ok;
}

static lm_key key_of(const lm_part *part, const lm_part *runs) {
    return LM_KEY(LM_KEY_ANNEX, part->descriptor.chunks.id, runs->descriptor.chunks.id);
}

static bool write_record(lm_part *part, lm_bytes signature, lm_part *runs, lamina_status *status) {
    lm_buffer value = {0};
    lm_store_batch batch = {0};
    lm_buffer_need_format(&value, 2);
    lm_put_chunks(&value, &runs->descriptor.chunks);
    lm_put_sized(&value, signature);
    lm_store_batch_put(&batch, key_of(part, runs), &value);
    lm_store_batch_delete(&batch, LM_KEY(LM_KEY_PENDING, runs->descriptor.chunks.id));
    bool ok = lm_store_write(part->env->store, &batch, status);
    lm_store_batch_free(&batch);
    lm_buffer_free(&value);
    if (ok) atomic_store(&runs->pending, false);
    return ok && lm_fault_point("annex.recorded") && attach(part, signature, runs, status);
}

bool lm_annex_record(lm_part *part, lm_bytes signature, lm_part *runs, lamina_status *status) {
    if (runs->descriptor.chunks.stash != NULL) return true;
    lm_lock(&part->annex_records_lock);
    bool ok = load_annexes(part, status);
    lm_part *recorded = hold_recorded(part, signature);
    /* An annex that a sweep has just taken out is pending again, and may be recorded again. */
    ok = ok &&
         (recorded != NULL || !atomic_load(&runs->pending) || write_record(part, signature, runs, status));
    lm_unlock(&part->annex_records_lock);
    lm_part_release(recorded);
    return ok;
}

static bool is_wanted(lm_bytes wanted, const lm_annex *annex) {
    for (lm_parser signatures = {.rest = wanted}; signatures.rest.size > 0;) {
        if (lm_bytes_equal(lm_take_sized(&signatures), lm_buffer_bytes(&annex->signature))) return true;
    }
    return false;
}

/* The chunks may only go once the loss of their record is durable. */
static bool retire(lm_part *part, size_t at, lm_annexes *retired, lamina_status *status) {
    const lm_annex annex = part->annexes.items[at];
    lm_store_batch batch = {0};
    lm_store_batch_delete(&batch, key_of(part, annex.runs));
    lm_chunks_mark_pending(&annex.runs->descriptor.chunks, &batch);
    bool ok = LM_RESERVE(retired, 1, status) && lm_store_write(part->env->store, &batch, status);
    lm_store_batch_free(&batch);
    if (!ok) return false;
    lm_lock(&part->annex_lock);
    part->annexes.items[at] = part->annexes.items[--part->annexes.count];
    lm_unlock(&part->annex_lock);
    retired->items[retired->count++] = annex;
    if (!lm_store_sync(part->env->store, status)) return false;
    atomic_store(&annex.runs->pending, true);
    return true;
}

bool lm_annexes_sweep(lm_part *part, lm_bytes wanted, lamina_status *status) {
    lm_annexes retired = {0};
    lm_lock(&part->annex_records_lock);
    bool ok = load_annexes(part, status);
    for (size_t i = part->annexes.count; ok && i-- > 0;)
        ok = is_wanted(wanted, &part->annexes.items[i]) || retire(part, i, &retired, status);
    lm_unlock(&part->annex_records_lock);
    lm_annexes_free(&retired);
    return ok;
}
