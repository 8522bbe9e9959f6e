/* What the tables and functions of one query share. SQLite's errors are only text, so whatever fails
 * under it leaves its status here, and the query reports that instead. */
#ifndef LQ_CONTEXT_H
#define LQ_CONTEXT_H

#include "clock.h"
#include "lamina.h"
#include "rounded.h"

#include <sqlite3.h>

typedef struct {
    lamina_status status;
    bool pushdown;     /* If false, the engine only projects, and SQLite does the rest. */
    bool keep_rounded; /* A result column depends on `rounded`. */
    lq_rounded rounded;
    lq_clock clock;
} lq_context;

/* These fill `status` and return false. */
bool lq_fail(lamina_status *status, lamina_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline bool lq_no_memory(lamina_status *status) {
    lq_fail(status, LAMINA_LIMIT, "out of memory");
    return false;
}

/* Makes room for `needed` items in an array from malloc(). `items` is the address of its pointer. */
bool lq_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

#endif
