/* Each delimiter is tried on the first records. The best is one under which they all have one width. */
#include "io/dialect.h"

#include "io/spelling.h"

enum { SAMPLE_RECORDS = 32, MOST_TITLE_LINES = 8 };

typedef enum { ONE_COLUMN, UNEVEN, EVEN_BELOW_TITLE, EVEN } fit;

typedef struct {
    lm_dialect dialect;
    fit fit;
    size_t width;
} trial;

/* The first records that are not empty, as far as they can be scanned. */
typedef struct {
    struct {
        uint64_t line;
        size_t width;
        size_t filled_width;
        bool has_value; /* A number, a date or a boolean, which names and titles are not. */
        bool set_apart; /* It starts with '#', or an empty row follows. */
    } records[SAMPLE_RECORDS];
    size_t count;
    bool broken;
} sample;

size_t lm_filled_width(const lm_scanner *scanner) {
    size_t width = scanner->count;
    for (; width > 0; width--) {
        const lm_cell *cell = &scanner->cells[width - 1];
        if (cell->quoted || lm_trim(lm_cell_bytes(cell)).size > 0) break;
    }
    return width;
}

static bool is_value(lm_bytes text) {
    static const lamina_kind kinds[] = {LAMINA_DOUBLE, LAMINA_TIMESTAMP, LAMINA_BOOLEAN};
    static const lm_notation notations[] = {{'.', true}, {',', false}};
    for (size_t i = 0; i < LM_LENGTH(kinds); i++) {
        for (size_t j = 0; j < LM_LENGTH(notations); j++) {
            lamina_value value;
            lm_remarks remarks = {0};
            bool read =
                lm_spelling_read(text, (lamina_type){.kind = kinds[i]}, notations[j], &value, &remarks);
            if (read && !remarks.loose && !remarks.weak) return true;
        }
    }
    return false;
}

static bool has_value(const lm_scanner *scanner) {
    for (size_t i = 0; i < scanner->count; i++) {
        if (is_value(lm_trim(lm_cell_bytes(&scanner->cells[i])))) return true;
    }
    return false;
}

/* A fault in the text may only mean that the delimiter is the wrong one. If not, the load meets it again. */
static bool take_sample(lm_scanner *scanner, lm_dialect dialect, sample *taken, lamina_status *status) {
    if (!lm_scanner_start(scanner, dialect.delimiter, dialect.skipped_lines, status)) return false;
    while (taken->count < SAMPLE_RECORDS) {
        taken->broken = !lm_scanner_next(scanner, status);
        if (taken->broken) return status->code != LAMINA_IO;
        if (scanner->count == 0) break;
        size_t filled_width = lm_filled_width(scanner);
        if (filled_width == 0) {
            if (taken->count > 0) taken->records[taken->count - 1].set_apart = true;
            continue;
        }
        size_t index = taken->count++;
        taken->records[index].line = scanner->line;
        taken->records[index].width = scanner->count;
        taken->records[index].filled_width = filled_width;
        taken->records[index].has_value = has_value(scanner);
        taken->records[index].set_apart = scanner->cells[0].data[0] == '#';
    }
    return true;
}

static bool is_even(const sample *taken, size_t first) {
    for (size_t i = first; i < taken->count; i++) {
        if (taken->records[i].width != taken->records[first].width) return false;
    }
    return !taken->broken;
}

/* Counts the records above the header. Lines of one cell could also be the start of a ragged table, so
 * they are a title only if they are set apart, or if a row of names and then rows of values follow. */
static size_t count_titles(const sample *taken) {
    size_t titles = 0;
    bool convincing = false;
    for (; titles < taken->count && taken->records[titles].filled_width == 1; titles++) {
        if (titles == MOST_TITLE_LINES || (taken->records[titles].has_value && !convincing)) return 0;
        convincing |= taken->records[titles].set_apart;
    }
    if (titles == taken->count || taken->records[titles].has_value || !is_even(taken, titles)) return 0;
    for (size_t i = titles; i < taken->count; i++) convincing |= taken->records[i].has_value;
    return convincing ? titles : 0;
}

static bool try_dialect(lm_scanner *scanner, bool may_have_title, trial *tried, lamina_status *status) {
    sample taken = {0};
    if (!take_sample(scanner, tried->dialect, &taken, status)) return false;
    size_t titles = may_have_title ? count_titles(&taken) : 0;
    tried->width = taken.records[titles].width;
    if (titles > 0) {
        tried->dialect.skipped_lines = taken.records[titles].line - 1;
        tried->fit = EVEN_BELOW_TITLE;
    } else if (tried->width > 1) {
        tried->fit = is_even(&taken, 0) ? EVEN : UNEVEN;
    }
    return true;
}

/* Where two delimiters do equally well the wider table wins, unless bars make it: they often join lists. */
static bool is_better(const trial *tried, const trial *best) {
    if (tried->fit != best->fit) return tried->fit > best->fit;
    return tried->fit != ONE_COLUMN && tried->width > best->width && tried->dialect.delimiter != '|';
}

/* Excel's way to name the delimiter: a first line like "sep=;". */
static char announced_delimiter(const lm_scanner *scanner) {
    lm_bytes rest = {scanner->buffer.data + scanner->at, scanner->buffer.size - scanner->at};
    if (rest.size < strlen("sep=;\n") || !lm_is_word(lm_accept_bytes(&rest, strlen("sep=")), "sep="))
        return 0;
    bool alone = rest.data[1] == '\n' || rest.data[1] == '\r';
    return (char)(alone && strchr(LM_USUAL_DELIMITERS, rest.data[0]) != NULL ? rest.data[0] : 0);
}

bool lm_dialect_find(lm_scanner *scanner, const lamina_load_options *options, lm_dialect *dialect,
                     lamina_status *status) {
    if (!lm_scanner_start(scanner, ',', options->skip_lines, status)) return false;
    char announced = announced_delimiter(scanner);
    char stated[] = {options->delimiter, '\0'};
    if (stated[0] == 0) stated[0] = announced;
    if (stated[0] == 0 && options->format == LAMINA_TSV) stated[0] = '\t';
    const char *delimiters = stated[0] != 0 ? stated : LM_USUAL_DELIMITERS;
    bool may_have_title = options->skip_lines == 0 && !options->no_header;
    trial best = {0};
    for (size_t i = 0; delimiters[i] != '\0'; i++) {
        trial tried = {.dialect = {delimiters[i], options->skip_lines + (announced != 0)}};
        if (!try_dialect(scanner, may_have_title, &tried, status)) return false;
        if (i == 0 || is_better(&tried, &best)) best = tried;
    }
    *dialect = best.dialect;
    return true;
}
