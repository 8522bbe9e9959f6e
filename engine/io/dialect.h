/* Finds out from a file's first lines which delimiter it uses, and where its table starts. */
#ifndef LM_IO_DIALECT_H
#define LM_IO_DIALECT_H

#include "io/scanner.h"

/* The delimiters that are recognised without being named, likeliest first. */
#define LM_USUAL_DELIMITERS ",;\t|"

typedef struct {
    char delimiter;
    uint64_t skipped_lines;
} lm_dialect;

/* What the options state is taken as it is. This moves the scanner. */
bool lm_dialect_find(lm_scanner *scanner, const lamina_load_options *options, lm_dialect *dialect,
                     lamina_status *status);

/* How many cells the current record has, without the blank ones at its end. An empty row has none. */
size_t lm_filled_width(const lm_scanner *scanner);

#endif
