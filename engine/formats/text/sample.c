#include "formats/text/sample.h"

#include "formats/text/spelling.h"

static lm_bytes fold_name(lm_bytes name, char folded[LAMINA_MAX_NAME_BYTES]) {
    if (name.size > LAMINA_MAX_NAME_BYTES) return name; /* No column has it, in any case. */
    for (size_t i = 0; i < name.size; i++) folded[i] = lm_lower(name.data[i]);
    return (lm_bytes){folded, name.size};
}

bool lm_names_add(lm_set *names, lm_bytes name, lamina_status *status) {
    char folded[LAMINA_MAX_NAME_BYTES];
    return lm_set_add(names, fold_name(name, folded), status);
}

bool lm_names_have(const lm_set *names, lm_bytes name) {
    char folded[LAMINA_MAX_NAME_BYTES];
    return lm_set_has(names, fold_name(name, folded));
}

static bool has_bare_comma(lm_bytes text, bool may_have_decimal_comma) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != ',') continue;
        if (i == 0 || i + 1 == text.size) return true;
        if (text.data[i + 1] == ' ') continue;
        if (!may_have_decimal_comma || !lm_is_digit(text.data[i - 1]) || !lm_is_digit(text.data[i + 1]))
            return true;
        may_have_decimal_comma = false;
    }
    return false;
}

static bool ends_in_colon(const lm_cell *cell) {
    lm_bytes text = lm_trim(lm_cell_bytes(cell));
    return text.size > 0 && text.data[text.size - 1] == ':';
}

static bool is_note(const lm_cell *cells, size_t filled_width) {
    lm_bytes first = lm_trim(lm_cell_bytes(&cells[0]));
    if (lm_accept(&first, '#')) return true;
    return ends_in_colon(&cells[0]) &&
           (filled_width == 1 || (filled_width == 2 && !ends_in_colon(&cells[1])));
}

/* Of the delimiter between two cells. A quoted or empty cell does not count against spaces. */
static unsigned spacing_between(const lm_cell *left, const lm_cell *right) {
    bool before = left->quoted || left->size == 0 || left->data[left->size - 1] == ' ';
    bool after = right->quoted || right->size == 0 || right->data[0] == ' ';
    return (before ? LM_SPACE_BEFORE : 0) | (after ? LM_SPACE_AFTER : 0);
}

static lm_sampled_record describe_record(const lm_scanner *scanner, size_t filled_width,
                                         const lm_set *names) {
    const lm_cell *cells = scanner->cells;
    lm_sampled_record record = {.line = scanner->line,
                                .width = scanner->count,
                                .filled_width = filled_width,
                                .spacing = LM_SPACE_AFTER | LM_SPACE_BEFORE,
                                .is_note = is_note(cells, filled_width)};
    size_t filled_cells = 0;
    for (size_t i = 0; i < filled_width; i++) {
        const lm_bytes text = lm_trim(lm_cell_bytes(&cells[i]));
        const uint64_t column = UINT64_C(1) << (i < 63 ? i : 63);
        if (lm_spelling_is_value(text)) {
            record.values |= column;
        } else if (!lm_spelling_is_missing(text)) {
            record.texts |= column;
        }
        if (i > 0) record.spacing &= spacing_between(&cells[i - 1], &cells[i]);
        record.has_spaces |= i > 0 && cells[i].data[cells[i].quoted ? -2 : 0] == ' ';
        filled_cells += text.size > 0;
        record.known_names += lm_names_have(names, text);
        record.is_phrase |= memchr(text.data, ' ', text.size) != NULL;
        record.has_bare_comma |= has_bare_comma(text, scanner->delimiter != '|'); /* 7,1|2 has a list. */
    }
    record.is_single = filled_cells <= 1;
    return record;
}

bool lm_sample_take(lm_scanner *scanner, const lm_set *names, lm_sample *sample, lamina_status *status) {
    while (sample->count < LM_SAMPLE_RECORDS) {
        sample->broken = !lm_scanner_next(scanner, status);
        if (sample->broken) return status->code != LAMINA_IO;
        if (scanner->count == 0) break;
        const size_t filled_width = lm_scanner_filled_width(scanner);
        if (filled_width > 0) {
            sample->records[sample->count++] = describe_record(scanner, filled_width, names);
        } else if (sample->count > 0) {
            sample->records[sample->count - 1].is_set_apart = true;
        }
    }
    return true;
}

static bool is_spaced(const lm_sampled_record *record) {
    return record->has_spaces && (record->spacing & LM_SPACE_AFTER) != 0;
}

lm_sample_summary lm_sample_summarise(const lm_sample *sample, size_t first) {
    lm_sample_summary all = {.is_even = !sample->broken};
    if (first >= sample->count) return all;
    all.values = sample->records[first].values;
    all.spacing = sample->records[first].has_spaces ? sample->records[first].spacing : 0;
    for (const lm_sampled_record *record = &sample->records[first]; record < sample->records + sample->count;
         record++) {
        all.is_even &= record->width == sample->records[first].width;
        all.has_value |= record->values != 0;
        all.has_bare_comma |= record->has_bare_comma;
        all.values &= record->values;
        all.spacing &= record->spacing;
    }
    if ((all.spacing & LM_SPACE_AFTER) == 0) all.spacing = 0;
    return all;
}

