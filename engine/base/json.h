/* The syntax of JSON, as RFC 8259 has it. */
#ifndef LM_BASE_JSON_H
#define LM_BASE_JSON_H

#include "base/bytes.h"
#include "base/status.h"

/* Reads what follows a backslash in a string. Half of a surrogate pair is no character. */
bool lm_json_accept_escape(lm_bytes *text, uint32_t *point);

/* Reads a number without its sign. */
bool lm_json_accept_number(lm_bytes *text);

/* True for a byte that stands for itself in a string. */
static inline bool lm_json_is_ordinary(char character) {
    return (uint8_t)character >= ' ' && character != '"' && character != '\\';
}

static inline bool lm_json_is_space(char character) {
    return character == ' ' || character == '\t' || character == '\n' || character == '\r';
}

/* Errors: INVALID unless the text, which is UTF-8, is one value; LIMIT past LAMINA_MAX_JSON_DEPTH. */
bool lm_json_verify(lm_bytes text, lamina_status *status);

#endif
