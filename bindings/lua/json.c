#include "json.h"

#include "fields.h"
#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The metatables that tell an empty object from an empty array, in the way that dkjson does. */
#define OBJECT "lamina.json.object"
#define ARRAY "lamina.json.array"

enum { STACK_FOR_LEVEL = 8 };

/* ---- Encoding ---------------------------------------------------------------------------------- */

typedef struct {
    lua_State *L;
    const char *name;
    lb_handle *guard; /* Owns the text. */
    size_t size;
    size_t capacity;
    const void *open[LAMINA_MAX_JSON_DEPTH]; /* The tables around the value. */
    size_t depth;
} encoder;

static _Noreturn void refuse(const encoder *self, const char *what) {
    lb_raise(self->L, LAMINA_INVALID, "the value for '%s' has %s, which JSON cannot hold", self->name, what);
}

static void put(encoder *self, const char *bytes, size_t size) {
    if (self->size + size > (size_t)LAMINA_MAX_VALUE_BYTES) {
        lb_raise(self->L, LAMINA_LIMIT, "the value for '%s' has more than %d bytes as JSON", self->name,
                 LAMINA_MAX_VALUE_BYTES);
    }
    if (self->size + size >= self->capacity) {
        self->capacity = 2 * (self->size + size) + LUAL_BUFFERSIZE;
        char *grown = realloc(self->guard->object, self->capacity);
        if (grown == NULL) lb_raise(self->L, LAMINA_LIMIT, "out of memory");
        self->guard->object = grown;
    }
    memcpy((char *)self->guard->object + self->size, bytes, size);
    self->size += size;
}

static void put_word(encoder *self, const char *word) {
    put(self, word, strlen(word));
}

static void put_string(encoder *self, const char *bytes, size_t size) {
    static const char *const ESCAPES[] = {
        ['\n'] = "\\n", ['\r'] = "\\r", ['\t'] = "\\t", ['"'] = "\\\"", ['\\'] = "\\\\"};
    size_t copied = 0;
    put_word(self, "\"");
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        const char coded[] = {'\\', 'u', '0', '0', (char)('0' + byte / 16), "0123456789abcdef"[byte % 16], 0};
        put(self, bytes + copied, i - copied);
        put_word(self, ESCAPES[byte] != NULL ? ESCAPES[byte] : coded);
        copied = i + 1;
    }
    put(self, bytes + copied, size - copied);
    put_word(self, "\"");
}

static void put_scalar(encoder *self, lamina_value value) {
    char text[LAMINA_TEXT_SIZE];
    if (value.type.kind == LAMINA_NULL) {
        put_word(self, "null");
    } else if (value.type.kind == LAMINA_STRING) {
        put_string(self, value.bytes, value.size);
    } else if (value.type.kind == LAMINA_DOUBLE && !isfinite(value.real)) {
        refuse(self, "NaN or an infinity");
    } else {
        put(self, text, lamina_value_text(&value, text));
        if (value.type.kind == LAMINA_DOUBLE && strpbrk(text, ".eE") == NULL) put_word(self, ".0");
    }
}

static void put_value(encoder *self);

/* NOLINTNEXTLINE(misc-no-recursion): LAMINA_MAX_JSON_DEPTH bounds it. */
static void put_array(encoder *self, size_t count) {
    put_word(self, "[");
    for (size_t i = 1; i <= count; i++) {
        if (i > 1) put_word(self, ",");
        if (lua_rawgeti(self->L, -1, (lua_Integer)i) == LUA_TNIL)
            refuse(self, "a table that is neither an array without gaps nor a map from strings");
        put_value(self);
    }
    put_word(self, "]");
}

typedef struct {
    const char *bytes;
    size_t size;
    lua_Integer number; /* Of its copy. */
} member;

static int order_members(const void *left, const void *right) {
    const member *one = left;
    const member *other = right;
    int order = memcmp(one->bytes, other->bytes, one->size < other->size ? one->size : other->size);
    return order != 0 ? order : (one->size > other->size) - (one->size < other->size);
}

/* The names are sorted, so that equal tables are equal texts.
 * NOLINTNEXTLINE(misc-no-recursion): LAMINA_MAX_JSON_DEPTH bounds it. */
