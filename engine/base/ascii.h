/* Character classes and case that, unlike those of the C library, ignore the locale. */
#ifndef LM_BASE_ASCII_H
#define LM_BASE_ASCII_H

#include "base/bytes.h"

static inline bool lm_is_digit(char character) {
    return character >= '0' && character <= '9';
}

static inline bool lm_is_blank(char character) {
    return character == ' ' || character == '\t';
}

static inline char lm_lower(char character) {
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static inline bool lm_is_letter(char character) {
    return lm_lower(character) >= 'a' && lm_lower(character) <= 'z';
}

static inline bool lm_is_hex_digit(char character) {
    return lm_is_digit(character) || (lm_lower(character) >= 'a' && lm_lower(character) <= 'f');
}

static inline unsigned lm_hex_digit(char digit) {
    return (unsigned)(lm_is_digit(digit) ? digit - '0' : lm_lower(digit) - 'a' + 10);
}

static inline bool lm_equal_ignoring_case(lm_bytes left, lm_bytes right) {
    if (left.size != right.size) return false;
    for (size_t i = 0; i < left.size; i++) {
        if (lm_lower(left.data[i]) != lm_lower(right.data[i])) return false;
    }
    return true;
}

static inline bool lm_is_word(lm_bytes text, const char *word) {
    return lm_equal_ignoring_case(text, lm_bytes_of(word));
}

/* The lm_accept functions take something off the front of `*text`, if it is there. */

static inline lm_bytes lm_accept_bytes(lm_bytes *text, size_t size) {
    lm_bytes front = {text->data, size};
    if (size > 0) *text = (lm_bytes){text->data + size, text->size - size};
    return front;
}

static inline bool lm_accept(lm_bytes *text, char character) {
    if (text->size == 0 || text->data[0] != character) return false;
    lm_accept_bytes(text, 1);
    return true;
}

static inline bool lm_accept_text(lm_bytes *text, const char *front) {
    size_t size = strlen(front);
    if (text->size < size || memcmp(text->data, front, size) != 0) return false;
    lm_accept_bytes(text, size);
    return true;
}

static inline lm_bytes lm_accept_all(lm_bytes *text, bool (*belongs)(char)) {
    size_t size = 0;
    while (size < text->size && belongs(text->data[size])) size++;
    return lm_accept_bytes(text, size);
}

/* Takes up to `most` digits, which is at most 9; false if there are fewer than `least`. */
static inline bool lm_accept_number(lm_bytes *text, size_t least, size_t most, int *number) {
    size_t size = 0;
    *number = 0;
    while (size < most && size < text->size && lm_is_digit(text->data[size])) {
        *number = *number * 10 + (text->data[size++] - '0');
    }
    if (size < least) return false;
    lm_accept_bytes(text, size);
    return true;
}

static inline lm_bytes lm_trim(lm_bytes text) {
    lm_accept_all(&text, lm_is_blank);
    while (text.size > 0 && lm_is_blank(text.data[text.size - 1])) text.size--;
    return text;
}

#endif
