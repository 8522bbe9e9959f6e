#include "aggregation.h"

#include "convert.h"

#include <math.h>
#include <stdlib.h>

lq_aggregation *lq_aggregation_new(size_t group_count, size_t measure_count, size_t criterion_count) {
    lq_aggregation *aggregation = malloc(sizeof *aggregation);
    if (aggregation == NULL) return NULL;
    *aggregation = (lq_aggregation){.groups = calloc(group_count + 1, sizeof(size_t)),
                                    .group_count = group_count,
                                    .measures = calloc(measure_count + 1, sizeof(lq_measure)),
                                    .measure_count = measure_count,
                                    .criteria = calloc(criterion_count + 1, sizeof(lq_criterion)),
                                    .criterion_count = criterion_count};
    if (aggregation->groups != NULL && aggregation->measures != NULL && aggregation->criteria != NULL) {
        return aggregation;
    }
    lq_aggregation_free(aggregation);
    return NULL;
}

void lq_aggregation_free(lq_aggregation *aggregation) {
    if (aggregation == NULL) return;
    lq_aggregation_reset(aggregation);
    free(aggregation->groups);
    free(aggregation->measures);
    free(aggregation->criteria);
    free(aggregation);
}

void lq_aggregation_reset(lq_aggregation *aggregation) {
    lamina_free(aggregation->rows);
    aggregation->rows = NULL;
    aggregation->row_count = 0;
}

static bool build_filter(const lq_aggregation *aggregation, const lamina_column *columns,
                         sqlite3_stmt *operands, lq_filter *filter, lamina_status *status) {
    for (size_t i = 0; i < aggregation->criterion_count; i++) {
        const lq_criterion *criterion = &aggregation->criteria[i];
        const lamina_column *column = &columns[criterion->column];
        lq_filter_begin(filter, column->name, column->type, criterion->comparison);
        for (size_t j = 0; j < criterion->operand_count; j++) {
            if (sqlite3_step(operands) != SQLITE_ROW) {
                filter->inexact = true; /* SQLite's own plan reports what is wrong. */
                return true;
            }
            if (!lq_filter_operand(filter, sqlite3_column_value(operands, 0), status)) return false;
        }
        if (!lq_filter_end(filter, status)) return false;
    }
    return true;
}

/* A NaN among the values shows in their sum, mean and maximum. For a count or a minimum, ask for one more. */
static size_t list_measures(const lq_aggregation *aggregation, const lamina_column *columns,
                            lamina_measure *measures) {
    size_t count = aggregation->measure_count;
    for (size_t i = 0; i < aggregation->measure_count; i++) {
        const lq_measure *measure = &aggregation->measures[i];
        measures[i].function = measure->function;
        if (measure->column == LQ_NO_COLUMN) continue;
        const lamina_column *column = &columns[measure->column];
        measures[i].column = column->name;
        bool hides_nan = measure->function == LAMINA_COUNT || measure->function == LAMINA_MIN;
        if (hides_nan && lq_is_real(column->type))
            measures[count++] = (lamina_measure){LAMINA_MAX, column->name};
    }
    return count;
}

static bool sqlite_would_agree(const lq_aggregation *aggregation) {
    for (size_t row = 0; row < aggregation->row_count; row++) {
        for (size_t i = 0; i < aggregation->width; i++) {
            const lamina_value *value = &aggregation->rows[row * aggregation->width + i];
            /* A measure that is a long decimal becomes a double either way. */
            bool must_survive = i < aggregation->group_count || lq_is_real(value->type);
            if (must_survive && lq_value_is_lost(value)) return false;
        }
    }
    return true;
}

bool lq_aggregation_run(lq_aggregation *aggregation, lamina_table *table, sqlite3_stmt *operands,
                        bool *answered, lamina_status *status) {
    const lamina_column *columns = lamina_table_definition(table)->columns;
    const char **groups = calloc(aggregation->group_count + 1, sizeof *groups);
    lamina_measure *measures = calloc(aggregation->measure_count * 2 + 1, sizeof *measures);
    lq_filter filter = {0};
    *answered = false;
    lq_aggregation_reset(aggregation);

    bool ok = groups != NULL && measures != NULL
                  ? build_filter(aggregation, columns, operands, &filter, status)
                  : lq_no_memory(status);
    if (ok && !filter.inexact) {
        for (size_t i = 0; i < aggregation->group_count; i++)
            groups[i] = columns[aggregation->groups[i]].name;
        const lamina_filter conditions = lq_filter_conditions(&filter);
        const lamina_aggregation request = {.group_by = groups,
                                            .group_count = aggregation->group_count,
                                            .measures = measures,
                                            .measure_count = list_measures(aggregation, columns, measures),
                                            .filter = &conditions};
        aggregation->width = request.group_count + request.measure_count;
        lamina_code code =
            lamina_aggregate(table, &request, &aggregation->rows, &aggregation->row_count, status);
        ok = code == LAMINA_OK || code == LAMINA_LIMIT;
        *answered = code == LAMINA_OK && sqlite_would_agree(aggregation);
    }
    lq_filter_free(&filter);
    free(measures);
    free(groups);
    return ok;
}
