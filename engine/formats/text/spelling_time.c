#include "formats/text/spelling_time.h"

#include "base/cast.h"
#include "base/date.h"
#include "base/memory.h"

enum { FIRST_LIKELY_YEAR = 1900, LAST_LIKELY_YEAR = 2099 };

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
static bool accept_after_year(lm_bytes *text, date_parts *date, lm_reading *reading) {
    char separator = accept_one_of(text, "-/.");
    reading->loose |= separator == 0 || separator == '.';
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

static bool accept_date(lm_bytes *text, lm_notation notation, date_parts *date, lm_reading *reading) {
    const char *start = text->data;
    if (accept_year(text, date)) return accept_after_year(text, date, reading);
    skip_weekday(text);
    int first = 0;
    int second = 0;
    if (!lm_accept_number(text, 1, 2, &first)) return accept_from_month_name(text, date);
    char separator = accept_one_of(text, "-/. ");
    if (separator == 0) return false;
    if (separator != ' ' && lm_accept_number(text, 1, 2, &second)) {
        reading->notated = true;
        date->day = notation.day_first ? first : second;
        date->month = notation.day_first ? second : first;
    } else {
        date->day = first;
        if (!accept_month_name(text, &date->month)) return false;
    }
    if (!lm_accept(text, separator)) return false;
    if (accept_year(text, date)) return true;
    /* Unlike 01.02.10, 1.2.10 is likelier the version of a program. */
    reading->loose |= separator == '.' && (size_t)(text->data - start) < strlen("01.02.");
    return accept_short_year(text, notation.first_year, date);
}

static bool could_be_day_and_hour(lm_bytes text) {
    date_parts date = {0};
    int hour = 0;
    int64_t days = 0;
    if (!accept_year(&text, &date) || date.year < FIRST_LIKELY_YEAR || date.year > LAST_LIKELY_YEAR)
        return false;
    return lm_accept_number(&text, 2, 2, &date.month) && lm_accept_number(&text, 2, 2, &date.day) &&
           lm_accept_number(&text, 2, 2, &hour) && text.size == 0 && hour <= 24 &&
           lm_date_from_parts(date.year, date.month, date.day, &days);
}

/* From 1973 to 2286. A shorter number may be a year, a date or a spreadsheet's day, and a longer one is
 * likelier in milliseconds. */
static bool read_unix_seconds(lm_bytes text, lm_reading *reading) {
    lm_numeral numeral;
    if (text.size < 9 || !lm_is_digit(text.data[4])) return false; /* Spares most dates the parsing. */
    if (!lm_numeral_parse(text, '.', &numeral) || numeral.exponent != 0) return false;
    if (numeral.whole.size != 9 && numeral.whole.size != 10) return false;
    const lm_fixed time = lm_fixed_from_numeral(&numeral, LM_SECOND_PLACES);
    reading->loose = true;
    reading->rounded = time.inexact;
    reading->clues = could_be_day_and_hour(text) ? LM_SECONDS_LIKE_HOUR : LM_UNIX_SECONDS;
    return lm_fixed_round(time, &reading->value.integer);
}

bool lm_spelling_read_time(lm_bytes text, lm_notation notation, lm_reading *reading) {
    lamina_value *value = &reading->value;
    date_parts date = {0};
    int64_t days = 0;
    lm_datetime moment;
    if (value->type.kind == LAMINA_TIMESTAMP && read_unix_seconds(text, reading)) return true;
    if (!accept_date(&text, notation, &date, reading)) return false;
    if (text.size > 1) lm_accept(&text, ',');
    if (!lm_date_from_parts(date.year, date.month, date.day, &days) ||
        !lm_datetime_parse_clock(days, text, &moment)) {
        return false;
    }
    if (value->type.kind == LAMINA_DATE) {
        reading->loose |= moment.has_clock;
        value->integer = days;
        return moment.time == days * LM_MICROSECONDS_PER_DAY && !moment.inexact;
    }
    lm_integer_range range = lm_type_range(value->type);
    reading->rounded = moment.inexact;
    reading->local = !moment.has_offset;
    value->integer = moment.time + moment.past_half;
    return value->integer >= range.least && value->integer <= range.most;
}
