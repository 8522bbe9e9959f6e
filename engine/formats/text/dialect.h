/* Finds out from a file's first lines which delimiter it uses, and where its table starts. */
#ifndef LM_FORMATS_TEXT_DIALECT_H
#define LM_FORMATS_TEXT_DIALECT_H

#include "formats/text/sample.h"

/* The delimiters that are recognised without being named, likeliest first. */
#define LM_USUAL_DELIMITERS ",;\t|"

typedef struct {
    char delimiter;
    unsigned spacing; /* Spaces on these sides of a delimiter belong to it, and not to the cell. */
    uint64_t skipped_lines;
} lm_dialect;

/* What the options state is taken as it is. `names` are the table's columns. Both calls move the scanner. */
bool lm_dialect_find(lm_scanner *scanner, const lamina_load_options *options, const lm_set *names,
                     lm_dialect *dialect, lamina_status *status);

/* A pipe has no name to tell its format by. This turns the default, CSV, into JSON Lines if the text is. */
bool lm_dialect_detect_json(lm_scanner *scanner, lamina_load_options *options, lamina_status *status);

#endif
