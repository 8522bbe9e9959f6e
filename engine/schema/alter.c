#include "schema/alter.h"

/* `holder` is the column that may have the name already. */
static bool check_column_name(const lm_draft *draft, const char *name, const lm_column *holder,
                              lamina_status *status) {
    if (!lm_check_name(name, "column", status)) return false;
    if (lm_name_equal(name, LM_ROW_ID_NAME) || lm_name_equal(name, LM_VERSION_ID_NAME)) {
        return lm_fail(status, LAMINA_INVALID, "'%s' is the name of a hidden column", name);
    }
    const lm_column *named = lm_draft_named(draft, name);
    return named == NULL || named == holder ||
           lm_fail(status, LAMINA_EXISTS, "there is already a column '%s'", named->declared.name);
}

static bool add_column(lm_draft *draft, const lamina_column *declared, lamina_status *status) {
    if (!check_column_name(draft, declared->name, NULL, status)) return false;
    lm_column column = {.declared = *declared};
    lamina_value *default_value = &column.declared.default_value;
    if (lm_is_absent(default_value)) *default_value = (lamina_value){0};
    if (!lm_type_valid(declared->type)) {
        return lm_fail(status, LAMINA_INVALID, "column '%s' has no valid type", declared->name);
    }
    char *room = NULL;
    if (!LM_ARENA_NEW(&draft->arena, room, LAMINA_WIDE_BYTES, status)) return false;
    if (!lm_value_convert(default_value, declared->type, default_value, room, status)) {
        return lm_fail_in(status, "the default of column '%s'", declared->name);
    }
    if (!lm_check_note(declared->comment, "comment", status)) {
        return lm_fail_in(status, "column '%s'", declared->name);
    }
    column.declared.id = draft->next_column_id++;
    return lm_draft_add(draft, &column, status);
}

static bool find_column(const lm_draft *draft, const char *name, lm_column **column, lamina_status *status) {
    if (!lm_check_name(name, "column", status)) return false;
    *column = lm_draft_named(draft, name);
    return *column != NULL || lm_fail(status, LAMINA_INVALID, "there is no column '%s'", name);
}

static bool set_property(lm_draft *draft, const char *name, const char *value, lamina_status *status) {
    if (!lm_check_name(name, "property", status)) return false;
    if (value == NULL) return lm_fail(status, LAMINA_INVALID, "property '%s' has no value", name);
    return (lm_check_note(value, "value", status) || lm_fail_in(status, "property '%s'", name)) &&
           lm_draft_set(draft, name, value, status);
}

/* TABLE_COLUMN_..._index, or as much of that as a name can hold. */
static bool name_index(lm_draft *draft, lm_index_draft *index, lamina_status *status) {
    static const char ENDING[] = "_index";
    lm_buffer name = {0};
    for (size_t i = 0; i <= index->count; i++) {
        const char *word =
            i == 0 ? draft->name : lm_draft_column(draft, index->column_ids[i - 1])->declared.name;
        if (name.size + strlen(word) + sizeof ENDING <= LAMINA_MAX_NAME_BYTES)
            lm_put_format(&name, "%s%s", name.size == 0 ? "" : "_", word);
    }
    lm_put(&name, ENDING, sizeof ENDING);
    index->name = name.data;
    bool ok = lm_buffer_ok(&name, status) && lm_arena_keep_text(&draft->arena, &index->name, status);
    lm_buffer_free(&name);
    return ok;
}

static bool add_index(lm_draft *draft, const lamina_index *declared, lamina_status *status) {
    uint32_t *ids = NULL;
    if (declared->name != NULL && !lm_check_name(declared->name, "index", status)) return false;
    if (declared->column_count == 0) return lm_fail(status, LAMINA_INVALID, "an index needs a column");
    if (!LM_ARENA_NEW(&draft->arena, ids, declared->column_count, status)) return false;
    for (size_t i = 0; i < declared->column_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, declared->columns[i], &column, status)) return false;
        ids[i] = column->declared.id;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (ids[earlier] == ids[i])
                return lm_fail(status, LAMINA_INVALID, "an index names column '%s' twice",
                               column->declared.name);
        }
    }
    lm_index_draft index = {declared->name, ids, declared->column_count, declared->unique};
    if (index.name == NULL && !name_index(draft, &index, status)) return false;
    if (lm_draft_index(draft, index.name) != NULL)
        return lm_fail(status, LAMINA_EXISTS, "there is already an index '%s'", index.name);
    return lm_draft_add_index(draft, index, status);
}

