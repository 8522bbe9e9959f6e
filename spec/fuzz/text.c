/* Dates, decimals and other cells, and the CSV and JSON Lines around them. The first byte of an input
 * says what the rest is. */
#include "base/date.h"
#include "formats/text/survey.h"
#include "formats/text/totals.h"
#include "formats/text/units.h"
#include "target.h"

#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { CELL = 'v', CSV = 'c', RAGGED_CSV = 'r', WINDOWS_CSV = 'w', JSON_LINES = 'j' };

static const lamina_type TYPES[] = {
    {LAMINA_BOOLEAN, 0, 0},   {LAMINA_INT, 0, 0},      {LAMINA_BIGINT, 0, 0},  {LAMINA_FLOAT, 0, 0},
    {LAMINA_DOUBLE, 0, 0},    {LAMINA_DECIMAL, 18, 0}, {LAMINA_DECIMAL, 6, 2}, {LAMINA_DECIMAL, 18, 18},
    {LAMINA_TIMESTAMP, 0, 0}, {LAMINA_DATE, 0, 0}};

static const lm_notation NOTATIONS[] = {
    {.decimal_mark = '.'}, {.decimal_mark = ',', .day_first = true, .accounting = true, .first_year = 1950}};

static lamina_status status;
static int memory_file;

/* ---- Cells -------------------------------------------------------------------------------------- */

/* The C library agrees on the day that the text of a date or a timestamp names. */
static void check_calendar(const lamina_value *value, const char *text) {
    int64_t day = value->type.kind == LAMINA_DATE ? value->integer : lm_day_of(value->integer);
    time_t seconds = day * 86400;
    struct tm parts;
    char expected[LAMINA_TEXT_SIZE];
    REQUIRE(gmtime_r(&seconds, &parts) != NULL);
    snprintf(expected, sizeof expected, "%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1,
             parts.tm_mday);
    REQUIRE(strncmp(text, expected, strlen(expected)) == 0);
}

/* What was read is a value of its type, and its own text reads back as the same. */
static void check_value(const lamina_value *value) {
    lamina_value again;
    lm_reading reading;
    char text[LAMINA_TEXT_SIZE];
    REQUIRE(lm_value_cast(value, value->type, &again, &status) && lm_value_identical(value, &again));
    lm_bytes written = {text, lamina_value_text(value, text)};
    REQUIRE(lm_spelling_read(written, value->type, NOTATIONS[0], &reading));
    REQUIRE(lm_value_identical(value, &reading.value) && !reading.rounded);
    if (value->type.kind == LAMINA_DATE || value->type.kind == LAMINA_TIMESTAMP) check_calendar(value, text);
}

/* Where the C library reads the same text as a number, it finds the same one. */
static void check_number(const char *text, size_t size, const lamina_value *value) {
    char *end = NULL;
    long double exact = strtold(text, &end);
    if (end != text + size || isnan(exact)) return;
    if (value->type.kind == LAMINA_DOUBLE) REQUIRE(value->real == strtod(text, NULL));
    if (value->type.kind == LAMINA_FLOAT) REQUIRE(value->real == strtof(text, NULL));
    if (value->type.kind == LAMINA_INT || value->type.kind == LAMINA_BIGINT) REQUIRE(value->integer == exact);
    if (value->type.kind == LAMINA_DECIMAL) {
        /* Half a unit for the rounding, and the rest for that of a long double with 18 digits. */
        long double units = exact * powl(10, value->type.scale);
        REQUIRE(fabsl(units - value->integer) <= 0.5L + fabsl(units) * 0x1p-62L);
    }
}

static void run_cell(lm_bytes text) {
    char *terminated = strndup(text.data, text.size);
    const lamina_value literal = lamina_string(text.data, text.size);
    REQUIRE(terminated != NULL);
    for (const lamina_type *type = TYPES; type < TYPES + LM_LENGTH(TYPES); type++) {
        lamina_value value;
        lm_placement placement;
        char room[LAMINA_WIDE_BYTES];
        if (lm_value_cast(&literal, *type, &value, &status)) {
            check_value(&value);
            check_number(terminated, text.size, &value);
        } else {
            REQUIRE(status.code == LAMINA_INVALID && lm_utf8_valid(lm_bytes_of(status.message)));
        }
        if (lm_value_place(&literal, *type, &value, room, &placement, &status) && placement != LM_BELOW_ALL)
            check_value(&value);
        for (size_t i = 0; i < LM_LENGTH(NOTATIONS); i++) {
            lm_reading reading;
            if (!lm_spelling_read(text, *type, NOTATIONS[i], &reading)) continue;
            check_value(&reading.value);
            if (NOTATIONS[i].decimal_mark == '.') check_number(terminated, text.size, &reading.value);
        }
    }
    lamina_type named;
    if (lamina_type_parse(terminated, &named, &status) == LAMINA_OK) REQUIRE(lm_type_valid(named));
    free(terminated);
}

/* ---- Files -------------------------------------------------------------------------------------- */

static bool open_sheet(lm_sheet *sheet, const lamina_input *input, lamina_load_options *options) {
    const lm_set no_names = {0};
    bool ok = lm_sheet_open(sheet, input, options, &no_names, &status);
    for (bool ended = options->format != LAMINA_JSONL; ok && !ended;)
        ok = lm_sheet_gather_names(sheet, &ended, &status);
    return ok;
}

