#include "maintain/erase.h"

#include "base/fault.h"
#include "commit/commit.h"
#include "database/purge.h"
#include "maintain/merger.h"
#include "table/indexing.h"
#include "table/rewrite.h"

/* What becomes of one generation. */
typedef struct {
    uint64_t start;
    lm_view *view;    /* Held: the one whose sources have been looked at. Last of all, the one to install. */
    lm_view *retired; /* These two are held. */
    lm_view *enlisted;
} swap;

/* What becomes of one table. */
typedef struct {
    lm_merger merger;
    lm_catalog *catalog;
    lm_write_set *writes;
    LM_LIST(swap) swaps;   /* The last is that of the newest generation so far, whether it changes or not. */
    lm_erased_lives lives; /* Until they are paired, a birth has no end, and a death is listed by itself. */
    lm_erasures erasures;  /* To install, and then those that it replaced. */
} table_erasure;

typedef struct {
    lamina_db db; /* For the mergers, without a reference on the engine. */
    LM_LIST(table_erasure) tables;
    bool is_installed;
} erasure;

/* ---- Rewriting --------------------------------------------------------------------------------------- */

static lm_step note_event(void *lives, const lm_event *event, lamina_status *status) {
    lm_address address = event->row.sort_key.address;
    const lm_erased_life life = {address.row_id, address.version, event->birth ? 0 : event->version};
    return lm_continue_if(LM_PUSH((lm_erased_lives *)lives, life, status));
}

static bool edit(lm_view **view, const lm_view *removed, const lm_view *added, lamina_status *status) {
    lm_view *edited = NULL;
    if (!lm_view_edit(*view, removed, added->sources, added->count, &edited, status)) return false;
    lm_view_release(*view);
    *view = edited;
    return true;
}

static bool rewrite(table_erasure *self, swap *change, const lm_generation *generation, const lm_view *input,
                    lamina_status *status) {
    static const lm_retention EVERY_ROW;
    const lm_table *table = self->writes->table;
    const lm_schema *schema = lm_generation_schema(self->catalog, table, generation);
    lm_assert(schema != NULL); /* No reclaim runs beside an erasure. */
    const lm_rewrite_plan plan = {.env = &self->catalog->env,
                                  .schema = schema,
                                  .retention = &EVERY_ROW,
                                  .erased = &self->writes->erased};
    lm_view *output = NULL;
    bool ok = lm_rewrite(&plan, input, &output, status) && lm_fault_point("erase.rewritten") &&
              lm_annexes_store(output, schema, NULL, status) && edit(&change->retired, NULL, input, status) &&
              edit(&change->enlisted, NULL, output, status);
    lm_view_release(output);
    return ok;
}

static bool take_source(table_erasure *self, swap *change, const lm_generation *generation, lm_source source,
                        lamina_status *status) {
    size_t known = self->lives.count;
    lm_view *input = NULL;
    bool ok = lm_view_create(&source, 1, &input, status) &&
              lm_row_ids_visit(input, &self->writes->erased, note_event, &self->lives, status) &&
              (self->lives.count == known || rewrite(self, change, generation, input, status));
    lm_view_release(input);
    return ok;
}

static bool has_part(const lm_view *view, const lm_part *part) {
    for (size_t i = 0; i < view->count; i++) {
        if (view->sources[i].part == part) return true;
    }
    return false;
}

/* The tails of the present generation stand still only under the commit lock, so they wait for that. */
static bool take_generation(table_erasure *self, const lm_generation *generation, bool is_locked,
                            lamina_status *status) {
    swap *change = &self->swaps.items[self->swaps.count - 1];
    for (size_t i = 0; i < generation->view->count; i++) {
        lm_source source = generation->view->sources[i];
        bool is_due =
            source.part != NULL ? !has_part(change->view, source.part) : is_locked || generation->end != 0;
        if (is_due && !take_source(self, change, generation, source, status)) return false;
    }
    lm_view_release(change->view);
    change->view = lm_view_hold(generation->view);
    return true;
}

