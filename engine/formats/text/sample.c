#include "formats/text/sample.h"

#include "formats/text/spelling.h"

static lm_bytes fold_name(lm_bytes name, char folded[LAMINA_MAX_NAME_BYTES]) {
    name = lm_trim(name);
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

size_t lm_filled_width(const lm_scanner *scanner) {
    size_t width = scanner->count;
    for (; width > 0; width--) {
        const lm_cell *cell = &scanner->cells[width - 1];
        if (cell->quoted || lm_trim(lm_cell_bytes(cell)).size > 0) break;
    }
    return width;
}

static bool is_value(lm_bytes text) {
    static const lamina_kind kinds[] = {LAMINA_DOUBLE, LAMINA_BIGINT, LAMINA_TIMESTAMP, LAMINA_BOOLEAN};
    for (size_t i = 0; i < LM_LENGTH(kinds); i++) {
        lm_remarks remarks;
        if (lm_spelling_may_be(text, kinds[i], (lm_notation){0}, &remarks) && !remarks.loose && !remarks.weak)
            return true;
    }
    return false;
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

static bool is_label(const lm_cell *cells, size_t filled_width) {
    return ends_in_colon(&cells[0]) &&
           (filled_width == 1 || (filled_width == LM_LABEL_AND_VALUE && !ends_in_colon(&cells[1])));
}

static lm_sampled_record describe_record(const lm_scanner *scanner, const lm_set *names) {
    lm_bytes first = lm_trim(lm_cell_bytes(&scanner->cells[0]));
    lm_sampled_record record = {.line = scanner->line,
                                .width = scanner->count,
                                .filled_width = lm_filled_width(scanner),
                                .is_comment = first.size > 0 && first.data[0] == '#'};
    record.is_label = is_label(scanner->cells, record.filled_width);
    for (size_t i = 0; i < record.filled_width; i++) {
        lm_bytes text = lm_cell_bytes(&scanner->cells[i]);
        lm_bytes words = lm_trim(text);
        record.filled_cells += words.size > 0;
        if (i < LM_LABEL_AND_VALUE) {
            record.is_value[i] = is_value(words);
            record.has_value |= record.is_value[i];
        } else if (!record.has_value) {
            record.has_value = is_value(words);
        }
        record.has_null_word |= words.size > 0 && lm_spelling_is_missing(words);
        record.is_phrase |= memchr(words.data, ' ', words.size) != NULL;
        record.is_prose |= i > 0 && text.size > 0 && text.data[0] == ' ';
        record.has_bare_comma |= has_bare_comma(words, scanner->delimiter != '|'); /* 7,1|2 has a list. */
        record.known_names += lm_names_have(names, text);
    }
    return record;
}

bool lm_sample_take(lm_scanner *scanner, const lm_set *names, lm_sample *sample, lamina_status *status) {
    while (sample->count < LM_SAMPLE_RECORDS) {
        sample->broken = !lm_scanner_next(scanner, status);
        if (sample->broken) return status->code != LAMINA_IO;
        if (scanner->count == 0) break;
        if (lm_filled_width(scanner) > 0) {
            sample->records[sample->count++] = describe_record(scanner, names);
        } else if (sample->count > 0) {
            sample->records[sample->count - 1].is_set_apart = true;
        }
    }
    return true;
}

bool lm_sample_is_even(const lm_sample *sample, size_t first) {
    for (size_t i = first; i < sample->count; i++) {
        if (sample->records[i].width != sample->records[first].width) return false;
    }
    return !sample->broken;
}

bool lm_sample_has_value(const lm_sample *sample, size_t first) {
    for (size_t i = first; i < sample->count; i++) {
        if (sample->records[i].has_value) return true;
    }
    return false;
}

bool lm_sample_explains_commas(const lm_sample *sample, size_t first) {
    bool is_prose = true;
    for (size_t i = first; i < sample->count; i++) {
        if (sample->records[i].has_bare_comma) return false;
        is_prose &= sample->records[i].is_prose;
    }
    return !is_prose;
}

static bool names_columns(const lm_sampled_record *record) {
    return 2 * record->known_names > record->filled_width;
}

/* True if every row below the header has a value in this one of its first cells. */
static bool holds_values(const lm_sample *sample, size_t header, size_t cell) {
    for (size_t i = header + 1; i < sample->count; i++) {
        if (!sample->records[i].is_value[cell]) return false;
    }
    return header + 1 < sample->count;
}

static bool has_text_above_values(const lm_sample *sample, const lm_sampled_record *record, size_t header) {
    for (size_t cell = 0; cell < LM_LABEL_AND_VALUE; cell++) {
        if (!record->is_value[cell] && holds_values(sample, header, cell)) return !record->has_null_word;
    }
    return false;
}

/* A file that was sorted with its header has rows above it, and those must not be lost. */
static bool may_be_row(const lm_sample *sample, size_t index, size_t header_index) {
    const lm_sampled_record *record = &sample->records[index];
    const lm_sampled_record *header = &sample->records[header_index];
    bool is_caption = record->filled_cells == 1 || record->is_label || record->is_prose ||
                      names_columns(record) || has_text_above_values(sample, record, header_index);
    bool is_short = is_caption && record->filled_width <= LM_LABEL_AND_VALUE &&
                    record->filled_width < header->filled_width;
    return record->width == header->width && !record->is_comment && (!is_short || record->is_value[0]);
}

/* Joined editions of a file have a fuller header further down, and the rows above that are no title. */
static bool heads_rows(const lm_sampled_record *record) {
    return record->known_names > 1 && names_columns(record) && record[1].width == record->width;
}

bool lm_sample_find_header(const lm_sample *sample, size_t *header) {
    const lm_sampled_record *records = sample->records;
    size_t best = 0;
    for (size_t i = 1; i < sample->count; i++) {
        if (i > best + 1 && heads_rows(&records[best])) break;
        if (records[i].known_names > records[best].known_names) best = i;
    }
    if (!names_columns(&records[best])) return false;
    for (size_t i = 0; i < best; i++) {
        if (may_be_row(sample, i, best) && !records[best - 1].is_set_apart) return false;
    }
    *header = best;
    return true;
}

/* True if an empty row, a line of names and a row with values follow the record. */
static bool stands_above_table(const lm_sample *sample, size_t index) {
    const lm_sampled_record *record = &sample->records[index];
    if (index + 2 >= sample->count || !record->is_set_apart) return false;
    const lm_sampled_record *names = record + 1;
    return !names->has_value && !names->has_null_word && !names->is_prose && record[2].has_value;
}

/* In a double-spaced file, the header is set apart like every other row. */
static bool is_alone_above_table(const lm_sample *sample, size_t index) {
    return stands_above_table(sample, index) && !sample->records[index + 1].is_set_apart;
}

/* Counts the labels from `first` on, if a table follows them. */
static size_t count_labels(const lm_sample *sample, size_t first) {
    for (size_t i = first; i < sample->count && sample->records[i].is_label; i++) {
        if (is_alone_above_table(sample, i)) return i + 1 - first;
    }
    return 0;
}

/* Above a table of two columns, a label and its value may be the header. */
static bool labels_table(const lm_sample *sample, size_t index) {
    const lm_sampled_record *record = &sample->records[index];
    if (!record->is_label) return false;
    size_t labels = count_labels(sample, index);
    bool follows_label = index > 0 && record[-1].is_label;
    if (labels > 1 || (labels == 1 && (record->has_value || follows_label))) return true;
    for (; record < sample->records + sample->count; record++) {
        if (record->filled_width > LM_LABEL_AND_VALUE) return true;
    }
    return false;
}

static bool may_be_title(const lm_sample *sample, size_t index) {
    const lm_sampled_record *record = &sample->records[index];
    const size_t table_width = sample->records[sample->count - 1].width;
    if (record->filled_width == 1 || labels_table(sample, index)) return true;
    /* One cell in the last column may be a header that leaves the other names out. */
    bool is_indented = record->filled_cells == 1 && record->filled_width < table_width;
    if (is_indented && is_alone_above_table(sample, index)) return true;
    bool is_sentence = record->is_comment || (record->is_phrase && record->is_prose);
    return is_sentence &&
           (record->width != table_width || (record->is_prose && stands_above_table(sample, index)));
}

/* Tells a title that nothing sets apart from the name of one column, in whose cells the delimiter is bare. */
static bool heads_a_table(const lm_sample *sample, size_t titles) {
    const lm_sampled_record *title = &sample->records[titles - 1];
    const lm_sampled_record *header = &sample->records[titles];
    if (header->has_value) return false;
    if (lm_sample_has_value(sample, titles + 1)) return true;
    size_t rows = sample->count - titles - 1;
    if (title->width == header->width) return rows > 0; /* A spreadsheet has padded it. */
    return titles == 1 && rows > 1 && !header->is_prose && (title->is_phrase || header->width > 2);
}

size_t lm_sample_count_titles(const lm_sample *sample) {
    size_t titles = 0;
    bool set_apart = false;
    for (; titles < sample->count && may_be_title(sample, titles); titles++) {
        const lm_sampled_record *title = &sample->records[titles];
        set_apart |= title->is_comment || (title->is_label && title->filled_width == LM_LABEL_AND_VALUE);
        if (titles == LM_MOST_TITLE_LINES || (title->has_value && !set_apart && titles > 0)) return 0;
        set_apart |= title->is_set_apart;
    }
    if (titles == 0 || titles == sample->count || !lm_sample_is_even(sample, titles)) return 0;
    if (!set_apart) return !sample->records[0].has_value && heads_a_table(sample, titles) ? titles : 0;
    /* Years may name columns, but it takes an empty row right above to believe it. */
    const lm_sampled_record *header = &sample->records[titles];
    bool has_names = !header->has_value || (sample->records[titles - 1].is_set_apart && !header->is_value[0]);
    return has_names ? titles : 0;
}

bool lm_sample_may_start_with_title(const lm_sample *sample) {
    const lm_sampled_record *first = &sample->records[0];
    return (first->is_label || first->filled_cells == 1) && is_alone_above_table(sample, 0);
}
