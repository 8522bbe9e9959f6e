#include "maintain/check.h"

#include "base/files.h"
#include "base/set.h"
#include "base/sorter.h"
#include "catalog/graves.h"
#include "database/engine.h"
#include "maintain/indexes.h"
#include "part/ordered.h"
#include "table/events.h"
#include "table/indexing.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* ---- One part: its blocks, and that its key index agrees with its rows ------------------------------- */

typedef struct {
    lm_part *part;
    lm_slice slice;
    lamina_value *values;
    lm_buffer key;
    uint64_t unindexed; /* The hashes of all keys with their positions: added for rows, subtracted for the
                           index. */
} part_check;

static bool damaged(const part_check *self, const char *what, lamina_status *status) {
    return lm_fail(status, LAMINA_CORRUPT, "part %" PRIu64 ": %s", self->part->descriptor.chunks.id, what);
}

static bool addresses_are_sound(const lm_part *part, const lm_blocks *list, const lm_addresses *stored) {
    const lm_block *block = stored->block;
    bool has_ends = list == &part->kills || !part->descriptor.open;
    for (uint32_t row = 0; row < block->rows; row++) {
        lm_address address = lm_address_at(stored, row);
        uint64_t end = lm_end_at(stored, row);
        if (row > 0 && lm_address_compare(lm_address_at(stored, row - 1), address) >= 0) return false;
        if (has_ends ? end <= address.version : end != 0) return false;
        if (end < block->min_end || end > block->max_end || lm_is_provisional(end)) return false;
        if (lm_is_provisional(address.version) || lm_is_provisional(address.row_id)) return false;
    }
    return lm_address_compare(lm_address_at(stored, 0), block->first) == 0 &&
           lm_address_compare(lm_address_at(stored, block->rows - 1), block->last) == 0 &&
           (block == list->blocks ||
            lm_sort_key_compare(lm_block_last(block - 1), lm_block_first(block)) < 0);
}

static bool check_addresses(const part_check *self, const lm_blocks *list, const lm_block *block,
                            lamina_status *status) {
    lm_addresses stored = {.block = block};
    bool ok = true;
    for (unsigned chunk = 0; ok && chunk < LM_LENGTH(stored.chunks); chunk++) {
        ok = lm_block_numbers(self->part, block, chunk, &stored.chunks[chunk], status);
    }
    ok = ok &&
         (addresses_are_sound(self->part, list, &stored) ||
          damaged(self, "the addresses in a block are out of order, or differ from its directory", status));
    lm_addresses_release(&stored);
    return ok;
}

static bool statistics_hold(const lm_vector *vector, const lm_statistics *statistics) {
    uint32_t nulls = 0;
    for (uint32_t row = 0; row < vector->count; row++) {
        lamina_value value = lm_vector_value(vector, row);
        nulls += lm_is_null(&value);
        if (lm_is_null(&value)) continue;
        if (lm_value_rank(&value) < statistics->min || lm_value_rank(&value) > statistics->max) return false;
    }
    return nulls == statistics->null_count;
}

static bool check_columns(const part_check *self, const lm_block *block, lamina_status *status) {
    const lm_layout *layout = lm_block_layout(self->part, block);
    for (size_t i = 0; i < layout->count; i++) {
        lm_cached *column = NULL;
        if (!lm_part_vector(self->part, block->first_chunk + LM_FIRST_COLUMN_CHUNK + i,
                            layout->columns[i].type, block->rows, &column, status)) {
            return false;
        }
        bool sound = statistics_hold(lm_cached_vector(column), &block->statistics[i]);
        lm_cache_release(column);
        if (!sound) return damaged(self, "the statistics of a column differ from its values", status);
    }
    return true;
}

static uint64_t hash_entry(lm_bytes key, lm_position position) {
    return lm_hash_integer(lm_hash_bytes(key) + (uint64_t)position.block * LM_BLOCK_ROWS + position.row);
}

static bool check_keys_and_partition(part_check *self, uint32_t block, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    if (!lm_slice_move(&self->slice, (lm_source){.part = self->part}, block, status)) return false;
    for (uint32_t row = 0; row < self->slice.count; row++) {
        for (size_t i = schema->first_partition; i < schema->width; i++) {
            if (!lm_slice_value(&self->slice, i, row, &self->values[i - schema->first_partition], status))
                return false;
        }
        if (!lm_encode_partition(&self->key, self->values, NULL, schema->definition.partition_count, status))
            return false;
        if (!lm_bytes_equal(lm_buffer_bytes(&self->key), self->slice.block->partition)) {
            return damaged(self, "a row is in the block of another partition", status);
        }
        if (schema->definition.key_count == 0) continue;
        if (!lm_slice_key(&self->slice, row, self->values, &self->key, status)) return false;
        self->unindexed += hash_entry(lm_buffer_bytes(&self->key), (lm_position){block, row});
    }
    return true;
}

