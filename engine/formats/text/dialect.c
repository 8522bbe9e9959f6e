/* Each delimiter is tried on the first records. The best is one under which a record names the table's
 * columns, or else one under which they all have one width. */
#include "formats/text/dialect.h"

#include "base/ascii.h"
#include "base/value.h"
#include "formats/text/options.h"

#include <inttypes.h>

typedef enum { ONE_COLUMN, TOO_WIDE, UNEVEN, EVEN_BELOW_TITLE, EVEN, NAMES_COLUMNS } fit;

typedef struct {
    lm_dialect dialect;
    fit fit;
    size_t width;
    bool explains_commas;
    bool explains_commas_in_rows;
    bool has_names_above_values;
    bool may_be_lists;      /* One column with an empty row, which only seems to be a table below a title. */
    uint64_t doubtful_line; /* Where the header seems to be, if that could as well be a title. */
} trial;

static bool may_have_title(const lamina_load_options *options) {
    return options->skip_lines == 0 && !options->no_header;
}

static fit judge(const lm_sample *sample, const lamina_load_options *options, size_t *header) {
    size_t named = 0;
    if (!options->no_header && lm_sample_find_header(sample, &named) &&
        (may_have_title(options) || named == 0)) {
        *header = named;
        return NAMES_COLUMNS;
    }
    *header = may_have_title(options) ? lm_sample_count_titles(sample) : 0;
    if (*header > 0) return EVEN_BELOW_TITLE;
    if (sample->records[0].width <= 1) return ONE_COLUMN;
    return lm_sample_is_even(sample, 0) ? EVEN : UNEVEN;
}

static bool may_be_lists(const lm_sample *sample, size_t header) {
    const lm_sampled_record *first = &sample->records[0];
    return first->width == 1 && !first->is_comment && sample->records[header - 1].is_set_apart &&
           !lm_sample_has_value(sample, header);
}

static bool try_dialect(lm_scanner *scanner, const lamina_load_options *options, const lm_set *names,
                        trial *tried, lamina_status *status) {
    lm_sample sample = {0};
    size_t header = 0;
    if (!lm_scanner_start(scanner, tried->dialect.delimiter, tried->dialect.skipped_lines, status) ||
        !lm_sample_take(scanner, names, &sample, status)) {
        return false;
    }
    bool starts_past_limit = sample.broken && sample.count == 0 && status->code == LAMINA_LIMIT;
    tried->fit = starts_past_limit ? TOO_WIDE : judge(&sample, options, &header);
    tried->width = sample.records[header].width;
    tried->explains_commas = lm_sample_explains_commas(&sample, header);
    tried->has_names_above_values = !options->no_header && header + 1 < sample.count &&
                                    !sample.records[header].has_value && sample.records[header + 1].has_value;
    tried->explains_commas_in_rows = lm_sample_explains_commas(&sample, header + 1);
    if (options->column_count == 0 && may_have_title(options)) {
        tried->may_be_lists = tried->dialect.delimiter == '|' && tried->fit == EVEN_BELOW_TITLE &&
                              may_be_lists(&sample, header);
        if (tried->fit == EVEN && lm_sample_may_start_with_title(&sample))
            tried->doubtful_line = sample.records[0].line;
    }
    if (header > 0) tried->dialect.skipped_lines = sample.records[header].line - 1;
    return true;
}

static bool is_even(const trial *tried) {
    return tried->fit == EVEN || tried->fit == EVEN_BELOW_TITLE;
}

/* Decimal commas, or names like "Doe, Jane", split every line evenly too. */
static bool rivals_comma(const trial *tried, const trial *best) {
    return best->dialect.delimiter == ',' && is_even(best) && is_even(tried);
}

static bool beats_comma(const trial *tried, const trial *best) {
    return rivals_comma(tried, best) && tried->explains_commas &&
           tried->dialect.skipped_lines == best->dialect.skipped_lines;
}

/* Where two delimiters do equally well the wider table wins, unless bars make it: they often join lists. */
static bool is_better(const trial *tried, const trial *best) {
    if (beats_comma(tried, best)) return true;
    if (tried->fit != best->fit) return tried->fit > best->fit;
    /* Under a wrong delimiter the header looks like one more line of the title. */
    if (tried->fit == EVEN_BELOW_TITLE && tried->dialect.skipped_lines != best->dialect.skipped_lines)
        return tried->dialect.skipped_lines < best->dialect.skipped_lines;
    bool joins_lists = tried->dialect.delimiter == '|' && tried->fit != NAMES_COLUMNS;
    return tried->fit != ONE_COLUMN && tried->width > best->width && !joins_lists;
}

