/* The ways in which people write booleans, numbers, dates and times in files. */
#ifndef LM_FORMATS_TEXT_SPELLING_H
#define LM_FORMATS_TEXT_SPELLING_H

#include "base/ascii.h"
#include "base/value.h"

/* What a cell alone cannot always tell: the meaning of 1.234, (5), 03/04/2021 and 4-Mar-21. */
typedef struct {
    char decimal_mark; /* The other of '.' and ',' may separate thousands. */
    bool day_first;
    bool accounting; /* Brackets, or a minus behind it, make a number negative. */
    int first_year;  /* Of the hundred that two digits can name; 0 if a year needs four. */
} lm_notation;

/* Reads what only an option can give a meaning, so that it is refused instead of being taken for text. */
static inline lm_notation lm_notation_lenient(lm_notation notation) {
    notation.accounting = true;
    if (notation.first_year == 0) notation.first_year = 2000;
    return notation;
}

/* Spellings that come in pairs, and suggest a type only if the column bears them out: the short words for
 * true and false, and 101 102, which may be two numbers unless there is one like 1 102 too. */
enum { LM_T = 1, LM_F = 2, LM_Y = 4, LM_N = 8, LM_ON = 16, LM_OFF = 32 };
enum { LM_SPACED_LIKE_LIST = 64, LM_SPACED_LIKE_NUMBER = 128 };

/* What there is to say about a cell that could be read. */
typedef struct {
    bool notated;  /* Another notation would read it differently, or not at all. */
    bool lossy;    /* The value does not keep all that was written: 007, +44, or digits that round away. */
    bool loose;    /* The column's type explains it, but it does not suggest that type: 1 for true. */
    bool weak;     /* It only suggests the type together with other cells: NaN, no, or 555 123. */
    uint8_t clues; /* Those of LM_T to LM_SPACED_LIKE_NUMBER that were read. */
} lm_remarks;

/* Reads all of `text` as a value of `type`, which is not string or binary. Sets those of `*remarks`
 * that apply, and leaves the others alone. */
bool lm_spelling_read(lm_bytes text, lamina_type type, lm_notation notation, lamina_value *value,
                      lm_remarks *remarks);

/* True if `text` reads as a `kind` in `notation`, with either decimal mark and order of dates. Sets all of
 * `*remarks`. */
bool lm_spelling_may_be(lm_bytes text, lamina_kind kind, lm_notation notation, lm_remarks *remarks);

/* The parts of lm_spelling_read(). */
bool lm_spelling_read_number(lm_bytes text, lm_notation notation, lamina_value *value, lm_remarks *remarks);
bool lm_spelling_read_time(lm_bytes text, lm_notation notation, lamina_value *value, lm_remarks *remarks);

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
