#include "query/run.h"

#include "read/handles.h"
#include "store/process.h"

enum { DEEPEST_TREE = 6000, SMALLEST_MAP = 32 };

lamina_code lm_query_result(lamina_query *query, bool ok, lamina_status *status) {
    if (!ok && status != lm_query_status(query)) *status = *lm_query_status(query);
    return lm_result(ok, status);
}

bool lm_query_usable(lamina_query *query) {
    lamina_status *status = lm_query_status(query);
    if (!query->running) return lm_fail(status, LAMINA_CLOSED, "the query is not running");
    for (size_t i = 0; i < query->options.table_count; i++) {
        const lamina_table *table = query->options.tables[i];
        if (table != NULL && !lm_txn_usable(table->txn, status)) return false;
    }
    return query->forks == lm_process_forks() ||
           lm_fail(status, LAMINA_CLOSED, "the query is its parent process's");
}

unsigned lm_query_threads(const lamina_query *query) {
    for (size_t i = 0; i < query->options.table_count; i++) {
        if (query->options.tables[i] != NULL) return query->options.tables[i]->snapshot.env->threads;
    }
    return 1;
}

static struct lm_compiled *find_slot(const lm_compiled_map *map, const void *source) {
    for (size_t probe = lm_hash_integer((uintptr_t)source);; probe++) {
        struct lm_compiled *slot = &map->slots[probe & (map->capacity - 1)];
        if (slot->source == NULL || slot->source == source) return slot;
    }
}

void *lm_compiled_find(const lamina_query *query, const void *source) {
    return query->compiled.count == 0 ? NULL : find_slot(&query->compiled, source)->result;
}

bool lm_compiled_add(lamina_query *query, const void *source, void *result) {
    lm_compiled_map *map = &query->compiled;
    if (2 * map->count >= map->capacity) {
        lm_compiled_map larger = {.capacity = map->count == 0 ? SMALLEST_MAP : 2 * map->capacity, map->count};
        if (!LM_NEW(larger.slots, larger.capacity, lm_query_status(query))) return false;
        for (size_t i = 0; i < map->capacity; i++) {
            if (map->slots[i].source != NULL) *find_slot(&larger, map->slots[i].source) = map->slots[i];
        }
        free(map->slots);
        *map = larger;
    }
    *find_slot(map, source) = (struct lm_compiled){source, result};
    map->count++;
    return true;
}

bool lm_query_descend(lamina_query *query) {
    if (query->depth == DEEPEST_TREE) {
        return lm_fail(lm_query_status(query), LAMINA_LIMIT, "the query is nested more than %d deep",
                       DEEPEST_TREE);
    }
    query->depth++;
    return true;
}

void lm_forget(lm_kept *kept) {
    if (!kept->lasting) lm_scalar_disown(&kept->value);
    *kept = (lm_kept){0};
}

bool lm_keep(lamina_query *query, lm_kept *kept, const lamina_value *value, bool lasting) {
    lm_forget(kept);
    if (!lasting || value->size == 0) return lm_scalar_own(&kept->value, value, lm_query_status(query));
    lm_bytes bytes = lm_value_bytes(value);
    if (!lm_arena_keep(&query->lasting_bytes, &bytes, lm_query_status(query))) return false;
    *kept = (lm_kept){*value, true};
    kept->value.bytes = bytes.data;
    return true;
}

bool lm_set_parameter(lamina_query *query, size_t index, const lamina_value *value) {
    lamina_status *status = lm_query_status(query);
    if (index >= query->parameter_count)
        return lm_fail(status, LAMINA_INVALID, "there is no parameter %zu", index);
    if (lm_scalar_identical(&query->parameters[index].value, value)) return true;
    query->changed |= lm_parameter_bit(query, index);
    query->changed_at[lm_lowest_bit(lm_parameter_bit(query, index))] = ++query->clock;
    return lm_keep(query, &query->parameters[index], value, false);
}

/* Half of the budget is left for what growing, merging and sorting hold twice for a moment. A holder that has
 * little of it does not spill, as that would free nothing. */
bool lm_within_budget(lamina_query *query, size_t *held, size_t bytes) {
    if (bytes == 0 && *held == 0) return true;
    size_t change = bytes - *held;
    size_t total = atomic_fetch_add_explicit(&query->held, change, memory_order_relaxed) + change;
    *held = bytes;
    return total <= query->budget / 2 || bytes <= query->budget / 32;
}
