/* Finds the line ends and one other character in text, a window at a time: cells are short, so one mask
 * serves many of them. The text must be followed by a window of line feeds. */
#ifndef LM_FORMATS_TEXT_STOPS_H
#define LM_FORMATS_TEXT_STOPS_H

#include <stdint.h>
#include <string.h>

enum { LM_WINDOW_BYTES = 64 };

typedef struct {
    char *window;
    uint64_t mask; /* A bit for each stop in the window that has not been given yet. */
} lm_stops;

static inline lm_stops lm_stops_from(char *text, char wanted) {
    typedef char lane __attribute__((vector_size(16)));
    lm_stops stops = {.window = text};
    for (size_t at = 0; at < LM_WINDOW_BYTES; at += sizeof(lane)) {
        lane bytes;
        uint64_t words[sizeof bytes / 8];
        memcpy(&bytes, text + at, sizeof bytes);
        bytes = ((bytes == wanted) | (bytes == '\n') | (bytes == '\r')) & 1;
        memcpy(words, &bytes, sizeof words);
        /* The product gathers the lowest bit of each byte in its top byte. */
        for (size_t i = 0; i < 2; i++)
            stops.mask |= words[i] * UINT64_C(0x0102040810204080) >> 56 << (at + 8 * i);
    }
    return stops;
}

static inline char *lm_stops_next(lm_stops *stops, char wanted) {
    while (stops->mask == 0) *stops = lm_stops_from(stops->window + LM_WINDOW_BYTES, wanted);
    char *stop = stops->window + __builtin_ctzll(stops->mask);
    stops->mask &= stops->mask - 1;
    return stop;
}

/* Passes over the stops before `at`. */
static inline void lm_stops_skip(lm_stops *stops, char *at, char wanted) {
    if (at - stops->window < LM_WINDOW_BYTES) {
        stops->mask &= UINT64_MAX << (at - stops->window);
    } else {
        *stops = lm_stops_from(at, wanted);
    }
}

#endif
