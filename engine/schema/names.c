#include "schema/names.h"

#include "base/ascii.h"
#include "base/value.h"

int lm_name_compare(const char *left, const char *right) {
    for (; lm_lower(*left) == lm_lower(*right); left++, right++) {
        if (*left == '\0') return 0;
    }
    return lm_lower(*left) - lm_lower(*right);
}

bool lm_name_equal(const char *left, const char *right) {
    return lm_name_compare(left, right) == 0;
}

bool lm_text_equal(const char *left, const char *right) {
    return left == NULL || right == NULL ? left == right : strcmp(left, right) == 0;
}

bool lm_check_name(const char *name, const char *what, lamina_status *status) {
    if (name == NULL || name[0] == '\0') return lm_fail(status, LAMINA_INVALID, "a %s needs a name", what);
    if (strlen(name) > LAMINA_MAX_NAME_BYTES) {
        return lm_fail(status, LAMINA_LIMIT, "the name of a %s may have %d bytes, and this one has %zu", what,
                       LAMINA_MAX_NAME_BYTES, strlen(name));
    }
    return lm_utf8_valid(lm_bytes_of(name)) ||
           lm_fail(status, LAMINA_INVALID, "the name of a %s must be UTF-8", what);
}

bool lm_check_note(const char *note, const char *what, lamina_status *status) {
    if (note == NULL) return true;
    if (strlen(note) > (size_t)LAMINA_MAX_NOTE_BYTES) {
        return lm_fail(status, LAMINA_LIMIT, "a %s may have %d bytes, and this one has %zu", what,
                       LAMINA_MAX_NOTE_BYTES, strlen(note));
    }
    return lm_utf8_valid(lm_bytes_of(note)) || lm_fail(status, LAMINA_INVALID, "a %s must be UTF-8", what);
}
