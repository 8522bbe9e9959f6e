/* Numbers and dates to and from text, against the C library. */
#include "base/date.h"
#include "base/real.h"
#include "formats/text/spelling.h"
#include "harness.h"

#include <math.h>
#include <time.h>

static const char *text_of(double real) {
    static char text[LAMINA_TEXT_SIZE];
    lm_real_text(real, LAMINA_DOUBLE, text);
    return text;
}

static double read_real(const char *text, lamina_kind kind) {
    lm_numeral numeral;
    double real = 0;
    if (!lm_numeral_parse(lm_bytes_of(text), '.', &numeral)) FAIL("cannot parse %s", text);
    if (!lm_real_from_numeral(&numeral, kind, &real)) FAIL("%s is out of range", text);
    return real;
}

static int64_t bits_of(double real) {
    return lamina_double(real).integer;
}

TEST(doubles_print_in_their_shortest_form) {
    CHECK_TEXT(text_of(0.1), "0.1");
    CHECK_TEXT(text_of(0.1 + 0.2), "0.30000000000000004");
    CHECK_TEXT(text_of(-0.0), "-0.0");
    CHECK_TEXT(text_of(1200), "1200.0");
    CHECK_TEXT(text_of(0.00012), "0.00012");
    CHECK_TEXT(text_of(0.000012), "1.2e-05");
    CHECK_TEXT(text_of(1e16), "1e+16");
    CHECK_TEXT(text_of(5e-324), "5e-324");
    CHECK_TEXT(text_of(-1.7976931348623157e308), "-1.7976931348623157e+308");
    CHECK_TEXT(text_of(NAN), "NaN");
}

TEST(every_real_reads_back_to_the_last_bit) {
    char text[LAMINA_TEXT_SIZE];
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = random_bits();
        double real = lamina_bigint((int64_t)bits).real;
        float single = 0;
        memcpy(&single, &bits, sizeof single);
        if (isfinite(real)) {
            CHECK_EQUAL(bits_of(strtod(text_of(real), NULL)), bits);
            CHECK_EQUAL(bits_of(read_real(text_of(real), LAMINA_DOUBLE)), bits);
        }
        lm_real_text(single, LAMINA_FLOAT, text);
        if (isfinite(single)) CHECK_EQUAL(bits_of(read_real(text, LAMINA_FLOAT)), bits_of(single));
    }
}

TEST(short_decimals_read_as_strtod_reads_them_and_print_as_written) {
    char text[LAMINA_TEXT_SIZE];
    for (int i = 0; i < 20000; i++) {
        int64_t digits = random_between(1000, lm_power_of_ten((unsigned)random_between(4, 14)) - 1) * 10 + 7;
        lm_decimal_text(digits, (unsigned)random_between(1, 8), text);
        CHECK_EQUAL(bits_of(read_real(text, LAMINA_DOUBLE)), bits_of(strtod(text, NULL)));
        CHECK_TEXT(text_of(strtod(text, NULL)), text);
    }
}

TEST(a_digit_far_behind_a_tie_decides_it) {
    char text[2000];
    snprintf(text, sizeof text, "9007199254740993.%01500d", 0);
    CHECK_EQUAL(read_real(text, LAMINA_DOUBLE), 9007199254740992);
    snprintf(text, sizeof text, "9007199254740993.%01500d", 1);
    CHECK_EQUAL(read_real(text, LAMINA_DOUBLE), 9007199254740994);
}

TEST(every_day_has_its_date) {
    char text[LAMINA_TEXT_SIZE];
    lm_datetime moment;
    for (int64_t day = LM_FIRST_DAY; day <= LM_LAST_DAY; day++) {
        CHECK(lm_datetime_parse((lm_bytes){text, lm_date_text(day, text)}, &moment));
        CHECK_EQUAL(moment.time, day * LM_MICROSECONDS_PER_DAY);
    }
    CHECK_TEXT(text, "9999-12-31");
}

TEST(timestamps_agree_with_gmtime) {
    for (int i = 0; i < 20000; i++) {
        time_t seconds = random_between(LM_FIRST_DAY * 86400, LM_LAST_DAY * 86400 + 86399);
        int fraction = (int)random_between(1, 999999);
        struct tm parts;
        char expected[2 * LAMINA_TEXT_SIZE];
        char text[LAMINA_TEXT_SIZE];
        lm_datetime moment;
        gmtime_r(&seconds, &parts);
        snprintf(expected, sizeof expected, "%04d-%02d-%02d %02d:%02d:%02d.%06d", parts.tm_year + 1900,
                 parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, fraction);
        lm_timestamp_text(seconds * 1000000 + fraction, text);
        CHECK_TEXT(text, expected);
        CHECK(lm_datetime_parse(lm_bytes_of(text), &moment));
        CHECK_EQUAL(moment.time, seconds * 1000000 + fraction);
    }
}

TEST(the_fast_path_takes_exactly_the_short_integers_as_printf_writes_them) {
    static const char alphabet[] = "0123456789012345678901234567890123456789-+./:a \xfa\xff";
    for (int i = 0; i < 200000; i++) {
        char cell[24];
        for (size_t at = 0; at < sizeof cell; at++) cell[at] = alphabet[random_below(sizeof alphabet - 1)];
        char text[sizeof cell] = {0};
        char printed[sizeof cell];
        size_t size = random_below(11);
        memcpy(text, cell, size);
        long expected = strtol(text, NULL, 10);
        snprintf(printed, sizeof printed, "%ld", expected);
        int64_t integer = 0;
        bool taken = lm_spelling_read_short_integer((lm_bytes){cell, size}, &integer);
        if (taken != (strcmp(printed, text) == 0 && labs(expected) < 100000000)) FAIL("'%s'", text);
        if (taken) CHECK_EQUAL(integer, expected);
    }
}
