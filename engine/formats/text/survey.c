/* A field is read in two notations side by side, until a cell makes sense in only one of them: 1.5 has a
 * decimal point, and 31/01/2021 the day first. If none does, and some cell means different things in
 * the two, the rest of the file may settle it. Otherwise the user has to. */
#include "formats/text/survey.h"

#include "formats/text/inference.h"

#include <inttypes.h>

enum { USUAL, OTHER, NOTATIONS };

/* What a notation is about: the decimal mark, or the order of day and month. */
typedef enum { NUMBERS, DATES, TOPICS } topic;

/* What the cells so far say about one field. */
typedef struct lm_evidence {
    lm_inference readings[NOTATIONS]; /* Once `settled`, only the first one counts. */
    bool settled;
    bool forked; /* Until then the readings are alike, and only the first is kept up. */
    bool closed;
    bool takes_short_integers;     /* Without any change to the evidence. */
    bool shown[TOPICS][NOTATIONS]; /* What the cell that settled it has shown. */
    uint64_t doubt_line;           /* Of the first cell with two meanings, or 0. */
    topic doubt_topic;
    char doubt[LM_DESCRIPTION_SIZE];
} lm_evidence;

/* A type holds whatever the narrower ones before it did. So of all the cells that one survey has taken,
 * only those that changed the evidence could change that of another. */
typedef struct lm_witness {
    size_t field;
    lm_cell cell;
} lm_witness;

static lm_notation stated_notation(const lamina_load_options *options) {
    return (lm_notation){.accounting = options->accounting, .first_year = options->first_year};
}

static lm_notation notation_of(const lamina_load_options *options, int which) {
    lm_notation notation = {.decimal_mark = which == USUAL ? '.' : ',',
                            .day_first = which == USUAL,
                            .first_year = options->first_year};
    if (options->format == LAMINA_JSONL) notation.decimal_mark = '.';
    if (options->decimal_mark != 0) notation.decimal_mark = options->decimal_mark;
    if (options->date_order != LAMINA_DATES_UNSTATED) {
        notation.day_first = options->date_order == LAMINA_DATES_DAY_FIRST;
    }
    return lm_notation_lenient(notation);
}

static bool is_text(const lm_inference *reading) {
    return lm_type_storage(reading->type) == LM_BYTES;
}

static bool takes_short_integers(const lm_inference *reading) {
    lamina_kind kind = reading->type.kind;
    return reading->convincing && (kind == LAMINA_INT || kind == LAMINA_BIGINT || kind == LAMINA_DOUBLE);
}

/* Brings up to date what saves work on later cells. */
static void review(lm_evidence *evidence) {
    const lm_inference *first = &evidence->readings[USUAL];
    const lm_inference *second = &evidence->readings[evidence->forked && !evidence->settled ? OTHER : USUAL];
    evidence->takes_short_integers = takes_short_integers(first) && takes_short_integers(second);
    evidence->closed =
        (is_text(first) && is_text(second)) || (evidence->settled && first->field->freedom == LM_FIXED);
}

bool lm_survey_open(lm_survey *survey, const lm_sheet *sheet, lm_field *fields, lamina_status *status) {
    *survey = (lm_survey){.sheet = sheet, .fields = fields};
    if (!LM_NEW(survey->evidence, sheet->width, status)) return false;
    for (size_t i = 0; i < sheet->width; i++) {
        survey->evidence[i].readings[USUAL] = (lm_inference){
            .field = &fields[i], .notation = notation_of(sheet->options, USUAL), .type = fields[i].type};
        review(&survey->evidence[i]);
    }
    return true;
}

void lm_survey_close(lm_survey *survey) {
    free(survey->evidence);
    free(survey->witnesses.items);
    lm_arena_free(&survey->arena);
    *survey = (lm_survey){0};
}

static void settle(lm_evidence *evidence, topic sort, int which) {
    evidence->shown[sort][which] = true;
    evidence->readings[USUAL] = evidence->readings[which];
    evidence->settled = true;
}

/* Only spreadsheets that separate fields with semicolons write decimal commas unasked. Elsewhere "1,5"
 * is more likely a list, and 1.500 is one and a half. */
static bool may_have_decimal_commas(const lm_survey *survey) {
    return survey->sheet->dialect.delimiter == ';';
}

/* Whether 12-03-45 is a date at all has to be asked before which date it is. */
static bool lacks_option(const lm_survey *survey, lamina_type type, lm_bytes text) {
    lm_remarks remarks;
    return !lm_spelling_may_be(text, type.kind, stated_notation(survey->sheet->options), &remarks);
}

