/* Dates and times in the Gregorian calendar, years 0000 to 9999, and their ISO 8601 text. */
#ifndef LM_BASE_DATE_H
#define LM_BASE_DATE_H

#include "base/bytes.h"
#include "lamina.h"

#define LM_MICROSECONDS_PER_DAY INT64_C(86400000000)
#define LM_FIRST_DAY INT64_C(-719528)
#define LM_LAST_DAY INT64_C(2932896)

enum { LM_SECOND_PLACES = 6 }; /* A timestamp is a number of seconds with this many decimal places. */

/* False if there is no such day. */
bool lm_date_from_parts(int year, int month, int day, int64_t *days);

typedef struct {
    int year;
    int month;
    int day;
} lm_date_parts;

lm_date_parts lm_date_to_parts(int64_t days);

/* The day that a time falls on. */
int64_t lm_day_of(int64_t time);

/* A moment as it was written. An offset can put it just outside the years that a timestamp holds. */
typedef struct {
    int64_t time;    /* Cut off after the microsecond. */
    bool has_clock;  /* More than a date was written. */
    bool has_offset; /* A word like UTC counts as one. */
    bool inexact;    /* Something was cut off, */
    bool past_half;  /* and it was half a microsecond or more. */
} lm_datetime;

/* Reads all of `text`: "2013-01-31", perhaps followed by a time of day as below, or "20130131" and a time. */
bool lm_datetime_parse(lm_bytes text, lm_datetime *moment);

/* Reads all that follows a date: nothing, or 'T' or a space and then a time like "10:00", "10:00:00.25"
 * or "9:30 PM", perhaps with "Z", "UTC" or an offset like "+01", "+0100" or "+01:00". After a 'T',
 * "10", "1000" and "100000" are times too. */
bool lm_datetime_parse_clock(int64_t days, lm_bytes text, lm_datetime *moment);

/* Both write terminated text and return its length. */
size_t lm_date_text(int64_t days, char text[LAMINA_TEXT_SIZE]);
size_t lm_timestamp_text(int64_t time, char text[LAMINA_TEXT_SIZE]);

#endif