static void free_swap(const swap *change) {
    lm_view_release(change->view);
    lm_view_release(change->retired);
    lm_view_release(change->enlisted);
}

static bool add_swap(table_erasure *self, uint64_t start, lamina_status *status) {
    if (self->swaps.count > 0 && self->swaps.items[self->swaps.count - 1].retired->count == 0)
        free_swap(&self->swaps.items[--self->swaps.count]);
    const swap unchanged = {start, lm_view_empty(), lm_view_empty(), lm_view_empty()};
    return LM_PUSH(&self->swaps, unchanged, status);
}

/* Takes all the sources that it has not seen yet. */
static bool catch_up(table_erasure *self, bool is_locked, lamina_status *status) {
    for (;;) {
        lm_generation generation;
        uint64_t start = self->swaps.items[self->swaps.count - 1].start;
        if (!lm_table_generation(self->catalog, self->writes->table, start, &generation, status))
            return false;
        bool ok = take_generation(self, &generation, is_locked, status);
        lm_view_release(generation.view);
        if (!ok || generation.end == 0) return ok;
        if (!add_swap(self, generation.end, status)) return false;
    }
}

/* Merge locks are taken in the order of the tables' ids, so two erasures cannot wait for each other. */
static lm_write_set *next_to_erase(const lamina_txn *txn, lamina_table_id after) {
    lm_write_set *next = NULL;
    for (size_t i = 0; i < txn->write_sets.count; i++) {
        lm_write_set *writes = txn->write_sets.items[i];
        if (writes->erased.count > 0 && writes->id > after && (next == NULL || writes->id < next->id))
            next = writes;
    }
    return next;
}

static bool begin(erasure *self, lamina_txn *txn, lamina_status *status) {
    if (!LM_RESERVE(&self->tables, txn->write_sets.count, status)) return false;
    for (lm_write_set *writes = next_to_erase(txn, 0); writes != NULL;
         writes = next_to_erase(txn, writes->id)) {
        table_erasure *table = &self->tables.items[self->tables.count];
        *table = (table_erasure){.catalog = lm_txn_catalog(txn), .writes = writes};
        if (!lm_merger_start(&table->merger, &self->db, writes->id, status)) return false;
        self->tables.count++;
        /* The second round takes what came during the first, which leaves little to do under the lock. */
        if (!add_swap(table, 0, status) || !catch_up(table, false, status) || !catch_up(table, false, status))
            return false;
    }
    return true;
}

/* ---- The batch --------------------------------------------------------------------------------------- */

static int compare_lives(const void *left_life, const void *right_life) {
    const lm_erased_life *left = left_life;
    const lm_erased_life *right = right_life;
    if (left->row_id != right->row_id) return left->row_id < right->row_id ? -1 : 1;
    if (left->first != right->first) return left->first < right->first ? -1 : 1;
    return (left->end > right->end) - (left->end < right->end);
}

/* Gives each birth its end: its death, or else that of its generation, or else the erasure. Returns how many
 * have the last. */
static uint64_t pair_lives(table_erasure *self, uint64_t version) {
    lm_erased_life *lives = self->lives.items;
    size_t kept = 0;
    uint64_t alive = 0;
    if (self->lives.count > 1) qsort(lives, self->lives.count, sizeof *lives, compare_lives);
    lm_catalog_lock(self->catalog);
    for (size_t i = 0; i < self->lives.count; i++) {
        lm_erased_life life = lives[i];
        if (i + 1 < self->lives.count && lives[i + 1].row_id == life.row_id &&
            lives[i + 1].first == life.first)
            continue;
        if (life.end == 0) life.end = lm_table_find_generation(self->writes->table, life.first)->end;
        if (life.end == 0) life.end = version;
        alive += life.end == version;
        lives[kept++] = life;
    }
    lm_catalog_unlock(self->catalog);
    self->lives.count = kept;
    return alive;
}

