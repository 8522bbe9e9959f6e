#include "commit/review.h"

static bool needs_review(lm_catalog *catalog, const lm_write_set *writes) {
    if (writes->table == NULL || writes->operations.count == 0) return false;
    const lm_schema *tip = lm_table_schema(catalog, writes->table, writes->checked);
    if (!lm_schema_names_policy(tip, LM_COMMIT_POLICY)) return false;
    return writes->reviewed == 0 || lm_table_schema(catalog, writes->table, writes->reviewed) != tip;
}

bool lm_reviews_gather(lamina_txn *txn) {
    bool any = false;
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        writes->review_due = needs_review(lm_txn_catalog(txn), writes);
        if (writes->review_due) writes->reviewed = writes->checked;
        any = any || writes->review_due;
    }
    return any;
}

/* A publisher need not repeat the job that the segments name. */
static const char *job_of(const lamina_txn *txn, lamina_table_id table) {
    for (size_t i = 0; txn->options.job == NULL && i < txn->published.count; i++) {
        const lm_published *segment = &txn->published.items[i];
        if (segment->name.table == table && segment->job[0] != '\0') return segment->job;
    }
    return txn->options.job;
}

bool lamina_next_review(lamina_txn *txn, lamina_review *review) {
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        if (!writes->review_due) continue;
        writes->review_due = false;
        const lm_schema *tip = lm_table_schema(lm_txn_catalog(txn), writes->table, writes->reviewed);
        *review = (lamina_review){.id = writes->id,
                                  .table = &tip->definition,
                                  .message = txn->options.message,
                                  .job = job_of(txn, writes->id),
                                  .operations = writes->operations.items,
                                  .operation_count = writes->operations.count,
                                  .inserted = writes->counts.inserted,
                                  .updated = writes->counts.updated,
                                  .deleted = writes->counts.deleted,
                                  .erased = writes->counts.erased,
                                  .exists_before = !writes->base->dropped,
                                  .exists_after = !writes->now.schema->dropped};
        return true;
    }
    return false;
}