static void put_object(encoder *self, size_t most) {
    lua_State *L = self->L;
    int object = lua_gettop(L);
    member *members = lua_newuserdatauv(L, most * sizeof *members, 0);
    lua_createtable(L, (int)most, 0);
    int names = lua_gettop(L); /* Keeps them alive, whatever a finalizer does to the object. */
    size_t count = 0;
    for (lua_pushnil(L); count < most && lua_next(L, object); count++) {
        lua_pop(L, 1);
        if (lua_type(L, -1) != LUA_TSTRING) refuse(self, "a name that is not a string");
        members[count].bytes = lua_tolstring(L, -1, &members[count].size);
        members[count].number = (lua_Integer)count + 1;
        lua_pushvalue(L, -1);
        lua_rawseti(L, names, members[count].number);
    }
    qsort(members, count, sizeof *members, order_members);
    put_word(self, "{");
    for (size_t i = 0; i < count; i++) {
        if (i > 0) put_word(self, ",");
        put_string(self, members[i].bytes, members[i].size);
        put_word(self, ":");
        lua_rawgeti(L, names, members[i].number);
        lua_rawget(L, object);
        put_value(self);
    }
    put_word(self, "}");
    lua_settop(L, object);
}

static bool is_marked_as_object(lua_State *L) {
    if (luaL_getmetafield(L, -1, "__jsontype") == LUA_TNIL) return false;
    bool is_object = lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), "object") == 0;
    lua_pop(L, 1);
    return is_object;
}

/* NOLINTNEXTLINE(misc-no-recursion): LAMINA_MAX_JSON_DEPTH bounds it. */
static void put_table(encoder *self) {
    lua_State *L = self->L;
    for (size_t i = 0; i < self->depth; i++) {
        if (self->open[i] == lua_topointer(L, -1)) refuse(self, "a cycle");
    }
    if (self->depth == LAMINA_MAX_JSON_DEPTH || !lua_checkstack(L, STACK_FOR_LEVEL)) {
        lb_raise(L, LAMINA_LIMIT, "the value for '%s' is nested past the limit of %d levels", self->name,
                 LAMINA_MAX_JSON_DEPTH);
    }
    self->open[self->depth++] = lua_topointer(L, -1);
    size_t count = 0;
    size_t named = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        count++;
        named += lua_type(L, -2) == LUA_TSTRING;
    }
    if (count == 0 ? is_marked_as_object(L) : named == count) {
        put_object(self, count);
    } else {
        put_array(self, count);
    }
    self->depth--;
}

/* Takes the value from the top of the stack.
 * NOLINTNEXTLINE(misc-no-recursion): LAMINA_MAX_JSON_DEPTH bounds it. */
static void put_value(encoder *self) {
    if (lua_istable(self->L, -1)) {
        put_table(self);
    } else if (lua_isfunction(self->L, -1)) {
        refuse(self, "a function");
    } else {
        put_scalar(self, lb_to_value(self->L, -1, self->name));
    }
    lua_pop(self->L, 1);
}

static int encode(lua_State *L) {
    encoder self = {.L = L, .name = luaL_optstring(L, 2, "json")};
    lua_settop(L, 2);
    self.guard = lb_new_guard(L);
    lua_pushvalue(L, 1);
    put_value(&self);
    lua_pushlstring(L, self.guard->object, self.size);
    return 1;
}

void lb_push_json_text(lua_State *L, int index, const char *name) {
    index = lua_absindex(L, index);
    lua_pushcfunction(L, encode);
    lua_pushvalue(L, index);
    lua_pushstring(L, name);
    lua_call(L, 2, 1);
}

/* ---- Decoding ---------------------------------------------------------------------------------- */

/* The engine has verified the text. It ends with a zero byte, which nothing here passes, so text that is
 * damaged all the same is only an error. */
typedef struct {
    lua_State *L;
    const char *at;
} decoder;

static void require(const decoder *self, bool is_sound) {
    if (!is_sound) lb_raise(self->L, LAMINA_INVALID, "the text is not JSON");
}

static bool accept(decoder *self, const char *word) {
    self->at += strspn(self->at, " \t\r\n");
    bool found = strncmp(self->at, word, strlen(word)) == 0;
    if (found) self->at += strlen(word);
    return found;
}

static long take_code_unit(decoder *self) {
    char digits[sizeof "XXXX"] = {0};
    for (size_t i = 0; i < sizeof digits - 1; i++) {
        require(self, *self->at != '\0');
        digits[i] = *self->at++;
    }
    return labs(strtol(digits, NULL, 16));
}

/* After the backslash. */
static void add_escaped(decoder *self, luaL_Buffer *text) {
    static const char LETTERS[] = "\"\\/bfnrtu";
    static const char MEANINGS[] = "\"\\/\b\f\n\r\t";
    char written = *self->at++;
    const char *letter = memchr(LETTERS, written, sizeof LETTERS - 1);
    require(self, letter != NULL);
    if (written != 'u') {
        luaL_addchar(text, MEANINGS[letter - LETTERS]);
        return;
    }
    long point = take_code_unit(self);
    if (point >= 0xd800 && point <= 0xdbff && accept(self, "\\u"))
        point = 0x10000 + ((point & 0x3ff) << 10) + (take_code_unit(self) & 0x3ff);
    lua_pushfstring(self->L, "%U", point);
    luaL_addvalue(text);
}

