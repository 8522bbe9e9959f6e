/* Choosing what an erasure takes. Its way through the engine:
 *
 *   txn/stored.h        shows the caller every stored version of every row
 *   here                turns the chosen rows into a write set, and claims the segments that have one
 *   maintain/erase.h    rewrites their sources, and swaps those in with the commit
 *   catalog/erasures.h  keeps the history's counts and the feeds right
 *   database/purge.h    gets the old bytes off the disk */
#include "base/sorter.h"
#include "lamina_history.h"
#include "table/lineage.h"
#include "txn/txn.h"
#include "write/statement.h"

typedef struct {
    lamina_txn *txn;
    lamina_table_id id;
    const lm_stored *stored;
    lm_row_ids asked;
    lm_row_ids rows; /* Those of them that the table has. */
    lm_segment_ids segments;
    lamina_erasure *summary;

    const lm_generation *generation; /* That is being searched. */
    bool has_key;                    /* Its rows have the table's present key. */
    lm_statement *deletes;           /* NULL in a dry run. */
    lm_slice slice;
    lamina_value *values;
    lm_buffer key;
    lm_sorter keys;
} eraser;

/* ---- Rows -------------------------------------------------------------------------------------------- */

static bool has_present_key(const eraser *self, const lm_generation *generation) {
    lm_catalog *catalog = lm_txn_catalog(self->txn);
    const lm_schema *own = lm_generation_schema(catalog, self->stored->table, generation);
    return own != NULL && own->definition.key_count > 0 && lm_schemas_keyed_alike(own, self->slice.schema);
}

static bool note_key(eraser *self, const lm_lookup *row, lamina_status *status) {
    return !self->has_key ||
           (lm_slice_seek(&self->slice, self->generation->view, row, status) &&
            lm_slice_key(&self->slice, row->position.row, self->values, &self->key, status) &&
            lm_sorter_add(&self->keys, lm_buffer_bytes(&self->key), lm_bytes_of(""), status));
}

static bool take_version(eraser *self, const lm_lookup *row, lamina_status *status) {
    const lm_horizon horizon = {.commit = self->txn->pin.version};
    const lm_generation *generation = self->generation;
    uint64_t end = 0;
    if (!LM_PUSH(&self->rows, row->sort_key.address.row_id, status) || !note_key(self, row, status))
        return false;
    if (generation->end != 0 && generation->end <= horizon.commit) return true;
    if (!lm_lookup_end(generation->view, horizon, row, &end, status)) return false;
    if (end != 0) return true;
    self->summary->live_rows++;
    return self->deletes == NULL || lm_statement_delete(self->deletes, row->sort_key, status);
}

static lm_step take_event(void *context, const lm_event *event, lamina_status *status) {
    eraser *self = context;
    if (!event->birth || event->version > self->txn->pin.version) return LM_CONTINUE;
    return lm_continue_if(take_version(self, &event->row, status));
}

static bool find_rows(eraser *self, lamina_status *status) {
    for (size_t i = 0; i < self->stored->generations.count; i++) {
        self->generation = &self->stored->generations.items[i];
        self->has_key = has_present_key(self, self->generation);
        if (!lm_row_ids_visit(self->generation->view, &self->asked, take_event, self, status)) return false;
    }
    lm_row_ids_sort(&self->rows);
    self->summary->rows = self->rows.count;
    return true;
}

static bool add_others_with_key(const eraser *self, lm_bytes key, lm_row_ids *others, lamina_status *status) {
    const lm_horizon horizon = {.commit = self->txn->pin.version};
    lm_lives lives = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < self->stored->generations.count; i++) {
        const lm_generation *generation = &self->stored->generations.items[i];
        if (has_present_key(self, generation))
            ok = lm_lives_of_key(generation->view, horizon, key, &lives, status);
    }
    for (size_t i = 0; ok && i < lives.count; i++) {
        uint64_t row_id = lives.items[i].row.sort_key.address.row_id;
        ok = lm_row_ids_has(&self->rows, row_id) || LM_PUSH(others, row_id, status);
    }
    free(lives.items);
    return ok;
}

