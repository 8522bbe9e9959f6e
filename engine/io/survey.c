/* A field is read in two notations side by side, until a cell makes sense in only one of them: 1.5 has a
 * decimal point, and 31/01/2021 the day first. If none does, and some cell means different things in
 * the two, the rest of the file may settle a decimal mark. Otherwise the user has to. */
#include "io/survey.h"

#include "io/inference.h"

#include <inttypes.h>

enum { USUAL, OTHER, NOTATIONS };

typedef struct lm_tally {
    lm_inference readings[NOTATIONS]; /* Once `settled`, only the first one counts. */
    bool settled;
    bool forked; /* Until then the readings are alike, and only the first is kept up. */
    bool closed;
    bool takes_short_integers; /* Without any change to the tally. */
    char shown_mark;           /* The decimal mark that a cell has shown, or 0. */
    uint64_t doubt_line;       /* Of the first cell with two meanings, or 0. */
    bool doubt_is_date;
    char doubt[LM_DESCRIPTION_SIZE];
} lm_tally;

static lm_notation notation_of(const lamina_load_options *options, int which) {
    lm_notation notation = {which == USUAL ? '.' : ',', which == USUAL};
    if (options->decimal_mark != 0) notation.decimal_mark = options->decimal_mark;
    if (options->date_order != LAMINA_DATES_UNSTATED) {
        notation.day_first = options->date_order == LAMINA_DATES_DAY_FIRST;
    }
    return notation;
}

static bool is_text(const lm_inference *reading) {
    return lm_type_storage(reading->type) == LM_BYTES;
}

static bool takes_short_integers(const lm_inference *reading) {
    lamina_kind kind = reading->type.kind;
    return reading->convincing && (kind == LAMINA_INT || kind == LAMINA_BIGINT || kind == LAMINA_DOUBLE);
}

/* Brings up to date what saves work on later cells. */
static void review(lm_survey *survey, lm_tally *tally) {
    const lm_inference *first = &tally->readings[USUAL];
    const lm_inference *second = &tally->readings[tally->forked && !tally->settled ? OTHER : USUAL];
    tally->takes_short_integers = takes_short_integers(first) && takes_short_integers(second);
    tally->closed =
        (is_text(first) && is_text(second)) || (tally->settled && first->field->freedom == LM_FIXED);
    if (tally->closed) survey->open_count--;
}

bool lm_survey_open(lm_survey *survey, const lm_sheet *sheet, lm_field *fields, lamina_status *status) {
    *survey = (lm_survey){.sheet = sheet, .fields = fields, .open_count = sheet->width};
    if (!LM_NEW(survey->tallies, sheet->width, status)) return false;
    for (size_t i = 0; i < sheet->width; i++) {
        survey->tallies[i].readings[USUAL] = (lm_inference){
            .field = &fields[i], .notation = notation_of(sheet->options, USUAL), .type = fields[i].type};
        review(survey, &survey->tallies[i]);
    }
    return true;
}

void lm_survey_close(lm_survey *survey) {
    free(survey->tallies);
    *survey = (lm_survey){0};
}

static void settle(lm_tally *tally, int which) {
    tally->readings[USUAL] = tally->readings[which];
    tally->settled = true;
}

/* Only spreadsheets that separate fields with semicolons write decimal commas unasked. Elsewhere "1,5"
 * is more likely a list, and 1.500 is one and a half. */
static bool may_have_decimal_commas(const lm_survey *survey) {
    return survey->sheet->dialect.delimiter == ';';
}

/* Sees whether the text, taken as the widest type of its sort, tells the notations apart. */
static void weigh_as(const lm_survey *survey, lm_tally *tally, lamina_kind kind, lm_bytes text) {
    lamina_value values[NOTATIONS];
    bool read[NOTATIONS];
    lm_remarks remarks = {0};
    for (int i = 0; i < NOTATIONS; i++) {
        read[i] = lm_spelling_read(text, (lamina_type){.kind = kind}, tally->readings[i].notation, &values[i],
                                   &remarks);
    }
    bool is_number = kind == LAMINA_DOUBLE;
    if (is_number && !may_have_decimal_commas(survey)) {
        read[OTHER] &= read[USUAL] && memchr(text.data, ',', text.size) != NULL;
    }
    if (!remarks.notated) return;
    if (read[USUAL] != read[OTHER]) {
        settle(tally, read[USUAL] ? USUAL : OTHER);
        if (is_number) tally->shown_mark = tally->readings[USUAL].notation.decimal_mark;
    } else if (read[USUAL] && tally->doubt_line == 0 && !lm_value_identical(&values[USUAL], &values[OTHER])) {
        tally->doubt_line = survey->sheet->scanner.line;
        tally->doubt_is_date = !is_number;
        lm_text_describe(text, tally->doubt);
    }
}

