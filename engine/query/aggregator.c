/* A block's rows are sorted into cells (cells.h), each cell's group is looked up (groups.h), and for each
 * measure the cells' tallies are merged into those of their groups (tally.h). */
#include "query/aggregator.h"

#include "query/groups.h"
#include "query/tally.h"

typedef LM_LIST(lm_tally) tally_list;

struct lm_aggregator {
    lm_grouping grouping;
    lm_groups groups;
    tally_list *totals; /* For each measure, a tally for each group. */
    lm_cells *cells;    /* These two are room to work in. */
    tally_list parts;
};

static bool is_number(lamina_type type) {
    return type.kind == LAMINA_INT || type.kind == LAMINA_BIGINT || type.kind == LAMINA_DECIMAL ||
           lm_type_storage(type) == LM_REALS;
}

static bool check_measure(const lm_measure *measure, lamina_status *status) {
    static const char *const NAMES[] = {[LAMINA_COUNT] = "count",
                                        [LAMINA_SUM] = "sum",
                                        [LAMINA_MIN] = "min",
                                        [LAMINA_MAX] = "max",
                                        [LAMINA_AVG] = "avg"};
    lamina_function function = measure->function;
    if ((unsigned)function >= LM_LENGTH(NAMES)) {
        return lm_fail(status, LAMINA_INVALID, "there is no aggregate function %d", (int)function);
    }
    if (function != LAMINA_COUNT && measure->type.kind == LAMINA_NULL) {
        return lm_fail(status, LAMINA_INVALID, "%s needs a column", NAMES[function]);
    }
    if ((function == LAMINA_SUM || function == LAMINA_AVG) && !is_number(measure->type)) {
        char name[LAMINA_TEXT_SIZE];
        return lm_fail(status, LAMINA_INVALID, "%s needs numbers, but column '%s' has the type %s",
                       NAMES[function], measure->column, lamina_type_name(measure->type, name));
    }
    return true;
}

/* Gives the groups that are new an empty tally for each measure. */
static bool cover_groups(lm_aggregator *aggregator, lamina_status *status) {
    for (size_t i = 0; i < aggregator->grouping.measure_count; i++) {
        tally_list *totals = &aggregator->totals[i];
        size_t added = aggregator->groups.count - totals->count;
        if (!LM_RESERVE(totals, added, status)) return false;
        memset(totals->items + totals->count, 0, added * sizeof *totals->items);
        totals->count += added;
    }
    return true;
}

bool lm_aggregator_create(const lm_grouping *grouping, lm_aggregator **aggregator, lamina_status *status) {
    *aggregator = NULL;
    for (size_t i = 0; i < grouping->measure_count; i++) {
        if (!check_measure(&grouping->measures[i], status)) return false;
    }
    lm_aggregator *made = NULL;
    if (!LM_NEW(made, 1, status)) return false;
    made->grouping = *grouping;
    lm_groups_start(&made->groups, grouping->groups, grouping->group_count);
    made->cells = malloc(sizeof *made->cells); /* It is large, and needs no zeroing. */
    if ((made->cells != NULL || lm_no_memory(status)) &&
        LM_NEW(made->totals, grouping->measure_count, status) && cover_groups(made, status)) {
        *aggregator = made;
        return true;
    }
    lm_aggregator_free(made);
    return false;
}

void lm_aggregator_free(lm_aggregator *aggregator) {
    if (aggregator == NULL) return;
    for (size_t i = 0; aggregator->totals != NULL && i < aggregator->grouping.measure_count; i++) {
        tally_list *totals = &aggregator->totals[i];
        lm_tallies_release(&aggregator->grouping.measures[i], totals->items, totals->count);
        free(totals->items);
    }
    lm_groups_free(&aggregator->groups);
    free(aggregator->totals);
    free(aggregator->cells);
    free(aggregator->parts.items);
    free(aggregator);
}

bool lm_aggregator_add(lm_aggregator *aggregator, const lm_vector *const *inputs, uint32_t count,
                       const lm_mask *rows, lamina_status *status) {
    if (lm_mask_empty(rows)) return true;
    const lm_grouping *grouping = &aggregator->grouping;
    lm_cells *cells = aggregator->cells;
    lm_cells_assign(cells, inputs, grouping->group_count, count, rows);
    bool ok = lm_groups_find(&aggregator->groups, inputs, cells, status) &&
              cover_groups(aggregator, status) && LM_RESERVE(&aggregator->parts, cells->count, status);
    for (size_t i = 0; ok && i < grouping->measure_count; i++) {
        const lm_measure *measure = &grouping->measures[i];
        lm_tally_cells(measure, inputs[grouping->group_count + i], rows, cells, aggregator->parts.items);
        ok = lm_tallies_merge(measure, aggregator->totals[i].items, cells->groups, aggregator->parts.items,
                              cells->used, cells->used_count, status);
    }
    return ok;
}

