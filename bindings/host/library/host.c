/* The host library. It only carries calls to lua/lamina/host.lua, each inside one protected call. */
#include "lamina_host.h"

#include "lua/values.h"

#include <dlfcn.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>

/* Places on the stack between calls. What lies above the host is the last result. */
enum { HOST = 1 };

struct lamina_host {
    lua_State *L;
};

typedef struct {
    const char *name;
    const char *text; /* The arguments, or for SQL the statements. */
    const lamina_value *parameters;
    size_t parameter_count;
    const lamina_host_data *data;
    lamina_commit_info *commit;
} request;

/* ---- Failures ---------------------------------------------------------------------------------- */

static lamina_code fail(lamina_status *status, lamina_code code, const char *message) {
    status->code = code;
    snprintf(status->message, sizeof status->message, "%s", message);
    return code;
}

/* Turns whatever was raised into text that starts with the name of its code. */
static int describe_error(lua_State *L) {
    bool has_code = lua_istable(L, 1) && lua_getfield(L, 1, "code") == LUA_TSTRING;
    if (!has_code) lua_pushstring(L, lamina_code_name(LAMINA_IO));
    lua_pushliteral(L, " ");
    if (!has_code || lua_getfield(L, 1, "message") != LUA_TSTRING) luaL_tolstring(L, 1, NULL);
    lua_concat(L, 3);
    return 1;
}

static lamina_code fail_as_described(const char *text, lamina_status *status) {
    for (lamina_code code = LAMINA_INVALID; code <= LAMINA_IO; code++) {
        const char *name = lamina_code_name(code);
        size_t size = strlen(name);
        if (strncmp(text, name, size) == 0 && text[size] == ' ') return fail(status, code, text + size + 1);
    }
    return fail(status, LAMINA_IO, text);
}

/* Calls `function` with the host, if there is one yet, and the request. Leaves its result on the stack. */
static lamina_code run(lua_State *L, lua_CFunction function, const request *asked, lamina_status *status) {
    lua_settop(L, HOST);
    lua_pushcfunction(L, describe_error);
    lua_pushcfunction(L, function);
    lua_pushvalue(L, HOST);
    lua_pushlightuserdata(L, (void *)asked);
    int outcome = lua_pcall(L, 2, 1, HOST + 1);
    if (outcome == LUA_OK) return fail(status, LAMINA_OK, "");
    if (outcome != LUA_ERRRUN) return fail(status, LAMINA_LIMIT, "out of memory");
    return fail_as_described(lua_tostring(L, -1), status);
}

lamina_code lamina_stream_status(struct ArrowArrayStream *stream, lamina_status *status) {
    const char *message = stream->get_last_error(stream);
    if (message == NULL) return fail(status, LAMINA_OK, "");
    *status = *(const lamina_status *)(message - offsetof(lamina_status, message));
    return status->code;
}

/* ---- Opening ----------------------------------------------------------------------------------- */

static char library_directory[4096];

/* This runs when the library is loaded, since its name may be relative to the working directory then. */
__attribute__((constructor)) static void find_library_directory(void) {
    Dl_info self;
    if (dladdr(library_directory, &self) == 0) return;
    char *path = realpath(self.dli_fname, NULL);
    if (path == NULL) return;
    *strrchr(path, '/') = '\0';
    snprintf(library_directory, sizeof library_directory, "%s", path);
    free(path);
}