static bool drop_index(lm_draft *draft, const char *name, lamina_status *status) {
    if (!lm_check_name(name, "index", status)) return false;
    lm_index_draft *index = lm_draft_index(draft, name);
    if (index == NULL) return lm_fail(status, LAMINA_NOT_FOUND, "there is no index '%s'", name);
    lm_draft_remove_index(draft, index);
    return true;
}

static bool define_indexes(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    for (size_t i = 0; i < definition->index_count; i++) {
        if (add_index(draft, &definition->indexes[i], status)) continue;
        if (status->code == LAMINA_EXISTS) status->code = LAMINA_INVALID; /* The definition repeats a name. */
        return false;
    }
    return true;
}

static bool define_columns(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    if (definition->column_count == 0) return lm_fail(status, LAMINA_INVALID, "it needs at least one column");
    for (size_t i = 0; i < definition->column_count; i++) {
        if (add_column(draft, &definition->columns[i], status)) continue;
        if (status->code == LAMINA_EXISTS) status->code = LAMINA_INVALID; /* The definition repeats a name. */
        return false;
    }
    return true;
}

static bool define_key(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    for (size_t i = 0; i < definition->key_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, definition->key[i], &column, status)) return lm_fail_in(status, "its key");
        if (column->key_position > 0) {
            return lm_fail(status, LAMINA_INVALID, "its key names column '%s' twice", column->declared.name);
        }
        column->key_position = i + 1;
        column->declared.not_null = true;
    }
    return true;
}

static bool define_partitions(lm_draft *draft, const lamina_definition *definition, lamina_status *status) {
    for (size_t i = 0; i < definition->partition_count; i++) {
        lm_column *column = NULL;
        if (!find_column(draft, definition->partition_by[i], &column, status)) {
            return lm_fail_in(status, "its partitioning");
        }
        if (column->partitions) {
            return lm_fail(status, LAMINA_INVALID, "it is partitioned by '%s' twice", column->declared.name);
        }
        lm_column moved = *column;
        moved.partitions = true;
        lm_draft_remove(draft, column);
        if (!LM_PUSH(&draft->columns, moved, status)) return false;
    }
    return true;
}

bool lm_schema_define(const lamina_definition *definition, lm_schema **schema, lamina_status *status) {
    if (!lm_check_name(definition->name, "table", status)) return false;
    lm_draft draft = {
        .name = definition->name, .next_column_id = 1, .versioned_on_time = definition->versioned_on_time};
    bool ok = define_columns(&draft, definition, status) && define_key(&draft, definition, status) &&
              define_partitions(&draft, definition, status) && define_indexes(&draft, definition, status);
    for (size_t i = 0; ok && i < definition->property_count; i++) {
        ok = set_property(&draft, definition->properties[i].name, definition->properties[i].value, status);
    }
    ok = ok && lm_schema_build(&draft, schema, status);
    lm_draft_free(&draft);
    return ok || lm_fail_in(status, "table '%s'", definition->name);
}

static bool change_type(lm_draft *draft, lm_column *column, lamina_type type, lamina_status *status) {
    const char *name = column->declared.name;
    lamina_type present = column->declared.type;
    if (!lm_type_valid(type))
        return lm_fail(status, LAMINA_INVALID, "column '%s' is given no valid type", name);
    if (lm_type_equal(present, type)) return true;
    if (column->partitions) {
        return lm_fail(status, LAMINA_INVALID, "partition column '%s' cannot change its type", name);
    }
    if (column->key_position > 0 && (present.kind != LAMINA_INT || type.kind != LAMINA_BIGINT)) {
        return lm_fail(status, LAMINA_INVALID, "key column '%s' can only change from int to bigint", name);
    }
    return (lm_type_check_widens(present, type, status) || lm_fail_in(status, "column '%s'", name)) &&
           lm_column_widen(column, type, &draft->arena, status);
}

