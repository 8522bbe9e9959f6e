/* Numbers are varints.
 *   amendments  the last erasure; for each amendment, its version above the one before, and its four counts
 *   lives       for each, its row id above the one before, its first version, and its end above that */
#include "catalog/erasures.h"

static int compare_versions(const void *left, const void *right) {
    uint64_t left_version = ((const lm_amendment *)left)->version;
    uint64_t right_version = ((const lm_amendment *)right)->version;
    return (left_version > right_version) - (left_version < right_version);
}

static bool replaces(const lm_erased_life *later, const lm_erased_life *earlier) {
    return later->row_id == earlier->row_id && later->first == earlier->end;
}

/* Until the steps are added up, `missing` is a difference, modulo 2^64. */
static bool add_steps(const lm_erased_lives *lives, uint64_t erasure, lm_erasures *steps,
                      lamina_status *status) {
    for (size_t i = 0; i < lives->count; i++) {
        const lm_erased_life *life = &lives->items[i];
        bool is_update = i > 0 && replaces(life, life - 1);
        const lm_amendment birth = {life->first, !is_update, is_update, 0, !is_update};
        const lm_amendment death = {life->end, 0, 0, life->end != erasure, UINT64_MAX};
        if (!LM_PUSH(&steps->amendments, birth, status)) return false;
        if (i + 1 < lives->count && replaces(life + 1, life)) continue;
        if (!LM_PUSH(&steps->amendments, death, status)) return false;
    }
    return true;
}

static void add_up(lm_erasures *steps) {
    lm_amendment *items = steps->amendments.items;
    size_t kept = 0;
    uint64_t missing = 0;
    if (steps->amendments.count > 1) qsort(items, steps->amendments.count, sizeof *items, compare_versions);
    for (size_t i = 0; i < steps->amendments.count; i++) {
        const lm_amendment step = items[i];
        if (kept == 0 || items[kept - 1].version != step.version)
            items[kept++] = (lm_amendment){.version = step.version};
        lm_amendment *sum = &items[kept - 1];
        sum->inserted += step.inserted;
        sum->updated += step.updated;
        sum->deleted += step.deleted;
        sum->missing = missing += step.missing;
    }
    steps->amendments.count = kept;
}

bool lm_erasures_extend(const lm_erasures *before, uint64_t version, const lm_erased_lives *lives,
                        lm_erasures *after, lamina_status *status) {
    after->last = version;
    for (size_t i = 0; i < before->amendments.count; i++) {
        lm_amendment step = before->amendments.items[i];
        if (i > 0) step.missing -= before->amendments.items[i - 1].missing;
        if (!LM_PUSH(&after->amendments, step, status)) return false;
    }
    if (!add_steps(lives, version, after, status)) return false;
    add_up(after);
    return true;
}

bool lm_erasures_thin(const lm_erasures *before, const lm_retention *retention, lm_erasures *after,
                      lamina_status *status) {
    const lm_amendment *items = before->amendments.items;
    uint64_t missing = 0;
    after->last = before->last;
    for (size_t i = 0; i < before->amendments.count; i++) {
        uint64_t version = items[i].version;
        bool is_replaced =
            i + 1 < before->amendments.count && !lm_retention_needs(retention, version, items[i + 1].version);
        bool adds_nothing =
            items[i].missing == missing && !lm_retention_needs(retention, version, version + 1);
        if (is_replaced || adds_nothing) continue;
        if (!LM_PUSH(&after->amendments, items[i], status)) return false;
        missing = items[i].missing;
    }
    return true;
}

/* Returns how much of the amount the count could not give. */
static uint64_t deduct(uint64_t *count, uint64_t amount) {
    uint64_t taken = amount < *count ? amount : *count;
    *count -= taken;
    return amount - taken;
}

void lm_erasures_amend(const lm_erasures *erasures, lamina_commit_info *commit, uint64_t *rows) {
    if (commit->version >= erasures->last) return;
    size_t low = 0;
    for (size_t high = erasures->amendments.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (erasures->amendments.items[middle].version <= commit->version) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == 0) return;
    const lm_amendment *amendment = &erasures->amendments.items[low - 1];
    deduct(rows, amendment->missing);
    if (amendment->version != commit->version) return;
    /* An update passed for an insert if the row that it replaced had been reclaimed. */
    deduct(&commit->updated, amendment->updated + deduct(&commit->inserted, amendment->inserted));
    deduct(&commit->deleted, amendment->deleted);
}

