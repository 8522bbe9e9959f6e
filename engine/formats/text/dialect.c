/* Each delimiter is tried on the first records. The best is one under which a record names the table's
 * columns, or else one under which they all have one width. */
#include "formats/text/dialect.h"

#include "base/ascii.h"
#include "base/value.h"
#include "formats/text/options.h"

#include <inttypes.h>

typedef enum { ONE_COLUMN, TOO_WIDE, UNEVEN, EVEN, NAMES_COLUMNS } fit;

typedef struct {
    lm_dialect dialect;
    fit fit;
    size_t width;
    lm_title_doubt doubt;
    uint64_t last_title_line;
    bool explains_commas_in_rows; /* They read as part of their cells, and the delimiter does not. */
    bool has_bare_comma_in_header;
    bool has_names_above_values;
} trial;

static fit judge(const lm_sample *sample, const lamina_load_options *options, trial *tried, size_t *header) {
    const bool may_have_title = options->skip_lines == 0 && !options->no_header;
    if (!options->no_header && lm_sample_find_names(sample, header) && (may_have_title || *header == 0))
        return NAMES_COLUMNS;
    *header = may_have_title ? lm_sample_count_titles(sample, tried->dialect.delimiter, &tried->doubt) : 0;
    /* The option columns is how a user says that such a line is the header. */
    if (tried->doubt != LM_SURELY_TITLES && options->columns != NULL) {
        if (tried->doubt == LM_MAY_BE_HEADER || options->column_count == 1) *header = 0;
        tried->doubt = LM_SURELY_TITLES;
    }
    if (sample->records[*header].width <= 1) return ONE_COLUMN;
    return lm_sample_summarise(sample, *header).is_even ? EVEN : UNEVEN;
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
    tried->fit = starts_past_limit ? TOO_WIDE : judge(&sample, options, tried, &header);
    const lm_sampled_record *first = &sample.records[header];
    const bool has_rows = header + 1 < sample.count;
    const lm_sample_summary table = lm_sample_summarise(&sample, header);
    const lm_sample_summary rows = has_rows ? lm_sample_summarise(&sample, header + 1) : table;
    tried->width = first->width;
    tried->explains_commas_in_rows = !rows.has_bare_comma && table.spacing == 0;
    tried->has_bare_comma_in_header = first->has_bare_comma;
    tried->has_names_above_values = !options->no_header && first->values == 0 && rows.has_value;
    if (has_rows) tried->dialect.spacing = table.spacing;
    if (header > 0) {
        tried->last_title_line = first[-1].line;
        tried->dialect.skipped_lines = first->line - 1;
    }
    return true;
}

typedef enum { WORSE, BETTER, AMBIGUOUS } verdict;

static verdict compare(const trial *tried, const trial *best) {
    if (tried->fit != best->fit) return tried->fit > best->fit ? BETTER : WORSE;
    const uint64_t titles = tried->dialect.skipped_lines;
    /* Under a wrong delimiter the header looks like one more line of the title. */
    if (tried->fit == EVEN && titles < best->dialect.skipped_lines) return BETTER;
    /* Bars often join lists, and so make a table only seem wider. */
    bool joins_lists = tried->dialect.delimiter == '|' && tried->fit != NAMES_COLUMNS;
    bool starts_later = tried->fit == EVEN && titles > best->dialect.skipped_lines;
    if (tried->fit != ONE_COLUMN && tried->width > best->width && !joins_lists && !starts_later)
        return BETTER;
    /* Decimal commas, or names like "Doe, Jane", split every line evenly too. */
    if (tried->fit != EVEN || best->dialect.delimiter != ',' || !tried->explains_commas_in_rows) return WORSE;
    if (!tried->has_bare_comma_in_header && !starts_later) return BETTER;
    return tried->has_names_above_values ? AMBIGUOUS : WORSE;
}

static bool fail_on_delimiter(const lm_scanner *scanner, const trial *tried, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE];
    return lm_fail_on(scanner, tried->dialect.skipped_lines + 1, status, LAMINA_INVALID,
                      "the delimiter is ambiguous: ',' and %s both fit the lines; set the option delimiter",
                      lm_text_describe((lm_bytes){&tried->dialect.delimiter, 1}, shown));
}

static bool fail_on_title(const lm_scanner *scanner, const trial *best, lamina_status *status) {
    if (best->doubt == LM_MAY_BE_HEADER) {
        return lm_fail_on(scanner, best->last_title_line, status, LAMINA_INVALID,
                          "this is ambiguous: if it is a title, set the option skip to %" PRIu64
                          "; if it is the header, give its names in the option columns",
                          best->last_title_line);
    }
    return lm_fail_on(scanner, best->dialect.skipped_lines + 1, status, LAMINA_INVALID,
                      "this is ambiguous: if it is the header, below a title, set the option skip to %" PRIu64
                      "; if the file is one column, set the option delimiter to a character that it lacks",
                      best->dialect.skipped_lines);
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
        trial tried = {
            .dialect = {.delimiter = delimiters[i], .skipped_lines = options->skip_lines + (announced != 0)}};
        if (!try_dialect(scanner, options, names, &tried, status)) return false;
        const verdict outcome = i == 0 ? BETTER : compare(&tried, &best);
        if (outcome == AMBIGUOUS) return fail_on_delimiter(scanner, &tried, status);
        if (outcome == BETTER) best = tried;
    }
    *dialect = best.dialect;
    return best.doubt == LM_SURELY_TITLES || fail_on_title(scanner, &best, status);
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
