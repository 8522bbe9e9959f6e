/* The life of a query. */
#include "database/engine.h"
#include "query/cursor.h"
#include "query/node.h"
#include "store/process.h"

#include <unistd.h>

enum { DEFAULT_MEMORY_MB = 1024, MOST_MEMORY_MB = 1 << 30, BYTES_PER_MB = 1 << 20 };

static bool equip_main_worker(lamina_query *query) {
    lm_worker *worker = &query->main;
    if (!LM_COMPILED_NEW(query, worker->streams, query->steps.count) ||
        !LM_COMPILED_NEW(query, worker->slots, query->slotted.count)) {
        return false;
    }
    for (size_t i = 0; i < query->steps.count; i++) {
        lm_plan_step *step = query->steps.items[i];
        worker->streams[i] = lm_arena_allocate(&query->arena, step->methods->stream_size, &worker->status);
        if (worker->streams[i] == NULL) return false;
        *worker->streams[i] = (lm_stream){step, worker, .scratch.status = &worker->status};
    }
    return true;
}

static bool compile(lamina_query *query, const lamina_plan *const *roots) {
    if (!LM_COMPILED_NEW(query, query->parameters, query->parameter_count) ||
        !LM_COMPILED_NEW(query, query->cursors, query->root_count)) {
        return false;
    }
    for (size_t i = 0; i < query->root_count; i++) {
        lm_plan_step *step = NULL;
        query->cursors[i].is_root = true;
        if (!lm_step_compile(query, roots[i], &step) || !lm_query_cursor_compile(&query->cursors[i], step))
            return false;
    }
    free(query->compiled.slots);
    query->compiled = (lm_compiled_map){0};
    return equip_main_worker(query);
}

lamina_code lamina_query_open(const lamina_plan *const *roots, size_t root_count, size_t parameter_count,
                              void *context, lamina_query **query, lamina_status *status) {
    lamina_query *opened = NULL;
    *query = NULL;
    if (!LM_NEW(opened, 1, status)) return status->code;
    opened->context = context;
    opened->root_count = root_count;
    opened->parameter_count = parameter_count;
    opened->batch_rows = LM_BATCH_ROWS;
    opened->main.query = opened;
    opened->clock = 1;
    opened->spill_fd = -1;
    if (lm_query_result(opened, compile(opened, roots), status) == LAMINA_OK) {
        *query = opened;
    } else {
        lamina_query_close(opened);
    }
    return status->code;
}

void lamina_query_close(lamina_query *query) {
    if (query == NULL) return;
    lamina_query_stop(query);
    for (size_t i = 0; query->main.streams != NULL && i < query->steps.count; i++) {
        if (query->main.streams[i] != NULL) lm_scratch_free(&query->main.streams[i]->scratch);
    }
    free(query->compiled.slots);
    free(query->steps.items);
    free(query->slotted.items);
    lm_arena_free(&query->arena);
    free(query);
}

static size_t budget_of(const lamina_db *db) {
    double megabytes = db != NULL && db->memory_mb > 0 ? db->memory_mb : DEFAULT_MEMORY_MB;
    return (size_t)((megabytes < MOST_MEMORY_MB ? megabytes : MOST_MEMORY_MB) * BYTES_PER_MB);
}

lamina_code lamina_query_start(lamina_query *query, const lamina_run_options *options,
                               lamina_status *status) {
    lamina_query_stop(query);
    query->options = *options;
    query->running = true;
    query->forks = lm_process_forks();
    query->budget = budget_of(options->db);
    for (size_t i = 0; options->timed && i < query->steps.count; i++) {
        lm_plan_step *step = query->steps.items[i];
        step->rows = step->nanoseconds = step->spilled_bytes = 0;
    }
    bool ok = lm_query_usable(query) &&
              (options->parameter_count <= query->parameter_count ||
               lm_fail(lm_query_status(query), LAMINA_INVALID, "there are too many parameters"));
    query->changed = 0;
    for (size_t i = 0; ok && i < options->parameter_count; i++) {
        const lamina_value value = lm_scalar_import(&options->parameters[i]);
        ok = lm_keep(query, &query->parameters[i], &value, true);
    }
    lm_query_result(query, ok, status);
    if (!ok) lamina_query_stop(query);
    return status->code;
}

void lamina_query_stop(lamina_query *query) {
    if (!query->running) return;
    query->running = false;
    /* What a run holds is not a forked child's to release. */
    if (query->forks != lm_process_forks()) return;
    for (size_t i = 0; i < query->root_count; i++) lm_query_cursor_reset(&query->cursors[i]);
    for (size_t i = 0; i < query->steps.count; i++) {
        lm_plan_step *step = query->steps.items[i];
        if (step->methods->release != NULL) step->methods->release(step);
        lm_stream_release(query->main.streams[i]);
    }
    lm_worker_release_slots(&query->main);
    lm_release_holders(query);
    for (size_t i = 0; i < query->parameter_count; i++) lm_forget(&query->parameters[i]);
    lm_arena_free(&query->lasting_bytes);
    if (query->spill_fd < 0) return;
    close(query->spill_fd);
    query->spill_fd = -1;
    query->spill_size = 0;
}

lamina_code lamina_query_cursor(lamina_query *query, size_t root, lamina_cursor **cursor,
                                lamina_status *status) {
    bool ok = lm_query_usable(query) &&
              (root < query->root_count ||
               lm_fail(lm_query_status(query), LAMINA_INVALID, "there is no root %zu", root));
    *cursor = ok ? &query->cursors[root] : NULL;
    if (ok) lm_query_cursor_reset(*cursor);
    return lm_query_result(query, ok, status);
}

lamina_profile lamina_query_profile(const lamina_query *query, const lamina_plan *node) {
    lamina_profile profile = {0};
    for (size_t i = 0; i < query->steps.count; i++) {
        const lm_plan_step *step = query->steps.items[i];
        if (step->plan != node) continue;
        profile.rows += step->rows;
        profile.nanoseconds += step->nanoseconds;
        profile.spilled_bytes += step->spilled_bytes;
    }
    return profile;
}