/* A line that looks like a title: one cell, a note, or a sentence whose commas the rows do not share. */
static bool is_caption(const lm_sample *sample, const lm_sampled_record *record) {
    const lm_sampled_record *row = &sample->records[sample->count - 1];
    bool is_sentence = record->is_phrase && is_spaced(record);
    bool is_like_row = record->width == row->width && is_spaced(row);
    return record->is_single || record->is_note || (is_sentence && !is_like_row);
}

/* ---- The header of a table that exists ---------------------------------------------------------- */

static bool names_columns(const lm_sampled_record *record) {
    return 2 * record->known_names > record->filled_width;
}

/* A file that was sorted with its header has rows above it, and those must not be lost. */
static bool may_be_row(const lm_sample *sample, const lm_sampled_record *record, size_t header) {
    const lm_sampled_record *names = &sample->records[header];
    if (record->width != names->width) return false;
    if ((record->values & 1) != 0) return true;
    if (record->filled_width >= names->filled_width) return !record->is_note;
    bool has_text_above_values = (record->texts & lm_sample_summarise(sample, header + 1).values) != 0;
    return !is_caption(sample, record) && !names_columns(record) && !has_text_above_values;
}

bool lm_sample_find_names(const lm_sample *sample, size_t *header) {
    const lm_sampled_record *records = sample->records;
    size_t best = 0;
    for (size_t i = 1; i < sample->count; i++) {
        /* Joined editions of a file have a fuller header further down, and the rows above that are no title.
         */
        bool heads_rows =
            i > best + 1 && records[best].known_names > 1 && records[best + 1].width == records[best].width;
        if (heads_rows && names_columns(&records[best])) break;
        if (records[i].known_names > records[best].known_names) best = i;
    }
    for (size_t i = 0; i < best && !records[best - 1].is_set_apart; i++) {
        if (may_be_row(sample, &records[i], best)) return false;
    }
    *header = best;
    return names_columns(&records[best]);
}

/* ---- The header of a new table ------------------------------------------------------------------ */

/* Counts the captions at the top. One that is as wide as the table may be its header instead, and is taken
 * for a title only if it also looks unlike names, and an empty row and a line of names follow. */
static size_t count_captions(const lm_sample *sample, lm_title_doubt *doubt) {
    const lm_sampled_record *records = sample->records;
    size_t count = 0;
    while (count < sample->count && is_caption(sample, &records[count])) count++;
    const lm_sampled_record *below = &records[count < sample->count ? count : count - 1];
    size_t first_wide = count;
    bool is_unlike_names = false;
    for (size_t i = count; i-- > 0;) {
        if (records[i].width != below->width || records[i].filled_width < below->filled_width) continue;
        is_unlike_names |= first_wide < count || records[i].values != 0;
        first_wide = i;
    }
    bool has_names_below =
        count < sample->count && (size_t)__builtin_popcountll(below->texts) == below->filled_width;
    if (first_wide == count || !has_names_below) return first_wide;
    /* In a double-spaced file every row is set apart. */
    bool is_set_apart = below[-1].is_set_apart && !below->is_set_apart;
    if (!is_set_apart && !is_unlike_names) return first_wide;
    bool is_sentence = !records[first_wide].is_note && !records[first_wide].is_single;
    if (!is_set_apart || !(is_unlike_names || is_sentence)) *doubt = LM_MAY_BE_HEADER;
    return count;
}

/* Text below a line without the delimiter may also be one column, of lists or of names like "Doe, Jane". */
static bool may_be_one_column(const lm_sample *sample, size_t titles, char delimiter) {
    const lm_sampled_record *first = &sample->records[0];
    const lm_sample_summary table = lm_sample_summarise(sample, titles);
    if (first->width > 1 || first->is_note || first->values != 0 || table.has_value) return false;
    if (table.spacing != 0) return true;
    const lm_sampled_record *last = &sample->records[titles - 1];
    bool is_set_apart = last->is_note || (last->is_set_apart && delimiter != '|');
    return !is_set_apart && !(titles == 1 && first->is_phrase);
}

size_t lm_sample_count_titles(const lm_sample *sample, char delimiter, lm_title_doubt *doubt) {
    lm_title_doubt found = LM_SURELY_TITLES;
    const size_t titles = sample->count == 0 ? 0 : count_captions(sample, &found);
    if (titles == 0 || titles > LM_MOST_TITLE_LINES || titles == sample->count) return 0;
    const lm_sampled_record *header = &sample->records[titles];
    const bool is_set_apart = header[-1].is_set_apart || header[-1].is_note;
    const bool has_rows = titles + 1 < sample->count;
    /* With values under the names, an uneven row further down is a fault or a footnote, and is refused. */
    const bool has_values = has_rows && header[1].values != 0 && header[1].width == header->width;
    const bool is_table =
        has_values || ((has_rows || is_set_apart) && lm_sample_summarise(sample, titles).is_even);
    if (header->width == 1 || (header->values & 1) != 0 || !is_table) return 0;
    /* Years may name columns, but it takes a clear title to believe it. */
    bool is_unclear = (header->values != 0 && !is_set_apart) || may_be_one_column(sample, titles, delimiter);
    *doubt = is_unclear ? LM_MAY_BE_ONE_COLUMN : found;
    return titles;
}
