/* What a file's first records look like under one delimiter, and which of them is the header. */
#ifndef LM_FORMATS_TEXT_SAMPLE_H
#define LM_FORMATS_TEXT_SAMPLE_H

#include "base/set.h"
#include "formats/text/scanner.h"

enum { LM_SAMPLE_RECORDS = 32, LM_MOST_TITLE_LINES = 8, LM_LABEL_AND_VALUE = 2 };

/* A value here is a number, a date or a boolean, which names and titles seldom are. */
typedef struct {
    uint64_t line;
    size_t width;
    size_t filled_width;
    size_t filled_cells;
    size_t known_names; /* Cells that name a column of the table. */
    bool has_value;
    bool is_value[LM_LABEL_AND_VALUE]; /* Of its first cells. */
    bool has_null_word;
    bool is_comment;     /* It starts with '#'. */
    bool is_label;       /* Its first cell ends in a colon, and at most one follows, which does not. */
    bool is_phrase;      /* Some cell has several words. */
    bool is_prose;       /* A space follows a delimiter. */
    bool is_set_apart;   /* An empty row follows. */
    bool has_bare_comma; /* One that is neither punctuation nor a decimal mark. */
} lm_sampled_record;

/* The first records that are not empty, as far as they can be scanned. Starts zeroed. */
typedef struct {
    lm_sampled_record records[LM_SAMPLE_RECORDS];
    size_t count;
    bool broken;
} lm_sample;

/* Reads on from where the scanner is. `names` are the table's, added by lm_names_add(). A fault in the text
 * may only mean that the delimiter is the wrong one, and is left for the load to meet again. */
bool lm_sample_take(lm_scanner *scanner, const lm_set *names, lm_sample *sample, lamina_status *status);

/* True if the records from `first` on have one width. */
bool lm_sample_is_even(const lm_sample *sample, size_t first);

/* True if some record from `first` on has a value. */
bool lm_sample_has_value(const lm_sample *sample, size_t first);

/* True if the commas from record `first` on read as part of their cells, and the delimiter does not. */
bool lm_sample_explains_commas(const lm_sample *sample, size_t first);

/* Finds the record that names the table's columns, if at most titles are above it. */
bool lm_sample_find_header(const lm_sample *sample, size_t *header);

/* Counts the records above the header from their looks alone. */
size_t lm_sample_count_titles(const lm_sample *sample);

/* Where that count is 0: true if the first record could as well be a title as the header. */
bool lm_sample_may_start_with_title(const lm_sample *sample);

/* How many cells the current record has, without the blank ones at its end. An empty row has none. */
size_t lm_filled_width(const lm_scanner *scanner);

/* A set of column names, which ignores their case and the spaces around them. */
bool lm_names_add(lm_set *names, lm_bytes name, lamina_status *status);
bool lm_names_have(const lm_set *names, lm_bytes name);

#endif
