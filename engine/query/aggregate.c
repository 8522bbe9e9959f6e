/* Counts and aggregates, with the blocks spread over threads. */
#include "query/aggregator.h"
#include "read/handles.h"
#include "table/cursor.h"

/* Starting a thread costs about as much as grouping this many rows. */
enum { ROWS_PER_THREAD = 8 * LM_BLOCK_ROWS };

#define NO_COLUMN SIZE_MAX

typedef struct {
    lm_scan_plan scan_plan;
    lm_grouping grouping;
    LM_LIST(size_t) inputs; /* The column of each group and measure. A plain count has none. */
    LM_LIST(lamina_type) groups;
    LM_LIST(lm_measure) measures;
} job;

/* Each takes a fixed share of the blocks, so that sums of doubles come out the same every time. */
typedef struct {
    const job *job;
    lm_cursor cursor;
    lm_aggregator *aggregator; /* NULL in a plain count. */
    const lm_vector **vectors;
    uint64_t count;
    pthread_t thread;
    bool has_thread;
    bool ok;
    lamina_status status;
} worker;

static bool take_rows(worker *self, lamina_status *status) {
    lm_cursor *cursor = &self->cursor;
    if (self->aggregator == NULL) {
        self->count += lm_mask_count(&cursor->rows);
        return true;
    }
    for (size_t i = 0; i < self->job->inputs.count; i++) {
        size_t column = self->job->inputs.items[i];
        if (column == NO_COLUMN) continue;
        if (!lm_slice_vector(&cursor->slice, column, &cursor->rows, &self->vectors[i], status)) return false;
    }
    return lm_aggregator_add(self->aggregator, self->vectors, cursor->slice.count, &cursor->rows, status);
}

static void *work(void *context) {
    worker *self = context;
    bool found = true;
    self->ok = true;
    while (self->ok && found) {
        self->ok = lm_cursor_advance(&self->cursor, &found, &self->status) &&
                   (!found || take_rows(self, &self->status));
    }
    return NULL;
}

static unsigned count_workers(const lm_scan_plan *scan_plan) {
    uint64_t useful = scan_plan->by_key ? 1 : scan_plan->snapshot->rows / ROWS_PER_THREAD + 1;
    unsigned threads = scan_plan->snapshot->env->threads;
    return useful < threads ? (unsigned)useful : threads;
}

/* Leaves the whole result with the first worker. */
static bool run_workers(worker *workers, unsigned count, lamina_status *status) {
    for (unsigned i = 1; i < count; i++) {
        workers[i].has_thread = pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
    }
    for (unsigned i = 0; i < count; i++) {
        if (workers[i].has_thread) {
            pthread_join(workers[i].thread, NULL);
        } else {
            work(&workers[i]);
        }
    }
    for (unsigned i = 0; i < count; i++) {
        if (!workers[i].ok) {
            *status = workers[i].status;
            return false;
        }
        if (i == 0) continue;
        workers[0].count += workers[i].count;
        if (workers[i].aggregator == NULL) continue;
        if (!lm_aggregator_absorb(workers[0].aggregator, workers[i].aggregator, status)) return false;
    }
    return true;
}

/* Without `rows`, it only counts. */
static bool run(const job *self, uint64_t *count, lamina_value **rows, size_t *row_count,
                lamina_status *status) {
    unsigned worker_count = count_workers(&self->scan_plan);
    worker *workers = NULL;
    if (!LM_NEW(workers, worker_count, status)) return false;
    bool ok = true;
    for (unsigned i = 0; ok && i < worker_count; i++) {
        workers[i].job = self;
        lm_cursor_start(&workers[i].cursor, &self->scan_plan, i, worker_count);
        ok = rows == NULL || (lm_aggregator_create(&self->grouping, &workers[i].aggregator, status) &&
                              LM_NEW(workers[i].vectors, self->inputs.count, status));
    }
    ok = ok && run_workers(workers, worker_count, status) &&
         (rows == NULL || lm_aggregator_finish(workers[0].aggregator, rows, row_count, status));
    *count = workers[0].count;
    for (unsigned i = 0; i < worker_count; i++) {
        lm_cursor_free(&workers[i].cursor);
        lm_aggregator_free(workers[i].aggregator);
        free(workers[i].vectors);
    }
    free(workers);
    return ok;
}

