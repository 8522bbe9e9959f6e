#include "inputs.h"

#include "convert.h"

#include <stdlib.h>

typedef struct {
    sqlite3_vtab base;
    lq_input *input;
} table;

typedef struct {
    sqlite3_vtab_cursor base;
    const lamina_value *row;
    sqlite3_int64 row_number;
} reader;

static lq_input *input_of(const sqlite3_vtab_cursor *cursor) {
    return ((const table *)cursor->pVtab)->input;
}

static int declare(sqlite3 *connection, size_t width) {
    sqlite3_str *text = sqlite3_str_new(connection);
    sqlite3_str_appendall(text, "CREATE TABLE input (");
    for (size_t i = 1; i <= width; i++) sqlite3_str_appendf(text, "c%d, ", (int)i);
    sqlite3_str_appendall(text, "restarted HIDDEN)");
    char *declaration = sqlite3_str_finish(text);
    int code = declaration == NULL ? SQLITE_NOMEM : sqlite3_declare_vtab(connection, declaration);
    sqlite3_free(declaration);
    return code;
}

static int connect_table(sqlite3 *connection, void *data, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
    (void)count;
    (void)arguments;
    (void)message;
    lq_input *input = data;
    if (input->plan->width >= (size_t)sqlite3_limit(connection, SQLITE_LIMIT_COLUMN, -1)) {
        lq_fail(&input->connection->status, LAMINA_LIMIT,
                "too many columns pass through a window or json_each");
        return SQLITE_ERROR;
    }
    int code = declare(connection, input->plan->width);
    if (code != SQLITE_OK) return code;
    table *self = calloc(1, sizeof *self);
    if (self == NULL) return SQLITE_NOMEM;
    self->input = input;
    *result = &self->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *self) {
    free(self);
    return SQLITE_OK;
}

static int choose_access(sqlite3_vtab *self, sqlite3_index_info *info) {
    for (int i = 0; i < info->nConstraint; i++) {
        if ((size_t)info->aConstraint[i].iColumn != ((table *)self)->input->plan->width) continue;
        if (info->aConstraint[i].op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
        if (!info->aConstraint[i].usable) return SQLITE_CONSTRAINT;
        info->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){.argvIndex = 1, .omit = true};
    }
    return SQLITE_OK;
}

static int open_reader(sqlite3_vtab *unused, sqlite3_vtab_cursor **result) {
    (void)unused;
    reader *self = calloc(1, sizeof *self);
    if (self == NULL) return SQLITE_NOMEM;
    *result = &self->base;
    return SQLITE_OK;
}

static int close_reader(sqlite3_vtab_cursor *self) {
    free(self);
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base) {
    reader *self = (reader *)base;
    const lq_input *input = input_of(base);
    self->row_number++;
    lamina_code code = lamina_cursor_next(input->cursor, &self->row, &input->connection->status);
    return code == LAMINA_OK ? SQLITE_OK : SQLITE_ERROR;
}

static int start_rows(sqlite3_vtab_cursor *base, int number, const char *description, int count,
                      sqlite3_value **arguments) {
    (void)number;
    (void)description;
    (void)arguments;
    const lq_input *input = input_of(base);
    if (count == 0 &&
        lamina_cursor_rewind(input->cursor, 0, NULL, 0, &input->connection->status) != LAMINA_OK)
        return SQLITE_ERROR;
    return next_row(base);
}

static int at_end(sqlite3_vtab_cursor *base) {
    return ((reader *)base)->row == NULL;
}

static int column_value(sqlite3_vtab_cursor *base, sqlite3_context *result, int column) {
    if ((size_t)column < input_of(base)->plan->width) lq_set_result(result, &((reader *)base)->row[column]);
    return SQLITE_OK;
}

static int row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    *id = ((reader *)base)->row_number;
    return SQLITE_OK;
}

int lq_define_input(lq_input *input, const char *name) {
    /* Without xCreate, the module is itself a table. */
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = choose_access,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_reader,
                                          .xClose = close_reader,
                                          .xFilter = start_rows,
                                          .xNext = next_row,
                                          .xEof = at_end,
                                          .xColumn = column_value,
                                          .xRowid = row_id};
    return sqlite3_create_module(input->connection->handle, name, &module, input);
}
