/* Types, casts and comparisons. */
#include "base/value.h"
#include "harness.h"

#include <float.h>
#include <math.h>

static lamina_status status;

static lamina_type type_of(const char *name) {
    lamina_type type;
    if (lamina_type_parse(name, &type, &status) != LAMINA_OK) FAIL("%s", status.message);
    return type;
}

static const char *spelling(const char *name) {
    static char text[LAMINA_TEXT_SIZE];
    lamina_type type;
    return lamina_type_parse(name, &type, &status) == LAMINA_OK ? lamina_type_name(type, text) : "refused";
}

static lamina_value text(const char *bytes) {
    return lamina_string(bytes, strlen(bytes));
}

static lamina_value typed(lamina_value value, const char *type) {
    if (lamina_value_cast(&value, type_of(type), &value, &status) != LAMINA_OK) FAIL("%s", status.message);
    return value;
}

/* The result as a message shows it, or the code of the failure. */
static const char *cast(lamina_value value, const char *type) {
    static char shown[LM_DESCRIPTION_SIZE];
    lamina_code code = lamina_value_cast(&value, type_of(type), &value, &status);
    return code == LAMINA_OK ? lm_value_describe(&value, shown) : lamina_code_name(code);
}

static const char *place(lamina_value literal, const char *type) {
    static char result[2 * LM_DESCRIPTION_SIZE];
    char shown[LM_DESCRIPTION_SIZE];
    lamina_value nearest;
    lm_placement placement;
    char room[LAMINA_WIDE_BYTES];
    if (!lm_value_place(&literal, type_of(type), &nearest, room, &placement, &status)) return "invalid";
    if (placement == LM_BELOW_ALL) return "below all";
    snprintf(result, sizeof result, "%s %s", placement == LM_ABOVE ? "above" : "at",
             lm_value_describe(&nearest, shown));
    return result;
}

static const char *widen(lamina_value value, const char *type) {
    static char shown[LM_DESCRIPTION_SIZE];
    char space[LAMINA_TEXT_SIZE];
    CHECK(lm_type_widens(value.type, type_of(type)));
    lm_value_widen(&value, type_of(type), space);
    CHECK(lm_type_equal(value.type, type_of(type)));
    return lm_value_describe(&value, shown);
}

TEST(types_have_their_usual_spellings) {
    CHECK_TEXT(spelling("INTEGER"), "bigint");
    CHECK_TEXT(spelling("SmallInt"), "int");
    CHECK_TEXT(spelling("REAL"), "double");
    CHECK_TEXT(spelling("double\n precision"), "double");
    CHECK_TEXT(spelling("varchar(20)"), "string");
    CHECK_TEXT(spelling(" NUMERIC ( 10 , 2 ) "), "decimal(10,2)");
    CHECK_TEXT(spelling("decimal(5)"), "decimal(5,0)");
    CHECK_TEXT(spelling("blob"), "binary");
    const char *wrong[] = {"",           "in",           "int x",      "int(3)",       "decimal(39,2)",
                           "decimal(0)", "decimal(2,3)", "decimal(3,", "varchar(1,2)", "decimal(266,2)"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) CHECK_TEXT(spelling(wrong[i]), "refused");
}

TEST(only_changes_that_keep_every_value_widen) {
    const char *names[] = {"boolean",       "int",           "bigint", "float",     "double", "decimal(10,2)",
                           "decimal(12,2)", "decimal(12,5)", "date",   "timestamp", "binary", "string"};
    const char *allowed[] = {"Y..........Y", ".YY.Y.Y....Y", "..Y........Y", "...YY......Y",
                             "....Y......Y", ".....YY....Y", "......Y....Y", ".......Y...Y",
                             "........YY.Y", ".........Y.Y", "..........Y.", "...........Y"};
    for (size_t from = 0; from < sizeof names / sizeof *names; from++) {
        for (size_t to = 0; to < sizeof names / sizeof *names; to++) {
            bool widens = lm_type_widens(type_of(names[from]), type_of(names[to]));
            if (widens != (allowed[from][to] == 'Y')) FAIL("%s to %s", names[from], names[to]);
        }
    }
    CHECK(!lm_type_check_widens(type_of("int"), type_of("float"), &status));
    CHECK_CONTAINS(status.message, "bigint, double, a decimal");
}

