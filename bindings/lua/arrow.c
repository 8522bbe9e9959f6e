/* Streams come from, and go to, other C code by their address, which is a light userdata. */
#include "arrow.h"

#include "fields.h"
#include "history.h"
#include "lamina_private.h"

#include <stdlib.h>
#include <string.h>

#define SAVEPOINT "lamina.core.savepoint"
#define SCHEMA "lamina.core.arrow_schema"

/* ---- Streams ----------------------------------------------------------------------------------- */

static void release_stream(void *object) {
    struct ArrowArrayStream *stream = object;
    if (stream->release != NULL) stream->release(stream);
    free(stream);
}

static void release_schema(void *object) {
    struct ArrowSchema *schema = object;
    if (schema->release != NULL) schema->release(schema);
    free(schema);
}

static void *allocate_for(lua_State *L, lb_handle *handle, size_t size) {
    handle->object = calloc(1, size);
    if (handle->object == NULL) lb_raise(L, LAMINA_LIMIT, "out of memory");
    return handle->object;
}

struct ArrowArrayStream *lb_new_stream(lua_State *L, int parent) {
    return allocate_for(L, lb_new(L, LB_STREAM, parent, release_stream), sizeof(struct ArrowArrayStream));
}

struct ArrowArrayStream *lb_check_stream(lua_State *L, int index) {
    struct ArrowArrayStream *stream = lb_check(L, index, LB_STREAM);
    if (stream->release == NULL) lb_raise(L, LAMINA_INVALID, "the Arrow stream has been released");
    return stream;
}

void lb_raise_stream_error(lua_State *L, struct ArrowArrayStream *stream) {
    const char *message = stream->get_last_error(stream);
    lb_raise(L, LAMINA_IO, "the Arrow stream failed: %s", message == NULL ? "it gives no reason" : message);
}

static struct ArrowArrayStream *to_address(lua_State *L, int index) {
    if (!lua_islightuserdata(L, index)) lb_raise(L, LAMINA_INVALID, "this call needs a place for its stream");
    return lua_touserdata(L, index);
}

static int new_stream(lua_State *L) {
    lb_new_stream(L, 0);
    return 1;
}

static int stream_address(lua_State *L) {
    lua_pushlightuserdata(L, lb_check(L, 1, LB_STREAM));
    return 1;
}

/* The format of a dictionary's or a run's values, or else the field's own. */
static const char *value_format(const struct ArrowSchema *field) {
    while (true) {
        bool has_runs = strcmp(field->format, "+r") == 0 && field->n_children == 2;
        if (!has_runs && field->dictionary == NULL) return field->format;
        field = has_runs ? field->children[1] : field->dictionary;
    }
}

/* Metadata is a count of pairs, and then each key and value after its size. */
static bool take_text(const char **metadata, const char *wanted) {
    int32_t size = 0;
    memcpy(&size, *metadata, sizeof size);
    const char *text = *metadata + sizeof size;
    *metadata = text + size;
    return (size_t)size == strlen(wanted) && memcmp(text, wanted, (size_t)size) == 0;
}

static bool is_json(const struct ArrowSchema *field) {
    if (field->metadata == NULL) return false;
    int32_t pairs = 0;
    memcpy(&pairs, field->metadata, sizeof pairs);
    const char *rest = field->metadata + sizeof pairs;
    for (int32_t i = 0; i < pairs; i++) {
        bool names_extension = take_text(&rest, "ARROW:extension:name");
        if (take_text(&rest, "arrow.json") && names_extension) return true;
    }
    return false;
}

