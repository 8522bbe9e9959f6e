/* The narrowest type that holds every cell of a field, found one cell at a time. */
#ifndef LM_FORMATS_TEXT_INFERENCE_H
#define LM_FORMATS_TEXT_INFERENCE_H

#include "formats/text/field.h"

typedef struct {
    const lm_field *field;
    lm_notation notation;
    lamina_type type;  /* Holds the cells so far. It starts as the field's, and ends at string. */
    bool convincing;   /* Some cell was not weak. */
    bool needs_bigint; /* Some integer was too long for a double. */
    uint8_t clues;     /* Those of all the cells. */
} lm_inference;

/* Widens the type, as far as the field allows, until it holds `text`. True if the text may mean
 * something else in another notation. */
bool lm_inference_take(lm_inference *inference, lm_bytes text);

/* Takes a cell that only text can hold. */
void lm_inference_take_text(lm_inference *inference);

lamina_type lm_inference_result(const lm_inference *inference);

#endif
