#include "numerals.h"

#include "tokens.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* SQLite's first rounding is off by about a hundredth of the gap between two doubles. */
static const long double SAFE_SHARE_OF_GAP = 0.47L;

/* Below this it divides twice, and is off by more. */
static const double TINY = 1e-280;
static const double SCALE_OF_TINY = 0x1p-256;

/* The program's own locale may have a decimal comma. Returns the locale to go back to. */
static locale_t enter_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_plain_locale(locale_t previous) {
    locale_t plain = uselocale(previous);
    if (plain != previous) freelocale(plain);
}

static bool is_real_literal(lq_token token) {
    if (token.kind != LQ_TOKEN_OPERAND || strchr("0123456789.", *token.start) == NULL) return false;
    char *end = NULL;
    errno = 0;
    (void)strtoll(token.start, &end, 10);
    return errno == ERANGE || *end == '.' || *end == 'e' || *end == 'E';
}

static bool is_near_tie(long double precise, double nearest) {
    long double gap = (long double)nextafter(nearest, precise > nearest ? INFINITY : 0) - nearest;
    return (precise - nearest) / gap > SAFE_SHARE_OF_GAP;
}

static bool respell(lq_token token, lq_respelling *found) {
    char *end = NULL;
    double nearest = strtod(token.start, &end);
    if (end != token.end || nearest == 0 || isinf(nearest)) return false;
    *found = (lq_respelling){.start = token.start, .end = token.end};
    if (nearest < TINY) {
        snprintf(found->spelling, sizeof found->spelling, "(%.18e*%.18e)", nearest / SCALE_OF_TINY,
                 SCALE_OF_TINY);
        return true;
    }
    if (!is_near_tie(strtold(token.start, NULL), nearest)) return false;
    snprintf(found->spelling, sizeof found->spelling, "%.18e", nearest);
    return true;
}

bool lq_find_risky_number(const char *sql, lq_respelling *found) {
    locale_t previous = enter_plain_locale();
    lq_token token = lq_read_token(sql);
    while (token.kind != LQ_TOKEN_STOP && !(is_real_literal(token) && respell(token, found))) {
        token = lq_read_token(token.end);
    }
    leave_plain_locale(previous);
    return token.kind != LQ_TOKEN_STOP;
}

double lq_read_real(const char *text) {
    locale_t previous = enter_plain_locale();
    double real = strtod(text, NULL);
    leave_plain_locale(previous);
    return real;
}
