/* Sorts any number of records in bounded memory, spilling sorted runs to a scratch file. Records with
 * equal keys keep their order. */
#ifndef LM_BASE_SORTER_H
#define LM_BASE_SORTER_H

#include "base/buffer.h"
#include "base/memory.h"
#include "base/radix.h"

typedef struct {
    lm_bytes key;
    lm_bytes payload;
} lm_record;

/* Starts zeroed, but for `directory`. */
typedef struct {
    const char *directory; /* Borrowed: where the scratch file goes. */
    lm_buffer records;     /* While runs are read, the current payload if it is long. */
    LM_LIST(lm_radix_entry) entries;
    bool out_of_order;
    size_t next_entry;
    LM_LIST(struct lm_run) runs; /* While reading, a heap. The file is open if this has capacity. */
    int fd;
    uint64_t file_size;
    bool top_was_read;
} lm_sorter;

bool lm_sorter_add(lm_sorter *sorter, lm_bytes key, lm_bytes payload, lamina_status *status);

/* Makes room for `count` records like those that it has, which spares copying them as it grows. */
bool lm_sorter_expect(lm_sorter *sorter, uint64_t count, lamina_status *status);

/* Ends the adding. */
bool lm_sorter_sort(lm_sorter *sorter, lamina_status *status);

/* The record lasts until the next call. At the end `*found` is false. */
bool lm_sorter_next(lm_sorter *sorter, lm_record *record, bool *found, lamina_status *status);

/* Leaves it empty, and ready to be used again. */
void lm_sorter_free(lm_sorter *sorter);

#endif
