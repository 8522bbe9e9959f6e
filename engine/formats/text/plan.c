/* Matching a file's fields with a table's columns. Nothing is changed here. */
#include "formats/text/plan.h"

#include <stdio.h>

#define fail_in_header(plan, status, ...)                                                                    \
    lm_fail_on(&(plan)->sheet->scanner, (plan)->sheet->header_line, status, LAMINA_INVALID, __VA_ARGS__)

static const char *quote(const char *name, char text[LM_DESCRIPTION_SIZE]) {
    return lm_text_describe(lm_bytes_of(name), text);
}

/* Two names may differ only in the spaces around them, so one that has the same is preferred. */
static bool same_spaced_name(const char *left, const char *right) {
    return lm_is_word(lm_bytes_of(left), right);
}

lm_field *lm_plan_field(const lm_plan *plan, const char *name) {
    lm_field *found = NULL;
    for (lm_field *field = plan->fields; field < plan->fields + plan->sheet->width; field++) {
        if (!lm_same_name(field->name, name)) continue;
        if (same_spaced_name(field->name, name)) return field;
        if (found == NULL) found = field;
    }
    return found;
}

static const lamina_column_type *statement_about(const lm_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->options->type_count; i++) {
        if (lm_same_name(plan->options->types[i].column, name)) return &plan->options->types[i];
    }
    return NULL;
}

const lamina_type *lm_plan_stated_type(const lm_plan *plan, const char *name) {
    const lamina_column_type *stated = statement_about(plan, name);
    return stated == NULL ? NULL : &stated->type;
}

static size_t column_count(const lm_plan *plan) {
    return plan->definition == NULL ? 0 : plan->definition->column_count;
}

static const char *renamed(const lm_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->options->rename_count; i++) {
        if (lm_same_name(plan->options->renames[i].from, name)) return plan->options->renames[i].to;
    }
    return name;
}

/* True if the options give every row the same value in a partition column. */
static bool has_partition_value(const lm_plan *plan, const char *name) {
    const lamina_write_options *write = &plan->options->write;
    for (size_t i = 0; i < write->partition_count; i++) {
        if (lm_same_name(write->partition[i].column, name)) return !lm_is_absent(&write->partition[i].value);
    }
    return false;
}

bool lm_plan_find_table(lm_plan *plan, lm_set *names, lamina_status *status) {
    lamina_code code = lamina_find_table(plan->txn, plan->table_name, &plan->table_id, status);
    if (code != LAMINA_OK) return code == LAMINA_NOT_FOUND;
    if (lamina_table_open(plan->txn, plan->table_id, &plan->table, status) != LAMINA_OK) return false;
    plan->definition = lamina_table_definition(plan->table);
    if (!LM_ARENA_NEW(&plan->arena, plan->column_names, column_count(plan), status)) return false;
    for (size_t i = 0; i < column_count(plan); i++) {
        const char *name = plan->definition->columns[i].name;
        plan->column_names[i] = renamed(plan, name);
        if (!lm_names_add(names, lm_trim(lm_bytes_of(name)), status) ||
            !lm_names_add(names, lm_trim(lm_bytes_of(plan->column_names[i])), status)) {
            return false;
        }
    }
    return true;
}

/* A file without names has the table's columns in order, with or without those that the options fill. */
static void name_by_position(lm_plan *plan) {
    bool has_all = plan->sheet->width == column_count(plan);
    size_t width = 0;
    for (size_t i = 0; i < column_count(plan); i++) {
        const char *name = plan->column_names[i];
        if (has_all || !has_partition_value(plan, name)) plan->fields[width++].name = name;
    }
    plan->sheet->width = plan->sheet->padded_width = width;
}

static bool name_by_number(lm_plan *plan, lamina_status *status) {
    for (size_t i = 0; i < plan->sheet->width; i++) {
        char name[LAMINA_TEXT_SIZE];
        snprintf(name, sizeof name, "column%zu", i + 1);
        const char *kept = name;
        if (!lm_arena_keep_text(&plan->arena, &kept, status)) return false;
        plan->fields[i].name = kept;
    }
    return true;
}

static bool name_fields(lm_plan *plan, lamina_status *status) {
    const lm_sheet *sheet = plan->sheet;
    if (!LM_ARENA_NEW(&plan->arena, plan->fields, sheet->width + column_count(plan), status)) return false;
    if (sheet->names != NULL) {
        for (size_t i = 0; i < sheet->width; i++) plan->fields[i].name = sheet->names[i];
    } else if (plan->table == NULL) {
        return name_by_number(plan, status);
    } else if (sheet->width > 0) {
        name_by_position(plan);
    }
    return true;
}

/* A file may still use the old name, and the table may have the new one already, so the same options
 * serve a whole series of files. */