static lm_step note_found(void *found, lm_bytes key, lm_position position, lamina_status *status) {
    (void)key, (void)position, (void)status;
    *(bool *)found = true;
    return LM_STOP;
}

/* Looking each key up as well covers the order of the index, its directory and its filters. */
static lm_step check_index_entry(void *context, lm_bytes key, lm_position position, lamina_status *status) {
    part_check *self = context;
    bool found = false;
    self->unindexed -= hash_entry(key, position);
    return lm_continue_if(lm_index_find(self->part, key, note_found, &found, status) &&
                          (found || damaged(self, "its key index cannot find one of its own keys", status)));
}

static bool check_all(part_check *self, lamina_status *status) {
    lm_part *part = self->part;
    for (uint32_t i = 0; i < part->rows.count; i++) {
        const lm_block *block = &part->rows.blocks[i];
        if (!check_addresses(self, &part->rows, block, status) || !check_columns(self, block, status) ||
            !check_keys_and_partition(self, i, status)) {
            return false;
        }
    }
    for (size_t i = 0; i < part->kills.count; i++) {
        if (!check_addresses(self, &part->kills, &part->kills.blocks[i], status)) return false;
    }
    return lm_index_walk(part, check_index_entry, self, status) &&
           (self->unindexed == 0 || damaged(self, "its key index differs from its rows", status));
}

/* Reads every chunk from the store, and compares it with the directory and the key index. */
static bool check_part(lm_checker *checker, const lm_schema *schema, lm_part *part, lamina_status *status) {
    const lm_env *env = &checker->engine->catalog.env;
    part_check self = {.slice = {.env = env, .schema = schema}};
    /* The part is opened again, so that its chunks come from the store and not from the cache. The caller's
     * reference on it keeps those chunks from being deleted. */
    bool ok = lm_part_open(env, &part->descriptor, &self.part, status) &&
              LM_NEW(self.values, schema->width, status) && check_all(&self, status);
    lm_slice_free(&self.slice);
    free(self.values);
    lm_buffer_free(&self.key);
    lm_part_release(self.part);
    return ok;
}

/* ---- The rows of a generation ------------------------------------------------------------------------ */

/* The invariants that span the sources of a generation. Each is checked by sorting, in bounded memory:
 *   1. An address is stored once.
 *   2. A kill has its target, and a dead row has either an end or exactly one kill.
 *   3. At any version a row id, and a key, has at most one visible row. No id in use will be given again.
 *   4. At each retained version as many rows are visible as its commit recorded.
 *   5. The rows of the latest version fit its columns and its unique indexes. */

typedef struct {
    uint64_t version;
    uint64_t end;
} life;

typedef struct {
    lm_checker *checker;
    const lm_table *table;
    const lm_generation *generation;
    uint64_t last;
    uint64_t last_erasure; /* Before the view was taken. */
    uint64_t next_row_id;
    lm_slice slice;
    lamina_value *values;
    lm_buffer key;
    lm_sorter by_row_id; /* Lives, by their owner and then their version. */
    lm_sorter by_key;
    const lm_index *unique; /* Whose keys `by_key` has, after those of the primary key. */
    lm_sorter tally;        /* Births and deaths, by version. */
    uint64_t ended_rows;
    uint64_t deaths;

    uint64_t rows; /* While the tally is compared with the history. */
    lm_record next;
    bool has_next;
} row_check;

static bool add_life(lm_sorter *lives, lm_buffer *owner, life span, lamina_status *status) {
    lm_put_ordered(owner, span.version);
    return lm_buffer_ok(owner, status) &&
           lm_sorter_add(lives, lm_buffer_bytes(owner), (lm_bytes){(const char *)&span, sizeof span}, status);
}

static bool add_to_tally(row_check *self, const lm_event *event, lamina_status *status) {
    uint64_t version = __builtin_bswap64(event->version);
    return lm_sorter_add(&self->tally, (lm_bytes){(const char *)&version, sizeof version},
                         lm_bytes_of(event->birth ? "+" : ""), status);
}

