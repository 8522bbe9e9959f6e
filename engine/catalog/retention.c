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
}

uint64_t lm_pins_within(const lm_catalog *catalog, lm_span span, const lm_pin *except) {
    lm_assert_held(&catalog->lock);
    uint64_t count = 0;
    for (const lm_pin *pin = catalog->pins; pin != NULL; pin = pin->next) {
        count += pin != except && !pin->upkeep && span.first <= pin->version && pin->version < span.until;
    }
    return count;
}

lamina_tag_entry *lm_catalog_tag(const lm_catalog *catalog, const char *name) {
    for (size_t i = 0; i < catalog->tags.count; i++) {
        if (strcmp(catalog->tags.items[i].name, name) == 0) return &catalog->tags.items[i];
    }
    return NULL;
}

/* Lists the runs of retained versions around the expired span with that index. Run i comes before span i. */
static void list_retained(const lm_catalog *catalog, const lm_table *table, size_t near, lm_buffer *text) {
    const lm_spans *expired = &table->expired;
    size_t from = near < LISTED_RUNS / 2 ? 0 : near - LISTED_RUNS / 2 + 1;
    if (from > 0) lm_put_format(text, "...");
    for (size_t i = from; i <= expired->count; i++) {
        uint64_t first = i == 0 ? table->schemas.items[0].version : expired->items[i - 1].until;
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

bool lm_table_retains(lm_catalog *catalog, const lm_table *table, uint64_t first, uint64_t last,
                      lamina_status *status) {
    lm_buffer retained = {0};
    lm_catalog_lock(catalog);
    const lm_span *span = lm_spans_seek(&table->expired, first);
    bool expired = span != NULL && span->first <= last;
    if (expired) {
        if (span->first > first) first = span->first;
        list_retained(catalog, table, (size_t)(span - table->expired.items), &retained);
    }
    lm_catalog_unlock(catalog);
    if (!expired) return true;
    lm_status_set(status, LAMINA_EXPIRED,
                  "version %" PRIu64 " of table '%s' has been dropped; these remain: %.*s", first,
                  lm_table_schema(catalog, table, first)->definition.name, (int)retained.size,
                  retained.size == 0 ? "" : retained.data);
    lm_buffer_free(&retained);
    return false;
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