static bool follow_renames(lm_plan *plan, lamina_status *status) {
    for (size_t i = 0; i < plan->options->rename_count; i++) {
        const lamina_rename *rename = &plan->options->renames[i];
        if (lm_plan_field(plan, rename->to) != NULL) continue;
        lm_field *field = lm_plan_field(plan, rename->from);
        char from[LM_DESCRIPTION_SIZE];
        char to[LM_DESCRIPTION_SIZE];
        if (field == NULL) {
            return fail_in_header(plan, status, "cannot rename %s to %s: the file has neither column",
                                  quote(rename->from, from), quote(rename->to, to));
        }
        field->name = rename->to;
    }
    return true;
}

/* A misspelt old name must not end as one column dropped and another one added. */
static bool check_renamed_columns(const lm_plan *plan, lamina_status *status) {
    for (size_t i = 0; plan->table != NULL && i < plan->options->rename_count; i++) {
        const lamina_rename *rename = &plan->options->renames[i];
        if (lm_name_listed(rename->to, plan->column_names, column_count(plan))) continue;
        const lm_field *field = lm_plan_field(plan, rename->to);
        if (field != NULL && field->name == rename->to) continue; /* The file has the old name. */
        char from[LM_DESCRIPTION_SIZE];
        return lm_fail(status, LAMINA_INVALID, "cannot rename %s: table '%s' has no such column",
                       quote(rename->from, from), plan->definition->name);
    }
    return true;
}

static bool may_widen(const lm_plan *plan, const lamina_column *column) {
    const lamina_definition *table = plan->definition;
    if (!plan->options->evolve || lm_name_listed(column->name, table->partition_by, table->partition_count)) {
        return false;
    }
    return column->type.kind == LAMINA_INT || !lm_name_listed(column->name, table->key, table->key_count);
}

static bool type_existing(const lm_plan *plan, lm_field *field, lamina_status *status) {
    const lamina_type *stated = lm_plan_stated_type(plan, field->name);
    field->type = field->existing->type;
    field->json = field->existing->json;
    if (stated != NULL && statement_about(plan, field->name)->json != field->json) {
        return lm_fail(status, LAMINA_INVALID,
                       "column '%s' cannot change %s json, as the option types has it", field->name,
                       field->json ? "from" : "to");
    }
    field->freedom = stated == NULL && may_widen(plan, field->existing) ? LM_WIDENING : LM_FIXED;
    field->is_declared = stated != NULL || !field->existing->inferred;
    field->refuses_codes =
        plan->options->exact == LAMINA_KEEP_SPELLING ? stated == NULL : !field->is_declared && !field->rounds;
    if (stated == NULL || lm_type_equal(*stated, field->type)) return true;
    if (plan->options->evolve) {
        field->type = *stated;
        return true;
    }
    char name[LM_DESCRIPTION_SIZE];
    char has[LAMINA_TEXT_SIZE];
    char wanted[LAMINA_TEXT_SIZE];
    return lm_fail(status, LAMINA_INVALID,
                   "column %s is %s, not %s as in the option types; set the option evolve to change it",
                   quote(field->name, name), lamina_type_name(field->type, has),
                   lamina_type_name(*stated, wanted));
}

/* The number of columns if the table has none for the field. */
static size_t find_column(const lm_plan *plan, const lm_field *field) {
    size_t found = column_count(plan);
    for (size_t i = 0; i < column_count(plan); i++) {
        const char *name = plan->column_names[i];
        if (!lm_same_name(field->name, name)) continue;
        if (same_spaced_name(field->name, name)) return i;
        if (lm_plan_field(plan, name) == field) found = i;
    }
    return found;
}

static bool match_field(const lm_plan *plan, lm_field *field, lamina_status *status) {
    const size_t column = find_column(plan, field);
    field->rounds = plan->options->exact == LAMINA_ROUND;
    field->zone = plan->zone;
    if (column < column_count(plan)) {
        field->existing = &plan->definition->columns[column];
        field->name = plan->column_names[column];
        return type_existing(plan, field, status);
    }
    const lamina_type *stated = lm_plan_stated_type(plan, field->name);
    field->freedom = stated == NULL ? LM_INFERRED : LM_FIXED;
    field->is_declared = stated != NULL;
    if (stated != NULL) field->type = *stated;
    field->json = stated != NULL && statement_about(plan, field->name)->json;
    if (plan->table == NULL || plan->options->evolve) return true;
    char name[LM_DESCRIPTION_SIZE];
    const lm_sheet *sheet = plan->sheet;
    bool is_json = plan->options->format == LAMINA_JSONL;
    uint64_t line = is_json ? sheet->name_lines[field - plan->fields] : sheet->header_line;
    return lm_fail_on(&sheet->scanner, line, status, LAMINA_INVALID,
                      "table '%s' has no column %s; the option evolve adds it, and rename gives its name to "
                      "a column that is there%s",
                      plan->definition->name, quote(field->name, name),
                      is_json ? "" : " (if this line is not the header, set header or skip)");
}

enum { LISTING_SIZE = 512 };