static bool check_values(row_check *self, const lm_lookup *row, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    if (!lm_slice_seek(&self->slice, self->generation->view, row, status) ||
        !lm_slice_row(&self->slice, row->position.row, self->values, status)) {
        return false;
    }
    for (size_t i = 0; i < schema->width; i++) {
        const lamina_column *column = &schema->columns[i].declared;
        const lamina_value *value = &self->values[i];
        if (lm_column_holds(&schema->columns[i], value)) continue;
        lm_report(self->checker, "row %" PRIu64 " has %s in column '%s'", row->sort_key.address.row_id,
                  lm_is_null(value) ? "NULL" : "a value of another type", column->name);
    }
    return true;
}

static bool take_birth(row_check *self, const lm_lookup *row, lamina_status *status) {
    const lm_view *view = self->generation->view;
    life span = {.version = row->sort_key.address.version};
    if (!lm_lookup_end(view, (lm_horizon){.commit = self->last}, row, &span.end, status)) return false;
    self->ended_rows += span.end != 0;
    if (row->sort_key.address.row_id >= self->next_row_id)
        lm_report(self->checker, "row %" PRIu64 " has an id that was never given",
                  row->sort_key.address.row_id);
    bool is_latest = span.end == 0 && (self->generation->end == 0 || self->generation->end > self->last);
    if (is_latest && !check_values(self, row, status)) return false;
    lm_buffer_clear(&self->key);
    lm_put_ordered(&self->key, row->sort_key.address.row_id);
    if (!add_life(&self->by_row_id, &self->key, span, status)) return false;
    return self->slice.schema->definition.key_count == 0 ||
           (lm_slice_seek(&self->slice, view, row, status) &&
            lm_slice_key(&self->slice, row->position.row, self->values, &self->key, status) &&
            add_life(&self->by_key, &self->key, span, status));
}

static lm_step take_event(void *context, const lm_event *event, lamina_status *status) {
    row_check *self = context;
    self->deaths += !event->birth;
    return lm_continue_if(add_to_tally(self, event, status) &&
                          (!event->birth || take_birth(self, &event->row, status)));
}

static bool check_lives(row_check *self, lm_sorter *lives, const char *what, lamina_status *status) {
    lm_buffer *owner = &self->key;
    life previous = {0};
    lm_buffer_clear(owner);
    if (!lm_sorter_sort(lives, status)) return false;
    for (;;) {
        lm_record record;
        bool found = false;
        life span;
        if (!lm_sorter_next(lives, &record, &found, status)) return false;
        if (!found) return true;
        memcpy(&span, record.payload.data, sizeof span);
        record.key.size -= sizeof span.version;
        if (lm_bytes_equal(record.key, lm_buffer_bytes(owner)) &&
            (previous.end == 0 || previous.end > span.version)) {
            lm_report(self->checker, "two rows have the same %s at version %" PRIu64, what, span.version);
        }
        previous = span;
        lm_buffer_clear(owner);
        lm_put(owner, record.key.data, record.key.size);
        if (!lm_buffer_ok(owner, status)) return false;
    }
}

static lm_step check_count(void *context, const lm_table_commit *record, lamina_status *status) {
    row_check *self = context;
    uint64_t version = record->commit.version;
    if (version > self->last || (self->generation->end != 0 && version >= self->generation->end))
        return LM_STOP;
    while (self->has_next && lm_bytes_head(self->next.key) <= version) {
        self->rows += self->next.payload.size > 0 ? 1 : UINT64_MAX;
        if (!lm_sorter_next(&self->tally, &self->next, &self->has_next, status)) return LM_FAILED;
    }
    lamina_status expired;
    lm_catalog *catalog = &self->checker->engine->catalog;
    uint64_t recorded = record->rows;
    lm_table_amend(catalog, self->table, &(lamina_commit_info){.version = version}, &recorded);
    if (self->rows != recorded && lm_table_last_erasure(catalog, self->table) == self->last_erasure &&
        lm_table_retains(catalog, self->table, version, version, &expired)) {
        lm_report(self->checker, "version %" PRIu64 " has %" PRId64 " rows, but its commit left %" PRIu64,
                  version, (int64_t)self->rows, recorded);
    }
    return LM_CONTINUE;
}

