/* Checking UTF-8, and quoting any bytes for a message. */
#include "base/value.h"

#include <stdio.h>

#define HIGH_BITS UINT64_C(0x8080808080808080)

/* The size of the first character of `bytes`, which is not empty; 0 if that is not valid UTF-8. */
static size_t utf8_character(lm_bytes bytes) {
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (data[0] < 0x80) return 1;
    if (data[0] < 0xc2 || data[0] > 0xf4) return 0;
    size_t size = 2 + (data[0] >= 0xe0) + (data[0] >= 0xf0);
    if (bytes.size < size) return 0;
    uint32_t point = data[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((data[i] & 0xc0) != 0x80) return 0;
        point = point << 6 | (data[i] & 0x3f);
    }
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= smallest[size] && point <= 0x10ffff && !surrogate ? size : 0;
}

bool lm_utf8_valid(lm_bytes bytes) {
    for (size_t at = 0; at < bytes.size;) {
        uint64_t word = HIGH_BITS;
        if (bytes.size - at >= sizeof word) memcpy(&word, bytes.data + at, sizeof word);
        bool all_ascii = (word & HIGH_BITS) == 0;
        size_t size = all_ascii ? sizeof word : utf8_character((lm_bytes){bytes.data + at, bytes.size - at});
        if (size == 0) return false;
        at += size;
    }
    return true;
}

/* Control characters could break the line or drive a terminal. Those from U+0080 take two bytes. */
static bool is_control(const char *character) {
    uint8_t first = (uint8_t)character[0];
    return first < ' ' || first == 0x7f || (first == 0xc2 && (uint8_t)character[1] < 0xa0);
}

static size_t write_escape(char byte, char *text) {
    if (byte == '\n') return (size_t)snprintf(text, sizeof "\\n", "\\n");
    if (byte == '\r') return (size_t)snprintf(text, sizeof "\\r", "\\r");
    if (byte == '\t') return (size_t)snprintf(text, sizeof "\\t", "\\t");
    return (size_t)snprintf(text, sizeof "\\xff", "\\x%02x", (uint8_t)byte);
}

const char *lm_text_describe(lm_bytes bytes, char text[LM_DESCRIPTION_SIZE]) {
    const size_t room = LM_DESCRIPTION_SIZE - sizeof "\\xff...'";
    size_t size = 0;
    size_t at = 0;
    text[size++] = '\'';
    while (at < bytes.size && size <= room) {
        size_t length = utf8_character((lm_bytes){bytes.data + at, bytes.size - at});
        if (length == 0 || is_control(bytes.data + at)) {
            size += write_escape(bytes.data[at++], text + size);
        } else {
            memcpy(text + size, bytes.data + at, length);
            size += length;
            at += length;
        }
    }
    snprintf(text + size, LM_DESCRIPTION_SIZE - size, "%s'", at < bytes.size ? "..." : "");
    return text;
}