static bool count_rows(const lm_snapshot *snapshot, const lamina_filter *filter, uint64_t *count,
                       lamina_status *status) {
    *count = snapshot->rows;
    if (filter == NULL || filter->count == 0) return true;
    job counting = {0};
    bool ok = lm_scan_plan_prepare(&counting.scan_plan, snapshot, filter, status) &&
              run(&counting, count, NULL, NULL, status);
    lm_scan_plan_free(&counting.scan_plan);
    return ok;
}

static bool bind_measure(job *self, const lm_schema *schema, const lamina_measure *asked,
                         lamina_status *status) {
    lm_measure measure = {.function = asked->function};
    size_t column = NO_COLUMN;
    if (asked->function > LAMINA_AVG)
        return lm_fail(status, LAMINA_INVALID, "a measure has an unknown function");
    if (asked->column != NULL || asked->function != LAMINA_COUNT) {
        if (!lm_schema_find_readable(schema, asked->column, &column, status)) return false;
        measure.type = lm_schema_type_at(schema, column);
        measure.column = lm_schema_name_at(schema, column);
    }
    return LM_PUSH(&self->inputs, column, status) && LM_PUSH(&self->measures, measure, status);
}

static bool bind(job *self, const lm_schema *schema, const lamina_aggregation *aggregation,
                 lamina_status *status) {
    for (size_t i = 0; i < aggregation->group_count; i++) {
        size_t column = 0;
        if (!lm_schema_find_readable(schema, aggregation->group_by[i], &column, status) ||
            !LM_PUSH(&self->inputs, column, status) ||
            !LM_PUSH(&self->groups, lm_schema_type_at(schema, column), status)) {
            return false;
        }
    }
    for (size_t i = 0; i < aggregation->measure_count; i++) {
        if (!bind_measure(self, schema, &aggregation->measures[i], status)) return false;
    }
    self->grouping =
        (lm_grouping){self->groups.items, self->groups.count, self->measures.items, self->measures.count};
    return self->inputs.count > 0 ||
           lm_fail(status, LAMINA_INVALID, "an aggregate needs a group or a measure");
}

static bool aggregate_rows(const lm_snapshot *snapshot, const lamina_aggregation *aggregation,
                           lamina_value **rows, size_t *row_count, lamina_status *status) {
    job grouping = {0};
    uint64_t unused = 0;
    bool ok = bind(&grouping, snapshot->schema, aggregation, status) &&
              lm_scan_plan_prepare(&grouping.scan_plan, snapshot, aggregation->filter, status) &&
              run(&grouping, &unused, rows, row_count, status);
    lm_scan_plan_free(&grouping.scan_plan);
    free(grouping.inputs.items);
    free(grouping.groups.items);
    free(grouping.measures.items);
    return ok;
}

lamina_code lamina_count(lamina_table *table, const lamina_filter *filter, uint64_t *count,
                         lamina_status *status) {
    bool ok = lm_txn_usable(table->txn, status) && count_rows(&table->snapshot, filter, count, status) &&
              lm_table_note_read(table, filter, status);
    return lm_result(ok, status);
}

lamina_code lamina_aggregate(lamina_table *table, const lamina_aggregation *aggregation, lamina_value **rows,
                             size_t *row_count, lamina_status *status) {
    *rows = NULL;
    *row_count = 0;
    bool ok = lm_txn_usable(table->txn, status) && lm_table_note_read(table, aggregation->filter, status) &&
              aggregate_rows(&table->snapshot, aggregation, rows, row_count, status);
    return lm_result(ok, status);
}
