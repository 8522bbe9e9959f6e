/* Which versions are held, and which have been dropped. */
#include "catalog/catalog.h"

#include <inttypes.h>

enum { LISTED_RUNS = 8 };

void lm_pin_add(lm_catalog *catalog, lm_pin *pin) {
    lm_assert_held(&catalog->lock);
    pin->previous = NULL;
    pin->next = catalog->pins;
    if (pin->next != NULL) pin->next->previous = pin;
    catalog->pins = pin;
}

void lm_pin_remove(lm_catalog *catalog, lm_pin *pin) {
    lm_assert_held(&catalog->lock);
    *(pin->previous != NULL ? &pin->previous->next : &catalog->pins) = pin->next;
    if (pin->next != NULL) pin->next->previous = pin->previous;
    lm_catalog_evict_when_due(catalog);
}

static int compare_numbers(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

void lm_sort_numbers(uint64_t *numbers, size_t count) {
    if (count > 1) qsort(numbers, count, sizeof *numbers, compare_numbers);
}

/* Lists the runs of retained versions around the expired span with that index. Run i comes before span i. */
static void list_retained(const lm_catalog *catalog, const lm_table *table, size_t near, lm_buffer *text) {
    const lm_spans *expired = &table->expired;
    size_t from = near < LISTED_RUNS / 2 ? 0 : near - LISTED_RUNS / 2 + 1;
    if (from > 0) lm_put_format(text, "...");
    for (size_t i = from; i <= expired->count; i++) {
        uint64_t first = i == 0 ? lm_table_created(table) : expired->items[i - 1].until;
        uint64_t until = i == expired->count ? catalog->visible.version + 1 : expired->items[i].first;
        if (first == until) continue;
        if (i == from + LISTED_RUNS) {
            lm_put_format(text, ", ...");
            break;
        }
        lm_put_format(text, "%s%" PRIu64, text->size == 0 ? "" : ", ", first);
        if (until > first + 1) lm_put_format(text, " to %" PRIu64, until - 1);
    }
}

/* Needs the lock. */
static bool retains(const lm_catalog *catalog, const lm_table *table, uint64_t first, uint64_t last,
                    lamina_status *status) {
    const lm_span *span = lm_spans_seek(&table->expired, first);
    if (span == NULL || span->first > last) return true;
    if (span->first > first) first = span->first;
    lm_buffer retained = {0};
    list_retained(catalog, table, (size_t)(span - table->expired.items), &retained);
    lm_status_set(status, LAMINA_EXPIRED,
                  "version %" PRIu64 " of table '%s' has been dropped; these remain: %.*s", first,
                  lm_table_find_schema(table, first)->definition.name, (int)retained.size,
                  retained.size == 0 ? "" : retained.data);
    lm_buffer_free(&retained);
    return false;
}

bool lm_table_retains(lm_catalog *catalog, const lm_table *table, uint64_t first, uint64_t last,
                      lamina_status *status) {
    lm_catalog_lock(catalog);
    bool ok = retains(catalog, table, first, last, status);
    lm_catalog_unlock(catalog);
    return ok;
}

bool lm_catalog_retains_any(lm_catalog *catalog, uint64_t version, bool *any, lamina_status *status) {
    lm_assert_held(&catalog->lock);
    const lm_table *first_expired = NULL;
    for (size_t i = 0; i < catalog->tables.count; i++) {
        size_t place = (catalog->last_readable + i) % catalog->tables.count;
        const lm_table *table = catalog->tables.items[place];
        const lm_schema *schema = lm_table_find_schema(table, version);
        if (schema == NULL || schema->dropped) continue;
        if (lm_spans_find(&table->expired, version) == NULL) {
            catalog->last_readable = place;
            return *any = true;
        }
        if (first_expired == NULL || table->id < first_expired->id) first_expired = table;
    }
    *any = first_expired != NULL;
    return first_expired == NULL || retains(catalog, first_expired, version, version, status);
}

typedef struct {
    lm_retention retention;
    lm_version_count counted;
} version_counter;

static lm_step count_version(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    version_counter *self = context;
    uint64_t version = lm_key_number(key, 1);
    if (version > self->counted.up_to) return LM_STOP;
    self->counted.count += lm_spans_find(&self->retention.expired, version) == NULL;
    return LM_CONTINUE;
}

static bool count_versions(lm_catalog *catalog, lm_table *table, uint64_t version, uint64_t *count,
                           lamina_status *status) {
    static const lm_spans none;
    version_counter self = {0};
    lm_catalog_lock(catalog);
    uint64_t expiries = table->expiries;
    lm_version_count known = table->counted.up_to <= version ? table->counted : (lm_version_count){0};
    bool is_whole = known.up_to == version || known.up_to >= table->recent[0].version;
    bool ok = is_whole || lm_spans_unite(&table->expired, &none, &self.retention.expired, status);
    lm_catalog_unlock(catalog);

    self.counted = (lm_version_count){version, known.count};
    const lm_range records = {.prefix = LM_KEY(LM_KEY_HISTORY, table->id),
                              .from = LM_KEY(LM_KEY_HISTORY, table->id, known.up_to + 1)};
    ok = ok && (is_whole || lm_store_visit(catalog->env.store, &records, count_version, &self, status));
    free(self.retention.expired.items);
    *count = self.counted.count;

    lm_catalog_lock(catalog);
    if (ok && expiries == table->expiries && version > table->counted.up_to) table->counted = self.counted;
    lm_catalog_unlock(catalog);
    return ok;
}

bool lm_table_count_versions(lm_catalog *catalog, lm_table *table, uint64_t version, uint64_t *count,
                             lamina_status *status) {
    pthread_rwlock_rdlock(&catalog->following);
    bool ok = count_versions(catalog, table, version, count, status);
    pthread_rwlock_unlock(&catalog->following);
    return ok;
}

bool lm_table_retention(lm_catalog *catalog, const lm_table *table, lm_retention *retention,
                        lamina_status *status) {
    static const lm_spans none;
    lm_catalog_lock(catalog);
    *retention = (lm_retention){.oldest_writer = catalog->visible.version};
    for (const lm_pin *pin = catalog->pins; pin != NULL; pin = pin->next) {
        if (pin->may_write && pin->version < retention->oldest_writer)
            retention->oldest_writer = pin->version;
    }
    bool ok = lm_spans_unite(&table->expired, &none, &retention->expired, status);
    lm_catalog_unlock(catalog);
    return ok;
}
