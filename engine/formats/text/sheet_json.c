/* JSON Lines as a sheet: its fields are the names of all lines, in the order of their first use. */
#include "base/ascii.h"
#include "base/value.h"
#include "formats/text/json.h"
#include "formats/text/sheet.h"

enum { SLOTS = 2 * LAMINA_MAX_COLUMNS };

/* Finds the slot that holds the name's field, counted from 1, or else the free slot where it belongs. */
static uint16_t *find_slot(const lm_sheet *sheet, lm_bytes name) {
    uint64_t hash = 0;
    for (size_t i = 0; i < name.size; i++) hash = hash * 131 + (uint8_t)lm_lower(name.data[i]);
    for (hash = lm_hash_integer(hash);; hash++) {
        uint16_t *slot = &sheet->field_slots[hash % SLOTS];
        if (*slot == 0 || lm_is_word(name, sheet->names[*slot - 1])) return slot;
    }
}

static bool add_field(lm_sheet *sheet, lm_bytes name, uint16_t *slot, lamina_status *status) {
    if (sheet->width == LAMINA_MAX_COLUMNS) {
        return lm_fail(status, LAMINA_LIMIT, "the names are over the limit of %d columns",
                       LAMINA_MAX_COLUMNS);
    }
    if (name.size == 0) return lm_fail(status, LAMINA_INVALID, "a member has an empty name");
    if (!lm_sheet_keep_name(sheet, sheet->width, name, status)) return false;
    sheet->name_lines[sheet->width] = sheet->scanner.line;
    *slot = (uint16_t)++sheet->width;
    return true;
}

/* Without `cells` the line's new names become fields. With them, its values go to their fields. */
static bool read_object(lm_sheet *sheet, const lm_cell *line, lm_cell *cells, lamina_status *status) {
    lm_json json;
    if (!lm_json_open(&json, line, status)) return false;
    for (;;) {
        lm_cell name;
        lm_cell value;
        bool found = false;
        char shown[LM_DESCRIPTION_SIZE];
        if (!lm_json_next(&json, &name, &value, &found, status)) return false;
        if (!found) return true;
        lm_bytes trimmed = lm_trim(lm_cell_bytes(&name));
        uint16_t *slot = find_slot(sheet, trimmed);
        if (cells == NULL) {
            if (*slot == 0 && !add_field(sheet, trimmed, slot, status)) return false;
        } else if (*slot == 0) {
            return lm_fail(status, LAMINA_INVALID, "the file changed while it was being loaded");
        } else if (!cells[*slot - 1].absent) {
            return lm_fail(status, LAMINA_INVALID, "duplicate name %s", lm_text_describe(trimmed, shown));
        } else {
            cells[*slot - 1] = value;
        }
    }
}

/* Moves to the next line that is not blank. It is empty at the end. */
static bool next_line(lm_scanner *scanner, lm_cell *line, lamina_status *status) {
    do {
        if (!lm_scanner_next_line(scanner, line, status)) return false;
    } while (scanner->count > 0 && lm_trim(lm_cell_bytes(line)).size == 0);
    return true;
}

bool lm_sheet_open_json(lm_sheet *sheet, lamina_status *status) {
    sheet->dialect.skipped_lines = sheet->options->skip_lines;
    sheet->header_line = sheet->options->skip_lines + 1;
    sheet->quotes_all = true;
    return LM_ARENA_NEW(&sheet->arena, sheet->names, LAMINA_MAX_COLUMNS, status) &&
           LM_ARENA_NEW(&sheet->arena, sheet->name_lines, LAMINA_MAX_COLUMNS, status) &&
           LM_ARENA_NEW(&sheet->arena, sheet->field_slots, SLOTS, status) && lm_sheet_start(sheet, status);
}

bool lm_sheet_gather_names(lm_sheet *sheet, bool *ended, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    const uint64_t limit = scanner->source.offset + LM_STEP_BYTES;
    while (scanner->source.offset < limit) {
        lm_cell line;
        if (!next_line(scanner, &line, status)) return false;
        *ended = line.size == 0;
        if (*ended) break;
        if (!read_object(sheet, &line, NULL, status)) return lm_fail_at_line(scanner, scanner->line, status);
    }
    return true;
}

bool lm_sheet_next_json(lm_sheet *sheet, lm_cell **cells, lamina_status *status) {
    lm_scanner *scanner = &sheet->scanner;
    lm_cell line;
    if (!next_line(scanner, &line, status)) return false;
    if (line.size == 0) return true;
    *cells = scanner->cells;
    for (size_t i = 0; i < sheet->width; i++)
        scanner->cells[i] = (lm_cell){.data = line.data, .absent = true};
    return read_object(sheet, &line, *cells, status) || lm_fail_at_line(scanner, scanner->line, status);
}
