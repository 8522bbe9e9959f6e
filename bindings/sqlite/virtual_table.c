#include "virtual_table.h"

#include "convert.h"
#include "lookup.h"

#include <stdlib.h>

/* A lookup is built once the engine's answers have cost as much as that would. Efforts are counted in rows
 * put into a lookup. */
#define EFFORT_TO_OPEN 8
#define ROWS_FILTERED_PER_EFFORT 16

typedef struct {
    sqlite3_vtab base;
    lq_source *source;
} virtual_table;

/* Its rows come from `reader` if that is open, and otherwise from `matches`. */
typedef struct {
    sqlite3_vtab_cursor base;
    lq_context *context;
    lq_access *access;
    lq_row row;
    lq_reader reader;
    lq_matches matches;
    lq_filter filter;
} cursor;

/* ---- Tables ------------------------------------------------------------------------------------ */

static int connect_table(sqlite3 *connection, void *data, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
    (void)count;
    (void)arguments;
    (void)message;
    lq_source *source = data;
    char *declaration = lq_source_declaration(source);
    int code = declaration != NULL ? sqlite3_declare_vtab(connection, declaration) : SQLITE_NOMEM;
    sqlite3_free(declaration);
    if (code != SQLITE_OK) return code;
    virtual_table *table = calloc(1, sizeof *table);
    if (table == NULL) return SQLITE_NOMEM;
    table->source = source;
    source->used = true;
    *result = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    free(table);
    return SQLITE_OK;
}

static int choose_access(sqlite3_vtab *table, sqlite3_index_info *info) {
    return lq_access_choose(((virtual_table *)table)->source, info);
}

/* ---- Cursors ----------------------------------------------------------------------------------- */

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **result) {
    cursor *self = calloc(1, sizeof *self);
    if (self == NULL) return SQLITE_NOMEM;
    self->context = ((virtual_table *)table)->source->context;
    *result = &self->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base) {
    cursor *self = (cursor *)base;
    lq_reader_close(&self->reader);
    lq_matches_close(&self->matches);
    lq_filter_free(&self->filter);
    free(self);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base) {
    cursor *self = (cursor *)base;
    if (self->reader.access == NULL) {
        return lq_matches_next(&self->matches, &self->row, &self->context->status) ? SQLITE_OK : SQLITE_ERROR;
    }
    self->access->effort++;
    return lq_reader_next(&self->reader, &self->row, &self->context->status) ? SQLITE_OK : SQLITE_ERROR;
}

static bool add_list(lq_filter *filter, sqlite3_value *list, lamina_status *status) {
    sqlite3_value *item = NULL;
    int code = sqlite3_vtab_in_first(list, &item);
    for (; code == SQLITE_OK; code = sqlite3_vtab_in_next(list, &item)) {
        if (!lq_filter_operand(filter, item, status)) return false;
    }
    return code == SQLITE_DONE || lq_fail(status, LAMINA_IO, "reading an IN list: %s", sqlite3_errstr(code));
}

static bool add_term(lq_filter *filter, const lq_column *column, lq_comparison comparison,
                     sqlite3_value *argument, lamina_status *status) {
    lq_filter_begin(filter, column->name, column->type, comparison);
    if (comparison == LQ_IN) {
        if (!add_list(filter, argument, status)) return false;
    } else if (comparison != LQ_IS_NULL && comparison != LQ_IS_NOT_NULL) {
        if (!lq_filter_operand(filter, argument, status)) return false;
    }
    return lq_filter_end(filter, status);
}

static bool ask_engine(cursor *self, sqlite3_value **arguments, lamina_status *status) {
    lq_access *access = self->access;
    const lq_source *source = access->source;
    lq_filter_reset(&self->filter);
    for (size_t i = 0; i < access->term_count; i++) {
        const lq_column *column = &source->columns[access->terms[i].column];
        if (!access->terms[i].filters) continue;
        if (!add_term(&self->filter, column, access->terms[i].comparison, arguments[i], status)) return false;
    }
    if (self->filter.impossible) return true;
    access->effort += EFFORT_TO_OPEN;
    if (!access->by_key) access->effort += source->planned_rows / ROWS_FILTERED_PER_EFFORT;
    const lamina_filter conditions = lq_filter_conditions(&self->filter);
    return lq_reader_open(&self->reader, access, &conditions, status);
}

static bool build_lookup_if_due(lq_access *access, lamina_status *status) {
    if (access->lookup != NULL || access->lookup_too_large || !access->has_equality) return true;
    if (access->effort <= access->source->planned_rows) return true;
    if (!lq_lookup_build(access, &access->lookup, status)) return false;
    access->lookup_too_large = access->lookup == NULL;
    return true;
}

static int start_rows(sqlite3_vtab_cursor *base, int number, const char *description, int count,
                      sqlite3_value **arguments) {
    (void)description;
    (void)count;
    cursor *self = (cursor *)base;
    lamina_status *status = &self->context->status;
    lq_access *access = ((virtual_table *)base->pVtab)->source->accesses[number];
    if (self->reader.access != NULL) lq_reader_close(&self->reader);
    self->access = access;
    lq_matches_close(&self->matches);
    if (!build_lookup_if_due(access, status)) return SQLITE_ERROR;
    bool ok = access->lookup != NULL && lq_lookup_serves(access, arguments)
                  ? lq_lookup_find(access, arguments, &self->matches, status)
                  : ask_engine(self, arguments, status);
    return ok ? next_row(base) : SQLITE_ERROR;
}

static int at_end(sqlite3_vtab_cursor *base) {
    return ((cursor *)base)->row.values == NULL;
}

static int column_value(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
    cursor *self = (cursor *)base;
    const lamina_value value = lq_row_value(self->access, &self->row, column);
    if (self->access->source->columns[column].role == LQ_TWIN) {
        if (lq_value_is_lost(&value)) sqlite3_result_int64(result, value.integer);
        return SQLITE_OK;
    }
    if (self->context->keep_rounded && value.type.kind == LAMINA_DECIMAL && lq_value_is_lost(&value) &&
        !lq_rounded_add(&self->context->rounded, &value)) {
        return SQLITE_NOMEM;
    }
    lq_set_result(result, &value);
    return SQLITE_OK;
}

static int row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    *id = (sqlite3_int64)((cursor *)base)->row.id;
    return SQLITE_OK;
}

int lq_add_virtual_table(sqlite3 *connection, lq_source *source) {
    /* Without xCreate, the module is itself a table. */
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = choose_access,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_rows,
                                          .xNext = next_row,
                                          .xEof = at_end,
                                          .xColumn = column_value,
                                          .xRowid = row_id};
    return sqlite3_create_module(connection, source->name, &module, source);
}
