/* Functions of strings. They count in characters, and in a binary in bytes. */
#include "base/ascii.h"
#include "query/function.h"

enum { LOWER, UPPER, LEFT_END = 1, RIGHT_END = 2 };

bool lm_text_result(const lm_call *call, size_t size, lamina_value *result, char **bytes) {
    if (size > LM_LONGEST_RESULT) return lm_fail_too_big(call->status);
    if (!LM_TAKE(call->scratch, *bytes, size)) return false;
    *result = lm_text_scalar(call->type, *bytes, size);
    return true;
}

static inline bool continues_character(char byte) {
    return ((uint8_t)byte & 0xc0) == 0x80;
}

/* `at` is before `end`. */
static inline const char *next_character(const char *at, const char *end) {
    do at++;
    while (at < end && continues_character(*at));
    return at;
}

static int64_t count_characters(const lamina_value *text, size_t size) {
    if (text->type.kind == LAMINA_BINARY) return (int64_t)size;
    int64_t count = 0;
    for (size_t i = 0; i < size; i++) count += !continues_character(text->bytes[i]);
    return count;
}

static const char *skip_characters(const lamina_value *text, const char *at, lm_int128 count) {
    const char *end = text->bytes + text->size;
    if (count >= end - at) return end;
    if (text->type.kind == LAMINA_BINARY) return at + (size_t)count;
    for (size_t left = (size_t)count; left > 0 && at < end; left--) at = next_character(at, end);
    return at;
}

static bool concat(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    size_t size = 0;
    char *bytes = NULL;
    for (size_t i = 0; i < call->argument_count; i++) size += arguments[i].size;
    if (!lm_text_result(call, size, result, &bytes)) return false;
    for (size_t i = 0; i < call->argument_count; i++)
        bytes = mempcpy(bytes, arguments[i].bytes, arguments[i].size);
    return true;
}

static bool change_case(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    const char *text = arguments->bytes;
    char first = call->variant == LOWER ? 'A' : 'a';
    char *bytes = NULL;
    if (!lm_text_result(call, arguments->size, result, &bytes)) return false;
    for (size_t i = 0, size = arguments->size; i < size; i++) {
        bytes[i] = (char)((uint8_t)(text[i] - first) <= 'z' - 'a' ? text[i] ^ ('a' - 'A') : text[i]);
    }
    return true;
}

static bool length(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    *result = lm_integer_scalar(call->type, count_characters(arguments, arguments->size));
    return true;
}

/* The first character is 1, and the last -1. A negative length takes those before the start. */
static bool substr(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lm_int128 start = arguments[1].integer;
    lm_int128 count = call->argument_count > 2 ? arguments[2].integer : (lm_int128)UINT64_MAX;
    start += start < 0 ? count_characters(arguments, arguments->size) : -1;
    lm_int128 end = count < 0 ? start : start + count;
    if (count < 0) start += count;
    if (start < 0) start = 0;
    const char *first = skip_characters(arguments, arguments->bytes, start);
    const char *last = skip_characters(arguments, first, end > start ? end - start : 0);
    *result = lm_text_scalar(call->type, first, (size_t)(last - first));
    return true;
}

static bool instr(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    const char *found = memmem(arguments[0].bytes, arguments[0].size, arguments[1].bytes, arguments[1].size);
    int64_t place = found == NULL ? 0 : count_characters(arguments, (size_t)(found - arguments->bytes)) + 1;
    *result = lm_integer_scalar(call->type, place);
    return true;
}

/* Returns the size of the result, and writes it unless `bytes` is NULL. */
static size_t replace_all(const lamina_value *arguments, char *bytes) {
    const lamina_value *old = &arguments[1];
    const lamina_value *new = &arguments[2];
    const char *end = arguments->bytes + arguments->size;
    size_t size = 0;
    for (const char *at = arguments->bytes;;) {
        const char *found = old->size == 0 ? NULL : memmem(at, (size_t)(end - at), old->bytes, old->size);
        size_t kept = (size_t)((found == NULL ? end : found) - at);
        if (bytes != NULL) memcpy(bytes + size, at, kept);
        size += kept;
        if (found == NULL) return size;
        if (bytes != NULL) memcpy(bytes + size, new->bytes, new->size);
        size += new->size;
        at = found + old->size;
    }
}

static bool replace(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    char *bytes = NULL;
    if (!lm_text_result(call, replace_all(arguments, NULL), result, &bytes)) return false;
    replace_all(arguments, bytes);
    return true;
}

/* In UTF-8 the bytes of a character are only found where that character is. */
static bool trim(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lm_bytes set = call->argument_count > 1 ? lm_value_bytes(&arguments[1]) : lm_bytes_of(" ");
    const char *first = arguments->bytes;
    const char *end = first + arguments->size;
    while ((call->variant & LEFT_END) != 0 && first < end) {
        const char *next = next_character(first, end);
        if (memmem(set.data, set.size, first, (size_t)(next - first)) == NULL) break;
        first = next;
    }
    while ((call->variant & RIGHT_END) != 0 && first < end) {
        const char *last = end - 1;
        while (last > first && continues_character(*last)) last--;
        if (memmem(set.data, set.size, last, (size_t)(end - last)) == NULL) break;
        end = last;
    }
    *result = lm_text_scalar(call->type, first, (size_t)(end - first));
    return true;
}