TEST(widening_keeps_the_value) {
    CHECK_TEXT(widen(typed(lamina_bigint(-7), "int"), "double"), "-7.0");
    CHECK_TEXT(widen(typed(lamina_bigint(-7), "int"), "decimal(12,2)"), "-7.00");
    CHECK_TEXT(widen(typed(text("1.5"), "decimal(3,1)"), "decimal(6,3)"), "1.500");
    CHECK_TEXT(widen(typed(lamina_double(0.1), "float"), "double"), "0.10000000149011612");
    CHECK_TEXT(widen(typed(text("1969-12-31"), "date"), "timestamp"), "1969-12-31 00:00:00");
    CHECK_TEXT(widen(lamina_boolean(true), "string"), "'true'");
}

TEST(integers_are_never_truncated_or_wrapped) {
    CHECK_TEXT(cast(lamina_bigint(INT32_MIN), "int"), "-2147483648");
    CHECK_TEXT(cast(lamina_bigint(INT32_MAX + INT64_C(1)), "int"), "invalid");
    CHECK_TEXT(cast(lamina_double(3), "int"), "3");
    CHECK_TEXT(cast(lamina_double(3.5), "bigint"), "invalid");
    CHECK_TEXT(cast(lamina_double(-0x1p63), "bigint"), "-9223372036854775808");
    CHECK_TEXT(cast(lamina_double(0x1p63), "bigint"), "invalid");
    CHECK_TEXT(cast(lamina_double(NAN), "bigint"), "invalid");
    CHECK_TEXT(cast(typed(text("3.00"), "decimal(5,2)"), "int"), "3");
    CHECK_TEXT(cast(typed(text("3.01"), "decimal(5,2)"), "int"), "invalid");
    CHECK_TEXT(cast(lamina_bigint(1), "boolean"), "true");
    CHECK_TEXT(cast(lamina_bigint(2), "boolean"), "invalid");
}

TEST(reals_take_what_they_can_hold) {
    CHECK_TEXT(cast(lamina_bigint(INT64_C(1) << 53), "double"), "9007199254740992.0");
    CHECK_TEXT(cast(lamina_bigint((INT64_C(1) << 53) + 1), "double"), "invalid");
    CHECK_TEXT(cast(lamina_bigint(INT64_MAX), "double"), "invalid");
    CHECK_TEXT(cast(lamina_double(0.1), "float"), "0.1");
    CHECK_TEXT(cast(lamina_double(1e39), "float"), "invalid");
    CHECK_TEXT(cast(lamina_double(1e-60), "float"), "invalid");
    CHECK_TEXT(cast(lamina_double(-INFINITY), "float"), "-Infinity");
    CHECK_TEXT(cast(typed(text("-0.10"), "decimal(5,2)"), "double"), "-0.1");
    CHECK_EQUAL(typed(lamina_double(-NAN), "double").integer, lamina_double(NAN).integer);
}

TEST(decimals_round_half_away_from_zero) {
    CHECK_TEXT(cast(text("2.675"), "decimal(5,2)"), "2.68");
    CHECK_TEXT(cast(lamina_double(2.675), "decimal(5,2)"), "2.68");
    CHECK_TEXT(cast(lamina_double(-1.005), "decimal(5,2)"), "-1.01");
    CHECK_TEXT(cast(text("-0.00499999999999999999999"), "decimal(5,2)"), "0.00");
    CHECK_TEXT(cast(text("5e-3"), "decimal(5,2)"), "0.01");
    CHECK_TEXT(cast(text("5e-4"), "decimal(5,2)"), "0.00");
    CHECK_TEXT(cast(text("999.995"), "decimal(5,2)"), "invalid");
    CHECK_TEXT(cast(text("1e99999999999"), "decimal(5,2)"), "invalid");
    CHECK_TEXT(cast(text("0e99999999999"), "decimal(5,2)"), "0.00");
    CHECK_TEXT(cast(text("-.999999999999999999"), "decimal(18,18)"), "-0.999999999999999999");
    CHECK_TEXT(cast(lamina_bigint(INT64_MIN), "decimal(18,2)"), "invalid");
    CHECK_TEXT(cast(text("1,5"), "decimal(5,2)"), "invalid");
    CHECK_TEXT(cast(text(""), "decimal(5,2)"), "invalid");
}