/* The names of as many of the file's fields as fit. */
static const char *list_fields(const lm_plan *plan, char text[LISTING_SIZE]) {
    size_t used = 0, listed = 0;
    for (; listed < plan->sheet->width && used + LM_DESCRIPTION_SIZE + sizeof ", , ..." < LISTING_SIZE;
         listed++) {
        char name[LM_DESCRIPTION_SIZE];
        used += (size_t)snprintf(text + used, LISTING_SIZE - used, "%s%s", listed > 0 ? ", " : "",
                                 quote(plan->fields[listed].name, name));
    }
    snprintf(text + used, LISTING_SIZE - used, "%s",
             listed == 0                   ? "none"
             : listed < plan->sheet->width ? ", ..."
                                           : "");
    return text;
}

static bool require_column(const lm_plan *plan, const char *name, const char *why, lamina_status *status) {
    char shown[LM_DESCRIPTION_SIZE], fields[LISTING_SIZE];
    return lm_plan_field(plan, name) != NULL || has_partition_value(plan, name) ||
           fail_in_header(plan, status, "the file has no column %s, which %s; it has %s", quote(name, shown),
                          why, list_fields(plan, fields));
}

/* An upsert or a sync of rows without their key would match none. */
static bool numbers_itself(const lm_plan *plan, const char *name) {
    lamina_write_mode mode = plan->options->write.mode;
    for (size_t i = 0; mode != LAMINA_UPSERT && mode != LAMINA_SYNC && i < column_count(plan); i++) {
        const lamina_column *column = &plan->definition->columns[i];
        if (column->automatic && strcmp(column->name, name) == 0) return true;
    }
    return false;
}

static bool check_named_columns(const lm_plan *plan, lamina_status *status) {
    const lamina_load_options *options = plan->options;
    bool ok = true;
    for (size_t i = 0; ok && i < options->type_count; i++) {
        ok = require_column(plan, options->types[i].column, "the option types names", status);
    }
    for (size_t i = 0; ok && plan->table == NULL && i < options->key_count; i++) {
        ok = require_column(plan, options->key[i], "the option key names", status);
    }
    for (size_t i = 0; ok && plan->table == NULL && i < options->write.partition_count; i++) {
        ok = require_column(plan, options->write.partition[i].column, "the option partition names", status);
    }
    for (size_t i = 0; ok && plan->table != NULL && i < plan->definition->key_count; i++) {
        const char *name = plan->definition->key[i];
        ok = numbers_itself(plan, name) ||
             require_column(plan, renamed(plan, name), "is in the table's key", status);
    }
    return ok;
}

static bool check_key(const lm_plan *plan, lamina_status *status) {
    const lamina_load_options *options = plan->options;
    const lamina_definition *table = plan->definition;
    bool by_key = options->write.mode == LAMINA_UPSERT || options->write.mode == LAMINA_SYNC;
    if (table == NULL) {
        return !by_key || options->key_count > 0 ||
               lm_fail(status, LAMINA_INVALID,
                       "upsert and sync match rows by primary key; set the option key");
    }
    if (options->key_count == 0) return true;
    if (table->key_count == 0) {
        return lm_fail(status, LAMINA_INVALID, "table '%s' has no primary key, and a load cannot add one",
                       table->name);
    }
    for (size_t i = 0; i < table->key_count; i++) {
        bool listed = lm_name_listed(table->key[i], options->key, options->key_count) ||
                      lm_name_listed(renamed(plan, table->key[i]), options->key, options->key_count);
        if (listed && options->key_count == table->key_count) continue;
        return lm_fail(status, LAMINA_INVALID,
                       "the option key differs from the primary key of table '%s', which is %s'%s'",
                       table->name, table->key_count == 1 ? "" : "made of several columns, among them ",
                       table->key[i]);
    }
    return true;
}

bool lm_plan_open(lm_plan *plan, lamina_status *status) {
    if (!check_key(plan, status) || !name_fields(plan, status)) return false;
    if (plan->sheet->width == 0) {
        return plan->table != NULL ||
               lm_fail(status, LAMINA_INVALID, "%s is empty, so it has no columns for the new table '%s'",
                       plan->sheet->scanner.source.input.name, plan->table_name);
    }
    bool ok = follow_renames(plan, status) && check_renamed_columns(plan, status);
    for (size_t i = 0; ok && i < plan->sheet->width; i++) ok = match_field(plan, &plan->fields[i], status);
    return ok && check_named_columns(plan, status);
}

bool lm_plan_replaces_rows(const lm_plan *plan) {
    lamina_write_mode mode = plan->options->write.mode;
    bool replaces = mode == LAMINA_OVERWRITE || mode == LAMINA_SYNC;
    return replaces && plan->table != NULL && lamina_table_rows(plan->table) > 0;
}

void lm_plan_close(lm_plan *plan) {
    lamina_table_close(plan->table);
    lm_arena_free(&plan->arena);
}
