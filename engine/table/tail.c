#include "table/tail.h"

bool lm_tail_create(size_t room, lm_tail **tail, lamina_status *status) {
    lm_assert(room <= LM_TAIL_ENTRIES);
    uint32_t capacity = 4;
    while (capacity < room) capacity *= 2;
    *tail = lm_allocate(1, sizeof **tail + capacity * sizeof(lm_tail_slot), status);
    if (*tail == NULL) return false;
    atomic_init(&(*tail)->references, 1);
    (*tail)->capacity = capacity;
    lm_mutex_init(&(*tail)->order_lock);
    return true;
}

lm_tail *lm_tail_hold(lm_tail *tail) {
    lm_reference(&tail->references);
    return tail;
}

void lm_tail_ranking_release(lm_tail_ranking *ranking) {
    if (ranking != NULL && lm_unreference(&ranking->references)) free(ranking);
}

void lm_tail_release(lm_tail *tail) {
    if (tail == NULL || !lm_unreference(&tail->references)) return;
    for (uint32_t i = lm_tail_count(tail); i-- > 0;) lm_entry_release(tail->slots[i].entry);
    while (tail->orders != NULL) {
        lm_tail_order *order = tail->orders;
        tail->orders = order->next;
        lm_tail_ranking_release(order->ranking);
        lm_arena_free(&order->arena);
        free(order);
    }
    lm_tail_ranking_release(tail->kill_order);
    lm_mutex_destroy(&tail->order_lock);
    free(tail);
}

static uint32_t key_bucket(const lm_tail *tail, lm_bytes key) {
    return lm_hash_bytes(key) & (tail->capacity - 1);
}

static uint32_t row_bucket(const lm_tail *tail, uint64_t row_id) {
    return lm_hash_integer(row_id) & (tail->capacity - 1);
}

void lm_tail_append(lm_tail *tail, lm_entry *entry) {
    lm_assert(lm_tail_count(tail) < tail->capacity);
    uint16_t link = (uint16_t)(lm_tail_count(tail) + 1);
    lm_tail_slot *slot = &tail->slots[link - 1];
    uint32_t target = 0;
    slot->kills_here =
        entry->killed_version != 0 && lm_tail_find_row(tail, lm_entry_target(entry).address, &target);

    /* A slot is filled in, and counted, before any link leads to it. */
    lm_link *by_row = &tail->slots[row_bucket(tail, entry->sort_key.address.row_id)].newest_by_row;
    lm_link *by_key = &tail->slots[key_bucket(tail, entry->key)].newest_by_key;
    slot->entry = lm_entry_hold(entry);
    slot->row_tag = (uint32_t)entry->sort_key.address.row_id;
    atomic_store(&slot->older_by_row, atomic_load(by_row));
    atomic_store(&slot->older_by_key, atomic_load(by_key));
    atomic_store(&tail->count, link);
    atomic_store(by_row, link);
    if (entry->key.size > 0) atomic_store(by_key, link);
    if (slot->kills_here) atomic_store(&tail->slots[target].killer, link);
    if (entry->killed_version != 0) atomic_fetch_add(&tail->kills, 1);
    atomic_fetch_add(&tail->bytes, entry->bytes);
}

void lm_tail_append_all(lm_tail *tail, const lm_tail *other) {
    for (uint32_t i = 0; i < lm_tail_count(other); i++) lm_tail_append(tail, other->slots[i].entry);
}

uint32_t lm_tail_seek(const lm_tail *tail, lm_address address) {
    uint32_t low = 0;
    for (uint32_t high = lm_tail_count(tail); low < high;) {
        uint32_t middle = (low + high) / 2;
        if (lm_address_compare(lm_tail_entry(tail, middle)->sort_key.address, address) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool lm_tail_find_key(const lm_tail *tail, lm_bytes key, uint64_t version, uint32_t *index) {
    uint16_t link = atomic_load(&tail->slots[key_bucket(tail, key)].newest_by_key);
    for (; link != 0; link = atomic_load(&tail->slots[*index].older_by_key)) {
        *index = link - 1U;
        const lm_entry *entry = lm_tail_entry(tail, *index);
        if (entry->sort_key.address.version <= version && lm_bytes_equal(entry->key, key)) return true;
    }
    return false;
}

bool lm_tail_find_row(const lm_tail *tail, lm_address address, uint32_t *index) {
    *index = lm_tail_seek(tail, address);
    if (*index >= lm_tail_count(tail)) return false;
    const lm_entry *entry = lm_tail_entry(tail, *index);
    return entry->layout != NULL && lm_address_compare(entry->sort_key.address, address) == 0;
}

static int compare_targets(const void *left, const void *right, void *tail) {
    return lm_sort_key_compare(lm_entry_target(lm_tail_entry(tail, *(const uint16_t *)left)),
                               lm_entry_target(lm_tail_entry(tail, *(const uint16_t *)right)));
}

/* Readers may hold the old ranking, so the new entries are merged with it into another. */
static bool extend_kill_order(lm_tail *tail, uint32_t count, lamina_status *status) {
    uint16_t added[LM_TAIL_ENTRIES];
    uint32_t added_count = 0;
    for (uint32_t i = tail->kill_order_covers; i < count; i++) {
        if (lm_tail_entry(tail, i)->killed_version != 0 && !tail->slots[i].kills_here)
            added[added_count++] = (uint16_t)i;
    }
    qsort_r(added, added_count, sizeof *added, compare_targets, tail);
    lm_tail_ranking *old = tail->kill_order;
    uint32_t old_count = old == NULL ? 0 : old->count;
    lm_tail_ranking *both = lm_allocate(1, sizeof *both + (old_count + added_count) * sizeof *added, status);
    if (both == NULL) return false;
    atomic_init(&both->references, 1);
    for (uint32_t from_old = 0, from_added = 0; both->count < old_count + added_count; both->count++) {
        bool takes_old =
            from_added == added_count ||
            (from_old < old_count && compare_targets(&old->entries[from_old], &added[from_added], tail) <= 0);
        both->entries[both->count] = takes_old ? old->entries[from_old++] : added[from_added++];
    }
    lm_tail_ranking_release(old);
    tail->kill_order = both;
    tail->kill_order_covers = count;
    return true;
}

bool lm_tail_rank_kills(lm_tail *tail, lm_tail_ranking **ranking, lamina_status *status) {
    lm_lock(&tail->order_lock);
    uint32_t count = lm_tail_count(tail);
    bool ok = (tail->kill_order != NULL && tail->kill_order_covers == count) ||
              extend_kill_order(tail, count, status);
    *ranking = ok ? tail->kill_order : NULL;
    if (ok) lm_reference(&(*ranking)->references);
    lm_unlock(&tail->order_lock);
    return ok;
}

uint64_t lm_tail_end_of(const lm_tail *tail, lm_address address) {
    uint16_t link = atomic_load(&tail->slots[row_bucket(tail, address.row_id)].newest_by_row);
    for (; link != 0; link = atomic_load(&tail->slots[link - 1].older_by_row)) {
        if (tail->slots[link - 1].row_tag != (uint32_t)address.row_id) continue;
        const lm_entry *entry = lm_tail_entry(tail, link - 1U);
        if (entry->sort_key.address.version <= address.version) break;
        if (lm_address_compare(lm_entry_target(entry).address, address) == 0)
            return entry->sort_key.address.version;
    }
    return 0;
}

uint64_t lm_tail_end_at(const lm_tail *tail, uint32_t index) {
    uint16_t link = atomic_load(&tail->slots[index].killer);
    return link == 0 ? 0 : lm_tail_entry(tail, link - 1U)->sort_key.address.version;
}
