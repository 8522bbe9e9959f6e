/* The time that a connection takes for "now". SQLite reads the system's clock anew for each row, and one
 * statement of the dialect can be many of SQLite's, so without this its rows would differ in time. */
#ifndef LQ_CLOCK_H
#define LQ_CLOCK_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    sqlite3_vfs vfs; /* SQLite asks its VFS for the time. It comes first, so its address is the clock's. */
    char name[32];
    int64_t now; /* In microseconds since 1970. */
    bool was_read;
} lq_clock;

/* Opens a connection in memory that goes by `clock`, which must outlive it. Returns SQLite's code. */
int lq_open_with_clock(lq_clock *clock, sqlite3 **connection);

#endif
