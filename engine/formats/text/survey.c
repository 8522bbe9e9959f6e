/* A field is read in two notations side by side, until a cell makes sense in only one of them: 1.5 has a
 * decimal point, and 31/01/2021 the day first. If none does, and some cell means different things in
 * the two, the rest of the file may settle it. Otherwise the user has to.
 *
 * Words, which are cells without a digit, are kept apart until the end. A few of them among many values stand
 * for missing ones, so the field keeps the type of the values, and refuses the first word when it is read. */
#include "formats/text/survey.h"

#include "base/json.h"
#include "formats/text/inference.h"

#include <inttypes.h>

enum { USUAL, OTHER, NOTATIONS };

/* Placeholders are of few sorts, and none is longer than "not yet known". */
enum { FEW_WORDS = 5, MOST_SPACES_IN_PLACEHOLDER = 2 };

/* What a notation is about: the decimal mark, or the order of day and month. */
typedef enum { NUMBERS, DATES, TOPICS } topic;

/* What the cells so far say about one field's type and notation. */
typedef struct {
    lm_inference values[NOTATIONS]; /* Once `settled`, only the first one counts. */
    lm_inference words;             /* They are booleans or text. */
    bool settled;
    bool forked;         /* Until then the notations are alike, and only the first is kept up. */
    uint64_t doubt_line; /* Of the first cell with two meanings, or 0. */
} findings;

/* How many of a field's cells are not values. */
typedef struct {
    uint64_t blanks;
    uint64_t words;
    uint64_t word_hashes[FEW_WORDS];
    size_t different_words; /* More than FEW_WORDS if they are no placeholders. */
} census;

/* The cells that can no longer change anything. */
typedef enum { SKIPS_NOTHING, SKIPS_SHORT_INTEGERS, SKIPS_BARE_NUMBERS, SKIPS_ALL } shortcut;

typedef struct lm_evidence {
    shortcut skips;
    uint32_t integer_digits; /* The short integers that it skips have no more. */
    census counted;
    bool has_nested;
    bool has_flat;
    findings found;
    bool shown[TOPICS][NOTATIONS]; /* What the cell that settled it has shown. */
    topic doubt_topic;
    char doubt[LM_DESCRIPTION_SIZE];
} lm_evidence;

/* A type holds whatever the narrower ones before it did. So of all the cells that one survey has taken,
 * only those that changed the findings could change those of another. */