/* Lua's C modules expect its symbols to be global, which they are not in a library that Python has loaded. */
static void publish_lua_symbols(void) {
    Dl_info lua;
    if (dladdr(lua_ident, &lua) != 0) (void)dlopen(lua.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

static void prepend_path(lua_State *L, const char *field, const char *paths) {
    lua_getglobal(L, "package");
    lua_pushstring(L, paths);
    lua_getfield(L, -2, field);
    lua_concat(L, 2);
    lua_setfield(L, -2, field);
}

static int open_in_lua(lua_State *L) {
    const request *asked = lua_touserdata(L, 2);
    const char *lib = library_directory;
    luaL_openlibs(L);
    prepend_path(L, "path",
                 lua_pushfstring(L, "%s/../share/lua/5.4/?.lua;%s/../share/lua/5.4/?/init.lua;", lib, lib));
    prepend_path(L, "cpath", lua_pushfstring(L, "%s/lua/5.4/?.so;", lib));
    lua_getglobal(L, "require");
    lua_pushliteral(L, "lamina.host");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "open");
    lua_pushstring(L, asked->name);
    lua_pushstring(L, asked->text);
    lua_call(L, 2, 1);
    return 1;
}

lamina_code lamina_host_open(const char *path, const char *options, lamina_host **host,
                             lamina_status *status) {
    publish_lua_symbols();
    lamina_host *made = calloc(1, sizeof *made);
    *host = NULL;
    if (made != NULL) made->L = luaL_newstate();
    if (made == NULL || made->L == NULL) {
        free(made);
        return fail(status, LAMINA_LIMIT, "out of memory");
    }
    if (run(made->L, open_in_lua, &(request){.name = path, .text = options}, status) != LAMINA_OK) {
        lamina_host_close(made);
        return status->code;
    }
    lua_replace(made->L, HOST);
    *host = made;
    return LAMINA_OK;
}

void lamina_host_close(lamina_host *host) {
    if (host == NULL) return;
    lua_close(host->L);
    free(host);
}

/* ---- Calls ------------------------------------------------------------------------------------- */

static void push_method(lua_State *L, const char *name) {
    lua_getfield(L, HOST, name);
    lua_pushvalue(L, HOST);
}

/* Pushes the statements and their parameters. */
static int push_sql(lua_State *L, const request *asked) {
    if (asked->parameter_count > LUAI_MAXSTACK || !lua_checkstack(L, (int)asked->parameter_count + 1))
        lb_raise(L, LAMINA_LIMIT, "the SQL is given too many parameters");
    lua_pushstring(L, asked->text);
    for (size_t i = 0; i < asked->parameter_count; i++) lb_push_value(L, &asked->parameters[i]);
    return (int)asked->parameter_count + 1;
}

static int exec_in_lua(lua_State *L) {
    const request *asked = lua_touserdata(L, 2);
    push_method(L, "exec");
    lua_call(L, 1 + push_sql(L, asked), 7);
    *asked->commit = (lamina_commit_info){.version = (uint64_t)lua_tointeger(L, -7),
                                          .time = lua_tointeger(L, -6),
                                          .inserted = (uint64_t)lua_tointeger(L, -5),
                                          .updated = (uint64_t)lua_tointeger(L, -4),
                                          .deleted = (uint64_t)lua_tointeger(L, -3),
                                          .changed = lua_toboolean(L, -2),
                                          .replayed = lua_toboolean(L, -1)};
    return 0;
}

lamina_code lamina_host_exec(lamina_host *host, const char *sql, const lamina_value *parameters, size_t count,
                             lamina_commit_info *commit, lamina_status *status) {
    lamina_commit_info unwanted;
    const request asked = {.text = sql,
                           .parameters = parameters,
                           .parameter_count = count,
                           .commit = commit == NULL ? &unwanted : commit};
    return run(host->L, exec_in_lua, &asked, status);
}

static int query_in_lua(lua_State *L) {
    const request *asked = lua_touserdata(L, 2);
    push_method(L, "query");
    lua_pushlightuserdata(L, asked->data->rows);
    lua_call(L, 2 + push_sql(L, asked), 0);
    return 0;
}

lamina_code lamina_host_query(lamina_host *host, const char *sql, const lamina_value *parameters,
                              size_t count, struct ArrowArrayStream *rows, lamina_status *status) {
    const lamina_host_data data = {.rows = rows};
    const request asked = {.text = sql, .parameters = parameters, .parameter_count = count, .data = &data};
    *rows = (struct ArrowArrayStream){0};
    return run(host->L, query_in_lua, &asked, status);
}

/* open_piece(index, address) moves the piece's stream there, and returns is_last and its label. */
static int open_piece(lua_State *L) {
    const lamina_host_data *data = lua_touserdata(L, lua_upvalueindex(1));
    lamina_host_piece piece = {0};
    data->open_piece(data->context, (size_t)lua_tointeger(L, 1), &piece);
    if (piece.stream.release == NULL) lb_raise(L, LAMINA_IO, "the program has not given its Arrow data");
    *(struct ArrowArrayStream *)lua_touserdata(L, 2) = piece.stream;
    lua_pushboolean(L, piece.is_last);
    lua_pushstring(L, piece.label);
    return 2;
}

static int report_progress(lua_State *L) {
    const lamina_host_data *data = lua_touserdata(L, lua_upvalueindex(1));
    lua_pushboolean(L, data->progress(data->context, lua_tostring(L, 1)));
    return 1;
}

static int call_in_lua(lua_State *L) {
    const request *asked = lua_touserdata(L, 2);
    const lamina_host_data *data = asked->data;
    push_method(L, "call");
    lua_pushstring(L, asked->name);
    lua_pushstring(L, asked->text);
    lua_createtable(L, 0, 3);
    if (data != NULL && data->open_piece != NULL) {
        lua_pushlightuserdata(L, (void *)data);
        lua_pushcclosure(L, open_piece, 1);
        lua_setfield(L, -2, "open_piece");
    }
    if (data != NULL && data->progress != NULL) {
        lua_pushlightuserdata(L, (void *)data);
        lua_pushcclosure(L, report_progress, 1);
        lua_setfield(L, -2, "progress");
    }
    if (data != NULL && data->rows != NULL) {
        lua_pushlightuserdata(L, data->rows);
        lua_setfield(L, -2, "rows");
    }
    lua_call(L, 4, 1);
    return 1;
}

lamina_code lamina_host_call(lamina_host *host, const char *call, const char *arguments,
                             const lamina_host_data *data, const char **result, lamina_status *status) {
    const request asked = {.name = call, .text = arguments, .data = data};
    lamina_code code = run(host->L, call_in_lua, &asked, status);
    if (result != NULL) *result = code == LAMINA_OK ? lua_tostring(host->L, -1) : NULL;
    return code;
}
