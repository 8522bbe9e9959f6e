/* The ways in which people write booleans, numbers, dates and times in files. */
#ifndef LM_FORMATS_TEXT_SPELLING_H
#define LM_FORMATS_TEXT_SPELLING_H

#include "formats/text/reading.h"

/* Reads all of `text` as a value of `type`, which is not string or binary. */
bool lm_spelling_read(lm_bytes text, lamina_type type, lm_notation notation, lm_reading *reading);

/* The same, with either decimal mark and either order of dates. */
bool lm_spelling_may_be(lm_bytes text, lamina_kind kind, lm_notation notation, lm_reading *reading);

/* True for what is plainly a number, a date or a boolean, as names and titles seldom are. */
bool lm_spelling_is_value(lm_bytes text);

/* True for text without a digit, other than NaN and the infinities, and for a spreadsheet's #DIV/0!. */
bool lm_spelling_is_word(lm_bytes text);

/* True for the words, like NA, that stand for a missing value where text cannot be meant. */
bool lm_spelling_is_missing(lm_bytes text);

/* True for the words, like Total, with which spreadsheets label a row of sums. */
bool lm_spelling_is_totals_label(lm_bytes text);

/* The commonest cell by far: up to eight digits without a leading zero, perhaps after a minus. This is
 * false for all others, and reads eight bytes however short the text is. */
static inline bool lm_spelling_read_short_integer(lm_bytes text, int64_t *integer) {
    const uint64_t every_byte = UINT64_C(0x0101010101010101);
    size_t negative = text.data[0] == '-';
    size_t count = text.size - negative;
    uint64_t word;
    if (count - 1 >= sizeof word) return false;
    memcpy(&word, text.data + negative, sizeof word);
    word ^= '0' * every_byte;
    if (((word & 0xff) == 0) & (text.size > 1)) return false;
    word <<= 8 * (sizeof word - count); /* Drops what follows the text, and pads it with leading zeros. */
    if (((word + 6 * every_byte) | word) & 0xf0 * every_byte) return false;
    /* Neighbours combine into numbers of two digits, then four, then eight. */
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    word = (word * 10000 + (word >> 32)) & UINT32_MAX;
    *integer = negative ? -(int64_t)word : (int64_t)word;
    return true;
}

#endif