/* Sees whether the text, taken as the widest type of its sort, tells the notations apart. */
static void weigh_as(const lm_survey *survey, lm_evidence *evidence, topic sort, lm_bytes text) {
    const lamina_type type = {.kind = sort == NUMBERS ? LAMINA_DOUBLE : LAMINA_TIMESTAMP};
    lamina_value values[NOTATIONS];
    bool read[NOTATIONS];
    lm_remarks remarks = {0};
    for (int i = 0; i < NOTATIONS; i++) {
        read[i] = lm_spelling_read(text, type, evidence->readings[i].notation, &values[i], &remarks);
    }
    if (sort == NUMBERS && !may_have_decimal_commas(survey)) {
        read[OTHER] &= read[USUAL] && memchr(text.data, ',', text.size) != NULL;
    }
    if (!remarks.notated) return;
    if (read[USUAL] != read[OTHER]) {
        settle(evidence, sort, read[USUAL] ? USUAL : OTHER);
    } else if (read[USUAL] && evidence->doubt_line == 0 &&
               !lm_value_identical(&values[USUAL], &values[OTHER]) && !lacks_option(survey, type, text)) {
        evidence->doubt_line = survey->sheet->scanner.line;
        evidence->doubt_topic = sort;
        lm_text_describe(text, evidence->doubt);
    }
}

static void take_value(const lm_survey *survey, lm_evidence *evidence, lm_bytes text) {
    const lm_inference before = evidence->readings[USUAL];
    bool notated = lm_inference_take(&evidence->readings[USUAL], text);
    if (evidence->settled || !(notated || evidence->forked)) return;
    if (!evidence->forked) {
        evidence->readings[OTHER] = before;
        evidence->readings[OTHER].notation = notation_of(survey->sheet->options, OTHER);
        evidence->forked = true;
    }
    lm_inference_take(&evidence->readings[OTHER], text);
    if (notated) weigh_as(survey, evidence, NUMBERS, text);
    if (notated && !evidence->settled) weigh_as(survey, evidence, DATES, text);
}

/* JSON has only strings for times and for NaN. */
static bool needs_json_string(const lm_survey *survey, lm_bytes text) {
    const lm_notation stated = stated_notation(survey->sheet->options);
    lm_remarks remarks;
    return (lm_spelling_may_be(text, LAMINA_TIMESTAMP, stated, &remarks) && !remarks.loose) ||
           (lm_spelling_may_be(text, LAMINA_DOUBLE, stated, &remarks) &&
            lm_is_letter(text.data[text.size - 1]));
}

/* Someone who quotes only where it is needed means text by "", "NA" and " 1". In JSON, "1" is text too. */
static bool is_meant_as_text(const lm_survey *survey, const lm_cell *cell, lm_bytes text, bool missing) {
    if (cell->is_text)
        return text.size == 0 || text.size < cell->size || !(missing || needs_json_string(survey, text));
    return cell->quoted && !survey->sheet->quotes_all && (missing || text.size < cell->size);
}

/* All of the evidence that a cell can change, as one number. */
static uint64_t state_of(const lm_evidence *evidence) {
    uint64_t state = evidence->settled + 2U * evidence->forked + 4U * (evidence->doubt_line != 0);
    for (const lm_inference *reading = evidence->readings; reading < evidence->readings + NOTATIONS;
         reading++) {
        state = (state << 8 | reading->type.kind) << 8 | reading->type.precision;
        state = (state << 1 | reading->convincing) << 1 | reading->needs_bigint;
        state = state << 8 | reading->clues;
    }
    return state;
}

static bool keep_witness(lm_survey *survey, size_t field, lm_cell cell, lamina_status *status) {
    const lm_evidence *evidence = &survey->evidence[field];
    /* Where only text is left, any text shows that, and the cell may be huge. */
    lm_bytes text =
        evidence->closed && is_text(&evidence->readings[USUAL]) ? lm_bytes_of("text") : lm_cell_bytes(&cell);
    if (!lm_arena_keep(&survey->arena, &text, status)) return false;
    cell.data = (char *)text.data;
    cell.size = (uint32_t)text.size;
    return LM_PUSH(&survey->witnesses, ((lm_witness){field, cell}), status);
}

