#include "formats/text/options.h"

#include "base/value.h"

enum { LEAST_FIRST_YEAR = 1000, MOST_FIRST_YEAR = 9900 };

static bool refuse(lamina_status *status, const char *message) {
    return lm_fail(status, LAMINA_INVALID, "%s", message);
}

bool lm_load_options_need_cells(const lamina_load_options *options) {
    return options->delimiter != 0 || options->decimal_mark == ',' || options->no_header ||
           options->columns != NULL;
}

bool lm_load_options_check(const lamina_load_options *options, lamina_status *status) {
    char delimiter = options->delimiter;
    if ((unsigned)options->format > LAMINA_JSONL)
        return refuse(status, "the format of a load is csv, tsv or jsonl");
    if (options->format == LAMINA_JSONL && lm_load_options_need_cells(options)) {
        return refuse(status, "the options delimiter, decimal, header and columns do not apply to jsonl");
    }
    if (options->format == LAMINA_JSONL &&
        (options->units == LAMINA_ROW_SKIP || options->totals == LAMINA_ROW_SKIP)) {
        return refuse(status, "the options units and totals do not apply to jsonl");
    }
    if ((unsigned)options->write.mode >= LAMINA_EDIT) {
        return refuse(status, "the mode of a load is append, overwrite, upsert or sync");
    }
    if (delimiter == '"' || delimiter == '\n' || delimiter == '\r' || (uint8_t)delimiter >= 0x80) {
        return refuse(status, "the delimiter must be an ASCII character other than a quote or a line end");
    }
    if (options->decimal_mark != 0 && options->decimal_mark != '.' && options->decimal_mark != ',') {
        return refuse(status, "the decimal mark must be '.' or ','");
    }
    if ((unsigned)options->date_order > LAMINA_DATES_MONTH_FIRST) return refuse(status, "unknown date order");
    if ((unsigned)options->exact > LAMINA_ROUND) return refuse(status, "unknown exactness");
    if (options->first_year != 0 &&
        (options->first_year < LEAST_FIRST_YEAR || options->first_year > MOST_FIRST_YEAR)) {
        return lm_fail(status, LAMINA_INVALID, "the option first_year must be a year from %d to %d",
                       LEAST_FIRST_YEAR, MOST_FIRST_YEAR);
    }
    if ((unsigned)options->units > LAMINA_ROW_KEEP || (unsigned)options->totals > LAMINA_ROW_KEEP)
        return refuse(status, "a row of units or totals is refused, skipped or kept");
    if (options->columns != NULL && options->column_count == 0)
        return refuse(status, "the option columns is empty");
    if (options->column_count > LAMINA_MAX_COLUMNS) {
        return lm_fail(status, LAMINA_LIMIT, "the option columns is over the limit of %d columns",
                       LAMINA_MAX_COLUMNS);
    }
    for (size_t i = 0; i < options->type_count; i++) {
        if (!lm_type_valid(options->types[i].type))
            return refuse(status, "the option types has an unknown type");
    }
    return true;
}

/* NULL if memory ran out. */
static void *copy_array(lm_arena *arena, const void *items, size_t bytes, lamina_status *status) {
    void *copy = lm_arena_allocate(arena, bytes, status);
    return copy == NULL || bytes == 0 ? copy : memcpy(copy, items, bytes);
}

static bool keep_texts(lm_arena *arena, const char *const **texts, size_t count, lamina_status *status) {
    if (*texts == NULL) return true;
    const char **copy = copy_array(arena, *texts, count * sizeof *copy, status);
    bool ok = copy != NULL;
    for (size_t i = 0; ok && i < count; i++) ok = lm_arena_keep_text(arena, &copy[i], status);
    *texts = copy;
    return ok;
}

static bool keep_value(lm_arena *arena, lamina_value *value, lamina_status *status) {
    if (lm_type_storage(value->type) != LM_BYTES) return true;
    value->bytes = copy_array(arena, value->bytes, value->size, status);
    return value->bytes != NULL;
}

static bool keep_partition(lamina_write_options *write, lm_arena *arena, lamina_status *status) {
    lamina_partition_value *copy =
        copy_array(arena, write->partition, write->partition_count * sizeof *copy, status);
    bool ok = copy != NULL;
    for (size_t i = 0; ok && i < write->partition_count; i++) {
        ok = lm_arena_keep_text(arena, &copy[i].column, status) && keep_value(arena, &copy[i].value, status);
    }
    write->partition = copy;
    return ok;
}

static bool keep_types(lamina_load_options *options, lm_arena *arena, lamina_status *status) {
    lamina_column_type *copy = copy_array(arena, options->types, options->type_count * sizeof *copy, status);
    bool ok = copy != NULL;
    for (size_t i = 0; ok && i < options->type_count; i++)
        ok = lm_arena_keep_text(arena, &copy[i].column, status);
    options->types = copy;
    return ok;
}

static bool keep_renames(lamina_load_options *options, lm_arena *arena, lamina_status *status) {
    lamina_rename *copy = copy_array(arena, options->renames, options->rename_count * sizeof *copy, status);
    bool ok = copy != NULL;
    for (size_t i = 0; ok && i < options->rename_count; i++) {
        ok = lm_arena_keep_text(arena, &copy[i].from, status) &&
             lm_arena_keep_text(arena, &copy[i].to, status);
    }
    options->renames = copy;
    return ok;
}

bool lm_load_options_keep(lamina_load_options *options, lm_arena *arena, lamina_status *status) {
    return lm_arena_keep_text(arena, &options->encoding, status) &&
           lm_arena_keep_text(arena, &options->timezone, status) &&
           keep_texts(arena, &options->key, options->key_count, status) &&
           keep_texts(arena, &options->columns, options->column_count, status) &&
           keep_texts(arena, &options->nulls, options->null_count, status) &&
           keep_partition(&options->write, arena, status) && keep_types(options, arena, status) &&
           keep_renames(options, arena, status);
}