static bool ties_with_comma(const trial *tried, const trial *best) {
    return rivals_comma(tried, best) && tried->explains_commas_in_rows && tried->has_names_above_values &&
           !is_better(tried, best);
}

static bool fail_in_doubt(const lm_scanner *scanner, const trial *tried, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail_on(scanner, tried->dialect.skipped_lines + 1, status, LAMINA_INVALID,
                      "the delimiter is ambiguous: ',' and %s both fit the lines; set the option delimiter",
                      lm_text_describe((lm_bytes){&tried->dialect.delimiter, 1}, shown));
}

static bool fail_on_lists(const lm_scanner *scanner, const trial *tried, lamina_status *status) {
    return lm_fail_on(
        scanner, tried->dialect.skipped_lines + 1, status, LAMINA_INVALID,
        "this is ambiguous: if it is the header, below a title, set the option delimiter to '|'; "
        "if the file is one column, set it to ','");
}

static bool fail_on_title(const lm_scanner *scanner, const trial *best, lamina_status *status) {
    return lm_fail_on(scanner, best->doubtful_line, status, LAMINA_INVALID,
                      "this is ambiguous: if it is a title, set the option skip to %" PRIu64
                      "; if it is the header, give its names in the option columns",
                      best->doubtful_line);
}

static lm_bytes unread_text(const lm_scanner *scanner) {
    return (lm_bytes){scanner->buffer.data + scanner->at, scanner->buffer.size - scanner->at};
}

/* Excel's way to name the delimiter: a first line like "sep=;". */
static char announced_delimiter(const lm_scanner *scanner) {
    lm_bytes rest = unread_text(scanner);
    if (rest.size < strlen("sep=;\n") || !lm_is_word(lm_accept_bytes(&rest, strlen("sep=")), "sep="))
        return 0;
    bool alone = rest.data[1] == '\n' || rest.data[1] == '\r';
    return (char)(alone && strchr(LM_USUAL_DELIMITERS, rest.data[0]) != NULL ? rest.data[0] : 0);
}

bool lm_dialect_find(lm_scanner *scanner, const lamina_load_options *options, const lm_set *names,
                     lm_dialect *dialect, lamina_status *status) {
    if (!lm_scanner_start(scanner, ',', options->skip_lines, status)) return false;
    char announced = announced_delimiter(scanner);
    char stated[] = {options->delimiter, '\0'};
    if (stated[0] == 0) stated[0] = announced;
    if (stated[0] == 0 && options->format == LAMINA_TSV) stated[0] = '\t';
    const char *delimiters = stated[0] != 0 ? stated : LM_USUAL_DELIMITERS;
    trial best = {0};
    for (size_t i = 0; delimiters[i] != '\0'; i++) {
        trial tried = {.dialect = {delimiters[i], options->skip_lines + (announced != 0)}};
        if (!try_dialect(scanner, options, names, &tried, status)) return false;
        if (i > 0 && best.fit == ONE_COLUMN && tried.may_be_lists)
            return fail_on_lists(scanner, &tried, status);
        if (ties_with_comma(&tried, &best)) return fail_in_doubt(scanner, &tried, status);
        if (i == 0 || is_better(&tried, &best)) best = tried;
    }
    *dialect = best.dialect;
    return best.doubtful_line == 0 || fail_on_title(scanner, &best, status);
}

static bool is_json_space(char character) {
    return lm_is_blank(character) || character == '\n' || character == '\r';
}

static bool accept_token(lm_bytes *text, char token) {
    lm_accept_all(text, is_json_space);
    return lm_accept(text, token);
}

bool lm_dialect_detect_json(lm_scanner *scanner, lamina_load_options *options, lamina_status *status) {
    if (options->format != LAMINA_CSV || lm_load_options_need_cells(options)) return true;
    if (!lm_scanner_start(scanner, ',', options->skip_lines, status)) return false;
    lm_bytes text = unread_text(scanner);
    accept_token(&text, '['); /* An array is refused, and for the right reason. */
    bool opens_object = accept_token(&text, '{');
    while (opens_object && accept_token(&text, '}')) opens_object = accept_token(&text, '{');
    if (opens_object && accept_token(&text, '"')) options->format = LAMINA_JSONL;
    return lm_load_options_check(options, status);
}
