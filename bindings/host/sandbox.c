/* A policy runs in a Lua state of its own, the guest, which shares no value with the program, the host.
 *
 * 1. The guest's allocator counts its memory; a hook counts its instructions and watches its time.
 * 2. Once the hook has found a limit passed, every instruction raises, so catching the error gains nothing.
 * 3. Values cross by copy. A copy can raise only in the state that it writes to, and runs only inside a
 *    call of that state, so an error of one state never unwinds through a call of the other.
 *
 * Library functions that could run for long without an instruction are the business of the guest's own
 * code, in lua/lamina/policy/guest, which pays for them through charge(). */
#include "sandbox.h"

#include "host/changes.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define SANDBOX "lamina.sandbox"
#define STOP_FLAG "lamina.stop_flag"

enum {
    STEPS_PER_HOOK = 200,
    MAX_COPY_DEPTH = 8,
    SPARE_STACK_SLOTS = 8,
    SERVE_RESULTS = 5,
    INPUTS_HELD_AT_ONCE = 4,
    TIDY_ABOVE_BYTES = 1024 * 1024,
    /* The places of the arguments of sandbox:call() on the host's stack. */
    SERVE_ARGUMENT = 2,
    ITEMS_ARGUMENT = 3,
    FIRST_GUEST_ARGUMENT = 4
};

typedef struct {
    double steps;
    double bytes;
    double seconds;
} allowance;

typedef struct {
    lua_State *guest;   /* Its stack holds the entry function, and above it the thread of a call. */
    lua_State *host;    /* NULL between calls. */
    atomic_bool *stop;  /* Or NULL. */
    allowance base;     /* What one call may use. */
    allowance per_item; /* What each item of its input adds. */
    size_t bytes;

    lua_Integer items;
    lua_Integer lent_cursor; /* The host's number for the feed in the sandbox's user value, or 0. */
    lua_Integer lent_items;  /* Changes that were read from such feeds. */
    lua_Integer lent_limit;  /* How many of them count. */
    bool receiving;          /* The host is copying an input in, which is never too large. */
    size_t largest_input;    /* In bytes. */
    double steps;
    double last_tick;
    double first_processor_time; /* Negative until the call has lasted a tick. */
    const char *overrun;         /* Why the call must end, or NULL. */
} sandbox;

static sandbox *sandbox_of(lua_State *guest) {
    void *box = NULL;
    lua_getallocf(guest, &box);
    return box;
}

/* ---- Limits ------------------------------------------------------------------------------------ */

static double count_items(const sandbox *box) {
    return (double)(box->items + (box->lent_items < box->lent_limit ? box->lent_items : box->lent_limit));
}

/* One row can be larger than the whole base. */
static double allowed_bytes(const sandbox *box) {
    return box->base.bytes + box->per_item.bytes * count_items(box) +
           INPUTS_HELD_AT_ONCE * (double)box->largest_input;
}

static void *allocate(void *context, void *block, size_t old_size, size_t new_size) {
    sandbox *box = context;
    if (block == NULL) old_size = 0; /* It holds the type of the new object. */
    if (new_size == 0) {
        free(block);
        box->bytes -= old_size;
        return NULL;
    }
    double wanted = (double)(box->bytes - old_size) + (double)new_size;
    if (new_size > old_size && !box->receiving && wanted > allowed_bytes(box)) return NULL;
    void *resized = realloc(block, new_size);
    if (resized != NULL) box->bytes = box->bytes - old_size + new_size;
    return resized;
}

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Catches loops of few but slow steps, such as comparing long strings. Processor time does not depend on
 * the machine's load; it takes a system call to read, so it is read once per tick of the cheap clock. */
static bool out_of_time(sandbox *box) {
    double tick = read_clock(CLOCK_MONOTONIC_COARSE);
    if (tick == box->last_tick) return false;
    box->last_tick = tick;
    double processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (box->first_processor_time < 0) box->first_processor_time = processor_time;
    return processor_time - box->first_processor_time >
           box->base.seconds + box->per_item.seconds * count_items(box);
}

static const char *find_overrun(sandbox *box) {
    if (box->steps > box->base.steps + box->per_item.steps * count_items(box))
        return "over its instruction budget";
    if (out_of_time(box)) return "over its time budget";
    if (box->stop != NULL && atomic_load(box->stop)) return "stopped, because the database is closing";
    return NULL;
}

static void on_hook(lua_State *guest, lua_Debug *event);

static void spend(lua_State *guest, double steps) {
    sandbox *box = sandbox_of(guest);
    box->steps += steps;
    if (box->overrun == NULL) box->overrun = find_overrun(box);
    if (box->overrun == NULL) return;
    lua_sethook(guest, on_hook, LUA_MASKCALL | LUA_MASKCOUNT, 1);
    lua_pushstring(guest, box->overrun);
    lua_error(guest);
}

