/* Change feeds and diffs through a table handle. */
#include "catalog/graves.h"
#include "lamina_history.h"
#include "read/feed.h"
#include "read/handles.h"

#include <inttypes.h>

struct lamina_feed {
    lamina_table *table;
    lm_feed feed; /* Zeroed, and so empty, for a table that has no commits yet. */
    lm_filter filter;
    lm_moment timed;
    lm_buffer stored;       /* The record of the commit whose message was last asked for, */
    lm_table_commit record; /* and what it says. */
    bool failed;
};

/* A consumer that follows the name would miss that all the rows of the other table have gone. */
static bool keeps_its_name(const lamina_table *table, uint64_t from, lamina_status *status) {
    const char *name = table->snapshot.schema->definition.name;
    lamina_table_id named_then = 0;
    if (!lm_catalog_recall_name(lm_txn_catalog(table->txn), name, from, &named_then, status)) return false;
    if (named_then == 0 || named_then == table->id) return true;
    return lm_fail(status, LAMINA_INVALID,
                   "'%s' was another table at version %" PRIu64 " than at version %" PRIu64
                   ", so no changes lead from one to the other: read it afresh",
                   name, from, table->snapshot.horizon.commit);
}

static bool start(lamina_feed *feed, const lamina_feed_options *options, lamina_status *status) {
    const lm_snapshot *snapshot = &feed->table->snapshot;
    lm_catalog *catalog = lm_txn_catalog(feed->table->txn);
    uint64_t from = options->from;
    lamina_feed_kind kind = options->kind;
    const lm_write_set *writes = options->has_own_writes && kind == LAMINA_NET_CHANGE
                                     ? lm_txn_find_write_set(feed->table->txn, feed->table->id)
                                     : NULL;
    const lm_feed_plan plan = {.catalog = catalog,
                               .table = lm_catalog_table(catalog, feed->table->id),
                               .schema = snapshot->schema,
                               .kind = kind,
                               .from = from,
                               .to = snapshot->horizon.commit,
                               .filter = options->filter.count > 0 ? &feed->filter : NULL,
                               .allows_gaps = options->allows_gaps && kind == LAMINA_EVERY_CHANGE,
                               .own = writes == NULL ? NULL : snapshot,
                               .own_replaces = writes != NULL && writes->now.reach == LM_REPLACES_ROWS};
    if (!lm_filter_bind(&feed->filter, snapshot->schema, &options->filter, status)) return false;
    if (!lm_catalog_has_version(catalog, from, status) ||
        (!plan.allows_gaps && !keeps_its_name(feed->table, from, status)))
        return false;
    if (kind > LAMINA_NET_CHANGE) return lm_fail(status, LAMINA_INVALID, "a feed is of an unknown kind");
    if ((kind == LAMINA_EVERY_CHANGE || writes != NULL) && from > plan.to) {
        return lm_fail(status, LAMINA_INVALID,
                       "changes cannot run backward, from version %" PRIu64 " to %" PRIu64, from, plan.to);
    }
    return (plan.table == NULL && writes == NULL) || lm_feed_open(&feed->feed, &plan, status);
}

lamina_code lamina_feed_open(lamina_table *table, uint64_t from, lamina_feed_kind kind, lamina_feed **feed,
                             lamina_status *status) {
    return lamina_feed_select(table, &(lamina_feed_options){.from = from, .kind = kind}, feed, status);
}

lamina_code lamina_feed_select(lamina_table *table, const lamina_feed_options *options, lamina_feed **feed,
                               lamina_status *status) {
    *feed = NULL;
    if (!lm_txn_usable(table->txn, status) || !LM_NEW(*feed, 1, status)) return status->code;
    (*feed)->table = lm_table_hold(table);
    if (start(*feed, options, status)) return lm_result(true, status);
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
    lm_filter_free(&feed->filter);
    lm_buffer_free(&feed->stored);
    free(feed->record.operations.items);
    lamina_table_close(feed->table);
    free(feed);
}

static bool load_record(lamina_feed *feed, uint64_t version, lamina_status *status) {
    bool found = false;
    feed->record.commit.version = 0;
    feed->record.message = NULL;
    lm_buffer_clear(&feed->stored);
    /* The record goes with its version, which nothing holds while the feed is open. */
    return lm_store_get(lm_txn_catalog(feed->table->txn)->env.store, LM_RECORDS,
                        LM_KEY(LM_KEY_HISTORY, feed->table->id, version), &feed->stored, &found, status) &&
           (!found || lm_table_commit_parse(version, lm_buffer_bytes(&feed->stored), &feed->record, status));
}

/* The history of a key shows messages, and the record that has a commit's message has its time too. */
static bool load_time(lamina_feed *handle, uint64_t version, lamina_status *status) {
    const lm_feed_plan *plan = &handle->feed.plan;
    if (plan->allows_gaps && !load_record(handle, version, status)) return false;
    if (handle->record.commit.version != version)
        return lm_commit_time(plan->catalog->env.store, version, &handle->timed.time, status);
    handle->timed.time = handle->record.commit.time;
    return true;
}

static bool next_change(lamina_feed *handle, const lamina_change **change, lamina_status *status) {
    lm_feed *feed = &handle->feed;
    bool found = false;
    do {
        if (!lm_feed_next(feed, &found, status)) return false;
    } while (found && feed->equal && feed->plan.kind == LAMINA_NET_CHANGE);
    if (!found) return true;
    if (feed->plan.own != NULL && feed->change.version > feed->plan.to) {
        feed->change.version = 0;
        handle->timed = (lm_moment){0};
    }
    if (feed->plan.to != LM_PROVISIONAL && handle->timed.version != feed->change.version &&
        !load_time(handle, feed->change.version, status)) {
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

lamina_code lamina_feed_message(lamina_feed *feed, const char **message, lamina_status *status) {
    uint64_t version = feed->feed.change.version;
    bool ok = lm_txn_usable(feed->table->txn, status) &&
              (feed->record.commit.version == version || load_record(feed, version, status));
    *message = ok ? feed->record.message : NULL;
    return lm_result(ok, status);
}
