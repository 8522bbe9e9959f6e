/* Reads a source's rows from the engine, in the columns of an access. */
#ifndef LQ_READER_H
#define LQ_READER_H

#include "access.h"

typedef struct {
    const lamina_value *values; /* NULL after the last row. */
    uint64_t version;
    uint64_t id; /* No other row of the source has it. In a table it is the row id. */
} lq_row;

/* A zeroed reader is closed. */
typedef struct {
    const lq_access *access;
    uint64_t rows_read;
    lamina_scan *scan;
    lamina_feed *feed;
    const lamina_change *half_read; /* An update whose second row is still to come. */
    lamina_value *change_row;
} lq_reader;

/* `filter`, which may be NULL, applies to a table only. */
bool lq_reader_open(lq_reader *reader, const lq_access *access, const lamina_filter *filter,
                    lamina_status *status);

/* The row lasts until the next call. */
bool lq_reader_next(lq_reader *reader, lq_row *row, lamina_status *status);
void lq_reader_close(lq_reader *reader);

/* The value of one of the source's columns in a row of `access`. That of a twin is its column's. */
static inline lamina_value lq_row_value(const lq_access *access, const lq_row *row, int column) {
    int place = access->places[column];
    if (place >= 0) return row->values[place];
    bool is_version = access->source->columns[column].role == LQ_ADDRESS_VERSION;
    return lamina_bigint((int64_t)(is_version ? row->version : row->id));
}

#endif