static lm_step add_indexed_life(void *context, const lm_event *birth, lamina_status *status) {
    row_check *self = context;
    const lm_view *view = self->generation->view;
    const lm_lookup *row = &birth->row;
    uint64_t end = 0;
    if (!lm_lookup_end(view, (lm_horizon){.commit = self->last}, row, &end, status)) return LM_FAILED;
    if (end != 0) return LM_CONTINUE;
    if (!lm_slice_seek(&self->slice, view, row, status)) return LM_FAILED;
    for (size_t i = 0; i < self->unique->width; i++) {
        lamina_value value;
        if (!lm_slice_value(&self->slice, self->unique->columns[i], row->position.row, &value, status))
            return LM_FAILED;
        if (lm_is_null(&value)) return LM_CONTINUE;
    }
    if (!lm_slice_index_key(&self->slice, self->unique, row->position.row, &self->key, status))
        return LM_FAILED;
    return lm_continue_if(add_life(&self->by_key, &self->key, (life){birth->version, 0}, status));
}

/* From the rows of the latest version alone, so that it does not depend on the annexes. */
static bool check_unique_indexes(row_check *self, lamina_status *status) {
    const lm_schema *schema = self->slice.schema;
    const lm_event_range births = {0, self->last, .births = true};
    if (self->generation->end != 0 && self->generation->end <= self->last) return true;
    for (size_t i = 0; i < schema->definition.index_count; i++) {
        char what[LAMINA_MAX_NAME_BYTES + 32];
        self->unique = &schema->indexes[i];
        if (!self->unique->declared.unique) continue;
        snprintf(what, sizeof what, "values in unique index '%s'", self->unique->declared.name);
        lm_sorter_free(&self->by_key);
        if (!lm_events_visit(self->generation->view, births, add_indexed_life, self, status)) return false;
        if (!check_lives(self, &self->by_key, what, status)) return false;
    }
    return true;
}

static bool check_every_life(row_check *self, lamina_status *status) {
    const lm_event_range all = {0, self->last, true, true};
    if (!lm_events_visit(self->generation->view, all, take_event, self, status)) return false;
    if (self->deaths != self->ended_rows) {
        lm_report(self->checker, "%" PRIu64 " ends and kills are stored for %" PRIu64 " dead rows",
                  self->deaths, self->ended_rows);
    }
    if (!check_lives(self, &self->by_row_id, "id", status)) return false;
    if (!check_lives(self, &self->by_key, "key", status)) return false;
    if (!check_unique_indexes(self, status)) return false;
    if (!lm_sorter_sort(&self->tally, status)) return false;
    if (!lm_sorter_next(&self->tally, &self->next, &self->has_next, status)) return false;
    return lm_table_commits_visit(self->slice.env->store, self->table->id, self->generation->start, false,
                                  check_count, self, status);
}

/* A backup is often checked on a disk that is read-only, so its own staging directory may not do. */
static const char *sorting_directory(const lm_env *env) {
    return access(env->staging, W_OK) == 0 ? env->staging : lm_temporary_directory();
}

/* Checks them up to the version `last`. */
static bool check_generation_rows(lm_checker *checker, const lm_table *table, const lm_generation *generation,
                                  uint64_t last, uint64_t last_erasure, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    const lm_schema *schema = lm_table_schema(catalog, table, last);
    row_check self = {.checker = checker,
                      .table = table,
                      .generation = generation,
                      .last = last,
                      .last_erasure = last_erasure,
                      .slice = {.env = &catalog->env, .schema = schema}};
    lm_catalog_lock(catalog);
    self.next_row_id = table->next_row_id;
    lm_catalog_unlock(catalog);
    self.by_row_id.directory = self.by_key.directory = self.tally.directory =
        sorting_directory(&catalog->env);
    bool ok = LM_NEW(self.values, schema->width, status) && check_every_life(&self, status);
    lm_slice_free(&self.slice);
    free(self.values);
    lm_buffer_free(&self.key);
    lm_sorter_free(&self.by_row_id);
    lm_sorter_free(&self.by_key);
    lm_sorter_free(&self.tally);
    return ok;
}

/* ---- What belongs to no table ------------------------------------------------------------------------ */

typedef struct {
    lm_checker *checker;
    lm_moment previous;
} commit_check;

