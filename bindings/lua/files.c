/* Inputs, loads and exports. An export's attachment is its output. */
#include "core.h"
#include "fields.h"

#include <string.h>

#define LOAD "lamina.core.load"
#define EXPORT "lamina.core.export"

static const char *const FORMATS[] = {"csv", "tsv", "jsonl", NULL};

static void release_input(void *input) {
    lamina_input_close(input);
}

static void release_load(void *load) {
    lamina_load_close(load);
}

static void release_export(void *exporter) {
    lamina_export_close(exporter);
}

int lb_db_input(lua_State *L) {
    const char *name = lb_to_text(L, 3, "the file's name");
    lb_check(L, 1, LB_DB);
    lb_handle *handle = lb_new(L, LB_INPUT, 1, release_input);
    FILE *file = lb_to_file(L, 2);
    /* Moves the descriptor of a regular file to where Lua's reading or writing has got to. */
    (void)fflush(file);
    lamina_input *input = NULL;
    lamina_status status;
    lb_try(L, lamina_input_open(lb_check(L, 1, LB_DB), fileno(file), name, &input, &status), &status);
    handle->object = input;
    return 1;
}

static void read_column_type(lua_State *L, int index, void *item) {
    lamina_column_type *type = item;
    type->column = lb_field_required_text(L, index, "column");
    type->type = lb_field_column_type(L, index, "type", &type->json);
}

static void read_rename(lua_State *L, int index, void *item) {
    lamina_rename *rename = item;
    rename->from = lb_field_required_text(L, index, "from");
    rename->to = lb_field_required_text(L, index, "to");
}

static char field_character(lua_State *L, int index, const char *name) {
    const char *text = lb_field_text(L, index, name);
    if (text == NULL) return '\0';
    if (strlen(text) != 1)
        lb_raise(L, LAMINA_INVALID, "%s must be one ASCII character, not '%s'", name, text);
    return text[0];
}

static lamina_load_options to_load_options(lua_State *L, int index) {
    static const char *const DATE_ORDERS[] = {"", "dmy", "mdy", NULL};
    static const char *const EXACTNESSES[] = {"value", "spelling", "round", NULL};
    static const char *const TREATMENTS[] = {"error", "skip", "keep", NULL};
    lamina_load_options options = {
        .format = (lamina_format)lb_field_choice(L, index, "format", FORMATS),
        .encoding = lb_field_text(L, index, "encoding"),
        .delimiter = field_character(L, index, "delimiter"),
        .decimal_mark = field_character(L, index, "decimal_mark"),
        .date_order = (lamina_date_order)lb_field_choice(L, index, "date_order", DATE_ORDERS),
        .first_year = (int)lb_field_integer(L, index, "first_year"),
        .timezone = lb_field_text(L, index, "timezone"),
        .exact = (lamina_exactness)lb_field_choice(L, index, "exact", EXACTNESSES),
        .accounting = lb_field_flag(L, index, "accounting"),
        .units = (lamina_row_treatment)lb_field_choice(L, index, "units", TREATMENTS),
        .totals = (lamina_row_treatment)lb_field_choice(L, index, "totals", TREATMENTS),
        .skip_lines = (size_t)lb_field_integer(L, index, "skip_lines"),
        .no_header = lb_field_flag(L, index, "no_header"),
        .evolve = lb_field_flag(L, index, "evolve"),
        .fit_ragged = lb_field_flag(L, index, "fit_ragged"),
        .allow_empty = lb_field_flag(L, index, "allow_empty"),
        .workers = (unsigned)lb_field_integer(L, index, "workers"),
    };
    options.write = lb_to_write_options(L, index);
    options.key = lb_field_texts(L, index, "key", &options.key_count);
    options.columns = lb_field_texts(L, index, "columns", &options.column_count);
    options.nulls = lb_field_texts(L, index, "nulls", &options.null_count);
    options.types =
        lb_field_array(L, index, "types", sizeof(lamina_column_type), read_column_type, &options.type_count);
    options.renames =
        lb_field_array(L, index, "renames", sizeof(lamina_rename), read_rename, &options.rename_count);
    return options;
}

int lb_txn_load(lua_State *L) {
    const char *table = lb_to_text(L, 2, "the table's name");
    lamina_load_options options = to_load_options(L, 4);
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, LOAD, 1, release_load);
    lamina_input *input = lb_check(L, 3, LB_INPUT);
    lamina_load *load = NULL;
    lamina_status status;
    lb_try(L, lamina_load_open(lb_check(L, 1, LB_TXN), table, input, &options, &load, &status), &status);
    handle->object = load;
    return 1;
}

static int return_progress(lua_State *L, const lamina_progress *progress) {
    lua_createtable(L, 0, 5);
    lb_set_flag(L, "done", progress->done);
    lb_set_flag(L, "inferring", progress->inferring);
    lb_set_count(L, "rows", progress->rows);
    lb_set_count(L, "bytes", progress->bytes);
    lb_set_count(L, "total_bytes", progress->total_bytes);
    return 1;
}

static int load_step(lua_State *L) {
    lb_handle *load = lb_check_handle(L, 1, LOAD);
    load->parent->uses++; /* This ends the transaction's loan of its definitions. */
    lamina_progress progress = {0};
    lamina_status status;
    lb_try(L, lamina_load_step(load->object, &progress, &status), &status);
    return return_progress(L, &progress);
}

int lb_table_export(lua_State *L) {
    lamina_export_options options = {.format = (lamina_format)lb_field_choice(L, 3, "format", FORMATS)};
    lamina_filter filter = lb_field_filter(L, 3, "filter");
    options.filter = &filter;
    options.spreadsheet = lb_field_flag(L, 3, "spreadsheet");
    options.columns = lb_field_texts(L, 3, "columns", &options.column_count);
    lb_handle *handle = lb_new_beside_table(L, EXPORT, release_export);
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, -2, LB_ATTACHMENT);
    int fd = lb_output_fd(L, 2);
    lamina_export *exporter = NULL;
    lamina_status status;
    lb_try(L, lamina_export_open(lb_check(L, 1, LB_TABLE), fd, &options, &exporter, &status), &status);
    handle->object = exporter;
    return 1;
}

static int export_step(lua_State *L) {
    lamina_export *exporter = lb_check(L, 1, EXPORT);
    /* Once the output is closed, its descriptor may be another file's. */
    lua_getiuservalue(L, 1, LB_ATTACHMENT);
    lb_check(L, -1, LB_OUTPUT);
    lamina_progress progress = {0};
    lamina_status status;
    lb_try(L, lamina_export_step(exporter, &progress, &status), &status);
    return return_progress(L, &progress);
}

void lb_define_files(lua_State *L) {
    static const luaL_Reg load_methods[] = {{"step", load_step}, {NULL, NULL}};
    static const luaL_Reg export_methods[] = {{"step", export_step}, {NULL, NULL}};
    lb_define(L, LB_INPUT, "input", NULL);
    lb_define(L, LOAD, "load", load_methods);
    lb_define(L, EXPORT, "export", export_methods);
}
