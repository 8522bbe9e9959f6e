/* Keeps the rows that an iterator gave, so that a statement can run again after a conflict. They go by
 * column name, because the next attempt may meet other columns.
 *
 * The file has no name and never outlives the process. In it a row is its fields and then a head of zeros;
 * a field is a head, and then the bytes of a string or the 8 bytes of any other value. The handle's
 * attachment maps each name to its number, from 1, and each number to its name. */
#include "core.h"
#include "fields.h"
#include "json.h"
#include "values.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPOOL "lamina.core.spool"

typedef struct {
    uint32_t name;
    uint32_t kind_and_size; /* The kind is in the lowest bits. */
} field_head;

enum { KIND_BITS = 4, KIND_MASK = (1 << KIND_BITS) - 1 };

static void release_spool(void *file) {
    (void)fclose(file);
}

static _Noreturn void raise_io(lua_State *L) {
    lb_raise(L, LAMINA_IO, "cannot keep the rows for another attempt: %s", strerror(errno));
}

static int open_spool(lua_State *L) {
    const char *directory = lb_to_text(L, 1, "the directory");
    lb_handle *handle = lb_new(L, SPOOL, 0, release_spool);
    lua_newtable(L);
    lua_setiuservalue(L, -2, LB_ATTACHMENT);

    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(path, sizeof path, "%s/rows-XXXXXX", directory) >= PATH_MAX) raise_io(L);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) raise_io(L);
    unlink(path);
    handle->object = fdopen(fd, "w+");
    if (handle->object == NULL) {
        close(fd);
        raise_io(L);
    }
    return 1;
}

static void put(lua_State *L, FILE *file, const void *bytes, size_t size) {
    if (fwrite_unlocked(bytes, 1, size, file) != size) raise_io(L);
}

/* The number of the name at `key`. Growing a table runs no finalizer. */
static uint32_t number_of(lua_State *L, int key, int names) {
    lua_pushvalue(L, key);
    lua_rawget(L, names);
    lua_Integer number = lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (number == 0) {
        number = (lua_Integer)lua_rawlen(L, names) + 1;
        lua_pushvalue(L, key);
        lua_rawseti(L, names, number);
        lua_pushvalue(L, key);
        lua_pushinteger(L, number);
        lua_rawset(L, names);
    }
    return (uint32_t)number;
}

static int spool_put(lua_State *L) {
    lb_expect_table(L, 2, "a row");
    lb_check(L, 1, SPOOL);
    lua_getiuservalue(L, 1, LB_ATTACHMENT);
    int names = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1)) {
        if (lua_istable(L, -1)) { /* The write has taken it, so it is for a json column. */
            lb_push_json_text(L, -1, "a column");
            lua_replace(L, -2);
        }
        FILE *file = lb_check(L, 1, SPOOL);
        lamina_value value = lb_to_value(L, -1, lb_to_text(L, -2, "a column's name"));
        bool is_string = value.type.kind == LAMINA_STRING;
        uint32_t size = is_string ? value.size : sizeof value.integer;
        field_head head = {number_of(L, names + 1, names), size << KIND_BITS | value.type.kind};
        put(L, file, &head, sizeof head);
        put(L, file, is_string ? (const void *)value.bytes : &value.integer, size);
    }
    put(L, lb_check(L, 1, SPOOL), &(field_head){0}, sizeof(field_head));
    return 0;
}

static int spool_rewind(lua_State *L) {
    if (fseek(lb_check(L, 1, SPOOL), 0, SEEK_SET) != 0) raise_io(L);
    return 0;
}

static void take(lua_State *L, void *bytes, size_t size) {
    errno = EIO; /* Stays if the file is short. */
    if (fread_unlocked(bytes, 1, size, lb_check(L, 1, SPOOL)) != size) raise_io(L);
}

static void push_field_value(lua_State *L, field_head head) {
    lamina_value value = {.type.kind = head.kind_and_size & KIND_MASK};
    if (value.type.kind == LAMINA_STRING) {
        size_t size = head.kind_and_size >> KIND_BITS;
        luaL_Buffer text;
        take(L, luaL_buffinitsize(L, &text, size), size);
        luaL_pushresultsize(&text, size);
        return;
    }
    take(L, &value.integer, sizeof value.integer);
    if (value.type.kind == LAMINA_NULL) {
        lb_push_null(L);
    } else {
        lb_push_value(L, &value);
    }
}

static int spool_next(lua_State *L) {
    FILE *file = lb_check(L, 1, SPOOL);
    if (ungetc(getc(file), file) == EOF) {
        if (ferror(file)) raise_io(L);
        lua_pushnil(L);
        return 1;
    }
    lua_getiuservalue(L, 1, LB_ATTACHMENT);
    lua_newtable(L);
    field_head head;
    for (take(L, &head, sizeof head); head.name != 0; take(L, &head, sizeof head)) {
        lua_rawgeti(L, -2, head.name);
        push_field_value(L, head);
        lua_rawset(L, -3);
    }
    return 1;
}

void lb_define_spool(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"put", spool_put}, {"rewind", spool_rewind}, {"next", spool_next}, {NULL, NULL}};
    lb_define(L, SPOOL, "spool", methods);
    lua_pushcfunction(L, open_spool);
    lua_setfield(L, -2, "spool");
}