/* Calls count too: a library function can call another without any instruction between. */
static void on_hook(lua_State *guest, lua_Debug *event) {
    spend(guest, event->event == LUA_HOOKCOUNT ? STEPS_PER_HOOK : 1);
}

/* ---- Copying between the states ---------------------------------------------------------------- */

static void copy_value(lua_State *from, int index, lua_State *to, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_COPY_DEPTH bounds it. */
static void copy_table(lua_State *from, int index, lua_State *to, int depth) {
    if (depth == MAX_COPY_DEPTH || !lua_checkstack(from, SPARE_STACK_SLOTS) ||
        !lua_checkstack(to, SPARE_STACK_SLOTS))
        luaL_error(to, "a value is nested too deeply to pass to or from a policy");
    int key = lua_gettop(from) + 1;
    int entries = 0;
    for (lua_pushnil(from); lua_next(from, index); lua_settop(from, key)) entries++;
    /* Growing the table would cost more than filling it. */
    int elements = (int)lua_rawlen(from, index);
    elements = elements < entries ? elements : entries;
    lua_createtable(to, elements, entries - elements);
    for (lua_pushnil(from); lua_next(from, index); lua_settop(from, key)) {
        copy_value(from, key, to, depth + 1);
        copy_value(from, key + 1, to, depth + 1);
        lua_rawset(to, -3);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void copy_value(lua_State *from, int index, lua_State *to, int depth) {
    switch (lua_type(from, index)) {
    case LUA_TNIL:
        lua_pushnil(to);
        break;
    case LUA_TBOOLEAN:
        lua_pushboolean(to, lua_toboolean(from, index));
        break;
    case LUA_TNUMBER:
        if (lua_isinteger(from, index)) {
            lua_pushinteger(to, lua_tointeger(from, index));
        } else {
            lua_pushnumber(to, lua_tonumber(from, index));
        }
        break;
    case LUA_TSTRING: {
        size_t size = 0;
        const char *text = lua_tolstring(from, index, &size);
        lua_pushlstring(to, text, size);
        break;
    }
    case LUA_TTABLE:
        copy_table(from, index, to, depth);
        break;
    default:
        luaL_error(to, "a %s cannot pass to or from a policy", luaL_typename(from, index));
    }
}

/* Copies the values from `first` to the top, and returns their number. */
static int copy_values(lua_State *from, int first, lua_State *to) {
    int last = lua_gettop(from);
    luaL_checkstack(to, last - first + 1, "too many values");
    for (int index = first; index <= last; index++) copy_value(from, index, to, 0);
    return last - first + 1;
}

/* What the guest is given between these two makes room for itself in the budget. */
static size_t begin_receiving(sandbox *box, lua_State *guest) {
    if ((double)box->bytes > allowed_bytes(box)) lua_gc(guest, LUA_GCCOLLECT);
    if ((double)box->bytes > allowed_bytes(box)) luaL_error(guest, "not enough memory");
    box->receiving = true;
    return box->bytes;
}

static void end_receiving(sandbox *box, size_t bytes_before) {
    box->receiving = false;
    if (box->bytes > bytes_before + box->largest_input) box->largest_input = box->bytes - bytes_before;
}

/* As copy_values(), from the host. */
static int receive(sandbox *box, int first, lua_State *guest) {
    size_t before = begin_receiving(box, guest);
    int count = copy_values(box->host, first, guest);
    end_receiving(box, before);
    return count;
}

/* ---- What the guest's own code can call -------------------------------------------------------- */

/* charge(steps) */
static int guest_charge(lua_State *guest) {
    lua_Number steps = luaL_checknumber(guest, 1);
    spend(guest, steps > 0 ? steps : 0);
    return 0;
}

/* Takes the guest's thread and the function that serves it. */
static int host_serve(lua_State *host) {
    lua_State *guest = lua_touserdata(host, 1);
    lua_call(host, copy_values(guest, 1, host), SERVE_RESULTS);
    return SERVE_RESULTS;
}

/* ask(...): the host's serve(...) returns the number of items so far, and then the two results. If the first
 * of those is the number of a cursor over a feed, the feed and the most changes that it can have follow. */
static int guest_ask(lua_State *guest) {
    sandbox *box = sandbox_of(guest);
    lua_State *host = box->host;
    if (!lua_checkstack(host, SPARE_STACK_SLOTS)) return luaL_error(guest, "not enough memory");
    int top = lua_gettop(host);
    lua_pushcfunction(host, host_serve);
    lua_pushlightuserdata(host, guest);
    lua_pushvalue(host, SERVE_ARGUMENT);
    if (lua_pcall(host, 2, SERVE_RESULTS, 0) != LUA_OK) {
        box->overrun = "its input could not be read"; /* It must not decide on half of the facts. */
        spend(guest, 0);
    }
    lua_Integer items = lua_tointeger(host, top + 1);
    if (items > box->items) box->items = items;
    if (lua_isuserdata(host, top + 4)) {
        box->lent_cursor = lua_tointeger(host, top + 2);
        box->lent_limit = lua_tointeger(host, top + 5);
        lua_pushvalue(host, top + 4);
        lua_setiuservalue(host, 1, 1);
    }
    lua_settop(host, top + 3);
    int count = receive(box, top + 2, guest);
    lua_settop(host, top);
    return count;
}

/* next_change(cursor): the next change, or nil at the end. False means that the host has to be asked. */
static int guest_next_change(lua_State *guest) {
    sandbox *box = sandbox_of(guest);
    lua_State *host = box->host;
    if (!lua_checkstack(host, SPARE_STACK_SLOTS)) return luaL_error(guest, "not enough memory");
    int top = lua_gettop(host);
    lua_getiuservalue(host, 1, 1);
    lb_handle *feed = lua_touserdata(host, -1);
    const lamina_change *change = NULL;
    lamina_status status;
    if (luaL_checkinteger(guest, 1) != box->lent_cursor || feed->object == NULL) {
        lua_pushboolean(guest, false);
    } else if (lamina_feed_next(feed->object, &change, &status) != LAMINA_OK) {
        lua_settop(host, top);
        lua_settop(guest, 0);
        lua_pushliteral(guest, "fail");
        lua_pushstring(guest, lamina_code_name(status.code));
        lua_pushstring(guest, status.message);
        return guest_ask(guest);
    } else if (change == NULL) {
        lamina_feed_close(feed->object); /* It may hold much memory, and the host does not hear of its end. */
        feed->object = NULL;
        lua_pushnil(guest);
    } else {
        lua_getiuservalue(host, -1, LB_ATTACHMENT);
        size_t before = begin_receiving(box, guest);
        lb_push_policy_change(guest, host, change);
        end_receiving(box, before);
        box->lent_items++;
    }
    lua_settop(host, top);
    return 1;
}

/* ---- Running the guest ------------------------------------------------------------------------- */

/* Runs the code that was given to budget.sandbox(), which returns the entry function. */
static int guest_start(lua_State *guest) {
    lua_State *host = sandbox_of(guest)->host;
    luaL_openlibs(guest);
    lua_gc(guest, LUA_GCGEN, 0, 0); /* What a call makes dies young, and the libraries never do. */
    if (luaL_loadbuffer(guest, lua_tostring(host, 1), lua_rawlen(host, 1), "=guest") != LUA_OK)
        return lua_error(guest);
    lua_pushcfunction(guest, guest_charge);
    lua_pushcfunction(guest, guest_ask);
    lua_pushcfunction(guest, guest_next_change);
    copy_value(host, 2, guest, 0);
    lua_call(guest, 4, 1);
    return 1;
}

/* Returns a thread that is ready to call the entry function. A thread keeps its frames after an error,
 * even for lack of memory, and they give the line. One that has ended well is used again. */
static int guest_prepare(lua_State *guest) {
    if (!lua_isthread(guest, 2) || lua_status(lua_tothread(guest, 2)) != LUA_OK) {
        lua_settop(guest, 1);
        lua_newthread(guest);
    }
    lua_State *thread = lua_tothread(guest, 2);
    lua_settop(thread, 0);
    lua_pushvalue(guest, 1);
    int count = receive(sandbox_of(guest), FIRST_GUEST_ARGUMENT, guest) + 1;
    if (!lua_checkstack(thread, count)) return luaL_error(guest, "not enough memory");
    lua_xmove(guest, thread, count);
    lua_sethook(thread, on_hook, LUA_MASKCALL | LUA_MASKCOUNT, STEPS_PER_HOOK);
    return 1;
}

/* Returns false, the reason, and the innermost place in a policy. The guest's own code has no lines. */
static int push_failure(lua_State *L, const sandbox *box, lua_State *failed) {
    lua_pushboolean(L, false);
    if (box->overrun != NULL) {
        lua_pushstring(L, box->overrun);
    } else if (lua_type(failed, -1) == LUA_TSTRING) {
        lua_pushstring(L, lua_tostring(failed, -1));
    } else {
        lua_pushfstring(L, "raised a %s value", luaL_typename(failed, -1));
    }
    lua_Debug frame;
    for (int level = 0; lua_getstack(failed, level, &frame) && lua_getinfo(failed, "Sl", &frame); level++) {
        if (frame.currentline <= 0) continue;
        lua_pushfstring(L, "%s:%d", frame.short_src, frame.currentline);
        return 3;
    }
    return 2;
}

static void begin_call(sandbox *box, lua_State *host, lua_Integer items) {
    box->host = host;
    box->items = items;
    box->lent_cursor = box->lent_items = box->lent_limit = 0;
    box->receiving = false;
    box->largest_input = 0;
    box->steps = 0;
    box->last_tick = read_clock(CLOCK_MONOTONIC_COARSE);
    box->first_processor_time = -1;
    box->overrun = NULL;
}

/* sandbox:call(serve, items, ...) */
static int sandbox_call(lua_State *L) {
    sandbox *box = luaL_checkudata(L, 1, SANDBOX);
    luaL_checktype(L, SERVE_ARGUMENT, LUA_TFUNCTION);
    luaL_argcheck(L, box->guest != NULL && box->host == NULL, 1, "closed or running");
    begin_call(box, L, luaL_checkinteger(L, ITEMS_ARGUMENT));

    lua_State *running = box->guest;
    lua_settop(running, 2);
    lua_pushcfunction(running, guest_prepare);
    lua_pushvalue(running, 1);
    lua_rotate(running, 2, -1);
    int outcome = lua_pcall(running, 2, 1, 0);
    int result_count = 0;
    if (outcome == LUA_OK) {
        running = lua_tothread(running, -1);
        outcome = lua_resume(running, NULL, lua_gettop(running) - 1, &result_count);
    }
    box->host = NULL;
    lua_settop(L, 1);
    if (outcome != LUA_OK || box->overrun != NULL) return push_failure(L, box, running);

    lua_pushboolean(L, true);
    copy_values(running, 1, L);
    lua_settop(running, 0);
    /* The host's collector does not know of this memory, and the next call may be far off. */
    if (box->bytes > TIDY_ABOVE_BYTES) lua_gc(box->guest, LUA_GCCOLLECT);
    return result_count + 1;
}

static int sandbox_close(lua_State *L) {
    sandbox *box = luaL_checkudata(L, 1, SANDBOX);
    if (box->guest == NULL || box->host != NULL) return 0;
    lua_close(box->guest);
    box->guest = NULL;
    return 0;
}

static double read_amount(lua_State *L, int index, const char *name) {
    lua_getfield(L, index, name);
    double amount = luaL_checknumber(L, -1);
    lua_pop(L, 1);
    return amount;
}

static allowance read_allowance(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    return (allowance){read_amount(L, index, "steps"), read_amount(L, index, "bytes"),
                       read_amount(L, index, "seconds")};
}

/* budget.sandbox(code, argument, base, per_item) */
static int budget_sandbox(lua_State *L) {
    luaL_checktype(L, 1, LUA_TSTRING);
    const allowance base = read_allowance(L, 3);
    const allowance per_item = read_allowance(L, 4);
    lua_settop(L, 2);
    lua_getfield(L, LUA_REGISTRYINDEX, STOP_FLAG);
    sandbox *box = lua_newuserdatauv(L, sizeof *box, 1);
    *box = (sandbox){.stop = lua_touserdata(L, 3), .base = base, .per_item = per_item};
    luaL_setmetatable(L, SANDBOX);
    box->guest = lua_newstate(allocate, box);
    if (box->guest == NULL) return luaL_error(L, "not enough memory");

    begin_call(box, L, 0);
    lua_pushcfunction(box->guest, guest_start);
    int outcome = lua_pcall(box->guest, 0, 1, 0);
    box->host = NULL;
    if (outcome != LUA_OK) return luaL_error(L, "cannot start a policy: %s", lua_tostring(box->guest, -1));
    return 1;
}

/* budget.stamp(path): text that changes whenever the file does, or nothing. A file that has only just changed
 * has none, since it could change again within the same tick of its file system's clock. */
static int budget_stamp(lua_State *L) {
    struct stat file;
    if (stat(luaL_checkstring(L, 1), &file) != 0) return 0;
    double tick = file.st_ctim.tv_nsec == 0 ? 2 : 0.1;
    double changed = (double)file.st_ctim.tv_sec + (double)file.st_ctim.tv_nsec / 1e9;
    if (read_clock(CLOCK_REALTIME_COARSE) - changed < tick) return 0;
    const uint64_t stamp[] = {file.st_dev, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
    lua_pushlstring(L, (const char *)stamp, sizeof stamp);
    return 1;
}

void lb_budget_stop_on(lua_State *L, atomic_bool *stop) {
    lua_pushlightuserdata(L, (void *)stop);
    lua_setfield(L, LUA_REGISTRYINDEX, STOP_FLAG);
}

void lb_push_budget(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"call", sandbox_call}, {"close", sandbox_close}, {"__gc", sandbox_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"sandbox", budget_sandbox}, {"stamp", budget_stamp}, {NULL, NULL}};
    luaL_newmetatable(L, SANDBOX);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
    luaL_newlib(L, functions);
}