static bool put_swap(const table_erasure *self, swap *change, lm_store_batch *batch, lamina_status *status) {
    lm_view_retire(change->retired, self->writes->id, change->start, batch);
    for (size_t i = 0; i < change->enlisted->count; i++)
        lm_part_enlist(change->enlisted->sources[i].part, self->writes->id, change->start, batch);
    return edit(&change->view, change->retired, change->enlisted, status);
}

static bool put_table(table_erasure *self, lm_store_batch *batch, lamina_status *status) {
    lm_assert_held(&self->merger.engine->commit_lock);
    lm_write_set *writes = self->writes;
    uint64_t version = lm_catalog_tip(self->catalog).version + 1;
    if (!catch_up(self, true, status)) return false;
    if (self->swaps.items[self->swaps.count - 1].retired->count == 0)
        free_swap(&self->swaps.items[--self->swaps.count]);
    for (size_t i = 0; i < self->swaps.count; i++) {
        if (!put_swap(self, &self->swaps.items[i], batch, status)) return false;
    }
    writes->counts.deleted = pair_lives(self, version);
    if (!lm_erasures_extend(&writes->table->erasures, version, &self->lives, &self->erasures, status))
        return false;
    lm_erasures_put(batch, writes->id, &self->erasures, &self->lives);
    lm_purge_put(batch, version, writes->id, &writes->erased_segments);
    return true;
}

static void install_table(table_erasure *self) {
    lm_assert_held(&self->catalog->lock);
    lm_table *table = self->writes->table;
    for (size_t i = 0; i < self->swaps.count; i++) {
        swap *change = &self->swaps.items[i];
        lm_generation *generation = lm_table_find_generation(table, change->start);
        lm_view *replaced = generation->view;
        lm_assert(replaced != NULL); /* Its retired sources are held, so it has stayed loaded. */
        generation->view = change->view;
        change->view = replaced;
        lm_view_set_pending(change->enlisted, false);
    }
    const lm_erasures replaced = table->erasures;
    table->erasures = self->erasures;
    self->erasures = replaced;
}

static bool put_all(void *context, lm_store_batch *batch, lamina_status *status) {
    const erasure *self = context;
    for (size_t i = 0; i < self->tables.count; i++) {
        if (!put_table(&self->tables.items[i], batch, status)) return false;
    }
    batch->durable = true; /* Whatever the handle's choice, since the old parts are about to be deleted. */
    return true;
}

static void install_all(void *context) {
    erasure *self = context;
    for (size_t i = 0; i < self->tables.count; i++) install_table(&self->tables.items[i]);
    self->is_installed = true;
}

static void end_table(const table_erasure *self, bool has_happened) {
    for (size_t i = 0; i < self->swaps.count; i++) {
        if (has_happened) lm_view_set_pending(self->swaps.items[i].retired, true);
        free_swap(&self->swaps.items[i]);
    }
    lm_merger_end(&self->merger);
    free(self->swaps.items);
    free(self->lives.items);
    free(self->erasures.amendments.items);
}

bool lm_commit_erasure(lamina_txn *txn, lamina_commit_info *info, lamina_status *status) {
    erasure self = {.db.engine = txn->engine};
    const lm_rider rider = {&self, put_all, install_all};
    lamina_status ignored; /* The purge is on record, and whoever awaits it starts it again. */
    bool ok = (lamina_txn_replays(txn) || begin(&self, txn, status)) &&
              lm_commit_with_rider(txn, &rider, info, status);
    bool has_happened = ok && self.is_installed;
    while (self.tables.count > 0) end_table(&self.tables.items[--self.tables.count], has_happened);
    free(self.tables.items);
    if (has_happened && lm_fault_point("erase.released"))
        lm_purge_start(txn->engine, info->version, &ignored);
    return ok;
}