static void put_lives(lm_buffer *value, const lm_erased_lives *lives) {
    uint64_t row_id = 0;
    for (size_t i = 0; i < lives->count; i++) {
        const lm_erased_life *life = &lives->items[i];
        while (i + 1 < lives->count && replaces(&lives->items[i + 1], &lives->items[i])) i++;
        lm_put_varint(value, life->row_id - row_id);
        lm_put_varint(value, life->first);
        lm_put_varint(value, lives->items[i].end - life->first);
        row_id = life->row_id;
    }
}

void lm_amendments_put(lm_store_batch *batch, uint64_t table, const lm_erasures *erasures) {
    lm_buffer value = {0};
    lm_buffer_need_format(&value, 2);
    lm_put_varint(&value, erasures->last);
    for (size_t i = 0; i < erasures->amendments.count; i++) {
        const lm_amendment *amendment = &erasures->amendments.items[i];
        lm_put_varint(&value, amendment->version - (i == 0 ? 0 : amendment[-1].version));
        lm_put_varint(&value, amendment->inserted);
        lm_put_varint(&value, amendment->updated);
        lm_put_varint(&value, amendment->deleted);
        lm_put_varint(&value, amendment->missing);
    }
    lm_store_batch_put(batch, LM_KEY(LM_KEY_AMENDMENTS, table), &value);
    lm_buffer_free(&value);
}

void lm_erasures_put(lm_store_batch *batch, uint64_t table, const lm_erasures *erasures,
                     const lm_erased_lives *lives) {
    lm_buffer value = {0};
    lm_amendments_put(batch, table, erasures);
    put_lives(&value, lives);
    lm_store_batch_put(batch, LM_KEY(LM_KEY_ERASED, table, erasures->last), &value);
    lm_buffer_free(&value);
}

bool lm_erasures_parse(lm_bytes record, lm_erasures *erasures, lamina_status *status) {
    lm_parser parser = {.rest = record};
    erasures->last = lm_take_varint(&parser);
    for (lm_amendment amendment = {0}; parser.rest.size > 0 && !parser.failed;) {
        amendment.version += lm_take_varint(&parser);
        amendment.inserted = lm_take_varint(&parser);
        amendment.updated = lm_take_varint(&parser);
        amendment.deleted = lm_take_varint(&parser);
        amendment.missing = lm_take_varint(&parser);
        if (!LM_PUSH(&erasures->amendments, amendment, status)) return false;
    }
    return lm_parser_done(&parser, "the record of a table's erasures", status);
}

typedef struct {
    uint64_t until;
    lm_erased_visitor visitor;
    void *context;
} life_walk;

static lm_step visit_lives(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    const life_walk *walk = context;
    uint64_t erasure = lm_key_number(key, 1);
    if (erasure > walk->until) return LM_STOP;
    lm_parser parser = {.rest = value};
    for (lm_erased_life life = {0}; parser.rest.size > 0;) {
        life.row_id += lm_take_varint(&parser);
        life.first = lm_take_varint(&parser);
        life.end = life.first + lm_take_varint(&parser);
        if (parser.failed) break;
        lm_step step = walk->visitor(walk->context, erasure, &life, status);
        if (step != LM_CONTINUE) return step;
    }
    return lm_continue_if(lm_parser_done(&parser, "the record of an erasure", status));
}

bool lm_erased_visit(lm_store *store, uint64_t table, uint64_t after, uint64_t until,
                     lm_erased_visitor visitor, void *context, lamina_status *status) {
    const lm_range records = {.prefix = LM_KEY(LM_KEY_ERASED, table),
                              .from = LM_KEY(LM_KEY_ERASED, table, after + 1)};
    life_walk walk = {until, visitor, context};
    return until <= after || lm_store_visit(store, &records, visit_lives, &walk, status);
}