typedef struct lm_witness {
    size_t field;
    lm_cell cell;
    bool is_missing;
    bool is_word;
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

static bool is_text(const lm_inference *inference) {
    return lm_type_is_text(inference->type);
}

/* The notation other than the usual one, or that too if there is only one. */
static const lm_inference *other_values(const findings *found) {
    return &found->values[found->forked && !found->settled ? OTHER : USUAL];
}

static bool has_text_values(const findings *found) {
    return is_text(&found->values[USUAL]) && is_text(other_values(found));
}

static void make_values_text(findings *found) {
    found->values[USUAL].type = found->values[OTHER].type = (lamina_type){.kind = LAMINA_STRING};
}

static bool takes_short_integers(const lm_inference *inference) {
    lamina_kind kind = inference->type.kind;
    return inference->convincing && (kind == LAMINA_INT || kind == LAMINA_BIGINT || kind == LAMINA_DOUBLE);
}

static shortcut find_shortcut(const lm_evidence *evidence) {
    const findings *found = &evidence->found;
    const lm_inference *usual = &found->values[USUAL];
    if (has_text_values(found)) return SKIPS_ALL;
    if (is_text(&found->words) && evidence->counted.different_words > FEW_WORDS) return SKIPS_ALL;
    if (found->settled && usual->field->freedom == LM_FIXED)
        return lm_type_is_number(usual->type) && usual->currency == 0 ? SKIPS_BARE_NUMBERS : SKIPS_ALL;
    bool skips = takes_short_integers(usual) && takes_short_integers(other_values(found));
    return skips ? SKIPS_SHORT_INTEGERS : SKIPS_NOTHING;
}

/* Brings up to date what saves work on later cells. */
static void review(lm_evidence *evidence) {
    int digits = evidence->found.values[USUAL].whole_digits;
    if (digits > other_values(&evidence->found)->whole_digits)
        digits = other_values(&evidence->found)->whole_digits;
    evidence->skips = find_shortcut(evidence);
    evidence->integer_digits = (uint32_t)digits;
}

bool lm_survey_open(lm_survey *survey, const lm_sheet *sheet, lm_field *fields, lamina_status *status) {
    *survey = (lm_survey){.sheet = sheet, .fields = fields};
    if (!LM_NEW(survey->evidence, sheet->width, status)) return false;
    for (size_t i = 0; i < sheet->width; i++) {
        findings *found = &survey->evidence[i].found;
        found->values[USUAL] = found->words = (lm_inference){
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
    evidence->found.values[USUAL] = evidence->found.values[which];
    evidence->found.settled = true;
}

/* Only spreadsheets that separate fields with semicolons write decimal commas unasked. Elsewhere "1,5"
 * may be a list, and 1.500 is one and a half. */
static bool expects_decimal_commas(const lm_survey *survey) {
    return survey->sheet->dialect.delimiter == ';';
}

/* Whether 12-03-45 is a date at all has to be asked before which date it is. */
static bool lacks_option(const lm_survey *survey, lamina_type type, lm_bytes text) {
    lm_reading reading;
    return !lm_spelling_may_be(text, type.kind, stated_notation(survey->sheet->options), &reading);
}

/* Sees whether the text, taken as the widest type of its sort, tells the notations apart. */
static void weigh_as(const lm_survey *survey, lm_evidence *evidence, topic sort, lm_bytes text) {
    const lamina_type type = {.kind = sort == NUMBERS ? LAMINA_DOUBLE : LAMINA_TIMESTAMP};
    findings *found = &evidence->found;
    lm_reading usual;
    lm_reading other;
    const bool reads_usual = lm_spelling_read(text, type, found->values[USUAL].notation, &usual);
    bool reads_other = lm_spelling_read(text, type, found->values[OTHER].notation, &other);
    const bool distrusts_other = sort == NUMBERS && !expects_decimal_commas(survey);
    if (distrusts_other) reads_other &= memchr(text.data, ',', text.size) != NULL;
    if (!(reads_usual && usual.notated) && !(reads_other && other.notated)) return;
    if (!reads_other || (!reads_usual && !distrusts_other)) {
        settle(evidence, sort, reads_usual ? USUAL : OTHER);
        return;
    }
    /* Where text cannot be meant, a decimal comma is refused when it is read. */
    bool has_two_meanings = reads_usual ? !lm_value_identical(&usual.value, &other.value)
                                        : found->values[USUAL].field->freedom != LM_FIXED;
    if (has_two_meanings && found->doubt_line == 0 && !lacks_option(survey, type, text)) {
        found->doubt_line = survey->sheet->scanner.line;
        evidence->doubt_topic = sort;
        lm_text_describe(text, evidence->doubt);
    }
}

static void take_value(const lm_survey *survey, lm_evidence *evidence, lm_bytes text) {
    findings *found = &evidence->found;
    const lm_inference before = found->values[USUAL];
    bool notated = lm_inference_take(&found->values[USUAL], text);
    if (found->settled || !(notated || found->forked)) return;
    if (!found->forked) {
        found->values[OTHER] = before;
        found->values[OTHER].notation = notation_of(survey->sheet->options, OTHER);
        found->forked = true;
    }
    lm_inference_take(&found->values[OTHER], text);
    if (notated) weigh_as(survey, evidence, NUMBERS, text);
    if (notated && !found->settled) weigh_as(survey, evidence, DATES, text);
}

/* JSON has only strings for times and for NaN. */
static bool needs_json_string(const lm_survey *survey, lm_bytes text) {
    const lm_notation stated = stated_notation(survey->sheet->options);
    lm_reading reading;
    return (lm_spelling_may_be(text, LAMINA_TIMESTAMP, stated, &reading) && !reading.loose) ||
           (lm_spelling_may_be(text, LAMINA_DOUBLE, stated, &reading) &&
            lm_is_letter(text.data[text.size - 1]));
}

/* Someone who quotes only where it is needed means text by "", "NA" and " 1". In JSON, "1" is text too. */
static bool is_meant_as_text(const lm_survey *survey, const lm_cell *cell, lm_bytes text, bool missing) {
    if (cell->is_text)
        return text.size == 0 || text.size < cell->size || !(missing || needs_json_string(survey, text));
    if (!cell->quoted || survey->sheet->quotes_all) return false;
    /* Excel pads amounts, as in "$1,200.50 ", whose quotes are there for the comma. */
    const bool holds_delimiter = memchr(cell->data, survey->sheet->scanner.delimiter, cell->size) != NULL;
    return lm_spelling_is_missing(text) || (text.size < cell->size && !holds_delimiter);
}

static bool findings_equal(const findings *left, const findings *right) {
    return left->settled == right->settled && left->forked == right->forked &&
           left->doubt_line == right->doubt_line &&
           lm_inference_equal(&left->values[USUAL], &right->values[USUAL]) &&
           lm_inference_equal(&left->values[OTHER], &right->values[OTHER]) &&
           lm_inference_equal(&left->words, &right->words);
}

static bool keep_witness(lm_survey *survey, lm_witness witness, lamina_status *status) {
    const findings *found = &survey->evidence[witness.field].found;
    /* Where only text is left, any text shows that, and the cell may be huge. */
    bool any_text = witness.is_word ? is_text(&found->words) : has_text_values(found);
    if (any_text) {
        witness.cell = (lm_cell){.data = "text", .size = sizeof "text" - 1};
        witness.is_missing = false;
    }
    lm_bytes text = lm_cell_bytes(&witness.cell);
    if (!lm_arena_keep(&survey->arena, &text, status)) return false;
    witness.cell.data = (char *)text.data;
    return LM_PUSH(&survey->witnesses, witness, status);
}

static bool take_cell(lm_survey *survey, const lm_witness *witness, lamina_status *status) {
    lm_evidence *evidence = &survey->evidence[witness->field];
    findings *found = &evidence->found;
    const findings before = *found;
    const lm_bytes text = lm_trim(lm_cell_bytes(&witness->cell));
    const bool missing = witness->is_missing;
    const bool only_text = survey->fields[witness->field].freedom == LM_INFERRED &&
                           is_meant_as_text(survey, &witness->cell, text, missing);
    if (witness->is_word) {
        lm_inference_take(&found->words, text);
        if (only_text) found->words.type = (lamina_type){.kind = LAMINA_STRING};
    } else if (only_text) {
        make_values_text(found);
    } else if (!missing) {
        take_value(survey, evidence, text);
    }
    if (findings_equal(found, &before)) return true;
    review(evidence);
    return keep_witness(survey, *witness, status);
}

/* True if the word is new. */
static bool note_word(census *counted, uint64_t hash) {
    for (size_t i = 0; i < counted->different_words && i < FEW_WORDS; i++) {
        if (counted->word_hashes[i] == hash) return false;
    }
    if (counted->different_words < FEW_WORDS) counted->word_hashes[counted->different_words] = hash;
    counted->different_words++;
    return true;
}

static bool is_sentence(lm_bytes text) {
    size_t spaces = 0;
    for (size_t i = 0; i < text.size; i++) spaces += text.data[i] == ' ';
    return spaces > MOST_SPACES_IN_PLACEHOLDER || memchr(text.data, '\n', text.size) != NULL;
}

/* True if the options keep the current row, though it is one of units or totals. */
static bool keeps_odd_row(const lm_survey *survey, lm_bytes word) {
    const lm_sheet *sheet = survey->sheet;
    bool is_first = survey->rows == 1 && !sheet->scanner.source.input.mid_file;
    return (sheet->options->units == LAMINA_ROW_KEEP && is_first) ||
           (sheet->options->totals == LAMINA_ROW_KEEP && lm_spelling_is_totals_label(word));
}

static bool count_and_take_cell(lm_survey *survey, size_t index, const lm_cell *cell, lamina_status *status) {
    lm_evidence *evidence = &survey->evidence[index];
    const lm_field *field = &survey->fields[index];
    const lm_bytes text = lm_trim(lm_cell_bytes(cell));
    lm_witness witness = {
        .field = index, .cell = *cell, .is_missing = cell->means_null || lm_spelling_is_missing(text)};
    if (witness.is_missing) {
        evidence->counted.blanks++;
        if (!cell->quoted) return true;
    } else if (field->freedom != LM_FIXED && field->type.kind != LAMINA_BOOLEAN &&
               lm_spelling_is_word(text)) {
        witness.is_word = !is_sentence(text) && !keeps_odd_row(survey, text);
    }
    if (witness.is_word) {
        evidence->counted.words++;
        if (note_word(&evidence->counted, lm_hash_bytes(text))) review(evidence);
        if (is_text(&evidence->found.words)) return true;
    }
    return take_cell(survey, &witness, status);
}

/* True if the cell has no room for a currency sign. */
static bool is_bare_number(const lm_cell *cell) {
    return cell->size > 0 && lm_is_digit(cell->data[cell->data[0] == '-']) &&
           lm_is_digit(cell->data[cell->size - 1]);
}

static inline bool can_skip(const lm_evidence *evidence, const lm_cell *cell) {
    int64_t integer;
    if (evidence->skips == SKIPS_SHORT_INTEGERS) {
        return !cell->is_text && lm_spelling_read_short_integer(lm_cell_bytes(cell), &integer) &&
               cell->size - (cell->data[0] == '-') <= evidence->integer_digits;
    }
    return evidence->skips == SKIPS_ALL || (evidence->skips == SKIPS_BARE_NUMBERS && is_bare_number(cell));
}

/* A new column of JSON Lines is json if all its values are arrays and objects. */
static void note_nesting(lm_survey *survey, const lm_cell *cells) {
    for (size_t i = 0; i < survey->sheet->width; i++) {
        const lm_cell *cell = &cells[i];
        lm_evidence *evidence = &survey->evidence[i];
        if (evidence->has_flat || survey->fields[i].freedom != LM_INFERRED ||
            (cell->size == 0 && !cell->is_text))
            continue;
        lamina_status ignored;
        bool is_nested = !cell->is_text && (cell->data[0] == '[' || cell->data[0] == '{') &&
                         lm_json_verify(lm_cell_bytes(cell), &ignored);
        evidence->has_nested |= is_nested;
        evidence->has_flat = !is_nested;
    }
}

bool lm_survey_row(lm_survey *survey, const lm_cell *cells, lamina_status *status) {
    if (survey->sheet->options->format == LAMINA_JSONL) note_nesting(survey, cells);
    const size_t width = survey->sheet->width;
    survey->rows++;
    for (size_t i = 0; i < width; i++) {
        if (!can_skip(&survey->evidence[i], &cells[i]) && !count_and_take_cell(survey, i, &cells[i], status))
            return false;
    }
    return true;
}

static void add_census(census *counted, const census *later) {
    counted->blanks += later->blanks;
    counted->words += later->words;
    for (size_t i = 0; i < later->different_words && i < FEW_WORDS; i++)
        note_word(counted, later->word_hashes[i]);
    if (later->different_words > FEW_WORDS) counted->different_words = later->different_words;
}

bool lm_survey_absorb(lm_survey *survey, const lm_survey *later, lamina_status *status) {
    for (size_t i = 0; i < later->witnesses.count; i++) {
        const lm_witness *witness = &later->witnesses.items[i];
        if (survey->evidence[witness->field].skips != SKIPS_ALL && !take_cell(survey, witness, status))
            return false;
    }
    survey->rows += later->rows;
    for (size_t i = 0; i < survey->sheet->width; i++) {
        add_census(&survey->evidence[i].counted, &later->evidence[i].counted);
        survey->evidence[i].has_nested |= later->evidence[i].has_nested;
        survey->evidence[i].has_flat |= later->evidence[i].has_flat;
    }
    return true;
}

/* Lets the words have their say in the type, unless they are placeholders. */
static void weigh_words(lm_evidence *evidence, uint64_t rows) {
    const census *counted = &evidence->counted;
    findings *found = &evidence->found;
    const uint64_t values = rows - counted->blanks - counted->words;
    if (counted->words == 0 || (counted->words < values && counted->different_words <= FEW_WORDS)) return;
    if (found->values[USUAL].type.kind == LAMINA_NULL) {
        found->values[USUAL] = found->words;
    } else {
        make_values_text(found);
    }
}

/* The notations that the file's fields have shown, leaving out those that turned out to be text. */
typedef struct {
    bool shown[TOPICS][NOTATIONS];
} habits;

static habits habits_of_file(const lm_survey *survey) {
    habits file = {0};
    for (size_t i = 0; i < survey->sheet->width; i++) {
        const lm_evidence *evidence = &survey->evidence[i];
        for (int sort = 0; sort < TOPICS && !is_text(&evidence->found.values[USUAL]); sort++) {
            file.shown[sort][USUAL] |= evidence->shown[sort][USUAL];
            file.shown[sort][OTHER] |= evidence->shown[sort][OTHER];
        }
    }
    return file;
}

static bool fail_in_doubt(const lm_survey *survey, const lm_evidence *evidence, lamina_status *status) {
    char name[LM_DESCRIPTION_SIZE];
    return lm_fail(status, LAMINA_INVALID, "%s, line %" PRIu64 ", column %s: %s is ambiguous: %s",
                   survey->sheet->scanner.source.input.name, evidence->found.doubt_line,
                   lm_text_describe(lm_bytes_of(evidence->found.words.field->name), name), evidence->doubt,
                   evidence->doubt_topic == DATES
                       ? "the day or the month may come first; set the option date_order to 'dmy' or 'mdy'"
                   : is_text(&evidence->found.values[USUAL])
                       ? "if it has a decimal comma, set the option decimal to ','; if it is text, say so in "
                         "the option types"
                       : "its mark may separate decimals or thousands; set the option decimal to '.' or ','");
}

/* NULL if the file leaves it open. */
static const lm_inference *choose_notation(const lm_survey *survey, const lm_evidence *evidence,
                                           const habits *file) {
    const findings *found = &evidence->found;
    const lm_inference *usual = &found->values[USUAL];
    const lm_inference *other = &found->values[OTHER];
    if (found->settled || found->doubt_line == 0 || has_text_values(found)) return usual;
    const bool *shown = file->shown[evidence->doubt_topic];
    if (shown[USUAL] != shown[OTHER]) return shown[USUAL] ? usual : other;
    bool has_comma = evidence->doubt_topic == NUMBERS && strchr(evidence->doubt, ',') != NULL;
    return has_comma && expects_decimal_commas(survey) ? other : NULL;
}

static void conclude_field(lm_field *field, const lm_inference *inference,
                           const lamina_load_options *options) {
    field->type = lm_inference_result(inference);
    field->notation = inference->notation;
    field->notation.accounting = options->accounting;
    field->notation.first_year = options->first_year;
    field->currency = inference->currency;
    field->counts_seconds =
        field->rounds || (field->is_declared && (inference->clues & LM_UNIX_SECONDS) != 0);
}

bool lm_survey_conclude(lm_survey *survey, lamina_status *status) {
    const size_t width = survey->sheet->width;
    for (size_t i = 0; i < width; i++) weigh_words(&survey->evidence[i], survey->rows);
    const habits file = habits_of_file(survey);
    for (size_t i = 0; i < width; i++) {
        const lm_evidence *evidence = &survey->evidence[i];
        if (choose_notation(survey, evidence, &file) == NULL) return fail_in_doubt(survey, evidence, status);
    }
    for (size_t i = 0; i < width; i++) {
        conclude_field(&survey->fields[i], choose_notation(survey, &survey->evidence[i], &file),
                       survey->sheet->options);
        survey->fields[i].json |= survey->evidence[i].has_nested && !survey->evidence[i].has_flat &&
                                  survey->fields[i].type.kind == LAMINA_STRING;
    }
    return true;
}