static lm_step check_commit(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    commit_check *self = context;
    lm_moment moment;
    if (!lm_commit_parse(key, value, &moment, status)) return LM_FAILED;
    if (moment.version != self->previous.version + 1) {
        lm_report(self->checker, "the record of commit %" PRIu64 " is missing", self->previous.version + 1);
    } else if (moment.version > 1 && moment.time <= self->previous.time) {
        lm_report(self->checker, "commit %" PRIu64 " is not later than the one before it", moment.version);
    }
    self->previous = moment;
    return LM_CONTINUE;
}

static bool check_commits(lm_checker *checker, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    const lm_range commits = {.prefix = LM_KEY(LM_KEY_COMMIT)};
    uint64_t latest = lm_catalog_visible(catalog).version;
    commit_check self = {.checker = checker};
    if (!lm_store_visit(catalog->env.store, &commits, check_commit, &self, status)) return false;
    if (self.previous.version < latest)
        lm_report(checker, "the record of commit %" PRIu64 " is missing", latest);
    return true;
}

static lm_bytes id_bytes(const uint64_t *id) {
    return (lm_bytes){(const char *)id, sizeof *id};
}

/* The part's id is the last number in the key of a descriptor, an annex's record and a pending record. */
static lm_step note_owner(void *owned, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    uint64_t id = lm_key_number(key, (key.size - 1) / sizeof(uint64_t) - 1);
    return lm_continue_if(lm_set_add(owned, id_bytes(&id), status));
}

static lm_step note_part(void *id, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    *(uint64_t *)id = lm_key_number(key, 0);
    return LM_STOP;
}

/* The least id from `from` on that has chunks in the space, or UINT64_MAX. */
static bool next_part(lm_store *store, lm_space space, uint64_t from, uint64_t *id, lamina_status *status) {
    const lm_range chunks = {
        .space = space, .prefix = LM_KEY(LM_KEY_CHUNK), .from = LM_KEY(LM_KEY_CHUNK, from)};
    *id = UINT64_MAX;
    return lm_store_visit(store, &chunks, note_part, id, status);
}

/* Parts go from pending to described, and back, only under the commit lock. Annexes do so at any time,
 * so the pending records are read both before and after theirs. */
static bool list_owned(lm_engine *engine, lm_set *owned, lamina_status *status) {
    lm_store *store = engine->catalog.env.store;
    const lm_range descriptors = {.prefix = LM_KEY(LM_KEY_DESCRIPTOR)};
    const lm_range pending = {.prefix = LM_KEY(LM_KEY_PENDING)};
    const lm_range annexes = {.prefix = LM_KEY(LM_KEY_ANNEX)};
    lm_lock(&engine->commit_lock);
    bool ok = lm_store_visit(store, &descriptors, note_owner, owned, status) &&
              lm_store_visit(store, &pending, note_owner, owned, status) &&
              lm_store_visit(store, &annexes, note_owner, owned, status) &&
              lm_store_visit(store, &pending, note_owner, owned, status);
    lm_unlock(&engine->commit_lock);
    return ok;
}

/* Chunks come after their pending record and go before it. So a part is an orphan if its chunks are there
 * both before and after a listing of owners that lacks it. */
static bool check_orphans(lm_checker *checker, lm_space space, lamina_status *status) {
    lm_store *store = checker->engine->catalog.env.store;
    LM_LIST(uint64_t) stored = {0};
    lm_set owned = {0};
    uint64_t id = 0;
    bool ok = next_part(store, space, 0, &id, status);
    while (ok && id != UINT64_MAX)
        ok = LM_PUSH(&stored, id, status) && next_part(store, space, id + 1, &id, status);
    ok = ok && list_owned(checker->engine, &owned, status);
    for (size_t i = 0; ok && i < stored.count; i++) {
        if (lm_set_has(&owned, id_bytes(&stored.items[i]))) continue;
        ok = next_part(store, space, stored.items[i], &id, status);
        if (ok && id == stored.items[i])
            lm_report(checker, "part %" PRIu64 " is stored, but belongs to no table", id);
    }
    free(stored.items);
    lm_set_free(&owned);
    return ok;
}

/* A part that is both described and pending would be deleted by the next open. */
static lm_step check_not_pending(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    lm_checker *checker = context;
    uint64_t id = lm_key_number(key, 2);
    bool pending = false;
    lm_buffer record = {0};
    bool ok = lm_store_get(checker->engine->catalog.env.store, LM_RECORDS, LM_KEY(LM_KEY_PENDING, id),
                           &record, &pending, status);
    lm_buffer_free(&record);
    if (pending) lm_report(checker, "part %" PRIu64 " belongs to a table, but is also pending", id);
    return lm_continue_if(ok);
}