TEST(numbers_and_text_do_not_mix) {
    CHECK_TEXT(cast(text("1"), "bigint"), "invalid");
    CHECK_TEXT(cast(text("1.5"), "double"), "invalid");
    CHECK_TEXT(cast(text("true"), "boolean"), "invalid");
    CHECK_TEXT(cast(lamina_bigint(1), "string"), "invalid");
    CHECK_TEXT(cast(lamina_boolean(true), "int"), "invalid");
    CHECK_TEXT(cast(lamina_bigint(1), "date"), "invalid");
    CHECK_TEXT(cast(lamina_absent(), "int"), "invalid");
    CHECK_TEXT(cast((lamina_value){0}, "int"), "NULL");
}

TEST(strings_are_utf8_and_bounded) {
    CHECK_TEXT(cast(text("twelve bytes é€😀"), "string"), "'twelve bytes é€😀'");
    const char *wrong[] = {"\x80",         "\xc0\x80",         "\xe0\x9f\xbf",
                           "\xed\xa0\x80", "\xf4\x90\x80\x80", "12345678\xc3"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        CHECK_TEXT(cast(text(wrong[i]), "string"), "invalid");
    CHECK_TEXT(cast(text("a\xff\n\x1b"), "binary"), "'a\\xff\\n\\x1b'");
    CHECK_TEXT(cast(lamina_string("", LAMINA_MAX_VALUE_BYTES + 1), "binary"), "limit");
    CHECK_TEXT(cast(lamina_string("", (size_t)1 << 32), "string"), "limit");
}

TEST(times_are_read_into_utc) {
    CHECK_TEXT(cast(text("2013-01-01T10:00:00Z"), "timestamp"), "2013-01-01 10:00:00");
    CHECK_TEXT(cast(text("2013-01-01 00:00:00.5+05:30"), "timestamp"), "2012-12-31 18:30:00.500000");
    CHECK_TEXT(cast(text("2013-01-01T10:00-0100"), "timestamp"), "2013-01-01 11:00:00");
    CHECK_TEXT(cast(text("2013-01-01 12:05 AM"), "timestamp"), "2013-01-01 00:05:00");
    CHECK_TEXT(cast(text("1969-12-31 23:59:59.9999996"), "timestamp"), "1970-01-01 00:00:00");
    CHECK_TEXT(cast(text("1969-12-31 23:59:59.9999994"), "timestamp"), "1969-12-31 23:59:59.999999");
    CHECK_TEXT(cast(text("2013-01-01"), "timestamp"), "2013-01-01 00:00:00");
    CHECK_TEXT(cast(lamina_bigint(-1), "timestamp"), "1969-12-31 23:59:59");
    CHECK_TEXT(cast(lamina_double(1356998400.123456), "timestamp"), "2013-01-01 00:00:00.123456");
    CHECK_TEXT(cast(lamina_bigint(1356998400000), "timestamp"), "invalid");
    CHECK_TEXT(cast(text("0000-01-01T00:00+01:00"), "timestamp"), "invalid");
    CHECK_TEXT(cast(text("2013-01-01 24:00:00"), "timestamp"), "invalid");
    CHECK_TEXT(cast(text("2013-01-01 10:00:00 CET"), "timestamp"), "invalid");
    CHECK_TEXT(cast(text("2000-02-29"), "date"), "2000-02-29");
    CHECK_TEXT(cast(text("1900-02-29"), "date"), "invalid");
    CHECK_TEXT(cast(text("2013-01-01 10:00:00"), "date"), "invalid");
}

TEST(a_value_that_claims_a_type_is_verified) {
    CHECK_TEXT(cast((lamina_value){.type.kind = LAMINA_INT, .integer = INT64_MAX}, "int"), "invalid");
    CHECK_TEXT(cast((lamina_value){.type.kind = LAMINA_DATE, .integer = INT64_MIN}, "date"), "invalid");
    CHECK_TEXT(cast((lamina_value){.type.kind = LAMINA_DATE, .integer = INT64_MAX}, "timestamp"), "invalid");
    CHECK_TEXT(cast((lamina_value){.type = {LAMINA_DECIMAL, 3, 200}}, "decimal(3,1)"), "invalid");
}

TEST(literals_are_placed_without_rounding) {
    CHECK_TEXT(place(lamina_double(1.5), "int"), "above 1");
    CHECK_TEXT(place(lamina_double(-1.5), "int"), "above -2");
    CHECK_TEXT(place(lamina_double(1e30), "int"), "above 2147483647");
    CHECK_TEXT(place(lamina_double(NAN), "bigint"), "above 9223372036854775807");
    CHECK_TEXT(place(lamina_double(-INFINITY), "bigint"), "below all");
    CHECK_TEXT(place(lamina_double(-2147483648.5), "int"), "below all");
    CHECK_TEXT(place(lamina_double(3.1), "decimal(5,2)"), "at 3.10");
    CHECK_TEXT(place(text("-3.101"), "decimal(5,2)"), "above -3.11");
    CHECK_TEXT(place(lamina_double(0.1), "float"), "at 0.1");
    CHECK_TEXT(place(lamina_double(1e300), "float"), "above 3.4028235e+38");
    CHECK_TEXT(place(lamina_double(-1e300), "float"), "above -Infinity");
    CHECK_TEXT(place(lamina_bigint((INT64_C(1) << 53) + 3), "double"), "above 9007199254740994.0");
    CHECK_TEXT(place(lamina_bigint(-(INT64_C(1) << 53) - 1), "double"), "above -9007199254740994.0");
    CHECK_TEXT(place(text("1969-12-31 10:00:00"), "date"), "above 1969-12-31");
    CHECK_TEXT(place(text("2013-01-01 00:00:00"), "date"), "at 2013-01-01");
    CHECK_TEXT(place(text("1"), "int"), "invalid");
    CHECK_TEXT(place(lamina_bigint(1), "string"), "invalid");
}

TEST(values_sort_with_null_first_and_nan_last) {
    const lamina_value sorted[] = {
        {.size = 0},        lamina_double(-INFINITY),    lamina_double(-DBL_TRUE_MIN),
        lamina_double(0),   lamina_double(DBL_TRUE_MIN), lamina_double(INFINITY),
        lamina_double(-NAN)};
    for (int i = 0; i < (int)(sizeof sorted / sizeof *sorted); i++) {
        for (int j = 0; j < (int)(sizeof sorted / sizeof *sorted); j++) {
            CHECK_EQUAL(lm_value_compare(&sorted[i], &sorted[j]), (i > j) - (i < j));
        }
        lamina_value back = lamina_double(lm_real_from_rank(lm_real_rank(sorted[i].real)));
        if (i > 0) CHECK_EQUAL(lm_value_compare(&back, &sorted[i]), 0);
    }
    const lamina_value negative_zero = lamina_double(-0.0);
    CHECK_EQUAL(lm_value_compare(&negative_zero, &sorted[3]), 0);
    CHECK(!lm_value_identical(&negative_zero, &sorted[3]));
}

TEST(a_long_description_is_cut_between_characters) {
    char long_text[400] = "a";
    for (size_t at = 1; at + 4 < sizeof long_text; at += 4) memcpy(long_text + at, "😀", sizeof "😀");
    const char *shown = cast(text(long_text), "string");
    CHECK(lm_utf8_valid(lm_bytes_of(shown)));
    CHECK_CONTAINS(shown, "😀...'");
}

TEST(a_wide_decimal_is_16_ordered_bytes_in_the_callers_room) {
    const lamina_value minus_one = text("-0.01");
    const lamina_type type = type_of("decimal(38,2)");
    lamina_value wide;
    char room[LAMINA_WIDE_BYTES];
    CHECK_EQUAL(lamina_value_convert(&minus_one, type, &wide, room, &status), LAMINA_OK);
    CHECK(wide.bytes == room && wide.size == LAMINA_WIDE_BYTES);
    CHECK(memcmp(room, "\x7f\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", sizeof room) == 0);

    CHECK_TEXT(cast(wide, "decimal(19,2)"), "-0.01");
    CHECK_TEXT(cast(wide, "decimal(3,3)"), "-0.010");
    CHECK_TEXT(cast(wide, "double"), "-0.01");
    CHECK_TEXT(cast(wide, "binary"), "invalid");
    CHECK_TEXT(cast(minus_one, "decimal(38,2)"), "invalid");
    CHECK_TEXT(place(wide, "int"), "above -1");
    wide.size = 0;
    CHECK_TEXT(cast(wide, "double"), "invalid");
}
