#include "table/indexing.h"

#include "base/parallel.h"
#include "part/ordered.h"

/* False for a value that its column cannot read, whose row has no key. */
static inline bool extend_key(lm_buffer *key, const lm_column *column, lamina_value value) {
    lm_put_index_value(key, column, &value);
    return lm_is_null(&value) || lm_type_equal(value.type, column->declared.type);
}

bool lm_slice_index_key(lm_slice *slice, const lm_index *index, uint32_t row, lm_buffer *key,
                        lamina_status *status) {
    lm_buffer_clear(key);
    for (size_t i = 0; i < index->width; i++) {
        lamina_value value;
        if (!lm_slice_value(slice, index->columns[i], row, &value, status)) return false;
        if (!extend_key(key, &slice->schema->columns[index->columns[i]], value)) {
            lm_buffer_clear(key);
            return true;
        }
    }
    lm_pad_key(key);
    return lm_buffer_ok(key, status);
}

/* ---- Tails ------------------------------------------------------------------------------------------- */

static bool find_order(lm_tail *tail, const lm_index *index, lm_tail_order **found, lamina_status *status) {
    for (*found = tail->orders; *found != NULL; *found = (*found)->next) {
        if (lm_bytes_equal((*found)->signature, index->signature)) return true;
    }
    lm_tail_order *order = NULL;
    if (!LM_NEW(order, 1, status)) return false;
    *order = (lm_tail_order){.next = tail->orders, .signature = index->signature};
    if (!lm_arena_keep(&order->arena, &order->signature, status) ||
        !LM_ARENA_NEW(&order->arena, order->keys, tail->capacity, status)) {
        lm_arena_free(&order->arena);
        free(order);
        return false;
    }
    *found = tail->orders = order;
    return true;
}

/* Leaves the order with a ranking that no reader holds. */
static bool own_ranking(lm_tail_order *order, uint32_t capacity, lamina_status *status) {
    lm_tail_ranking *shared = order->ranking;
    if (shared != NULL && atomic_load(&shared->references) == 1) return true;
    lm_tail_ranking *own = lm_allocate(1, sizeof *own + capacity * sizeof *own->entries, status);
    if (own == NULL) return false;
    atomic_init(&own->references, 1);
    if (shared != NULL) {
        own->count = shared->count;
        memcpy(own->entries, shared->entries, own->count * sizeof *own->entries);
    }
    lm_tail_ranking_release(shared);
    order->ranking = own;
    return true;
}

