#include "base/date.h"

#include "base/ascii.h"
#include "base/decimal.h"

enum { MICROSECONDS_PER_SECOND = 1000000, DAYS_PER_400_YEARS = 146097, LAST_YEAR = 9999 };

static bool is_leap(int year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* Counted from the year 0, which is a leap year. */
static int days_before_year(int year) {
    return year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
}

/* Month 13 gives the length of the year. */
static int days_before_month(int year, int month) {
    static const int days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return days[month - 1] + (month > 2 && is_leap(year));
}

bool lm_date_from_parts(int year, int month, int day, int64_t *days) {
    if (year < 0 || year > LAST_YEAR || month < 1 || month > 12 || day < 1) return false;
    int day_of_year = days_before_month(year, month) + day - 1;
    *days = LM_FIRST_DAY + days_before_year(year) + day_of_year;
    return day_of_year < days_before_month(year, month + 1);
}

int64_t lm_day_of(int64_t time) {
    return time / LM_MICROSECONDS_PER_DAY - (time % LM_MICROSECONDS_PER_DAY < 0);
}

static bool accept_fraction(lm_bytes *text, lm_datetime *moment) {
    if (!lm_accept(text, '.') && !lm_accept(text, ',')) return true;
    lm_numeral numeral = {.fraction = lm_accept_all(text, lm_is_digit)};
    lm_fixed microseconds = lm_fixed_from_numeral(&numeral, LM_SECOND_PLACES);
    moment->time += (int64_t)microseconds.units;
    moment->inexact = microseconds.inexact;
    moment->past_half = microseconds.past_half;
    return numeral.fraction.size > 0;
}

/* Takes "AM" or "PM" if it is there; false if the hour cannot have one. */
static bool accept_half_of_day(lm_bytes *text, int *hour) {
    lm_bytes rest = *text;
    lm_accept(&rest, ' ');
    lm_bytes word = lm_accept_all(&rest, lm_is_letter);
    bool afternoon = lm_is_word(word, "pm");
    if (!afternoon && !lm_is_word(word, "am")) return true;
    if (*hour < 1 || *hour > 12) return false;
    *hour = *hour % 12 + (afternoon ? 12 : 0);
    *text = rest;
    return true;
}

static bool parse_zone(lm_bytes text, int *minutes_east) {
    *minutes_east = 0;
    if (text.size == 0) return true;
    lm_accept(&text, ' ');
    if (lm_is_word(text, "z") || lm_is_word(text, "utc") || lm_is_word(text, "gmt")) return true;
    bool west = lm_accept(&text, '-');
    int hours = 0;
    int minutes = 0;
    if (!(west || lm_accept(&text, '+')) || !lm_accept_number(&text, 2, 2, &hours)) return false;
    bool has_minutes = lm_accept(&text, ':') || text.size > 0;
    if (has_minutes && !lm_accept_number(&text, 2, 2, &minutes)) return false;
    *minutes_east = (west ? -1 : 1) * (hours * 60 + minutes);
    return text.size == 0 && hours < 24 && minutes < 60;
}

bool lm_datetime_parse_clock(int64_t days, lm_bytes text, lm_datetime *moment) {
    *moment = (lm_datetime){.time = days * LM_MICROSECONDS_PER_DAY, .has_clock = text.size > 0};
    if (!moment->has_clock) return true;
    int hour = 0;
    int minute = 0;
    int second = 0;
    int minutes_east = 0;
    bool is_iso = lm_accept(&text, 'T') || lm_accept(&text, 't');
    if (!(is_iso || lm_accept(&text, ' ')) || !lm_accept_number(&text, 1, 2, &hour)) return false;
    /* After a T, ISO 8601 lets the colons go, and the minutes too. */
    bool has_colons = lm_accept(&text, ':');
    bool has_minutes = lm_accept_number(&text, 2, 2, &minute);
    if (has_colons ? !has_minutes : !is_iso) return false;
    bool has_seconds = has_colons ? lm_accept(&text, ':') : text.size > 0 && lm_is_digit(text.data[0]);
    if (has_seconds && !(lm_accept_number(&text, 2, 2, &second) && accept_fraction(&text, moment)))
        return false;
    if (!accept_half_of_day(&text, &hour) || !parse_zone(text, &minutes_east)) return false;
    moment->has_offset = text.size > 0;
    moment->time += (int64_t)((hour * 60 + minute - minutes_east) * 60 + second) * MICROSECONDS_PER_SECOND;
    return hour < 24 && minute < 60 && second < 60;
}

bool lm_datetime_parse(lm_bytes text, lm_datetime *moment) {
    int year = 0;
    int month = 0;
    int day = 0;
    int64_t days = 0;
    if (!lm_accept_number(&text, 4, 4, &year)) return false;
    bool has_hyphens = lm_accept(&text, '-');
    /* Digits alone are not taken for a date, as they may be meant as a number. */
    return lm_accept_number(&text, 2, 2, &month) && lm_accept(&text, '-') == has_hyphens &&
           lm_accept_number(&text, 2, 2, &day) && (has_hyphens || text.size > 0) &&
           lm_date_from_parts(year, month, day, &days) && lm_datetime_parse_clock(days, text, moment);
}

/* Writes exactly `width` digits and then `after`, and returns the place behind them. */
static char *write_field(char *text, int64_t number, int width, char after) {
    for (int i = width - 1; i >= 0; i--, number /= 10) text[i] = (char)('0' + number % 10);
    text[width] = after;
    return text + width + 1;
}

lm_date_parts lm_date_to_parts(int64_t days) {
    /* Only a damaged value lies outside, and it must not lead outside the table of months. */
    if (days < LM_FIRST_DAY) days = LM_FIRST_DAY;
    if (days > LM_LAST_DAY) days = LM_LAST_DAY;
    int day = (int)(days - LM_FIRST_DAY);
    int year = (int)((int64_t)day * 400 / DAYS_PER_400_YEARS) + 1;
    while (days_before_year(year) > day) year--;
    day -= days_before_year(year);
    int month = day / 31 + 1;
    if (days_before_month(year, month + 1) <= day) month++;
    return (lm_date_parts){year, month, day - days_before_month(year, month) + 1};
}

size_t lm_date_text(int64_t days, char text[LAMINA_TEXT_SIZE]) {
    lm_date_parts parts = lm_date_to_parts(days);
    char *end = write_field(text, parts.year, 4, '-');
    end = write_field(end, parts.month, 2, '-');
    end = write_field(end, parts.day, 2, '\0');
    return (size_t)(end - text) - 1;
}

size_t lm_timestamp_text(int64_t time, char text[LAMINA_TEXT_SIZE]) {
    int64_t clock = (time % LM_MICROSECONDS_PER_DAY + LM_MICROSECONDS_PER_DAY) % LM_MICROSECONDS_PER_DAY;
    int64_t seconds = clock / MICROSECONDS_PER_SECOND;
    int64_t fraction = clock % MICROSECONDS_PER_SECOND;
    char *end = text + lm_date_text(lm_day_of(time), text);
    *end++ = ' ';
    end = write_field(end, seconds / 3600, 2, ':');
    end = write_field(end, seconds / 60 % 60, 2, ':');
    end = write_field(end, seconds % 60, 2, fraction == 0 ? '\0' : '.');
    if (fraction != 0) end = write_field(end, fraction, LM_SECOND_PLACES, '\0');
    return (size_t)(end - text) - 1;
}
