/* Functions of dates and timestamps. */
#include "base/ascii.h"
#include "base/cast.h"
#include "base/date.h"
#include "base/zone.h"
#include "query/function.h"

#define SECOND INT64_C(1000000)

enum { TO_LOCAL, TO_UTC, LONGEST_ZONE_NAME = 255 };

typedef enum {
    YEAR,
    QUARTER,
    MONTH,
    WEEK,
    DAY,
    HOUR,
    MINUTE,
    WHOLE_SECOND,
    MILLISECOND,
    MICROSECOND,
    DAY_OF_WEEK,
    ISO_DAY_OF_WEEK,
    DAY_OF_YEAR
} field;

/* The microseconds of the fields that have a fixed length, and how many of them make the next larger one. */
static const int64_t LENGTHS[] = {
    [DAY] = LM_MICROSECONDS_PER_DAY, 3600 * SECOND, 60 * SECOND, SECOND, 1000, 1};
static const int64_t COUNTS[] = {[HOUR] = 24, 60, 60, 1000, SECOND};

static bool find_field(const lm_call *call, const lamina_value *name, field last, field *found) {
    static const struct {
        const char *name;
        field field;
    } FIELDS[] = {{"year", YEAR},
                  {"month", MONTH},
                  {"day", DAY},
                  {"hour", HOUR},
                  {"quarter", QUARTER},
                  {"week", WEEK},
                  {"minute", MINUTE},
                  {"second", WHOLE_SECOND},
                  {"millisecond", MILLISECOND},
                  {"microsecond", MICROSECOND},
                  {"dayofweek", DAY_OF_WEEK},
                  {"isodow", ISO_DAY_OF_WEEK},
                  {"doy", DAY_OF_YEAR},
                  {"yyyy", YEAR},
                  {"yy", YEAR},
                  {"mon", MONTH},
                  {"mm", MONTH},
                  {"dd", DAY}};
    for (size_t i = 0; i < LM_LENGTH(FIELDS); i++) {
        *found = FIELDS[i].field;
        if (*found <= last && lm_is_word(lm_value_bytes(name), FIELDS[i].name)) return true;
    }
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail(
        call->status, LAMINA_INVALID,
        "%s is not a unit of time: expected year, quarter, month, week, day, hour, minute or second",
        lm_scalar_describe(name, shown));
}

static int64_t time_of(const lamina_value *moment) {
    return moment->type.kind == LAMINA_DATE ? moment->integer * LM_MICROSECONDS_PER_DAY : moment->integer;
}

static int64_t first_of(int year, int month) {
    int64_t days = 0;
    lm_date_from_parts(year, month, 1, &days);
    return days;
}

/* Monday is 0. The first day of 1970 was a Thursday. */
static int64_t weekday(int64_t days) {
    return (days % 7 + 7 + 3) % 7;
}

static bool time_result(const lm_call *call, const lamina_value *from, lm_int128 units,
                        lamina_value *result) {
    lm_integer_range range = lm_type_range(call->type);
    char shown[LM_DESCRIPTION_SIZE];
    *result = lm_integer_scalar(call->type, (int64_t)units);
    return (units >= range.least && units <= range.most) ||
           lm_fail(call->status, LAMINA_INVALID,
                   "overflow: the result for %s is out of range of the years 0000 to 9999",
                   lm_scalar_describe(from, shown));
}

static bool add_units(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    lm_int128 added = arguments[1].integer;
    return time_result(call, arguments, arguments[0].integer + (call->variant == '+' ? added : -added),
                       result);
}

static bool add_months(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    int64_t days = lm_day_of(time_of(arguments));
    lm_date_parts parts = lm_date_to_parts(days);
    lm_int128 months = (lm_int128)arguments[1].integer + parts.year * 12 + parts.month - 1;
    if (months < 0 || months >= 10000 * 12) return time_result(call, arguments, INT64_MAX, result);
    int64_t moved = 0;
    while (!lm_date_from_parts((int)months / 12, (int)months % 12 + 1, parts.day, &moved)) parts.day--;
    int64_t unit = call->type.kind == LAMINA_DATE ? 1 : LM_MICROSECONDS_PER_DAY;
    return time_result(call, arguments, arguments[0].integer + (moved - days) * unit, result);
}

/* A week belongs to the year of its Thursday. */
static int64_t iso_week(int64_t days) {
    int64_t thursday = days - weekday(days) + 3;
    if (thursday < LM_FIRST_DAY) return 52;
    return (thursday - first_of(lm_date_to_parts(thursday).year, 1)) / 7 + 1;
}