static int stream_fields(lua_State *L) {
    lb_handle *guard = lb_new(L, SCHEMA, 0, release_schema);
    lua_toclose(L, -1);
    struct ArrowSchema *schema = allocate_for(L, guard, sizeof *schema);
    struct ArrowArrayStream *stream = lb_check_stream(L, 1);
    if (stream->get_schema(stream, schema) != 0) lb_raise_stream_error(L, stream);
    lua_newtable(L);
    for (int64_t i = 0; strcmp(schema->format, "+s") == 0 && i < schema->n_children; i++) {
        const struct ArrowSchema *field = schema->children[i];
        lua_createtable(L, 0, 4);
        lb_set_text(L, "name", field->name == NULL ? "" : field->name);
        lb_set_text(L, "format", value_format(field));
        lb_set_flag(L, "nullable", (field->flags & ARROW_FLAG_NULLABLE) != 0);
        lb_set_flag(L, "json", is_json(field));
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

/* ---- Reading ----------------------------------------------------------------------------------- */

/* The stream has taken the transaction of the table handle, so Lua must no longer close it. */
static void give_txn_away(const lb_handle *table) {
    table->parent->object = NULL;
    table->parent->uses++;
}

static void check_owns_txn(lua_State *L, const lb_handle *table) {
    if (strcmp(table->parent->type, LB_TXN) != 0 || table->parent->release == NULL)
        lb_raise(L, LAMINA_INVALID, "this table's transaction cannot be given to a stream");
}

static int scan(lua_State *L) {
    struct ArrowArrayStream *stream = to_address(L, 2);
    lamina_filter filter = lb_field_filter(L, 3, "filter");
    lamina_arrow_options options = {.filter = &filter,
                                    .split = (uint32_t)lb_field_integer(L, 3, "split"),
                                    .split_count = (uint32_t)lb_field_integer(L, 3, "splits"),
                                    .closes_txn = lb_field_flag(L, 3, "closes_txn")};
    options.columns = lb_field_texts(L, 3, "columns", &options.column_count);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    if (options.closes_txn) check_owns_txn(L, table);
    lamina_status status;
    lb_try(L, lamina_scan_arrow(table->object, &options, stream, &status), &status);
    if (options.closes_txn) give_txn_away(table);
    return 0;
}

static int feed(lua_State *L) {
    struct ArrowArrayStream *stream = to_address(L, 2);
    bool has_messages = lua_toboolean(L, 6);
    const lamina_feed_options options = lb_to_feed_options(L, 3);
    const lb_handle *table = lb_check_handle(L, 1, LB_TABLE);
    if (!options.has_own_writes) check_owns_txn(L, table);
    lamina_status status;
    lb_try(L, lamina_feed_stream(table->object, &options, has_messages, stream, &status), &status);
    if (!options.has_own_writes) give_txn_away(table);
    return 0;
}

/* ---- Writing ----------------------------------------------------------------------------------- */

typedef struct {
    struct ArrowArrayStream *inner;
    lua_Integer rows;
} counter;

static int counted_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    const counter *self = stream->private_data;
    return self->inner->get_schema(self->inner, schema);
}

static int counted_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    counter *self = stream->private_data;
    int error = self->inner->get_next(self->inner, batch);
    if (error == 0 && batch->release != NULL) self->rows += batch->length;
    return error;
}

static const char *counted_error(struct ArrowArrayStream *stream) {
    const counter *self = stream->private_data;
    return self->inner->get_last_error(self->inner);
}

static void release_counted(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static int write_stream(lua_State *L) {
    counter count = {.inner = lb_check_stream(L, 2)};
    struct ArrowArrayStream counted = {counted_schema, counted_next, counted_error, release_counted, &count};
    lamina_status status;
    lb_try(L, lamina_load_arrow(lb_check(L, 1, LB_WRITE), &counted, lua_toboolean(L, 3), &status), &status);
    lua_pushinteger(L, count.rows);
    return 1;
}

static void undo_savepoint(void *savepoint) {
    lamina_savepoint_close(savepoint, false);
}

static int open_savepoint(lua_State *L) {
    const char *table = lb_to_text(L, 2, "the table's name");
    lb_check(L, 1, LB_TXN);
    lb_handle *handle = lb_new(L, SAVEPOINT, 1, undo_savepoint);
    lamina_savepoint *savepoint = NULL;
    lamina_status status;
    lb_try(L, lamina_savepoint_open(lb_check(L, 1, LB_TXN), table, &savepoint, &status), &status);
    handle->object = savepoint;
    return 1;
}

static int savepoint_keep(lua_State *L) {
    lb_handle *handle = lb_check_handle(L, 1, SAVEPOINT);
    lamina_savepoint_close(handle->object, true);
    handle->object = NULL;
    return 0;
}

void lb_push_arrow(lua_State *L) {
    static const luaL_Reg stream_methods[] = {
        {"address", stream_address}, {"fields", stream_fields}, {NULL, NULL}};
    static const luaL_Reg savepoint_methods[] = {{"keep", savepoint_keep}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"stream", new_stream},  {"scan", scan},
                                         {"feed", feed},          {"savepoint", open_savepoint},
                                         {"write", write_stream}, {NULL, NULL}};
    lb_define(L, LB_STREAM, "Arrow stream", stream_methods);
    lb_define(L, SCHEMA, "Arrow schema", NULL);
    lb_define(L, SAVEPOINT, "savepoint", savepoint_methods);
    luaL_newlib(L, functions);
}