static void take_value(const lm_survey *survey, lm_tally *tally, lm_bytes text) {
    const lm_inference before = tally->readings[USUAL];
    bool notated = lm_inference_take(&tally->readings[USUAL], text);
    if (tally->settled || !(notated || tally->forked)) return;
    if (!tally->forked) {
        tally->readings[OTHER] = before;
        tally->readings[OTHER].notation = notation_of(survey->sheet->options, OTHER);
        tally->forked = true;
    }
    lm_inference_take(&tally->readings[OTHER], text);
    if (notated) weigh_as(survey, tally, LAMINA_DOUBLE, text);
    if (notated && !tally->settled) weigh_as(survey, tally, LAMINA_TIMESTAMP, text);
}

static void take_cell(lm_survey *survey, lm_tally *tally, const lm_cell *cell) {
    lm_bytes text = lm_trim(lm_cell_bytes(cell));
    bool missing = lm_spelling_is_missing(text);
    /* Someone who quotes only where it is needed means text by "", "NA" and " 1". */
    if (cell->quoted && !survey->sheet->quotes_all && (missing || text.size < cell->size)) {
        lm_inference_take_text(&tally->readings[USUAL]);
        if (tally->forked) lm_inference_take_text(&tally->readings[OTHER]);
    }
    if (!missing) take_value(survey, tally, text);
    review(survey, tally);
}

void lm_survey_row(lm_survey *survey, const lm_cell *cells) {
    const size_t width = survey->sheet->width;
    for (size_t i = 0; i < width; i++) {
        lm_tally *tally = &survey->tallies[i];
        int64_t integer;
        if (tally->closed || (cells[i].size == 0 && !cells[i].quoted)) continue;
        if (tally->takes_short_integers &&
            lm_spelling_read_short_integer(lm_cell_bytes(&cells[i]), &integer)) {
            continue;
        }
        take_cell(survey, tally, &cells[i]);
    }
}

/* The decimal mark that all the file's number fields have shown, or 0. */
static char mark_of_file(const lm_survey *survey) {
    char mark = 0;
    for (size_t i = 0; i < survey->sheet->width; i++) {
        const lm_tally *tally = &survey->tallies[i];
        if (tally->shown_mark == 0 || is_text(&tally->readings[USUAL])) continue;
        if (mark != 0 && mark != tally->shown_mark) return 0;
        mark = tally->shown_mark;
    }
    return mark;
}

static bool fail_in_doubt(const lm_survey *survey, const lm_tally *tally, lamina_status *status) {
    char name[LM_DESCRIPTION_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s, line %" PRIu64 ", column %s: %s is ambiguous: %s",
                   survey->sheet->scanner.source.input.name, tally->doubt_line,
                   lm_text_describe(lm_bytes_of(tally->readings[USUAL].field->name), name), tally->doubt,
                   tally->doubt_is_date
                       ? "the day or the month may come first; set the option date_order to 'dmy' or 'mdy'"
                       : "its mark may separate decimals or thousands; set the option decimal to '.' or ','");
}

static bool choose_reading(const lm_survey *survey, const lm_tally *tally, char mark, int *which,
                           lamina_status *status) {
    *which = USUAL;
    if (tally->settled || tally->doubt_line == 0) return true;
    if (is_text(&tally->readings[USUAL]) && is_text(&tally->readings[OTHER])) return true;
    if (mark == 0 && may_have_decimal_commas(survey) && strchr(tally->doubt, ',') != NULL) mark = ',';
    if (tally->doubt_is_date || mark == 0) return fail_in_doubt(survey, tally, status);
    if (mark == ',') *which = OTHER;
    return true;
}

bool lm_survey_conclude(const lm_survey *survey, lamina_status *status) {
    const char mark = mark_of_file(survey);
    for (size_t i = 0; i < survey->sheet->width; i++) {
        int which = USUAL;
        if (!choose_reading(survey, &survey->tallies[i], mark, &which, status)) return false;
        const lm_inference *reading = &survey->tallies[i].readings[which];
        survey->fields[i].type = lm_inference_result(reading);
        survey->fields[i].notation = reading->notation;
    }
    return true;
}