static void rank_entry(lm_tail_order *order, uint32_t entry) {
    lm_tail_ranking *ranking = order->ranking;
    uint32_t low = 0;
    for (uint32_t high = ranking->count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (lm_bytes_compare(order->keys[ranking->entries[middle]], order->keys[entry]) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    memmove(&ranking->entries[low + 1], &ranking->entries[low],
            (ranking->count++ - low) * sizeof *ranking->entries);
    ranking->entries[low] = (uint16_t)entry;
}

static bool take_entry(lm_slice *slice, const lm_index *index, lm_tail_order *order, lm_buffer *scratch,
                       lamina_status *status) {
    const lm_entry *entry = lm_tail_entry(slice->source.tail, order->covered);
    lm_bytes key = entry->key;
    if (entry->layout != NULL && !lm_index_is_primary(index)) {
        if (!lm_slice_index_key(slice, index, order->covered, scratch, status)) return false;
        key = lm_buffer_bytes(scratch);
        if (!lm_arena_keep(&order->arena, &key, status)) return false;
    }
    order->keys[order->covered] = key;
    if (key.size > 0) rank_entry(order, order->covered);
    order->covered++;
    return true;
}

static bool catch_up(lm_slice *slice, lm_tail *tail, const lm_index *index, lm_tail_order *order,
                     lamina_status *status) {
    if (order->ranking != NULL && order->covered == lm_tail_count(tail)) return true;
    lm_buffer scratch = {0};
    bool ok = own_ranking(order, tail->capacity, status) &&
              lm_slice_move(slice, (lm_source){.tail = tail}, 0, status);
    while (ok && order->covered < slice->count) ok = take_entry(slice, index, order, &scratch, status);
    lm_buffer_free(&scratch);
    return ok;
}

bool lm_tail_rank(lm_slice *slice, lm_tail *tail, const lm_index *index, lm_tail_ranking **ranking,
                  const lm_bytes **keys, lamina_status *status) {
    lm_tail_order *order = NULL;
    lm_lock(&tail->order_lock);
    bool ok = find_order(tail, index, &order, status) && catch_up(slice, tail, index, order, status);
    if (ok) {
        lm_reference(&order->ranking->references);
        *ranking = order->ranking;
        *keys = order->keys;
    }
    lm_unlock(&tail->order_lock);
    return ok;
}

/* ---- Parts ------------------------------------------------------------------------------------------- */

static bool has_rows(lm_source source) {
    return source.part != NULL && source.part->rows.count > 0;
}

static bool sign(const lm_part *part, const lm_schema *schema, const lm_index *index, lm_buffer *signature,
                 lamina_status *status) {
    lm_buffer_clear(signature);
    lm_put_index_signature(signature, index, schema->columns, part->descriptor.layouts,
                           part->descriptor.layout_count);
    return lm_buffer_ok(signature, status);
}

bool lm_part_annex(lm_part *part, const lm_schema *schema, const lm_index *index, const lm_annexes *shelf,
                   lm_buffer *signature, lm_part **runs, lamina_status *status) {
    *runs = NULL;
    return sign(part, schema, index, signature, status) &&
           lm_annex_find(part, lm_buffer_bytes(signature), shelf, runs, status);
}

/* An annex to build. */
typedef struct {
    lm_part *part;
    const lm_schema *schema;
    const lm_index *index;
    lm_part *runs;
} task;

typedef LM_LIST(task) tasks;

typedef struct {
    const lm_column *column;
    const lm_vector *vector;
} key_column;

enum { KEYS_AT_ONCE = 8 };

/* As lm_slice_index_key(). */
static inline void put_key(const key_column *columns, size_t width, uint32_t row, lm_buffer *key) {
    bool has_key = true;
    lm_buffer_clear(key);
    for (size_t i = 0; i < width; i++)
        has_key &= extend_key(key, columns[i].column, lm_vector_value(columns[i].vector, row));
    lm_pad_key(key);
    if (!has_key) lm_buffer_clear(key);
}

/* A key that is copied right after it was put together stalls the processor, so they go in small batches. */
static bool collect_block(const key_column *columns, size_t width, uint32_t block, lm_buffer *keys,
                          lm_index_entries *entries, lamina_status *status) {
    const uint32_t rows = columns[0].vector->count;
    for (uint32_t first = 0; first < rows; first += KEYS_AT_ONCE) {
        const uint32_t count = rows - first < KEYS_AT_ONCE ? rows - first : KEYS_AT_ONCE;
        for (uint32_t i = 0; i < count; i++) put_key(columns, width, first + i, &keys[i]);
        for (uint32_t i = 0; i < count; i++) {
            if (!lm_buffer_ok(&keys[i], status)) return false;
            const lm_position at = {block, first + i};
            if (keys[i].size > 0 && !lm_index_add(entries, lm_buffer_bytes(&keys[i]), at, status))
                return false;
        }
    }
    return true;
}

static bool collect_keys(const task *self, lm_index_entries *entries, lamina_status *status) {
    lm_slice slice = {.env = self->part->env, .schema = self->schema};
    lm_buffer keys[KEYS_AT_ONCE] = {0};
    const lm_index *index = self->index;
    key_column *columns = NULL;
    bool ok = LM_NEW(columns, index->width, status);
    for (uint32_t block = 0; ok && block < self->part->rows.count; block++) {
        ok = lm_slice_move(&slice, (lm_source){.part = self->part}, block, status);
        for (size_t i = 0; ok && i < index->width; i++) {
            columns[i].column = &self->schema->columns[index->columns[i]];
            ok = lm_slice_load(&slice, index->columns[i], &columns[i].vector, status);
        }
        ok = ok && collect_block(columns, index->width, block, keys, entries, status);
        if (ok && block == 0) ok = lm_sorter_expect(&entries->sorter, self->part->rows.rows, status);
    }
    free(columns);
    for (size_t i = 0; i < KEYS_AT_ONCE; i++) lm_buffer_free(&keys[i]);
    lm_slice_free(&slice);
    return ok;
}

static bool write_annex(lm_index_entries *entries, const lm_env *env, lm_part **runs, lamina_status *status) {
    static const lm_listing NO_BLOCKS;
    lm_chunk_sink sink = {.env = env};
    lm_listing listing = {0};
    lm_buffer directory = {0};
    bool ok = lm_index_write(entries, &sink, &listing, NULL, status);
    lm_put_listing(&directory, &NO_BLOCKS);
    lm_put_listing(&directory, &NO_BLOCKS);
    lm_put_listing(&directory, &listing);
    ok = ok && lm_sink_add(&sink, &directory, status);
    const lm_descriptor descriptor = {.chunks = sink.chunks};
    ok = ok && lm_sink_store(&sink, status) && lm_part_open_pending(env, &descriptor, runs, status);
    if (ok) (*runs)->has_distinct_keys = entries->are_distinct;
    lm_buffer_free(&directory);
    lm_buffer_free(&listing.entries);
    lm_sink_free(&sink);
    return ok;
}

static bool build_annex(void *all, size_t number, lamina_status *status) {
    task *self = &((task *)all)[number];
    const lm_env *env = self->part->env;
    lm_index_entries entries = {.sorter.directory = env->staging, .sorts = true};
    /* Such keys have the whole primary key, and whoever knows that needs no other index. */
    entries.only_ranges = !self->index->declared.unique && self->schema->definition.key_count > 0;
    bool ok = collect_keys(self, &entries, status) && write_annex(&entries, env, &self->runs, status);
    lm_index_entries_free(&entries);
    return ok;
}

static bool list_missing(const lm_view *view, const lm_schema *schema, const lm_index *index,
                         const lm_annexes *shelf, tasks *missing, lamina_status *status) {
    lm_buffer signature = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < view->count; i++) {
        if (!has_rows(view->sources[i])) continue;
        const task next = {.part = view->sources[i].part, .schema = schema, .index = index};
        lm_part *runs = NULL;
        ok = lm_part_annex(next.part, schema, index, shelf, &signature, &runs, status) &&
             (runs != NULL || LM_PUSH(missing, next, status));
        lm_part_release(runs);
    }
    lm_buffer_free(&signature);
    return ok;
}

bool lm_annexes_build(const lm_view *view, const lm_schema *schema, const lm_index *only, lm_annexes *shelf,
                      lamina_status *status) {
    /* Each thread has a sorter, so their number bounds the memory. */
    enum { MAX_THREADS = 4 };
    tasks missing = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < schema->definition.index_count; i++) {
        const lm_index *index = &schema->indexes[i];
        if (only == NULL || index == only) ok = list_missing(view, schema, index, shelf, &missing, status);
    }
    if (ok && missing.count > 0) {
        unsigned threads = missing.items[0].part->env->threads;
        ok = lm_run_tasks(build_annex, missing.items, missing.count,
                          threads < MAX_THREADS ? threads : MAX_THREADS, status);
    }
    lm_buffer signature = {0};
    for (size_t i = 0; i < missing.count; i++) {
        const task *done = &missing.items[i];
        ok = ok && sign(done->part, schema, done->index, &signature, status) &&
             lm_annexes_add(shelf, done->part, lm_buffer_bytes(&signature), done->runs, status);
        lm_part_release(done->runs);
    }
    lm_buffer_free(&signature);
    free(missing.items);
    return ok;
}