static bool check_descriptors(lm_checker *checker, lamina_status *status) {
    lm_engine *engine = checker->engine;
    const lm_range descriptors = {.prefix = LM_KEY(LM_KEY_DESCRIPTOR)};
    lm_lock(&engine->commit_lock);
    bool ok = lm_store_visit(engine->catalog.env.store, &descriptors, check_not_pending, checker, status);
    lm_unlock(&engine->commit_lock);
    return ok;
}

static lm_step check_grave(void *context, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value;
    lm_checker *checker = context;
    lm_table *table = NULL;
    bool ok = lm_grave_load(checker->engine->catalog.env.store, lm_key_number(key, 1), &table, status);
    lm_table_free(table);
    return lm_continue_if(lm_reported(checker, ok, status));
}

/* They are read one at a time, and not into the catalog, since there may be any number. */
static bool check_graves(lm_checker *checker, lamina_status *status) {
    const lm_range graves = {.prefix = LM_KEY(LM_KEY_GRAVE)};
    return lm_store_visit(checker->engine->catalog.env.store, &graves, check_grave, checker, status);
}

static bool check_format(lm_store *store, lamina_status *status) {
    unsigned format = 0;
    return lm_store_format(store, &format, status);
}

bool lm_check_store(lm_checker *checker, lamina_status *status) {
    static const lm_key_kind OTHER_KINDS[] = {LM_KEY_EXPIRED,    LM_KEY_GENERATION, LM_KEY_JOB,
                                              LM_KEY_JOB_TABLES, LM_KEY_PUBLISHED,  LM_KEY_SCHEMA,
                                              LM_KEY_TAG,        LM_KEY_REVERTED,   LM_KEY_PAST_NAME,
                                              LM_KEY_AMENDMENTS, LM_KEY_PURGE};
    lm_store *store = checker->engine->catalog.env.store;
    for (size_t i = 0; i < LM_LENGTH(OTHER_KINDS); i++) {
        if (!lm_reported(checker, lm_store_verify(store, LM_KEY(OTHER_KINDS[i]), status), status))
            return false;
    }
    return lm_reported(checker, check_format(store, status), status) &&
           lm_reported(checker, check_commits(checker, status), status) &&
           lm_reported(checker, check_graves(checker, status), status) &&
           lm_reported(checker, check_descriptors(checker, status), status) &&
           lm_reported(checker, check_orphans(checker, LM_RECORDS, status), status) &&
           lm_reported(checker, check_orphans(checker, LM_FILES, status), status);
}

/* ---- A table ----------------------------------------------------------------------------------------- */

static lm_step parse_entry(void *layout, lm_bytes key, lm_bytes value, lamina_status *status) {
    lm_entry *entry = NULL;
    bool ok = lm_entry_parse(key, value, layout, &entry, status);
    lm_entry_release(entry);
    return lm_continue_if(ok);
}

/* Tails are read from memory, so this is what notices damage to their records. */
static bool check_tail_records(lm_store *store, uint64_t table, uint64_t generation, lamina_status *status) {
    const lm_range records = {.prefix = LM_KEY(LM_KEY_TAIL, table, generation)};
    lm_layout *layout = NULL;
    bool ok = lm_store_visit(store, &records, parse_entry, &layout, status);
    lm_layout_release(layout);
    return ok;
}

static bool check_generation(lm_checker *checker, const lm_table *table, const lm_generation *generation,
                             uint64_t last, uint64_t last_erasure, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    const lm_schema *schema = lm_table_schema(catalog, table, UINT64_MAX);
    const lm_schema *indexed =
        lm_table_schema(catalog, table, generation->end == 0 ? UINT64_MAX : generation->end - 1);
    size_t findings = checker->count;
    for (size_t i = 0; i < generation->view->count; i++) {
        lm_part *part = generation->view->sources[i].part;
        if (atomic_load(checker->stop)) return lm_fail(status, LAMINA_CLOSED, "the check was interrupted");
        if (part == NULL) continue;
        bool sound = check_part(checker, schema, part, status) &&
                     (checker->skips_annexes || lm_annexes_check(part, indexed, status));
        if (!lm_reported(checker, sound, status)) return false;
    }
    return check_tail_records(catalog->env.store, table->id, generation->start, status) &&
           (checker->count > findings ||
            check_generation_rows(checker, table, generation, last, last_erasure, status));
}