/* After the opening quote. */
static void push_string(decoder *self) {
    luaL_Buffer text;
    luaL_buffinit(self->L, &text);
    for (;;) {
        size_t size = strcspn(self->at, "\"\\");
        luaL_addlstring(&text, self->at, size);
        self->at += size;
        require(self, *self->at != '\0');
        if (*self->at++ == '"') break;
        add_escaped(self, &text);
    }
    luaL_pushresult(&text);
}

/* Lua reads it as an integer if it is written as one and fits. */
static void push_number(decoder *self) {
    size_t size = strspn(self->at, "+-.0123456789eE");
    require(self, lua_stringtonumber(self->L, lua_pushlstring(self->L, self->at, size)) != 0);
    lua_remove(self->L, -2);
    self->at += size;
}

static void push_value(decoder *self, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): LAMINA_MAX_JSON_DEPTH bounds it. */
static void push_table(decoder *self, bool is_object, int depth) {
    lua_State *L = self->L;
    const char *closing = is_object ? "}" : "]";
    require(self, depth < LAMINA_MAX_JSON_DEPTH && lua_checkstack(L, STACK_FOR_LEVEL));
    lua_newtable(L);
    luaL_setmetatable(L, is_object ? OBJECT : ARRAY);
    for (lua_Integer count = 1; !accept(self, closing); count++) {
        require(self, count == 1 || accept(self, ","));
        if (is_object) {
            require(self, accept(self, "\""));
            push_string(self);
            require(self, accept(self, ":"));
        } else {
            lua_pushinteger(L, count);
        }
        push_value(self, depth + 1);
        lua_rawset(L, -3);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): LAMINA_MAX_JSON_DEPTH bounds it. */
static void push_value(decoder *self, int depth) {
    if (accept(self, "\"")) {
        push_string(self);
    } else if (accept(self, "{") || accept(self, "[")) {
        push_table(self, self->at[-1] == '{', depth);
    } else if (accept(self, "true")) {
        lua_pushboolean(self->L, true);
    } else if (accept(self, "false")) {
        lua_pushboolean(self->L, false);
    } else if (accept(self, "null")) {
        lb_push_null(self->L);
    } else {
        push_number(self);
    }
}

void lb_decode_json(lua_State *L) {
    decoder self = {L, lua_tostring(L, -1)};
    luaL_checkstack(L, STACK_FOR_LEVEL, NULL);
    if (accept(&self, "\"") || accept(&self, "null")) return;
    push_value(&self, 0);
    lua_remove(L, -2);
}

void lb_note_json_column(lua_State *L, int names) {
    names = lua_absindex(L, names);
    if (lua_rawgeti(L, names, 0) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawseti(L, names, 0);
    }
    lua_pushvalue(L, -2);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void lb_push_decoded_row(lua_State *L, lb_loan loan, const lamina_value *row, size_t width, int names,
                         bool nulls) {
    names = lua_absindex(L, names);
    lb_push_row(L, loan, row, width, names, nulls);
    int pushed = lua_gettop(L);
    if (lua_rawgeti(L, names, 0) != LUA_TNIL) {
        luaL_checkstack(L, STACK_FOR_LEVEL, NULL);
        for (lua_pushnil(L); lua_next(L, pushed + 1); lua_settop(L, pushed + 2)) {
            lua_pushvalue(L, -2);
            lua_pushvalue(L, -1);
            if (lua_rawget(L, pushed) != LUA_TSTRING) continue;
            lb_decode_json(L);
            lua_rawset(L, pushed);
        }
    }
    lua_settop(L, pushed);
}

static int decode(lua_State *L) {
    luaL_checktype(L, 1, LUA_TSTRING);
    lua_settop(L, 1);
    lb_decode_json(L);
    return 1;
}

static void define_marker(lua_State *L, const char *name, const char *kind) {
    luaL_newmetatable(L, name);
    lb_set_text(L, "__jsontype", kind);
    lua_pop(L, 1);
}

void lb_define_json(lua_State *L) {
    static const luaL_Reg functions[] = {{"encode_json", encode}, {"decode_json", decode}, {NULL, NULL}};
    define_marker(L, OBJECT, "object");
    define_marker(L, ARRAY, "array");
    luaL_setfuncs(L, functions, 0);
}
