/* Reading the members of one JSON object, in place. */
#ifndef LM_FORMATS_TEXT_JSON_H
#define LM_FORMATS_TEXT_JSON_H

#include "formats/text/scanner.h"

typedef struct {
    const char *start;
    lm_bytes rest;
    bool has_members; /* One has been read. */
} lm_json;

/* `line` must hold one object, and nothing else. Its bytes are overwritten as it is read. */
bool lm_json_open(lm_json *json, const lm_cell *line, lamina_status *status);

/* A null is an empty cell, and an array or an object is its own text. `*found` is false at the end. */
bool lm_json_next(lm_json *json, lm_cell *name, lm_cell *value, bool *found, lamina_status *status);

#endif