static int64_t field_of(int64_t time, field wanted) {
    int64_t days = lm_day_of(time);
    if (wanted >= HOUR && wanted <= MICROSECOND) {
        return (time - days * LM_MICROSECONDS_PER_DAY) / LENGTHS[wanted] % COUNTS[wanted];
    }
    lm_date_parts parts = lm_date_to_parts(days);
    switch (wanted) {
    case YEAR:
        return parts.year;
    case QUARTER:
        return (parts.month + 2) / 3;
    case MONTH:
        return parts.month;
    case WEEK:
        return iso_week(days);
    case DAY_OF_WEEK:
        return (weekday(days) + 1) % 7 + 1;
    case ISO_DAY_OF_WEEK:
        return weekday(days) + 1;
    case DAY_OF_YEAR:
        return days - first_of(parts.year, 1) + 1;
    default:
        return parts.day;
    }
}

static bool extract(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    field wanted = YEAR;
    if (!find_field(call, &arguments[0], DAY_OF_YEAR, &wanted)) return false;
    *result = lm_integer_scalar(call->type, field_of(time_of(&arguments[1]), wanted));
    return true;
}

static bool date_trunc(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    field unit = YEAR;
    if (!find_field(call, &arguments[0], MICROSECOND, &unit)) return false;
    int64_t days = lm_day_of(time_of(&arguments[1]));
    int64_t clock = time_of(&arguments[1]) - days * LM_MICROSECONDS_PER_DAY;
    if (unit == WEEK) days -= weekday(days);
    if (unit < WEEK) {
        lm_date_parts parts = lm_date_to_parts(days);
        int months = unit == YEAR ? 12 : unit == QUARTER ? 3 : 1;
        days = first_of(parts.year, (parts.month - 1) / months * months + 1);
    }
    clock = unit < DAY ? 0 : clock - clock % LENGTHS[unit];
    return time_result(call, &arguments[1],
                       call->type.kind == LAMINA_DATE ? days : days * LM_MICROSECONDS_PER_DAY + clock,
                       result);
}

/* The zone that was last asked for. */
typedef struct {
    lm_zone *zone;
    char name[LONGEST_ZONE_NAME + 1];
} zone_state;

static void close_zone(const lm_node *node, void *state) {
    (void)node;
    lm_zone_close(((zone_state *)state)->zone);
    free(state);
}

static bool find_zone(const lm_call *call, const lamina_value *name, const lm_zone **zone) {
    if (*call->state == NULL) *call->state = lm_allocate(1, sizeof(zone_state), call->status);
    zone_state *self = *call->state;
    if (self == NULL) return false;
    if (self->zone == NULL || !lm_bytes_equal(lm_bytes_of(self->name), lm_value_bytes(name))) {
        char shown[LM_DESCRIPTION_SIZE];
        if (name->size > LONGEST_ZONE_NAME || memchr(name->bytes, '\0', name->size) != NULL) {
            return lm_fail(call->status, LAMINA_INVALID, "there is no time zone %s",
                           lm_scalar_describe(name, shown));
        }
        lm_zone_close(self->zone);
        self->zone = NULL;
        memcpy(self->name, name->bytes, name->size);
        self->name[name->size] = '\0';
        if (!lm_zone_open(self->name, &self->zone, call->status)) return false;
    }
    *zone = self->zone;
    return true;
}

static bool shift_zone(const lm_call *call, const lamina_value *arguments, lamina_value *result) {
    const lm_zone *zone = NULL;
    int64_t shifted = 0;
    if (!find_zone(call, &arguments[1], &zone)) return false;
    if (call->variant == TO_LOCAL) shifted = lm_zone_to_local(zone, time_of(arguments));
    if (call->variant == TO_UTC) lm_zone_to_utc(zone, time_of(arguments), &shifted);
    return time_result(call, arguments, shifted, result);
}

const lm_function lm_time_functions[] = {
    {"add_days", 2, 2, add_units, lm_time_sum_kernel, .variant = '+'},
    {"add_microseconds", 2, 2, add_units, lm_time_sum_kernel, .variant = '+'},
    {"days_between", 2, 2, add_units, lm_time_sum_kernel, .variant = '-'},
    {"add_months", 2, 2, .scalar = add_months},
    {"extract", 2, 2, .scalar = extract},
    {"date_trunc", 2, 2, .scalar = date_trunc},
    {"from_utc_timestamp", 2, 2, shift_zone, .variant = TO_LOCAL, .close = close_zone},
    {"to_utc_timestamp", 2, 2, shift_zone, .variant = TO_UTC, .close = close_zone},
    {0},
};
