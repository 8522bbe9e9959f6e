/* A file as a table of cells: named fields, and rows that all have one cell for each. */
#ifndef LM_FORMATS_TEXT_SHEET_H
#define LM_FORMATS_TEXT_SHEET_H

#include "formats/text/dialect.h"

/* Empty rows are skipped, so a row of NULLs is written with this as its first cell. */
#define LM_NULL_ROW_MARK "\\N"

enum { LM_STEP_BYTES = 1024 * 1024 }; /* What one step of a load reads, on each thread. */

/* Starts zeroed. */
typedef struct {
    lm_scanner scanner;
    lm_dialect dialect; /* Up to the first row. */
    const lamina_load_options *options;
    uint64_t header_line;
    const char **names;    /* NULL if neither a header nor the options give any. */
    size_t width;          /* 0 if the file has nothing in it. */
    size_t padded_width;   /* With the header's unnamed cells at the end, under which rows are empty too. */
    bool quotes_all;       /* Even the header is quoted, so quotes say little about a cell. */
    bool quotes_freely;    /* The header quotes some name without need. */
    const lm_cell *header; /* Its cells, if a row that repeats them can be told from data. */
    size_t header_width;
    uint64_t *name_lines;  /* Of JSON Lines: where each name first appears, */
    uint16_t *field_slots; /* and a hash table of the fields. */
    lm_arena arena;
} lm_sheet;

/* Reads the header, which the `names` of the table's columns help to find. The options are borrowed, and
 * their format is set to the one that the file turns out to have. */
bool lm_sheet_open(lm_sheet *sheet, const lamina_input *input, lamina_load_options *options,
                   const lm_set *names, lamina_status *status);
void lm_sheet_close(lm_sheet *sheet);

/* JSON Lines has no header: call this until it has `*ended`, and then the names are complete. */
bool lm_sheet_gather_names(lm_sheet *sheet, bool *ended, lamina_status *status);

/* Opens a reader of the rows between two offsets of `whole`, which it borrows, before the first of them. */
bool lm_sheet_open_stretch(lm_sheet *sheet, const lm_sheet *whole, uint64_t from, uint64_t to,
                           lamina_status *status);

/* Goes to before the first row. */
bool lm_sheet_start(lm_sheet *sheet, lamina_status *status);

/* Sets `*cells` to the next row, or to NULL at the end. Cells that the option `nulls` lists are empty. */
bool lm_sheet_next(lm_sheet *sheet, lm_cell **cells, lamina_status *status);

/* True if the row's first cell with anything in it says Total or the like, and no quotes make that data. */
bool lm_sheet_has_totals_label(const lm_sheet *sheet, const lm_cell *cells);

/* True if a cell with this text is read as something else unless it has quotes. `any_delimiter` is for a
 * place where a load has yet to find out which one the file has. */
bool lm_needs_quotes(lm_bytes text, char delimiter, bool any_delimiter);

#endif