static bool infer_types(lm_sheet *sheet, lm_field *fields, size_t *rows) {
    lm_survey survey = {0};
    lm_cell *cells = NULL;
    bool ok = lm_units_settle(sheet, fields, &status) && lm_sheet_start(sheet, &status) &&
              lm_survey_open(&survey, sheet, fields, &status);
    for (; ok && (ok = lm_sheet_next(sheet, &cells, &status)) && cells != NULL; ++*rows)
        ok = lm_survey_row(&survey, cells, &status);
    ok = ok && lm_survey_conclude(&survey, &status);
    lm_survey_close(&survey);
    return ok;
}

/* A second pass finds the same rows, and each cell fits the type that was inferred for it, is a placeholder
 * or is called ambiguous. */
static void check_rows(lm_sheet *sheet, const lm_field *fields, size_t rows) {
    static lm_running_total totals[LAMINA_MAX_COLUMNS];
    lm_cell *cells = NULL;
    memset(totals, 0, sheet->width * sizeof *totals);
    REQUIRE(lm_sheet_start(sheet, &status));
    for (size_t row = 0; row < rows; row++) {
        REQUIRE(lm_sheet_next(sheet, &cells, &status) && cells != NULL);
        REQUIRE(lm_totals_take_row(sheet, fields, cells, totals, &status) || status.code == LAMINA_INVALID);
        for (size_t i = 0; i < sheet->width; i++) {
            lamina_value value;
            bool is_utf8 = lm_utf8_valid(lm_cell_bytes(&cells[i]));
            char room[LAMINA_WIDE_BYTES];
            bool fits = lm_field_read(&fields[i], &cells[i], &value, room, &status);
            bool is_word = lm_spelling_is_word(lm_trim(lm_cell_bytes(&cells[i])));
            REQUIRE(fits == is_utf8 ||
                    (!fits && (is_word || strstr(status.message, "is ambiguous") != NULL)));
        }
    }
    REQUIRE(lm_sheet_next(sheet, &cells, &status) && cells == NULL);
}

static void run_file(char kind, lm_bytes text) {
    static lm_field fields[LAMINA_MAX_COLUMNS];
    const lamina_input input = {.fd = memory_file, .size = text.size, .name = "the input"};
    lamina_load_options options = {.format = kind == JSON_LINES ? LAMINA_JSONL : LAMINA_CSV,
                                   .encoding = kind == WINDOWS_CSV ? "windows-1252" : NULL,
                                   .fit_ragged = kind == RAGGED_CSV};
    REQUIRE(pwrite(memory_file, text.data, text.size, 0) == (ssize_t)text.size);
    lm_sheet sheet = {0};
    size_t rows = 0;
    bool ok = open_sheet(&sheet, &input, &options);
    for (size_t i = 0; ok && i < sheet.width; i++)
        fields[i] = (lm_field){.name = sheet.names[i], .freedom = LM_INFERRED};
    if (ok && sheet.width > 0 && (ok = infer_types(&sheet, fields, &rows))) check_rows(&sheet, fields, rows);
    if (!ok) {
        REQUIRE(status.code == LAMINA_INVALID || status.code == LAMINA_LIMIT);
        REQUIRE(strstr(status.message, input.name) != NULL && lm_utf8_valid(lm_bytes_of(status.message)));
    }
    lm_sheet_close(&sheet);
}

void fuzz_start(void) {
    static const char *const seeds[] = {
        "v2013-01-31",
        "v0000-02-29T23:59:60.9999995+01:00",
        "v9999-12-31 11:59:59.999999 PM UTC",
        "v31/01/2013 9:30",
        "v31 Jan 2013",
        "vJanuary 31, 2013",
        "v-9223372036854775808",
        "v9999.995",
        "v.1234567890123456789",
        "v1.7976931348623157e308",
        "v4.9E-324",
        "v\u22121\u00a0234,50",
        "v1,234,567.89",
        "v-Infinity",
        "vyes",
        "v(1.234,5)",
        "v\uff11\uff12-",
        "v31-Jan-13",
        "v-$1'200.50",
        "cid, sum, share\n1, 5 \u20ac, 1.000000000000000001\nid, sum, share\n2, 6, 1\n3, -, 2\n",
        "cname,kg,ok\n,(kg),\na,1,Y\nb,2,N\n",
        "cname,n\na,1\nb,2\nTotal:,3\n",
        "vnumeric(10, 2)",
        "cid,name,price\n1,\"a \"\"b\"\"\nc\",1.50\n2,5\" pipe,NA\n",
        "c\xef\xbb\xbfTitle\r\n\r\nday;amount;ok;\r\n31.01.2013;1.234,5;true;\r\n;;;\r\n",
        "csep=|\nat|n\n2013-01-31T10:00:00Z|007\n\\N|\n",
        "ra\tb\r1\r2\t3\t4\r",
        "wname,day\ncaf\xe9,03/14/2021\n",
        "j{\"a\": -1.5e3, \"b\": \"\\u00e9\\ud83d\\ude00\\n\"}\n\n{\"b\": null, \"c\": [{\"d\": true}, 2]}\n",
    };
    for (size_t i = 0; i < LM_LENGTH(seeds); i++) fuzz_seed(lm_bytes_of(seeds[i]));
    memory_file = memfd_create("input", 0);
    REQUIRE(memory_file >= 0);
}

void fuzz_run(lm_bytes input) {
    if (input.size == 0) return;
    const lm_bytes text = {input.data + 1, input.size - 1};
    if (input.data[0] == CELL) {
        run_cell(text);
    } else {
        run_file(input.data[0], text);
    }
}
