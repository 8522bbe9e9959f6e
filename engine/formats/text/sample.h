/* What a file's first records look like under one delimiter, and which of them is the header. */
#ifndef LM_FORMATS_TEXT_SAMPLE_H
#define LM_FORMATS_TEXT_SAMPLE_H

#include "base/set.h"
#include "formats/text/scanner.h"

enum { LM_SAMPLE_RECORDS = 32, LM_MOST_TITLE_LINES = 8 };

/* The sides of a delimiter on which there are spaces. */
enum { LM_SPACE_AFTER = 1, LM_SPACE_BEFORE = 2 };

typedef struct {
    uint64_t line;
    size_t width;
    size_t filled_width; /* Without the blank cells at its end. */
    size_t known_names;  /* Cells that name a column of the table. */
    uint64_t values;     /* A bit for each column with a number, date or boolean; the last is for the rest. */
    uint64_t texts;      /* The same for all else that is not missing. */
    unsigned spacing;    /* What all its delimiters have, but beside quotes or empty cells. */
    bool has_spaces;     /* One follows some delimiter. */
    bool is_single;      /* Only one cell is filled. */
    bool is_note;        /* A # comment, or a label with a colon and at most its value. */
    bool is_phrase;      /* Some cell has several words. */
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

/* What the records from some point on have in common. */
typedef struct {
    bool is_even; /* They have one width. */
    bool has_value;
    bool has_bare_comma;
    uint64_t values; /* The columns in which all have one. */
    unsigned spacing;
} lm_sample_summary;

lm_sample_summary lm_sample_summarise(const lm_sample *sample, size_t first);

/* Finds the record that names the table's columns, unless rows may be above it. */
bool lm_sample_find_names(const lm_sample *sample, size_t *header);

/* Why the titles that were counted may be none. */
typedef enum { LM_SURELY_TITLES, LM_MAY_BE_HEADER, LM_MAY_BE_ONE_COLUMN } lm_title_doubt;

/* Counts the records above the header from their looks alone. */
size_t lm_sample_count_titles(const lm_sample *sample, char delimiter, lm_title_doubt *doubt);

/* A set of column names, which ignores their case. */
bool lm_names_add(lm_set *names, lm_bytes name, lamina_status *status);
bool lm_names_have(const lm_set *names, lm_bytes name);

#endif
