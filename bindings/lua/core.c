/* The functions of the module that need no handle. */
#include "core.h"

#include "fields.h"
#include "json.h"
#include "values.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MICROSECONDS_PER_SECOND = 1000000, NANOSECONDS_PER_MICROSECOND = 1000 };

static const lamina_type TIMESTAMP = {.kind = LAMINA_TIMESTAMP};

static int type_name(lua_State *L) {
    char text[LAMINA_TEXT_SIZE];
    const char *given = lb_to_text(L, 1, "a type");
    bool is_json = strcasecmp(given, "json") == 0 || strcasecmp(given, "jsonb") == 0;
    lua_pushstring(L, is_json ? "json" : lamina_type_name(lb_to_type(L, 1), text));
    return 1;
}

static int parse_time(lua_State *L) {
    lamina_value value = lb_to_value(L, 1, "time");
    lamina_value time;
    lamina_status status;
    lb_try(L, lamina_value_cast(&value, TIMESTAMP, &time, &status), &status);
    if (time.type.kind == LAMINA_NULL) lb_raise(L, LAMINA_INVALID, "a time cannot be NULL");
    lua_pushinteger(L, time.integer);
    return 1;
}

static int format_time(lua_State *L) {
    lamina_value time = {.type = TIMESTAMP, .integer = lb_to_integer(L, 1, "the time")};
    lb_push_value(L, &time);
    return 1;
}

static int push_clock(lua_State *L, clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    lua_pushinteger(L, (lua_Integer)time.tv_sec * MICROSECONDS_PER_SECOND +
                           time.tv_nsec / NANOSECONDS_PER_MICROSECOND);
    return 1;
}

static int now(lua_State *L) {
    return push_clock(L, CLOCK_REALTIME);
}

static int monotonic(lua_State *L) {
    return push_clock(L, CLOCK_MONOTONIC);
}

static int pause_for(lua_State *L) {
    lua_Integer microseconds = lb_to_integer(L, 1, "the pause");
    struct timespec pause = {microseconds / MICROSECONDS_PER_SECOND,
                             microseconds % MICROSECONDS_PER_SECOND * NANOSECONDS_PER_MICROSECOND};
    nanosleep(&pause, NULL);
    return 0;
}

static int absolute_path(lua_State *L) {
    const char *path = lb_to_text(L, 1, "the path");
    char absolute[PATH_MAX];
    if (realpath(path, absolute) == NULL) lb_raise(L, LAMINA_IO, "%s: %s", path, strerror(errno));
    lua_pushstring(L, absolute);
    return 1;
}

void lb_push_core(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"type_name", type_name},

        {"parse_time", parse_time}, {"format_time", format_time},     {"now", now}, {"monotonic", monotonic},
        {"sleep", pause_for},       {"absolute_path", absolute_path}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    lb_set_text(L, "VERSION", LAMINA_VERSION);
    lb_push_null(L);
    lua_setfield(L, -2, "null");
    lb_push_error_metatable(L);
    lua_setfield(L, -2, "error_metatable");
    lua_pushcfunction(L, lb_find_caller);
    lua_setfield(L, -2, "find_caller");

    lb_define_database(L);
    lb_define_transaction(L);
    lb_define_table(L);
    lb_define_scan(L);
    lb_define_write(L);
    lb_define_history(L);
    lb_define_judging(L);
    lb_define_files(L);
    lb_define_output(L);
    lb_define_spool(L);
    lb_define_json(L);
    lb_define_stage(L);
    lb_define_queue(L);
    lb_define_notifier(L);
}