static bool take_cell(lm_survey *survey, size_t field, const lm_cell *cell, lamina_status *status) {
    lm_evidence *evidence = &survey->evidence[field];
    const uint64_t before = state_of(evidence);
    lm_bytes text = lm_trim(lm_cell_bytes(cell));
    bool missing = lm_spelling_is_missing(text);
    if (is_meant_as_text(survey, cell, text, missing)) {
        lm_inference_take_text(&evidence->readings[USUAL]);
        if (evidence->forked) lm_inference_take_text(&evidence->readings[OTHER]);
    }
    if (!missing) take_value(survey, evidence, text);
    if (state_of(evidence) == before) return true;
    review(evidence);
    return keep_witness(survey, field, *cell, status);
}

bool lm_survey_row(lm_survey *survey, const lm_cell *cells, lamina_status *status) {
    const size_t width = survey->sheet->width;
    for (size_t i = 0; i < width; i++) {
        const lm_evidence *evidence = &survey->evidence[i];
        const lm_cell *cell = &cells[i];
        int64_t integer;
        if (evidence->closed || (cell->size == 0 && !cell->quoted)) continue;
        if (evidence->takes_short_integers && !cell->is_text &&
            lm_spelling_read_short_integer(lm_cell_bytes(cell), &integer)) {
            continue;
        }
        if (!take_cell(survey, i, cell, status)) return false;
    }
    return true;
}

bool lm_survey_absorb(lm_survey *survey, const lm_survey *later, lamina_status *status) {
    for (size_t i = 0; i < later->witnesses.count; i++) {
        const lm_witness *witness = &later->witnesses.items[i];
        if (survey->evidence[witness->field].closed) continue;
        if (!take_cell(survey, witness->field, &witness->cell, status)) return false;
    }
    return true;
}

/* The notations that the file's fields have shown, leaving out those that turned out to be text. */
typedef struct {
    bool shown[TOPICS][NOTATIONS];
} habits;

static habits habits_of_file(const lm_survey *survey) {
    habits file = {0};
    for (size_t i = 0; i < survey->sheet->width; i++) {
        const lm_evidence *evidence = &survey->evidence[i];
        for (int sort = 0; sort < TOPICS && !is_text(&evidence->readings[USUAL]); sort++) {
            file.shown[sort][USUAL] |= evidence->shown[sort][USUAL];
            file.shown[sort][OTHER] |= evidence->shown[sort][OTHER];
        }
    }
    return file;
}

static bool fail_in_doubt(const lm_survey *survey, const lm_evidence *evidence, lamina_status *status) {
    char name[LM_DESCRIPTION_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s, line %" PRIu64 ", column %s: %s is ambiguous: %s",
                   survey->sheet->scanner.source.input.name, evidence->doubt_line,
                   lm_text_describe(lm_bytes_of(evidence->readings[USUAL].field->name), name),
                   evidence->doubt,
                   evidence->doubt_topic == DATES
                       ? "the day or the month may come first; set the option date_order to 'dmy' or 'mdy'"
                       : "its mark may separate decimals or thousands; set the option decimal to '.' or ','");
}

/* NULL if the file leaves it open. */
static const lm_inference *choose_reading(const lm_survey *survey, const lm_evidence *evidence,
                                          const habits *file) {
    const lm_inference *usual = &evidence->readings[USUAL];
    const lm_inference *other = &evidence->readings[OTHER];
    if (evidence->settled || evidence->doubt_line == 0 || (is_text(usual) && is_text(other))) return usual;
    const bool *shown = file->shown[evidence->doubt_topic];
    if (shown[USUAL] != shown[OTHER]) return shown[USUAL] ? usual : other;
    bool has_comma = evidence->doubt_topic == NUMBERS && strchr(evidence->doubt, ',') != NULL;
    return has_comma && may_have_decimal_commas(survey) ? other : NULL;
}

bool lm_survey_conclude(const lm_survey *survey, lamina_status *status) {
    const habits file = habits_of_file(survey);
    for (size_t i = 0; i < survey->sheet->width; i++) {
        const lm_evidence *evidence = &survey->evidence[i];
        if (choose_reading(survey, evidence, &file) == NULL) return fail_in_doubt(survey, evidence, status);
    }
    for (size_t i = 0; i < survey->sheet->width; i++) {
        const lm_inference *reading = choose_reading(survey, &survey->evidence[i], &file);
        survey->fields[i].type = lm_inference_result(reading);
        survey->fields[i].notation = reading->notation;
        survey->fields[i].notation.accounting = survey->sheet->options->accounting;
        survey->fields[i].notation.first_year = survey->sheet->options->first_year;
    }
    return true;
}
