/* Regular expressions and digests, from GLib. */
#include "base/ascii.h"
#include "query/function.h"

#include <glib.h>
#include <inttypes.h>

/* The pattern that was last asked for. */
static void close_regex(const lm_node *node, void *regex) {
    (void)node;
    g_regex_unref(regex);
}

static bool fail_pattern(const lm_call *call, const lamina_value *pattern, const char *cause, GError *error) {
    char shown[LM_DESCRIPTION_SIZE];
    lm_status_set(call->status, LAMINA_INVALID, "the pattern %s %s: %s", lm_scalar_describe(pattern, shown),
                  cause, error != NULL ? error->message : "it has a zero byte");
    g_clear_error(&error);
    return false;
}

static bool compile(const lm_call *call, const lamina_value *pattern) {
    GRegex *last = *call->state;
    if (last != NULL && lm_bytes_equal(lm_bytes_of(g_regex_get_pattern(last)), lm_value_bytes(pattern)))
        return true;
    char *text = NULL;
    GError *error = NULL;
    if (!LM_TAKE(call->scratch, text, pattern->size + 1)) return false;
    *(char *)mempcpy(text, pattern->bytes, pattern->size) = '\0';
    GRegex *regex = strlen(text) == pattern->size ? g_regex_new(text, 0, 0, &error) : NULL;
    if (regex == NULL) return fail_pattern(call, pattern, "is not valid", error);
    if (last != NULL) g_regex_unref(last);
    *call->state = regex;
    return true;
}

/* Free the match even if this fails. */
static bool find_first(const lm_call *call, const lamina_value *arguments, GMatchInfo **match) {
    GError *error = NULL;
    if (!compile(call, &arguments[1])) return false;
    g_regex_match_full(*call->state, arguments->bytes, arguments->size, 0, 0, match, &error);
    return error == NULL || fail_pattern(call, &arguments[1], "has failed", error);
}

static bool regexp(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    GMatchInfo *match = NULL;
    bool ok = find_first(call, arguments, &match);
    *result = lm_integer_scalar(call->type, ok && g_match_info_matches(match));
    g_match_info_free(match);
    return ok;
}

/* A group that took no part in the match is empty. */
static bool group_text(const lm_call *call, const GMatchInfo *match, int64_t group, lm_bytes *text) {
    int groups = g_regex_get_capture_count(*call->state);
    int start = 0;
    int end = 0;
    *text = (lm_bytes){"", 0};
    if (group < 0 || group > groups) {
        return lm_fail(call->status, LAMINA_INVALID,
                       "the pattern has %d group%s, so there is no group %" PRId64, groups,
                       groups == 1 ? "" : "s", group);
    }
    if (g_match_info_matches(match) && g_match_info_fetch_pos(match, (int)group, &start, &end) &&
        start >= 0 && end > start) {
        *text = (lm_bytes){g_match_info_get_string(match) + start, (size_t)(end - start)};
    }
    return true;
}

/* \C can match half a character. */
static bool check_utf8(const lm_call *call, const lamina_value *result) {
    return lm_utf8_valid(lm_value_bytes(result)) ||
           lm_fail(call->status, LAMINA_INVALID, "the pattern cuts a character in two");
}

static bool regexp_extract(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    GMatchInfo *match = NULL;
    lm_bytes text = {0};
    bool ok = find_first(call, arguments, &match) &&
              group_text(call, match, call->argument_count > 2 ? arguments[2].integer : 1, &text);
    *result = lm_text_scalar(call->type, text.data, text.size);
    g_match_info_free(match);
    return ok && check_utf8(call, result);
}

/* $1 stands for a group, with as many digits as name one. After a backslash, a character stands for itself.
 */
static bool put_replacement(const lm_call *call, const GMatchInfo *match, lm_bytes rest,
                            lm_buffer *replaced) {
    int groups = g_regex_get_capture_count(*call->state);
    while (rest.size > 0) {
        lm_bytes text;
        int group = 0;
        if (lm_accept(&rest, '$')) {
            if (!lm_accept_number(&rest, 1, 1, &group)) {
                return lm_fail(
                    call->status, LAMINA_INVALID,
                    "in a replacement, $ needs the number of a group: write \\$ for the sign itself");
            }
            while (rest.size > 0 && lm_is_digit(*rest.data) && group * 10 + (*rest.data - '0') <= groups) {
                group = group * 10 + (*lm_accept_bytes(&rest, 1).data - '0');
            }
            if (!group_text(call, match, group, &text)) return false;
        } else if (lm_accept(&rest, '\\') && rest.size == 0) {
            return lm_fail(call->status, LAMINA_INVALID, "a replacement cannot end with a single backslash");
        } else {
            text = lm_accept_bytes(&rest, 1);
        }
        lm_put(replaced, text.data, text.size);
        if (replaced->failed || replaced->size > LM_LONGEST_RESULT) break;
    }
    return true;
}

static bool regexp_replace(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    GMatchInfo *match = NULL;
    lm_buffer replaced = {0};
    (void)lm_buffer_reserve(&replaced, arguments->size); /* A failure stays with the buffer. */
    int copied = 0;
    bool ok = find_first(call, arguments, &match);
    while (ok && g_match_info_matches(match) && replaced.size <= LM_LONGEST_RESULT) {
        GError *error = NULL;
        int start = 0;
        int end = 0;
        g_match_info_fetch_pos(match, 0, &start, &end);
        if (start > copied) lm_put(&replaced, arguments->bytes + copied, (size_t)(start - copied));
        if (end > copied) copied = end;
        ok = lm_not_interrupted(call->query, call->status) &&
             put_replacement(call, match, lm_value_bytes(&arguments[2]), &replaced);
        if (ok) g_match_info_next(match, &error);
        if (error != NULL) ok = fail_pattern(call, &arguments[1], "has failed", error);
    }
    char *bytes = NULL;
    lm_put(&replaced, arguments->bytes + copied, arguments->size - (size_t)copied);
    ok = ok && lm_buffer_ok(&replaced, call->status) && lm_text_result(call, replaced.size, result, &bytes);
    if (ok && replaced.size > 0) memcpy(bytes, replaced.data, replaced.size);
    lm_buffer_free(&replaced);
    g_match_info_free(match);
    return ok && check_utf8(call, result);
}

static bool digest(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    GChecksumType algorithm = G_CHECKSUM_MD5;
    if (call->argument_count > 1) {
        int64_t bits = arguments[1].integer;
        if (bits != 0 && bits != 256 && bits != 384 && bits != 512) {
            return lm_fail(call->status, LAMINA_INVALID,
                           "a digest of %" PRId64 " bits is not supported: expected 256, 384 or 512", bits);
        }
        algorithm = bits == 512 ? G_CHECKSUM_SHA512 : bits == 384 ? G_CHECKSUM_SHA384 : G_CHECKSUM_SHA256;
    }
    char *digits = g_compute_checksum_for_data(algorithm, (const guchar *)arguments->bytes, arguments->size);
    *result = lm_text_scalar(call->type, digits, strlen(digits));
    bool ok = lm_scalar_keep(call->scratch, result);
    g_free(digits);
    return ok;
}

const lm_function lm_pattern_functions[] = {
    {"regexp", 2, 2, regexp, .close = close_regex},
    {"regexp_extract", 2, 3, regexp_extract, .close = close_regex},
    {"regexp_replace", 3, 3, regexp_replace, .close = close_regex},
    {"md5", 1, 1, .scalar = digest},
    {"sha2", 2, 2, .scalar = digest},
    {0},
};