static bool count_same_key(eraser *self, lamina_status *status) {
    lm_row_ids others = {0};
    lm_record record;
    bool found = false;
    bool ok = lm_sorter_sort(&self->keys, status);
    lm_buffer_clear(&self->key);
    while (ok && (ok = lm_sorter_next(&self->keys, &record, &found, status)) && found) {
        if (lm_bytes_equal(record.key, lm_buffer_bytes(&self->key))) continue;
        lm_buffer_clear(&self->key);
        lm_put(&self->key, record.key.data, record.key.size);
        ok = lm_buffer_ok(&self->key, status) && add_others_with_key(self, record.key, &others, status);
    }
    lm_row_ids_sort(&others);
    self->summary->same_key = others.count;
    free(others.items);
    return ok;
}

/* ---- Segments ---------------------------------------------------------------------------------------- */

static bool find_segments(eraser *self, lamina_status *status) {
    const lm_row_ids *asked = &self->asked;
    size_t next = 0;
    for (size_t i = 0; i < self->stored->segments.count; i++) {
        const lm_stored_segment *segment = &self->stored->segments.items[i];
        while (next < asked->count && asked->items[next] < segment->first_row_id) next++;
        if (next == asked->count || asked->items[next] - segment->first_row_id >= segment->part->rows.rows)
            continue;
        if (!LM_PUSH(&self->segments, segment->id, status)) return false;
    }
    self->summary->segments = self->segments.count;
    self->summary->open_stages = self->stored->open_stages;
    return true;
}

/* The claim keeps publishers out until the transaction ends. One that came first has its rows in the table by
 * the next attempt. */
static bool claim_segment(eraser *self, uint64_t id, lamina_status *status) {
    lm_engine *engine = self->txn->engine;
    int *fd = &self->txn->claims_fd;
    lamina_commit_info commit;
    bool claimed = false;
    bool published = false;
    if (*fd < 0 && !lm_signals_open(engine->directory.root.text, true, fd, status)) return false;
    if (!lm_signal_claim(*fd, LM_CLAIM, id, &claimed, status) || !lm_engine_follow(engine, status) ||
        !lm_job_find(engine->catalog.env.store, LM_KEY(LM_KEY_PUBLISHED, id), &commit, &published, status)) {
        return false;
    }
    return (claimed && !published) ||
           lm_fail(status, LAMINA_CONFLICT, "table '%s': a segment with a row to erase is being published",
                   self->slice.schema->definition.name);
}

static bool destroy_segments(const eraser *self, const lm_segment_ids *ids, lamina_status *status) {
    const lm_directory *directory = &self->txn->engine->directory;
    for (size_t i = 0; i < ids->count; i++) {
        if (!lm_segment_destroy(directory, (lm_segment_name){self->id, ids->items[i]}, status)) return false;
    }
    return ids->count == 0 || lm_sync_path(directory->staging.text, status);
}

/* Without a row of the table's there is no commit for them to wait for. */
static bool take_segments(eraser *self, lamina_status *status) {
    for (size_t i = 0; i < self->segments.count; i++) {
        if (!claim_segment(self, self->segments.items[i], status)) return false;
    }
    /* The record of a publish must be durable before its files go. */
    if (self->stored->remains.count > 0 && !lm_store_sync(lm_txn_catalog(self->txn)->env.store, status))
        return false;
    return destroy_segments(self, &self->stored->remains, status) &&
           (self->rows.count > 0 || destroy_segments(self, &self->segments, status));
}

/* ---- The write set ----------------------------------------------------------------------------------- */

static bool survey(eraser *self, lamina_status *status) {
    self->summary->unshown = self->stored->unshown.items;
    self->summary->unshown_count = self->stored->unshown.count;
    return find_rows(self, status) && count_same_key(self, status) && find_segments(self, status);
}

