/* Runs the Lua file $LAMINA_FUZZ_SCRIPT as a target. It returns `seeds`, an array of strings, and `run`,
 * which raises an error on a finding. The lines of Lua that an input reaches guide the fuzzer. */
#include "target.h"

#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

enum { COUNTERS = 1 << 16, PATIENCE_MICROSECONDS = 200000 };

__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t counters[COUNTERS];

static lua_State *state;
static struct sigaction untrapped; /* What Ctrl-C does unless the script traps it. */

/* Counts the step from the last line to this one. A file is told by the length of its name. */
__attribute__((no_sanitize("coverage"))) static void count_line(lua_State *L, lua_Debug *place) {
    static uint32_t last;
    lua_getinfo(L, "S", place);
    uint64_t line = (place->srclen * 4099 + place->lastlinedefined) * 4099 + place->currentline;
    uint32_t here = (uint32_t)(line * UINT64_C(0x9e3779b97f4a7c15) >> 48);
    counters[here ^ last]++;
    last = here / 2;
}

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

static void call(int arguments, int results) {
    if (lua_pcall(state, arguments, results, 1) == LUA_OK) return;
    fuzz_fail(__FILE__, __LINE__, lua_tostring(state, -1));
}

/* A short query can rightly run for ever, so one that takes long is cancelled, as by Ctrl-C. */
static void interrupt(int signal_number) {
    (void)signal_number;
    struct sigaction current;
    if (sigaction(SIGINT, NULL, &current) == 0 && current.sa_handler != untrapped.sa_handler) raise(SIGINT);
}

static void set_patience(long microseconds) {
    const struct itimerval timer = {.it_value.tv_usec = microseconds, .it_interval.tv_usec = microseconds};
    REQUIRE(setitimer(ITIMER_VIRTUAL, &timer, NULL) == 0);
}

void fuzz_start(void) {
    const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    const char *script = getenv("LAMINA_FUZZ_SCRIPT");
    state = luaL_newstate();
    REQUIRE(script != NULL && state != NULL && sigaction(SIGVTALRM, &action, NULL) == 0);
    luaL_openlibs(state);
    lua_pushcfunction(state, add_traceback);
    if (luaL_loadfile(state, script) != LUA_OK) fuzz_fail(__FILE__, __LINE__, lua_tostring(state, -1));
    call(0, 1);

    lua_getfield(state, 2, "seeds");
    for (int i = 1; lua_geti(state, 3, i) == LUA_TSTRING; i++) {
        lm_bytes seed;
        seed.data = lua_tolstring(state, -1, &seed.size);
        fuzz_seed(seed);
        lua_pop(state, 1);
    }
    lua_settop(state, 2);
    lua_sethook(state, count_line, LUA_MASKLINE, 0);
}

void fuzz_run(lm_bytes input) {
    lua_getfield(state, 2, "run");
    lua_pushlstring(state, input.data, input.size);
    sigaction(SIGINT, NULL, &untrapped);
    set_patience(PATIENCE_MICROSECONDS);
    call(1, 0);
    set_patience(0);
}
