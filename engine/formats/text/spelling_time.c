/* Dates as files have them: 2021-03-04, 2021/3/4, 04/03/2021, 4.3.2021, 4 Mar 2021, 04-Mar-2021 and
 * March 4, 2021. A weekday may come first, and a time of day follow. */
#include "base/cast.h"
#include "base/date.h"
#include "base/memory.h"
#include "formats/text/spelling.h"

typedef struct {
    int year;
    int month;
    int day;
} date_parts;

/* Takes one of `choices`, and says which; 0 if none is there. */
static char accept_one_of(lm_bytes *text, const char *choices) {
    while (*choices != '\0' && !lm_accept(text, *choices)) choices++;
    return *choices;
}

/* Counts from 1, and is 0 unless the word is one of the names or the first three letters of one. */
static int find_name(lm_bytes word, const char *const *names, size_t count) {
    for (size_t i = 0; word.size > 0 && i < count; i++) {
        if (lm_is_word(word, names[i]) || lm_equal_ignoring_case(word, (lm_bytes){names[i], 3}))
            return (int)i + 1;
    }
    return 0;
}

static bool accept_month_name(lm_bytes *text, int *month) {
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    lm_bytes word = lm_accept_all(text, lm_is_letter);
    *month = lm_is_word(word, "sept") ? 9 : find_name(word, names, LM_LENGTH(names));
    return *month != 0;
}

static bool accept_year(lm_bytes *text, date_parts *date) {
    return lm_accept_number(text, 4, 4, &date->year);
}

static bool accept_short_year(lm_bytes *text, int first_year, date_parts *date) {
    int digits = 0;
    if (first_year == 0 || !lm_accept_number(text, 2, 2, &digits)) return false;
    date->year = first_year + (digits + 100 - first_year % 100) % 100;
    return true;
}

/* 2021.3.4 is more often the version of a program, and 20210304 a number. */
static bool accept_after_year(lm_bytes *text, date_parts *date, lm_remarks *remarks) {
    char separator = accept_one_of(text, "-/.");
    remarks->loose |= separator == 0 || separator == '.';
    if (separator == 0) {
        return lm_accept_number(text, 2, 2, &date->month) && lm_accept_number(text, 2, 2, &date->day);
    }
    return lm_accept_number(text, 1, 2, &date->month) && lm_accept(text, separator) &&
           lm_accept_number(text, 1, 2, &date->day);
}

static void skip_weekday(lm_bytes *text) {
    static const char *const names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday"};
    lm_bytes rest = *text;
    if (find_name(lm_accept_all(&rest, lm_is_letter), names, LM_LENGTH(names)) == 0) return;
    lm_accept(&rest, ',');
    if (lm_accept(&rest, ' ')) *text = rest;
}

static bool accept_from_month_name(lm_bytes *text, date_parts *date) {
    if (!accept_month_name(text, &date->month) || !lm_accept(text, ' ')) return false;
    if (!lm_accept_number(text, 1, 2, &date->day)) return false;
    lm_accept(text, ',');
    return lm_accept(text, ' ') && accept_year(text, date);
}

static bool accept_date(lm_bytes *text, lm_notation notation, date_parts *date, lm_remarks *remarks) {
    const char *start = text->data;
    if (accept_year(text, date)) return accept_after_year(text, date, remarks);
    skip_weekday(text);
    int first = 0;
    int second = 0;
    if (!lm_accept_number(text, 1, 2, &first)) return accept_from_month_name(text, date);
    char separator = accept_one_of(text, "-/. ");
    if (separator == 0) return false;
    if (separator != ' ' && lm_accept_number(text, 1, 2, &second)) {
        remarks->notated = true;
        date->day = notation.day_first ? first : second;
        date->month = notation.day_first ? second : first;
    } else {
        date->day = first;
        if (!accept_month_name(text, &date->month)) return false;
    }
    if (!lm_accept(text, separator)) return false;
    if (accept_year(text, date)) return true;
    /* Unlike 01.02.10, 1.2.10 is likelier the version of a program. */
    remarks->loose |= separator == '.' && (size_t)(text->data - start) < strlen("01.02.");
    return accept_short_year(text, notation.first_year, date);
}

/* From 1973 to 2286. A shorter number may be a year, a date or a spreadsheet's day, and a longer one is
 * likelier in milliseconds. */
static bool read_unix_seconds(lm_bytes text, lamina_value *value, lm_remarks *remarks) {
    lm_numeral numeral;
    if (text.size < 9 || !lm_is_digit(text.data[4])) return false; /* Spares most dates the parsing. */
    if (!lm_numeral_parse(text, '.', &numeral) || numeral.exponent != 0) return false;
    if (numeral.whole.size != 9 && numeral.whole.size != 10) return false;
    remarks->loose = true;
    return lm_fixed_round(lm_fixed_from_numeral(&numeral, LM_SECOND_PLACES), &value->integer);
}

bool lm_spelling_read_time(lm_bytes text, lm_notation notation, lamina_value *value, lm_remarks *remarks) {
    date_parts date = {0};
    int64_t days = 0;
    lm_datetime moment;
    if (value->type.kind == LAMINA_TIMESTAMP && read_unix_seconds(text, value, remarks)) return true;
    if (!accept_date(&text, notation, &date, remarks)) return false;
    if (text.size > 1) lm_accept(&text, ',');
    if (!lm_date_from_parts(date.year, date.month, date.day, &days) ||
        !lm_datetime_parse_clock(days, text, &moment)) {
        return false;
    }
    if (value->type.kind == LAMINA_DATE) {
        remarks->loose |= moment.has_clock;
        value->integer = days;
        return moment.time == days * LM_MICROSECONDS_PER_DAY && !moment.inexact;
    }
    lm_integer_range range = lm_type_range(value->type);
    remarks->lossy |= moment.inexact;
    value->integer = moment.time + moment.past_half;
    return value->integer >= range.least && value->integer <= range.most;
}
