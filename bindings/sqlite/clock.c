#include "clock.h"

#include <stdio.h>

#define JULIAN_MILLISECONDS_AT_1970 210866760000000

static int tell_time(sqlite3_vfs *vfs, sqlite3_int64 *julian_milliseconds) {
    lq_clock *clock = (lq_clock *)vfs;
    clock->was_read = true;
    *julian_milliseconds = JULIAN_MILLISECONDS_AT_1970 + clock->now / 1000;
    return SQLITE_OK;
}

int lq_open_with_clock(lq_clock *clock, sqlite3 **connection) {
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (usual == NULL) return SQLITE_NOMEM;
    /* Other threads change the list of VFSs, whose link is among the fields that are copied. */
    sqlite3_mutex *list_mutex = sqlite3_mutex_alloc(SQLITE_MUTEX_STATIC_MAIN);
    sqlite3_mutex_enter(list_mutex);
    clock->vfs = *usual;
    sqlite3_mutex_leave(list_mutex);
    snprintf(clock->name, sizeof clock->name, "lamina-%p", (void *)clock);
    clock->vfs.zName = clock->name;
    clock->vfs.xCurrentTimeInt64 = tell_time;

    /* It is only looked up by name while opening. */
    sqlite3_vfs_register(&clock->vfs, 0);
    int code =
        sqlite3_open_v2(":memory:", connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, clock->name);
    sqlite3_vfs_unregister(&clock->vfs);
    return code;
}
