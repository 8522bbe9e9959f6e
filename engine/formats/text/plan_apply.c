/* Making the table ready for a file's rows. */
#include "formats/text/plan.h"

static lamina_column new_column(const lm_field *field) {
    return (lamina_column){
        .name = field->name, .type = field->type, .inferred = !field->is_declared, .json = field->json};
}

/* A partition column that the file lacks has the type of its value, unless the options state one. */
static lamina_column partition_column(const lm_plan *plan, const lamina_partition_value *partition) {
    const lamina_type *stated = lm_plan_stated_type(plan, partition->column);
    lamina_column column = {.name = partition->column,
                            .type = stated != NULL ? *stated : partition->value.type};
    if (column.type.kind == LAMINA_NULL) column.type.kind = LAMINA_STRING;
    return column;
}

static bool create_table(lm_plan *plan, lamina_status *status) {
    const lamina_load_options *options = plan->options;
    const size_t partition_count = options->write.partition_count;
    lamina_column *columns = NULL;
    const char **partition_by = NULL;
    if (!LM_ARENA_NEW(&plan->arena, columns, plan->sheet->width + partition_count, status) ||
        !LM_ARENA_NEW(&plan->arena, partition_by, partition_count, status)) {
        return false;
    }
    size_t count = 0;
    for (; count < plan->sheet->width; count++) {
        columns[count] = new_column(&plan->fields[count]);
    }
    for (size_t i = 0; i < partition_count; i++) {
        partition_by[i] = options->write.partition[i].column;
        if (lm_plan_field(plan, partition_by[i]) != NULL) continue;
        columns[count++] = partition_column(plan, &options->write.partition[i]);
    }
    const lamina_definition definition = {.name = plan->table_name,
                                          .columns = columns,
                                          .column_count = count,
                                          .key = options->key,
                                          .key_count = options->key_count,
                                          .partition_by = partition_by,
                                          .partition_count = partition_count};
    return lamina_create_table(plan->txn, &definition, &plan->table_id, status) == LAMINA_OK;
}

/* A file says which columns there are only if it replaces every row. */
static bool drops_column(const lm_plan *plan, size_t index) {
    const lamina_write_options *write = &plan->options->write;
    const lamina_definition *table = plan->definition;
    bool whole =
        write->partition_count == 0 && (write->mode == LAMINA_SYNC || write->mode == LAMINA_OVERWRITE);
    return plan->options->evolve && whole && lm_plan_field(plan, plan->column_names[index]) == NULL &&
           !lm_name_listed(table->columns[index].name, table->partition_by, table->partition_count);
}

/* Drops come last, so that the table is never without a column. */
static size_t list_alterations(const lm_plan *plan, lamina_alteration *alterations) {
    const lamina_definition *table = plan->definition;
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        if (strcmp(name, plan->column_names[i]) == 0) continue;
        alterations[count++] =
            (lamina_alteration){.kind = LAMINA_OP_RENAME, .name = name, .text = plan->column_names[i]};
    }
    for (const lm_field *field = plan->fields; field < plan->fields + plan->sheet->width; field++) {
        if (field->existing == NULL) {
            alterations[count++] =
                (lamina_alteration){.kind = LAMINA_OP_ADD, .name = field->name, .column = new_column(field)};
        } else if (!lm_type_equal(field->type, field->existing->type)) {
            alterations[count++] =
                (lamina_alteration){.kind = LAMINA_OP_CHANGE_TYPE, .name = field->name, .type = field->type};
        }
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (!drops_column(plan, i)) continue;
        alterations[count++] = (lamina_alteration){.kind = LAMINA_OP_DROP, .name = plan->column_names[i]};
    }
    return count;
}

static bool alter_table(lm_plan *plan, lamina_status *status) {
    if (plan->sheet->width == 0) return true; /* A file with nothing in it says nothing about columns. */
    lamina_alteration *alterations = NULL;
    if (!LM_ARENA_NEW(&plan->arena, alterations, plan->definition->column_count + plan->sheet->width,
                      status)) {
        return false;
    }
    size_t count = list_alterations(plan, alterations);
    return count == 0 ||
           lamina_alter_table(plan->txn, plan->table_id, alterations, count, status) == LAMINA_OK ||
           lm_fail_in(status, "cannot change the table to fit %s", plan->sheet->scanner.source.input.name);
}

/* The conversions were chosen before the write opened, and the caller may have altered the table since. */
static bool place_fields(lm_plan *plan, const lamina_table *table, lamina_status *status) {
    const lamina_column *columns = lamina_table_definition(table)->columns;
    for (lm_field *field = plan->fields; field < plan->fields + plan->sheet->width; field++) {
        if (lamina_table_column(table, field->name, &field->place, status) != LAMINA_OK) return false;
        if (!lm_type_equal(columns[field->place].type, field->type)) {
            return lm_fail(status, LAMINA_INVALID, "column '%s' changed its type during the load",
                           field->name);
        }
    }
    return true;
}

/* Text, which is all that a command line has, is read as a cell of the column would be. */
static bool read_partition_value(lm_plan *plan, const lamina_table *table, lamina_partition_value *partition,
                                 lamina_status *status) {
    size_t index = 0;
    if (partition->value.type.kind != LAMINA_STRING) return true;
    if (lamina_table_column(table, partition->column, &index, status) != LAMINA_OK)
        return true; /* The write refuses it. */
    const lamina_column *column = &lamina_table_definition(table)->columns[index];
    const lm_bytes text = lm_value_bytes(&partition->value);
    const lm_field field = {.type = column->type,
                            .rounds = plan->options->exact == LAMINA_ROUND,
                            .zone = plan->zone,
                            .notation.decimal_mark = '.',
                            .counts_seconds = true};
    lm_reading reading;
    if (lm_type_is_text(field.type) || !lm_spelling_read(text, field.type, field.notation, &reading))
        return true;
    if (reading.notated && !lm_type_is_number(field.type))
        return true; /* The day or the month may come first. */
    char *room = NULL;
    return LM_ARENA_NEW(&plan->arena, room, LAMINA_WIDE_BYTES, status) &&
           (lm_field_convert(&field, text, &partition->value, room, status) ||
            lm_fail_in(status, "the partition column '%s'", column->name));
}

static bool open_write(lm_plan *plan, const lamina_table *table, lamina_write **write,
                       lamina_status *status) {
    lamina_write_options options = plan->options->write;
    lamina_partition_value *partition = NULL;
    if (!LM_ARENA_NEW(&plan->arena, partition, options.partition_count, status)) return false;
    for (size_t i = 0; i < options.partition_count; i++) {
        partition[i] = options.partition[i];
        if (!read_partition_value(plan, table, &partition[i], status)) return false;
    }
    options.partition = partition;
    return lamina_write_open(plan->txn, plan->table_id, &options, write, status) == LAMINA_OK;
}

bool lm_plan_apply(lm_plan *plan, lamina_write **write, lamina_status *status) {
    lamina_table *table = NULL;
    bool ok = (plan->table == NULL ? create_table : alter_table)(plan, status) &&
              lamina_table_open(plan->txn, plan->table_id, &table, status) == LAMINA_OK &&
              place_fields(plan, table, status) && open_write(plan, table, write, status);
    lamina_table_close(table);
    return ok;
}
