/* A block's rows are sorted into cells (cells.h), each cell's group is looked up (groups.h), and for each
 * measure the cells' tallies are merged into those of their groups (tally.h). */
#include "query/aggregator.h"

#include "query/groups.h"
#include "query/tally.h"

typedef LM_LIST(lm_tally) tally_list;

/* The tallies of a measure, or of its high halves. */
typedef struct {
    lm_measure measure;
    bool high_halves;
    size_t input;
    tally_list tallies; /* One for each group. */
} total;

struct lm_aggregator {
    lm_grouping grouping;
    lm_groups groups;
    total *totals; /* In the order of the measures; high halves follow their low ones. */
    size_t total_count;
    lm_cells *cells; /* These two are room to work in. */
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
    for (size_t i = 0; i < aggregator->total_count; i++) {
        tally_list *totals = &aggregator->totals[i].tallies;
        size_t added = aggregator->groups.count - totals->count;
        if (!LM_RESERVE(totals, added, status)) return false;
        memset(totals->items + totals->count, 0, added * sizeof *totals->items);
        totals->count += added;
    }
    return true;
}

static bool list_totals(lm_aggregator *aggregator, lamina_status *status) {
    const lm_grouping *grouping = &aggregator->grouping;
    if (!LM_NEW(aggregator->totals, 2 * grouping->measure_count, status)) return false;
    for (size_t i = 0; i < grouping->measure_count; i++) {
        total next = {.measure = grouping->measures[i], .input = grouping->group_count + i};
        aggregator->totals[aggregator->total_count++] = next;
        next.high_halves = true;
        if (lm_measure_has_halves(&next.measure)) aggregator->totals[aggregator->total_count++] = next;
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
    if ((made->cells != NULL || lm_no_memory(status)) && list_totals(made, status) &&
        cover_groups(made, status)) {
        *aggregator = made;
        return true;
    }
    lm_aggregator_free(made);
    return false;
}

void lm_aggregator_free(lm_aggregator *aggregator) {
    if (aggregator == NULL) return;
    for (size_t i = 0; i < aggregator->total_count; i++) {
        tally_list *totals = &aggregator->totals[i].tallies;
        lm_tallies_release(&aggregator->totals[i].measure, totals->items, totals->count);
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
    for (size_t i = 0; ok && i < aggregator->total_count; i++) {
        const total *into = &aggregator->totals[i];
        lm_tally_cells(&into->measure, into->high_halves, inputs[into->input], rows, cells,
                       aggregator->parts.items);
        ok = lm_tallies_merge(&into->measure, into->tallies.items, cells->groups, aggregator->parts.items,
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
        for (size_t i = 0; ok && i < aggregator->total_count; i++) {
            const total *into = &aggregator->totals[i];
            ok = lm_tallies_merge(&into->measure, into->tallies.items, groups,
                                  other->totals[i].tallies.items + first, NULL, count, status);
        }
    }
    return ok;
}

/* The bytes of the groups' texts, of those that MIN and MAX have picked, and of sums that may be wide. */
static size_t result_text_size(const lm_aggregator *aggregator) {
    size_t size = aggregator->groups.texts.text.size;
    for (size_t i = 0; i < aggregator->total_count; i++) {
        const lm_measure *measure = &aggregator->totals[i].measure;
        const tally_list *totals = &aggregator->totals[i].tallies;
        bool sums_decimals = measure->function == LAMINA_SUM && measure->type.kind == LAMINA_DECIMAL;
        if (sums_decimals && !aggregator->totals[i].high_halves) size += totals->count * LAMINA_WIDE_BYTES;
        if (lm_tally_kind_of(measure) != LM_PICKING_TEXT) continue;
        for (size_t group = 0; group < totals->count; group++) size += totals->items[group].best_text.size;
    }
    return size;
}

LM_SPECIALISED void prefetch_group(const lm_aggregator *aggregator, uint32_t group) {
    __builtin_prefetch(lm_group_key(&aggregator->groups, group));
    for (size_t i = 0; i < aggregator->total_count; i++)
        __builtin_prefetch(&aggregator->totals[i].tallies.items[group]);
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
        for (size_t i = 0; i < aggregator->total_count; i++, value++) {
            const lm_measure *measure = &aggregator->totals[i].measure;
            const lm_tally *tally = &aggregator->totals[i].tallies.items[order[row]];
            const lm_tally *high = NULL;
            if (lm_measure_has_halves(measure)) high = &aggregator->totals[++i].tallies.items[order[row]];
            char room[LAMINA_WIDE_BYTES];
            if (!lm_tally_value(measure, tally, high, value, room, status)) return false;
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