static bool drop_column(lm_draft *draft, lm_column *column, lamina_status *status) {
    if (column->key_position > 0 || column->partitions) {
        return lm_fail(status, LAMINA_INVALID, "%s column '%s' cannot be dropped",
                       column->partitions ? "partition" : "key", column->declared.name);
    }
    for (size_t i = 0; i < draft->indexes.count; i++) {
        const lm_index_draft *index = &draft->indexes.items[i];
        for (size_t at = 0; at < index->count; at++) {
            if (index->column_ids[at] != column->declared.id) continue;
            return lm_fail(status, LAMINA_INVALID, "column '%s' cannot be dropped before its index '%s'",
                           column->declared.name, index->name);
        }
    }
    lm_draft_remove(draft, column);
    return true;
}

static bool alter_column(lm_draft *draft, const lamina_alteration *alteration, lamina_status *status) {
    lm_column *column = NULL;
    if (!find_column(draft, alteration->name, &column, status)) return false;
    switch (alteration->kind) {
    case LAMINA_OP_RENAME:
        if (!check_column_name(draft, alteration->text, column, status)) return false;
        column->declared.name = alteration->text;
        return true;
    case LAMINA_OP_CHANGE_TYPE:
        return change_type(draft, column, alteration->type, status);
    case LAMINA_OP_CHANGE_COMMENT:
        column->declared.comment = alteration->text;
        return lm_check_note(alteration->text, "comment", status);
    default:
        return drop_column(draft, column, status);
    }
}

static bool check_addable(const lamina_column *column, bool has_rows, lamina_status *status) {
    bool has_default = !lm_is_null(&column->default_value) && !lm_is_absent(&column->default_value);
    return !has_rows || !column->not_null || has_default ||
           lm_fail(status, LAMINA_CONSTRAINT, "NOT NULL column '%s' needs a default for the rows that exist",
                   column->name);
}

static bool alter(lm_draft *draft, const lamina_alteration *alteration, bool has_rows,
                  lamina_status *status) {
    switch (alteration->kind) {
    case LAMINA_OP_ADD:
        return add_column(draft, &alteration->column, status) &&
               check_addable(&alteration->column, has_rows, status);
    case LAMINA_OP_RENAME:
    case LAMINA_OP_CHANGE_TYPE:
    case LAMINA_OP_CHANGE_COMMENT:
    case LAMINA_OP_DROP:
        return alter_column(draft, alteration, status);
    case LAMINA_OP_SET:
        return set_property(draft, alteration->name, alteration->text, status);
    case LAMINA_OP_RESET:
        return lm_check_name(alteration->name, "property", status) &&
               lm_draft_set(draft, alteration->name, NULL, status);
    case LAMINA_OP_CREATE_INDEX:
        return add_index(draft, &alteration->index, status);
    case LAMINA_OP_DROP_INDEX:
        return drop_index(draft, alteration->name, status);
    case LAMINA_OP_RENAME_TABLE:
        draft->name = alteration->text;
        return lm_check_name(alteration->text, "table", status);
    case LAMINA_OP_DROP_TABLE:
        draft->dropped = true;
        return true;
    default:
        return lm_fail(status, LAMINA_INVALID, "'%s' is not an alteration",
                       lamina_operation_name(alteration->kind));
    }
}

bool lm_schema_alter(const lm_schema *schema, const lamina_alteration *alterations, size_t count,
                     bool has_rows, lm_schema **altered, lamina_status *status) {
    lm_draft draft;
    bool ok = lm_draft_start(&draft, schema, status);
    for (size_t i = 0; ok && i < count; i++) ok = alter(&draft, &alterations[i], has_rows, status);
    if (ok && draft.columns.count == 0) {
        ok = lm_fail(status, LAMINA_INVALID, "its last column '%s' cannot be dropped",
                     alterations[count - 1].name);
    }
    ok = ok && lm_schema_build(&draft, altered, status);
    lm_draft_free(&draft);
    return ok || lm_fail_in(status, "table '%s'", schema->definition.name);
}

bool lm_schema_restore(const lm_schema *schema, const lm_schema *past, lm_schema **restored,
                       lamina_status *status) {
    lm_draft draft;
    bool ok = lm_draft_start(&draft, schema, status);
    draft.dropped = false;
    draft.columns.count = 0;
    for (size_t i = 0; ok && i < past->width; i++) ok = LM_PUSH(&draft.columns, past->columns[i], status);
    draft.indexes.count = 0;
    for (size_t i = 0; ok && i < past->definition.index_count; i++)
        ok = LM_PUSH(&draft.indexes, past->indexes[i].declared, status);
    ok = ok && lm_schema_build(&draft, restored, status);
    lm_draft_free(&draft);
    return ok;
}