/* The live rows are deleted as by any statement, so that a reviewer sees what the commit does. */
static bool write_erasure(eraser *self, lamina_status *status) {
    lamina_txn *txn = self->txn;
    lm_write_set *writes = NULL;
    if (!txn->erases && !lm_txn_alterable(txn, status)) return false;
    if (txn->settled ||
        (txn->erases ? lm_txn_find_write_set(txn, self->id) != NULL : txn->write_sets.count > 0))
        return lm_fail(status, LAMINA_INVALID, "an erasure cannot be part of a transaction");
    if (lamina_txn_replays(txn)) return lm_txn_note_table(txn, self->id, NULL, status);
    if (!lm_txn_write_set(txn, self->id, NULL, &writes, status)) return false;
    txn->erases = true;
    lm_statement deletes = {
        .env = self->slice.env, .schema = writes->base, .version = lm_write_set_next_version(writes)};
    self->deletes = &deletes;
    bool ok =
        survey(self, status) && take_segments(self, status) && lm_statement_finish(&deletes, NULL, status);
    /* Another erasure may have taken rows out of the count, but not out of the views that were searched. */
    if (ok && lm_table_last_erasure(lm_txn_catalog(txn), writes->table) > txn->pin.version) {
        ok = lm_fail(status, LAMINA_CONFLICT, "table '%s': another erasure came first",
                     writes->base->definition.name);
    }
    ok = ok && lm_statement_apply(&deletes, writes, false, status);
    self->deletes = NULL;
    lm_statement_free(&deletes);
    if (!ok) return false;
    writes->erased = self->rows;
    writes->erased_segments = self->segments;
    self->rows = (lm_row_ids){0};
    self->segments = (lm_segment_ids){0};
    return true;
}

static bool erase(eraser *self, const uint64_t *row_ids, size_t count, bool dry_run, lamina_status *status) {
    if (!lm_txn_usable(self->txn, status)) return false;
    if (self->stored == NULL)
        return lm_fail(status, LAMINA_INVALID, "an erasure starts from the table's stored rows");
    self->slice.schema = lm_txn_schema(self->txn, self->id);
    if (!LM_NEW(self->values, self->slice.schema->width, status) ||
        !LM_RESERVE(&self->asked, count + 1, status))
        return false;
    while (self->asked.count < count) self->asked.items[self->asked.count++] = *row_ids++;
    lm_row_ids_sort(&self->asked);
    return (dry_run ? survey : write_erasure)(self, status);
}

lamina_code lamina_erase(lamina_txn *txn, lamina_table_id table, const uint64_t *row_ids, size_t count,
                         bool dry_run, lamina_erasure *erasure, lamina_status *status) {
    const lm_env *env = &lm_txn_catalog(txn)->env;
    eraser self = {.txn = txn,
                   .id = table,
                   .stored = lm_stored_find(txn->stored, table),
                   .summary = erasure,
                   .slice.env = env,
                   .keys.directory = env->staging};
    *erasure = (lamina_erasure){0};
    bool ok = erase(&self, row_ids, count, dry_run, status);
    lm_slice_free(&self.slice);
    lm_sorter_free(&self.keys);
    lm_buffer_free(&self.key);
    free(self.values);
    free(self.asked.items);
    free(self.rows.items);
    free(self.segments.items);
    return lm_result(ok, status);
}

lamina_code lamina_list_namesakes(lamina_txn *txn, const char *name, lamina_table_id **tables, size_t *count,
                                  lamina_status *status) {
    lm_table_ids found = {0};
    bool ok = lm_txn_usable(txn, status) &&
              lm_catalog_ever_named(lm_txn_catalog(txn), name, txn->pin.version, &found, status);
    if (!ok) free(found.items);
    *tables = ok ? found.items : NULL;
    *count = ok ? found.count : 0;
    return lm_result(ok, status);
}
