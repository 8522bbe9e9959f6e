/* What the text of a cell means, and what has to be known to say so. */
#ifndef LM_FORMATS_TEXT_READING_H
#define LM_FORMATS_TEXT_READING_H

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

/* Spellings that are believed only if other cells of the column bear them out. */
enum {
    LM_T = 1 << 0, /* The short words for true and false, which need their opposites. */
    LM_F = 1 << 1,
    LM_Y = 1 << 2,
    LM_N = 1 << 3,
    LM_ON = 1 << 4,
    LM_OFF = 1 << 5,
    LM_SPACED_LIKE_LIST = 1 << 6,   /* 101 102, */
    LM_SPACED_LIKE_NUMBER = 1 << 7, /* which is one number if there is also one like 1 102. */
    LM_SECONDS_LIKE_HOUR = 1 << 8,  /* 2021030410, */
    LM_UNIX_SECONDS = 1 << 9,       /* which counts seconds if there is also one like 1357034400. */
};

/* A cell that could be read. It cannot be copied, since a wide decimal points into its room. */
typedef struct {
    lamina_value value;
    char room[LAMINA_WIDE_BYTES];
    bool notated;      /* Another notation would read it differently, or not at all. */
    bool rounded;      /* The value lacks some of its digits. */
    bool is_code;      /* It may name something, and not count: 007, +44, or too many digits for the type. */
    bool loose;        /* The column's type explains it, but it does not suggest that type: 1 for true. */
    bool weak;         /* It only suggests the type together with other cells: NaN, no, or 555 123. */
    bool local;        /* It is a timestamp without an offset. */
    uint16_t clues;    /* From LM_T on. */
    uint16_t currency; /* The code point of a number's currency sign, or 0. */
    int whole_digits;  /* What a decimal needs before its point to hold the number, */
    int places;        /* and behind it. */
} lm_reading;

#endif
