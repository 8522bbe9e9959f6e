/* A check: a test that no row of a table may fail. query/checks.h has the form of its program. */
#ifndef LM_SCHEMA_CHECK_H
#define LM_SCHEMA_CHECK_H

#include "base/bytes.h"

typedef struct {
    const char *name;
    const uint32_t *column_ids; /* None of these can be dropped or change its type. */
    size_t count;
    const char *text;
    lm_bytes program;
} lm_row_check;

#endif
