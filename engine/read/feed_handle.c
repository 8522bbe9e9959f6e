/* Change feeds and diffs through a table handle. */
#include "read/feed.h"
#include "read/handles.h"

#include <inttypes.h>

struct lamina_feed {
    lamina_table *table;
    lm_feed feed; /* Zeroed, and so empty, for a table that has no commits yet. */
    lm_moment timed;
    bool failed;
};

/* A consumer that follows the name would miss that all the rows of the other table have gone. */
static bool keeps_its_name(const lamina_table *table, uint64_t from, lamina_status *status) {
    const char *name = table->snapshot.schema->definition.name;
    const lm_table *named_then = lm_catalog_named(lm_txn_catalog(table->txn), name, from);
    if (named_then == NULL || named_then->id == table->id) return true;
    return lm_fail(status, LAMINA_INVALID,
                   "'%s' was another table at version %" PRIu64 " than at version %" PRIu64
                   ", so no changes lead from one to the other: read it afresh",
                   name, from, table->snapshot.horizon.commit);
}

static bool start(lamina_feed *feed, uint64_t from, lamina_feed_kind kind, lamina_status *status) {
    const lm_snapshot *snapshot = &feed->table->snapshot;
    lm_catalog *catalog = lm_txn_catalog(feed->table->txn);
    const lm_feed_plan plan = {catalog,
                               lm_catalog_table(catalog, feed->table->id),
                               snapshot->schema,
                               kind,
                               from,
                               snapshot->horizon.commit};
    if (!lm_catalog_has_version(catalog, from, status) || !keeps_its_name(feed->table, from, status))
        return false;
    if (kind > LAMINA_NET_CHANGE) return lm_fail(status, LAMINA_INVALID, "a feed is of an unknown kind");
    if (kind == LAMINA_EVERY_CHANGE && from > plan.to) {
        return lm_fail(status, LAMINA_INVALID,
                       "changes cannot run backward, from version %" PRIu64 " to %" PRIu64, from, plan.to);
    }
    return plan.table == NULL || lm_feed_open(&feed->feed, &plan, status);
}

lamina_code lamina_feed_open(lamina_table *table, uint64_t from, lamina_feed_kind kind, lamina_feed **feed,
                             lamina_status *status) {
    *feed = NULL;
    if (!lm_txn_usable(table->txn, status) || !LM_NEW(*feed, 1, status)) return status->code;
    (*feed)->table = lm_table_hold(table);
    if (start(*feed, from, kind, status)) return lm_result(true, status);
    lamina_feed_close(*feed);
    *feed = NULL;
    return status->code;
}

lamina_code lamina_feed_open_own(lamina_table *table, lamina_feed **feed, lamina_status *status) {
    *feed = NULL;
    const lamina_txn *txn = table->txn;
    if (!lm_txn_usable(txn, status)) return status->code;
    if (!txn->settled)
        return lm_result(lm_fail(status, LAMINA_INVALID, "the transaction is not being committed"), status);
    if (!LM_NEW(*feed, 1, status)) return status->code;
    (*feed)->table = lm_table_hold(table);
    const lm_write_set *writes = lm_txn_find_write_set(txn, table->id);
    if (writes == NULL || lm_feed_open_own(&(*feed)->feed, txn, writes, table->snapshot.schema, status))
        return lm_result(true, status);
    lamina_feed_close(*feed);
    *feed = NULL;
    return status->code;
}

void lamina_feed_close(lamina_feed *feed) {
    if (feed == NULL || lm_txn_inherited(feed->table->txn)) return;
    lm_feed_free(&feed->feed);
    lamina_table_close(feed->table);
    free(feed);
}

static bool next_change(lamina_feed *handle, const lamina_change **change, lamina_status *status) {
    lm_feed *feed = &handle->feed;
    bool found = false;
    do {
        if (!lm_feed_next(feed, &found, status)) return false;
    } while (found && feed->equal && feed->plan.kind == LAMINA_NET_CHANGE);
    if (!found) return true;
    if (feed->plan.to != LM_PROVISIONAL && handle->timed.version != feed->change.version &&
        !lm_commit_time(feed->plan.catalog->env.store, feed->change.version, &handle->timed.time, status)) {
        return false;
    }
    handle->timed.version = feed->change.version;
    feed->change.time = handle->timed.time;
    *change = &feed->change;
    return true;
}

lamina_code lamina_feed_next(lamina_feed *feed, const lamina_change **change, lamina_status *status) {
    *change = NULL;
    if (!lm_txn_usable(feed->table->txn, status)) return status->code;
    if (feed->failed) return lm_result(lm_fail(status, LAMINA_CLOSED, "the feed has failed before"), status);
    feed->failed = !next_change(feed, change, status);
    return lm_result(!feed->failed, status);
}
