#include "source.h"

#include "access.h"
#include "aggregation.h"
#include "convert.h"
#include "lamina_private.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FEWEST_PLANNED_ROWS 100
#define GROWTH_BEFORE_REPLANNING 16
#define SQLITE_MOST_COLUMNS 2000
#define MOST_TABLE_COLUMNS (SQLITE_MOST_COLUMNS - LQ_CHANGE_COLUMNS)

/* Begins the names that we make up, here and in quoting.lua. It is not UTF-8, so no column has it. */
#define INTERNAL "\377"

static const lamina_type BIGINT = {.kind = LAMINA_BIGINT};
static const lamina_type TIMESTAMP = {.kind = LAMINA_TIMESTAMP};

__attribute__((format(printf, 4, 5))) static bool add_column(lq_source *source, lq_role role,
                                                             lamina_type type, const char *format, ...) {
    lq_column column = {.type = type, .role = role, .twin = -1};
    if (!lq_reserve(&source->columns, &source->column_capacity, source->column_count + 1, sizeof column)) {
        return false;
    }
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&column.name, format, arguments);
    va_end(arguments);
    if (size < 0) return false;
    source->columns[source->column_count++] = column;
    return true;
}

static bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (sqlite3_stricmp(name, names[i]) == 0) return true;
    }
    return false;
}

static bool add_stored_columns(lq_source *source, const lamina_definition *definition) {
    for (size_t i = 0; i < definition->column_count; i++) {
        const lamina_column *stored = &definition->columns[i];
        if (!add_column(source, LQ_STORED, stored->type, "%s", stored->name)) return false;
        lq_column *column = &source->columns[source->column_count - 1];
        column->in_key = is_among(stored->name, definition->key, definition->key_count);
        column->partitions = is_among(stored->name, definition->partition_by, definition->partition_count);
    }
    return true;
}

/* The hidden columns come first because SQLite only says which of the first 63 a statement uses. */
static bool add_table_columns(lq_source *source, const lamina_definition *definition) {
    source->key_count = definition->key_count;
    return add_column(source, LQ_ADDRESS_ROW, BIGINT, "ROW__ID") &&
           add_column(source, LQ_ADDRESS_VERSION, BIGINT, INTERNAL "version") &&
           add_column(source, LQ_VERSION_ID, definition->versioned_on_time ? TIMESTAMP : BIGINT,
                      "VERSION__ID") &&
           add_stored_columns(source, definition);
}

/* A column of the table keeps its name, and the added one takes a number. */
static bool add_change_column(lq_source *source, lamina_type type, const char *name) {
    char unique[32];
    snprintf(unique, sizeof unique, "%s", name);
    for (int number = 2; lq_source_column(source, unique) != NULL; number++) {
        snprintf(unique, sizeof unique, "%s_%d", name, number);
    }
    return add_column(source, LQ_STORED, type, "%s", unique);
}

static bool add_changes_columns(lq_source *source, const lamina_definition *definition) {
    return add_stored_columns(source, definition) &&
           add_change_column(source, (lamina_type){.kind = LAMINA_STRING}, "_op") &&
           add_change_column(source, BIGINT, "_version") && add_change_column(source, TIMESTAMP, "_time") &&
           add_change_column(source, BIGINT, "_row_id");
}

static bool add_aggregate_columns(lq_source *source, const lamina_definition *definition) {
    const lq_aggregation *aggregation = source->aggregation;
    for (size_t i = 0; i < aggregation->group_count; i++) {
        const lamina_column *group = &definition->columns[aggregation->groups[i]];
        if (!add_column(source, LQ_STORED, group->type, "%s", group->name)) return false;
    }
    for (size_t i = 0; i < aggregation->measure_count; i++) {
        if (!add_column(source, LQ_STORED, (lamina_type){0}, INTERNAL "measure:%zu", i + 1)) return false;
    }
    return true;
}