static bool record_annexes(lm_part *part, const lm_schema *schema, const lm_annexes *shelf,
                           lamina_status *status) {
    lm_buffer signature = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < schema->definition.index_count; i++) {
        lm_part *runs = NULL;
        ok = lm_part_annex(part, schema, &schema->indexes[i], shelf, &signature, &runs, status);
        if (runs != NULL && atomic_load(&runs->pending))
            ok = lm_annex_record(part, lm_buffer_bytes(&signature), runs, status);
        lm_part_release(runs);
    }
    lm_buffer_free(&signature);
    return ok;
}

bool lm_annexes_store(const lm_view *view, const lm_schema *schema, lm_annexes *shelf,
                      lamina_status *status) {
    lm_annexes own = {0};
    if (shelf == NULL) shelf = &own;
    bool ok = lm_annexes_build(view, schema, NULL, shelf, status);
    for (size_t i = 0; ok && i < view->count; i++)
        ok = !has_rows(view->sources[i]) || record_annexes(view->sources[i].part, schema, shelf, status);
    lm_annexes_free(&own);
    return ok;
}

bool lm_annexes_keep_only(const lm_view *view, const lm_schema *schema, lamina_status *status) {
    lm_buffer signature = {0};
    lm_buffer wanted = {0};
    bool ok = true;
    for (size_t source = 0; ok && source < view->count; source++) {
        if (!has_rows(view->sources[source])) continue;
        lm_part *part = view->sources[source].part;
        lm_buffer_clear(&wanted);
        for (size_t i = 0; ok && i < schema->definition.index_count; i++) {
            ok = sign(part, schema, &schema->indexes[i], &signature, status);
            lm_put_sized(&wanted, lm_buffer_bytes(&signature));
        }
        ok = ok && lm_buffer_ok(&wanted, status) && lm_annexes_sweep(part, lm_buffer_bytes(&wanted), status);
    }
    lm_buffer_free(&signature);
    lm_buffer_free(&wanted);
    return ok;
}