bool lm_aggregator_absorb(lm_aggregator *aggregator, const lm_aggregator *other, lamina_status *status) {
    uint32_t *groups = aggregator->cells->groups;
    bool ok = true;
    for (size_t first = 0; ok && first < other->groups.count; first += LM_BLOCK_ROWS) {
        size_t rest = other->groups.count - first;
        uint32_t count = rest < LM_BLOCK_ROWS ? (uint32_t)rest : LM_BLOCK_ROWS;
        ok = lm_groups_adopt(&aggregator->groups, &other->groups, first, count, groups, status) &&
             cover_groups(aggregator, status);
        for (size_t i = 0; ok && i < aggregator->grouping.measure_count; i++) {
            ok = lm_tallies_merge(&aggregator->grouping.measures[i], aggregator->totals[i].items, groups,
                                  other->totals[i].items + first, NULL, count, status);
        }
    }
    return ok;
}

/* The bytes of the groups' texts, and of those that MIN and MAX have picked. */
static size_t result_text_size(const lm_aggregator *aggregator) {
    size_t size = aggregator->groups.texts.text.size;
    for (size_t i = 0; i < aggregator->grouping.measure_count; i++) {
        if (lm_tally_kind_of(&aggregator->grouping.measures[i]) != LM_PICKING_TEXT) continue;
        const tally_list *totals = &aggregator->totals[i];
        for (size_t group = 0; group < totals->count; group++) size += totals->items[group].best_text.size;
    }
    return size;
}

LM_SPECIALISED void prefetch_group(const lm_aggregator *aggregator, uint32_t group) {
    __builtin_prefetch(lm_group_key(&aggregator->groups, group));
    for (size_t i = 0; i < aggregator->grouping.measure_count; i++)
        __builtin_prefetch(&aggregator->totals[i].items[group]);
}

/* Each distinct text of the group columns is copied to `text` once, and the measures' texts follow. */
static bool write_rows(const lm_aggregator *aggregator, const uint32_t *order, lamina_value *value,
                       char *text, lamina_status *status) {
    const lm_groups *groups = &aggregator->groups;
    lm_bytes shared = lm_buffer_bytes(&groups->texts.text);
    if (shared.size > 0) memcpy(text, shared.data, shared.size);
    char *end = text + shared.size;
    for (size_t row = 0; row < groups->count; row++) {
        if (row + LM_PREFETCH_DISTANCE < groups->count)
            prefetch_group(aggregator, order[row + LM_PREFETCH_DISTANCE]);
        for (size_t column = 0; column < groups->column_count; column++, value++) {
            lm_group_value(groups, order[row], column, value);
            if (value->size > 0) value->bytes = text + (value->bytes - shared.data);
        }
        for (size_t i = 0; i < aggregator->grouping.measure_count; i++, value++) {
            const lm_tally *tally = &aggregator->totals[i].items[order[row]];
            if (!lm_tally_value(&aggregator->grouping.measures[i], tally, value, status)) return false;
            if (lm_type_storage(value->type) != LM_BYTES) continue;
            value->bytes = memcpy(end, value->bytes, value->size);
            end += value->size;
        }
    }
    return true;
}

bool lm_aggregator_finish(lm_aggregator *aggregator, lamina_value **rows, size_t *row_count,
                          lamina_status *status) {
    size_t count = aggregator->groups.count;
    size_t value_count = count * (aggregator->grouping.group_count + aggregator->grouping.measure_count);
    uint32_t *order = NULL;
    lamina_value *values = NULL;
    bool ok = LM_NEW(order, count, status) && lm_groups_order(&aggregator->groups, order, status) &&
              LM_NEW(values, value_count + result_text_size(aggregator) / sizeof *values + 1, status) &&
              write_rows(aggregator, order, values, (char *)(values + value_count), status);
    free(order);
    if (!ok) free(values);
    *rows = ok ? values : NULL;
    *row_count = ok ? count : 0;
    return ok;
}