static bool add_twins(lq_source *source, size_t number) {
    size_t count = source->column_count;
    for (size_t i = 0; i < count && source->column_count < SQLITE_MOST_COLUMNS; i++) {
        if (!lq_type_is_lossy(source->columns[i].type)) continue;
        if (!add_column(source, LQ_TWIN, BIGINT, INTERNAL "twin:%zu:%zu", number, i)) return false;
        source->columns[i].twin = (int)source->column_count - 1;
        source->columns[source->column_count - 1].twin = (int)i;
    }
    return true;
}

static bool add_columns(lq_source *source, size_t number, const lamina_definition *definition) {
    switch (source->kind) {
    case LQ_TABLE:
        return add_table_columns(source, definition) && add_twins(source, number);
    case LQ_CHANGES:
        return add_changes_columns(source, definition) && add_twins(source, number);
    default:
        return add_aggregate_columns(source, definition);
    }
}

lq_source *lq_source_new(lq_context *context, lq_source_kind kind, const char *name, size_t number,
                         const lamina_table *table, lq_aggregation *aggregation, lamina_status *status) {
    const lamina_definition *definition = lamina_table_definition(table);
    uint64_t rows = lamina_table_rows(table);
    lq_source *source = malloc(sizeof *source);
    if (source == NULL) {
        lq_aggregation_free(aggregation);
        lq_no_memory(status);
        return NULL;
    }
    *source = (lq_source){.context = context,
                          .kind = kind,
                          .name = strdup(name),
                          .definition_id = lamina_table_definition_id(table),
                          .planned_rows = rows > FEWEST_PLANNED_ROWS ? rows : FEWEST_PLANNED_ROWS,
                          .aggregation = aggregation};
    if (source->name == NULL || !add_columns(source, number, definition)) {
        lq_no_memory(status);
    } else if (source->column_count > SQLITE_MOST_COLUMNS || definition->column_count > MOST_TABLE_COLUMNS) {
        lq_fail(status, LAMINA_LIMIT, "table '%s' has %zu columns; SQL reads tables of up to %d",
                definition->name, definition->column_count, MOST_TABLE_COLUMNS);
    } else {
        return source;
    }
    lq_source_free(source);
    return NULL;
}

void lq_source_free(lq_source *source) {
    lq_source_detach(source);
    for (size_t i = 0; i < source->access_count; i++) lq_access_free(source->accesses[i]);
    for (size_t i = 0; i < source->column_count; i++) free(source->columns[i].name);
    lq_aggregation_free(source->aggregation);
    free(source->accesses);
    free(source->columns);
    free(source->name);
    free(source);
}

char *lq_source_declaration(const lq_source *source) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "CREATE TABLE source (");
    for (size_t i = 0; i < source->column_count; i++) {
        const lq_column *column = &source->columns[i];
        sqlite3_str_appendf(text, "%s\"%w\" %s%s", i > 0 ? ", " : "", column->name,
                            column->role == LQ_STORED ? "" : "HIDDEN ", lq_declared_type(column->type));
    }
    sqlite3_str_appendall(text, ")");
    return sqlite3_str_finish(text);
}

const lq_column *lq_source_column(const lq_source *source, const char *name) {
    for (size_t i = 0; i < source->column_count; i++) {
        if (sqlite3_stricmp(source->columns[i].name, name) == 0) return &source->columns[i];
    }
    return NULL;
}

bool lq_source_attach(lq_source *source, lamina_table *table, uint64_t changes_from) {
    lq_source_detach(source);
    if (lamina_table_definition_id(table) != source->definition_id ||
        lamina_table_rows(table) / GROWTH_BEFORE_REPLANNING > source->planned_rows) {
        lamina_table_close(table);
        return false;
    }
    source->table = table;
    source->changes_from = changes_from;
    return true;
}

void lq_source_detach(lq_source *source) {
    for (size_t i = 0; i < source->access_count; i++) lq_access_reset(source->accesses[i]);
    if (source->aggregation != NULL) lq_aggregation_reset(source->aggregation);
    lamina_table_close(source->table);
    source->table = NULL;
}