static lm_step skip_commit(void *context, const lm_table_commit *record, lamina_status *status) {
    (void)context, (void)record, (void)status;
    return LM_CONTINUE;
}

static lm_step skip_life(void *context, uint64_t erasure, const lm_erased_life *erased,
                         lamina_status *status) {
    (void)context, (void)erasure, (void)erased, (void)status;
    return LM_CONTINUE;
}

static bool check_history(lm_checker *checker, const lm_table *table, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    lm_catalog_lock(catalog);
    bool dropped_latest = lm_spans_seek(&table->expired, table->recent[0].version) != NULL;
    lm_catalog_unlock(catalog);
    if (dropped_latest) lm_report(checker, "its latest version is recorded as dropped");
    return lm_table_commits_visit(catalog->env.store, table->id, 0, false, skip_commit, NULL, status) &&
           lm_erased_visit(catalog->env.store, table->id, 0, UINT64_MAX, skip_life, NULL, status);
}

static lm_step note_generation(void *start, lm_bytes key, lm_bytes value, lamina_status *status) {
    (void)value, (void)status;
    *(uint64_t *)start = lm_key_number(key, 1);
    return LM_STOP;
}

/* Nobody would read descriptors or entries of a generation that is not listed. Needs the commit lock. */
static bool check_listed(lm_checker *checker, const lm_table *table, lm_key_kind kind,
                         lamina_status *status) {
    lm_assert_held(&checker->engine->commit_lock);
    lm_catalog *catalog = &checker->engine->catalog;
    for (lm_range records = {.prefix = LM_KEY(kind, table->id)};;) {
        uint64_t start = UINT64_MAX;
        if (!lm_store_visit(catalog->env.store, &records, note_generation, &start, status)) return false;
        if (start == UINT64_MAX) return true;
        lm_catalog_lock(catalog);
        const lm_generation *generation = lm_table_find_generation(table, start);
        bool listed = generation != NULL && generation->start == start;
        lm_catalog_unlock(catalog);
        if (!listed)
            lm_report(checker, "rows are stored for generation %" PRIu64 ", which is missing", start);
        records.from = LM_KEY(kind, table->id, start + 1);
    }
}

static bool check_owners(lm_checker *checker, const lm_table *table, lamina_status *status) {
    lm_lock(&checker->engine->commit_lock);
    bool ok = check_listed(checker, table, LM_KEY_DESCRIPTOR, status) &&
              check_listed(checker, table, LM_KEY_TAIL, status);
    lm_unlock(&checker->engine->commit_lock);
    return ok;
}

bool lm_check_table(lm_checker *checker, lm_table *table, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    uint64_t last = lm_catalog_visible(catalog).version;
    if (!lm_reported(checker, check_history(checker, table, status), status) ||
        !lm_reported(checker, check_owners(checker, table, status), status)) {
        return false;
    }
    for (uint64_t version = 0; version <= last;) {
        lm_generation generation = {0};
        uint64_t last_erasure = lm_table_last_erasure(catalog, table);
        bool ok = lm_table_generation(catalog, table, version, &generation, status) &&
                  (generation.start == 0 ||
                   check_generation(checker, table, &generation, last, last_erasure, status));
        lm_view_release(generation.view);
        if (!lm_reported(checker, ok, status)) return false;
        if (generation.end == 0) break;
        version = generation.end;
    }
    lm_table_unload(catalog, table);
    return true;
}

static bool check_table(lm_checker *checker, lamina_table_id id, lamina_status *status) {
    lm_catalog *catalog = &checker->engine->catalog;
    lm_table *table = NULL;
    if (!lm_catalog_enter_table(catalog, id, &table, status)) return false;
    checker->table = lm_table_schema(catalog, table, UINT64_MAX)->definition.name;
    bool ok = lm_check_table(checker, table, status);
    checker->table = NULL;
    lm_catalog_leave(catalog);
    return ok;
}

lamina_code lamina_check(lamina_db *db, lamina_table_id table, char **problems, lamina_status *status) {
    lm_checker checker = {.stop = &db->interrupted};
    bool ok = lm_db_engine(db, &checker.engine, status) &&
              (table == 0 ? lm_check_store(&checker, status) : check_table(&checker, table, status));
    if (checker.engine != NULL) lm_engine_release(checker.engine);
    return lm_checker_finish(&checker, ok, problems, status);
}