/* ---- LIKE ---------------------------------------------------------------------------------------- */

enum { ANY_CHARACTER = -1, ANY_TEXT = -2, NOTHING = -3, STEPS_BETWEEN_CHECKS = 1 << 16 };

/* Takes the next part of a pattern: one of the above, or a byte in lower case. */
static inline int take_part(const char **at, const char *end, lm_bytes escape) {
    if (escape.size > 0 && (size_t)(end - *at) >= escape.size && memcmp(*at, escape.data, escape.size) == 0) {
        *at += escape.size;
        return *at == end ? NOTHING : (uint8_t)lm_lower(*(*at)++);
    }
    char byte = *(*at)++;
    return byte == '%' ? ANY_TEXT : byte == '_' ? ANY_CHARACTER : (uint8_t)lm_lower(byte);
}

static inline uint8_t case_bit(int part) {
    return part >= 'a' && part <= 'z' ? 'a' - 'A' : 0;
}

/* The first place where the two parts after a % can match. Only bytes narrow the search. */
static const char *find_parts(const char *at, const char *end, const int parts[2]) {
    if (parts[0] < 0) return at;
#ifdef __SSE2__
    __m128i bits[2] = {_mm_set1_epi8((char)case_bit(parts[0])),
                       _mm_set1_epi8((char)(parts[1] < 0 ? 0xff : case_bit(parts[1])))};
    __m128i sought[2] = {_mm_set1_epi8((char)parts[0]),
                         _mm_set1_epi8((char)(parts[1] < 0 ? 0xff : parts[1]))};
    for (; end - at > 16; at += 16) {
        __m128i first =
            _mm_cmpeq_epi8(_mm_or_si128(_mm_loadu_si128((const __m128i *)at), bits[0]), sought[0]);
        __m128i second =
            _mm_cmpeq_epi8(_mm_or_si128(_mm_loadu_si128((const __m128i *)(at + 1)), bits[1]), sought[1]);
        int found = _mm_movemask_epi8(_mm_and_si128(first, second));
        if (found != 0) return at + __builtin_ctz((unsigned)found);
    }
#endif
    uint8_t bit = case_bit(parts[0]);
    while (at < end && ((uint8_t)*at | bit) != parts[0]) at++;
    return at;
}

/* After a mismatch only the last % has to take more: the earlier ones could not do better. */
static bool like(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lm_bytes escape = call->argument_count > 2 ? lm_value_bytes(&arguments[2]) : (lm_bytes){0};
    if (call->argument_count > 2 && count_characters(&arguments[2], escape.size) != 1) {
        return lm_fail(call->status, LAMINA_INVALID, "ESCAPE expression must be a single character");
    }
    const char *text = arguments[0].bytes;
    const char *text_end = text + arguments[0].size;
    const char *pattern = arguments[1].bytes;
    const char *pattern_end = pattern + arguments[1].size;
    const char *retry_text = NULL;
    const char *retry_pattern = NULL;
    int retry_parts[2] = {NOTHING, NOTHING};
    *result = lm_integer_scalar(call->type, true);
    for (size_t steps = 1; pattern < pattern_end || text < text_end; steps++) {
        int part = pattern < pattern_end ? take_part(&pattern, pattern_end, escape) : NOTHING;
        if (part == ANY_TEXT) {
            if (pattern == pattern_end) return true;
            const char *ahead = retry_pattern = pattern;
            for (size_t i = 0; i < 2; i++)
                retry_parts[i] = ahead < pattern_end ? take_part(&ahead, pattern_end, escape) : NOTHING;
            text = retry_text = find_parts(text, text_end, retry_parts);
        } else if (text < text_end && part == ANY_CHARACTER) {
            text = next_character(text, text_end);
        } else if (text < text_end && part == (uint8_t)lm_lower(*text)) {
            text++;
        } else if (retry_text != NULL && text < text_end) {
            text = retry_text = find_parts(next_character(retry_text, text_end), text_end, retry_parts);
            pattern = retry_pattern;
        } else {
            result->integer = false;
            return true;
        }
        if (steps % STEPS_BETWEEN_CHECKS == 0 && !lm_not_interrupted(call->query, call->status)) return false;
    }
    return true;
}

const lm_function lm_text_functions[] = {
    {"concat", 1, LM_ANY_NUMBER, .scalar = concat},
    {"lower", 1, 1, change_case, .variant = LOWER},
    {"upper", 1, 1, change_case, .variant = UPPER},
    {"length", 1, 1, .scalar = length},
    {"substr", 2, 3, .scalar = substr},
    {"instr", 2, 2, .scalar = instr},
    {"replace", 3, 3, .scalar = replace},
    {"trim", 1, 2, trim, .variant = LEFT_END | RIGHT_END},
    {"ltrim", 1, 2, trim, .variant = LEFT_END},
    {"rtrim", 1, 2, trim, .variant = RIGHT_END},
    {"like", 2, 3, .scalar = like},
    {0},
};
