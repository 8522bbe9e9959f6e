/* The narrowest type that holds every cell of a field, found one cell at a time. */
#ifndef LM_FORMATS_TEXT_INFERENCE_H
#define LM_FORMATS_TEXT_INFERENCE_H

#include "formats/text/field.h"

typedef struct {
    const lm_field *field;
    lm_notation notation;
    lamina_type type;   /* Holds the cells so far. It starts as the field's, and ends at string. */
    bool convincing;    /* Some cell was not weak. */
    bool needs_bigint;  /* Some integer was too long for a double. */
    bool needs_decimal; /* Some fraction was. */
    uint16_t clues;     /* Those of all the cells. */
    uint16_t currency;  /* The first sign. */
    int whole_digits;   /* The most that a number has had, */
    int places;
} lm_inference;

/* Widens the type, as far as the field allows, until it holds `text`. True if the text may mean
 * something else in another notation. */
bool lm_inference_take(lm_inference *inference, lm_bytes text);

/* False if the two would take some later cell differently, or give different results. */
bool lm_inference_equal(const lm_inference *left, const lm_inference *right);

lamina_type lm_inference_result(const lm_inference *inference);

#endif
